//! Fetches what a blobless or treeless clone lacks. `git` does so on demand, and libgit2 does not.

use std::collections::BTreeSet;

use git2::{FileMode, ObjectType, OdbLookupFlags, Oid};

use super::{CommitId, GitCommand, Repo, failed};
use crate::diagnostic::{Diagnostic, Result};
use crate::tree::RepoPath;

impl Repo {
    /// Makes sure that `commit` can be listed, and that its files at or below `paths` can be read:
    /// all of them for `None`. A partial clone fetches what it lacks, unless `offline`.
    pub fn ensure_files(
        &self,
        commit: CommitId,
        paths: Option<&BTreeSet<RepoPath>>,
        offline: bool,
    ) -> Result<()> {
        let Some(remote) = self.promisor_remote() else { return Ok(()) };
        let result = if !offline {
            self.fetch_files(&remote, commit, paths, &[])
        } else if self.missing_objects(commit, paths).map_err(failed)?.is_empty() {
            Ok(())
        } else {
            Err(lacks_files(commit)
                .fix("run once without `--offline`, or clone without `--filter`"))
        };
        result.inspect_err(|error| drop(self.unread.set(error.clone())))
    }

    /// Fails if a commit could not be fetched or listed, or the index not be read. A command calls this
    /// last, so that missing files do not pass for a broken commit, nor an unread index for an empty one.
    pub fn check_reads(&self) -> Result<()> {
        self.unread.get().cloned().map_or(Ok(()), Err)
    }

    /// Returns the remote that has promised the objects that this clone lacks, if it is partial.
    pub(super) fn promisor_remote(&self) -> Option<String> {
        let repository = self.lock();
        let (config, remotes) = (repository.config().ok()?, repository.remotes().ok()?);
        let names = remotes.iter_bytes().map(|name| String::from_utf8_lossy(name).into_owned());
        let is_promisor = |name: &str| config.get_bool(&format!("remote.{name}.promisor"));
        names.filter(|name| is_promisor(name).unwrap_or(false)).min_by_key(|name| name != "origin")
    }

    /// Fetches the missing objects in batches: a treeless clone's folders first, then the files.
    pub(super) fn fetch_files(
        &self,
        remote: &str,
        commit: CommitId,
        paths: Option<&BTreeSet<RepoPath>>,
        settings: &[(String, String)],
    ) -> Result<()> {
        let mut asked = BTreeSet::new();
        loop {
            let missing = self.missing_objects(commit, paths).map_err(failed)?;
            if missing.is_empty() {
                return Ok(());
            }
            if !missing.is_disjoint(&asked) {
                return Err(not_fetched(commit, remote, "the remote did not send them"));
            }
            self.fetch_objects(remote, &missing, settings)
                .map_err(|error| not_fetched(commit, remote, &error.message))?;
            asked.extend(missing);
        }
    }

    /// Runs the fetch that git itself runs for a missing object.
    fn fetch_objects(
        &self,
        remote: &str,
        objects: &BTreeSet<Oid>,
        settings: &[(String, String)],
    ) -> Result<String> {
        let folder = self.work_tree().unwrap_or_else(|| self.lock().path().to_owned());
        let no_negotiation = ("fetch.negotiationAlgorithm".to_owned(), "noop".to_owned());
        GitCommand::new(&folder, "fetch")
            .config(&[settings, &[no_negotiation]].concat())
            .args(["--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no"])
            .args(["--no-auto-gc", "--filter=blob:none", "--stdin", "--", remote])
            .input(objects.iter().map(|id| format!("{id}\n")).collect())
            .run()
    }

    /// Lists the absent folders, links and wanted files of `commit`, as far as its folders are here.
    fn missing_objects(
        &self,
        commit: CommitId,
        paths: Option<&BTreeSet<RepoPath>>,
    ) -> Result<BTreeSet<Oid>, git2::Error> {
        let repository = self.lock();
        let objects = repository.odb()?;
        objects.refresh()?;
        let is_here = |id| objects.exists_ext(id, OdbLookupFlags::NO_REFRESH);
        let mut missing = BTreeSet::new();
        let mut folders = vec![(RepoPath::root(), repository.find_commit(commit)?.tree_id())];
        while let Some((folder, id)) = folders.pop() {
            if !is_here(id) {
                missing.insert(id);
                continue;
            }
            for entry in &repository.find_tree(id)? {
                let path = folder.child(&String::from_utf8_lossy(entry.name_bytes()));
                // Listing a commit reads the target of every link.
                let is_wanted = entry.filemode() == i32::from(FileMode::Link)
                    || paths.is_none_or(|paths| path.ancestors().any(|at| paths.contains(&at)));
                match entry.kind() {
                    Some(ObjectType::Tree) => folders.push((path, entry.id())),
                    Some(ObjectType::Blob) if is_wanted && !is_here(entry.id()) => {
                        missing.insert(entry.id());
                    }
                    _ => {}
                }
            }
        }
        Ok(missing)
    }
}

fn lacks_files(commit: CommitId) -> Diagnostic {
    Diagnostic::error(format!("this partial clone lacks files of commit `{commit:.12}`"))
}

fn not_fetched(commit: CommitId, remote: &str, reason: &str) -> Diagnostic {
    lacks_files(commit)
        .note(reason)
        .fix(format!("check that `git fetch {remote}` works, or clone without `--filter`"))
}
