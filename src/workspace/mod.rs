//! A repository at one moment, with its settings: where every command starts.
//!
//! `view` renders an environment's units, `native`, `carry`, `edits` and `protect` make of them what their deployers
//! apply, and `resolve` checks and orders them. For a change, `reach` picks the units to render,
//! `history`, `leftovers` and `unapplied` find what is live, and `transition` puts the two sides together.
//! `wiring` follows hand-written deployers to units of the same kind, and `charts` gives a stack's units
//! what their charts make.

mod carry;
mod charts;
mod checkout;
mod edits;
mod history;
mod known_units;
mod leftovers;
mod native;
mod options;
mod outgoing;
mod output;
mod protect;
mod reach;
mod resolve;
mod revisions;
mod transition;
mod unapplied;
mod versions;
mod view;
mod wiring;

pub use history::{History, LiveDeployers};
pub use options::Options;
pub use reach::{ChangedFiles, Reach};
pub use resolve::{Resolved, lock_entry, order, setting_for};
pub use view::StackView;
pub use wiring::{ChartDepth, DeclaredChart, ENVIRONMENT_FOLDERS, Wired, compare_wired};

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::config::{Config, EngineKind, Environment, EnvironmentSettings};
use crate::diagnostic::{Diagnostic, Result, without_credentials};
use crate::git::{CommitId, Repo};
use crate::kustomize::Renderer;
use crate::lock::{Lock, LockedEnvironment};
use crate::model::Origin;
use crate::stack::{self, Layout};
use crate::tree::{self, RepoPath, Tree};
use options::Renderers;

/// The files of a repository at one moment, and its configuration and lock.
pub struct Workspace {
    /// The top of the git work tree; with no git, the configuration's folder or the current one.
    pub root: PathBuf,
    /// Where the command was started.
    pub current: RepoPath,
    pub repo: Option<Repo>,
    pub config: Config,
    pub lock: Lock,
    pub renderer: Arc<Renderer>,
    /// The commit that the files come from.
    pub commit: Option<CommitId>,
    /// Whether they are a checkout, which may differ from that commit.
    pub is_checkout: bool,
    /// The paths that have been edited in memory since.
    edited: BTreeSet<RepoPath>,
    renderers: Renderers,
    /// Whether the environments are entries that the command line names, and not the configured ones.
    pub has_given_entries: bool,
    pinned: Mutex<BTreeMap<Origin, Arc<Renderer>>>,
}

impl Workspace {
    /// Opens the working tree. With no `config_file`, looks for one in `folder` and above it.
    pub fn open(folder: &Path, config_file: Option<&Path>, options: Options) -> Result<Self> {
        let folder = real_path(folder)?;
        let repo = Repo::discover(&folder)?;
        let top = repo.as_ref().and_then(Repo::work_tree).map(|top| real_path(&top)).transpose()?;
        let found = match config_file {
            Some(file) => Some(real_path(&folder.join(file))?),
            None => (folder.ancestors())
                .take_while(|above| top.as_ref().is_none_or(|top| above.starts_with(top)))
                .map(|above| above.join(Config::FILE_NAME))
                .find(|file| file.is_file()),
        };
        let home = found.as_deref().and_then(Path::parent).filter(|home| folder.starts_with(home));
        let root = top.unwrap_or_else(|| home.unwrap_or(&folder).to_owned());
        let config_path = match &found {
            Some(file) => inside(&root, file)?,
            None => RepoPath::root().child(Config::FILE_NAME),
        };
        let current = inside(&root, &folder)?;
        let tree = checkout::open(&root, repo.as_ref(), options.build.offline)?;
        let config = Config::load(&*tree, &config_path)?;
        let renderers = Renderers::new(options, &folder, &root, &config)?;
        Ok(Self {
            lock: Lock::load(&*tree, &config.lock_path())?,
            renderer: renderers.of(tree, &config),
            commit: repo.as_ref().and_then(|repo| repo.commit("HEAD")),
            is_checkout: true,
            edited: BTreeSet::new(),
            has_given_entries: false,
            pinned: Mutex::default(),
            root,
            current,
            repo,
            config,
            renderers,
        })
    }

    /// Makes the hand-wired environments of these entries the only ones, at every moment.
    pub fn with_entries(mut self, given: &[PathBuf]) -> Result<Self> {
        if given.is_empty() {
            return Ok(self);
        }
        let entries = Diagnostic::collect(given.iter().map(|entry| self.path(entry)))?;
        if let Some(entry) = entries.iter().find(|entry| self.tree().item(entry).is_none()) {
            let fix = tree::near_miss(&**self.tree(), entry);
            return Err(Diagnostic::error(format!("the entry `{entry}` does not exist"))
                .fix(fix.as_deref().unwrap_or(
                "name the folder or file that the cluster is pointed at, such as `clusters/prod`",
            )));
        }
        let names = stack::environment_names(entries.iter());
        self.config.keep_only_entries(&Vec::from_iter(entries.into_iter().zip(names)))?;
        Ok(Self { has_given_entries: true, ..self })
    }

    /// Returns the files.
    pub fn tree(&self) -> &Arc<dyn Tree> {
        self.renderer.tree()
    }

