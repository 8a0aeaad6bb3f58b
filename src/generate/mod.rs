//! Everything that `generate` would write, worked out before anything is written.
//!
//! The data goes forward once. [`stage`] takes each environment through the first three steps:
//!
//! 1. Gather: [`environment`] has the engine write the units. If that is a new engine, [`parity`]
//!    first proves that it deploys the same.
//! 2. Judge: the lock gives the handover's step and the [`guard`]s, and [`judge`] compares the units
//!    with those that are live, which [`before`] finds.
//! 3. Select: [`select`] picks the files for that step.
//! 4. Write: [`wanted`] turns all environments' files into edits, which the caller makes.

mod before;
mod deployers;
mod environment;
mod fleet;
mod guard;
mod judge;
mod neighbours;
mod parity;
mod releases;
mod select;
mod stage;
mod templates;
#[cfg(test)]
mod tests;
mod unlocked;
mod wanted;

pub use environment::write;

use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{Connect, GeneratedFiles};
use crate::lock::{Lock, NextSwitch};
use crate::safety::handover::{HandoverAction, Progress};
use crate::stack::generated::Owner;
use crate::stack::overlay_folder;
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;
use before::Baselines;
use judge::Verdict;
use stage::{Job, Staged};
use wanted::Wanted;

/// What to generate.
#[derive(Default)]
pub struct Request {
    pub environments: Vec<Environment>,
    /// No environment was named, so one that only the lock has is meant too.
    pub is_everything: bool,
    /// Overrides the configuration, the lock and the remote.
    pub repository: Option<String>,
    pub allow_removal: bool,
    /// Whether the caller asks only if the files are current. If they are, a loss is a warning.
    pub is_check: bool,
    pub action: HandoverAction,
    /// Where a switch goes on to, for the lock to record.
    pub next_switch: Option<NextSwitch>,
}

/// What `generate` would write and say.
pub struct Plan {
    /// Only the files that would change.
    pub edits: Edits,
    pub environments: Vec<Summary>,
    pub warnings: Vec<Diagnostic>,
}

/// One environment's part of a [`Plan`].
pub struct Summary {
    pub name: String,
    pub engine: EngineKind,
    pub output: RepoPath,
    pub units: usize,
    pub waves: usize,
    /// The commands that connect a cluster, and what to know first. Empty after the first time.
    pub connect: Connect,
    /// The step that these files are.
    pub handover: Option<Progress>,
    /// The units that the kustomize program rendered, each with the reason.
    pub fallbacks: Vec<(String, String)>,
}

impl Request {
    /// Asks for every configured environment.
    pub fn everything(workspace: &Workspace) -> Self {
        let environments = workspace.config.environments.clone();
        Self { environments, is_everything: true, ..Self::default() }
    }

    fn asks_for(&self, name: &str) -> bool {
        self.environments.iter().any(|environment| environment.name == name)
    }
}

/// Works out the edits that bring the requested environments' files up to date.
pub fn plan(workspace: &Workspace, request: &Request) -> Result<Plan> {
    guard::check_outputs(workspace, &request.environments)?;
    let repository = request.repository.clone().or_else(|| workspace.repository());
    let mut wanted = Wanted::default();
    let mut lock = workspace.lock.clone();
    let baselines = Baselines::default();

    // One at a time: each is rendered in parallel already, and this keeps one in memory.
    let staged = Diagnostic::collect(request.environments.iter().map(|environment| {
        let job = Job::new(workspace, environment, request, &baselines);
        let Staged { summary, entry, verdict } = job.run(repository.as_deref(), &mut wanted)?;
        if environment.is_configured() {
            job.previous.and_then(|previous| lock.environments.remove(previous.name));
            lock.environments.insert(environment.name.clone(), entry);
        }
        Ok((summary, verdict))
    }))?;
    if request.is_everything {
        drop_removed_environments(workspace, request, &mut lock, &mut wanted)?;
    }
    sweep_overlays(workspace, request, &lock, &mut wanted);
    let mut edits = wanted.edits(&**workspace.tree())?;
    guard::check_shared_overlays(workspace, &lock, &edits)?;
    guard::check_bystanders(workspace, request, &lock, &edits)?;

    let (environments, mut verdicts): (Vec<_>, Vec<_>) = staged.into_iter().unzip();
    verdicts.extend(judge_bystanders(
        workspace,
        request,
        repository.as_deref(),
        &edits,
        &baselines,
    ));
    let (mut refusals, mut warnings) = (Vec::new(), Vec::new());
    for verdict in verdicts {
        let is_writing = !edits.is_empty();
        if is_writing || !request.is_check { &mut refusals } else { &mut warnings }
            .extend(verdict.losses);
        if is_writing { &mut refusals } else { &mut warnings }.extend(verdict.skipped_handovers);
        warnings.extend(verdict.warnings);
    }
    Diagnostic::fail_on(refusals)?;
    workspace.check_reads()?;
    for warning in warnings.iter_mut().filter(|warning| warning.severity == Severity::Error) {
        *warning = warning.clone().with_severity(Severity::Warning);
    }
    warnings.extend(guard::shared_names(workspace, request, &lock));
    warnings.extend(guard::ignored_files(workspace, &edits));
    warnings.extend(workspace.notices());

    let has_record = !lock.environments.is_empty() || !workspace.lock.environments.is_empty();
    if has_record
        && (request.is_everything || request.environments.iter().any(Environment::is_configured))
    {
        lock.repository = repository;
        if lock != workspace.lock {
            edits.insert(workspace.config.lock_path(), Some(lock.to_text()?.into_bytes()));
        }
    }
    Ok(Plan { edits, environments, warnings })
}

