//! Compares the working tree with the commit that it started from, and posts the report.

use std::collections::BTreeSet;

use super::{Report, Version};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::env::variable;
use crate::forge::{Commented, Forge};
use crate::git::{Base, CommitId, Repo};
use crate::tree::RepoPath;
use crate::workspace::Workspace;

/// The merge base, and the paths at which the working tree differs from it.
pub struct Baseline<'a> {
    workspace: &'a Workspace,
    commit: CommitId,
    changed: BTreeSet<RepoPath>,
}

/// The environments to compare.
pub enum Selection<'a> {
    /// These, or all if there is no name. A name need only exist on one side.
    Configured(&'a [String]),
    /// The environment of `--stack`.
    Stack(Vec<Environment>),
}

/// What the working tree changes since the merge base.
pub struct Comparison {
    pub report: Report,
    /// The merge base's hash.
    pub base: String,
    /// What tells the report's comment from others. Runs over different environments, as in a job
    /// matrix, each keep a comment of their own.
    pub marker: String,
    /// The earlier side, kept so that the caller can skip freeing it.
    _before: Workspace,
}

impl<'a> Baseline<'a> {
    /// Finds where HEAD left `revision`, or else the pull request's target or the default branch.
    pub fn find(workspace: &'a Workspace, revision: Option<&str>) -> Result<Self> {
        let repo = workspace.repo.as_ref().ok_or_else(|| {
            Diagnostic::error("there is no git repository here, and so nothing to compare with")
                .fix("run this in a clone, or name one with `-C`")
        })?;
        let commit = merge_base(workspace, repo, revision)?;
        Ok(Self { workspace, commit, changed: workspace.changed_since(commit)? })
    }

    /// Returns the repository as the merge base has it, under today's settings if `keeps_settings`.
    pub fn before(&self, keeps_settings: bool) -> Result<Workspace> {
        match keeps_settings {
            true => self.workspace.before_with_own_settings(self.commit, &self.changed),
            false => self.workspace.before(self.commit, &self.changed),
        }
    }

    /// Compares the selected environments at the merge base and in the working tree.
    pub fn compare(&self, selection: Selection) -> Result<Comparison> {
        let is_all = matches!(selection, Selection::Configured([]));
        let before = self.before(matches!(selection, Selection::Stack(_)))?;
        let (old, new) = selection.environments(&before, self.workspace)?;
        let report = super::compare(
            Version { workspace: &before, environments: &old },
            Version { workspace: self.workspace, environments: &new },
            &self.changed,
        );
        let names = new.iter().filter(|_| !is_all).map(|env| format!("{} ", env.name));
        let marker = format!("<!-- stackbridge diff {}-->", names.collect::<String>());
        Ok(Comparison { report, base: self.commit.to_string(), marker, _before: before })
    }
}

impl Selection<'_> {
    /// Returns the environments before and after the change.
    fn environments(
        self,
        before: &Workspace,
        after: &Workspace,
    ) -> Result<(Vec<Environment>, Vec<Environment>)> {
        let names = match self {
            Self::Configured(names) => names,
            Self::Stack(new) => {
                let old = new.iter().filter(|env| before.tree().item(&env.stack).is_some());
                return Ok((old.cloned().collect(), new));
            }
        };
        let [mut old, mut new] = [before, after].map(|side| side.config.environments.clone());
        for side in [&mut old, &mut new] {
            side.retain(|environment| names.is_empty() || names.contains(&environment.name));
        }
        let unknown = names.iter().filter(|name| before.config.environment(name).is_err());
        let unknown: Vec<String> = unknown.cloned().collect();
        if old.is_empty() || !unknown.is_empty() {
            after.environments(&unknown)?;
        }
        Ok((old, new))
    }
}

impl Comparison {
    /// Keeps `body` in this comparison's one comment on the pull request.
    pub fn comment(&self, workspace: &Workspace, number: u64, body: &str) -> Result<Commented> {
        let origin = workspace.repo.as_ref().and_then(|repo| repo.remote_url("origin"));
        // A fork's pipeline on GitLab clones the fork, but the number is the target project's.
        let is_from_fork = variable("CI_MERGE_REQUEST_PROJECT_PATH") != variable("CI_PROJECT_PATH");
        let url = variable("CI_MERGE_REQUEST_PROJECT_URL").filter(|_| is_from_fork).or(origin);
        let forge = Forge::connect(&workspace.config.settings.forge, &url.unwrap_or_default())?;
        forge.upsert_comment(number, &self.marker, body)
    }
}

fn merge_base(workspace: &Workspace, repo: &Repo, revision: Option<&str>) -> Result<CommitId> {
    let offline = workspace.is_offline();
    if let Some(revision) = revision {
        return repo.merge_base(Base::Revision(revision), offline);
    }
    let targets = ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"];
    if let Some(target) = targets.into_iter().find_map(variable) {
        return repo.merge_base(Base::Branch(&target), offline);
    }
    repo.merge_base(Base::Branch(&workspace.config.settings.branch), offline).or_else(|error| {
        let other = repo.default_branch().filter(|_| !repo.is_shallow());
        other.map_or(Err(error), |branch| repo.merge_base(Base::Branch(&branch), offline))
    })
}
