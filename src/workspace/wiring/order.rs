//! The order that hand-written deployers declare, as edges.

use std::collections::BTreeMap;

use crate::config::Environment;
use crate::graph::{Declared, Graph};
use crate::k8s::Kinds;
use crate::model::{Unit, index_by_name};

/// Puts the declared order beside the inferred one. A stack's units come first, and `generated` is
/// the order that their deployers were given.
pub(super) fn graph(
    environment: &Environment,
    units: &[Unit],
    kinds: &Kinds,
    generated: &Graph,
) -> Graph {
    let by_name = index_by_name(units);
    let by_id: BTreeMap<_, _> =
        units.iter().enumerate().map(|(at, unit)| (&unit.deployer.id, at)).collect();
    let kept = generated.edges().iter().filter(|edge| edge.is_kept());
    let mut declared: Vec<_> =
        kept.map(|edge| (edge.unit, edge.dependency, Declared::DependsOn)).collect();
    let mut siblings: BTreeMap<usize, BTreeMap<i64, Vec<usize>>> = BTreeMap::new();
    for (at, unit) in units.iter().enumerate() {
        for &other in unit.depends_on().iter().filter_map(|id| by_id.get(id)) {
            declared.push((at, other, Declared::DependsOn));
        }
        if let Some(&parent) = unit.parent().and_then(|name| by_name.get(name)) {
            declared.push((at, parent, Declared::Parent));
            siblings.entry(parent).or_default().entry(unit.deployer.wave).or_default().push(at);
        }
    }
    for waves in siblings.values() {
        for (earlier, later) in waves.values().zip(waves.values().skip(1)) {
            for &unit in later {
                declared.extend(earlier.iter().map(|&other| (unit, other, Declared::Wave)));
            }
        }
    }
    let mut provided = environment.settings.provided.clone();
    for destination in units.iter().map(|unit| &unit.deployer.destination) {
        if destination.creates_namespace {
            provided.namespaces.extend(destination.namespace.clone());
        }
    }
    Graph::of_wiring(units, kinds, &provided, &declared)
}
