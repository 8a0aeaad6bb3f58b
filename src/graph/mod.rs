//! What must be installed before what, and why. No I/O.
//!
//! `rules` say what each object needs and provides, `catalog` and `admission` find the object at
//! the other end, `cycles` makes the result acyclic, and `order` gives waves and direct edges.

mod admission;
mod catalog;
mod cycles;
mod edge;
mod facts;
mod infer;
mod order;
mod rules;
mod selector;
#[cfg(test)]
mod tests;
mod wiring;

pub use edge::{Edge, Evidence, Status, Strength};
pub use facts::{Target, may_change_edges};
pub use infer::{Outside, User};
pub use rules::olm::{installs_unknown, is_subscription};
pub use rules::pod_template;
pub use wiring::Declared;

use crate::config::Provided;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Kinds;
use crate::model::Unit;

/// What the order is inferred from, besides the units.
#[derive(Default)]
pub struct Premises {
    /// What comes from outside.
    pub provided: Provided,
    /// Whether an OLM Subscription provides its operator's APIs.
    pub reads_subscriptions: bool,
}

/// The order of one stack's units, which are addressed by their index in the stack.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Sorted by unit, then by dependency.
    edges: Vec<Edge>,
    order: order::Order,
    outside: Vec<Outside>,
    notices: Vec<Diagnostic>,
}

impl Graph {
    /// Infers the order from the units' objects and settings. Fails on a cycle that dropping weak
    /// edges cannot break.
    pub fn infer(units: &[Unit], kinds: &Kinds, premises: &Premises) -> Result<Self> {
        let (mut edges, outside) = infer::edges(units, kinds, premises);
        let notices = cycles::resolve(units, &mut edges)?;
        let order = order::Order::of(units.len(), &edges);
        Ok(Self { edges, order, outside, notices })
    }

    /// Takes the order from the units' `dependsOn` and `wave` alone. Each unit needs all that it
    /// lists, and what is inferred is only shown.
    pub fn declared(units: &[Unit], kinds: &Kinds, premises: &Premises) -> Result<Self> {
        let (mut edges, outside) = infer::edges(units, kinds, premises);
        for edge in edges.iter_mut().filter(|edge| edge.is_kept() && !edge.is_declared()) {
            edge.status = Status::Undeclared;
        }
        let notices = cycles::resolve(units, &mut edges)?;
        let mut order = order::Order::of(units.len(), &edges);
        order.needs.iter_mut().for_each(Vec::clear);
        for edge in edges.iter().filter(|edge| edge.is_kept()) {
            order.needs[edge.unit].push(edge.dependency);
        }
        Ok(Self { edges, order, outside, notices })
    }

    /// Returns the length of the longest chain of units that this one waits for.
    pub fn wave(&self, unit: usize) -> usize {
        self.order.waves[unit]
    }

    /// Returns the units of each wave, in the stack's order.
    pub fn waves(&self) -> Vec<Vec<usize>> {
        let count = self.order.waves.iter().max().map_or(0, |last| last + 1);
        let mut waves = vec![Vec::new(); count];
        for (unit, &wave) in self.order.waves.iter().enumerate() {
            waves[wave].push(unit);
        }
        waves
    }

    /// Returns what the unit waits for, sorted, without what it already waits for through another
    /// unit.
    pub fn needs(&self, unit: usize) -> &[usize] {
        &self.order.needs[unit]
    }

    /// Returns every edge found, whatever its status.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// Returns the edges that start at the unit, whatever their status.
    pub fn edges_of(&self, unit: usize) -> &[Edge] {
        let start = self.edges.partition_point(|edge| edge.unit < unit);
        let end = self.edges.partition_point(|edge| edge.unit <= unit);
        &self.edges[start..end]
    }

    /// Returns the edge from `unit` to `dependency`, whatever its status.
    pub fn edge(&self, unit: usize, dependency: usize) -> Option<&Edge> {
        self.edges_of(unit).iter().find(|edge| edge.dependency == dependency)
    }

    /// Finds a shortest chain of edges by which `unit` waits for `dependency`, if it does.
    pub fn path(&self, unit: usize, dependency: usize) -> Option<Vec<&Edge>> {
        edge::shortest_path(unit, dependency, |at| {
            self.edges_of(at).iter().filter(|edge| edge.is_kept())
        })
    }

    /// Marks `unit`, all that it waits for and all that waits for it, however indirectly.
    pub fn relatives(&self, unit: usize) -> Vec<bool> {
        let in_order = self.waves().concat();
        let mut is_earlier = vec![false; in_order.len()];
        is_earlier[unit] = true;
        let mut is_later = is_earlier.clone();
        for &other in in_order.iter().rev() {
            if is_earlier[other] {
                self.needs(other).iter().for_each(|&needed| is_earlier[needed] = true);
            }
        }
        for &other in &in_order {
            is_later[other] |= self.needs(other).iter().any(|&needed| is_later[needed]);
        }
        is_earlier.iter().zip(is_later).map(|(earlier, later)| earlier | later).collect()
    }

    /// Returns what objects need and no unit provides, sorted.
    pub fn outside(&self) -> &[Outside] {
        &self.outside
    }

    /// Returns one warning for each weak edge that was dropped to break a cycle.
    pub fn notices(&self) -> Vec<Diagnostic> {
        self.notices.clone()
    }
}
