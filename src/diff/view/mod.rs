//! A report as text, Markdown, HTML and JSON.

mod html;
mod json;
mod lines;
mod markdown;
mod text;

pub use html::html;
pub use json::json;
pub use lines::Detail;
pub use markdown::markdown;
pub use text::text;

use super::fields::FieldChange;
use super::report::Danger;
use super::report::{EdgeChange, EnvironmentDiff, Report, Status, UnitDiff};
use crate::diagnostic::{Diagnostic, count};

/// Something that is the same in several environments, so that it is read once.
pub struct Shared<'a, T: ?Sized> {
    pub environments: Vec<&'a str>,
    pub item: &'a T,
}

impl<T: ?Sized> Shared<'_, T> {
    /// Joins the names of the environments.
    pub fn place(&self) -> String {
        self.environments.join(", ")
    }
}

impl Report {
    /// Returns each build problem once, with the environments that have it.
    pub fn shared_problems(&self) -> Vec<Shared<'_, Diagnostic>> {
        self.shared(|env| &env.problems, Diagnostic::to_string, |a, b| a.notes == b.notes)
    }

    /// Returns each danger once, with the environments that have it.
    pub fn shared_dangers(&self) -> Vec<Shared<'_, Danger>> {
        self.shared(
            |env| &env.dangers,
            |danger| (danger.kind, &danger.diagnostic.fix, &danger.diagnostic.message),
            |a, b| a.unit == b.unit,
        )
    }

    fn shared_units(&self) -> Vec<Shared<'_, UnitDiff>> {
        self.shared(|env| &env.units, |unit| &unit.name, PartialEq::eq)
    }

    fn shared_edges(&self) -> Vec<Shared<'_, EdgeChange>> {
        self.shared(
            |env| &env.edges,
            |edge| (&edge.unit, &edge.dependency),
            |a, b| a.status == b.status,
        )
    }

    fn shared_settings(&self) -> Vec<Shared<'_, [FieldChange]>> {
        let changed = self.environments.iter().filter(|env| !env.settings.is_empty());
        changed.map(|env| Shared { environments: vec![&env.name], item: &*env.settings }).collect()
    }

    /// Groups the items that have equal keys and are the `same`, in the order of `key`.
    fn shared<'a, T, K: Ord>(
        &'a self,
        items: impl Fn(&'a EnvironmentDiff) -> &'a Vec<T>,
        key: impl Fn(&'a T) -> K,
        same: impl Fn(&T, &T) -> bool,
    ) -> Vec<Shared<'a, T>> {
        let mut groups = std::collections::BTreeMap::<K, Vec<Shared<T>>>::new();
        for environment in &self.environments {
            for item in items(environment) {
                let group = groups.entry(key(item)).or_default();
                match group.iter_mut().find(|shared| same(shared.item, item)) {
                    Some(shared) => shared.environments.push(&environment.name),
                    None => group.push(Shared { environments: vec![&environment.name], item }),
                }
            }
        }
        groups.into_values().flatten().collect()
    }
}

/// Counts each status, as in `2 added, 1 changed`.
fn tally(count: impl Fn(Status) -> usize) -> String {
    let statuses = [Status::Added, Status::Changed, Status::Removed].into_iter();
    let counts = statuses.map(|status| (count(status), status.word()));
    let parts =
        counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
    parts.collect::<Vec<_>>().join(", ")
}

/// Says what happens to a unit, in a few words.
fn unit_outcome(unit: &UnitDiff) -> String {
    let objects = tally(|status| unit.count(status));
    match unit.status {
        Status::Changed if objects.is_empty() => "only version labels changed".to_owned(),
        Status::Changed => objects,
        status if objects.is_empty() => format!("unit {}", status.word()),
        status => format!("unit {}: {objects}", status.word()),
    }
}

/// Says what happens to an environment, in a few words.
fn outcome(environment: &EnvironmentDiff) -> String {
    let EnvironmentDiff { status, dangers, settings, units, edges, problems, .. } = environment;
    let objects = tally(|status| environment.count(status));
    let objects = if objects.is_empty() { "no object changed".to_owned() } else { objects };
    let parts = [
        (*status != Status::Changed, format!("environment {}", status.word())),
        (environment.is_broken(), "does not build".to_owned()),
        (!environment.is_broken() && !problems.is_empty(), "not fully compared".to_owned()),
        (!dangers.is_empty(), count(dangers.len(), "danger")),
        (!units.is_empty(), format!("{objects} in {}", count(units.len(), "unit"))),
        (!edges.is_empty(), "order changed".to_owned()),
        (!settings.is_empty(), "settings changed".to_owned()),
        (!environment.is_affected(), "no change".to_owned()),
    ];
    parts.into_iter().filter(|part| part.0).map(|part| part.1).collect::<Vec<_>>().join("; ")
}

/// Cuts the digest in an image's version, as git cuts hashes.
fn short_version(version: &str) -> String {
    const DIGEST_SHOWN: usize = 12;
    match version.split_once("sha256:") {
        Some((tag, hex)) => format!("{tag}sha256:{}", hex.get(..DIGEST_SHOWN).unwrap_or(hex)),
        None => version.to_owned(),
    }
}
