//! The waves for a terminal.

use super::{Drawing, json};
use crate::graph::{Edge, Outside, Strength};
use crate::markdown::printable;
use crate::output::print::{BOLD, DIM, columns};

const MAX_USERS: usize = 3;

pub fn waves(drawing: &Drawing) -> String {
    let graph = drawing.graph;
    let mut text = String::new();
    for (wave, units) in graph.waves().iter().enumerate() {
        let rows =
            units.iter().map(|&unit| (printable(drawing.name(unit)), waits_for(drawing, unit)));
        text += &format!("{BOLD}Wave {wave}{BOLD:#}\n{}", columns(rows));
    }
    if !graph.outside().is_empty() {
        let outside = graph.outside().iter();
        let rows = columns(
            outside.map(|need| (printable(&need.target.to_string()), users(drawing, need))),
        );
        text += &format!("\n{BOLD}From outside the stack{BOLD:#}\n{rows}");
    }
    text
}

/// Lists what a unit waits for. Of a hand-wired one, all that it declares and then what is only inferred.
fn waits_for(drawing: &Drawing, unit: usize) -> String {
    let mut lists = vec![("after", drawing.graph.needs(unit).to_vec())];
    if drawing.units[unit].wiring.is_some() {
        let declared = drawing.graph.edges_of(unit).iter().filter(|edge| edge.is_declared());
        let (parent, others): (Vec<_>, Vec<_>) =
            declared.partition(|edge| edge.cause.rule == "parent");
        let inferred = drawing.direct_edges_of(unit).filter(|edge| !edge.is_declared()).collect();
        let ends = |edges: Vec<&Edge>| edges.iter().map(|edge| edge.dependency).collect();
        lists = vec![("in", ends(parent)), ("after", ends(others)), ("inferred", ends(inferred))];
    }
    let lists = lists.iter().filter(|(_, units)| !units.is_empty());
    let lists = lists.map(|(word, units)| {
        format!("{DIM}{word}{DIM:#} {}", printable(&drawing.names(units).join(", ")))
    });
    lists.collect::<Vec<_>>().join("  ")
}

fn users(drawing: &Drawing, outside: &Outside) -> String {
    let mut names = drawing.names(&outside.units());
    let more = names.len().saturating_sub(MAX_USERS);
    names.truncate(MAX_USERS);
    let more = if more == 0 { String::new() } else { format!(" and {more} more") };
    let remark = match outside.strength() {
        _ if outside.declared => " (provided)".to_owned(),
        Strength::Required => String::new(),
        weak => format!(" ({})", json::word(weak)),
    };
    format!("{DIM}for{DIM:#} {}{more}{remark}", names.join(", "))
}
