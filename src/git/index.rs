//! What git's index holds, and where the working tree differs from it.
//!
//! libgit2 reads neither a split nor a sparse index, and takes the files that a sparse checkout leaves
//! out for deleted. The `git` program answers for those repositories. It also looks for changes in
//! parallel, so libgit2 does that only on a machine without git.

use std::collections::BTreeSet;
use std::path::Path;

use super::{CommitId, GitCommand, Repo, failed};
use crate::diagnostic::Result;
use crate::tree::RepoPath;

const LINK_MODE: u32 = 0o120_000;

/// The paths in the index.
#[derive(Default)]
pub struct Index {
    tracked: BTreeSet<RepoPath>,
    links: Vec<RepoPath>,
    skipped: BTreeSet<RepoPath>,
}

impl Repo {
    /// Whether the file is in the index.
    pub fn tracks(&self, path: &RepoPath) -> bool {
        self.index_or_note().is_some_and(|index| index.tracked.contains(path))
    }

    /// Whether git ignores the file and does not track it anyway.
    pub fn ignores(&self, path: &RepoPath) -> bool {
        let is_matched = self.lock().is_path_ignored(path.as_str()).unwrap_or(false);
        is_matched && !self.tracks(path)
    }

    /// Lists the symbolic links in the index.
    pub fn links(&self) -> &[RepoPath] {
        self.index_or_note().map_or(&[], |index| &index.links)
    }

    /// Lists the files that a sparse checkout leaves out of the working tree.
    pub fn left_out(&self) -> Result<BTreeSet<RepoPath>> {
        if self.is_sparse() { Ok(self.index()?.skipped.clone()) } else { Ok(BTreeSet::new()) }
    }

    /// Lists the paths at which the working tree differs from `commit`, with untracked files and
    /// without ignored ones. A submodule is one path.
    pub fn changed_since(&self, commit: CommitId) -> Result<BTreeSet<RepoPath>> {
        let Some(root) = self.work_tree() else { return Ok(BTreeSet::new()) };
        self.changes_from_git(commit).or_else(|error| match self.needs_git() {
            true => Err(error),
            false => changes_from_libgit2(&root, commit).map_err(failed),
        })
    }

    /// Lists the paths at which the index differs from `commit`. Needs the `git` program.
    pub fn staged_since(&self, commit: CommitId) -> Result<BTreeSet<RepoPath>> {
        paths(self.git("diff-index").args([
            "--cached",
            "--name-only",
            "-z",
            &commit.to_string(),
            "--",
        ]))
    }

    /// Finds one of `files` that a sparse checkout leaves out, or would if it were added.
    pub fn find_left_out<'a>(
        &self,
        mut files: impl Iterator<Item = &'a RepoPath>,
    ) -> Result<Option<&'a RepoPath>> {
        if !self.is_sparse() {
            return Ok(None);
        }
        if !self.is_on("core.sparseCheckoutCone") {
            let skipped = &self.index()?.skipped;
            return Ok(files.find(|file| skipped.contains(file)));
        }
        let list =
            self.git("sparse-checkout").config(&[("core.quotePath", "false")]).args(["list"]);
        let cone: Vec<_> = list.run()?.lines().filter_map(RepoPath::new).collect();
        // The cone also has the files that lie right in the folders above its own.
        let holds = |folder: &RepoPath, file: &RepoPath| {
            file.is_within(folder) || folder.is_within(&file.parent())
        };
        Ok(files.find(|file| {
            !file.parent().is_root() && !cone.iter().any(|folder| holds(folder, file))
        }))
    }

    fn changes_from_git(&self, commit: CommitId) -> Result<BTreeSet<RepoPath>> {
        let untracked = self.git("ls-files").args(["--others", "--exclude-standard", "-z"]);
        let unstaged = self.git("diff").args([
            "--name-only",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
        ]);
        let (untracked, (unstaged, staged)) =
            rayon::join(|| paths(untracked), || (paths(unstaged), self.staged_since(commit)));
        Ok(untracked?.into_iter().chain(unstaged?).chain(staged?).collect())
    }

    fn is_on(&self, setting: &str) -> bool {
        self.lock().config().and_then(|config| config.get_bool(setting)).unwrap_or(false)
    }

    fn is_sparse(&self) -> bool {
        self.is_on("core.sparseCheckout")
    }

    fn needs_git(&self) -> bool {
        self.is_sparse() || self.lock().index().is_err()
    }

    fn git(&self, verb: &'static str) -> GitCommand {
        GitCommand::new(&self.work_tree().unwrap_or_default(), verb).env("GIT_OPTIONAL_LOCKS", "0")
    }

    /// Returns the index, or leaves its failure for [`Self::check_reads`], which ends the command.
    fn index_or_note(&self) -> Option<&Index> {
        self.index().map_err(|error| self.unread.set(error)).ok()
    }

    fn index(&self) -> Result<&Index> {
        let read =
            || if self.needs_git() { self.index_from_git() } else { self.index_from_libgit2() };
        self.index.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    fn index_from_libgit2(&self) -> Result<Index> {
        let mut index = Index::default();
        for entry in self.lock().index().map_err(failed)?.iter() {
            index.add(&String::from_utf8_lossy(&entry.path), entry.mode, false);
        }
        Ok(index)
    }

    /// Reads lines such as `S 100644 <hash> 0<tab><path>`, where `S` marks a file that is left out.
    fn index_from_git(&self) -> Result<Index> {
        let mut index = Index::default();
        let listed = self.git("ls-files").args(["-t", "--stage", "-z"]).run()?;
        for (fields, path) in listed.split('\0').filter_map(|line| line.split_once('\t')) {
            let mode = fields.split(' ').nth(1).and_then(|it| u32::from_str_radix(it, 8).ok());
            index.add(path, mode.unwrap_or_default(), fields.starts_with('S'));
        }
        Ok(index)
    }
}

impl Index {
    fn add(&mut self, path: &str, mode: u32, is_skipped: bool) {
        let Some(path) = RepoPath::new(path) else { return };
        self.links.extend((mode == LINK_MODE).then(|| path.clone()));
        self.skipped.extend(is_skipped.then(|| path.clone()));
        self.tracked.insert(path);
    }
}

/// Runs a command that prints paths with a zero byte after each.
fn paths(command: GitCommand) -> Result<BTreeSet<RepoPath>> {
    Ok(command.run()?.split_terminator('\0').filter_map(RepoPath::new).collect())
}

fn changes_from_libgit2(root: &Path, commit: CommitId) -> Result<BTreeSet<RepoPath>, git2::Error> {
    let repository = git2::Repository::open(root)?;
    let tree = repository.find_commit(commit)?.tree()?;
    let mut options = git2::DiffOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).skip_binary_check(true);
    let staged = repository.diff_tree_to_index(Some(&tree), None, None)?;
    let unstaged = repository.diff_index_to_workdir(None, Some(&mut options))?;
    let paths =
        staged.deltas().chain(unstaged.deltas()).filter_map(|it| it.new_file().path_bytes());
    Ok(paths.filter_map(|path| RepoPath::new(&String::from_utf8_lossy(path))).collect())
}
