//! The working tree.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use compact_str::CompactString;

use super::{Item, RepoPath, Tree, check_size, unreadable};
use crate::diagnostic::Result;
use crate::memo::Memo;

/// A folder's children in name order.
type Listing = Arc<[(CompactString, Item)]>;

/// The files below a folder on disk. It lists each folder once, which takes far fewer system calls than
/// asking for each path. So it may not see a file that is added or removed later.
pub struct DiskTree {
    root: PathBuf,
    listings: Memo<String, Listing>,
}

impl DiskTree {
    /// Creates the tree of the folder `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), listings: Memo::default() }
    }

    fn listing(&self, folder: &str) -> Listing {
        self.listings.get(folder).unwrap_or_else(|| {
            let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
            let mut children = Vec::from_iter(entries.filter_map(|entry| {
                let name = entry.file_name().into_string().ok().filter(|name| name != ".git")?;
                Some((CompactString::from(name), classify(&entry)?))
            }));
            children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            self.listings.keep(folder.to_owned(), children.into())
        })
    }
}

/// Tells what an entry is. Sockets, pipes and devices are nothing to us: reading one could block for
/// ever.
fn classify(entry: &fs::DirEntry) -> Option<Item> {
    let kind = entry.file_type().ok()?;
    if kind.is_symlink() {
        let target = fs::read_link(entry.path()).ok()?;
        return Some(Item::Link {
            target: target.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
        });
    }
    kind.is_dir().then_some(Item::Folder).or(kind.is_file().then_some(Item::File))
}

impl Tree for DiskTree {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        if path.is_root() {
            return Some(Item::Folder);
        }
        let (folder, name) = path.as_str().rsplit_once('/').unwrap_or(("", path.as_str()));
        let listing = self.listing(folder);
        let at = listing.binary_search_by(|child| child.0.as_str().cmp(name)).ok()?;
        Some(listing[at].1.clone())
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
        let listing = self.listing(folder.as_str());
        listing.iter().map(|(name, item)| (folder.child(name), item.clone())).collect()
    }

    fn on_disk(&self) -> Option<&Path> {
        Some(&self.root)
    }
}
