//! A commit's files, read without a checkout.

use std::collections::BTreeMap;
use std::sync::Arc;

use git2::{FileMode, Oid};

use super::{CommitId, Repo, failed};
use crate::diagnostic::Result;
use crate::memo::Memo;
use crate::tree::{Item, RepoPath, Tree, check_size, unreadable};

/// A folder's children by name.
type Listing = Arc<BTreeMap<String, (Item, Oid)>>;

/// The files of one commit. A folder is listed when it is first asked about.
pub struct CommitTree {
    repo: Repo,
    root: Listing,
    listings: Memo<Oid, Listing>,
}

impl CommitTree {
    pub(super) fn read(repo: Repo, commit: CommitId) -> Result<Self> {
        let id = repo.lock().find_commit(commit).map_err(failed)?.tree_id();
        let root = list(&repo.lock(), id).map_err(failed)?;
        Ok(Self { repo, root, listings: Memo::default() })
    }

    /// Lists a folder. If git cannot, the failure is kept for [`Repo::check_reads`].
    fn listing(&self, folder: &RepoPath) -> Option<Listing> {
        let mut listing = Arc::clone(&self.root);
        for name in folder.segments() {
            let (_, id) = *listing.get(name).filter(|child| child.0 == Item::Folder)?;
            listing = self.listings.get(&id).or_else(|| {
                let listed =
                    list(&self.repo.lock(), id).map_err(|e| self.repo.unread.set(failed(e)));
                Some(self.listings.keep(id, listed.ok()?))
            })?;
        }
        Some(listing)
    }

    fn find(&self, path: &RepoPath) -> Option<(Item, Oid)> {
        self.listing(&path.parent())?.get(path.name()).cloned()
    }
}

fn list(repository: &git2::Repository, folder: Oid) -> Result<Listing, git2::Error> {
    let mut children = BTreeMap::new();
    for entry in &repository.find_tree(folder)? {
        let item = match entry.kind() {
            Some(git2::ObjectType::Tree) => Item::Folder,
            Some(git2::ObjectType::Blob) if entry.filemode() == i32::from(FileMode::Link) => {
                let blob = repository.find_blob(entry.id())?;
                Item::Link { target: String::from_utf8_lossy(blob.content()).into() }
            }
            Some(git2::ObjectType::Blob) => Item::File,
            // A submodule's files are not in this commit.
            _ => continue,
        };
        children.insert(String::from_utf8_lossy(entry.name_bytes()).into(), (item, entry.id()));
    }
    Ok(Arc::new(children))
}

impl Tree for CommitTree {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        if path.is_root() { Some(Item::Folder) } else { self.find(path).map(|(item, _)| item) }
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        let (_, id) = self.find(path).ok_or_else(|| unreadable(path, "no such file"))?;
        let repository = self.repo.lock();
        let blob = repository.find_blob(id).map_err(|error| {
            unreadable(path, error.message()).fix(
                "in a partial clone, check the file out, or run `git fetch --refetch --no-filter`",
            )
        })?;
        check_size(path, blob.size() as u64)?;
        Ok(blob.content().to_vec())
    }

    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        let listing = self.listing(folder).unwrap_or_default();
        // A name such as `..` is in no tree that git would check out.
        let children = listing.iter().map(|(name, (item, _))| (folder.child(name), item.clone()));
        children.filter(|(path, _)| path != folder).collect()
    }
}
