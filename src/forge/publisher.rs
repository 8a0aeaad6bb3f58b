//! Edits in, pull request out. Each step looks before it writes, so a repeated run writes nothing
//! and an interrupted one is finished by the next.

use std::cell::OnceCell;

use super::Forge;
use super::comments::same_text;
use super::pulls::{Content, PullRequest};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::settings::ForgeSettings;
use crate::git::publish::{Origin, Tip};
use crate::git::{CommitId, Repo};
use crate::tree::Edits;

/// Records that we asked for a draft, so that a person's "ready for review" is not undone.
const DRAFT_MARK: &str = "\n<!-- stackbridge: draft -->";
/// Marks a pull request whose labels, which take a second call, are not set yet.
const UNLABELLED_MARK: &str = "\n<!-- stackbridge: unlabelled -->";
const MAX_TITLE_CHARS: usize = 200;

/// A pull request to open or update.
pub struct Proposal {
    pub branch: String,
    /// Changes to the files of [`Publisher::base`].
    pub edits: Edits,
    /// The title, which is also the commit's subject.
    pub title: String,
    /// Markdown of at most 65,000 characters.
    pub body: String,
    pub is_draft: bool,
    /// Whether the forge is to merge it by itself once its checks pass.
    pub may_merge: bool,
}

/// What became of a proposal.
#[derive(Debug)]
pub enum Published {
    Opened(PullRequest),
    Updated(PullRequest),
    Unchanged(PullRequest),
    /// The branch holds a commit that stackbridge did not make.
    LeftAlone(Option<PullRequest>),
}

/// Proposes changes to one branch of `origin`. The working tree and the index are never touched.
pub struct Publisher {
    forge: Forge,
    origin: Origin,
    base_branch: String,
    base: CommitId,
    labels: Vec<String>,
    open: Vec<PullRequest>,
    /// Every closed pull request, for a forge that can only list them all.
    closed: OnceCell<Vec<PullRequest>>,
}

impl Publisher {
    /// Signs in and fetches `base_branch`.
    #[tracing::instrument(name = "connect_to_forge", skip_all)]
    pub fn connect(repo: &Repo, settings: &ForgeSettings, base_branch: &str) -> Result<Self> {
        let url = repo.remote_url("origin").ok_or_else(|| {
            Diagnostic::error("there is no remote `origin` to push to")
                .fix("run `git remote add origin URL`")
        })?;
        let forge = Forge::connect(settings, &url)?;
        let token_goes_there = url.parse().is_ok_and(|url| forge.address.hosts(&url));
        let token = token_goes_there.then_some(forge.session.token.as_str());
        let origin = Origin::connect(repo, &url, token)?;
        let base = origin.fetch_base(base_branch)?;
        let open = forge.pull_requests("open", base_branch, None)?;
        let (base_branch, labels) = (base_branch.to_owned(), settings.labels.clone());
        Ok(Self { forge, origin, base_branch, base, labels, open, closed: OnceCell::new() })
    }

    /// The commit that proposals are made on: the base branch as `origin` has it.
    pub fn base(&self) -> CommitId {
        self.base
    }

    /// What the user should know before relying on these pull requests.
    pub fn warning(&self) -> Option<Diagnostic> {
        self.forge.session.is_default_token.then(|| {
            Diagnostic::warning("pull requests opened with the default GITHUB_TOKEN start no CI")
                .fix("set STACKBRIDGE_TOKEN to a personal or App token, or configure a GitHub App")
        })
    }

    /// The open pull requests, as they were on connecting.
    pub fn open_pull_requests(&self) -> &[PullRequest] {
        &self.open
    }

    /// The open pull request from `branch`.
    pub fn open_from(&self, branch: &str) -> Option<&PullRequest> {
        self.open.iter().find(|pull| pull.branch == branch)
    }

    /// Closed and merged pull requests from `branch`.
    pub fn closed_from(&self, branch: &str) -> Result<Vec<PullRequest>> {
        if self.forge.filters_by_branch() {
            return self.forge.pull_requests("closed", &self.base_branch, Some(branch));
        }
        if self.closed.get().is_none() {
            let _ = self.closed.set(self.forge.pull_requests("closed", &self.base_branch, None)?);
        }
        let all = self.closed.get().into_iter().flatten();
        Ok(all.filter(|pull| pull.branch == branch).cloned().collect())
    }

