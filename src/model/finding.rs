//! What a rule of `check` found.

use super::Unit;
use crate::diagnostic::Diagnostic;
use crate::k8s::ObjectId;
use crate::kustomize::is_remote;

/// A diagnostic, and what `check.ignore` can name it by.
pub struct Finding {
    pub diagnostic: Diagnostic,
    pub unit: Option<String>,
    pub object: Option<ObjectId>,
    /// What it shares with the findings that one edit mends too. They are reported as one.
    pub cause: Option<String>,
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, unit: None, object: None, cause: None }
    }
}

impl Finding {
    /// Makes a finding in a unit. Without a place of its own, it points at the stack's entry.
    pub fn in_unit(unit: &Unit, diagnostic: Diagnostic) -> Self {
        let is_remote = diagnostic.location.as_ref().is_some_and(|at| is_remote(&at.file()));
        let diagnostic = match &unit.location {
            Some(entry) if is_remote => {
                diagnostic.note(format!("it comes in through the unit {} ({entry})", unit.name))
            }
            entry => diagnostic.at(entry.clone()),
        };
        Self { unit: Some(unit.name.clone()), ..diagnostic.into() }
    }

    /// Sets its cause.
    pub fn caused_by(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }
}
