//! Gathers the transition from what is live to the planned units.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::environment::Planned;
use super::stage::Job;
use crate::config::{Environment, OnRemoval};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{NO_ROOT_FILE, ROOT_FILE, unit_of_file};
use crate::git::CommitId;
use crate::k8s::{Kinds, Object};
use crate::lock::handover::Step;
use crate::lock::{Lock, LockedEnvironment};
use crate::memo::Memo;
use crate::model::objects_of;
use crate::safety::{Staging, Transition};
use crate::stack::generated::{self, Owner};
use crate::tree::{Files, RepoPath};
use crate::workspace::{
    ChangedFiles, ChartDepth, History, LiveDeployers, Reach, Workspace, compare_wired,
};

/// The repository at each commit that is taken to be live, with the paths that have changed since. The
/// environments of one run share them.
#[derive(Default)]
pub struct Baselines(Memo<CommitId, Arc<(Workspace, BTreeSet<RepoPath>)>>);

impl Baselines {
    fn at(
        &self,
        workspace: &Workspace,
        commit: CommitId,
    ) -> Result<Arc<(Workspace, BTreeSet<RepoPath>)>> {
        if let Some(known) = self.0.get(&commit) {
            return Ok(known);
        }
        let changed = workspace.changed_since(commit)?;
        Ok(self.0.keep(commit, Arc::new((workspace.before(commit, &changed)?, changed))))
    }
}

/// Returns the transition, an error for each unit whose live objects are not known, and a warning for
/// each chart that is not compared. Returns `None` if nothing of the environment can be live.
pub fn transition(
    job: &Job,
    planned: &Planned,
    entry: &LockedEnvironment,
) -> Result<Option<(Transition, Vec<Diagnostic>)>> {
    let Job { workspace, environment, .. } = *job;
    if !may_be_live(job) {
        return Ok(None);
    }
    let committed = last_deployed_commit(job).map(|commit| job.baselines.at(workspace, commit));
    let (committed, unchanged) = (committed.transpose()?, BTreeSet::new());
    let (before, changed) = committed.as_ref().map_or((workspace, &unchanged), |it| (&it.0, &it.1));
    let name = job.previous.map_or(environment.name.as_str(), |previous| previous.name);
    let old = before.config.environment(name).ok().filter(|_| environment.is_configured());
    let old = old.unwrap_or(environment);
    let history = History::new(before);
    let deployers = live_deployers(job, committed.as_ref().and(Some(&history)), old)?;
    if deployers.is_none() && before.locked(old).is_none() {
        return Ok(None);
    }

    let mut reach = reach_of_files(job, before, old, changed);
    if let Some(live) = &deployers {
        add_rewritten(&mut reach, job, planned, before);
        reach.add_redeployed(&live.deployers, planned.units.iter().map(|unit| &unit.deployer));
    }
    let mut live = match history.units(old, deployers.as_ref(), &|name| reach.has(name)) {
        Err(problem) if problem.severity != Severity::Error => return Ok(None),
        live => live?,
    };
    // A deployer that does not build applies and prunes nothing.
    let reached = planned.units.iter().filter(|unit| reach.has(&unit.name)).cloned();
    let (stalled, after): (Vec<_>, Vec<_>) = reached.partition(|unit| unit.failure().is_some());
    for unit in stalled.iter().filter(|unit| live.units.iter().any(|was| was.name == unit.name)) {
        // A revision that only this clone lacks does not stall the engine.
        let unread = workspace.renderer_at(&unit.deployer.source.origin).err();
        live.problems.extend(unread.map(|error| (unit.name.clone(), error)));
    }
    live.units.retain(|was| stalled.iter().all(|unit| unit.name != was.name));
    history.rewind_unapplied(old, &mut live.units, &after);
    let stack = objects_of(&planned.units).map(Object::id);
    history.add_leftovers(old, &mut live, &after, || stack.collect());

    let mut transition =
        workspace.transition([old, environment], [live.units, after], Staging::of(entry));
    transition
        .hand_over_charts([entry].into_iter().chain(job.previous.map(|previous| previous.entry)));
    transition.kinds = Kinds::of(objects_of(&transition.before).chain(objects_of(&planned.units)));
    let problems = live.problems.into_iter().map(|(_, problem)| problem);
    let mut problems: Vec<_> =
        problems.filter(|problem| problem.severity == Severity::Error).collect();
    if environment.settings.inspect_charts && !changed.is_empty() {
        let others =
            Vec::from_iter(planned.units.iter().filter(|unit| !reach.has(&unit.name)).cloned());
        let [was, is] =
            [&transition.before, &transition.after].map(|units| [units, &others[..]].concat());
        let was = before.wire_below(old, &was, ChartDepth::Releases)?;
        let is = workspace.wire_below(environment, &is, ChartDepth::Releases)?;
        let files = ChangedFiles::new(changed, &**before.tree(), &**workspace.tree());
        let uncompared = compare_wired(&mut transition, Some(&was), Some(&is), &files);
        problems
            .extend(uncompared.into_iter().map(|problem| problem.with_severity(Severity::Warning)));
    }
    Ok(Some((transition, problems)))
}

/// Finds the deployers that are live: the committed ones, or else those that were last written.
fn live_deployers<'a>(
    job: &Job<'a>,
    history: Option<&History<'a>>,
    old: &Environment,
) -> Result<Option<LiveDeployers<'a>>> {
    // Whoever takes a handover a step further vouches that the files' step is live.
    let handover = job.previous.and_then(|previous| previous.entry.handover.as_ref());
    if handover.is_some()
        && let Some(written) = on_disk(job)?
    {
        return Ok(Some(written));
    }
    let committed = history.map(|history| history.deployers(old, &|_| true)).transpose()?;
    let Some(mut live) = committed.flatten() else { return on_disk(job) };
    // Past the first step no deployer deletes anything, whichever commit has its file.
    if handover.is_some_and(|handover| handover.step != Step::Disarm) {
        for deployer in live.deployers.values_mut() {
            (deployer.policy.prune, deployer.policy.on_removal) = (false, OnRemoval::Orphan);
        }
    }
    Ok(Some(live))
}

/// Finds the units that the `changed` files can reach.
fn reach_of_files(
    job: &Job,
    before: &Workspace,
    old: &Environment,
    changed: &BTreeSet<RepoPath>,
) -> Reach {
    if changed.is_empty() {
        return Reach::Only(BTreeSet::new());
    }
    let files = ChangedFiles::new(changed, &**before.tree(), &**job.workspace.tree());
    let Ok(new) = job.workspace.view(job.environment) else { return Reach::All };
    before.view_before(old, &new, &files).map_or(Reach::All, |old| files.reach(&old, &new))
}

/// Files that were never committed or recorded cannot be live, so a first try may be repeated.
fn may_be_live(job: &Job) -> bool {
    let Job { workspace, environment, .. } = *job;
    let mark = if environment.is_rootless() { NO_ROOT_FILE } else { ROOT_FILE };
    job.previous.is_some()
        || workspace.commits_back_to(&environment.output.child(mark)).is_some()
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
    for (name, text) in planned.texts.iter().filter(|(name, _)| name.starts_with("rendered/")) {
        let file =
            Files::from([(job.environment.output.child(name), generated::file(&owner, text))]);
        if let Some(unit) = unit_of_file(name).filter(|_| !generated::is_in(tree, &file)) {
            reach.add(unit);
        }
    }
}
