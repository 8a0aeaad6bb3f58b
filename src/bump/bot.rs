//! Keeps the pull requests in step with the changes. All that it remembers is in their text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::change::{Change, Topic, short_name};
use super::pin::Move;
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::{Proposal, Published, Publisher, PullRequest};
use crate::tree::Edits;

const MARK_START: &str = "<!-- stackbridge: versions ";
const MARK_END: &str = " -->";
const OBSOLETE: &str = "stackbridge closed this pull request: the base branch no longer needs it.";

/// A change, worked out in full.
pub struct Prepared {
    /// The pins, and the files that are generated from them.
    pub edits: Edits,
    pub title: String,
    pub body: String,
    pub breaks: bool,
    pub notes: NotesState,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NotesState {
    None,
    Shown,
    Unreachable,
}

pub enum Outcome {
    Published(Published),
    /// A person closed this pull request for the same versions.
    Declined(PullRequest),
    /// Nothing is done in this run, for this reason.
    Waiting(&'static str),
    Closed(PullRequest),
    Failed(Diagnostic),
}

pub struct Step {
    pub title: String,
    pub branch: String,
    pub outcome: Outcome,
}

/// Hidden on a pull request's first line, so that no title or template is relied on.
#[derive(Default, Serialize, Deserialize)]
struct Mark {
    /// Each dependency with its new version.
    to: BTreeSet<(String, String)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    notes: bool,
}

impl Mark {
    fn of(pull: &PullRequest) -> Option<Self> {
        let json = pull.body.lines().find_map(|line| line.trim().strip_prefix(MARK_START))?;
        serde_json::from_str(json.strip_suffix(MARK_END)?).ok()
    }

    fn line(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!("{MARK_START}{}{MARK_END}", json.replace('>', "\\u003e").replace('@', "\\u0040"))
    }
}

fn entry(it: &Move) -> (String, String) {
    (it.pin.name.clone(), it.shown().1)
}

/// The branches of one kind of run, for one base branch and one settings file. A run never
/// touches any other.
pub struct Branches(String);

impl Branches {
    /// `config` is `None` for the settings file in its usual place.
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

/// Readable, valid in a branch's name, and distinct for each `identity`.
fn named(text: &str, identity: &str) -> String {
    let hash: String =
        Sha256::digest(identity).iter().take(3).map(|b| format!("{b:02x}")).collect();
    format!("{}-{hash}", slug(text))
}

fn slug(text: &str) -> String {
    const LONGEST: usize = 60;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").chars().take(LONGEST).collect()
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
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Newest { .. } => "bump",
            Self::ByHand(_) => "set",
            Self::Promotion(_) => "promote",
        }
    }
}

pub struct Bot<'a> {
    pub publisher: &'a Publisher,
    pub branches: Branches,
    pub scope: Scope<'a>,
    pub prepare: &'a dyn Fn(&Change) -> Result<Prepared>,
}

