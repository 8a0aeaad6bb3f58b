//! The same repository at another moment: with edits, at a commit, or before a change.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::Workspace;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::git::CommitId;
use crate::lock::Lock;
use crate::tree::{EditedTree, Edits, RepoPath, RevertedTree, Tree};

impl Workspace {
    /// Returns the workspace as it will be once `edits` are written.
    pub fn with_edits(&self, edits: Edits) -> Result<Self> {
        let edited = self.edited.iter().chain(edits.keys()).cloned().collect();
        let tree = Arc::new(EditedTree::new(Arc::clone(self.tree()), edits));
        Ok(Self { is_checkout: self.is_checkout, edited, ..self.with_tree(tree, self.commit)? })
    }

    /// Returns the workspace as a commit has it.
    pub fn at_commit(&self, commit: CommitId) -> Result<Self> {
        self.with_tree(self.tree_at(commit, None)?, Some(commit))
    }

    /// Returns a commit's files under today's settings, which the commit need not have.
    pub(super) fn with_files_of(&self, commit: CommitId) -> Result<Self> {
        Ok(self.with_settings(
            self.tree_at(commit, None)?,
            Some(commit),
            self.config.clone(),
            self.lock.clone(),
        ))
    }

    /// Lists the paths at which the files differ from those of `commit`, which for anything but a
    /// checkout must be the one that they come from.
    #[tracing::instrument(skip_all)]
    pub fn changed_since(&self, commit: CommitId) -> Result<BTreeSet<RepoPath>> {
        let Some(repo) = self.repo.as_ref().filter(|_| self.is_checkout) else {
            return Ok(self.edited.clone());
        };
        repo.ensure_files(commit, Some(&BTreeSet::new()), self.is_offline())?;
        Ok(&repo.changed_since(commit)? | &self.edited)
    }

    /// Returns the workspace with the `changed` paths as `commit` has them. A change that adds or
    /// mends the configuration did not add every environment, so then the settings are today's.
    pub fn before(&self, commit: CommitId, changed: &BTreeSet<RepoPath>) -> Result<Self> {
        let before = self.reverted(commit, changed.clone());
        if before.as_ref().is_ok_and(|before| before.config.source.is_some()) {
            return before;
        }
        self.before_with_own_settings(commit, changed)
    }

    /// Like [`Self::before`], but always with today's configuration and lock.
    pub fn before_with_own_settings(
        &self,
        commit: CommitId,
        changed: &BTreeSet<RepoPath>,
    ) -> Result<Self> {
        let own = [self.config.path.clone(), self.config.lock_path()];
        self.reverted(commit, changed.iter().filter(|path| !own.contains(path)).cloned().collect())
    }

    fn reverted(&self, commit: CommitId, paths: BTreeSet<RepoPath>) -> Result<Self> {
        let earlier = self.tree_at(commit, Some(&paths))?;
        let tree = Arc::new(RevertedTree::new(Arc::clone(self.tree()), earlier, paths));
        // The lock of a large repository takes a while to parse, and seldom differs.
        let is_same = |path: &RepoPath| {
            let [was, is] =
                [&*tree as &dyn Tree, &**self.tree()].map(|it| it.source(path).ok().flatten());
            was.zip(is).is_some_and(|(was, is)| was.text == is.text)
        };
        if self.is_checkout && is_same(&self.config.path) && is_same(&self.config.lock_path()) {
            return Ok(self.with_settings(
                tree,
                Some(commit),
                self.config.clone(),
                self.lock.clone(),
            ));
        }
        self.with_tree(tree, Some(commit))
    }

    /// Opens a commit's tree, in which the files at `paths`, or else all, can be read.
    fn tree_at(
        &self,
        commit: CommitId,
        paths: Option<&BTreeSet<RepoPath>>,
    ) -> Result<Arc<dyn Tree>> {
        let repo =
            self.repo.as_ref().ok_or_else(|| Diagnostic::error("there is no git repository"))?;
        repo.ensure_files(commit, paths, self.is_offline())?;
        Ok(Arc::new(repo.tree(commit)?))
    }

    fn with_tree(&self, tree: Arc<dyn Tree>, commit: Option<CommitId>) -> Result<Self> {
        let mut config = Config::load(&*tree, &self.config.path)?;
        if self.has_given_entries {
            let given = self.config.environments.iter();
            let given: Vec<_> =
                given.map(|entry| (entry.stack.clone(), entry.name.clone())).collect();
            config.keep_only_entries(&given)?;
        }
        let lock = Lock::load(&*tree, &config.lock_path())?;
        Ok(self.with_settings(tree, commit, config, lock))
    }

    fn with_settings(
        &self,
        tree: Arc<dyn Tree>,
        commit: Option<CommitId>,
        config: Config,
        lock: Lock,
    ) -> Self {
        Self {
            root: self.root.clone(),
            current: self.current.clone(),
            repo: self.repo.clone(),
            renderer: self.renderers.of(tree, &config),
            config,
            lock,
            commit,
            is_checkout: false,
            edited: BTreeSet::new(),
            renderers: self.renderers.clone(),
            has_given_entries: self.has_given_entries,
            pinned: Mutex::default(),
        }
    }
}
