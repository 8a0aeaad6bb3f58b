//! Settings that do not quite do what they say.

use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Location};
use crate::engine::{Shortfall, shortfalls};
use crate::model::Unit;

pub(super) fn own_revision(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let Some(revision) = &unit.settings.revision else { return Vec::new() };
    let message = format!("{} comes from {revision}, not from its stack's revision", unit.name);
    let mut found = Diagnostic::warning(message)
        .at(setting(subject, unit, "revision"))
        .note("its objects are not compared with the stack's");
    if let Some(cost) = subject.engine().facts().own_revision {
        found = found.note(cost);
    }
    vec![found.fix("remove the unit's `revision` once it can follow its environment")]
}

pub(super) fn inexact(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let (engine, mut all) = (subject.environment.engine, Vec::new());
    for Shortfall { key, severity, behaviour } in shortfalls(subject.environment, unit) {
        let message = format!("`{engine}` cannot fully honour `{key}` for unit `{}`", unit.name);
        let found =
            Diagnostic::new(severity, message).at(setting(subject, unit, key)).note(behaviour);
        all.push(
            found.fix("silence this if it is close enough, or give the unit to another engine"),
        );
    }
    all
}

/// Finds the entries of `acceptLoss` that would let a later object of that name go unprotected.
pub(super) fn unused_acceptances(subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_all_known = subject.unknown.is_empty();
    for name in subject.environment.settings.accept_loss.iter().filter(|_| is_all_known) {
        if !subject.objects().any(|object| name.names(&subject.id(object))) {
            let keys = ["environments", &subject.environment.name, "acceptLoss", &name.0];
            let found =
                Diagnostic::warning(format!("`{}` in `acceptLoss` matches nothing", name.0))
                    .at(subject.config.locate(&keys))
                    .fix("correct it, or remove it once the change that it was for is merged");
            findings.push(found.into());
        }
    }
    findings
}

fn setting(subject: &Subject, unit: &Unit, key: &str) -> Option<Location> {
    subject.config.locate_unit(&subject.environment.name, &unit.name, &[key])
}
