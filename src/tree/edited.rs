//! A tree with changes that exist only in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Edits, Item, RepoPath, Tree, unreadable};
use crate::diagnostic::Result;

/// A tree with edits laid over it in memory.
pub struct EditedTree {
    base: Option<Arc<dyn Tree>>,
    edits: Edits,
}

impl EditedTree {
    /// Lays `edits` over `base`.
    pub fn new(base: Arc<dyn Tree>, edits: Edits) -> Self {
        Self { base: Some(base), edits }
    }

    /// Creates a tree of just these files.
    pub fn alone(edits: Edits) -> Self {
        Self { base: None, edits }
    }

    /// Like [`Self::alone`], from paths and texts.
    #[cfg(test)]
    pub fn of(files: &[(&str, &str)]) -> Self {
        let edits =
            files.iter().map(|&(path, text)| (RepoPath::new(path).unwrap(), Some(text.into())));
        Self::alone(edits.collect())
    }

    /// Returns the paths of added or changed files below `folder`, each without that prefix.
    fn written_below<'a>(&'a self, folder: &'a RepoPath) -> impl Iterator<Item = &'a str> {
        self.edits
            .range(folder..)
            .take_while(|(path, _)| path.as_str().starts_with(folder.as_str()))
            .filter(|(_, content)| content.is_some())
            .filter_map(|(path, _)| path.strip_prefix(folder))
    }
}

impl Tree for EditedTree {
    fn name_of(&self, path: &RepoPath) -> String {
        self.base.as_ref().map_or_else(|| path.to_string(), |base| base.name_of(path))
    }

    fn item(&self, path: &RepoPath) -> Option<Item> {
        match self.edits.get(path) {
            Some(content) => content.as_ref().map(|_| Item::File),
            None if self.written_below(path).next().is_some() => Some(Item::Folder),
            None => self.base.as_ref()?.item(path),
        }
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        match (self.edits.get(path), &self.base) {
            (Some(Some(content)), _) => Ok(content.clone()),
            (None, Some(base)) => base.bytes(path),
            _ => Err(unreadable(path, "no such file")),
        }
    }

    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        let mut children: BTreeMap<_, _> =
            self.base.iter().flat_map(|base| base.children(folder)).collect();
        children.retain(|path, _| !self.edits.contains_key(path));
        for rest in self.written_below(folder).filter(|rest| !rest.is_empty()) {
            match rest.split_once('/') {
                Some((name, _)) => children.insert(folder.child(name), Item::Folder),
                None => children.insert(folder.child(rest), Item::File),
            };
        }
        children.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_add_replace_and_remove() {
        let path = |text| RepoPath::new(text).unwrap();
        let base = Arc::new(EditedTree::of(&[("a/old", "1"), ("a/kept", "2"), ("a-b/other", "3")]));
        let edits = Edits::from([(path("a/old"), None), (path("a/new/file"), Some(b"4".to_vec()))]);
        let tree = EditedTree::new(base, edits);
        assert_eq!(tree.files_below(&path("a")), [path("a/kept"), path("a/new/file")]);
        assert_eq!(tree.item(&path("a/new")), Some(Item::Folder));
        assert!(tree.bytes(&path("a/old")).is_err());
    }
}
