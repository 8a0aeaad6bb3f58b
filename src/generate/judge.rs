//! Judges the transition from what is live to what is about to be written.

use std::collections::BTreeMap;

use super::before;
use super::environment::Planned;
use super::stage::Job;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::k8s::ObjectId;
use crate::lock::LockedEnvironment;
use crate::safety::handover::HandoverAction;
use crate::safety::{Cause, Hazard, ObjectChange, Outcome};

const MAX_LISTED: usize = 20;

/// What `generate` has to say about a change.
#[derive(Default)]
pub struct Verdict {
    /// Data may be lost, or what is live is not known. Each stops the run.
    pub losses: Vec<Diagnostic>,
    /// A deployer would be deleted with objects that the stack still has. Each stops a run that has
    /// anything to write.
    pub skipped_handovers: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// Compares the planned units with those that are live.
#[tracing::instrument(skip_all)]
pub fn transition(job: &Job, planned: &Planned, entry: &LockedEnvironment) -> Result<Verdict> {
    let mut verdict = Verdict::default();
    if job.workspace.repo.is_none() && job.previous.is_some_and(|it| it.entry.engine.reads_git()) {
        let message =
            format!("what `{}` has deployed is not known without git", job.environment.name);
        let warning =
            Diagnostic::warning(message).note("a change that loses data may go unnoticed");
        verdict.warnings.push(warning.fix("run this in a clone"));
    }
    let Some((transition, unknown)) = before::transition(job, planned, entry)? else {
        return Ok(verdict);
    };
    for problem in unknown {
        match problem.severity {
            Severity::Error => verdict.losses.push(overridable(problem)),
            _ => verdict.warnings.push(problem),
        }
    }
    let (name, changes) = (&job.environment.name, transition.changes());
    let mut pruned: BTreeMap<String, Vec<ObjectId>> = BTreeMap::new();
    for hazard in transition.hazards(&changes) {
        if hazard.loses_data() {
            verdict.losses.push(refusal(job, &hazard));
        } else if hazard.cause.needs_handover() && hazard.keep_advice.is_none() {
            verdict.skipped_handovers.push(refusal(job, &hazard));
        } else if matches!(hazard.cause, Cause::Pruned { .. }) {
            pruned.entry(hazard.unit).or_default().push(hazard.object);
        } else if !hazard.cause.is_removal() {
            verdict.warnings.push(hazard.diagnostic(name));
        }
    }
    for (unit, objects) in pruned {
        let message = format!("the unit `{unit}` of `{name}` loses objects, which will be deleted");
        verdict.warnings.push(listing(Severity::Warning, message, &objects));
    }
    if !entry.is_disarming() {
        verdict.warnings.extend(dropped_units(name, &changes, entry));
    }
    if job.request.allow_removal || job.request.action == HandoverAction::Finish {
        let refusals = verdict.losses.drain(..).chain(verdict.skipped_handovers.drain(..));
        verdict.warnings.extend(refusals.map(|error| error.with_severity(Severity::Warning)));
    }
    Ok(verdict)
}

/// Lists what becomes of the objects of each unit that a controller no longer gets. Any other engine
/// acts only when someone runs it, and has a warning of its own for this.
fn dropped_units(
    name: &str,
    changes: &[ObjectChange],
    entry: &LockedEnvironment,
) -> Vec<Diagnostic> {
    let mut dropped: BTreeMap<(&str, bool), Vec<ObjectId>> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.after.is_none()) {
        if let Some(old) = change.before
            && old.unit.wiring.is_none()
            && old.unit.deployer.engine.reads_git()
            && !entry.units.contains_key(&old.unit.name)
        {
            let key = (old.unit.name.as_str(), change.outcome == Outcome::Orphaned);
            dropped.entry(key).or_default().push(change.id.clone());
        }
    }
    let mut listings = Vec::new();
    for ((unit, is_orphaned), objects) in dropped {
        let (severity, fate) = match is_orphaned {
            true => (Severity::Note, "will stay on the cluster, orphaned"),
            false => (Severity::Warning, "will be deleted"),
        };
        let message = format!("`{name}` drops the unit `{unit}`, and its objects {fate}");
        listings.push(listing(severity, message, &objects));
    }
    listings
}

fn refusal(job: &Job, hazard: &Hazard) -> Diagnostic {
    let name = &job.environment.name;
    let mut error = hazard.diagnostic(name).with_severity(Severity::Error);
    if job.previous.is_none() && matches!(hazard.cause, Cause::Replaced(_)) {
        error = error.fix("restore the lock and the output from git, so that the change is staged");
    }
    let error = error.note(format!("it is in the unit `{}` of `{name}`", hazard.from));
    overridable(error.at(job.environment.location.clone()))
}

fn overridable(error: Diagnostic) -> Diagnostic {
    error.note("`--allow-removal` writes the files anyway")
}

fn listing(severity: Severity, message: String, objects: &[ObjectId]) -> Diagnostic {
    let mut lines: Vec<_> = objects.iter().take(MAX_LISTED).map(ToString::to_string).collect();
    if objects.len() > MAX_LISTED {
        lines.push(format!("... and {} more", objects.len() - MAX_LISTED));
    }
    Diagnostic::new(severity, message).note(lines.join("\n"))
}
