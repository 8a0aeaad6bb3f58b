//! A tree with some paths put back as another tree has them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Item, RepoPath, Tree};
use crate::diagnostic::Result;

/// A tree with some paths put back as an earlier tree has them. Unlike a commit's own tree, this
/// one keeps what no commit holds and a build may still need: ignored files, submodules, and what
/// git's filters have decrypted or downloaded.
pub struct RevertedTree {
    current: Arc<dyn Tree>,
    earlier: Arc<dyn Tree>,
    reverted: BTreeSet<RepoPath>,
    /// The folders on the way to a reverted path.
    above: BTreeSet<RepoPath>,
}

impl RevertedTree {
    /// Creates a tree that reads the `reverted` paths from `earlier`, and the rest from `current`.
    pub fn new(
        current: Arc<dyn Tree>,
        earlier: Arc<dyn Tree>,
        reverted: BTreeSet<RepoPath>,
    ) -> Self {
        let above = reverted.iter().flat_map(RepoPath::ancestors).collect();
        Self { current, earlier, reverted, above }
    }

    fn is_reverted(&self, path: &RepoPath) -> bool {
        path.ancestors().any(|ancestor| self.reverted.contains(&ancestor))
    }

    fn holder(&self, path: &RepoPath) -> &dyn Tree {
        let is_earlier = self.above.contains(path) || self.is_reverted(path);
        if is_earlier { &*self.earlier } else { &*self.current }
    }
}

impl Tree for RevertedTree {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        self.holder(path).item(path)
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        self.holder(path).bytes(path)
    }

    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        if !self.above.contains(folder) {
            return self.holder(folder).children(folder);
        }
        let both = self.current.children(folder).into_iter().chain(self.earlier.children(folder));
        let items: BTreeMap<_, _> =
            both.filter_map(|(path, _)| self.item(&path).map(|item| (path, item))).collect();
        items.into_iter().collect()
    }
}
