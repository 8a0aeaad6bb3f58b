//! The deployer that is taken to apply an entry, whose own object need not be in git.

use super::argo::directory::{self, Selection};
use super::flux::follow::{Ignored, folder};
use super::follow::{Followed, Part, Site};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::model::{BuildEdits, Deployer, DeployerId, SyncPolicy, UnitSource};
use crate::tree::{Item, RepoPath};
use crate::yaml::Node;

/// Works out what the entry holds. `build` gives a part's objects, by which the engine is told.
pub fn root(site: &dyn Site, build: &dyn Fn(&Part) -> Vec<Object>) -> Followed {
    let (name, entry) = (&site.environment().name, &site.environment().stack);
    let part = part(site, entry);
    let objects = part.as_ref().map(build).unwrap_or_default();
    let is_argo = are_for_argo(&objects);
    // Its spec is not known, so it is taken to prune, and to be able to decrypt.
    let edits = BuildEdits { decrypts: !is_argo, ..BuildEdits::default() };
    let deployer = Deployer {
        id: DeployerId { kind: "Entry".to_owned(), name: name.clone(), ..DeployerId::default() },
        engine: if is_argo { EngineKind::ArgoAppOfApps } else { EngineKind::Flux },
        source: UnitSource { path: entry.clone(), edits, ..UnitSource::default() },
        policy: SyncPolicy::pruning(),
        ..Deployer::default()
    };
    Followed { unread: vec![RepoPath::root()], ..Followed::new(deployer, vec![part]) }
}

fn part(site: &dyn Site, entry: &RepoPath) -> Result<Part> {
    let checkout = site.working_tree();
    let tree = &**checkout.tree();
    if matches!(tree.resolve(entry)?, Some((_, Item::File))) {
        let objects = directory::objects_in(tree, entry)?;
        return Ok(Part::Objects { objects, files: vec![entry.clone()] });
    }
    // The engine is not known yet, so Flux's patterns do not hide the entry's kustomization.
    let mut ignored = Ignored::default();
    if Kustomization::load(tree, entry)?.is_none() {
        ignored = Ignored::of(Node::null());
        if tree.item(&entry.child("Chart.yaml")).is_some() {
            return Err(Diagnostic::warning(format!(
                "the entry `{entry}` is a Helm chart, and charts are not read"
            ))
            .fix("render it with `helm template`, and give the result as the entry"));
        }
        // Argo CD passes over files that would fail a Kustomization.
        if let Ok(Part::Objects { objects, files }) =
            directory::read(tree, entry, &Selection::everything())
            && are_for_argo(&objects)
        {
            return Ok(without_children(entry, objects, files));
        }
    }
    folder(checkout.clone(), entry, BuildEdits::default(), ignored)
}

/// Leaves out each subfolder that an Application of the entry applies, as a root does its children.
fn without_children(entry: &RepoPath, mut objects: Vec<Object>, mut files: Vec<RepoPath>) -> Part {
    let mut applied = Vec::new();
    for object in objects.iter().filter(|object| super::is_deployer(object)) {
        let path = object.node["spec"]["source"]["path"].text().and_then(RepoPath::new);
        applied
            .extend(path.filter(|path| path.is_within(entry) && !file_of(object).is_within(path)));
    }
    let is_own = |file: &RepoPath| !applied.iter().any(|folder| file.is_within(folder));
    objects.retain(|object| is_own(&file_of(object)));
    files.retain(is_own);
    Part::Objects { objects, files }
}

fn file_of(object: &Object) -> RepoPath {
    object.origin.as_ref().and_then(|at| RepoPath::new(&at.file())).unwrap_or_default()
}

/// Whether there is an Application or a set among the objects, and nothing of Flux's.
fn are_for_argo(objects: &[Object]) -> bool {
    objects.iter().any(|object| object.group() == "argoproj.io" && super::is_deployer(object))
        && !objects.iter().any(|object| object.group().ends_with(".toolkit.fluxcd.io"))
}
