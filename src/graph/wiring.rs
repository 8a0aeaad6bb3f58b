//! The graph of hand-written deployers: what they declare, beside what their objects need.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::cycles::{Adjacency, cyclic_components, path};
use super::{Edge, Evidence, Graph, Status, Strength, infer, order};
use crate::config::Provided;
use crate::k8s::Kinds;
use crate::model::Unit;

/// How one deployer is made to wait for another. An earlier one is the last to be dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Declared {
    /// It does not exist until the other has applied it.
    Parent,
    DependsOn,
    Wave,
}

impl Graph {
    /// Makes the graph of units whose order is given. Units of one cluster must be next to each other.
    /// No cycle fails it: the edge that would close one is dropped, an inferred one if there is any.
    pub fn of_wiring(
        units: &[Unit],
        kinds: &Kinds,
        provided: &Provided,
        declared: &[(usize, usize, Declared)],
    ) -> Self {
        let (mut edges, mut outside, mut first) = (BTreeMap::new(), Vec::new(), 0);
        for on_cluster in units.chunk_by(|a, b| a.cluster() == b.cluster()) {
            let (inferred, mut needs) = infer::edges(on_cluster, kinds, provided);
            for edge in inferred {
                let (unit, dependency) = (first + edge.unit, first + edge.dependency);
                edges.insert((unit, dependency), Edge { unit, dependency, ..edge });
            }
            needs.iter_mut().flat_map(|need| &mut need.users).for_each(|user| user.unit += first);
            outside.append(&mut needs);
            first += on_cluster.len();
        }
        for &(unit, dependency, how) in declared {
            let cause = evidence(&units[unit], &units[dependency], how);
            let further = edges
                .remove(&(unit, dependency))
                .iter()
                .flat_map(Edge::evidence)
                .cloned()
                .collect();
            edges.insert(
                (unit, dependency),
                Edge { unit, dependency, status: Status::Kept, cause, further },
            );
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
                ahead.push((edge.dependency, edge.cause.rule != "parent"));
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
        Declared::Parent => ("parent", format!("{other} applies the deployer of {name}")),
        Declared::DependsOn => ("depends-on", format!("the `dependsOn` of {name} lists {other}")),
        Declared::Wave => ("sync-wave", format!("{name} is in a later sync wave than {other}")),
    };
    let location = unit.location.clone();
    Evidence { rule, strength: Strength::Required, object: None, provider: None, reason, location }
}

fn drop_cycles(unit_count: usize, edges: &mut [Edge]) {
    let kept = edges.iter().filter(|edge| edge.is_kept());
    let loops = kept.clone().filter(|edge| edge.unit == edge.dependency);
    let mut dropped: FxHashSet<_> = loops.map(|edge| (edge.unit, edge.unit)).collect();
    let mut cyclic =
        cyclic_components(unit_count, kept.filter(|edge| edge.unit != edge.dependency).collect())
            .concat();
    cyclic.sort_by_key(|edge| (edge.cause.rule != "parent", !edge.is_declared(), edge.strength()));
    let mut accepted = Adjacency::default();
    for edge in cyclic {
        match path(&accepted, edge.dependency, edge.unit) {
            Some(_) => _ = dropped.insert((edge.unit, edge.dependency)),
            None => accepted.entry(edge.unit).or_default().push(edge),
        }
    }
    for edge in edges.iter_mut().filter(|edge| dropped.contains(&(edge.unit, edge.dependency))) {
        edge.status = Status::Dropped;
    }
}
