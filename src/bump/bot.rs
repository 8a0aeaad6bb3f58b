//! Keeps the pull requests in step with the changes. All that it remembers is in their text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::describe::Describer;
use super::group::{BumpGroup, Topic, short_name};
use super::pin::Move;
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::{Proposal, Published, Publisher, PullRequest};
use crate::tree::Edits;

const MARKER_START: &str = "<!-- stackbridge: versions ";
const MARKER_END: &str = " -->";
const OBSOLETE: &str = "stackbridge closed this pull request: the base branch no longer needs it.";

/// A pull request's files and text.
pub struct PreparedBump {
    /// The pins, and the files that are generated from them.
    pub edits: Edits,
    pub title: String,
    pub body: String,
    /// Whether something stops working, which makes the pull request a draft.
    pub breaks: bool,
    /// Whether the forge is to merge it once its checks pass.
    pub may_merge: bool,
    pub notes: NotesState,
}

/// Whether a pull request quotes release notes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NotesState {
    None,
    Shown,
    Unreachable,
}

/// What became of one pull request.
pub enum Outcome {
    Published(Published),
    /// A person closed this pull request for the same versions.
    Declined(PullRequest),
    /// Nothing is done in this run, for this reason.
    Waiting(&'static str),
    Closed(PullRequest),
    Failed(Diagnostic),
}

/// One pull request's part in a run.
pub struct PullRequestStep {
    pub title: String,
    pub branch: String,
    pub outcome: Outcome,
}

/// The versions that a pull request proposes, hidden on its first line so that no title or template
/// is relied on.
#[derive(Default, Serialize, Deserialize)]
struct VersionMarker {
    /// Each dependency with its new version.
    to: BTreeSet<(String, String)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    notes: bool,
}

impl VersionMarker {
    fn of(pull: &PullRequest) -> Option<Self> {
        let json = pull.body.lines().find_map(|line| line.trim().strip_prefix(MARKER_START))?;
        serde_json::from_str(json.strip_suffix(MARKER_END)?).ok()
    }

    fn line(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!(
            "{MARKER_START}{}{MARKER_END}",
            json.replace('>', "\\u003e").replace('@', "\\u0040")
        )
    }
}

fn entry(moved: &Move) -> (String, String) {
    (moved.pin.name.clone(), moved.shown().1)
}

/// The branches of one kind of run, for one base branch and one settings file. A run never
/// touches any other.
pub struct Branches(String);

impl Branches {
    /// Names the branches. `config` is `None` for the settings file in its usual place.
    pub fn new(kind: &str, base: &str, config: Option<&str>) -> Self {
        let is_plain = config.is_none() && slug(base) == base;
        let owner = if is_plain {
            base.to_owned()
        } else {
            named(base, &format!("{base} {}", config.unwrap_or("")))
        };
        Self(format!("stackbridge/{kind}/{owner}/"))
    }

    fn of(&self, topic: &Topic) -> String {
        let identity = format!("{} {}", topic.is_group, topic.name);
        let major = if topic.is_major { "-major" } else { "" };
        format!("{}{}{major}", self.0, named(short_name(&topic.name), &identity))
    }

    fn holds(&self, branch: &str) -> bool {
        branch.starts_with(&self.0)
    }
}

/// Builds a name that is readable, valid in a branch's name, and distinct for each `identity`.
fn named(text: &str, identity: &str) -> String {
    let hash: String =
        Sha256::digest(identity).iter().take(3).map(|b| format!("{b:02x}")).collect();
    format!("{}-{hash}", slug(text))
}

fn slug(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").chars().take(MAX_CHARS).collect()
}

/// What a run answers for.
pub enum Scope<'a> {
    /// The newest versions. A pull request can be obsolete only if the run knows all there is to
    /// know about its dependencies, and so calls them settled.
    Newest {
        limit: usize,
        is_settled: &'a dyn Fn(&str) -> bool,
    },
    ByHand(Topic),
    Promotion(Topic),
}

impl Scope<'_> {
    /// The part of a branch's name that tells this kind of run.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Newest { .. } => "bump",
            Self::ByHand(_) => "set",
            Self::Promotion(_) => "promote",
        }
    }
}

/// Opens, updates and closes the pull requests of one scope.
pub struct Bot<'a> {
    pub publisher: &'a Publisher,
    pub branches: Branches,
    pub scope: Scope<'a>,
    pub describer: Describer<'a>,
}

