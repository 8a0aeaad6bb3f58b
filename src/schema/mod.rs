//! Says what an API server would refuse in an object, with no server. No I/O.
//!
//! `recorded` holds the schemas that ship in the binary, `walk` holds an object to a schema as server-side
//! apply does, `limits` and `cel` add what only a CRD can say, and `rules` has what Kubernetes checks in Go.

mod cel;
mod fault;
mod limits;
pub mod recorded;
mod rules;
pub mod spelling;
mod walk;

pub use fault::{Class, Fault, Step};

use crate::k8s::Object;
use crate::yaml::Node;
use recorded::Recorded;

/// Validates objects for one version of Kubernetes. It borrows the CRDs, whose rules it compiles once.
pub struct Validator<'a> {
    kubernetes: &'static Recorded,
    rules: cel::Rules<'a>,
}

/// Tells whether a text will be replaced before the server sees it.
pub type IsUnknown<'a> = &'a dyn Fn(&str) -> bool;

impl<'a> Validator<'a> {
    /// Takes the schemas of this minor version, or of the nearest one that is recorded.
    pub fn new(minor: u32) -> Self {
        Self { kubernetes: recorded::kubernetes(minor), rules: cel::Rules::default() }
    }

    /// Validates an object of a kind that Kubernetes serves. Returns `None` for any other.
    pub fn built_in(&self, object: &Object, is_unknown: IsUnknown) -> Option<Vec<Fault>> {
        let name = self.kubernetes.name_of(object)?;
        Some(walk::built_in(self.kubernetes, name, &object.node, is_unknown))
    }

    /// Validates a custom resource against the `openAPIV3Schema` of its version.
    pub fn custom(&self, object: &Object, schema: &'a Node, is_unknown: IsUnknown) -> Vec<Fault> {
        walk::custom(self.kubernetes, &self.rules, schema, &object.node, is_unknown)
    }
}

/// Finds the schema that a CRD has for an object's version.
pub fn in_crd<'a>(crd: &'a Object, object: &Object) -> Option<&'a Node> {
    let mut versions = crd.node["spec"]["versions"].items().iter();
    let version = versions.find(|version| version["name"].text() == Some(object.version()))?;
    version["schema"].get("openAPIV3Schema")
}
