//! Trees whose files are not where the working tree has them, and say so in their names.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Item, RepoPath, Tree, unreadable};
use crate::diagnostic::Result;

/// Files that are copied from other trees to new paths.
#[derive(Default)]
pub struct CopiedTree {
    files: BTreeMap<RepoPath, (Arc<dyn Tree>, RepoPath)>,
    folders: BTreeMap<RepoPath, BTreeMap<RepoPath, Item>>,
}

impl CopiedTree {
    /// Puts a file of `tree` at `to`, in place of any that is there.
    pub fn copy(&mut self, tree: &Arc<dyn Tree>, from: RepoPath, to: RepoPath) {
        for path in to.ancestors().filter(|path| !path.is_root()) {
            let item = if path == to { Item::File } else { Item::Folder };
            self.folders.entry(path.parent()).or_default().insert(path, item);
        }
        self.files.insert(to, (Arc::clone(tree), from));
    }
}

impl Tree for CopiedTree {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        if path.is_root() {
            Some(Item::Folder)
        } else {
            self.folders.get(&path.parent())?.get(path).cloned()
        }
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        let (tree, from) = self.files.get(path).ok_or_else(|| unreadable(path, "no such file"))?;
        tree.bytes(from)
    }

    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        self.folders.get(folder).into_iter().flat_map(|children| children.clone()).collect()
    }

    fn name_of(&self, path: &RepoPath) -> String {
        self.files.get(path).map_or_else(|| path.to_string(), |(tree, from)| tree.name_of(from))
    }
}

/// The files of another repository or revision, named as kustomize names a remote base.
pub struct ForeignTree {
    pub files: Arc<dyn Tree>,
    pub url: String,
    pub revision: String,
}

impl Tree for ForeignTree {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        self.files.item(path)
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        self.files.bytes(path)
    }

    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        self.files.children(folder)
    }

    fn name_of(&self, path: &RepoPath) -> String {
        format!("{}//{}?ref={}", self.url, path.as_str(), self.revision)
    }
}
