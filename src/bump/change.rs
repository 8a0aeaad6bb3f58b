//! Gathers moves into changes: one for each pull request.

use std::collections::{BTreeMap, BTreeSet};

use super::lookup::{Finding, Verdict};
use super::pin::{Move, Target};
use super::request::Policy;
use crate::config::bump::Rule;

/// What a pull request is about, whatever the versions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic {
    /// First, so that majors come last and are the first to wait for the limit.
    pub is_major: bool,
    /// A dependency or a group.
    pub name: String,
    pub is_group: bool,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub topic: Topic,
    pub title: String,
    pub moves: Vec<Move>,
}

impl Topic {
    pub fn of(dependency: &str, rules: &[Rule], is_major: bool) -> Self {
        let group = Policy::of(rules, dependency).group;
        Self { is_major, name: group.unwrap_or(dependency).to_owned(), is_group: group.is_some() }
    }
}

impl Change {
    fn of(topic: Topic, moves: Vec<Move>) -> Self {
        let versions = Vec::from_iter(BTreeSet::from_iter(moves.iter().map(|it| it.shown().1)));
        let title = match topic {
            Topic { is_group: false, .. } => {
                format!("Bump {} to {}", short_name(&topic.name), versions.join(", "))
            }
            Topic { is_major: true, .. } => format!("Bump the {} group (major)", topic.name),
            Topic { .. } => format!("Bump the {} group", topic.name),
        };
        Self { topic, title, moves }
    }
}

/// Without the host, which says little in a title or a branch.
pub fn short_name(name: &str) -> &str {
    let path = name.split_once('/').filter(|(host, _)| host.contains(['.', ':']));
    path.map_or(name, |(_, path)| path.strip_prefix("library/").unwrap_or(path))
}

/// What a failed lookup leaves as it is. A dependency's pins move together, so a failure at one
/// holds them all, and their group too.
pub fn held(findings: &[Finding], rules: &[Rule]) -> BTreeSet<Topic> {
    let failures = findings.iter().filter(|it| matches!(it.verdict, Verdict::Failed(_)));
    failures.map(|finding| Topic::of(&finding.pin.name, rules, false)).collect()
}

pub fn changes(findings: &[Finding], rules: &[Rule]) -> Vec<Change> {
    let (topic, held) = (|name, is_major| Topic::of(name, rules, is_major), held(findings, rules));
    let mut by_topic: BTreeMap<Topic, Vec<Move>> = BTreeMap::new();
    for Finding { pin, verdict } in findings {
        let Verdict::Known(offer) = verdict else { continue };
        if held.contains(&topic(&pin.name, false)) {
            continue;
        }
        let mut add = |to: &Option<Target>, is_major| {
            if let Some(to) = to.clone() {
                let moves = by_topic.entry(topic(&pin.name, is_major)).or_default();
                moves.push(Move { pin: pin.clone(), to });
            }
        };
        add(&offer.next, false);
        add(&offer.major, true);
    }
    by_topic.into_iter().map(|(topic, moves)| Change::of(topic, moves)).collect()
}

/// One move for each pin of `changes`: the major one if it is wanted and there is one.
pub fn merged(changes: &[Change], with_majors: bool) -> Vec<Move> {
    let wanted = changes.iter().filter(|change| with_majors || !change.topic.is_major);
    let place = |it: &Move| (it.pin.file.clone(), it.pin.location.bytes().start);
    let moves = wanted.flat_map(|change| &change.moves).map(|it| (place(it), it.clone()));
    moves.collect::<BTreeMap<_, _>>().into_values().collect()
}