impl Bot<'_> {
    /// Proposes each group, and closes what is obsolete. A failure with one pull request does not
    /// stop the others.
    pub fn run(&self, groups: Vec<BumpGroup>) -> Vec<PullRequestStep> {
        let (mut steps, mut wanted, mut kept) = (Vec::new(), Vec::new(), BTreeSet::new());
        for mut group in groups {
            let branch = self.branches.of(&group.topic);
            let declined = self.drop_declined(&mut group);
            if !matches!(declined, Ok(Some(_))) {
                kept.insert(branch.clone());
            }
            let outcome = declined.map(|pull| pull.map(Outcome::Declined));
            match outcome.unwrap_or_else(|error| Some(Outcome::Failed(error))) {
                Some(outcome) => {
                    steps.push(PullRequestStep { title: group.title, branch, outcome })
                }
                None => wanted.push((branch, group)),
            }
        }
        let idle = self.publisher.idle_branches();
        for branch in idle.filter(|branch| self.branches.holds(branch) && !kept.contains(*branch)) {
            if let Err(error) = self.publisher.finish_withdrawal(branch, OBSOLETE) {
                let (title, branch) = ("Delete a leftover branch".to_owned(), branch.to_owned());
                steps.push(PullRequestStep { title, branch, outcome: Outcome::Failed(error) });
            }
        }
        let all = self.publisher.open_pull_requests().iter();
        let ours: Vec<_> = all.filter(|pull| self.branches.holds(&pull.branch)).collect();
        let mut open = ours.len();
        for pull in ours {
            if kept.contains(&pull.branch) || !self.answers_for(pull) {
                continue;
            }
            let outcome = match self.publisher.withdraw(pull, OBSOLETE) {
                Ok(true) => Outcome::Closed(pull.clone()),
                Ok(false) => Outcome::Published(Published::LeftAlone(Some(pull.clone()))),
                Err(error) => Outcome::Failed(error),
            };
            open -= usize::from(matches!(outcome, Outcome::Closed(_)));
            let (title, branch) = (pull.title.clone(), pull.branch.clone());
            steps.push(PullRequestStep { title, branch, outcome });
        }
        for (branch, group) in wanted {
            let is_full = matches!(self.scope, Scope::Newest { limit, .. } if open >= limit);
            let (title, outcome) = match self.publisher.open_from(&branch) {
                None if is_full => {
                    (group.title, Outcome::Waiting("`bump.pullRequestLimit` is reached"))
                }
                _ => self
                    .propose(&branch, &group)
                    .unwrap_or_else(|error| (group.title, Outcome::Failed(error))),
            };
            open += usize::from(matches!(outcome, Outcome::Published(Published::Opened(_))));
            steps.push(PullRequestStep { title, branch, outcome });
        }
        steps
    }

    fn answers_for(&self, pull: &PullRequest) -> bool {
        match &self.scope {
            Scope::Newest { is_settled, .. } => VersionMarker::of(pull)
                .is_some_and(|marker| marker.to.iter().all(|(name, _)| is_settled(name))),
            Scope::ByHand(topic) | Scope::Promotion(topic) => {
                pull.branch == self.branches.of(topic)
            }
        }
    }

    /// Returns the pull request in which a person turned the change down, if they did. A configured
    /// group goes on without the members that were turned down. Any other is whole: its pins move
    /// together or not at all.
    fn drop_declined(&self, group: &mut BumpGroup) -> Result<Option<PullRequest>> {
        // A dependency may have been turned down on its own, before it joined a group.
        let Topic { is_group, is_major, .. } = group.topic;
        let mut topics = BTreeSet::from([group.topic.clone()]);
        for Move { pin, .. } in group.moves.iter().filter(|_| is_group) {
            topics.insert(Topic { name: pin.name.clone(), is_group: false, is_major });
        }
        let open = self.publisher.open_from(&self.branches.of(&group.topic));
        let still_open = open.and_then(VersionMarker::of).unwrap_or_default().to;
        for topic in topics {
            for pull in self.publisher.closed_from(&self.branches.of(&topic))? {
                let Some(marker) = VersionMarker::of(&pull).filter(|_| !pull.is_merged) else {
                    continue;
                };
                let declined = &marker.to - &still_open;
                if group.moves.iter().all(|moved| declined.contains(&entry(moved))) {
                    return Ok(Some(pull));
                } else if is_group {
                    group.moves.retain(|moved| !declined.contains(&entry(moved)));
                }
            }
        }
        Ok(None)
    }

    fn propose(&self, branch: &str, group: &BumpGroup) -> Result<(String, Outcome)> {
        // An open pull request that is not brought up to date must not merge on an earlier verdict.
        let hold =
            || self.publisher.open_from(branch).map(|it| self.publisher.hold(it)).transpose();
        let prepared = self.describer.prepare(group).or_else(|error| hold().and(Err(error)));
        let PreparedBump { edits, title, body, breaks, may_merge, notes } = prepared?;
        let marker = VersionMarker {
            to: group.moves.iter().map(entry).collect(),
            notes: notes == NotesState::Shown,
        };
        let earlier =
            self.publisher.open_from(branch).and_then(VersionMarker::of).unwrap_or_default();
        if notes == NotesState::Unreachable && earlier.notes && earlier.to == marker.to {
            hold()?;
            return Ok((title, Outcome::Waiting("its release notes cannot be read just now")));
        }
        let (branch, body) = (branch.to_owned(), format!("{}\n{body}", marker.line()));
        let proposal = Proposal { branch, edits, title, body, is_draft: breaks, may_merge };
        let published = self.publisher.propose(&proposal)?;
        Ok((proposal.title, Outcome::Published(published)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topic(name: &str) -> Topic {
        Topic { is_major: false, name: name.into(), is_group: false }
    }

    #[test]
    fn names_that_read_alike_get_valid_branches_of_their_own() {
        let branches = Branches::new("bump", "main", None);
        let names = ["a.test/b/c", "a.test/b-c", "b.test/b/c", "..lock ~^:", "é"];
        let made: BTreeSet<_> = names.iter().map(|name| branches.of(&topic(name))).collect();
        assert_eq!(made.len(), names.len());
        assert!(
            made.iter().all(|name| git2::Reference::is_valid_name(&format!("refs/heads/{name}")))
        );
        for other in
            [Branches::new("bump", "main/1", None), Branches::new("bump", "main", Some("a"))]
        {
            assert!(!branches.holds(&other.of(&topic("web"))));
        }
    }
}
