//! The graph of hand-written deployers: what they declare, beside what their objects need.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::cycles::{Adjacency, cyclic_components, path};
use super::{Edge, Evidence, Graph, Premises, Status, Strength, infer, order};
use crate::k8s::Kinds;
use crate::model::Unit;

pub(super) const PARENT_RULE: &str = "parent";

/// How one deployer is made to wait for another. An earlier one is the last to be dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Declared {
    /// It does not exist until the other has applied it.
    Parent,
    DependsOn,
    Wave,
}

impl Graph {
    /// Makes the graph of units whose order is given. No cycle fails it: the edge that would close one
    /// is dropped, an inferred one if there is any.
    pub fn of_wiring(
        units: &[Unit],
        kinds: &Kinds,
        premises: &Premises,
        declared: &[(usize, usize, Declared)],
    ) -> Self {
        let (inferred, outside) = infer::edges(units, kinds, premises);
        let mut edges: BTreeMap<_, _> =
            inferred.into_iter().map(|edge| ((edge.unit, edge.dependency), edge)).collect();
        for &(unit, dependency, how) in declared {
            let cause = evidence(&units[unit], &units[dependency], how);
            let inferred = edges.remove(&(unit, dependency));
            let further = inferred.iter().flat_map(Edge::evidence).cloned().collect();
            let edge = Edge { unit, dependency, status: Status::Kept, cause, further };
            edges.insert((unit, dependency), edge);
        }
        let mut edges: Vec<Edge> = edges.into_values().collect();
        drop_cycles(units.len(), &mut edges);
        let order = order::Order::of(units.len(), &edges);
        Self { edges, order, outside, notices: Vec::new() }
    }

    /// Lists the units that the engine has applied before it starts on `unit`, by what is declared.
    pub fn applied_before(
        &self,
        units: &[Unit],
        unit: usize,
        children: &[Vec<usize>],
    ) -> FxHashSet<usize> {
        // A unit that is waited for is ready, and a parent has only applied its objects.
        let (mut seen, mut ahead) = (FxHashSet::default(), vec![(unit, false)]);
        while let Some((at, is_ready)) = ahead.pop() {
            if !seen.insert((at, is_ready)) {
                continue;
            }
            for edge in self.edges_of(at).iter().filter(|edge| edge.is_kept() && edge.is_declared())
            {
                ahead.push((edge.dependency, !edge.is_to_parent()));
            }
            if is_ready && units[at].wiring.as_ref().is_none_or(|wiring| wiring.waits_for_children)
            {
                ahead.extend(children[at].iter().map(|&child| (child, true)));
            }
        }
        seen.into_iter().map(|(at, _)| at).collect()
    }
}

fn evidence(unit: &Unit, other: &Unit, how: Declared) -> Evidence {
    let (name, other) = (&unit.name, &other.name);
    let (rule, reason) = match how {
        Declared::Parent => (PARENT_RULE, format!("{other} applies the deployer of {name}")),
        Declared::DependsOn => ("depends-on", format!("the `dependsOn` of {name} lists {other}")),
        Declared::Wave => ("sync-wave", format!("{name} is in a later sync wave than {other}")),
    };
    let location = unit.location.clone();
    Evidence { rule, strength: Strength::Required, object: None, provider: None, reason, location }
}

/// Drops each edge that would close a cycle: weak before required, and inferred before declared.
fn drop_cycles(unit_count: usize, edges: &mut [Edge]) {
    let (loops, others): (Vec<_>, Vec<_>) =
        edges.iter().filter(|edge| edge.is_kept()).partition(|edge| edge.unit == edge.dependency);
    let mut dropped: FxHashSet<_> = loops.iter().map(|edge| (edge.unit, edge.unit)).collect();
    let mut cyclic = cyclic_components(unit_count, others).concat();
    cyclic.sort_by_key(|edge| (!edge.is_to_parent(), !edge.is_declared(), edge.strength()));
    let mut accepted = Adjacency::default();
    for edge in cyclic {
        if path(&accepted, edge.dependency, edge.unit).is_some() {
            dropped.insert((edge.unit, edge.dependency));
        } else {
            accepted.entry(edge.unit).or_default().push(edge);
        }
    }
    for edge in edges.iter_mut().filter(|edge| dropped.contains(&(edge.unit, edge.dependency))) {
        edge.status = Status::Dropped;
    }
}
