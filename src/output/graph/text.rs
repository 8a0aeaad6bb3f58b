//! The waves for a terminal.

use super::{Drawing, json};
use crate::graph::{Outside, Strength};
use crate::markdown::printable;
use crate::output::print::{BOLD, DIM, columns};

const MOST_USERS: usize = 3;

pub fn waves(drawing: &Drawing) -> String {
    let graph = drawing.graph;
    let mut text = String::new();
    for (wave, units) in graph.waves().iter().enumerate() {
        let row = |&unit: &usize| {
            let needs = drawing.names(graph.needs(unit)).join(", ");
            let after = if wave == 0 { needs } else { format!("{DIM}after{DIM:#} {needs}") };
            (drawing.name(unit).to_owned(), after)
        };
        text += &format!("{BOLD}Wave {wave}{BOLD:#}\n{}", columns(units.iter().map(row)));
    }
    if !graph.outside().is_empty() {
        let row = |it: &Outside| (printable(&it.target.to_string()), users(drawing, it));
        let rows = columns(graph.outside().iter().map(row));
        text += &format!("\n{BOLD}From outside the stack{BOLD:#}\n{rows}");
    }
    text
}

fn users(drawing: &Drawing, outside: &Outside) -> String {
    let mut names = drawing.names(&outside.units());
    let more = names.len().saturating_sub(MOST_USERS);
    names.truncate(MOST_USERS);
    let more = if more == 0 { String::new() } else { format!(" and {more} more") };
    let remark = match outside.strength() {
        _ if outside.declared => " (provided)".to_owned(),
        Strength::Required => String::new(),
        weak => format!(" ({})", json::word(weak)),
    };
    format!("{DIM}for{DIM:#} {}{more}{remark}", names.join(", "))
}
