//! `why`: the objects behind an edge.

use serde::Serialize;

use super::Outcome;
use super::graph::{Drawing, json};
use super::options::{Format, Global, StackOptions};
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::graph::{Edge, Evidence, Status, Strength};
use crate::markdown::printable;
use crate::output::print;
use crate::output::print::{BOLD, DIM};

/// For each edge, when all of a unit's edges are shown.
const MOST_REASONS: usize = 3;

/// Show the objects that make one unit wait for another
#[derive(clap::Args)]
#[command(override_usage = "stackbridge why [OPTIONS] <ENV> <UNIT> [OTHER]
       stackbridge why [OPTIONS] --stack <DIR> <UNIT> [OTHER]")]
#[command(after_help = "Examples:
  stackbridge why prod web                 What web waits for, and what waits for web
  stackbridge why prod web cert-manager    The edge, or the shortest chain. Exit 1 if there is none")]
pub struct Args {
    /// The environment, unless `--stack` is given; a unit; and one that it may wait for
    #[arg(value_name = "NAME", required = true, num_args = 1..=3)]
    names: Vec<String>,
    #[command(flatten)]
    stack: StackOptions,
}

#[derive(Serialize)]
struct Answer<'a> {
    environment: &'a str,
    unit: &'a str,
    wave: usize,
    /// `None` if no other unit was named.
    waits: Option<bool>,
    edges: Vec<json::Edge<'a>>,
    dependents: Vec<&'a str>,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let mut names = args.names.iter();
    let environment = if args.stack.stack.is_some() { None } else { names.next() };
    let (Some(unit), other, None) = (names.next(), names.next(), names.next()) else {
        return Err(Diagnostic::error("`why` takes one unit or two")
            .fix("write `why ENV UNIT [OTHER]`, or `why --stack DIR UNIT [OTHER]`"));
    };
    let workspace = global.workspace()?;
    let resolved = global.resolve(&workspace, &args.stack.environment(&workspace, environment)?)?;
    let (drawing, graph) = (&Drawing::of(&resolved), &resolved.graph);
    let unit = find(drawing, unit)?;
    let other = other.map(|name| find(drawing, name)).transpose()?;

    let path = other.and_then(|other| graph.path(unit, other));
    let waits = other.map(|_| path.is_some());
    let edges = path.unwrap_or_else(|| match other {
        Some(other) => Vec::from_iter(graph.edge(unit, other)),
        None => graph.edges_of(unit).iter().collect(),
    });
    let incoming = graph.edges().iter().filter(|edge| edge.dependency == unit && edge.is_kept());
    let dependents: Vec<&str> = incoming.map(|edge| drawing.name(edge.unit)).collect();

    if format == Format::Json {
        print::json(&Answer {
            environment: drawing.environment,
            unit: drawing.name(unit),
            wave: graph.wave(unit),
            waits,
            edges: edges.iter().map(|edge| json::Edge::of(drawing, edge)).collect(),
            dependents,
        })?;
    } else {
        let most = if other.is_some() { usize::MAX } else { MOST_REASONS };
        let mut paragraphs: Vec<_> = edges.iter().map(|it| explain(drawing, it, most)).collect();
        match other {
            Some(other) if edges.is_empty() => paragraphs.push(no_edge(drawing, unit, other)),
            Some(_) => {}
            None => paragraphs.push(summary(drawing, unit, &dependents)),
        }
        print::styled(&paragraphs.join("\n"))?;
    }
    Ok(if waits == Some(false) { Outcome::Found } else { Outcome::Fine })
}

fn find(drawing: &Drawing, name: &str) -> Result<usize> {
    drawing.units.iter().position(|unit| unit.name == name).ok_or_else(|| {
        Diagnostic::error(format!("`{}` has no unit `{name}`", drawing.environment))
            .fix(suggest(name, drawing.units.iter().map(|unit| unit.name.as_str())))
    })
}

fn explain(drawing: &Drawing, edge: &Edge, most: usize) -> String {
    let (unit, other) = (drawing.name(edge.unit), drawing.name(edge.dependency));
    let (verb, remark) = match edge.status {
        Status::Kept => ("waits", ""),
        Status::Dropped => ("would wait", ", but that weak edge closes a cycle"),
        Status::Ignored => ("would wait", ", but its `ignoreDependencies` drops the edge"),
    };
    let reasons: String = edge.evidence().take(most).map(reason).collect();
    let more = match edge.evidence().count().saturating_sub(most) {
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
