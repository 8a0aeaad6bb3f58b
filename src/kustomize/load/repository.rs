//! A tree of files, with what has been read from it so far.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;

use super::place::{Found, Place};
use crate::diagnostic::{Diagnostic, Result};
use crate::kustomize::Kustomization;
use crate::memo::Memo;
use crate::tree::{Files, Item, RepoPath, Tree};

static NO_FILES: Files = Files::new();

/// A tree of files, and the kustomizations that have been read from it.
pub struct Repository {
    pub tree: Arc<dyn Tree>,
    /// The URL and the reference, for any repository but the user's own.
    pub remote: Option<(String, String)>,
    folders: Memo<RepoPath, Arc<Folder>>,
}

/// A folder that has a kustomization.
pub struct Folder {
    /// Holds no link.
    pub path: RepoPath,
    pub kustomization: Kustomization,
    /// How many objects it has with its bases, once they have been counted.
    pub object_count: OnceLock<usize>,
    /// By the text that names them.
    pub(super) found: Memo<CompactString, Found>,
}

impl Repository {
    /// Creates a repository of which nothing is read yet.
    pub fn new(tree: Arc<dyn Tree>, remote: Option<(String, String)>) -> Self {
        Self { tree, remote, folders: Memo::default() }
    }

    /// Returns a view with no extra files.
    pub fn view(&self) -> View<'_> {
        self.view_with(&NO_FILES)
    }

    /// Returns a view with `extra` laid over the tree.
    pub fn view_with<'a>(&'a self, extra: &'a Files) -> View<'a> {
        View { repository: self, extra }
    }
}

/// A repository as one build sees it. Nothing that depends on `extra` is remembered.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub repository: &'a Repository,
    pub extra: &'a Files,
}

impl<'a> View<'a> {
    /// Whether an extra file is at `path` or below it.
    pub fn overlays(&self, path: &RepoPath) -> bool {
        self.extra
            .range(path..)
            .take_while(|(file, _)| file.as_str().starts_with(path.as_str()))
            .any(|(file, _)| file.is_within(path))
    }

    /// Returns `path` as messages show it.
    pub fn name(&self, path: &RepoPath) -> String {
        match &self.repository.remote {
            Some((url, reference)) => format!("{url}//{}?ref={reference}", path.as_str()),
            None => self.repository.tree.name_of(path),
        }
    }

    /// Opens the kustomization in `path`, which holds no link.
    pub fn open(self, path: &RepoPath) -> Result<Place<'a>> {
        let is_shared = !self.overlays(path);
        if is_shared && let Some(folder) = self.repository.folders.get(path) {
            return Ok(Place { view: self, folder });
        }
        let kustomization = Kustomization::load_named(&self, path, |path| self.name(path))?;
        let kustomization = kustomization.ok_or_else(|| {
            Diagnostic::error(format!("`{}` has no kustomization.yaml", self.name(path)))
                .fix("name a folder that has one, such as a `base` or an overlay")
        })?;
        let (object_count, found) = Default::default();
        let mut folder =
            Arc::new(Folder { path: path.clone(), kustomization, object_count, found });
        if is_shared {
            folder = self.repository.folders.keep(path.clone(), folder);
        }
        Ok(Place { view: self, folder })
    }

    /// Opens the kustomization that `path` leads to, through any links.
    pub fn find(self, path: &RepoPath) -> Result<Place<'a>> {
        if self.repository.folders.get(path).is_some() {
            return self.open(path);
        }
        match (self.resolve(path)?, &self.repository.remote) {
            (Some((real, Item::Folder)), _) => self.open(&real),
            (_, Some((url, reference))) => {
                Err(Diagnostic::error(format!("`{url}` has no folder `{path}` at `{reference}`"))
                    .fix("correct the path or the `ref`: folders move between releases"))
            }
            (Some(_), None) => Err(Diagnostic::error(format!("`{path}` is not a folder"))
                .fix("name the folder that holds the kustomization")),
            (None, None) => {
                Err(Diagnostic::error(format!("`{path}` does not exist")).fix("correct the path"))
            }
        }
    }
}

impl Tree for View<'_> {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        match self.overlays(path) {
            true if self.extra.contains_key(path) => Some(Item::File),
            true => self.repository.tree.item(path).or(Some(Item::Folder)),
            false => self.repository.tree.item(path),
        }
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        self.extra.get(path).cloned().map_or_else(|| self.repository.tree.bytes(path), Ok)
    }

    /// Leaves out the extra files: only charts are listed, and no chart is generated.
    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        self.repository.tree.children(folder)
    }
}
