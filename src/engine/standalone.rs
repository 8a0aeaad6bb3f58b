//! A unit's YAML for a deployer that builds nothing and has its own ideas about namespaces.

use super::{Deployment, rendered};
use crate::config::OnRemoval;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::k8s::kinds::holds_data;
use crate::stack::Unit;
use crate::yaml::{Map, Node};

pub const FILE: &str = "manifests.yaml";

/// Each namespaced object names its namespace, and no other does. Those that must outlive their
/// manifest get the deployer's `keep` annotation.
pub fn yaml(deployment: &Deployment, unit: &Unit, keep: Option<(&str, &str)>) -> Result<String> {
    let prepare = |object: &Object| {
        let mut copy = object.clone();
        let metadata = copy.node.as_map_mut().and_then(|map| map.get_mut("metadata"));
        if let Some(metadata) = metadata.and_then(Node::as_map_mut) {
            match deployment.kinds.is_namespaced(object) {
                Some(true) if object.namespace().is_empty() => {
                    metadata.insert("namespace", "default")
                }
                Some(false) => drop(metadata.remove("namespace")),
                _ => {}
            }
            if let Some((key, value)) = keep.filter(|_| is_kept(unit, object)) {
                let written = metadata.get("annotations").and_then(Node::as_map);
                let mut annotations: Map = written.cloned().unwrap_or_default();
                annotations.insert(key, value);
                metadata.insert("annotations", annotations);
            }
        }
        copy
    };
    rendered::stream(&unit.objects.iter().map(prepare).collect::<Vec<_>>())
}

/// These deployers cannot tell an object that leaves its unit from a unit that leaves the stack.
/// So unless the user chose, only what may hold data is kept, and the rest is still pruned.
pub fn is_kept(unit: &Unit, object: &Object) -> bool {
    !unit.prunes()
        || unit.settings.on_removal.map_or(holds_data(object), |chosen| chosen == OnRemoval::Orphan)
}

/// For a deployer that has no way to create an object and then leave it.
pub fn once_warning(deployment: &Deployment, deployer: &str) -> Option<Diagnostic> {
    let unit = deployment.units.iter().find(|unit| unit.is_once())?;
    let message = format!("{deployer} will update `{}`, although it is `once`", unit.name);
    Some(
        Diagnostic::warning(message)
            .note("it never prunes the objects of a `once` unit, but cannot skip them"),
    )
}
