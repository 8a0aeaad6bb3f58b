//! Gathers moves into groups: one for each pull request.

use std::collections::{BTreeMap, BTreeSet};

use super::lookup::{PinFinding, Verdict};
use super::pin::Move;
use super::request::Policy;
use crate::config::bump::Rule;

/// What a pull request is about, whatever the versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    /// Whether the versions are new majors. As the first field it sorts them last, so that they are
    /// the first to wait for the limit.
    pub is_major: bool,
    /// A dependency or a group.
    pub name: String,
    /// Whether `name` is a `group` in `bump.rules`.
    pub is_group: bool,
}

/// The moves that share one pull request.
#[derive(Clone, Debug)]
pub struct BumpGroup {
    pub topic: Topic,
    pub title: String,
    pub moves: Vec<Move>,
    /// Whether the rules ask for `automerge` for each of the moves.
    pub wants_automerge: bool,
}

impl Topic {
    /// The topic of a dependency, or of the group that the rules put it in.
    pub fn of(dependency: &str, rules: &[Rule], is_major: bool) -> Self {
        let group = Policy::of(rules, dependency).group;
        Self { is_major, name: group.unwrap_or(dependency).to_owned(), is_group: group.is_some() }
    }
}

impl BumpGroup {
    fn of(topic: Topic, moves: Vec<Move>, rules: &[Rule]) -> Self {
        let versions =
            Vec::from_iter(BTreeSet::from_iter(moves.iter().map(|moved| moved.shown().1)));
        let title = match topic {
            Topic { is_group: false, .. } => {
                format!("Bump {} to {}", short_name(&topic.name), versions.join(", "))
            }
            Topic { is_major: true, .. } => format!("Bump the {} group (major)", topic.name),
            Topic { .. } => format!("Bump the {} group", topic.name),
        };
        let mut policies = moves.iter().map(|moved| Policy::of(rules, &moved.pin.name));
        let wants_automerge =
            policies.all(|it| it.automerge && (it.automerge_major || !topic.is_major));
        Self { topic, title, moves, wants_automerge }
    }
}

/// Drops the host, which says little in a title or a branch.
pub fn short_name(name: &str) -> &str {
    let path = name.split_once('/').filter(|(host, _)| host.contains(['.', ':']));
    path.map_or(name, |(_, path)| path.strip_prefix("library/").unwrap_or(path))
}

/// Lists the topics that a failed lookup blocks. A dependency's pins move together, so a failure at
/// one blocks them all, and their group too.
pub fn blocked_topics(findings: &[PinFinding], rules: &[Rule]) -> BTreeSet<Topic> {
    let failures = findings.iter().filter(|finding| matches!(finding.verdict, Verdict::Failed(_)));
    failures.map(|finding| Topic::of(&finding.pin.name, rules, false)).collect()
}

/// Groups the offered versions by topic, leaving out the blocked topics.
pub fn group_moves(findings: &[PinFinding], rules: &[Rule]) -> Vec<BumpGroup> {
    let blocked = blocked_topics(findings, rules);
    let mut by_topic: BTreeMap<Topic, Vec<Move>> = BTreeMap::new();
    for PinFinding { pin, verdict } in findings {
        let Verdict::Known(offer) = verdict else { continue };
        if blocked.contains(&Topic::of(&pin.name, rules, false)) {
            continue;
        }
        for (to, is_major) in [(&offer.next, false), (&offer.major, true)] {
            if let Some(to) = to.clone() {
                let moves = by_topic.entry(Topic::of(&pin.name, rules, is_major)).or_default();
                moves.push(Move { pin: pin.clone(), to });
            }
        }
    }
    by_topic.into_iter().map(|(topic, moves)| BumpGroup::of(topic, moves, rules)).collect()
}

/// Picks one move for each pin of `groups`: the major one if it is wanted and there is one.
pub fn merge_groups(groups: &[BumpGroup], with_majors: bool) -> Vec<Move> {
    let wanted = groups.iter().filter(|group| with_majors || !group.topic.is_major);
    let mut by_place = BTreeMap::new();
    for moved in wanted.flat_map(|group| &group.moves) {
        by_place.insert((&moved.pin.file, moved.pin.location.bytes().start), moved.clone());
    }
    by_place.into_values().collect()
}
