//! Errors and findings as data. Nothing here prints.

mod json;
pub mod redact;
mod source;

pub use json::DiagnosticJson;
pub use redact::{redact_urls, without_credentials};
pub use source::{Location, Source};

use std::fmt;
use std::ops::Deref;

/// A result that fails with a [`Diagnostic`].
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// How serious a diagnostic is, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// What is wrong, where, and how to fix it. Boxed, so that a `Result` stays small.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Details>);

/// The fields of a [`Diagnostic`].
#[derive(Clone, Debug)]
pub struct Details {
    pub severity: Severity,
    /// One line, in lower case, with no full stop.
    pub message: String,
    pub location: Option<Location>,
    pub notes: Vec<String>,
    pub fix: Option<String>,
    /// Further faults that the same run found.
    pub others: Vec<Diagnostic>,
}

impl Diagnostic {
    /// Creates a diagnostic. URLs in its message, notes and fix lose their secrets.
    pub fn new(severity: Severity, message: impl AsRef<str>) -> Self {
        Self(Box::new(Details {
            severity,
            message: redact_urls(message.as_ref()),
            location: None,
            notes: Vec::new(),
            fix: None,
            others: Vec::new(),
        }))
    }

    /// Creates an error.
    pub fn error(message: impl AsRef<str>) -> Self {
        Self::new(Severity::Error, message)
    }

    /// Creates a warning.
    pub fn warning(message: impl AsRef<str>) -> Self {
        Self::new(Severity::Warning, message)
    }

    /// Sets the location unless there is one: the innermost place is the most useful. The message
    /// stops quoting whatever is hidden in that line.
    pub fn at(mut self, location: impl Into<Option<Location>>) -> Self {
        if let Some(location) = location.into().filter(|_| self.0.location.is_none()) {
            self.0.message = location.without_hidden_quotes(&self.0.message);
            self.0.location = Some(location);
        }
        self
    }

    /// Sets the location of a message that quotes no value, and so has nothing to hide.
    pub fn placed(mut self, location: Option<Location>) -> Self {
        self.0.location = location;
        self
    }

    /// Adds a line of context.
    pub fn note(mut self, note: impl AsRef<str>) -> Self {
        self.0.notes.push(redact_urls(note.as_ref()));
        self
    }

    /// Sets the advice on how to fix it.
    pub fn fix(mut self, fix: impl AsRef<str>) -> Self {
        self.0.fix = Some(redact_urls(fix.as_ref()));
        self
    }

    /// Replaces the location, or drops it.
    pub fn relocate(mut self, to: impl FnOnce(&Location) -> Option<Location>) -> Self {
        self.0.location = self.0.location.as_ref().and_then(to);
        self
    }

    /// Changes the severity.
    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    /// Fails with all of `errors`, if there are any.
    pub fn fail_on(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut errors = errors.into_iter();
        let Some(mut first) = errors.next() else { return Ok(()) };
        first.0.others.extend(errors);
        Err(first)
    }

    /// Like collecting into a `Result`, but reports every failure and not only the first.
    pub fn collect<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut errors = Vec::new();
        let values =
            results.into_iter().filter_map(|r| r.map_err(|e| errors.push(e)).ok()).collect();
        Self::fail_on(errors).map(|()| values)
    }

    /// Returns this diagnostic and its `others` as a flat list.
    pub fn flatten(mut self) -> Vec<Self> {
        let others = std::mem::take(&mut self.0.others);
        std::iter::once(self).chain(others.into_iter().flat_map(Self::flatten)).collect()
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// Formats a number with its noun: `1 unit`, `2 units`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Formats the first few names, and counts the rest: `` `a`, `b` and 3 more ``.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const MAX_NAMED: usize = 5;
    let shown = names.iter().take(MAX_NAMED).map(|name| format!("`{}`", name.as_ref()));
    let shown = Vec::from_iter(shown).join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Returns the fix for a word that is not among `known`: the likely typo, or else the choices.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    let lower = word.to_lowercase();
    let distances = known
        .iter()
        .map(|other| (other, strsim::damerau_levenshtein(&lower, &other.to_lowercase())));
    match distances.min_by_key(|(_, distance)| *distance) {
        None => "remove it: there is nothing to choose from".to_owned(),
        Some((best, distance)) if distance <= (word.len() / 3).max(1) => {
            format!("did you mean `{best}`?")
        }
        Some(_) => {
            let listed: Vec<_> = known.iter().take(MAX_LISTED).map(|k| format!("`{k}`")).collect();
            let more = if known.len() > MAX_LISTED { ", ..." } else { "" };
            format!("use one of {}{more}", listed.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_the_near_word_or_lists_the_choices() {
        assert_eq!(suggest("enigne", ["stack", "engine"]), "did you mean `engine`?");
        assert_eq!(suggest("helm", ["flux", "plain"]), "use one of `flux`, `plain`");
    }

    #[test]
    fn collects_every_failure() {
        let results = [Err(Diagnostic::error("a")), Ok(1), Err(Diagnostic::error("b"))];
        let errors = Diagnostic::collect(results).unwrap_err().flatten();
        assert_eq!(errors.iter().map(|e| e.message.as_str()).collect::<Vec<_>>(), ["a", "b"]);
    }
}
