//! Judges the transition from what is live to what is about to be written.

use std::collections::BTreeMap;

use super::environment::Planned;
use super::stage::Job;
use crate::config::OnRemoval;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{ROOT_FILE, unit_of_file};
use crate::git::CommitId;
use crate::k8s::{Kinds, Object, ObjectId};
use crate::lock::handover::Step;
use crate::lock::{Lock, LockedEnvironment};
use crate::model::objects_of;
use crate::safety::handover::HandoverAction;
use crate::safety::{Cause, Hazard, Outcome, Staging, Transition};
use crate::stack::generated::{self, Owner};
use crate::tree::Files;
use crate::workspace::{ChangedFiles, History, LiveDeployers, Reach, Workspace};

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
    let Some((transition, unknown)) = gather(job, planned, entry)? else { return Ok(verdict) };
    let changes = transition.changes();
    let mut pruned: BTreeMap<String, Vec<ObjectId>> = BTreeMap::new();
    let mut refusals = Vec::from_iter(unknown.into_iter().map(|error| (error, true)));
    for hazard in transition.hazards(&changes) {
        if hazard.loses_data() || hazard.cause.needs_handover() {
            refusals.push((refusal(job, &hazard), hazard.loses_data()));
        } else if matches!(hazard.cause, Cause::Pruned { .. }) {
            pruned.entry(hazard.unit).or_default().push(hazard.object);
        } else if !hazard.cause.is_removal() {
            verdict.warnings.push(hazard.diagnostic(&job.environment.name));
        }
    }
    let name = &job.environment.name;
    for (unit, objects) in pruned {
        let message = format!("the unit `{unit}` of `{name}` loses objects, which will be deleted");
        verdict.warnings.push(listing(Severity::Warning, message, &objects));
    }

    // Any other engine acts only when someone runs it, and has a warning of its own for this.
    let mut dropped: BTreeMap<(&str, bool), Vec<ObjectId>> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.after.is_none() && !entry.is_disarming()) {
        let Some(old) = change.before.filter(|old| old.unit.deployer.engine.reads_git()) else {
            continue;
        };
        if !entry.units.contains_key(&old.unit.name) {
            let key = (old.unit.name.as_str(), change.outcome == Outcome::Orphaned);
            dropped.entry(key).or_default().push(change.id.clone());
        }
    }
    for ((unit, is_orphaned), objects) in dropped {
        let (severity, fate) = match is_orphaned {
            true => (Severity::Note, "will stay on the cluster, orphaned"),
            false => (Severity::Warning, "will be deleted"),
        };
        let message = format!("`{name}` drops the unit `{unit}`, and its objects {fate}");
        verdict.warnings.push(listing(severity, message, &objects));
    }

    let is_forced = job.request.allow_removal || job.request.action == HandoverAction::Finish;
    for (refusal, is_loss) in refusals {
        match (is_forced, is_loss) {
            (true, _) => verdict.warnings.push(refusal.with_severity(Severity::Warning)),
            (false, true) => verdict.losses.push(refusal),
            (false, false) => verdict.skipped_handovers.push(refusal),
        }
    }
    Ok(verdict)
}

