//! The waves for a terminal.

use super::{Drawing, json};
use crate::graph::{Outside, Strength};
use crate::markdown::printable;
use crate::output::print::{BOLD, DIM, columns};

const MAX_USERS: usize = 3;

pub fn waves(drawing: &Drawing) -> String {
    let graph = drawing.graph;
    let mut text = String::new();
    for (wave, units) in graph.waves().iter().enumerate() {
        let rows = units.iter().map(|&unit| {
            let needs = drawing.names(graph.needs(unit)).join(", ");
            let after = if wave == 0 { needs } else { format!("{DIM}after{DIM:#} {needs}") };
            (drawing.name(unit).to_owned(), after)
        });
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
