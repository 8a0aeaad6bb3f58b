//! Where the working tree left another branch.

use std::path::Path;

use super::{CommitId, GitCommand, Repo, failed};
use crate::diagnostic::{Diagnostic, Result};

const FULL_CLONE: &str = "fetch the whole history: set `fetch-depth: 0` on actions/checkout, \
    `GIT_DEPTH: 0` in GitLab CI, or run `git fetch --unshallow`";

/// What to compare with.
#[derive(Clone, Copy)]
pub enum Base<'a> {
    /// Whatever git takes for a commit.
    Revision(&'a str),
    /// A branch, preferably as `origin` has it.
    Branch(&'a str),
}

impl Base<'_> {
    fn name(&self) -> &str {
        let (Self::Revision(name) | Self::Branch(name)) = self;
        name
    }

    fn find(self, repo: &Repo) -> Option<CommitId> {
        let remote = repo.commit(&format!("refs/remotes/origin/{}", self.name()));
        match self {
            Self::Revision(name) => repo.commit(name).or(remote),
            Self::Branch(name) => remote.or_else(|| repo.commit(&format!("refs/heads/{name}"))),
        }
    }
}

impl Repo {
    /// Whether the clone lacks part of its history.
    pub fn is_shallow(&self) -> bool {
        self.lock().is_shallow()
    }

    /// The branch that `origin` had checked out when it was cloned.
    pub fn default_branch(&self) -> Option<String> {
        let repository = self.lock();
        let head = repository.find_reference("refs/remotes/origin/HEAD").ok()?;
        let target = String::from_utf8_lossy(head.symbolic_target_bytes()?);
        target.strip_prefix("refs/remotes/origin/").map(str::to_owned)
    }

    /// The last commit that `HEAD` shares with `base`. A shallow clone that lacks it gets the rest
    /// of its history from `origin`, unless `offline`.
    pub fn merge_base(&self, base: Base, offline: bool) -> Result<CommitId> {
        let (found, name) = (self.local_merge_base(base), base.name());
        let Some(folder) = self.work_tree().filter(|_| found.is_err() && self.is_shallow()) else {
            return found;
        };
        let message = format!("this shallow clone does not reach back to `{name}`");
        let lacking = Diagnostic::error(message).fix(FULL_CLONE);
        if offline {
            return Err(lacking);
        }
        unshallow(&folder, name).map_err(|error| lacking.note(&error.message))?;
        // libgit2 reads where history ends only when it opens a repository.
        *self.lock() = git2::Repository::open(&folder).map_err(failed)?;
        self.local_merge_base(base)
    }

    fn local_merge_base(&self, base: Base) -> Result<CommitId> {
        let name = base.name();
        let head = self.commit("HEAD").ok_or_else(|| {
            Diagnostic::error("there is no commit to compare with").fix("make a first commit")
        })?;
        let other = base.find(self).ok_or_else(|| {
            Diagnostic::error(format!("there is no branch, tag or commit `{name}` to compare with"))
                .fix("fetch it, or name another with `--base`")
        })?;
        self.lock().merge_base(head, other).map_err(|_| {
            Diagnostic::error(format!("`{name}` and `HEAD` share no history"))
                .fix("give `--base` the branch that this one started from")
        })
    }
}

fn unshallow(folder: &Path, name: &str) -> Result<String> {
    let branch = name.strip_prefix("origin/").unwrap_or(name);
    let refspec = format!("+refs/heads/{branch}:refs/remotes/origin/{branch}");
    // If it is no branch, it is a tag, or a commit that the history will hold.
    let as_branch = ["--unshallow", "--no-tags", "--", "origin", &refspec];
    GitCommand::new(folder, "fetch").args(as_branch).run().or_else(|_| {
        GitCommand::new(folder, "fetch").args(["--unshallow", "--tags", "--", "origin"]).run()
    })
}
