//! Why a generator yields no Applications.

use crate::diagnostic::Diagnostic;

/// A result, or the reason that there is none.
pub type Outcome<T> = Result<T, Stop>;

/// What ends the work on a generator.
#[derive(Debug)]
pub enum Stop {
    /// The controller would fail too, or a limit is reached.
    Failed(Diagnostic),
    /// A template failed for want of a parameter, which a later generator may still supply.
    MissingKey(Diagnostic),
    /// The controller may succeed, but its result cannot be told here.
    Unknown(String),
}

impl Stop {
    /// Creates a failure with its fix.
    pub fn failed(message: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self::Failed(Diagnostic::error(message).fix(fix))
    }

    /// Creates the failure of a template that Go would refuse to run.
    pub fn in_template(problem: impl AsRef<str>) -> Self {
        Self::failed(format!("a template fails: {}", problem.as_ref()), "correct the template")
    }

    /// Adds a line of context to a failure.
    pub fn note(self, note: impl AsRef<str>) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(error.note(note)),
            Self::MissingKey(error) => Self::MissingKey(error.note(note)),
            Self::Unknown(why) => Self::Unknown(why),
        }
    }
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}