    pub fn is_offline(&self) -> bool {
        self.renderer.options().offline
    }

    /// Fails if git has failed to give something that was asked of it.
    pub fn check_reads(&self) -> Result<()> {
        self.repo.as_ref().map_or(Ok(()), Repo::check_reads)
    }

    /// Spells a path from the command line from the repository's root.
    pub fn path(&self, given: &Path) -> Result<RepoPath> {
        if given.is_absolute() {
            return inside(&self.root, &real_path(given).unwrap_or_else(|_| given.to_owned()));
        }
        self.current.join(&with_slashes(given)).ok_or_else(|| outside(given))
    }

    /// Returns the environments with these names, or all of them if none is named.
    pub fn environments(&self, names: &[String]) -> Result<Vec<Environment>> {
        if self.config.environments.is_empty() && names.is_empty() {
            return Err(Diagnostic::error("no environment is configured")
                .fix("run `stackbridge init`, or name a folder with `--stack` or `--entry`"));
        }
        for name in names {
            self.config.environment(name)?;
        }
        let all = self.config.environments.iter();
        Ok(all.filter(|env| names.is_empty() || names.contains(&env.name)).cloned().collect())
    }

    /// Makes an environment for a stack that is named on the command line. It has the settings of a
    /// configured environment with that stack, if there is one.
    pub fn ad_hoc(&self, stack: &RepoPath, engine: Option<EngineKind>) -> Result<Environment> {
        let similar =
            self.config.environments.iter().find(|env| env.stack == *stack && !env.is_entry());
        let settings = similar.map(|env| env.settings.clone()).unwrap_or_default();
        let settings = EnvironmentSettings {
            stack: stack.relative_to(&self.config.home()),
            engine: engine.unwrap_or(settings.engine),
            revision: None,
            manifests: None,
            ..settings
        };
        let name = stack::environment_name(stack);
        Ok(Environment { location: None, ..self.config.define(&name, &settings)? })
    }

    /// Returns the engine of an environment that has this stack, or else the one to assume.
    pub fn likely_engine(&self, stack: &RepoPath) -> EngineKind {
        let configured = self.config.environments.iter().find(|env| env.stack == *stack);
        configured.map_or(EngineKind::ASSUMED, |environment| environment.engine)
    }

    /// Returns what the last `generate` recorded.
    pub fn locked(&self, environment: &Environment) -> Option<&LockedEnvironment> {
        if environment.is_entry() {
            return None;
        }
        if environment.is_configured() {
            return self.lock.environments.get(self.locked_name(environment)?);
        }
        self.lock.environments.values().find(|entry| entry.stack == environment.stack)
    }

    /// Finds the environment's name in the lock. It was renamed if it is new, and one of the same stack
    /// or output is no longer configured.
    pub fn locked_name(&self, environment: &Environment) -> Option<&String> {
        let locked = &self.lock.environments;
        if let Some((name, _)) = locked.get_key_value(&environment.name) {
            return Some(name);
        }
        let configured = &self.config.settings.environments;
        let mut dropped = locked.iter().filter(|(name, old)| {
            !configured.contains_key(*name) && may_be_renamed(old, environment)
        });
        let (name, old) = dropped.next()?;
        let added = self.config.environments.iter().filter(|new| !locked.contains_key(&new.name));
        let claims = added.filter(|new| may_be_renamed(old, new)).count();
        (claims == 1 && dropped.next().is_none()).then_some(name)
    }

    /// Reads the environment's units and their names, at its revision. Renders nothing.
    pub fn layout(&self, environment: &Environment) -> Result<Layout> {
        self.layout_in(&**self.renderer_of(environment)?.tree(), environment)
    }

    /// Like [`Self::layout`], from any tree.
    pub fn layout_in(&self, tree: &dyn Tree, environment: &Environment) -> Result<Layout> {
        let none = BTreeMap::new();
        let locked = self.locked(environment).map_or(&none, |locked| &locked.units);
        Layout::read(tree, &self.config, environment, locked)
    }

    /// Returns the URL that the engines read this repository from.
    pub fn repository(&self) -> Option<String> {
        let known = self.config.settings.repository.clone().or(self.lock.repository.clone());
        known.or_else(|| {
            // A query can hold a token, and no engine needs one to find a repository.
            let origin = without_credentials(&self.repo.as_ref()?.remote_url("origin")?);
            origin.split('?').next().map(str::to_owned)
        })
    }
}

fn may_be_renamed(old: &LockedEnvironment, new: &Environment) -> bool {
    new.stack == old.stack || new.output == old.output
}

fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| {
        Diagnostic::error(format!("cannot open `{}`: {error}", with_slashes(path)))
            .fix("correct the path")
    })
}

fn inside(root: &Path, path: &Path) -> Result<RepoPath> {
    let rest = path.strip_prefix(root).ok();
    rest.and_then(|rest| RepoPath::new(&with_slashes(rest))).ok_or_else(|| outside(path))
}

fn outside(path: &Path) -> Diagnostic {
    Diagnostic::error(format!("`{}` is outside the repository", with_slashes(path)))
        .fix("give a path inside it, or start in another repository with `-C`")
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
