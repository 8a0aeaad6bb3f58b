//! The objects behind an edge.

use serde_json::json;

use super::Format;
use super::graph::{Drawing, json};
use super::print::{self, BOLD, DIM};
use crate::diagnostic::Result;
use crate::graph::{Edge, Evidence, Status, Strength};
use crate::markdown::printable;
use crate::why::Answer;

/// How many reasons an edge gets when all of a unit's edges are shown.
const MAX_REASONS: usize = 3;

/// Prints each edge with its reasons.
pub fn print(drawing: &Drawing, answer: &Answer, format: Format) -> Result<()> {
    let Answer { unit, other, waits, ref edges, ref dependents } = *answer;
    let dependents = drawing.names(dependents);
    if format == Format::Json {
        return print::json(&json!({
            "environment": drawing.environment,
            "unit": drawing.name(unit),
            "wave": drawing.graph.wave(unit),
            "waits": waits,
            "edges": Vec::from_iter(edges.iter().map(|edge| json::Edge::of(drawing, edge))),
            "dependents": dependents,
        }));
    }
    let limit = if other.is_some() { usize::MAX } else { MAX_REASONS };
    let mut paragraphs: Vec<_> = edges.iter().map(|edge| explain(drawing, edge, limit)).collect();
    match other {
        Some(other) if edges.is_empty() => paragraphs.push(no_edge(drawing, unit, other)),
        Some(_) => {}
        None => paragraphs.push(summary(drawing, unit, &dependents)),
    }
    print::styled(&paragraphs.join("\n"))
}

fn explain(drawing: &Drawing, edge: &Edge, limit: usize) -> String {
    let (unit, other) = (drawing.name(edge.unit), drawing.name(edge.dependency));
    let (verb, remark) = match edge.status {
        Status::Kept => ("waits", ""),
        Status::Dropped => ("would wait", ", but that weak edge closes a cycle"),
        Status::Undeclared => ("would wait", ", but the environment has `order: declared`"),
        Status::Ignored => ("would wait", ", but its `ignoreDependencies` drops the edge"),
    };
    let reasons: String = edge.evidence().take(limit).map(reason).collect();
    let more = match edge.evidence().count().saturating_sub(limit) {
        0 => String::new(),
        count => format!("  {DIM}and {count} more{DIM:#}\n"),
    };
    format!("{BOLD}{unit} {verb} for {other}{BOLD:#}{remark}\n{reasons}{more}")
}

fn reason(evidence: &Evidence) -> String {
    let weak = (evidence.strength != Strength::Required).then(|| json::word(evidence.strength));
    let place = evidence.location.as_ref().map(|at| printable(&at.to_string()));
    let details: Vec<&str> = weak.into_iter().chain(place.as_deref()).collect();
    let details = match details.as_slice() {
        [] => String::new(),
        _ => format!("  {DIM}({}){DIM:#}", details.join(", ")),
    };
    format!("  {}{details}\n", printable(&evidence.reason))
}

fn no_edge(drawing: &Drawing, unit: usize, other: usize) -> String {
    let is_reversed = drawing.graph.path(other, unit).is_some();
    let (unit, other) = (drawing.name(unit), drawing.name(other));
    let remark =
        if is_reversed { format!(", but {other} waits for {unit}") } else { String::new() };
    format!("{unit} does not wait for {other}{remark}\n")
}

fn summary(drawing: &Drawing, unit: usize, dependents: &[&str]) -> String {
    let waiting = if dependents.is_empty() { "nothing".to_owned() } else { dependents.join(", ") };
    let (name, wave) = (drawing.name(unit), drawing.graph.wave(unit));
    format!("{BOLD}{name} is in wave {wave}.{BOLD:#} Waiting for it: {waiting}\n")
}