impl Bot<'_> {
    /// A failure with one pull request does not stop the others.
    pub fn run(&self, changes: Vec<Change>) -> Vec<Step> {
        let (mut steps, mut wanted, mut kept) = (Vec::new(), Vec::new(), BTreeSet::new());
        for mut change in changes {
            let (title, branch) = (change.title.clone(), self.branches.of(&change.topic));
            let declined = self.drop_declined(&mut change);
            if !matches!(declined, Ok(Some(_))) {
                kept.insert(branch.clone());
            }
            match declined {
                Ok(None) => wanted.push((branch, change)),
                Ok(Some(pull)) => {
                    steps.push(Step { title, branch, outcome: Outcome::Declined(pull) })
                }
                Err(error) => steps.push(Step { title, branch, outcome: Outcome::Failed(error) }),
            }
        }
        let idle = self.publisher.idle_branches();
        for branch in idle.filter(|it| self.branches.holds(it) && !kept.contains(*it)) {
            if let Err(error) = self.publisher.finish_withdrawal(branch, OBSOLETE) {
                let (title, branch) = ("Delete a leftover branch".to_owned(), branch.to_owned());
                steps.push(Step { title, branch, outcome: Outcome::Failed(error) });
            }
        }
        let all = self.publisher.open_pull_requests().iter();
        let ours: Vec<_> = all.filter(|pull| self.branches.holds(&pull.branch)).collect();
        let mut open = ours.len();
        for pull in ours.into_iter().filter(|it| !kept.contains(&it.branch) && self.answers_for(it))
        {
            let outcome = match self.publisher.withdraw(pull, OBSOLETE) {
                Ok(true) => Outcome::Closed(pull.clone()),
                Ok(false) => Outcome::Published(Published::LeftAlone(Some(pull.clone()))),
                Err(error) => Outcome::Failed(error),
            };
            open -= usize::from(matches!(outcome, Outcome::Closed(_)));
            steps.push(Step { title: pull.title.clone(), branch: pull.branch.clone(), outcome });
        }
        for (branch, change) in wanted {
            let is_full = matches!(self.scope, Scope::Newest { limit, .. } if open >= limit);
            let (title, outcome) = match self.publisher.open_from(&branch) {
                None if is_full => {
                    (change.title, Outcome::Waiting("`bump.pullRequestLimit` is reached"))
                }
                _ => self
                    .propose(&branch, &change)
                    .unwrap_or_else(|error| (change.title, Outcome::Failed(error))),
            };
            open += usize::from(matches!(outcome, Outcome::Published(Published::Opened(_))));
            steps.push(Step { title, branch, outcome });
        }
        steps
    }

    fn answers_for(&self, pull: &PullRequest) -> bool {
        match &self.scope {
            Scope::Newest { is_settled, .. } => {
                Mark::of(pull).is_some_and(|mark| mark.to.iter().all(|(name, _)| is_settled(name)))
            }
            Scope::ByHand(topic) | Scope::Promotion(topic) => {
                pull.branch == self.branches.of(topic)
            }
        }
    }

    /// Where a person turned the change down, if they did. A group goes on without the members
    /// that were turned down. Any other change is whole: its pins move together or not at all.
    fn drop_declined(&self, change: &mut Change) -> Result<Option<PullRequest>> {
        // A dependency may have been turned down on its own, before it joined a group.
        let Topic { is_group, is_major, .. } = change.topic;
        let alone = |it: &Move| Topic { name: it.pin.name.clone(), is_group: false, is_major };
        let mut topics = BTreeSet::from([change.topic.clone()]);
        topics.extend(change.moves.iter().filter(|_| is_group).map(alone));
        let open = self.publisher.open_from(&self.branches.of(&change.topic));
        let still_open = open.and_then(Mark::of).unwrap_or_default().to;
        for topic in topics {
            for pull in self.publisher.closed_from(&self.branches.of(&topic))? {
                let Some(mark) = Mark::of(&pull).filter(|_| !pull.is_merged) else { continue };
                let is_wanted =
                    |it: &Move| !mark.to.contains(&entry(it)) || still_open.contains(&entry(it));
                if !change.moves.iter().any(is_wanted) {
                    return Ok(Some(pull));
                } else if is_group {
                    change.moves.retain(is_wanted);
                }
            }
        }
        Ok(None)
    }

    fn propose(&self, branch: &str, change: &Change) -> Result<(String, Outcome)> {
        let Prepared { edits, title, body, breaks, notes } = (self.prepare)(change)?;
        let mark = Mark {
            to: change.moves.iter().map(entry).collect(),
            notes: notes == NotesState::Shown,
        };
        let earlier = self.publisher.open_from(branch).and_then(Mark::of).unwrap_or_default();
        if notes == NotesState::Unreachable && earlier.notes && earlier.to == mark.to {
            return Ok((title, Outcome::Waiting("its release notes cannot be read just now")));
        }
        let (branch, body) = (branch.to_owned(), format!("{}\n{body}", mark.line()));
        let proposal = Proposal { branch, edits, title, body, is_draft: breaks };
        let published = self.publisher.propose(&proposal)?;
        Ok((proposal.title, Outcome::Published(published)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_read_alike_get_valid_branches_of_their_own() {
        let branches = Branches::new("bump", "main", None);
        let names = ["a.test/b/c", "a.test/b-c", "b.test/b/c", "..lock ~^:", "é"];
        let topic = |name: &str| Topic { is_major: false, name: name.into(), is_group: false };
        let made: BTreeSet<_> = names.iter().map(|name| branches.of(&topic(name))).collect();
        assert_eq!(made.len(), names.len());
        assert!(made.iter().all(|it| git2::Reference::is_valid_name(&format!("refs/heads/{it}"))));
        for other in
            [Branches::new("bump", "main/1", None), Branches::new("bump", "main", Some("a"))]
        {
            assert!(!branches.holds(&other.of(&topic("web"))));
        }
    }
}
