//! A local repository.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::index::Index;
use super::{CommitId, CommitTree, failed};
use crate::diagnostic::{Diagnostic, Result};
use crate::tree::RepoPath;

/// A handle on a repository, cheap to clone and safe to share between threads.
#[derive(Clone)]
pub struct Repo {
    repository: Arc<Mutex<git2::Repository>>,
    /// The first failure to fetch a commit's files, to list one of its folders, or to read the index.
    pub(super) unread: Arc<OnceLock<Diagnostic>>,
    pub(super) index: Arc<OnceLock<Result<Index>>>,
}

impl Repo {
    fn new(repository: git2::Repository) -> Self {
        let (unread, index) = Default::default();
        Self { repository: Arc::new(Mutex::new(repository)), unread, index }
    }

    /// The repository that holds `folder`, if there is one.
    pub fn discover(folder: &Path) -> Result<Option<Self>> {
        match git2::Repository::discover(folder) {
            Ok(repository) => Ok(Some(Self::new(repository))),
            Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(None),
            Err(error) => {
                let message = format!("cannot open the git repository: {}", error.message());
                Err(Diagnostic::error(message)
                    .fix("use a clone that you own, with SHA-1 objects and `--ref-format=files`"))
            }
        }
    }

    /// The repository at exactly `folder`, which may be bare.
    pub fn open(folder: &Path) -> Result<Self> {
        git2::Repository::open(folder).map(Self::new).map_err(failed)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, git2::Repository> {
        self.repository.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The root of the working tree. `None` if the repository is bare.
    pub fn work_tree(&self) -> Option<PathBuf> {
        self.lock().workdir().map(Path::to_owned)
    }

    /// The URL as configured, before any `insteadOf` rewrite, which holds only on this machine.
    pub fn remote_url(&self, remote: &str) -> Option<String> {
        self.lock().config().ok()?.get_string(&format!("remote.{remote}.url")).ok()
    }

    /// Lists the URL of each remote.
    pub fn remote_urls(&self) -> Vec<String> {
        let remotes = self.lock().remotes();
        let names = remotes.iter().flat_map(|names| names.iter_bytes());
        names.filter_map(|name| self.remote_url(str::from_utf8(name).ok()?)).collect()
    }

    /// The commit that a branch, tag, hash or expression names.
    pub fn commit(&self, revision: &str) -> Option<CommitId> {
        Some(self.lock().revparse_single(revision).ok()?.peel_to_commit().ok()?.id())
    }

    /// Whether there is a tag of this name.
    pub fn has_tag(&self, name: &str) -> bool {
        self.commit(&format!("refs/tags/{name}")).is_some()
    }

    /// Lists the files of `commit`.
    pub fn tree(&self, commit: CommitId) -> Result<CommitTree> {
        CommitTree::read(self.clone(), commit)
    }

    /// The branch that the repository is kept on: the remote's default, else the current one.
    pub fn home_branch(&self) -> Option<String> {
        self.default_branch().or_else(|| {
            let repository = self.lock();
            let usual = ["main", "master"]
                .into_iter()
                .find(|name| repository.find_reference(&format!("refs/heads/{name}")).is_ok());
            let head = repository.find_reference("HEAD").ok()?;
            let current = str::from_utf8(head.symbolic_target_bytes().unwrap_or_default()).ok()?;
            usual.or(current.strip_prefix("refs/heads/")).map(str::to_owned)
        })
    }

    /// Whether git's ignore rules match the folder.
    pub fn ignores_folder(&self, folder: &RepoPath) -> bool {
        self.lock().is_path_ignored(format!("{folder}/")).unwrap_or(false)
    }
}
