//! Names the units of a walk, and sums up what is not known of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::site::Sources;
use super::walk::Node;
use super::{Wired, unmatched};
use crate::diagnostic::{Diagnostic, count};
use crate::helm;
use crate::k8s::Kinds;
use crate::model::Unit;

/// Turns the nodes into units. A stack's own are left out, and keep their names for themselves.
pub(super) fn finish(nodes: Vec<Node>, sources: Sources) -> Wired {
    let names = names(&nodes);
    let parents: Vec<_> = nodes.iter().map(|node| parent(&nodes, node)).collect();
    let kinds = Kinds::of(nodes.iter().flat_map(|node| &node.found.unit.objects));
    let (mut units, mut unmatched, mut unknown) = (Vec::new(), Vec::new(), BTreeMap::new());
    for ((Node { found, .. }, name), parent) in nodes.into_iter().zip(&names).zip(parents) {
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
    settle_namespaces(&mut units, &kinds);
    Wired {
        unmatched: unmatched::everywhere(unmatched, &units, &**sources.workspace.tree()),
        unknown: sum_up(unknown.into_values()),
        units,
        sources,
    }
}

/// Finds the nearest unit above the node that is not a release.
fn parent(nodes: &[Node], node: &Node) -> Option<usize> {
    let mut above = std::iter::successors(node.parent, |at| nodes[*at].parent);
    above.find(|at| nodes[*at].found.unit.release().is_none())
}

/// Makes a warning of each cause, with the units that it touches, but one note of all charts.
fn sum_up(causes: impl Iterator<Item = (Diagnostic, BTreeSet<String>)>) -> Vec<Diagnostic> {
    let (charts, others): (Vec<_>, Vec<_>) = causes.partition(|(cause, _)| helm::is_unknown(cause));
    let mut all = Vec::new();
    for (cause, names) in others {
        let names = Vec::from_iter(names).join(", ");
        all.push(cause.note(format!("so objects may be missing from {names}")));
    }
    let Some((first, _)) = charts.first() else { return all };
    let units: BTreeSet<_> = charts.iter().flat_map(|(_, names)| names).collect();
    let fixes: BTreeSet<_> = charts.iter().filter_map(|(cause, _)| cause.fix.as_deref()).collect();
    let mut lines = Vec::new();
    for (cause, names) in &charts {
        let words = [std::slice::from_ref(&cause.message), &cause.notes].concat().join(": ");
        lines.push(format!("{words} ({})", Vec::from_iter(names.iter().cloned()).join(", ")));
    }
    all.push(
        helm::unknown(format!(
            "the objects of {} are not known",
            count(units.len(), "Helm release")
        ))
        .at(first.location.clone())
        .note(lines.join("\n"))
        .fix(Vec::from_iter(fixes).join("\n")),
    );
    all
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

/// Lists a unit's names, the shortest first. A set or a release goes by its kind too, since another
/// unit often has its name.
fn spellings(unit: &Unit) -> Vec<String> {
    if unit.wiring.is_none() {
        return vec![unit.name.clone()];
    }
    let id = &unit.deployer.id;
    let (kind, name) = (id.kind.to_lowercase(), &id.name);
    let qualified = format!("{}/{name}", id.namespace);
    let mut all = match kind.as_str() {
        "entry" => return vec!["entry".to_owned(), format!("entry/{name}")],
        other if other.ends_with("set") || unit.release().is_some() => {
            vec![format!("{kind}/{name}")]
        }
        _ => vec![name.clone(), qualified.clone()],
    };
    all.push(format!("{kind}/{qualified}"));
    all.extend((!id.cluster.is_empty()).then(|| format!("{kind}/{qualified}@{}", id.cluster)));
    all
}

/// Gives each object the namespace that a deployer with a default one puts it in, now that the CRDs
/// of all units are known.
fn settle_namespaces(units: &mut [Unit], kinds: &Kinds) {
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
