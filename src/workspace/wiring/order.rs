//! The order that hand-written deployers declare, as edges.

use std::collections::{BTreeMap, HashMap};

use crate::config::Environment;
use crate::graph::{Declared, Graph};
use crate::k8s::Kinds;
use crate::model::Unit;

/// Puts the declared order beside the inferred one. A stack's units come first, and `generated` is
/// the order that their deployers were given.
pub(super) fn graph(
    environment: &Environment,
    units: &[Unit],
    kinds: &Kinds,
    generated: &Graph,
) -> Graph {
    let by_name: HashMap<_, _> =
        units.iter().enumerate().map(|(at, unit)| (unit.name.as_str(), at)).collect();
    let by_id: BTreeMap<_, _> =
        units.iter().enumerate().map(|(at, unit)| (&unit.deployer.id, at)).collect();
    let kept = generated.edges().iter().filter(|edge| edge.is_kept());
    let mut declared: Vec<_> =
        kept.map(|edge| (edge.unit, edge.dependency, Declared::DependsOn)).collect();
    let mut siblings: BTreeMap<usize, BTreeMap<i64, Vec<usize>>> = BTreeMap::new();
    for (at, unit) in units.iter().enumerate() {
        let needs = unit.wiring.iter().flat_map(|wiring| &wiring.depends_on);
        declared.extend(needs.filter_map(|id| Some((at, *by_id.get(id)?, Declared::DependsOn))));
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
    let creating =
        units.iter().map(|unit| &unit.deployer.destination).filter(|it| it.creates_namespace);
    provided.namespaces.extend(creating.filter_map(|destination| destination.namespace.clone()));
    Graph::of_wiring(units, kinds, &provided, &declared)
}
