//! Why a build did not finish.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Location, Source};
use crate::helm;
use crate::yaml::Oddity;

/// A result that fails with a [`BuildError`].
pub type Result<T, E = BuildError> = std::result::Result<T, E>;

/// Why the built-in renderer did not finish a build.
#[derive(Clone, Debug)]
pub struct BuildError {
    pub kind: ErrorKind,
    pub diagnostic: Diagnostic,
}

/// Whether kustomize would fail too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// kustomize fails too.
    Invalid,
    /// Only the kustomize program can tell the result.
    Unsupported,
    /// A typo, or a key of a later kustomize.
    UnknownKey,
    /// A chart, or helm, cannot be had here.
    NoChart,
}

/// Returns the error for input on which kustomize fails too.
pub fn invalid(message: impl AsRef<str>, fix: impl AsRef<str>) -> BuildError {
    Diagnostic::error(message).fix(fix).into()
}

/// Returns the error for input that only the kustomize program can build.
pub fn unsupported(what: impl std::fmt::Display) -> BuildError {
    let diagnostic = Diagnostic::error(format!("the built-in renderer does not know {what}"))
        .fix("use `--renderer auto`, with kustomize on the PATH");
    BuildError { kind: ErrorKind::Unsupported, diagnostic }
}

impl BuildError {
    /// Leaves a file to kustomize if that might read it differently.
    pub fn on_oddity(oddity: Option<Oddity>, source: &Arc<Source>) -> Result<()> {
        let Some(Oddity { what, span }) = oddity else { return Ok(()) };
        Err(unsupported(format!("how kustomize reads {what}")).at(source.locate(span.bytes())))
    }

    /// Sets the location unless there is one: the innermost place is the most useful.
    pub fn at(self, location: Location) -> Self {
        Self { diagnostic: self.diagnostic.at(location), ..self }
    }

    /// Names the innermost key at which a walk failed.
    pub fn below(self, key: &str) -> Self {
        if self.diagnostic.notes.is_empty() {
            self.note(format!("at the key `{key}`"))
        } else {
            self
        }
    }

    /// Adds a line of context.
    pub fn note(self, note: impl AsRef<str>) -> Self {
        Self { diagnostic: self.diagnostic.note(note), ..self }
    }
}

impl From<Diagnostic> for BuildError {
    fn from(diagnostic: Diagnostic) -> Self {
        let kind =
            if helm::is_unknown(&diagnostic) { ErrorKind::NoChart } else { ErrorKind::Invalid };
        Self { kind, diagnostic }
    }
}
