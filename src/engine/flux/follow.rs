//! What a hand-written Kustomization applies (internal/controller/kustomization_controller.go,
//! `reconcile`).

use serde_json::json;

use super::artifact::SourceIgnore;
use super::{read, release, resource_set, sources};
use crate::config::EngineKind;
use crate::diagnostic::Result;
use crate::engine::ReadContext;
use crate::engine::follow::{Checkout, Followed, Kustomize, Part, Site, id_of, path_leaves_source};
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::lock::handover::KUSTOMIZATION;
use crate::model::{BuildEdits, Deployer, DeployerId};
use crate::tree::{Item, RepoPath, Tree};
use crate::yaml::Node;

/// Which files a source leaves out of its artifact. The default leaves none out.
#[derive(Default)]
pub struct Ignored {
    /// Its `spec.ignore`. `None` if not even the `.sourceignore` files count.
    patterns: Option<String>,
    /// The folders of its `spec.sparseCheckout`.
    sparse: Vec<RepoPath>,
}

impl Ignored {
    /// Reads a source's `spec`.
    pub fn of(spec: &Node) -> Self {
        Self {
            patterns: Some(spec["ignore"].text().unwrap_or_default().to_owned()),
            sparse: spec["sparseCheckout"].texts().filter_map(RepoPath::new).collect(),
        }
    }

    /// Returns a test of whether a file of `tree` is in the artifact.
    pub fn keeps<'a>(&'a self, tree: &'a dyn Tree) -> impl FnMut(&RepoPath) -> bool {
        let mut ignore = self.patterns.as_ref().map(|patterns| SourceIgnore::new(tree, patterns));
        move |file| {
            (self.sparse.is_empty() || self.sparse.iter().any(|folder| file.is_within(folder)))
                && ignore.as_mut().is_none_or(|ignore| ignore.pattern(file).is_none())
        }
    }
}

/// Whether the object is a Kustomization or a ResourceSet.
pub fn is_deployer(object: &Object) -> bool {
    object.is(KUSTOMIZATION.group, KUSTOMIZATION.name) || resource_set::is_resource_set(object)
}

/// Follows a Kustomization, a ResourceSet or a HelmRelease.
pub fn object(object: &Object, site: &dyn Site) -> Followed {
    if release::is_release(object) {
        return release::follow(object, site);
    }
    if resource_set::is_resource_set(object) {
        return resource_set::follow(object, site);
    }
    let context = ReadContext { sources: &[], is_tag: &|_| false };
    let mut json = json!(object.node);
    // The source is opened below, and says for itself what the path holds.
    crate::k8s::json::remove(&mut json, &["metadata", "annotations", super::FOLDER]);
    if let Some(path) = json.pointer_mut("/spec/path") {
        *path = clamped(path.as_str().unwrap_or_default()).into();
    }
    let Some(mut deployer) = read::kustomization(&json, &context) else {
        let deployer =
            Deployer { id: id_of(object), engine: EngineKind::Flux, ..Deployer::default() };
        return Followed::new(deployer, vec![Err(path_leaves_source())]);
    };
    // A kubeconfig is in the Kustomization's namespace, and hubs give each cluster one of the same name.
    let clusters = &mut deployer.destination.clusters;
    *clusters = clusters.iter().map(|name| format!("{}/{name}", object.namespace())).collect();
    let (spec, source) = (&object.node["spec"], &mut deployer.source);
    source.opaque = None;
    if let Some(substitution) = &mut source.edits.substitution {
        substitution.given.clone_from(&site.environment().settings.variables);
    }
    let opened = sources::open(&spec["sourceRef"], object.namespace(), site);
    // A source that is read at its own revision shows what a new one changes.
    let mut unresolved = Vec::new();
    if !opened.as_ref().is_ok_and(|(checkout, _)| checkout.origin.revision.is_some())
        && let Some(source) = sources::find(&spec["sourceRef"], object.namespace(), site)
    {
        unresolved.extend(["url", "ref"].map(|key| source.node["spec"][key].clone()));
    }
    let (part, unread) = match opened {
        Err(unknown) if source.path.is_root() => (Err(unknown), Vec::new()),
        // The source may be an artifact or a mirror of this repository.
        Err(unknown) => (Err(unknown), vec![source.path.clone()]),
        Ok((checkout, ignored)) => {
            source.origin = checkout.origin.clone();
            match checkout.locate(&source.path) {
                Err(unknown) => (Err(unknown), vec![RepoPath::root()]),
                Ok(path) => {
                    source.path = path;
                    (folder(checkout, &source.path, source.edits.clone(), ignored), Vec::new())
                }
            }
        }
    };
    let depends_on = depends_on(object);
    let mut checks = spec["healthChecks"].items().iter();
    let waits_for_children = spec["wait"].is_true()
        || checks.any(|check| check["kind"].text() == Some(KUSTOMIZATION.name));
    let followed = Followed::new(deployer, vec![part]);
    Followed { depends_on, waits_for_children, unread, unresolved, ..followed }
}

