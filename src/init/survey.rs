//! One pass over a repository: its kustomizations, and its Flux and Argo CD objects.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::k8s::Object;
use crate::kustomize::{Kustomization, is_remote};
use crate::stack::generated;
use crate::tree::{Item, RepoPath, Tree};
use crate::workspace::Workspace;
use crate::yaml;

const ENGINE_GROUPS: [&str; 3] =
    ["kustomize.toolkit.fluxcd.io/", "source.toolkit.fluxcd.io/", "argoproj.io/v1alpha1"];

pub struct Survey<'a> {
    pub tree: &'a dyn Tree,
    /// By folder. Components are left out.
    pub kustomizations: BTreeMap<RepoPath, Listing>,
    /// The folders that some kustomization lists.
    pub listed: BTreeSet<RepoPath>,
    /// Hand-written objects of the engines' API groups, each with its file.
    pub engine_objects: Vec<(RepoPath, Object)>,
    has_yaml: bool,
}

#[derive(Default)]
pub struct Listing {
    pub folders: Vec<RepoPath>,
    pub remotes: usize,
}

impl<'a> Survey<'a> {
    /// Skips what is broken: the stack that needs it will say so.
    pub fn of(workspace: &'a Workspace) -> Self {
        let tree = &**workspace.tree();
        let files = yaml_files(workspace, &workspace.config.home());
        let is_kustomization = |path: &&RepoPath| Kustomization::FILE_NAMES.contains(&path.name());
        let kustomizations: BTreeMap<_, _> = files
            .par_iter()
            .filter(is_kustomization)
            .filter_map(|path| listing(tree, path))
            .collect();
        let listed = kustomizations.values().flat_map(|one| one.folders.iter().cloned()).collect();
        let engine_objects =
            files.par_iter().flat_map_iter(|path| engine_objects(tree, path)).collect();
        Self { tree, kustomizations, listed, engine_objects, has_yaml: !files.is_empty() }
    }

    pub fn is_empty(&self) -> bool {
        !self.has_yaml
    }

    /// The folders that a stack lists, through any nested stacks.
    pub fn entries(&self, stack: &RepoPath) -> BTreeSet<RepoPath> {
        let mut found = BTreeSet::new();
        let mut ahead = vec![stack];
        while let Some(listing) = ahead.pop().map(|folder| self.kustomizations.get(folder)) {
            for folder in listing.iter().flat_map(|listing| &listing.folders) {
                if found.insert(folder.clone()) && crate::stack::is_in_stacks(folder) {
                    ahead.push(folder);
                }
            }
        }
        found.retain(|folder| !crate::stack::is_in_stacks(folder));
        found
    }
}

fn yaml_files(workspace: &Workspace, folder: &RepoPath) -> Vec<RepoPath> {
    let is_ignored = |path| workspace.repo.as_ref().is_some_and(|repo| repo.ignores_folder(path));
    let mut files = Vec::new();
    for (path, item) in &workspace.tree().children(folder) {
        let name = path.name();
        match item {
            _ if name.starts_with('.') => {}
            Item::Folder if !is_ignored(path) => files.extend(yaml_files(workspace, path)),
            Item::File
                if name.ends_with(".yaml") || name.ends_with(".yml") || name == "Kustomization" =>
            {
                files.push(path.clone());
            }
            _ => {}
        }
    }
    files
}

fn listing(tree: &dyn Tree, path: &RepoPath) -> Option<(RepoPath, Listing)> {
    let folder = path.parent();
    let file = Kustomization::load(tree, &folder).ok()??;
    let is_generated = generated::owner(file.source.text.as_bytes()).is_some();
    if is_generated || file.fields["kind"].text() == Some("Component") {
        return None;
    }
    let (remote, local): (Vec<_>, Vec<_>) =
        file.fields["resources"].texts().partition(|text| is_remote(text));
    let folders = local.into_iter().filter_map(|text| folder.join(text));
    let folders = folders.filter(|path| tree.item(path) != Some(Item::File)).collect();
    Some((folder, Listing { folders, remotes: remote.len() }))
}

fn engine_objects(tree: &dyn Tree, path: &RepoPath) -> Vec<(RepoPath, Object)> {
    let Ok(Some(source)) = tree.source(path) else { return Vec::new() };
    let is_of_engine = |text: &str| ENGINE_GROUPS.iter().any(|group| text.contains(group));
    if !is_of_engine(&source.text) || generated::owner(source.text.as_bytes()).is_some() {
        return Vec::new();
    }
    let object = |node: yaml::Node| Object { origin: Some(source.locate(node.span.bytes())), node };
    let objects = yaml::parse(&source).unwrap_or_default().into_iter().map(object);
    objects.filter(|object| is_of_engine(object.api_version())).map(|o| (path.clone(), o)).collect()
}
