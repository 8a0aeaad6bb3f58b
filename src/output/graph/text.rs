//! The waves for a terminal.

use super::{Drawing, json};
use crate::graph::{Edge, Outside, Strength};
use crate::markdown::printable;
use crate::output::print::{BOLD, DIM, columns};

const MAX_USERS: usize = 3;

pub fn waves(drawing: &Drawing) -> String {
    let mut text = String::new();
    for (wave, units) in drawing.waves() {
        let rows =
            units.iter().map(|&unit| (printable(drawing.name(unit)), waits_for(drawing, unit)));
        text += &format!("{BOLD}Wave {wave}{BOLD:#}\n{}", columns(rows));
    }
    let outside: Vec<_> = drawing.outside().collect();
    if !outside.is_empty() {
        let row = |(need, names): (&Outside, _)| {
            (printable(&need.target.to_string()), users(need, names))
        };
        let rows = columns(outside.into_iter().map(row));
        text += &format!("\n{BOLD}From outside the stack{BOLD:#}\n{rows}");
    }
    text
}

/// Lists what a unit waits for. A hand-wired one has its parent, all that it declares, and then what
/// is only inferred.
fn waits_for(drawing: &Drawing, unit: usize) -> String {
    let lists = if drawing.units[unit].wiring.is_none() {
        vec![("after", drawing.graph.needs(unit).to_vec())]
    } else {
        let declared = drawing.graph.edges_of(unit).iter().filter(|edge| edge.is_declared());
        vec![
            ("in", dependencies(declared.clone().filter(|edge| edge.is_to_parent()))),
            ("after", dependencies(declared.filter(|edge| !edge.is_to_parent()))),
            ("inferred", dependencies(drawing.direct_edges_of(unit).filter(|e| !e.is_declared()))),
        ]
    };
    let mut phrases = Vec::new();
    for (word, units) in lists.iter().filter(|(_, units)| !units.is_empty()) {
        phrases.push(format!("{DIM}{word}{DIM:#} {}", printable(&drawing.names(units).join(", "))));
    }
    phrases.join("  ")
}

fn dependencies<'a>(edges: impl Iterator<Item = &'a Edge>) -> Vec<usize> {
    edges.map(|edge| edge.dependency).collect()
}

fn users(outside: &Outside, mut names: Vec<&str>) -> String {
    let more = names.len().saturating_sub(MAX_USERS);
    names.truncate(MAX_USERS);
    let more = if more == 0 { String::new() } else { format!(" and {more} more") };
    let remark = match outside.strength() {
        _ if outside.declared => " (provided)".to_owned(),
        Strength::Required | Strength::Eventual => String::new(),
        weak => format!(" ({})", json::word(weak)),
    };
    format!("{DIM}for{DIM:#} {}{more}{remark}", names.join(", "))
}