/// Reads a `dependsOn`, which names objects of the same kind.
pub fn depends_on(object: &Object) -> Vec<DeployerId> {
    let mut ids = Vec::new();
    for need in object.node["spec"]["dependsOn"].items() {
        let namespace = need["namespace"].text().unwrap_or(object.namespace()).to_owned();
        let name = need["name"].text().unwrap_or_default().to_owned();
        ids.push(DeployerId { namespace, name, ..id_of(object) });
    }
    ids
}

/// Resolves a path's `..` as Flux does, which never climbs above the source's root.
pub fn clamped(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        if segment == ".." {
            kept.pop();
        } else {
            kept.push(segment);
        }
    }
    kept.join("/")
}

/// Returns the branch of the Kustomization's GitRepository, or else of the bootstrap's.
pub fn branch(object: Option<&Object>, site: &dyn Site) -> Option<String> {
    let bootstrap = Node::from(&json!({"kind": "GitRepository", "name": sources::BOOTSTRAP}));
    let source = match object {
        Some(object) => sources::find(&object.node["spec"]["sourceRef"], object.namespace(), site),
        None => sources::find(&bootstrap, sources::BOOTSTRAP, site),
    }?;
    let reference = &source.node["spec"]["ref"];
    let named = reference["name"].text().and_then(|name| name.strip_prefix("refs/heads/"));
    named.or(reference["branch"].text()).map(str::to_owned)
}

/// Works out how Flux builds a folder.
pub fn folder(
    checkout: Checkout,
    path: &RepoPath,
    edits: BuildEdits,
    ignored: Ignored,
) -> Result<Part> {
    let tree = &**checkout.tree();
    if !matches!(tree.resolve(path)?, Some((_, Item::Folder))) {
        return Ok(Part::Missing(path.clone()));
    }
    let mut is_kept = ignored.keeps(tree);
    let scanned =
        (!has_kustomization(tree, path, &mut is_kept)).then(|| scan(tree, path, &mut is_kept));
    // An artifact has no folder all of whose files are left out.
    if scanned.as_ref().is_some_and(Vec::is_empty) {
        let files = tree.files_below(path);
        if !files.is_empty() && !files.iter().any(&mut is_kept) {
            return Ok(Part::Missing(path.clone()));
        }
    }
    drop(is_kept);
    let path = path.clone();
    Ok(Part::Kustomize(Box::new(Kustomize { checkout, path, edits, scanned, is_lenient: true })))
}

fn has_kustomization(
    tree: &dyn Tree,
    folder: &RepoPath,
    is_kept: &mut dyn FnMut(&RepoPath) -> bool,
) -> bool {
    let mut files = Kustomization::FILE_NAMES.iter().map(|name| folder.child(name));
    files.any(|file| tree.item(&file).is_some() && is_kept(&file))
}

/// Lists the YAML files below a folder, but a folder that has a kustomization in place of its files
/// (pkg kustomize/kustomize_generator.go, `scanManifests`).
fn scan(
    tree: &dyn Tree,
    folder: &RepoPath,
    is_kept: &mut dyn FnMut(&RepoPath) -> bool,
) -> Vec<RepoPath> {
    let mut found = Vec::new();
    for (path, item) in tree.children(folder) {
        let is_yaml = path.name().ends_with(".yaml") || path.name().ends_with(".yml");
        if item == Item::Folder {
            if has_kustomization(tree, &path, is_kept) {
                found.push(path);
            } else {
                found.extend(scan(tree, &path, is_kept));
            }
        } else if item == Item::File && is_yaml && is_kept(&path) {
            found.push(path);
        }
    }
    found
}
