//! The findings of several environments: silenced, merged and sorted.

use indexmap::{IndexMap, IndexSet};

use super::{Finding, RULES};
use crate::config::check::IgnoredFinding;
use crate::config::{Config, Environment};
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::tree::RepoPath;

pub struct Report<'a> {
    /// Each entry of `check.ignore`, with its `path` resolved.
    ignored: Vec<(&'a IgnoredFinding, Option<RepoPath>)>,
    /// By id and cause, so that a fault that objects or environments share is reported once.
    findings: IndexMap<(&'static str, String), Reported>,
    pub silenced: usize,
}

pub struct Reported {
    pub id: &'static str,
    pub diagnostic: Diagnostic,
    pub environments: Vec<String>,
    /// The stack or the entry of the first of them.
    pub stack: RepoPath,
    pub unit: Option<String>,
    pub object: Option<String>,
    /// The messages of the other findings of the same cause.
    alike: IndexSet<String>,
}

impl<'a> Report<'a> {
    /// Fails on an entry of `check.ignore` that can match nothing.
    pub fn new(config: &'a Config) -> Result<Self> {
        let entries = config.settings.check.ignore.iter();
        let ignored =
            Diagnostic::collect(entries.map(|entry| Ok((entry, resolve(config, entry)?))))?;
        Ok(Self { ignored, findings: IndexMap::new(), silenced: 0 })
    }

    pub fn add(&mut self, environment: &Environment, findings: Vec<(&'static str, Finding)>) {
        for (id, finding) in findings {
            if self.is_ignored(id, &environment.name, &finding) {
                self.silenced += 1;
                continue;
            }
            let Finding { diagnostic, unit, object, cause } = finding;
            let diagnostic = diagnostic.at(environment.location.clone());
            let cause = cause.unwrap_or_else(|| {
                let place = diagnostic.location.as_ref().map(|at| (at.file(), at.bytes()));
                format!("{place:?} {}", diagnostic.message)
            });
            let entry = self.findings.entry((id, format!("{:?} {cause}", diagnostic.severity)));
            let reported = entry.or_insert_with(|| Reported {
                id,
                diagnostic: diagnostic.clone(),
                environments: Vec::new(),
                stack: environment.stack.clone(),
                unit,
                object: object.map(|id| id.to_string()),
                alike: IndexSet::new(),
            });
            if reported.environments.last() != Some(&environment.name) {
                reported.environments.push(environment.name.clone());
            }
            if reported.diagnostic.message != diagnostic.message {
                reported.alike.insert(diagnostic.message.clone());
            }
        }
    }

    /// Returns the findings, the most severe first, and otherwise in the order of the rules.
    pub fn into_findings(self) -> Vec<Reported> {
        let mut findings: Vec<_> = self.findings.into_values().map(with_alike).collect();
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

/// Notes the first few findings of the same cause, and counts the rest.
fn with_alike(mut reported: Reported) -> Reported {
    const MAX_SHOWN: usize = 3;
    for message in reported.alike.iter().take(MAX_SHOWN) {
        reported.diagnostic = reported.diagnostic.note(format!("likewise, {message}"));
    }
    if let Some(more) = reported.alike.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0) {
        reported.diagnostic =
            reported.diagnostic.note(format!("and {more} more of the same cause"));
    }
    reported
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