/// Gathers the transition, and an error for each unit whose live objects are not known. Returns
/// `None` if nothing of the environment can be live.
fn gather(
    job: &Job,
    planned: &Planned,
    entry: &LockedEnvironment,
) -> Result<Option<(Transition, Vec<Diagnostic>)>> {
    let Job { workspace, environment, .. } = *job;
    if !may_be_live(job) {
        return Ok(None);
    }
    let commit = last_deployed_commit(job);
    let changed =
        commit.map(|commit| workspace.changed_since(commit)).transpose()?.unwrap_or_default();
    let before = commit.map(|commit| workspace.before(commit, &changed)).transpose()?;
    let before = before.as_ref().unwrap_or(workspace);
    let name = job.previous.map_or(environment.name.as_str(), |previous| previous.name);
    let old = before.config.environment(name).ok().filter(|_| environment.is_configured());
    let old = old.unwrap_or(environment);
    let history = History::new(before);

    // Whoever takes a handover a step further vouches that the files' step is live.
    let handover = job.previous.and_then(|previous| previous.entry.handover.as_ref());
    let mut live = if handover.is_some() { on_disk(job)? } else { None };
    if live.is_none() && commit.is_some() {
        live = history.deployers(old, &|_| true)?;
        // Past the first step no deployer deletes anything, whichever commit has its file.
        if handover.is_some_and(|handover| handover.step != Step::Disarm) {
            for deployer in live.iter_mut().flat_map(|live| live.deployers.values_mut()) {
                (deployer.policy.prune, deployer.policy.on_removal) = (false, OnRemoval::Orphan);
            }
        }
    }
    if live.is_none() {
        live = on_disk(job)?;
    }
    if live.is_none() && before.locked(old).is_none() {
        return Ok(None);
    }

    let views = (!changed.is_empty()).then(|| (before.view(old), workspace.view(environment)));
    let mut reach = match views {
        None => Reach::Only(Default::default()),
        Some((Ok(old), Ok(new))) => {
            ChangedFiles::new(&changed, &**before.tree(), &**workspace.tree()).reach(&old, &new)
        }
        Some(_) => Reach::All,
    };
    if let Some(live) = &live {
        add_rewritten(&mut reach, job, planned, before);
        reach.add_redeployed(&live.deployers, planned.units.iter().map(|unit| &unit.deployer));
    }
    let is_reached = |name: &str| reach.has(name);
    let mut found = match history.units(old, live.as_ref(), &is_reached) {
        Err(problem) if problem.severity != Severity::Error => return Ok(None),
        found => found?,
    };
    let mut after: Vec<_> =
        planned.units.iter().filter(|unit| reach.has(&unit.name)).cloned().collect();
    // A deployer that does not build applies and prunes nothing.
    found.units.retain(|was| !after.iter().any(|is| is.name == was.name && is.failure().is_some()));
    after.retain(|unit| unit.failure().is_none());
    history.add_leftovers(old, &mut found, &after, || {
        objects_of(&planned.units).map(Object::id).collect()
    });

    let mut transition =
        workspace.transition([old, environment], [found.units, after], Staging::of(entry));
    transition.kinds = Kinds::of(objects_of(&transition.before).chain(objects_of(&planned.units)));
    let unknown =
        found.problems.into_iter().filter(|(_, problem)| problem.severity == Severity::Error);
    Ok(Some((transition, unknown.map(|(_, problem)| overridable(problem)).collect())))
}

/// Files that were never committed or recorded cannot be live, so a first try may be repeated.
fn may_be_live(job: &Job) -> bool {
    let Job { workspace, environment, .. } = *job;
    job.previous.is_some()
        || workspace.commits_back_to(&environment.output.child(ROOT_FILE)).is_some()
        || (environment.is_configured()
            && workspace.commits_back_to(&workspace.config.lock_path()) == Some(0))
}

/// Returns `HEAD`, unless the deployers are disarmed. Nothing has been deployed since they were, so
/// the cluster has the commit that did it.
fn last_deployed_commit(job: &Job) -> Option<CommitId> {
    let workspace = job.workspace;
    let Some(previous) = job.previous.filter(|previous| previous.entry.is_disarming()) else {
        return workspace.commit;
    };
    let repo = workspace.repo.as_ref()?;
    let disarmed = workspace.commits().take_while(|commit| {
        let lock =
            repo.tree(*commit).and_then(|tree| Lock::load(&tree, &workspace.config.lock_path()));
        lock.is_ok_and(|lock| {
            lock.environments.get(previous.name).is_some_and(|e| e.is_disarming())
        })
    });
    disarmed.last().or(workspace.commit)
}

/// Reads the deployers that the last `generate` wrote.
fn on_disk<'a>(job: &Job<'a>) -> Result<Option<LiveDeployers<'a>>> {
    let entry = job.previous.map(|previous| previous.entry.in_force());
    let Some(entry) = entry.filter(|entry| entry.engine.reads_git()) else { return Ok(None) };
    let deployers = job.workspace.deployers(job.environment, &entry.output, &|_| true)?;
    let uncommitted = Some(job.workspace);
    Ok(deployers.map(|deployers| LiveDeployers { deployers, commits_back: 0, uncommitted }))
}

/// Adds each unit whose overlay or hydrated YAML is not as `before` has it.
fn add_rewritten(reach: &mut Reach, job: &Job, planned: &Planned, before: &Workspace) {
    let tree = &**before.tree();
    for unit in planned.units.iter().filter(|unit| unit.origin.revision.is_none()) {
        if !job.environment.is_hydrated() && !generated::is_in(tree, &unit.overlay) {
            reach.add(&unit.name);
        }
    }
    let owner = Owner::Environment(job.environment.name.clone());
    for (name, text) in planned.texts.iter().filter(|_| job.environment.is_hydrated()) {
        let file =
            Files::from([(job.environment.output.child(name), generated::file(&owner, text))]);
        if let Some(unit) = unit_of_file(name).filter(|_| !generated::is_in(tree, &file)) {
            reach.add(unit);
        }
    }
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
