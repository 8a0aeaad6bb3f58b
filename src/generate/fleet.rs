//! Refuses the changes to a fleet that would delete workloads. A handover is checked on one
//! cluster, so a fleet has none.

use super::stage::Job;
use crate::diagnostic::{Diagnostic, Result};
use crate::lock::LockedEnvironment;

/// Compares the lock's entry `before` with the one that the settings ask for. `next` is the one that
/// would be recorded.
pub fn check(
    job: &Job,
    before: &LockedEnvironment,
    after: &LockedEnvironment,
    next: &LockedEnvironment,
) -> Result<()> {
    let Job { environment, request, .. } = *job;
    let name = &environment.name;
    if before.fleet.is_empty() && after.fleet.is_empty() {
        return Ok(());
    }
    let is_renamed = before.engine.reads_git() && before.fleet.is_empty() != after.fleet.is_empty();
    if next.handover.is_some() || is_renamed {
        return Err(Diagnostic::error(format!(
            "`{name}` would replace its engine's objects, and a fleet has no handover"
        ))
        .at(environment.location.clone())
        .note("the engine would delete each `onRemoval: delete` unit, on every cluster")
        .fix(format!(
            "undo the change, set `onRemoval: orphan` on every unit and see that live; \
                 then make the change with `stackbridge switch {name} --now`"
        )));
    }
    match before.fleet.iter().find(|member| !after.fleet.contains(member)) {
        Some(dropped) if !request.allow_removal => Err(Diagnostic::error(format!(
            "`{name}` would no longer deploy to `{dropped}`"
        ))
        .at(environment.location.clone())
        .note("the engine would delete each `onRemoval: delete` unit from a cluster that leaves")
        .fix("put it back, or pass `--allow-removal`")),
        _ => Ok(()),
    }
}
