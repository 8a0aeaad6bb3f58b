//! Data to stdout, messages to stderr. Colour is dropped in a pipe and under `NO_COLOR`.

use std::collections::HashSet;
use std::io::{ErrorKind, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::Style;
use serde::Serialize;

pub use crate::diagnostic::count;
use crate::diagnostic::{Diagnostic, Result, Severity};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// The limit on diagnostics at a time. More would scroll the first one out of sight.
const MAX_DIAGNOSTICS: usize = 30;

/// Prints text that may hold colour codes.
pub fn styled(text: &str) -> Result<()> {
    finish(anstream::stdout().lock().write_all(text.as_bytes()))
}

/// Prints data, byte for byte.
pub fn data(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    finish(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// Prints a command's report. Its keys keep their meaning for as long as `version` stays.
pub fn json(report: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        report: T,
    }
    foreign_json(&Versioned { version: 1, report })
}

/// Prints JSON in a format that is not ours.
pub fn foreign_json(value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value);
    data(&(text.map_err(|error| Diagnostic::error(format!("cannot write JSON: {error}")))? + "\n"))
}

/// Prints a line to stderr, for the person at the terminal.
pub fn say(line: &str) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

/// Prints each distinct diagnostic to stderr.
pub fn diagnostics(all: impl IntoIterator<Item = Diagnostic>) {
    // A broken base fails every unit and environment that uses it, in the same words.
    let mut seen = HashSet::new();
    let mut all: Vec<_> = all.into_iter().flat_map(Diagnostic::flatten).collect();
    all.retain(|diagnostic| seen.insert((diagnostic.to_string(), diagnostic.fix.clone())));
    for diagnostic in all.iter().take(MAX_DIAGNOSTICS) {
        say(&report(diagnostic, None));
    }
    if all.len() > MAX_DIAGNOSTICS {
        say(&format!("... and {} more", all.len() - MAX_DIAGNOSTICS));
    }
}

/// Renders a diagnostic with its file, line, source line and fix, in colour.
pub fn report(diagnostic: &Diagnostic, id: Option<&str>) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(&diagnostic.message);
    let mut group = Group::with_title(match id {
        Some(id) => title.id(id),
        None => title,
    });
    if let Some(location) = &diagnostic.location {
        let (line, underline) = location.excerpt();
        group = if line.trim().is_empty() {
            group.element(Origin::path(location.file()).line(location.line()))
        } else {
            let snippet = Snippet::source(line).path(location.file()).line_start(location.line());
            group.element(snippet.annotation(AnnotationKind::Primary.span(underline)))
        };
    }
    let notes = diagnostic.notes.iter().map(|note| Level::NOTE.message(without_controls(note)));
    let fix = diagnostic
        .fix
        .iter()
        .map(|fix| Level::HELP.with_name("fix").message(without_controls(fix)));
    Renderer::styled().render(&[group.elements(notes.chain(fix))]) + "\n"
}

/// Replaces each control character but the line end.
fn without_controls(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Writes indented lines whose second parts line up. The first parts must hold no colour codes.
pub fn columns(rows: impl IntoIterator<Item = (String, String)>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = rows.iter().map(|(first, _)| first.chars().count()).max().unwrap_or(0).min(60);
    let lines = rows.iter().map(|(first, second)| format!("  {first:width$}  {second}"));
    lines.map(|line| line.trim_end().to_owned() + "\n").collect()
}

/// Reports a failed write. A reader that has seen enough, such as `head`, is no error.
fn finish(result: std::io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}
