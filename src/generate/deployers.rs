//! Warns of what Kluctl, kpt, k0s or a template's deployer will delete. They act only when a person
//! runs them or copies their files, so no commit can disarm them.

use super::environment::Planned;
use super::stage::Job;
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine;
use crate::lock::LockedEnvironment;

/// Warns of a change of engine or of names, and of each unit that is no longer written.
pub fn warnings(
    job: &Job,
    before: &LockedEnvironment,
    planned: &Planned,
) -> Result<Vec<Diagnostic>> {
    let (name, after) = (&job.environment.name, &planned.entry);
    let (old, new) = (before.engine, after.engine);
    let facts = engine::of(old).facts();
    if old != new && (is_run_by_hand(old) || is_run_by_hand(new)) {
        let message = format!("`{name}` goes from `{old}` to `{new}`");
        return Ok(vec![warning(job, message, facts.when_left)]);
    }
    let Some(when_dropped) = facts.when_dropped else { return Ok(Vec::new()) };
    if (&before.root_name, &before.name_prefix) != (&after.root_name, &after.name_prefix)
        || before.renamed_object(after).is_some()
    {
        let message =
            format!("`{name}` changes its names, so `{old}` will see a second deployment");
        return Ok(vec![warning(job, message, facts.when_left)]);
    }
    let units = before.units_not_in(after).map(str::to_owned).collect();
    let mut files: Vec<_> = job.files_of(before)?.texts.into_keys().collect();
    files.retain(|file| !planned.texts.contains_key(file));
    let dropped = engine::of(old).dropped(units, &files).into_iter();
    Ok(dropped
        .map(|unit| warning(job, format!("`{name}` no longer writes `{unit}`"), when_dropped))
        .collect())
}

fn is_run_by_hand(kind: EngineKind) -> bool {
    engine::of(kind).facts().when_dropped.is_some()
}

fn warning(job: &Job, message: String, note: &str) -> Diagnostic {
    Diagnostic::warning(message).at(job.environment.location.clone()).note(note)
}