    /// Commits the edits, pushes them with a lease, and opens or updates the pull request.
    #[tracing::instrument(skip_all)]
    pub fn propose(&self, proposal: &Proposal) -> Result<Published> {
        let branch = proposal.branch.as_str();
        let open = self.open_from(branch);
        let tip = self.origin.tip(branch)?;
        if self.is_someone_elses(branch, tip.as_ref())? {
            return Ok(Published::LeftAlone(open.cloned()));
        }
        let title: String =
            proposal.title.chars().filter(|c| !c.is_control()).take(MAX_TITLE_CHARS).collect();
        let commit = self.origin.commit(self.base, &proposal.edits, &title)?;
        // A base that moved elsewhere is no reason to push and start CI again.
        let must_push = tip.as_ref().is_none_or(|tip| tip.change != commit.change);
        if must_push {
            self.origin.push(branch, Some(commit.id), tip.map(|tip| tip.id))?;
        }
        let mark = if proposal.is_draft { DRAFT_MARK } else { "" };
        let body = format!("{}{mark}", proposal.body.trim_end());
        let content = Content { title: title.trim(), body: &body, is_draft: proposal.is_draft };
        let Some(open) = open else {
            let mark = if self.labels.is_empty() { "" } else { UNLABELLED_MARK };
            let first = Content { body: &format!("{body}{mark}"), ..content };
            let opened = self.forge.open(branch, &self.base_branch, first)?;
            return Ok(Published::Opened(self.align(&opened, content)?.unwrap_or(opened)));
        };
        Ok(match self.align(open, content)? {
            Some(updated) => Published::Updated(updated),
            None if must_push => Published::Updated(open.clone()),
            None => Published::Unchanged(open.clone()),
        })
    }

    /// Closes a pull request, replacing its text with `reason`, and deletes its branch. Does
    /// nothing and returns false if the branch holds a commit that stackbridge did not make.
    pub fn withdraw(&self, pull: &PullRequest, reason: &str) -> Result<bool> {
        let tip = self.origin.tip(&pull.branch)?;
        if self.is_someone_elses(&pull.branch, tip.as_ref())? {
            return Ok(false);
        }
        // Deleting the branch first would close it too, and look like a person's decision.
        self.forge.close(pull, reason)?;
        if let Some(tip) = tip {
            self.origin.push(&pull.branch, None, Some(tip.id))?;
        }
        Ok(true)
    }

    /// The branches that no open pull request comes from.
    pub fn idle_branches(&self) -> impl Iterator<Item = &str> {
        self.origin.branches().filter(|branch| self.open_from(branch).is_none())
    }

    /// Deletes `branch` if a [`Self::withdraw`] with this `reason` was cut off before it could.
    pub fn finish_withdrawal(&self, branch: &str, reason: &str) -> Result<()> {
        let last = self.closed_from(branch)?.into_iter().max_by_key(|pull| pull.number);
        if last.is_some_and(|pull| same_text(&pull.body, reason))
            && let Some(tip) = self.origin.tip(branch)?.filter(|tip| tip.change.is_some())
        {
            self.origin.push(branch, None, Some(tip.id))?;
        }
        Ok(())
    }

    /// Makes the pull request say `content`. `None` if it already does.
    fn align(&self, pull: &PullRequest, content: Content) -> Result<Option<PullRequest>> {
        if pull.title == content.title && same_text(&pull.body, content.body) {
            return Ok(None);
        }
        if pull.body.contains(UNLABELLED_MARK) && !self.labels.is_empty() {
            self.forge.add_labels(pull, &self.labels)?;
        }
        let verdict_changed = pull.body.contains(DRAFT_MARK) != content.is_draft;
        let is_draft = if verdict_changed { content.is_draft } else { pull.is_draft };
        self.forge.update(pull, Content { is_draft, ..content }).map(Some)
    }

    /// Whether the branch holds a person's work. One that was merged as it stands holds nothing
    /// that could be lost.
    fn is_someone_elses(&self, branch: &str, tip: Option<&Tip>) -> Result<bool> {
        let Some(tip) = tip.filter(|tip| tip.change.is_none()) else { return Ok(false) };
        let closed = self.closed_from(branch)?;
        Ok(!closed.iter().any(|pull| pull.is_merged && pull.head == tip.id.to_string()))
    }
}
