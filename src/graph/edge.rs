//! An edge between two units, and the objects behind it.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::diagnostic::Location;
use crate::k8s::{Object, ObjectId};

/// An edge of the graph: `unit` waits for `dependency`.
#[derive(Clone, Debug)]
pub struct Edge {
    pub unit: usize,
    pub dependency: usize,
    pub status: Status,
    /// The strongest reason.
    pub cause: Evidence,
    /// The other reasons, strongest first.
    pub further: Vec<Evidence>,
}

/// Whether an edge counts for the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Kept,
    /// Weak, and part of a cycle.
    Dropped,
    /// Listed in `ignoreDependencies`.
    Ignored,
    /// Inferred, in an environment whose order is declared.
    Undeclared,
}

/// How much an edge matters, ordered from strong to weak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Out of order, the object is rejected, never gets ready, or runs wrongly.
    Required,
    /// It must exist in time, but the object is applied and gets ready without it.
    Eventual,
    /// Out of order, it works in most clusters or catches up by itself.
    Preferred,
    /// The object says that it can do without.
    Optional,
}

/// One reason for an edge.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// The id of the rule, as docs/reference/order.md lists it.
    pub rule: &'static str,
    pub strength: Strength,
    /// The object that waits. `dependsOn` has none.
    pub object: Option<ObjectId>,
    /// The object that it waits for. `dependsOn` and `provides` have none.
    pub provider: Option<ObjectId>,
    /// One sentence that names both.
    pub reason: String,
    /// Where the object that waits is written.
    pub location: Option<Location>,
}

impl Edge {
    /// Whether the edge counts for the order.
    pub fn is_kept(&self) -> bool {
        self.status == Status::Kept
    }

    /// Whether it leads to the unit that applies this one's hand-written deployer.
    pub fn is_to_parent(&self) -> bool {
        self.cause.rule == super::wiring::PARENT_RULE
    }

    /// Whether it leads to an operator that OLM installs.
    pub fn is_to_operator(&self) -> bool {
        self.cause.provider.as_ref().is_some_and(|id| id.group == super::rules::olm::GROUP)
    }

    /// Whether a deployer or a setting declares it, whatever else is inferred.
    pub fn is_declared(&self) -> bool {
        self.evidence().any(|evidence| evidence.object.is_none())
    }

    /// Returns the strength of the strongest reason.
    pub fn strength(&self) -> Strength {
        self.cause.strength
    }

    /// Returns every reason, strongest first.
    pub fn evidence(&self) -> impl Iterator<Item = &Evidence> {
        std::iter::once(&self.cause).chain(&self.further)
    }
}

/// Returns the words that follow an object's name in a reason, if a chart makes it.
pub(super) fn of_chart(object: &Object) -> String {
    object.chart.iter().map(|chart| format!(" of the chart {}", chart.name)).collect()
}

/// Finds a shortest chain of one edge or more, so `from == to` asks for a cycle.
pub(super) fn shortest_path<'a, Edges: Iterator<Item = &'a Edge>>(
    from: usize,
    to: usize,
    edges_of: impl Fn(usize) -> Edges,
) -> Option<Vec<&'a Edge>> {
    let mut reached_by: FxHashMap<usize, &Edge> = FxHashMap::default();
    let mut queue = VecDeque::from([from]);
    while !reached_by.contains_key(&to) {
        for edge in edges_of(queue.pop_front()?) {
            if let Entry::Vacant(slot) = reached_by.entry(edge.dependency) {
                slot.insert(edge);
                queue.push_back(edge.dependency);
            }
        }
    }
    let mut path = vec![*reached_by.get(&to)?];
    while let Some(edge) = path.last().filter(|edge| edge.unit != from) {
        path.push(reached_by.get(&edge.unit)?);
    }
    path.reverse();
    Some(path)
}
