//! What a hand-written Kustomization applies (internal/controller/kustomization_controller.go,
//! `reconcile`).

use serde_json::json;

use super::artifact::SourceIgnore;
use super::{read, resource_set, sources};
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

/// Which files a source leaves out of its artifact.
pub enum Ignored {
    /// Those of the `.sourceignore` files, and of these patterns.
    Patterns(String),
    /// None: they were left out when the files were copied.
    Nothing,
}

impl Ignored {
    /// Returns a test of whether a file of `tree` is in the artifact.
    pub fn keeps<'a>(&self, tree: &'a dyn Tree) -> impl FnMut(&RepoPath) -> bool + use<'a> {
        let mut ignore = match self {
            Self::Patterns(patterns) => Some(SourceIgnore::new(tree, patterns)),
            Self::Nothing => None,
        };
        move |file| ignore.as_mut().is_none_or(|ignore| ignore.pattern(file).is_none())
    }
}

/// Whether the object is a Kustomization or a ResourceSet.
pub fn is_deployer(object: &Object) -> bool {
    object.is(KUSTOMIZATION.group, KUSTOMIZATION.name) || resource_set::is_resource_set(object)
}

/// Follows a Kustomization or a ResourceSet.
pub fn object(object: &Object, site: &dyn Site) -> Followed {
    if resource_set::is_resource_set(object) {
        return resource_set::follow(object, site);
    }
    let context = ReadContext { sources: &[], is_tag: &|_| false };
    let Some(mut deployer) = read::kustomization(&json!(object.node), &context) else {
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
    let (part, unread) = match sources::open(&spec["sourceRef"], object.namespace(), site) {
        Err(unknown) => (Err(unknown), Vec::new()),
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
    let mut depends_on = Vec::new();
    for need in spec["dependsOn"].items() {
        let namespace = need["namespace"].text().unwrap_or(object.namespace()).to_owned();
        let name = need["name"].text().unwrap_or_default().to_owned();
        depends_on.push(DeployerId { namespace, name, ..deployer.id.clone() });
    }
    let mut checks = spec["healthChecks"].items().iter();
    let waits_for_children = spec["wait"].is_true()
        || checks.any(|check| check["kind"].text() == Some(KUSTOMIZATION.name));
    Followed { deployer, depends_on, waits_for_children, parts: vec![part], unread }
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
    let has_file =
        Kustomization::FILE_NAMES.iter().any(|name| tree.item(&path.child(name)).is_some());
    let scanned = (!has_file).then(|| scan(tree, path, &mut ignored.keeps(tree)));
    Ok(Part::Kustomize(Box::new(Kustomize { checkout, path: path.clone(), edits, scanned })))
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
            let mut files = Kustomization::FILE_NAMES.iter().map(|name| path.child(name));
            if files.any(|file| tree.item(&file) == Some(Item::File) && is_kept(&file)) {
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
