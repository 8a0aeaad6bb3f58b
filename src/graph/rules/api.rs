//! A CRD or an APIService before the objects that it serves.

use crate::graph::facts::{Product, Recorder};
use crate::graph::{Strength, Target};
use crate::k8s::{Object, kinds};

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    let spec = &object.node["spec"];
    if !kinds::is_built_in(object) {
        out.need(Strength::Required, "is of kind", Some(kind(object.group(), object.kind())));
    } else if kinds::is_crd(object) {
        let defined = spec["group"].text().zip(spec["names"]["kind"].text());
        out.creates(defined.map(|(group, name)| kind(group, name)));
    } else if object.kind() == "APIService"
        && let Some(group) = spec["group"].text()
    {
        out.provides(Product::ApiGroup(group.into()));
        let namespace = spec["service"]["namespace"].text().unwrap_or_default();
        let service = Target::object("", "Service", namespace, spec["service"]["name"].text());
        out.need(Strength::Required, "is served by", service);
    }
    if object.is("templates.gatekeeper.sh", "ConstraintTemplate") {
        let name = spec["crd"]["spec"]["names"]["kind"].text();
        out.creates(name.map(|name| kind("constraints.gatekeeper.sh", name)));
    } else if object.is("apiextensions.crossplane.io", "CompositeResourceDefinition") {
        for names in ["names", "claimNames"] {
            let defined = spec["group"].text().zip(spec[names]["kind"].text());
            out.creates(defined.map(|(group, name)| kind(group, name)));
        }
    }
}

fn kind(group: &str, kind: &str) -> Target {
    Target::Kind { group: group.into(), kind: kind.into() }
}
