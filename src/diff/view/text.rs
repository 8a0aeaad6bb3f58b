//! The report for a terminal. Colour only repeats what the signs say.

use anstyle::{AnsiColor, Style};

use super::lines::{self, Detail, Line, Role};
use super::{outcome, short_version, unit_outcome};
use crate::diff::images::ImageChange;
use crate::diff::report::{Report, Status, UnitDiff};
use crate::markdown::printable;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

/// Writes the report. It leaves out what does not build, which belongs with the messages.
pub fn text(report: &Report, detail: Detail) -> String {
    let mut blocks = vec![dangers(report)];
    for settings in report.shared_settings() {
        let lines = settings.item.iter().flat_map(|field| lines::of_field(field, detail));
        blocks.push(heading("Settings", &settings.place(), "") + &painted(lines));
    }
    for unit in report.shared_units() {
        let heading = heading(&unit.item.name, &unit.place(), &unit_outcome(unit.item));
        blocks.push(heading + &images(unit.item) + &painted(lines::of_unit(unit.item, detail)));
    }
    blocks.extend([edges(report), totals(report)]);
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

fn heading(name: &str, place: &str, outcome: &str) -> String {
    let outcome =
        if outcome.is_empty() { String::new() } else { paint(DIM, &format!("  ({outcome})")) };
    format!("{} in {}{outcome}\n", paint(CYAN.bold(), name), paint(BOLD, place))
}

fn painted(lines: impl IntoIterator<Item = Line>) -> String {
    lines.into_iter().map(|line| paint(style(line.role), &line.text) + "\n").collect()
}

fn style(role: Role) -> Style {
    match role {
        Role::Object(Status::Added) => GREEN.bold(),
        Role::Object(Status::Removed) => RED.bold(),
        Role::Object(Status::Changed) => YELLOW.bold(),
        Role::Before => RED,
        Role::After => GREEN,
        Role::Context => DIM,
    }
}

fn dangers(report: &Report) -> String {
    let mut text = String::new();
    for same in
        report.shared_dangers().chunk_by(|a, b| a.item.diagnostic.fix == b.item.diagnostic.fix)
    {
        for danger in same {
            let place = printable(&format!("{} in {}", danger.item.unit, danger.place()));
            let (label, message) = (paint(RED.bold(), "danger:"), &danger.item.diagnostic.message);
            text += &format!("{label} {}\n  unit: {place}\n", paint(BOLD, message));
        }
        if let Some(fix) = same.first().and_then(|danger| danger.item.diagnostic.fix.as_ref()) {
            text += &format!("   fix: {}\n", printable(fix));
        }
    }
    text
}

/// Lists a unit's image changes, unless its lines hold nothing else and so show them already.
fn images(unit: &UnitDiff) -> String {
    let is_plain = unit.objects.iter().all(|object| {
        let mut fields = object.fields.iter();
        object.status == Status::Changed
            && fields.all(|field| field.path.last_key() == Some("image"))
    });
    unit.images.iter().filter(|_| !is_plain).map(image_line).collect()
}

fn image_line(image: &ImageChange) -> String {
    let (name, before, after) = image.parts();
    let change = match (before.map(short_version), after.map(short_version)) {
        (Some(before), Some(after)) if before.contains('/') => {
            format!("{after} (was {before})")
        }
        (Some(before), Some(after)) => format!("{before} → {after}"),
        (Some(before), None) => format!("{before} (removed)"),
        (None, after) => format!("{} (added)", after.unwrap_or_default()),
    };
    format!("  image {} {}\n", printable(name), paint(BOLD, &change))
}

fn edges(report: &Report) -> String {
    let mut text = String::new();
    for edge in report.shared_edges() {
        let (style, sign) =
            if edge.item.status == Status::Added { (GREEN, '+') } else { (RED, '-') };
        let change = paint(style, &format!("{sign} {}", edge.item));
        text += &format!("{change} in {}\n", printable(&edge.place()));
        text += &format!("      {}\n", paint(DIM, &edge.item.cause()));
    }
    if text.is_empty() { text } else { format!("{}\n{text}", paint(CYAN.bold(), "Order")) }
}

fn totals(report: &Report) -> String {
    let width = report.affected().map(|diff| diff.name.chars().count()).max().unwrap_or_default();
    let mut text = String::new();
    for diff in report.affected() {
        text += &format!("{}  {}\n", paint(BOLD, &format!("{:width$}", diff.name)), outcome(diff));
    }
    text
}
