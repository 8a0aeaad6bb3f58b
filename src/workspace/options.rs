//! How a workspace builds: what the command line says, and the `build:` settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{inside, real_path};
use crate::config::{Config, LoadRestrictor};
use crate::diagnostic::Result;
use crate::helm::{self, Charts, Helm};
use crate::kustomize::{BuildOptions, Renderer};
use crate::tree::{DiskTree, RepoPath, Tree};

const DEFAULT_HELM_TIMEOUT: Duration = Duration::from_secs(120);

/// What the command line says.
#[derive(Default)]
pub struct Options {
    pub build: BuildOptions,
    pub chart_folder: Option<PathBuf>,
    pub progress: Option<Box<dyn helm::Progress>>,
}

/// Makes the renderer for each version of the repository. All of them share one helm.
#[derive(Clone)]
pub(super) struct Renderers {
    given: BuildOptions,
    chart_folder: Option<PathBuf>,
    helm: Arc<Helm>,
    root: PathBuf,
}

impl Renderers {
    /// The command was started in `folder`, in a repository at `root` that now has this `config`.
    pub fn new(options: Options, folder: &Path, root: &Path, config: &Config) -> Result<Self> {
        let Options { build, chart_folder, progress } = options;
        let limit = config.settings.build.helm_timeout.as_ref().map(|limit| limit.length());
        let helm = Helm::new(helm::Settings {
            offline: build.offline,
            mirrors: config.settings.all_mirrors(),
            time_limit: Some(limit.unwrap_or(DEFAULT_HELM_TIMEOUT)),
            progress,
        });
        let chart_folder = chart_folder.map(|given| real_path(&folder.join(given))).transpose()?;
        Ok(Self { given: build, chart_folder, helm: Arc::new(helm), root: root.to_owned() })
    }

    /// Makes the renderer for a version that has these files and this configuration.
    pub fn of(&self, tree: Arc<dyn Tree>, config: &Config) -> Arc<Renderer> {
        let build = &config.settings.build;
        let options = BuildOptions {
            enable_helm: self.given.enable_helm || build.enable_helm,
            unrestricted_loading: build.load_restrictor == LoadRestrictor::None,
            charts: Arc::new(self.charts(&tree, config)),
            ..self.given.clone()
        };
        Arc::new(Renderer::new(tree, options))
    }

    /// A folder in the repository is read as this version has it, so that a chart which a change
    /// replaces is still found. It is read from the disk too, since git may ignore it.
    fn charts(&self, tree: &Arc<dyn Tree>, config: &Config) -> Charts {
        let written = config.settings.build.chart_folder.as_ref();
        let configured = written.map(|folder| {
            let inner = config.home().join(folder).map(|path| path.under(&self.root));
            inner.unwrap_or_else(|| config.home().under(&self.root).join(folder))
        });
        let mut folders = Vec::new();
        for folder in self.chart_folder.iter().chain(&configured) {
            folders.extend(inside(&self.root, folder).map(|path| (Arc::clone(tree), path)));
            folders.push((Arc::new(DiskTree::new(folder)), RepoPath::root()));
        }
        let is_absent = configured.is_some_and(|folder| !folder.is_dir());
        Charts::new(Arc::clone(&self.helm), folders, written.filter(|_| is_absent).cloned())
    }
}
