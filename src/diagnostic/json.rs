//! A diagnostic in JSON output. These keys are a promise.

use serde::Serialize;

use super::{Diagnostic, Location, Severity};

/// A diagnostic as JSON output shows it.
#[derive(Serialize)]
pub struct DiagnosticJson<'a> {
    severity: Severity,
    message: &'a str,
    file: Option<String>,
    line: Option<usize>,
    notes: &'a [String],
    fix: Option<&'a str>,
}

impl Diagnostic {
    /// Returns the diagnostic's JSON form, without its `others`.
    pub fn to_json(&self) -> DiagnosticJson<'_> {
        DiagnosticJson {
            severity: self.severity,
            message: &self.message,
            file: self.location.as_ref().map(Location::file),
            line: self.location.as_ref().map(Location::line),
            notes: &self.notes,
            fix: self.fix.as_deref(),
        }
    }
}
