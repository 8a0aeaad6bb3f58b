//! Finds the edges that make one unit wait for another.

use crate::diagnostic::Result;
use crate::graph::Edge;
use crate::workspace::Resolved;

/// What a unit waits for, and what waits for it. Units are positions in the graph.
pub struct Answer<'a> {
    pub unit: usize,
    /// The unit that it was asked to wait for, if any.
    pub other: Option<usize>,
    /// Whether it waits for `other`, however indirectly.
    pub waits: Option<bool>,
    /// The shortest chain to `other`, or else the edge that was dropped. With no `other`, all.
    pub edges: Vec<&'a Edge>,
    pub dependents: Vec<usize>,
}

/// Looks up what `unit` waits for, or only whether it waits for `other`.
pub fn run<'a>(resolved: &'a Resolved, unit: &str, other: Option<&String>) -> Result<Answer<'a>> {
    let graph = &resolved.graph;
    let unit = resolved.find_unit(unit)?;
    let other = other.map(|name| resolved.find_unit(name)).transpose()?;
    let path = other.and_then(|other| graph.path(unit, other));
    let waits = other.map(|_| path.is_some());
    let edges = path.unwrap_or_else(|| match other {
        Some(other) => Vec::from_iter(graph.edge(unit, other)),
        None => graph.edges_of(unit).iter().collect(),
    });
    let incoming = graph.edges().iter().filter(|edge| edge.dependency == unit && edge.is_kept());
    Ok(Answer { unit, other, waits, edges, dependents: incoming.map(|edge| edge.unit).collect() })
}
