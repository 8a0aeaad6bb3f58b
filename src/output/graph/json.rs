//! The graph as JSON. These types are a promise to users' scripts.

use serde::Serialize;

use super::Drawing;
use crate::diagnostic::Location;
use crate::graph::{self, Status, Strength, Target};

#[derive(Serialize)]
pub struct Graph<'a> {
    environment: &'a str,
    waves: Vec<Vec<&'a str>>,
    units: Vec<Unit<'a>>,
    edges: Vec<Edge<'a>>,
    outside: Vec<Outside<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Unit<'a> {
    name: &'a str,
    entries: &'a [String],
    wave: usize,
    depends_on: Vec<&'a str>,
}

#[derive(Serialize)]
pub struct Edge<'a> {
    unit: &'a str,
    dependency: &'a str,
    status: &'static str,
    strength: &'static str,
    /// Only where deployers are written by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    declared: Option<bool>,
    evidence: Vec<Evidence<'a>>,
}

#[derive(Serialize)]
struct Evidence<'a> {
    rule: &'static str,
    strength: &'static str,
    object: Option<String>,
    provider: Option<String>,
    reason: &'a str,
    file: Option<String>,
    line: Option<usize>,
}

#[derive(Serialize)]
struct Outside<'a> {
    r#type: &'static str,
    name: String,
    strength: &'static str,
    provided: bool,
    units: Vec<&'a str>,
}

impl<'a> Graph<'a> {
    pub fn of(drawing: &Drawing<'a>) -> Self {
        let Drawing { environment, units, graph, .. } = *drawing;
        let mut waves = graph.waves();
        waves.iter_mut().for_each(|wave| wave.retain(|&unit| drawing.shows(unit)));
        let units = units.iter().enumerate().filter(|(index, _)| drawing.shows(*index));
        let units = units.map(|(index, unit)| Unit {
            name: drawing.name(index),
            entries: &unit.entries,
            wave: graph.wave(index),
            depends_on: drawing.names(graph.needs(index)),
        });
        let outside = drawing.outside().map(|(outside, units)| Outside {
            r#type: if matches!(outside.target, Target::Kind { .. }) { "kind" } else { "object" },
            name: outside.target.to_string(),
            strength: word(outside.strength()),
            provided: outside.declared,
            units,
        });
        Self {
            environment,
            waves: waves.iter().map(|wave| drawing.names(wave)).collect(),
            units: units.collect(),
            edges: drawing.edges().map(|edge| Edge::of(drawing, edge)).collect(),
            outside: outside.collect(),
        }
    }
}

impl<'a> Edge<'a> {
    pub fn of(drawing: &Drawing<'a>, edge: &'a graph::Edge) -> Self {
        let evidence = edge.evidence().map(|evidence| Evidence {
            rule: evidence.rule,
            strength: word(evidence.strength),
            object: evidence.object.as_ref().map(ToString::to_string),
            provider: evidence.provider.as_ref().map(ToString::to_string),
            reason: &evidence.reason,
            file: evidence.location.as_ref().map(Location::file),
            line: evidence.location.as_ref().map(Location::line),
        });
        Self {
            unit: drawing.name(edge.unit),
            dependency: drawing.name(edge.dependency),
            status: match edge.status {
                Status::Kept if drawing.is_direct(edge) => "direct",
                Status::Kept => "implied",
                Status::Dropped => "dropped",
                Status::Ignored | Status::Undeclared => "ignored",
            },
            strength: word(edge.strength()),
            declared: drawing.units[edge.unit].wiring.as_ref().map(|_| edge.is_declared()),
            evidence: evidence.collect(),
        }
    }
}

pub fn word(strength: Strength) -> &'static str {
    match strength {
        Strength::Required => "required",
        Strength::Eventual | Strength::Preferred => "preferred",
        Strength::Optional => "optional",
    }
}
