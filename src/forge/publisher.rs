//! Edits in, pull request out. Each step looks before it writes, so a repeated run writes nothing
//! and an interrupted one is finished by the next.

use std::cell::OnceCell;

use super::Forge;
use super::address::Dialect;
use super::align::{AUTO_MERGE_MARK, Marks, Wanted};
use super::auto_merge::{AutoMerge, Merge};
use super::comments::same_text;
use super::pulls::{Content, PullRequest};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::settings::{ForgeSettings, MergeMethod};
use crate::git::publish::{Login, Origin, Tip};
use crate::git::{CommitId, Repo};
use crate::tree::Edits;

/// With a draft prefix, this is within the 255 characters that every forge takes.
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

impl Published {
    /// The pull request, unless someone else's branch has none.
    pub fn pull_request(&self) -> Option<&PullRequest> {
        match self {
            Self::Opened(pull) | Self::Updated(pull) | Self::Unchanged(pull) => Some(pull),
            Self::LeftAlone(pull) => pull.as_ref(),
        }
    }
}

/// Proposes changes to one branch of `origin`. The working tree and the index are never touched.
pub struct Publisher {
    forge: Forge,
    origin: Origin,
    base_branch: String,
    base: CommitId,
    labels: Vec<String>,
    merge_method: Option<MergeMethod>,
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
        let is_gitlab = forge.address.dialect == Dialect::GitLab;
        let login = token_goes_there.then_some(Login {
            user: if is_gitlab { "oauth2" } else { "x-access-token" },
            token: &forge.session.token,
            needs_git_suffix: is_gitlab,
        });
        let origin = Origin::connect(repo, &url, login)?;
        let base = origin.fetch_base(base_branch)?;
        let open = forge.pull_requests("open", base_branch, None)?;
        let (base_branch, labels) = (base_branch.to_owned(), settings.labels.clone());
        let (merge_method, closed) = (settings.merge_method, OnceCell::new());
        Ok(Self { forge, origin, base_branch, base, labels, merge_method, open, closed })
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
        // A push would leave the text behind if the forge takes no more calls.
        self.forge.api.require_quota()?;
        let branch = proposal.branch.as_str();
        let open = self.open_from(branch);
        let tip = self.origin.tip(branch)?;
        if self.is_someone_elses(branch, tip.as_ref())? {
            return Ok(Published::LeftAlone(open.map(|pull| self.hold(pull)).transpose()?));
        }
        let title: String =
            proposal.title.chars().filter(|c| !c.is_control()).take(MAX_TITLE_CHARS).collect();
        let commit = self.origin.commit(self.base, &proposal.edits, &title)?;
        // A base that moved elsewhere is no reason to push and start CI again.
        let kept = tip.as_ref().filter(|tip| tip.change == commit.change).map(|tip| tip.id);
        let must_push = kept.is_none();
        let may_merge = proposal.may_merge && !proposal.is_draft;
        let mut after_cancelling = None;
        if let Some(open) = open {
            let had = Marks::of(open);
            let becomes_draft = proposal.is_draft && !had.is_draft;
            if must_push || becomes_draft || (had.may_merge && !may_merge) {
                after_cancelling = Some(self.cancel_auto_merge(open)?);
            }
        }
        if must_push {
            self.origin.push(branch, Some(commit.id), tip.map(|tip| tip.id))?;
        }
        let body = self.forge.harmless(proposal.body.trim_end());
        let content = Content { title: title.trim(), body: &body, is_draft: proposal.is_draft };
        let wanted = Wanted { content, labels: &self.labels, may_merge };
        let (mut pull, is_edited) = match open {
            Some(open) => self.forge.align(open, Marks::of(open), &wanted)?,
            None => (self.open_new(branch, &wanted)?, true),
        };
        pull.auto_merge = after_cancelling.unwrap_or(pull.auto_merge);
        if may_merge && !pull.is_draft {
            self.start_auto_merge(
                &mut pull,
                kept.unwrap_or(commit.id),
                must_push || open.is_none(),
            );
        }
        Ok(match open {
            None => Published::Opened(pull),
            Some(_) if must_push || is_edited => Published::Updated(pull),
            Some(_) => Published::Unchanged(pull),
        })
    }

    /// Turns off the auto-merge that stackbridge asked for, if it did, and returns the pull request
    /// as it then is. One that a person turns on afterwards is theirs.
    pub fn hold(&self, pull: &PullRequest) -> Result<PullRequest> {
        if !Marks::of(pull).may_merge {
            return Ok(pull.clone());
        }
        let auto_merge = self.cancel_auto_merge(pull)?;
        let held = self.forge.set_text(pull, &pull.body.replace(AUTO_MERGE_MARK, ""))?;
        Ok(PullRequest { auto_merge, ..held })
    }

    /// Closes a pull request, replacing its text with `reason`, and deletes its branch. Does
    /// nothing and returns false if the branch holds a commit that stackbridge did not make.
    pub fn withdraw(&self, pull: &PullRequest, reason: &str) -> Result<bool> {
        let tip = self.origin.tip(&pull.branch)?;
        if self.is_someone_elses(&pull.branch, tip.as_ref())? {
            return self.hold(pull).map(|_| false);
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

    fn open_new(&self, branch: &str, wanted: &Wanted) -> Result<PullRequest> {
        let Wanted { content, labels, may_merge } = *wanted;
        let marks =
            Marks { is_draft: content.is_draft, is_unlabelled: !labels.is_empty(), may_merge };
        let first = Content { body: &marks.after(content.body), ..content };
        let opened = self.forge.open(branch, &self.base_branch, first)?;
        // A forge without drafts has opened an ordinary one, whatever the mark says.
        let had = Marks { is_draft: content.is_draft && opened.is_draft, ..Marks::of(&opened) };
        self.forge.align(&opened, had, wanted).map(|(pull, _)| pull)
    }

    fn start_auto_merge(&self, pull: &mut PullRequest, commit: CommitId, is_fresh: bool) {
        let (base, commit, method) = (&self.base_branch, &commit.to_string(), self.merge_method);
        match self.forge.start_auto_merge(Merge { pull, base, commit, method, is_fresh }) {
            Ok(state) => pull.auto_merge = state,
            Err(warning) => {
                pull.auto_merge = AutoMerge::Refused;
                pull.warnings.push(warning);
            }
        }
        pull.is_merged |= pull.auto_merge == AutoMerge::Merged;
    }

    fn cancel_auto_merge(&self, pull: &PullRequest) -> Result<AutoMerge> {
        let was_on =
            self.forge.cancel_auto_merge(pull, Marks::of(pull).may_merge).map_err(|error| {
                error
                    .note("auto-merge could not be cancelled, so nothing was pushed")
                    .fix(format!("turn auto-merge off at {} if it is on, then run again", pull.url))
            })?;
        Ok(if was_on { AutoMerge::Cancelled } else { AutoMerge::Off })
    }

    /// Whether the branch holds a person's work. One that was merged as it stands holds nothing
    /// that could be lost.
    fn is_someone_elses(&self, branch: &str, tip: Option<&Tip>) -> Result<bool> {
        let Some(tip) = tip.filter(|tip| tip.change.is_none()) else { return Ok(false) };
        let closed = self.closed_from(branch)?;
        Ok(!closed.iter().any(|pull| pull.is_merged && pull.head == tip.id.to_string()))
    }
}
