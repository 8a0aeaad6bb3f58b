//! The report as one page that needs no other file: dangers first, then each object side by side.
//!
//! Users' text reaches the page only through the template, which escapes it. The page's policy also
//! lets nothing load, and no script or style apply but our own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minijinja::{AutoEscape, Environment, Value, context};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::lines::{self, Detail, Line, Role};
use super::{Shared, outcome, short_version, unit_outcome};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::diff::report::{Report, UnitDiff};
use crate::markdown::printable;

const TEMPLATE: &str = include_str!("page.html.j2");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("filter.js");
/// An object with more rows starts folded.
const MAX_UNFOLDED_ROWS: usize = 40;

/// A danger, a build problem or a change of order.
#[derive(Default, Serialize)]
struct Notice {
    class: &'static str,
    message: String,
    place: String,
    /// The position of the unit that it is about, if that is on the page.
    unit: Option<usize>,
    notes: Vec<String>,
    fix: Option<String>,
}

#[derive(Serialize)]
struct Unit {
    name: String,
    place: String,
    outcome: String,
    has_danger: bool,
    images: Vec<String>,
    objects: Vec<Object>,
}

#[derive(Serialize)]
struct Object {
    title: String,
    status: &'static str,
    is_open: bool,
    rows: Vec<Row>,
}

/// One line before the change, beside the same line after it.
#[derive(Default, Serialize)]
struct Row {
    before: Option<String>,
    after: Option<String>,
    is_changed: bool,
}

/// Writes the page. It cuts nothing.
pub fn html(report: &Report, base: &str) -> Result<String> {
    // A checkout may have changed the line ends, and a browser hashes what it has parsed.
    let [style, script] = [STYLE, SCRIPT].map(|text| text.replace("\r\n", "\n"));
    let [style_hash, script_hash] = [&style, &script].map(|it| STANDARD.encode(Sha256::digest(it)));
    let mut units: Vec<_> = report.shared_units();
    let dangers = report.shared_dangers();
    let has_danger = |unit: &Shared<UnitDiff>| {
        let mut own = dangers.iter().filter(|danger| danger.item.unit == unit.item.name);
        own.any(|danger| danger.environments.iter().any(|it| unit.environments.contains(it)))
    };
    units.sort_by_cached_key(|unit| !has_danger(unit));
    let dangers = dangers.iter().map(|danger| Notice {
        class: "danger",
        place: printable(&format!("{} in {}", danger.item.unit, danger.place())),
        unit: units.iter().position(|unit| unit.item.name == danger.item.unit && has_danger(unit)),
        ..notice(&danger.item.diagnostic)
    });
    let environments = report.environments.iter().map(|it| (printable(&it.name), outcome(it)));
    let page = context! {
        base => format!("{base:.7}"),
        style, script, style_hash, script_hash,
        dangers => serialized(dangers),
        problems => serialized(problems(report)),
        environments => serialized(environments),
        settings => serialized(settings(report)),
        order => serialized(order(report)),
        units => serialized(units.iter().map(|it| unit(it, has_danger(it)))),
    };
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    let written = templates.render_str(TEMPLATE, page);
    written.map_err(|error| Diagnostic::error(format!("cannot write the page: {error}")))
}

fn serialized<T: Serialize>(items: impl IntoIterator<Item = T>) -> Value {
    Value::from(minijinja::value::Serde(Vec::from_iter(items)))
}

fn notice(diagnostic: &Diagnostic) -> Notice {
    let location = diagnostic.location.iter().map(|at| format!("at {at}"));
    let notes = location.chain(diagnostic.notes.iter().cloned());
    Notice {
        class: if diagnostic.severity == Severity::Error { "danger" } else { "warning" },
        message: printable(&diagnostic.message),
        notes: notes.map(|note| printable(&note)).collect(),
        fix: diagnostic.fix.as_deref().map(printable),
        ..Notice::default()
    }
}

fn problems(report: &Report) -> impl Iterator<Item = Notice> {
    let problems = report.shared_problems().into_iter();
    problems.map(|problem| Notice { place: printable(&problem.place()), ..notice(problem.item) })
}

fn order(report: &Report) -> impl Iterator<Item = Notice> {
    report.shared_edges().into_iter().map(|edge| Notice {
        message: printable(&edge.item.to_string()),
        place: printable(&edge.place()),
        notes: vec![printable(&edge.item.cause())],
        ..Notice::default()
    })
}

fn settings(report: &Report) -> impl Iterator<Item = Object> {
    report.shared_settings().into_iter().map(|settings| {
        let lines = settings.item.iter().flat_map(|field| lines::of_field(field, Detail::Full));
        let rows = side_by_side(&Vec::from_iter(lines));
        Object { title: printable(&settings.place()), status: "changed", is_open: true, rows }
    })
}

fn unit(unit: &Shared<UnitDiff>, has_danger: bool) -> Unit {
    let lines = lines::of_unit(unit.item, Detail::Full);
    let mut objects = Vec::new();
    for section in lines.chunk_by(|_, next| !matches!(next.role, Role::Object(_))) {
        let [title @ Line { role: Role::Object(status), .. }, rest @ ..] = section else {
            continue;
        };
        let (title, rows) = (title.content().to_owned(), side_by_side(rest));
        let is_open = rows.len() <= MAX_UNFOLDED_ROWS;
        objects.push(Object { title, status: status.word(), is_open, rows });
    }
    let images = unit.item.images.iter().map(|image| {
        let (name, before, after) = image.parts();
        let [from, to] = [before, after].map(|side| side.map_or("none".to_owned(), short_version));
        printable(&format!("{name}: {from} → {to}"))
    });
    Unit {
        name: printable(&unit.item.name),
        place: printable(&unit.place()),
        outcome: unit_outcome(unit.item),
        has_danger,
        images: images.collect(),
        objects,
    }
}

/// Puts each new line beside the old one that it follows. Two fields never share a row.
fn side_by_side(lines: &[Line]) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    // The first of the latest rows that have an old line and no new one yet.
    let mut unpaired = 0;
    for line in lines {
        let text = Some(line.content().to_owned());
        if line.starts_field {
            unpaired = rows.len();
        }
        match (line.role, rows.get_mut(unpaired)) {
            (Role::Before, _) => rows.push(Row { before: text, after: None, is_changed: true }),
            (Role::After, Some(row)) => (row.after, unpaired) = (text, unpaired + 1),
            (role, _) => {
                let is_changed = role == Role::After;
                rows.push(Row {
                    before: text.clone().filter(|_| !is_changed),
                    after: text,
                    is_changed,
                });
                unpaired = rows.len();
            }
        }
    }
    rows
}
