//! Answers what a controller asks while its object is followed.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::ChartDepth;
use super::kustomize::Builds;
use crate::config::{Environment, Revision};
use crate::diagnostic::{Diagnostic, Result, redact_urls};
use crate::engine;
use crate::engine::follow::{Checkout, Query, Site};
use crate::git::GitUrl;
use crate::k8s::{Object, ObjectId};
use crate::kustomize::{BuildOptions, Renderer};
use crate::model::{Origin, Unit};
use crate::tree::{ForeignTree, RepoPath, Tree};
use crate::workspace::Workspace;

/// The files and the objects that deployers read.
pub(super) struct Sources<'a> {
    pub workspace: &'a Workspace,
    pub environment: &'a Environment,
    pub depth: ChartDepth,
    /// Whether the entry is a chart that has values for each cluster, and none of them is chosen.
    pub lacks_values: bool,
    pub builds: Builds,
    /// The branches that the working tree stands for.
    pub branches: Vec<String>,
    /// This repository's addresses, as [`address`] spells them.
    addresses: Vec<String>,
    pub working_tree: Checkout,
    checkouts: Mutex<HashMap<String, Result<Checkout>>>,
    /// The objects that deployers may ask for, by their cluster and kind.
    objects: HashMap<(String, String), BTreeMap<ObjectId, Object>>,
    /// The first answer to each question, by cluster.
    answers: Mutex<HashMap<(String, Query), Vec<Object>>>,
}

/// The sources as the deployers of one cluster see them.
pub(super) struct OnCluster<'a> {
    pub sources: &'a Sources<'a>,
    pub cluster: &'a str,
}

impl<'a> Sources<'a> {
    pub fn new(workspace: &'a Workspace, environment: &'a Environment, depth: ChartDepth) -> Self {
        let repo = workspace.repo.as_ref();
        let remotes = repo.iter().flat_map(|repo| repo.remote_urls());
        let mut branches = Vec::from_iter(repo.and_then(|repo| repo.home_branch()));
        branches.push(workspace.config.settings.branch.clone());
        let renderer = Arc::new(renderer(workspace, Arc::clone(workspace.tree())));
        Self {
            workspace,
            environment,
            depth,
            lacks_values: environment.is_entry()
                && !engine::cluster_values(&**workspace.tree(), &environment.stack).is_empty(),
            builds: Builds::default(),
            branches,
            addresses: remotes.chain(workspace.repository()).map(|url| address(&url)).collect(),
            working_tree: Checkout { origin: Origin::default(), renderer, top: RepoPath::root() },
            checkouts: Mutex::default(),
            objects: HashMap::new(),
            answers: Mutex::default(),
        }
    }

    /// Takes note of those of a unit's objects that a deployer may read.
    pub fn learn(&mut self, unit: &Unit) {
        for object in &unit.objects {
            if engine::is_input(object) {
                let key = (unit.cluster().to_owned(), object.kind().to_owned());
                self.objects.entry(key).or_default().insert(object.id(), object.clone());
            }
        }
    }

    /// Whether every question would now get the answer that it first got. Forgets the answers.
    pub fn is_settled(&mut self) -> bool {
        let answers = std::mem::take(&mut *lock(&self.answers));
        let is_settled = answers.iter().all(|((cluster, query), first)| {
            let now = self.answer(cluster, query);
            now.iter().map(|object| &object.node).eq(first.iter().map(|object| &object.node))
        });
        if !is_settled {
            // An artifact may have been made from a source that was not known yet.
            lock(&self.checkouts).retain(|_, checkout| checkout.is_ok());
        }
        is_settled
    }

    fn answer(&self, cluster: &str, query: &Query) -> Vec<Object> {
        let kind = match query {
            Query::Named(id) => id.kind.as_str(),
            Query::Kind(kind) => kind,
            Query::LabelledSecrets(_) => "Secret",
        };
        let Some(objects) = self.objects.get(&(cluster.to_owned(), kind.to_owned())) else {
            return Vec::new();
        };
        match query {
            Query::Named(id) => Vec::from_iter(objects.get(id).cloned()),
            Query::Kind(_) => objects.values().cloned().collect(),
            Query::LabelledSecrets(key) => objects
                .values()
                .filter(|secret| !secret.labels()[*key].is_null())
                .cloned()
                .collect(),
        }
    }

