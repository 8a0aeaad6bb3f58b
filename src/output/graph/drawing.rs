//! A graph with the names that its printers need.

use crate::graph::{Edge, Graph, Outside, Status, Strength};
use crate::model::Unit;
use crate::workspace::Resolved;

const MAX_TOOLTIP_REASONS: usize = 5;

pub struct Drawing<'a> {
    pub environment: &'a str,
    pub units: &'a [Unit],
    pub graph: &'a Graph,
    /// By unit.
    is_shown: Vec<bool>,
}

impl<'a> Drawing<'a> {
    pub fn of(resolved: &'a Resolved) -> Self {
        let Resolved { environment, units, graph, .. } = resolved;
        Self { environment: &environment.name, units, graph, is_shown: vec![true; units.len()] }
    }

    /// Shows only `unit`, what it waits for and what waits for it, however indirectly.
    pub fn around(self, unit: usize) -> Self {
        Self { is_shown: self.graph.relatives(unit), ..self }
    }

    pub fn shows(&self, unit: usize) -> bool {
        self.is_shown[unit]
    }

    /// Returns the number and the shown units of each wave that has any.
    pub fn waves(&self) -> Vec<(usize, Vec<usize>)> {
        let mut waves = Vec::from_iter(self.graph.waves().into_iter().enumerate());
        waves.iter_mut().for_each(|(_, units)| units.retain(|&unit| self.shows(unit)));
        waves.retain(|(_, units)| !units.is_empty());
        waves
    }

    /// Lists the edges between shown units, whatever their status.
    pub fn edges(&self) -> impl Iterator<Item = &'a Edge> {
        self.graph.edges().iter().filter(|it| self.shows(it.unit) && self.shows(it.dependency))
    }

    /// Lists what shown units need from outside, each with the names of those units.
    pub fn outside(&self) -> impl Iterator<Item = (&'a Outside, Vec<&'a str>)> {
        self.graph.outside().iter().filter_map(|outside| {
            let mut users = outside.units();
            users.retain(|&unit| self.shows(unit));
            (!users.is_empty()).then(|| (outside, self.names(&users)))
        })
    }

    pub fn name(&self, unit: usize) -> &'a str {
        &self.units[unit].name
    }

    pub fn names(&self, units: &[usize]) -> Vec<&'a str> {
        units.iter().map(|&unit| self.name(unit)).collect()
    }

    /// Whether the edge is kept, and no chain of others implies it.
    pub fn is_direct(&self, edge: &Edge) -> bool {
        edge.status == Status::Kept
            && self.graph.needs(edge.unit).binary_search(&edge.dependency).is_ok()
    }

    /// Whether the edge is drawn with dashes: a weak one, or one that no hand-written deployer declares.
    pub fn is_dashed(&self, edge: &Edge) -> bool {
        edge.strength() != Strength::Required
            || self.units[edge.unit].wiring.is_some() && !edge.is_declared()
    }

    pub fn direct_edges(&self) -> impl Iterator<Item = &'a Edge> {
        self.edges().filter(|edge| self.is_direct(edge))
    }

    pub fn direct_edges_of(&self, unit: usize) -> impl Iterator<Item = &'a Edge> {
        self.graph.edges_of(unit).iter().filter(|edge| self.is_direct(edge))
    }

    pub fn tooltip(&self, edge: &Edge) -> String {
        let heading = format!("{} waits for {}", self.name(edge.unit), self.name(edge.dependency));
        let reasons =
            edge.evidence().take(MAX_TOOLTIP_REASONS).map(|evidence| evidence.reason.clone());
        let more = edge.evidence().count().saturating_sub(MAX_TOOLTIP_REASONS);
        let more = (more > 0).then(|| format!("and {more} more"));
        std::iter::once(heading).chain(reasons).chain(more).collect::<Vec<_>>().join("\n")
    }
}
