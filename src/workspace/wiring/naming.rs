//! Names the units of a walk, and sums up what is not known of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::site::Sources;
use super::walk::Node;
use super::{Wired, unmatched};
use crate::diagnostic::Diagnostic;
use crate::k8s::Kinds;
use crate::model::{Unit, objects_of};

/// Turns the nodes into units. A stack's own are left out, and keep their names for themselves.
pub(super) fn finish(nodes: Vec<Node>, sources: Sources) -> Wired {
    let names = names(&nodes);
    let (mut units, mut unmatched, mut unknown) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (Node { found, parent }, name) in nodes.into_iter().zip(&names) {
        let mut unit = found.unit;
        let Some(wiring) = &mut unit.wiring else { continue };
        wiring.parent = parent.map(|parent| names[parent].clone());
        unit.settings = sources.environment.units.get(name).cloned().unwrap_or_default();
        unit.entries = Vec::from_iter((!unit.path.is_root()).then(|| unit.path.to_string()));
        (unit.name, unit.deployer.unit) = (name.clone(), name.clone());
        unit.object_name.clone_from(&unit.deployer.id.name);
        for cause in found.unknown {
            let first = (cause.clone().at(unit.location.clone()), BTreeSet::new());
            unknown.entry(cause.message.clone()).or_insert(first).1.insert(format!("`{name}`"));
        }
        unmatched.extend(found.unmatched.into_iter().map(|entry| (name, entry)));
        units.push(unit);
    }
    units.sort_by(|a, b| (a.cluster(), &a.name).cmp(&(b.cluster(), &b.name)));
    settle_namespaces(&mut units);
    let unknown = unknown.into_values().map(|(cause, names): (Diagnostic, _)| {
        cause.note(format!("so objects may be missing from {}", Vec::from_iter(names).join(", ")))
    });
    Wired {
        unmatched: unmatched::everywhere(unmatched, &units, &**sources.workspace.tree()),
        unknown: unknown.collect(),
        units,
        sources,
    }
}

/// Gives each unit the shortest of its [`spellings`] that no other unit has.
fn names(nodes: &[Node]) -> Vec<String> {
    let spelled: Vec<_> = nodes.iter().map(|node| spellings(&node.found.unit)).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for name in spelled.iter().flatten() {
        *uses.entry(name).or_default() += 1;
    }
    let mut names = Vec::new();
    for choices in &spelled {
        let unique = choices.iter().find(|name| uses.get(name.as_str()) == Some(&1));
        names.push(unique.or(choices.last()).cloned().unwrap_or_default());
    }
    names
}

/// Lists a unit's names, the shortest first. What only generates others goes by its kind too,
/// since one of those often has its name.
fn spellings(unit: &Unit) -> Vec<String> {
    if unit.wiring.is_none() {
        return vec![unit.name.clone()];
    }
    let id = &unit.deployer.id;
    let (kind, name) = (id.kind.to_lowercase(), &id.name);
    let qualified = format!("{}/{name}", id.namespace);
    let mut all = match kind.as_str() {
        "entry" => return vec!["entry".to_owned(), format!("entry/{name}")],
        set if set.ends_with("set") => vec![format!("{kind}/{name}")],
        _ => vec![name.clone(), qualified.clone()],
    };
    all.push(format!("{kind}/{qualified}"));
    all.extend((!id.cluster.is_empty()).then(|| format!("{kind}/{qualified}@{}", id.cluster)));
    all
}

/// Gives each object the namespace that a deployer with a default one puts it in, now that the CRDs
/// of all units are known.
fn settle_namespaces(units: &mut [Unit]) {
    let kinds = Kinds::of(objects_of(units));
    for unit in units {
        let Some(default) = &unit.deployer.destination.namespace else { continue };
        for object in &mut unit.objects {
            let is_cluster_scoped = kinds.is_namespaced(object) == Some(false);
            let has_none = object.namespace().is_empty();
            let Some(metadata) = object.metadata_mut() else { continue };
            if is_cluster_scoped {
                metadata.remove("namespace");
            } else if has_none {
                metadata.insert("namespace", default.as_str());
            }
        }
    }
}
