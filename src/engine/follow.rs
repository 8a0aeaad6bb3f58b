//! What a controller is told, and what it answers, when a hand-written object is followed.
//!
//! An error of the severity `Error` means that the engine would fail too. A `Warning` means that
//! something cannot be known here, and a `Note` that this is a chart.

use std::sync::Arc;

use crate::config::{Environment, Fields, KubernetesVersion, Revision};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::helm::{Capabilities, ChartSource, Dependencies, Request};
use crate::k8s::{Object, ObjectId};
use crate::kustomize::{Renderer, is_remote};
use crate::model::{BuildEdits, Deployer, DeployerId, Origin, Release};
use crate::tree::{RepoPath, Tree};
use crate::yaml::Node;

/// The cluster that a deployer lives on, and the repositories that it can reach.
pub trait Site: Sync {
    fn environment(&self) -> &Environment;

    /// Finds objects that git puts on the cluster.
    fn find(&self, query: Query) -> Vec<Object>;

    /// Finds the CRDs that git puts on this cluster, or on another that a deployer here deploys to.
    fn crds(&self, cluster: Option<&str>) -> Vec<Object>;

    /// Returns the hash of a checkout's commit, if that is known. `HEAD` stands for the working tree.
    fn commit(&self, checkout: &Checkout) -> Option<String>;

    /// Returns the working tree.
    fn working_tree(&self) -> Checkout;

    /// Returns the working tree, if the configuration lists this address under `sources`.
    fn alias(&self, address: &str) -> Option<Checkout>;

    /// Opens a git repository, which may be this one. With no `revision`, at its default branch.
    fn checkout(&self, url: &str, revision: Option<&Revision>) -> Result<Checkout>;

    /// Returns files that are made from others. Those with the same `key` are made once.
    fn artifact(&self, key: &str, make: &dyn Fn() -> Result<Arc<dyn Tree>>) -> Result<Checkout>;

    /// Whether this clone has a tag of that name.
    fn is_tag(&self, name: &str) -> bool;
}

/// Which objects to find.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    Named(ObjectId),
    Kind(&'static str),
    /// The Secrets that have a label with this key.
    LabelledSecrets(&'static str),
}

/// Files that a deployer reads.
#[derive(Clone)]
pub struct Checkout {
    pub origin: Origin,
    pub renderer: Arc<Renderer>,
    /// The folder that the deployer's paths start from.
    pub top: RepoPath,
}

/// A hand-written deployer, and what it applies.
pub struct Followed {
    pub deployer: Deployer,
    pub depends_on: Vec<DeployerId>,
    pub waits_for_children: bool,
    /// One for each of its sources or generators.
    pub parts: Vec<Result<Part>>,
    /// The files and folders of the working tree that its unknown parts may read.
    pub unread: Vec<RepoPath>,
    /// See [`crate::model::Wiring::unresolved`].
    pub unresolved: Vec<Node>,
    pub release: Option<Release>,
}

/// Where some of a deployer's objects come from.
pub enum Part {
    Kustomize(Box<Kustomize>),
    Chart(Box<ChartRun>),
    /// Objects that need no build.
    Objects {
        objects: Vec<Object>,
        /// The files of this repository that they come from.
        files: Vec<RepoPath>,
    },
    /// This path does not exist.
    Missing(RepoPath),
}

/// A run of kustomize.
pub struct Kustomize {
    pub checkout: Checkout,
    pub path: RepoPath,
    pub edits: BuildEdits,
    /// What the engine lists for a folder that has no kustomization file.
    pub scanned: Option<Vec<RepoPath>>,
    /// Whether the engine drops that file's unknown keys, and lets it list nothing.
    pub is_lenient: bool,
}

/// A run of helm.
#[derive(Clone)]
pub struct ChartRun {
    pub request: Request,
    /// The files that values are read from, besides the deployer's own.
    pub values_files: Vec<Arc<Source>>,
    pub post_render: PostRender,
}

/// What is done to a chart's objects before they are installed. Its `crds/` are left as they are.
#[derive(Clone, Default)]
pub struct PostRender {
    /// The fields of one kustomization after another.
    pub kustomizations: Vec<Fields>,
    /// The `labels` and `annotations` that each object then gets.
    pub common_metadata: Fields,
    pub includes_hooks: bool,
}

impl From<ChartRun> for Part {
    fn from(run: ChartRun) -> Self {
        Self::Chart(Box::new(run))
    }
}

/// Returns what an engine tells a chart of the environment's cluster, which has these CRDs.
pub fn capabilities<'a>(
    environment: &Environment,
    crds: impl IntoIterator<Item = &'a Object>,
) -> Capabilities {
    let settings = &environment.settings;
    let mut capabilities = Capabilities {
        kube_version: Some(format!("{}.0", settings.kubernetes_version)),
        is_version_assumed: settings.kubernetes_version == KubernetesVersion::default(),
        groups: environment.provided().api_groups,
        ..Capabilities::built_in()
    };
    for unit in environment.units.values() {
        capabilities.groups.extend_from_slice(&unit.provides.api_groups);
    }
    for crd in crds {
        capabilities.add_crd(crd);
    }
    capabilities
}

impl Checkout {
    pub fn tree(&self) -> &Arc<dyn Tree> {
        self.renderer.tree()
    }

    /// Names the chart at a path of these files.
    pub fn chart(&self, path: RepoPath, dependencies: Dependencies) -> ChartSource {
        ChartSource::Folder { tree: Arc::clone(self.tree()), path, dependencies }
    }

    /// Finds a deployer's `path` in the files. One that holds a variable is not known.
    pub fn locate(&self, path: &RepoPath) -> Result<RepoPath> {
        if path.as_str().contains("${") {
            return Err(Diagnostic::warning(format!(
                "the path `{path}` holds a variable with no known value"
            ))
            .fix("give its value under the environment's `variables`"));
        }
        Ok(self.top.join(path.as_str()).unwrap_or_default())
    }
}

impl Followed {
    /// Starts with a deployer that has these parts, and waits for nothing.
    pub fn new(deployer: Deployer, parts: Vec<Result<Part>>) -> Self {
        Self {
            deployer,
            depends_on: Vec::new(),
            waits_for_children: false,
            parts,
            unread: Vec::new(),
            unresolved: Vec::new(),
            release: None,
        }
    }
}

/// Returns the path that a checkout's file has in this repository, if it is from there.
pub fn in_repository(tree: &dyn Tree, file: &RepoPath) -> Option<RepoPath> {
    RepoPath::new(Some(&tree.name_of(file)).filter(|name| !is_remote(name))?)
}

/// Returns the identity that an engine's object has as a deployer.
pub(super) fn id_of(object: &Object) -> DeployerId {
    let [kind, namespace, name] =
        [object.kind(), object.namespace(), object.name()].map(str::to_owned);
    DeployerId { kind, namespace, name, ..DeployerId::default() }
}

/// Returns the error for a deployer whose path climbs out of its source.
pub(super) fn path_leaves_source() -> Diagnostic {
    Diagnostic::error("the path leaves its source").fix("write the path from the source's root")
}
