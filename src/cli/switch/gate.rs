//! What `--continue` makes sure of before it writes the next step.

use std::time::{Duration, Instant};

use super::report::Report;
use super::{Args, plan_for};
use crate::cluster::Cluster;
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::handover::{self, Expected, Order, Progress, Wait};
use crate::lock::Lock;
use crate::markdown::printable;
use crate::output::print::{self, count};
use crate::workspace::Workspace;

const POLL: Duration = Duration::from_secs(3);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MOST_SHOWN: usize = 10;

/// Whether the step that the files are at is live. Before the last step, this cleans up too.
pub fn pass(
    args: &Args,
    workspace: &Workspace,
    environment: &Environment,
    report: &mut Report,
) -> Result<bool> {
    let name = &environment.name;
    if workspace.locked(environment).is_none_or(|entry| entry.handover.is_none()) {
        return Err(handover::no_handover(name));
    }
    let plan = plan_for(args, workspace, environment, Order::Keep)?;
    if let Some(stale) = plan.edits.keys().next() {
        return Err(Diagnostic::error(format!(
            "`{stale}` is stale, so the cluster cannot have this step"
        ))
        .fix(format!("run `stackbridge generate {name}`, then commit and push")));
    }
    let progress = plan.environments.into_iter().find_map(|one| one.handover);
    let progress = progress.ok_or_else(|| handover::no_handover(name))?;
    if !args.pr && !is_committed(workspace, environment) {
        print::diagnostics([Diagnostic::warning(format!(
            "the {} step is not committed",
            progress.handover.step
        ))
        .note("an engine sees only the newest commit, so two steps in one can delete workloads")]);
    }

    let old = progress.handover.from.engine;
    let mut cluster = None;
    if !args.assume_live {
        let connected = cluster.insert(Cluster::connect(args.context.as_deref())?);
        let waits = wait(args, connected, workspace, environment, &progress)?;
        if !waits.is_empty() {
            tell_not_live(connected, name, &progress, &waits);
            report.not_live(progress, waits);
            return Ok(false);
        }
    }
    if progress.cleans_up_next() {
        let is_remote =
            [old, environment.engine].iter().any(|e| handover::is_remote(environment, *e));
        match cluster.filter(|_| !is_remote) {
            Some(cluster) => report.cleaned = Some(clean_up(&cluster, workspace, environment, old)?),
            None => print::diagnostics([Diagnostic::warning(format!("the workloads still carry the field manager of {old}"))
                .note("until it is cleared, a field that is removed from git can stay on the cluster")
                .fix(format!("after this step, run `stackbridge switch {name} --clean-up {old}` on the workloads' cluster"))]),
        }
    }
    Ok(true)
}

/// True where git cannot tell.
fn is_committed(workspace: &Workspace, environment: &Environment) -> bool {
    let Some(repo) = &workspace.repo else { return true };
    let head = repo.commit("HEAD").and_then(|commit| repo.tree(commit).ok());
    let lock = head.and_then(|tree| Lock::load(&tree, &workspace.config.lock_path()).ok());
    lock.is_some_and(|lock| {
        lock.environments.get(&environment.name) == workspace.locked(environment)
    })
}

/// What is still not live when the waiting, if any, is over.
fn wait(
    args: &Args,
    cluster: &Cluster,
    workspace: &Workspace,
    environment: &Environment,
    progress: &Progress,
) -> Result<Vec<Wait>> {
    let timeout = args.timeout.as_ref().map_or(DEFAULT_TIMEOUT, |timeout| timeout.length());
    let started = Instant::now();
    let needs_workloads = progress.expected.needs_workloads;
    let units = if needs_workloads { workspace.resolve(environment)?.units } else { Vec::new() };
    let mut said = String::new();
    loop {
        let mut waits = progress.expected.waits(cluster)?;
        waits.extend(Expected::unapplied(cluster, environment, &units)?);
        let Some(first) = waits.first().filter(|_| args.wait && started.elapsed() < timeout) else {
            return Ok(waits);
        };
        let line = format!("Waiting for {}: {}", count(waits.len(), "object"), line_of(first));
        if line != said {
            print::say(&line);
            said = line;
        }
        std::thread::sleep(POLL.min(timeout));
    }
}

fn line_of(wait: &Wait) -> String {
    printable(&format!("{} {}", wait.object, wait.reason))
}

fn tell_not_live(cluster: &Cluster, name: &str, progress: &Progress, waits: &[Wait]) {
    let step = progress.handover.step;
    print::say(&format!("{name}: the {step} step is not live on context `{}`.", cluster.context));
    waits.iter().take(MOST_SHOWN).for_each(|wait| print::say(&format!("  {}", line_of(wait))));
    if waits.len() > MOST_SHOWN {
        print::say(&format!("  ... and {} more", waits.len() - MOST_SHOWN));
    }
    print::say("Is the step's commit pushed, and is this the environment's cluster?");
    if !progress.commands.is_empty() {
        print::say("It also needs:");
        progress.commands.iter().for_each(|command| print::say(&format!("  {command}")));
    }
}

/// `--clean-up`: for a handover that was finished without access to the workloads.
pub fn clean_up_only(
    args: &Args,
    workspace: &Workspace,
    environment: &Environment,
    old: EngineKind,
) -> Result<usize> {
    let name = &environment.name;
    let entry = workspace.locked(environment);
    if entry.is_some_and(|entry| entry.handover.is_some() || entry.engine != environment.engine) {
        return Err(Diagnostic::error(format!("`{name}` is in the middle of a change of engine"))
            .fix(format!("finish it first: `stackbridge switch {name}` shows where it stands")));
    }
    if old.family() == environment.engine.family() {
        return Err(Diagnostic::error(format!("`{name}` is deployed by {}", environment.engine))
            .fix("name the engine that it had before"));
    }
    if let Some(other) =
        [old, environment.engine].iter().find(|e| !handover::has_known_manager(**e))
    {
        return Err(Diagnostic::error(format!("the field manager of `{other}` is not known"))
            .fix("edit `metadata.managedFields` by hand"));
    }
    clean_up(&Cluster::connect(args.context.as_deref())?, workspace, environment, old)
}

fn clean_up(
    cluster: &Cluster,
    workspace: &Workspace,
    environment: &Environment,
    old: EngineKind,
) -> Result<usize> {
    let cleaned =
        handover::clean_up(cluster, environment, &workspace.resolve(environment)?.units, old)?;
    let (objects, context) = (count(cleaned, "object"), &cluster.context);
    print::say(&format!("Cleared what {old} left on {objects} of context `{context}`."));
    Ok(cleaned)
}