    /// Returns the checkout with this key, which is made when it is first asked for.
    fn remember(
        &self,
        key: &str,
        origin: Origin,
        make: &dyn Fn() -> Result<Arc<dyn Tree>>,
    ) -> Result<Checkout> {
        if let Some(known) = lock(&self.checkouts).get(key) {
            return known.clone();
        }
        let made = make().map(|tree| Checkout {
            origin,
            renderer: Arc::new(renderer(self.workspace, tree)),
            top: RepoPath::root(),
        });
        lock(&self.checkouts).entry(key.to_owned()).or_insert(made).clone()
    }
}

impl Site for OnCluster<'_> {
    fn environment(&self) -> &Environment {
        self.sources.environment
    }

    fn find(&self, query: Query) -> Vec<Object> {
        let found = self.sources.answer(self.cluster, &query);
        lock(&self.sources.answers)
            .entry((self.cluster.to_owned(), query))
            .or_insert_with(|| found.clone());
        found
    }

    fn crds(&self, cluster: Option<&str>) -> Vec<Object> {
        let there = OnCluster { sources: self.sources, cluster: cluster.unwrap_or(self.cluster) };
        there.find(Query::Kind("CustomResourceDefinition"))
    }

    fn commit(&self, checkout: &Checkout) -> Option<String> {
        match (&checkout.origin.repository, &checkout.origin.revision) {
            (_, Some(Revision::Commit(hash))) => Some(hash.clone()),
            (None, revision) => {
                let name = revision.as_ref().map_or("HEAD", Revision::name);
                Some(self.sources.workspace.repo.as_ref()?.commit(name)?.to_string())
            }
            (Some(_), _) => None,
        }
    }

    fn working_tree(&self) -> Checkout {
        self.sources.working_tree.clone()
    }

    fn alias(&self, given: &str) -> Option<Checkout> {
        let mut aliases = self.environment().settings.sources.iter();
        let (_, folder) = aliases.find(|(alias, _)| address(alias) == address(given))?;
        Some(Checkout { top: self.environment().home.join(folder)?, ..self.working_tree() })
    }

    fn checkout(&self, url: &str, revision: Option<&Revision>) -> Result<Checkout> {
        let Sources { workspace, branches, addresses, .. } = self.sources;
        let name = revision.map_or("HEAD", Revision::name);
        let is_own = addresses.contains(&address(url));
        let is_followed = match revision {
            Some(Revision::Branch(name)) => branches.contains(name),
            other => other.is_none(),
        };
        if is_own && is_followed {
            return Ok(self.working_tree());
        }
        if url.is_empty() || format!("{url}{name}").contains(['{', '*']) {
            return Err(Diagnostic::warning(format!("`{url}` at `{name}` is not a single commit"))
                .fix(
                    "if it holds a variable, give its value under the environment's `variables`",
                ));
        }
        let origin = Origin {
            repository: (!is_own).then(|| url.to_owned()),
            revision: Some(revision.cloned().unwrap_or(Revision::Branch(name.to_owned()))),
        };
        self.sources.remember(&format!("{url} {name}"), origin.clone(), &|| {
            let files = workspace
                .renderer_at(&origin)
                .map_err(|error| unread(url, name, is_own, &error))?;
            let (url, revision) = (redact_urls(url), name.to_owned());
            Ok(Arc::new(ForeignTree { files: Arc::clone(files.tree()), url, revision }))
        })
    }

    fn artifact(&self, key: &str, make: &dyn Fn() -> Result<Arc<dyn Tree>>) -> Result<Checkout> {
        self.sources.remember(key, Origin::default(), make)
    }

    fn is_tag(&self, name: &str) -> bool {
        !self.sources.branches.iter().any(|branch| branch == name)
            && self.sources.workspace.is_tag(name)
    }
}

fn unread(url: &str, revision: &str, is_own: bool, cause: &Diagnostic) -> Diagnostic {
    let warning =
        Diagnostic::warning(format!("`{url}` at `{revision}` is not read")).note(&cause.message);
    match cause.fix.as_deref().unwrap_or("fetch it") {
        fix if is_own => warning.fix(fix),
        fix => warning.fix(format!(
            "{fix}; if it is this repository, list it under the environment's `sources`"
        )),
    }
}

/// Flux lets a kustomization read any file of its source, and Argo CD can be told to.
fn renderer(workspace: &Workspace, tree: Arc<dyn Tree>) -> Renderer {
    let options = workspace.renderer.options().clone();
    Renderer::new(tree, BuildOptions { unrestricted_loading: true, ..options })
}

/// Spells a repository's host and path in the same way for any scheme, user, port and case.
fn address(url: &str) -> String {
    let address = GitUrl::new(url).address().to_lowercase();
    let (host, path) = address.split_once('/').unwrap_or((&address, ""));
    let host = host.rsplit_once(':').map_or(host, |(host, _port)| host);
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git"))
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
