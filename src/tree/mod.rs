//! Files from disk, a commit or memory, behind one interface.

mod copied;
mod disk;
mod edited;
mod journal;
mod path;
mod reverted;
mod turn;
mod write;

pub use copied::{CopiedTree, ForeignTree};
pub use disk::DiskTree;
pub use edited::EditedTree;
pub use path::RepoPath;
pub use reverted::RevertedTree;
pub use turn::WriteTurn;
pub use write::write_edits;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use compact_str::CompactString;

use crate::diagnostic::{Diagnostic, Result, Source, suggest};

/// The size limit for a file. It is far above any manifest: Kubernetes refuses objects over 1.5
/// MiB.
pub const LARGEST_FILE: u64 = 128 << 20;
const MAX_LINKS: usize = 40;

/// Whole files by path.
pub type Files = BTreeMap<RepoPath, Vec<u8>>;

/// New contents by path; `None` removes the file.
pub type Edits = BTreeMap<RepoPath, Option<Vec<u8>>>;

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    File,
    Folder,
    Link { target: String },
}

/// A repository's files at one moment. Only [`Tree::resolve`] and its callers follow links.
pub trait Tree: Send + Sync {
    /// Returns what is at `path`, if anything.
    fn item(&self, path: &RepoPath) -> Option<Item>;

    /// Reads a regular file.
    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>>;

    /// Lists a folder's children in name order; none if it is not a folder.
    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)>;

    /// Returns the folder that holds exactly these files, if there is one.
    fn on_disk(&self) -> Option<&Path> {
        None
    }

    /// Names a file as messages show it. That is not its path if this tree is a copy of another.
    fn name_of(&self, path: &RepoPath) -> String {
        path.to_string()
    }

    /// Follows links from `folder`, which has none, to `path`. `None` if nothing is there.
    fn resolve_below(
        &self,
        folder: &RepoPath,
        path: &RepoPath,
    ) -> Result<Option<(RepoPath, Item)>> {
        let mut pending: Vec<CompactString> =
            path.strip_prefix(folder).map_or_else(Vec::new, reversed_segments);
        let (mut real, mut found, mut links) = (folder.clone(), Item::Folder, 0);
        while let Some(segment) = pending.pop() {
            let next = real.join(&segment).ok_or_else(|| bad_link(path))?;
            match self.item(&next) {
                None => return Ok(None),
                Some(Item::Link { target }) if target.starts_with('/') || links == MAX_LINKS => {
                    return Err(bad_link(path));
                }
                Some(Item::Link { target }) => {
                    links += 1;
                    pending.extend(reversed_segments(&target));
                }
                Some(item) => (real, found) = (next, item),
            }
        }
        Ok(Some((real, found)))
    }

    /// Finds the file or folder that `path` leads to. Returns `None` if nothing is there.
    fn resolve(&self, path: &RepoPath) -> Result<Option<(RepoPath, Item)>> {
        self.resolve_below(&RepoPath::root(), path)
    }

    /// Reads a text file, through any links. Returns `None` if there is no such file.
    fn source(&self, path: &RepoPath) -> Result<Option<Arc<Source>>> {
        match self.resolve(path)? {
            Some((real, Item::File)) => {
                Source::from_bytes(self.name_of(path), self.bytes(&real)?).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Lists every regular file below `folder`, in path order.
    fn files_below(&self, folder: &RepoPath) -> Vec<RepoPath> {
        let mut files = Vec::new();
        for (path, item) in self.children(folder) {
            match item {
                Item::File => files.push(path),
                Item::Folder => files.extend(self.files_below(&path)),
                Item::Link { .. } => {}
            }
        }
        files
    }
}

/// Finds the first part of `path` that does not exist, and suggests a name in its place.
pub fn first_missing(tree: &dyn Tree, path: &RepoPath) -> Option<(RepoPath, String)> {
    let absent = path.ancestors().take_while(|above| tree.item(above).is_none()).last()?;
    let siblings = tree.children(&absent.parent());
    let hint = suggest(absent.name(), siblings.iter().map(|(path, _)| path.name()));
    Some((absent, hint))
}

/// Asks whether a name was meant that is spelled much like the first missing part of `path`.
pub fn near_miss(tree: &dyn Tree, path: &RepoPath) -> Option<String> {
    let (_, hint) = first_missing(tree, path)?;
    hint.starts_with("did you mean").then_some(hint)
}

fn bad_link(path: &RepoPath) -> Diagnostic {
    Diagnostic::error(format!("`{path}` is a symbolic link that leaves the repository or loops"))
        .fix("replace the link with the files it stands for")
}

fn reversed_segments(path: &str) -> Vec<CompactString> {
    path.rsplit('/').filter(|segment| !segment.is_empty()).map(CompactString::from).collect()
}

/// Fails for a file that is larger than [`LARGEST_FILE`].
pub fn check_size(path: &RepoPath, size: u64) -> Result<()> {
    if size > LARGEST_FILE {
        let error =
            Diagnostic::error(format!("`{path}` is larger than {} MiB", LARGEST_FILE >> 20));
        return Err(error.fix("split the file, or leave it out of the kustomization"));
    }
    Ok(())
}

/// Returns the error for a file that cannot be read.
pub fn unreadable(path: &RepoPath, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot read `{path}`: {cause}"))
}
