//! One pass over a repository: its kustomizations, and its Flux and Argo CD objects.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::names_controller;
use crate::k8s::Object;
use crate::kustomize::{Kustomization, is_remote};
use crate::stack::generated;
use crate::tree::{Item, RepoPath, Tree};
use crate::workspace::Workspace;
use crate::yaml;

/// What a repository holds that `init` can use.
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
    /// Reads every YAML file. It skips a broken kustomization, since the stack that needs it will
    /// say so. It fails on a file that is not text, which may hold an object that must be taken over.
    pub fn of(workspace: &'a Workspace) -> Result<Self> {
        let tree = &**workspace.tree();
        let files = workspace.yaml_files(&workspace.config.home());
        let listings =
            files.par_iter().filter(|path| Kustomization::FILE_NAMES.contains(&path.name()));
        let kustomizations: BTreeMap<_, _> =
            listings.filter_map(|path| listing(tree, path)).collect();
        let listed = kustomizations.values().flat_map(|listing| listing.folders.clone()).collect();
        let objects: Vec<_> = files.par_iter().map(|path| engine_objects(tree, path)).collect();
        let engine_objects = Diagnostic::collect(objects)?.concat();
        Ok(Self { tree, kustomizations, listed, engine_objects, has_yaml: !files.is_empty() })
    }

    /// Whether the repository has no YAML at all.
    pub fn is_empty(&self) -> bool {
        !self.has_yaml
    }

    /// Returns the folders that a stack lists, through any nested stacks.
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

fn engine_objects(tree: &dyn Tree, path: &RepoPath) -> Result<Vec<(RepoPath, Object)>> {
    let Some(source) = tree.source(path)? else { return Ok(Vec::new()) };
    if !names_controller(&source.text) || generated::owner(source.text.as_bytes()).is_some() {
        return Ok(Vec::new());
    }
    let nodes = yaml::parse(&source).unwrap_or_default().into_iter();
    let objects = nodes.map(|node| Object::written(node, &source));
    Ok(objects.filter(|o| names_controller(o.api_version())).map(|o| (path.clone(), o)).collect())
}
