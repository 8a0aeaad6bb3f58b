//! Which pins a run is about: the rules in the settings, `--only` and `--to`.

use std::collections::BTreeSet;

use super::delivery::Mode;
use super::pin::Pin;
use super::version::is_writable;
use crate::config::bump::{Age, Pattern, Rule};
use crate::diagnostic::{Diagnostic, Location, Result, suggest};

/// What the rules say about one dependency.
#[derive(Default)]
pub struct Policy<'a> {
    pub ignore: bool,
    pub range: Option<&'a semver::VersionReq>,
    pub group: Option<&'a str>,
    pub environments: Option<&'a [String]>,
    pub minimum_age: Option<&'a Age>,
    pub automerge: bool,
    pub automerge_major: bool,
    pub follow: Option<&'a str>,
    pub repository: Option<&'a str>,
}

impl<'a> Policy<'a> {
    /// Merges the rules that fit `name`. A later rule wins.
    pub fn of(rules: &'a [Rule], name: &str) -> Self {
        let fitting = rules.iter().filter(|rule| names(&rule.name, name));
        fitting.fold(Self::default(), |earlier, rule| Self {
            ignore: rule.ignore.unwrap_or(earlier.ignore),
            range: rule.range.as_ref().map(|range| &range.0).or(earlier.range),
            group: rule.group.as_deref().or(earlier.group),
            environments: rule.environments.as_deref().or(earlier.environments),
            minimum_age: rule.minimum_age.as_ref().or(earlier.minimum_age),
            automerge: rule.automerge.unwrap_or(earlier.automerge),
            automerge_major: rule.automerge_major.unwrap_or(earlier.automerge_major),
            follow: rule.follow.as_deref().or(earlier.follow),
            repository: rule.repository.as_deref().or(earlier.repository),
        })
    }
}

/// Whether `pattern` fits the whole name or its last segments: `mysql` fits `docker.io/library/mysql`.
fn names(pattern: &Pattern, name: &str) -> bool {
    let ends = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
    pattern.matches(name) || ends.into_iter().any(|end| pattern.matches(end))
}

/// Warns of each rule that fits no pin. That is usually a typo, and then fails to hold a version
/// back.
pub fn unused_rules(rules: &[Rule], pins: &[Pin], at: Option<Location>) -> Vec<Diagnostic> {
    let known: BTreeSet<&str> = pins.iter().map(|pin| pin.name.as_str()).collect();
    let unused = rules.iter().filter(|rule| !known.iter().any(|name| names(&rule.name, name)));
    let warnings = unused.map(|rule| {
        let name = rule.name.as_str();
        Diagnostic::warning(format!("the bump rule `{name}` fits no dependency"))
            .at(at.clone())
            .fix(suggest(name, known.iter().copied()))
    });
    warnings.collect()
}

/// The options of `bump`.
pub struct BumpRequest {
    /// The dependencies to move, or none for all.
    pub only: Vec<Pattern>,
    /// A version picked by hand.
    pub to: Option<String>,
    /// Whether `--write` takes new major versions too.
    pub with_majors: bool,
}

impl BumpRequest {
    /// Keeps the pins that `only` names. For pull requests it keeps the rest of their groups too, so
    /// that a group's pull request does not lose them.
    pub fn select(&self, mut pins: Vec<Pin>, rules: &[Rule], mode: Mode) -> Result<Vec<Pin>> {
        if self.only.is_empty() {
            return Ok(pins);
        }
        let known: BTreeSet<&str> = pins.iter().map(|pin| pin.name.as_str()).collect();
        let picked = Diagnostic::collect(self.only.iter().map(|pattern| pick(pattern, &known)))?;
        let picked: BTreeSet<String> = picked.into_iter().flatten().collect();
        if let Some(version) = &self.to {
            check_by_hand(version, &picked)?;
        }
        let mut groups = BTreeSet::new();
        if self.to.is_none() && matches!(mode, Mode::PullRequest | Mode::Preview) {
            groups.extend(picked.iter().filter_map(|name| Policy::of(rules, name).group));
        }
        pins.retain(|pin| {
            let group = Policy::of(rules, &pin.name).group;
            picked.contains(&pin.name) || group.is_some_and(|group| groups.contains(group))
        });
        Ok(pins)
    }
}

fn pick(pattern: &Pattern, known: &BTreeSet<&str>) -> Result<Vec<String>> {
    let text = pattern.as_str();
    if known.contains(text) {
        return Ok(vec![text.to_owned()]);
    }
    let fitting = known.iter().filter(|name| names(pattern, name));
    let fitting: Vec<String> = fitting.map(|name| (*name).to_owned()).collect();
    if fitting.is_empty() {
        let fix = match known.is_empty() {
            true => "run it in a repository that pins a version".to_owned(),
            false => suggest(text, known.iter().copied()),
        };
        return Err(Diagnostic::error(format!("no dependency is named `{text}`")).fix(fix));
    }
    Ok(fitting)
}

fn check_by_hand(version: &str, picked: &BTreeSet<String>) -> Result<()> {
    if !is_writable(version) {
        return Err(Diagnostic::error(format!("{version:?} cannot be written as a version"))
            .fix("use letters, digits and `._-+/`"));
    }
    if picked.len() > 1 {
        let list: Vec<_> = picked.iter().map(|name| format!("`{name}`")).collect();
        return Err(Diagnostic::error("`--to` sets one dependency, but `--only` fits several")
            .fix(format!("name one of {}", list.join(", "))));
    }
    Ok(())
}
