//! Everything that `generate` would write, worked out before anything is written.

mod deployers;
mod earlier;
mod environment;
mod fleet;
mod guard;
mod removal;
mod stage;
mod swap;
mod templates;
mod unlocked;
mod wanted;

use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::handover::{Order, Progress};
use crate::lock::Lock;
use crate::stack::generated::Owner;
use crate::stack::overlay_folder;
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;
use wanted::Wanted;

#[derive(Default)]
pub struct Request {
    pub environments: Vec<Environment>,
    /// No environment was named, so one that only the lock has is meant too.
    pub is_everything: bool,
    /// Overrides the configuration, the lock and the remote.
    pub repository: Option<String>,
    pub allow_removal: bool,
    /// What to do about a handover.
    pub order: Order,
}

pub struct Plan {
    /// Only the files that would change.
    pub edits: Edits,
    pub environments: Vec<Summary>,
    pub warnings: Vec<Diagnostic>,
}

pub struct Summary {
    pub name: String,
    pub engine: EngineKind,
    pub output: RepoPath,
    pub units: usize,
    pub waves: usize,
    /// The commands that connect a cluster, and what to know first. Empty after the first time.
    pub connect: Vec<String>,
    pub advice: Vec<String>,
    /// The step that these files are.
    pub handover: Option<Progress>,
    /// The units that the kustomize program rendered, each with the reason.
    pub fallbacks: Vec<(String, String)>,
}

impl Request {
    /// Every configured environment.
    pub fn everything(workspace: &Workspace) -> Self {
        let environments = workspace.config.environments.clone();
        Self { environments, is_everything: true, ..Self::default() }
    }
}

pub fn plan(workspace: &Workspace, request: &Request) -> Result<Plan> {
    guard::check_outputs(workspace, &request.environments)?;
    let repository = request.repository.clone().or_else(|| workspace.repository());
    let mut wanted = Wanted::default();
    let mut lock = workspace.lock.clone();
    let (mut environments, mut warnings) = (Vec::new(), Vec::new());

    // One at a time: each is rendered in parallel already, and this keeps one in memory.
    let results = request.environments.iter().map(|environment| {
        let staged =
            stage::plan(workspace, environment, repository.as_deref(), request, &mut wanted)?;
        if environment.location.is_some() {
            staged.former_name.and_then(|name| lock.environments.remove(&name));
            lock.environments.insert(environment.name.clone(), staged.locked);
        }
        warnings.extend(staged.warnings);
        environments.push(staged.summary);
        Ok(())
    });
    Diagnostic::collect(results)?;

    if request.is_everything {
        for (name, before) in &workspace.lock.environments {
            let is_renamed = !lock.environments.contains_key(name);
            if !workspace.config.settings.environments.contains_key(name) && !is_renamed {
                guard::check_removed_environment(workspace, name, request)?;
                wanted.sweep(&before.output, Owner::Environment(name.clone()));
                lock.environments.remove(name);
            }
        }
    }
    sweep_overlays(workspace, request, &lock, &mut wanted);

    let mut edits = wanted.edits(&**workspace.tree())?;
    guard::check_shared_overlays(workspace, &lock, &edits)?;
    guard::check_bystanders(workspace, request, &lock, &edits)?;
    warnings.extend(guard::ignored_files(workspace, &edits));
    if request.is_everything || request.environments.iter().any(|one| one.location.is_some()) {
        lock.repository = repository;
        let path = workspace.config.lock_path();
        if lock != workspace.lock {
            edits.insert(path, Some(lock.to_text()?.into_bytes()));
        }
    }
    warnings.extend(workspace.notices());
    Ok(Plan { edits, environments, warnings })
}

/// A stack's overlays are shared, so those of an environment that was not asked for stay.
fn sweep_overlays(workspace: &Workspace, request: &Request, lock: &Lock, wanted: &mut Wanted) {
    let home = workspace.config.home();
    let is_asked = |name: &String| {
        request.environments.iter().any(|one| one.name == *name && one.location.is_some())
    };
    let earlier = workspace.lock.environments.iter();
    let earlier =
        earlier.filter(|(name, _)| is_asked(name) || !lock.environments.contains_key(*name));
    let stacks = request.environments.iter().map(|one| &one.stack);
    for stack in stacks.chain(earlier.map(|(_, before)| &before.stack)) {
        wanted.sweep(&overlay_folder(&home, stack), Owner::Stack(stack.to_string()));
    }
    for (_, other) in lock.environments.iter().filter(|(name, _)| !is_asked(name)) {
        let folder = overlay_folder(&home, &other.stack);
        other.units.keys().for_each(|unit| wanted.spare(folder.child(unit)));
    }
}
