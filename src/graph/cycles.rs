//! Breaks cycles at weak edges, and reports those that have none.

use std::cmp::Reverse;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::edge::{Edge, Status, Strength, shortest_path};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::Unit;

/// The edges that start at each unit.
pub(super) type Adjacency<'a> = FxHashMap<usize, Vec<&'a Edge>>;

/// Marks weak edges as dropped until no cycle is left, and returns a warning for each.
///
/// Finding the smallest such set is NP-hard. This one is minimal: every dropped edge would close a
/// cycle of edges that are at least as strong.
pub(super) fn resolve(units: &[Unit], edges: &mut [Edge]) -> Result<Vec<Diagnostic>> {
    let kept = edges.iter().filter(|edge| edge.is_kept()).collect();
    let cyclic: Vec<&Edge> = cyclic_components(units.len(), kept).into_iter().flatten().collect();
    let (required, mut weak): (Vec<&Edge>, Vec<&Edge>) =
        cyclic.iter().partition(|edge| edge.strength() == Strength::Required);
    let unbreakable = cyclic_components(units.len(), required.clone());
    Diagnostic::fail_on(unbreakable.iter().filter_map(|component| failure(units, component)))?;

    // The edge that most cycles pass through goes in last, so that dropping it breaks them all.
    let (mut entering, mut leaving) = (vec![0_usize; units.len()], vec![0_usize; units.len()]);
    for edge in &cyclic {
        entering[edge.dependency] += 1;
        leaving[edge.unit] += 1;
    }
    weak.sort_by_key(|edge| {
        let traffic = entering[edge.unit] * leaving[edge.dependency];
        (edge.strength(), traffic, Reverse(edge.further.len()))
    });

    let mut accepted = adjacency(&required);
    let mut dropped = FxHashMap::default();
    for edge in weak {
        match path(&accepted, edge.dependency, edge.unit) {
            Some(back) => {
                dropped.insert((edge.unit, edge.dependency), notice(units, edge, &back));
            }
            None => accepted.entry(edge.unit).or_default().push(edge),
        }
    }
    let mut notices = Vec::new();
    for edge in edges {
        if let Some(notice) = dropped.remove(&(edge.unit, edge.dependency)) {
            edge.status = Status::Dropped;
            notices.push(notice);
        }
    }
    Ok(notices)
}

pub(super) fn digraph<'a>(
    unit_count: usize,
    edges: impl IntoIterator<Item = &'a Edge>,
) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let nodes: Vec<NodeIndex> = (0..unit_count).map(|_| graph.add_node(())).collect();
    for edge in edges {
        graph.add_edge(nodes[edge.unit], nodes[edge.dependency], ());
    }
    graph
}

/// Returns the edges inside each strongly connected component that has any.
pub(super) fn cyclic_components(unit_count: usize, edges: Vec<&Edge>) -> Vec<Vec<&Edge>> {
    let components = kosaraju_scc(&digraph(unit_count, edges.iter().copied()));
    let mut component_of = vec![0; unit_count];
    for (component, members) in components.iter().enumerate() {
        members.iter().for_each(|member| component_of[member.index()] = component);
    }
    let mut cyclic_components = vec![Vec::new(); components.len()];
    for edge in edges {
        if component_of[edge.unit] == component_of[edge.dependency] {
            cyclic_components[component_of[edge.unit]].push(edge);
        }
    }
    cyclic_components.retain(|component| !component.is_empty());
    cyclic_components
}

fn adjacency<'a>(edges: &[&'a Edge]) -> Adjacency<'a> {
    let mut adjacency = Adjacency::default();
    edges.iter().for_each(|edge| adjacency.entry(edge.unit).or_default().push(edge));
    adjacency
}

pub(super) fn path<'a>(adjacency: &Adjacency<'a>, from: usize, to: usize) -> Option<Vec<&'a Edge>> {
    shortest_path(from, to, |unit| adjacency.get(&unit).into_iter().flatten().copied())
}

fn failure(units: &[Unit], component: &[&Edge]) -> Option<Diagnostic> {
    let start = component.first()?.unit;
    let cycle = path(&adjacency(component), start, start)?;
    let error = Diagnostic::error(format!("units wait for each other: {}", chain(units, &cycle)));
    let group = "or make them one unit: list their folders under one unit's `paths`";
    let fix = match cycle.iter().find(|edge| edge.cause.object.is_none()) {
        Some(edge) => {
            let (unit, dependency) = names(units, edge);
            format!("remove {dependency} from the `dependsOn` of {unit}, {group}")
        }
        None => {
            let lightest = cycle.iter().min_by_key(|edge| edge.further.len())?;
            format!("move an object, drop an edge with {}, {group}", ignoring(units, lightest))
        }
    };
    Some(with_evidence(error, units, &cycle).fix(fix))
}

fn notice(units: &[Unit], edge: &Edge, back: &[&Edge]) -> Diagnostic {
    let cycle: Vec<&Edge> = std::iter::once(edge).chain(back.iter().copied()).collect();
    let (unit, dependency) = names(units, edge);
    let warning = Diagnostic::warning(format!(
        "{unit} does not wait for {dependency}: that weak edge would close the cycle {}",
        chain(units, &cycle)
    ));
    with_evidence(warning, units, &cycle).fix(format!("accept it with {}", ignoring(units, edge)))
}

fn with_evidence(diagnostic: Diagnostic, units: &[Unit], cycle: &[&Edge]) -> Diagnostic {
    cycle.iter().fold(diagnostic, |diagnostic, edge| {
        let (unit, dependency) = names(units, edge);
        let more = match edge.further.len() {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        diagnostic
            .at(edge.cause.location.clone())
            .note(format!("{unit} -> {dependency}: {}{more}", edge.cause.reason))
    })
}

fn chain(units: &[Unit], cycle: &[&Edge]) -> String {
    let stops = cycle.iter().chain(cycle.first()).map(|edge| units[edge.unit].name.as_str());
    stops.collect::<Vec<_>>().join(" -> ")
}

fn ignoring(units: &[Unit], edge: &Edge) -> String {
    let (unit, dependency) = names(units, edge);
    format!("`units: {{{unit}: {{ignoreDependencies: [{dependency}]}}}}`")
}

fn names<'a>(units: &'a [Unit], edge: &Edge) -> (&'a str, &'a str) {
    (&units[edge.unit].name, &units[edge.dependency].name)
}
