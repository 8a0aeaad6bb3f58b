//! Settings of a unit that its engine honours only in part.

use super::Subject;
use crate::config::{EngineKind, OnRemoval};
use crate::diagnostic::{Diagnostic, Location, Severity};
use crate::stack::Unit;

pub(super) fn own_revision(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let found = unit.settings.revision.iter().map(|revision| {
        let message = format!("{} comes from {revision}, not from its stack's revision", unit.name);
        let mut found = Diagnostic::warning(message)
            .at(setting(subject, unit, "revision"))
            .note("its objects are not compared with the stack's");
        if subject.engine() == EngineKind::Flux {
            found = found.note("Flux orders updates only between units that share a source");
        }
        found.fix("remove the unit's `revision` once it can follow its environment")
    });
    found.collect()
}

pub(super) fn inexact(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let engine = subject.engine();
    let found = shortfall(subject, unit).map(|(key, severity, behaviour)| {
        let message = format!("`{engine}` only comes close to the `{key}` of {}", unit.name);
        Diagnostic::new(severity, message)
            .at(setting(subject, unit, key))
            .note(behaviour)
            .fix("silence this if it is close enough, or install the unit with `stackbridge apply`")
    });
    Vec::from_iter(found)
}

/// The setting that the engine cannot follow exactly, and what it does instead.
fn shortfall(subject: &Subject, unit: &Unit) -> Option<(&'static str, Severity, &'static str)> {
    use EngineKind::{ArgoAppOfApps, ArgoApplicationset, Flux, K0s, Kluctl, Kpt, Plain, Template};
    use Severity::{Note, Warning};
    let removal = unit.settings.on_removal;
    let deletes = "k0s deletes every object that leaves its files";
    Some(match subject.engine() {
        Flux | Template => return None,
        ArgoAppOfApps | ArgoApplicationset if unit.is_once() => {
            ("lifecycle", Note, "Argo CD is told to ignore all but metadata, and never to prune")
        }
        ArgoApplicationset if subject.environment.settings.argo.rolling_sync && !unit.prunes() => (
            "prune",
            Note,
            "an object that leaves the unit keeps it out of sync, which holds back later waves \
             until someone deletes the object",
        ),
        // Marking a unit `once` is how one hands it to k0s at all.
        K0s if unit.is_once() => {
            ("lifecycle", Note, "k0s updates or deletes the objects whenever its files change")
        }
        _ if unit.is_once() => {
            ("lifecycle", Warning, "applying the files again updates the objects")
        }
        K0s if !unit.prunes() => ("prune", Warning, deletes),
        K0s if removal == Some(OnRemoval::Orphan) => ("onRemoval", Warning, deletes),
        Kluctl | Kpt if unit.prunes() && removal == Some(OnRemoval::Orphan) => {
            ("onRemoval", Note, "an object that leaves the unit is kept too")
        }
        Kluctl | Kpt if !unit.prunes() && removal == Some(OnRemoval::Delete) => {
            ("prune", Note, "the objects are kept when the whole unit goes, too")
        }
        Plain if unit.settings.prune == Some(true) => {
            ("prune", Note, "`kubectl apply` deletes nothing")
        }
        _ => return None,
    })
}

fn setting(subject: &Subject, unit: &Unit, key: &str) -> Option<Location> {
    subject.config.locate_unit(&subject.environment.name, &unit.name, &[key])
}
