//! A commit's files, read without a checkout.

use std::collections::BTreeMap;

use git2::{FileMode, Oid};

use super::{CommitId, Repo, failed};
use crate::diagnostic::Result;
use crate::tree::{Item, RepoPath, Tree, check_size, unreadable};

/// The files of one commit.
pub struct CommitTree {
    repo: Repo,
    /// Every entry, listed up front, so that only reading a file needs the repository's lock.
    items: BTreeMap<RepoPath, (Item, Oid)>,
}

impl CommitTree {
    pub(super) fn read(repo: Repo, commit: CommitId) -> Result<Self> {
        let items = list(&repo.lock(), commit).map_err(failed)?;
        Ok(Self { repo, items })
    }
}

fn list(
    repository: &git2::Repository,
    commit: CommitId,
) -> Result<BTreeMap<RepoPath, (Item, Oid)>, git2::Error> {
    let root = repository.find_commit(commit)?.tree_id();
    let mut items = vec![(RepoPath::root(), (Item::Folder, root))];
    let mut folders = vec![(RepoPath::root(), root)];
    while let Some((folder, id)) = folders.pop() {
        for entry in &repository.find_tree(id)? {
            let path = folder.child(&String::from_utf8_lossy(entry.name_bytes()));
            let item = match entry.kind() {
                Some(git2::ObjectType::Tree) => {
                    folders.push((path.clone(), entry.id()));
                    Item::Folder
                }
                Some(git2::ObjectType::Blob) if entry.filemode() == i32::from(FileMode::Link) => {
                    let blob = repository.find_blob(entry.id())?;
                    Item::Link { target: String::from_utf8_lossy(blob.content()).into() }
                }
                Some(git2::ObjectType::Blob) => Item::File,
                // A submodule's files are not in this commit.
                _ => continue,
            };
            items.push((path, (item, entry.id())));
        }
    }
    Ok(items.into_iter().collect())
}

impl Tree for CommitTree {
    fn item(&self, path: &RepoPath) -> Option<Item> {
        self.items.get(path).map(|(item, _)| item.clone())
    }

    fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        let (_, id) = self.items.get(path).ok_or_else(|| unreadable(path, "no such file"))?;
        let repository = self.repo.lock();
        let blob = repository.find_blob(*id).map_err(|error| {
            unreadable(path, error.message())
                .fix("in a partial clone, run `git fetch --refetch --no-filter`")
        })?;
        check_size(path, blob.size() as u64)?;
        Ok(blob.content().to_vec())
    }

    fn children(&self, folder: &RepoPath) -> Vec<(RepoPath, Item)> {
        self.items
            .range(folder..)
            .take_while(|(path, _)| path.as_str().starts_with(folder.as_str()))
            .filter(|(path, _)| {
                path.strip_prefix(folder)
                    .is_some_and(|rest| !rest.is_empty() && !rest.contains('/'))
            })
            .map(|(path, (item, _))| (path.clone(), item.clone()))
            .collect()
    }
}
