//! Changes that lose data or that the API server refuses. One file per rule.

mod crd_version;
mod immutable;
mod moved;
mod pruned;

use super::pairs::Pair;
use super::report::ObjectDiff;
use crate::diagnostic::Diagnostic;
use crate::k8s::{Object, ObjectId};

/// In the order reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DangerKind {
    Pruned,
    Immutable,
    CrdVersion,
    Moved,
}

impl DangerKind {
    pub fn id(self) -> &'static str {
        match self {
            Self::Pruned => "pruned",
            Self::Immutable => "immutable-field",
            Self::CrdVersion => "crd-version-dropped",
            Self::Moved => "moved",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Danger {
    pub kind: DangerKind,
    pub unit: String,
    pub object: ObjectId,
    pub diagnostic: Diagnostic,
}

pub struct Change<'a> {
    pub environment: &'a str,
    pub pair: &'a Pair<'a>,
    pub diff: &'a ObjectDiff,
    /// The object's definition after the change, if the stack has it.
    pub crd: Option<&'a Object>,
}

type Rule = fn(&Change) -> Option<Diagnostic>;

const RULES: [(DangerKind, Rule); 4] = [
    (DangerKind::Pruned, pruned::find),
    (DangerKind::Immutable, immutable::find),
    (DangerKind::CrdVersion, crd_version::find),
    (DangerKind::Moved, moved::find),
];

pub fn find(change: &Change) -> Vec<Danger> {
    let origin = || change.pair.after.and_then(|after| after.object.origin.clone());
    let apply = |(kind, rule): (DangerKind, Rule)| {
        let diagnostic = rule(change)?.at(origin());
        let (unit, object) = (change.pair.unit().to_owned(), change.pair.id.clone());
        Some(Danger { kind, unit, object, diagnostic })
    };
    RULES.into_iter().filter_map(apply).collect()
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
