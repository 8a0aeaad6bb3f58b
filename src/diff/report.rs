//! What a change does, as data.

use std::fmt;

use super::charts::ChartChange;
use super::fields::FieldChange;
use super::images::ImageChange;
use crate::diagnostic::{Diagnostic, Severity};
use crate::k8s::ObjectId;
use crate::yaml::Node;

/// Every environment that was compared, changed or not.
#[derive(Debug)]
pub struct Report {
    pub environments: Vec<EnvironmentDiff>,
}

impl Report {
    pub fn affected(&self) -> impl Iterator<Item = &EnvironmentDiff> {
        self.environments.iter().filter(|environment| environment.is_affected())
    }

    pub fn dangers(&self) -> impl Iterator<Item = &Danger> {
        self.environments.iter().flat_map(|environment| &environment.dangers)
    }

    /// Whether something does not build after the change.
    pub fn is_broken(&self) -> bool {
        self.environments.iter().any(EnvironmentDiff::is_broken)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    Added,
    Removed,
    #[default]
    Changed,
}

impl Status {
    pub fn between<T>(before: Option<T>, after: Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
        }
    }
}

#[derive(Debug, Default)]
pub struct EnvironmentDiff {
    pub name: String,
    pub status: Status,
    /// Errors for what does not build after the change, warnings for what did not before it.
    pub problems: Vec<Diagnostic>,
    pub dangers: Vec<Danger>,
    /// The environment's own settings, such as its engine and revision.
    pub settings: Vec<FieldChange>,
    pub units: Vec<UnitDiff>,
    pub edges: Vec<EdgeChange>,
}

impl EnvironmentDiff {
    pub fn is_affected(&self) -> bool {
        !(self.problems.is_empty()
            && self.dangers.is_empty()
            && self.settings.is_empty()
            && self.units.is_empty()
            && self.edges.is_empty())
    }

    pub fn is_broken(&self) -> bool {
        self.problems.iter().any(|problem| problem.severity == Severity::Error)
    }

    pub fn count(&self, status: Status) -> usize {
        self.units.iter().map(|unit| unit.count(status)).sum()
    }
}

/// Harm that a reviewer must see.
#[derive(Clone, Debug)]
pub struct Danger {
    /// Its rank in the report, and its id.
    pub kind: (u8, &'static str),
    pub unit: String,
    pub object: ObjectId,
    pub diagnostic: Diagnostic,
}

#[derive(Debug, PartialEq)]
pub struct UnitDiff {
    pub name: String,
    pub status: Status,
    pub objects: Vec<ObjectDiff>,
    pub images: Vec<ImageChange>,
    pub charts: Vec<ChartChange>,
}

impl UnitDiff {
    pub fn count(&self, status: Status) -> usize {
        self.objects.iter().filter(|object| object.status == status).count()
    }
}

#[derive(Debug, PartialEq)]
pub struct ObjectDiff {
    pub id: ObjectId,
    pub status: Status,
    pub fields: Vec<FieldChange>,
    /// All of an added object.
    pub content: Option<Node>,
    /// It has left its unit, but the engine will not delete it.
    pub orphaned: bool,
    /// The unit that held it before.
    pub moved_from: Option<String>,
    /// The chart that makes it.
    pub chart: Option<String>,
    pub rehash: Option<Rehash>,
}

/// A generated ConfigMap or Secret whose content gave it a new name.
#[derive(Debug, PartialEq)]
pub struct Rehash {
    pub previous_name: String,
    /// The objects whose references follow it. Those changes are not listed again.
    pub users: Vec<ObjectId>,
}

#[derive(Debug, PartialEq)]
pub struct EdgeChange {
    pub status: Status,
    pub unit: String,
    pub dependency: String,
    pub reason: String,
}

impl EdgeChange {
    /// The reason, which for a lost edge no longer holds.
    pub fn cause(&self) -> String {
        let was = if self.status == Status::Removed { "was: " } else { "" };
        format!("{was}{}", self.reason)
    }
}

impl fmt::Display for EdgeChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let when = if self.status == Status::Removed { "no longer" } else { "now" };
        write!(f, "`{}` {when} waits for `{}`", self.unit, self.dependency)
    }
}
