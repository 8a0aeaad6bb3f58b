//! Identity as kustomize sees it. Unlike in Kubernetes, the version is part of it.

use std::fmt;

use compact_str::{CompactString, format_compact};

use super::kinds::is_cluster_scoped;
use crate::kustomize::builtin::setting::Setting;
use crate::yaml::Node;

/// The namespace of cluster-scoped objects. A patch's target can match this very text.
pub const NO_NAMESPACE: &str = "_non_namespaceable_";

/// A type, or a filter for types in which an empty part matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gvk {
    pub group: CompactString,
    pub version: CompactString,
    pub kind: CompactString,
}

impl Gvk {
    /// Creates a type from an `apiVersion` and a `kind`.
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.into(), version: version.into(), kind: kind.into() }
    }

    /// Reads `group`, `version` and `kind` from a setting.
    pub fn of(setting: Setting) -> Self {
        let [group, version, kind] =
            ["group", "version", "kind"].map(|key| setting.text(key).into());
        Self { group, version, kind }
    }

    /// Whether this filter matches `other`.
    pub fn selects(&self, other: &Self) -> bool {
        self.selects_as(other, &other.kind)
    }

    /// Whether it would select `other` if that were of this `kind`.
    pub fn selects_as(&self, other: &Self, kind: &str) -> bool {
        (self.kind.is_empty() || self.kind == kind)
            && (self.group.is_empty() || self.group == other.group)
            && (self.version.is_empty() || self.version == other.version)
    }

    /// Returns the text by which kustomize sorts types. Empty parts sort last.
    pub fn sort_text(&self) -> CompactString {
        let [group, version, kind] =
            [(&self.group, "~G"), (&self.version, "~V"), (&self.kind, "~K")]
                .map(|(part, blank)| if part.is_empty() { blank } else { part.as_str() });
        format_compact!("{group}_{version}_{kind}")
    }
}

/// An object's type, name and namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResId {
    pub gvk: Gvk,
    pub name: CompactString,
    /// As written.
    pub namespace: CompactString,
    pub is_cluster_scoped: bool,
}

impl ResId {
    /// Reads an object's identity.
    pub fn of(node: &Node) -> Self {
        fn text(node: &Node) -> &str {
            node.text().unwrap_or_default()
        }
        let gvk = Gvk::new(text(&node["apiVersion"]), text(&node["kind"]));
        let metadata = &node["metadata"];
        Self {
            is_cluster_scoped: is_cluster_scoped(&gvk),
            gvk,
            name: text(&metadata["name"]).into(),
            namespace: text(&metadata["namespace"]).into(),
        }
    }

    /// Returns the namespace that counts when identities are compared.
    pub fn scope(&self) -> &str {
        if self.is_cluster_scoped { NO_NAMESPACE } else { namespace_or_default(&self.namespace) }
    }
}

/// Returns `namespace`, or `default` if it is empty.
pub fn namespace_or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

impl fmt::Display for ResId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.gvk.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.gvk.kind, self.name),
        }
    }
}
