//! Turns a forge's own auto-merge on and off.
//!
//! Each forge waits only for the checks that the repository requires, and Gitea and GitLab merge at
//! once when there is nothing to wait for. So it is turned on only where a check is required.

mod gitea;
mod github;
mod gitlab;

use std::time::Duration;

use super::Forge;
use super::address::Dialect;
use super::pulls::PullRequest;
use super::settings::MergeMethod;
use crate::diagnostic::{Diagnostic, Result, Severity};

/// The pauses between looks at a forge that is still taking in a push: 20 seconds in all.
const PAUSES_MS: [u64; 7] = [250, 750, 1_000, 2_000, 4_000, 6_000, 6_000];

/// Whether the forge will merge a pull request by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AutoMerge {
    Off,
    On,
    /// It was on, and this run turned it off.
    Cancelled,
    /// It was asked for and is off. A warning of the pull request says why.
    Refused,
    /// It was turned on after the checks had passed, so the forge merged at once.
    Merged,
}

impl AutoMerge {
    pub(super) fn on_if(is_on: bool) -> Self {
        if is_on { Self::On } else { Self::Off }
    }
}

/// What to merge, and how.
#[derive(Clone, Copy)]
pub(super) struct Merge<'a> {
    pub pull: &'a PullRequest,
    pub base: &'a str,
    /// The commit that was judged safe.
    pub commit: &'a str,
    pub method: Option<MergeMethod>,
    /// Whether this run pushed the commit or opened the pull request, so the forge may lag behind.
    pub is_fresh: bool,
}

impl Forge {
    /// Has the forge merge once the required checks pass. The error is a warning.
    pub(super) fn start_auto_merge(&self, merge: Merge) -> Result<AutoMerge> {
        let started = match self.address.dialect {
            _ if merge.pull.auto_merge == AutoMerge::On => Ok(AutoMerge::On),
            Dialect::GitHub => github::start(self, merge),
            Dialect::Gitea => gitea::start(self, merge),
            Dialect::GitLab => gitlab::start(self, merge),
        };
        started.map_err(|reason| {
            reason
                .with_severity(Severity::Warning)
                .note("auto-merge was not turned on, so the pull request stays open")
        })
    }

    /// Makes sure that auto-merge is off, and returns whether it was on. `may_be_on` has the forge
    /// asked again even though its list said that it was off.
    pub(super) fn cancel_auto_merge(&self, pull: &PullRequest, may_be_on: bool) -> Result<bool> {
        let cancel = match self.address.dialect {
            // Gitea's list does not tell, so it is always asked.
            Dialect::Gitea => return gitea::cancel(self, pull),
            _ if pull.auto_merge != AutoMerge::On && !may_be_on => return Ok(false),
            Dialect::GitHub => github::cancel,
            Dialect::GitLab => gitlab::cancel,
        };
        if !self.is_waiting_to_merge(pull)? {
            return Ok(false);
        }
        cancel(self, pull)?;
        // GitLab answers with a success even when it did not cancel.
        if self.is_waiting_to_merge(pull)? {
            return Err(Diagnostic::error("the forge did not turn auto-merge off"));
        }
        Ok(true)
    }

    fn is_waiting_to_merge(&self, pull: &PullRequest) -> Result<bool> {
        let now = self.pull_request(pull.number)?;
        if now.is_merged {
            return Err(Diagnostic::error("the pull request was merged during this run"));
        }
        Ok(now.auto_merge == AutoMerge::On)
    }
}

/// Calls `look` until it finds something. With `may_lag` false, it looks once.
fn wait_for<T>(may_lag: bool, mut look: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    for pause in PAUSES_MS.into_iter().filter(|_| may_lag) {
        if let Some(found) = look()? {
            return Ok(Some(found));
        }
        std::thread::sleep(Duration::from_millis(pause));
    }
    look()
}

/// Waits until the pull request shows the commit, so that no earlier commit's checks count.
fn wait_for_commit(forge: &Forge, merge: Merge) -> Result<()> {
    let shows_it =
        || Ok((forge.pull_request(merge.pull.number)?.head == merge.commit).then_some(()));
    wait_for(merge.is_fresh, shows_it)?.ok_or_else(|| {
        Diagnostic::error(format!("the pull request is not at the commit {:.7}", merge.commit))
            .fix("run again")
    })
}

/// Picks the configured method, or else the first that the repository allows.
fn choose_method(wanted: Option<MergeMethod>, allowed: &[MergeMethod]) -> Result<MergeMethod> {
    let chosen = allowed.iter().find(|method| wanted.is_none_or(|wanted| wanted == **method));
    chosen.copied().ok_or_else(|| {
        let name = wanted.map_or("squash`, `rebase` or `merge", MergeMethod::name);
        Diagnostic::error(format!("the repository does not allow the merge method `{name}`"))
            .fix("allow it in the repository's settings, or change `forge.mergeMethod`")
    })
}

fn no_required_check(base: &str) -> Diagnostic {
    Diagnostic::error(format!("`{base}` requires no check, so auto-merge would not wait for one"))
        .fix(format!("protect `{base}`, and name the status checks that must pass"))
}
