//! The working tree.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Item, RepoPath, Tree, check_size, unreadable};
use crate::diagnostic::Result;

/// The files below a folder on disk.
pub struct DiskTree {
    root: PathBuf,
}

impl DiskTree {
    /// Creates the tree of the folder `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Tells what a path is. Sockets, pipes and devices are nothing to us: reading one could block
    /// for ever.
    fn classify(&self, path: &RepoPath, kind: fs::FileType) -> Option<Item> {
        if kind.is_symlink() {
            let target = fs::read_link(path.under(&self.root)).ok()?;
            return Some(Item::Link {
                target: target.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
            });
        }
        kind.is_dir().then_some(Item::Folder).or(kind.is_file().then_some(Item::File))
    }
}

impl Tree for DiskTree {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        self.classify(path, fs::symlink_metadata(path.under(&self.root)).ok()?.file_type())
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        let failed = |error| unreadable(path, error);
        let file = fs::File::open(path.under(&self.root)).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        check_size(path, size)?;
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut bytes).map_err(failed)?;
        Ok(bytes)
    }

    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        let entries = fs::read_dir(folder.under(&self.root)).into_iter().flatten().flatten();
        let mut children: Vec<_> = entries
            .filter_map(|entry| {
                let path = folder.child(entry.file_name().to_str().filter(|name| *name != ".git")?);
                let item = self.classify(&path, entry.file_type().ok()?)?;
                Some((path, item))
            })
            .collect();
        children.sort_by(|a, b| a.0.cmp(&b.0));
        children
    }

    fn on_disk(&self) -> Option<&Path> {
        Some(&self.root)
    }
}
