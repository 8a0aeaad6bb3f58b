//! The order that hand-written deployers declare, as edges.

use std::collections::BTreeMap;

use crate::config::Environment;
use crate::graph::{Declared, Edge, Graph, Premises, Status, Strength};
use crate::k8s::Kinds;
use crate::model::{Unit, index_by_name};
use crate::workspace::resolve::{graph_of, premises};

/// Puts the declared order beside the inferred one. A stack's units come first, and `generated` is
/// the order that their deployers were given.
pub(super) fn graph(
    environment: &Environment,
    units: &[Unit],
    kinds: &Kinds,
    generated: &Graph,
) -> Graph {
    let premises = Premises { reads_subscriptions: true, ..premises(environment, units) };
    // With only releases below a stack, nothing is declared. A cycle of theirs is still drawn.
    if units.iter().all(|unit| unit.wiring.is_none())
        && let Ok(graph) = graph_of(environment, units, kinds, &premises)
    {
        return graph;
    }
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
    Graph::of_wiring(units, kinds, &premises, &declared)
}

/// Lists the required edges between a stack's units that the `generated` order does not cover.
pub(super) fn unwritten(units: &[Unit], graph: &Graph, generated: &Graph) -> Vec<Edge> {
    let mut edges = Vec::new();
    for edge in
        graph.edges().iter().filter(|edge| edge.is_kept() || edge.status == Status::Undeclared)
    {
        if edge.strength() == Strength::Required
            && [edge.unit, edge.dependency].iter().all(|at| units[*at].wiring.is_none())
            && generated.path(edge.unit, edge.dependency).is_none()
        {
            edges.push(edge.clone());
        }
    }
    edges
}
