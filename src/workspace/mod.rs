//! A repository at one moment, with its settings: where every command starts.

mod known_units;
mod resolve;
mod revisions;

pub use resolve::Resolved;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::config::{Config, EngineKind, Environment, EnvironmentSettings, LoadRestrictor};
use crate::diagnostic::{Diagnostic, Result, without_credentials};
use crate::git::Repo;
use crate::kustomize::{BuildOptions, Renderer};
use crate::lock::{Lock, LockedEnvironment};
use crate::stack::{self, Layout, Origin};
use crate::tree::{DiskTree, RepoPath, Tree};

pub struct Workspace {
    /// The top of the git work tree; with no git, the configuration's folder or the current one.
    pub root: PathBuf,
    /// Where the command was started.
    pub current: RepoPath,
    pub repo: Option<Repo>,
    pub config: Config,
    pub lock: Lock,
    pub renderer: Arc<Renderer>,
    /// As the command line gave them, before the `build:` settings.
    options: BuildOptions,
    pinned: Mutex<BTreeMap<Origin, Arc<Renderer>>>,
}

impl Workspace {
    /// With no `config_file`, looks for one in `folder` and above it.
    pub fn open(folder: &Path, config_file: Option<&Path>, options: BuildOptions) -> Result<Self> {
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
        let (current, tree) = (inside(&root, &folder)?, Arc::new(DiskTree::new(&root)));
        Self::read(root, current, repo, tree, &config_path, options)
    }

    /// The same repository as another tree has it, with that tree's settings and lock.
    pub fn with_tree(&self, tree: Arc<dyn Tree>) -> Result<Self> {
        let (root, current, repo) = (self.root.clone(), self.current.clone(), self.repo.clone());
        Self::read(root, current, repo, tree, &self.config.path, self.options.clone())
    }

    fn read(
        root: PathBuf,
        current: RepoPath,
        repo: Option<Repo>,
        tree: Arc<dyn Tree>,
        config_path: &RepoPath,
        options: BuildOptions,
    ) -> Result<Self> {
        let config = Config::load(&*tree, config_path)?;
        let lock = Lock::load(&*tree, &config.lock_path())?;
        let renderer = Arc::new(Renderer::new(tree, build_options(&options, &config)));
        Ok(Self { root, current, repo, config, lock, renderer, options, pinned: Mutex::default() })
    }

    pub fn tree(&self) -> &Arc<dyn Tree> {
        self.renderer.tree()
    }

    pub fn is_offline(&self) -> bool {
        self.options.offline
    }

    /// A path from the command line, from the repository's root.
    pub fn path(&self, given: &Path) -> Result<RepoPath> {
        if given.is_absolute() {
            return inside(&self.root, &real_path(given).unwrap_or_else(|_| given.to_owned()));
        }
        self.current.join(&with_slashes(given)).ok_or_else(|| outside(given))
    }

    /// The environments with these names; all of them if none is named.
    pub fn environments(&self, names: &[String]) -> Result<Vec<Environment>> {
        if self.config.environments.is_empty() && names.is_empty() {
            return Err(Diagnostic::error("no environment is configured")
                .fix("run `stackbridge init`, or name a folder with `--stack`"));
        }
        for name in names {
            self.config.environment(name)?;
        }
        let is_named = |one: &&Environment| names.is_empty() || names.contains(&one.name);
        Ok(self.config.environments.iter().filter(is_named).cloned().collect())
    }

    /// An environment for a stack that is named on the command line. It has the settings of a
    /// configured environment with that stack, if there is one.
    pub fn ad_hoc(&self, stack: &RepoPath, engine: Option<EngineKind>) -> Result<Environment> {
        let similar = self.config.environments.iter().find(|one| one.stack == *stack);
        let settings = similar.map(|one| one.settings.clone()).unwrap_or_default();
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

    /// What the last `generate` recorded.
    pub fn locked(&self, environment: &Environment) -> Option<&LockedEnvironment> {
        match environment.location {
            Some(_) => self.lock.environments.get(self.locked_name(environment)?),
            None => self.lock.environments.values().find(|one| one.stack == environment.stack),
        }
    }

    /// The environment's name in the lock. It was renamed if it is new, and one of the same stack
    /// or output is no longer configured.
    pub fn locked_name(&self, environment: &Environment) -> Option<&String> {
        let locked = &self.lock.environments;
        if let Some((name, _)) = locked.get_key_value(&environment.name) {
            return Some(name);
        }
        let is_like = |new: &Environment, old: &LockedEnvironment| {
            !locked.contains_key(&new.name) && (new.stack == old.stack || new.output == old.output)
        };
        let is_dropped = |name: &String| !self.config.settings.environments.contains_key(name);
        let mut dropped =
            locked.iter().filter(|(n, old)| is_dropped(n) && is_like(environment, old));
        let (name, old) = dropped.next()?;
        let claims = self.config.environments.iter().filter(|new| is_like(new, old)).count();
        (claims == 1 && dropped.next().is_none()).then_some(name)
    }

    /// The environment's units and their names, at its revision. Renders nothing.
    pub fn layout(&self, environment: &Environment) -> Result<Layout> {
        self.layout_in(&**self.renderer_of(environment)?.tree(), environment)
    }

    pub fn layout_in(&self, tree: &dyn Tree, environment: &Environment) -> Result<Layout> {
        let none = BTreeMap::new();
        let locked = self.locked(environment).map_or(&none, |locked| &locked.units);
        Layout::read(tree, &self.config, environment, locked)
    }

    /// The URL that the engines read this repository from.
    pub fn repository(&self) -> Option<String> {
        let origin = || Some(without_credentials(&self.repo.as_ref()?.remote_url("origin")?));
        self.config.settings.repository.clone().or(self.lock.repository.clone()).or_else(origin)
    }
}

fn build_options(given: &BuildOptions, config: &Config) -> BuildOptions {
    let build = &config.settings.build;
    BuildOptions {
        enable_helm: given.enable_helm || build.enable_helm,
        unrestricted_loading: build.load_restrictor == LoadRestrictor::None,
        ..given.clone()
    }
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