/// Returns the objects that the environment's controller would be given, and those that they generate.
pub fn manifests(
    workspace: &Workspace,
    environment: &Environment,
) -> Result<Vec<serde_json::Value>> {
    let resolved = workspace.resolve(environment)?;
    let planned = environment::plan(workspace, resolved, workspace.repository().as_deref())?;
    Ok(GeneratedFiles::read_for(&planned.entry, planned.texts)?.manifests())
}

/// Judges each environment that was not asked for, but deploys an overlay that the edits change.
fn judge_bystanders(
    workspace: &Workspace,
    request: &Request,
    repository: Option<&str>,
    edits: &Edits,
    baselines: &Baselines,
) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for other in workspace.config.environments.iter().filter(|other| !request.asks_for(&other.name))
    {
        let overlays = overlay_folder(&workspace.config.home(), &other.stack);
        if other.builds_kustomizations() && edits.keys().any(|path| path.is_within(&overlays)) {
            let request = Request { allow_removal: request.allow_removal, ..Request::default() };
            let staged = Job::new(workspace, other, &request, baselines)
                .run(repository, &mut Wanted::default());
            verdicts.extend(
                staged
                    .map(|staged| Verdict { losses: staged.verdict.losses, ..Verdict::default() }),
            );
        }
    }
    verdicts
}

/// Takes each environment that is no longer configured out of the lock, with its files.
fn drop_removed_environments(
    workspace: &Workspace,
    request: &Request,
    lock: &mut Lock,
    wanted: &mut Wanted,
) -> Result<()> {
    for (name, before) in &workspace.lock.environments {
        let is_renamed = !lock.environments.contains_key(name);
        let is_generated = workspace.config.environment(name).is_ok_and(|found| !found.is_entry());
        if !is_generated && !is_renamed {
            if !request.allow_removal {
                return Err(guard::removed_environment(workspace, name));
            }
            wanted.sweep(&before.output, Owner::Environment(name.clone()));
            lock.environments.remove(name);
        }
    }
    Ok(())
}

/// Clears stale overlays. A stack's are shared, so those of an environment that was not asked for stay.
fn sweep_overlays(workspace: &Workspace, request: &Request, lock: &Lock, wanted: &mut Wanted) {
    let home = workspace.config.home();
    let configured = request.environments.iter().filter(|environment| environment.is_configured());
    let asked: Vec<&String> = configured.map(|environment| &environment.name).collect();
    let earlier = workspace.lock.environments.iter();
    let earlier =
        earlier.filter(|(name, _)| asked.contains(name) || !lock.environments.contains_key(*name));
    let stacks = request.environments.iter().map(|environment| &environment.stack);
    for stack in stacks.chain(earlier.map(|(_, before)| &before.stack)) {
        wanted.sweep(&overlay_folder(&home, stack), Owner::Stack(stack.to_string()));
    }
    for (_, other) in lock.environments.iter().filter(|(name, _)| !asked.contains(name)) {
        let folder = overlay_folder(&home, &other.stack);
        other.units.keys().for_each(|unit| wanted.spare(folder.child(unit)));
    }
}
