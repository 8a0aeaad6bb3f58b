//! The findings of several environments: silenced, merged and sorted.

use indexmap::IndexMap;

use super::{Finding, RULES, Subject};
use crate::config::Config;
use crate::config::check::IgnoredFinding;
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::tree::RepoPath;

pub struct Report<'a> {
    /// Each entry of `check.ignore`, with its `path` resolved.
    ignored: Vec<(&'a IgnoredFinding, Option<RepoPath>)>,
    /// By id, place and message, so that a fault that environments share is reported once.
    findings: IndexMap<(&'static str, String, String), Reported>,
    pub silenced: usize,
}

pub struct Reported {
    pub id: &'static str,
    pub diagnostic: Diagnostic,
    pub environments: Vec<String>,
    pub unit: Option<String>,
    pub object: Option<String>,
}

impl<'a> Report<'a> {
    /// Fails on an entry of `check.ignore` that can match nothing.
    pub fn new(config: &'a Config) -> Result<Self> {
        let entries = config.settings.check.ignore.iter();
        let ignored =
            Diagnostic::collect(entries.map(|entry| Ok((entry, resolve(config, entry)?))))?;
        Ok(Self { ignored, findings: IndexMap::new(), silenced: 0 })
    }

    pub fn add(&mut self, subject: &Subject) {
        let environment = &subject.environment.name;
        for (id, finding) in super::findings(subject) {
            if self.is_ignored(id, environment, &finding) {
                self.silenced += 1;
                continue;
            }
            let Finding { diagnostic, unit, object } = finding;
            let diagnostic = diagnostic.at(subject.environment.location.clone());
            let place =
                diagnostic.location.as_ref().map(|at| format!("{} {:?}", at.file(), at.bytes()));
            let message = format!("{:?} {}", diagnostic.severity, diagnostic.message);
            let entry = self.findings.entry((id, place.unwrap_or_default(), message));
            let reported = entry.or_insert_with(|| Reported {
                id,
                diagnostic,
                environments: Vec::new(),
                unit,
                object: object.map(|id| id.to_string()),
            });
            if reported.environments.last() != Some(environment) {
                reported.environments.push(environment.clone());
            }
        }
    }

    /// Returns the findings, the most severe first, and otherwise in the order of the rules.
    pub fn into_findings(self) -> Vec<Reported> {
        let mut findings: Vec<_> = self.findings.into_values().collect();
        findings.sort_by_key(|finding| (finding.diagnostic.severity, rank(finding.id)));
        findings
    }

    fn is_ignored(&self, id: &str, environment: &str, finding: &Finding) -> bool {
        let file = finding.diagnostic.location.as_ref().and_then(|at| RepoPath::new(&at.file()));
        let object = finding.object.as_ref().map(ToString::to_string);
        self.ignored.iter().any(|(entry, path)| {
            entry.id == id
                && entry.environment.as_ref().is_none_or(|name| name == environment)
                && (entry.unit.is_none() || entry.unit == finding.unit)
                && entry.object.as_ref().is_none_or(|pattern| names(pattern, object.as_deref()))
                && path.as_ref().is_none_or(|path| file.as_ref().is_some_and(|f| f.is_within(path)))
        })
    }
}

/// Checks an entry of `check.ignore`, and returns its `path` from the repository's root.
fn resolve(config: &Config, entry: &IgnoredFinding) -> Result<Option<RepoPath>> {
    const KEYS: &[&str] = &["check", "ignore"];
    if rank(&entry.id).is_none() {
        return Err(Diagnostic::error(format!("there is no finding `{}`", entry.id))
            .at(config.locate(KEYS))
            .fix(suggest(&entry.id, RULES.iter().map(|(id, _)| *id))));
    }
    if let Some(name) = &entry.environment {
        config.require_environment(name).map_err(|error| error.note("`check.ignore` names it"))?;
    }
    entry.path.as_ref().map(|path| config.path_of(path, KEYS)).transpose()
}

fn rank(id: &str) -> Option<usize> {
    RULES.iter().position(|(other, _)| *other == id)
}

/// Whether the pattern names the object. A `*` at the end stands for the rest, such as the hash
/// in a generated name.
fn names(pattern: &str, object: Option<&str>) -> bool {
    object.is_some_and(|object| match pattern.strip_suffix('*') {
        Some(start) => object.starts_with(start),
        None => object == pattern,
    })
}
