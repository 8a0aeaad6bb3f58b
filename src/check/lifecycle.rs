//! Settings of a unit that its engine honours only in part.

use super::Subject;
use crate::config::EngineKind;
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
    let is_rolling = subject.environment.settings.argo.rolling_sync && !unit.is_once();
    let (key, severity, behaviour) = match engine {
        EngineKind::ArgoApplicationset if is_rolling && unit.settings.prune == Some(false) => (
            "prune",
            Severity::Note,
            "an object that leaves the unit keeps it out of sync, which holds back later waves \
             until someone deletes the object",
        ),
        _ if !unit.is_once() => return Vec::new(),
        EngineKind::Flux => return Vec::new(),
        _ if engine.is_argo() => (
            "lifecycle",
            Severity::Note,
            "Argo CD has no such mode: it is told to ignore differences and never to prune",
        ),
        _ => ("lifecycle", Severity::Warning, "applying the files again updates the objects"),
    };
    let message = format!("`{engine}` only comes close to the `{key}` of {}", unit.name);
    let found = Diagnostic::new(severity, message).at(setting(subject, unit, key)).note(behaviour);
    vec![found.fix("if that is too loose, install the unit outside the stack")]
}

fn setting(subject: &Subject, unit: &Unit, key: &str) -> Option<Location> {
    subject.config.locate_unit(&subject.environment.name, &unit.name, &[key])
}
