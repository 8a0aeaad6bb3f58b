//! Finds what would fail or mislead on the cluster. One file per rule, and no I/O but through the
//! tree that it is handed.

mod api;
mod artifact;
mod claim;
mod command;
mod helm;
mod lifecycle;
mod missing;
mod name;
mod namespace;
mod report;
mod secret;
mod sources;
mod substitution;
mod variable;

pub use command::{Checked, run};
pub use report::{Report, Reported};

use rayon::prelude::*;

use crate::config::{Config, EngineKind, Environment};
use crate::diagnostic::Diagnostic;
use crate::graph::Graph;
use crate::k8s::Kinds;
use crate::k8s::{Object, ObjectId};
use crate::kustomize::{Unmatched, is_remote};
use crate::stack::Unit;
use crate::tree::{RepoPath, Tree};
use crate::yaml::{Node, Value};

/// One rendered environment.
pub struct Subject<'a> {
    pub config: &'a Config,
    pub environment: &'a Environment,
    /// The files that the engine reads.
    pub tree: &'a dyn Tree,
    /// Whether git ignores a file of the working tree.
    pub is_ignored: &'a (dyn Fn(&RepoPath) -> bool + Sync),
    pub units: &'a [Unit],
    pub kinds: &'a Kinds,
    pub graph: &'a Graph,
    pub unmatched: &'a [Unmatched],
    /// Where the units do not equal the stack.
    pub differences: &'a [Diagnostic],
}

/// What a rule found, and what `check.ignore` can name it by.
struct Finding {
    diagnostic: Diagnostic,
    unit: Option<String>,
    object: Option<ObjectId>,
}

enum Run {
    PerObject(fn(&Subject, &Unit, &Object) -> Option<Diagnostic>),
    PerUnit(fn(&Subject, &Unit) -> Vec<Diagnostic>),
    Once(fn(&Subject) -> Vec<Finding>),
}

/// The ids are a promise: users' configurations hold them, and docs/findings.md has each.
const RULES: &[(&str, Run)] = &[
    ("invalid-name", Run::PerObject(name::invalid)),
    ("leftover-variable", Run::PerObject(variable::leftover)),
    ("no-namespace", Run::Once(namespace::absent)),
    ("unserved-api", Run::Once(api::unserved)),
    ("invalid-secret", Run::PerObject(secret::invalid)),
    ("missing-namespace", Run::Once(missing::namespaces)),
    ("missing-kind", Run::Once(missing::kinds)),
    ("missing-object", Run::Once(missing::objects)),
    ("unmatched-patch", Run::Once(sources::unmatched_patches)),
    ("unmatched-image", Run::Once(sources::unmatched_images)),
    ("moving-ref", Run::PerUnit(sources::moving_refs)),
    ("ignored-file", Run::PerUnit(sources::ignored_files)),
    ("stack-difference", Run::Once(|subject| unowned(subject.differences.to_vec()))),
    ("dropped-edge", Run::Once(|subject| unowned(subject.graph.notices()))),
    ("claim-before-consumer", Run::Once(claim::before_consumer)),
    ("helm-chart", Run::PerUnit(helm::charts)),
    ("helm-hook", Run::PerObject(helm::hook)),
    ("flux-symlink", Run::PerUnit(artifact::symlinks)),
    ("flux-excluded-file", Run::Once(artifact::excluded_files)),
    ("flux-substitution", Run::Once(substitution::unintended)),
    ("undecrypted-sops", Run::PerObject(secret::undecrypted)),
    ("unit-revision", Run::PerUnit(lifecycle::own_revision)),
    ("inexact-lifecycle", Run::PerUnit(lifecycle::inexact)),
];

fn unowned(diagnostics: Vec<Diagnostic>) -> Vec<Finding> {
    diagnostics.into_iter().map(Finding::from).collect()
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, unit: None, object: None }
    }
}

impl Finding {
    /// Without a place of its own, it points at the stack's entry.
    fn in_unit(unit: &Unit, diagnostic: Diagnostic) -> Self {
        let is_remote = diagnostic.location.as_ref().is_some_and(|at| is_remote(&at.file()));
        let diagnostic = match &unit.location {
            Some(entry) if is_remote => {
                diagnostic.note(format!("it comes in through the unit {} ({entry})", unit.name))
            }
            entry => diagnostic.at(entry.clone()),
        };
        Self { diagnostic, unit: Some(unit.name.clone()), object: None }
    }
}

impl Subject<'_> {
    fn findings(&self) -> impl Iterator<Item = (&'static str, Finding)> {
        RULES.iter().flat_map(|(id, run)| self.run(run).into_iter().map(|found| (*id, found)))
    }

    fn run(&self, run: &Run) -> Vec<Finding> {
        match run {
            Run::PerObject(rule) => self.each_object(|unit, object| rule(self, unit, object)),
            Run::PerUnit(rule) => {
                let in_unit =
                    |unit| rule(self, unit).into_iter().map(move |it| Finding::in_unit(unit, it));
                self.units.iter().flat_map(in_unit).collect()
            }
            Run::Once(rule) => rule(self),
        }
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.units.iter().flat_map(|unit| &unit.objects)
    }

    fn each_object(
        &self,
        rule: impl Fn(&Unit, &Object) -> Option<Diagnostic> + Sync,
    ) -> Vec<Finding> {
        let found = |unit, object: &Object| {
            let diagnostic = rule(unit, object)?.at(object.origin.clone());
            Some(Finding { object: Some(self.id(object)), ..Finding::in_unit(unit, diagnostic) })
        };
        let found = &found;
        let units = self.units.par_iter();
        units
            .flat_map_iter(|unit| unit.objects.iter().filter_map(move |o| found(unit, o)))
            .collect()
    }

    fn id(&self, object: &Object) -> ObjectId {
        self.kinds.id(object)
    }

    fn engine(&self) -> EngineKind {
        self.environment.engine
    }

    /// Whether Flux replaces `${x}` in the unit's objects.
    fn substitutes(&self, unit: &Unit) -> bool {
        let flux = &self.environment.settings.flux;
        (self.engine() == EngineKind::Flux
            && !(flux.substitute.is_empty() && flux.substitute_from.is_empty()))
            || self.flux_field(unit, "postBuild").is_some()
    }

    /// A field that a `set` setting gives the `spec` of the unit's Flux Kustomization.
    fn flux_field<'a>(&'a self, unit: &'a Unit, field: &str) -> Option<&'a serde_json::Value> {
        [&unit.settings.set.kustomization, &self.environment.settings.flux.set.kustomization]
            .into_iter()
            .find_map(|patch| patch.get("spec")?.get(field))
            .filter(|value| self.engine() == EngineKind::Flux && !value.is_null())
    }
}

/// The first text below `node` for which `find` has an answer, with the keys that lead to it.
/// Nothing below a key in `skipped` is looked at.
fn find_text<'a, T>(
    node: &'a Node,
    skipped: &[&str],
    find: &impl Fn(&'a str) -> Option<T>,
) -> Option<(String, T)> {
    match &node.value {
        Value::Scalar(_) => Some((String::new(), find(node.text()?)?)),
        Value::List(items) => items.iter().enumerate().find_map(|(index, item)| {
            find_text(item, skipped, find).map(|(rest, found)| (format!("[{index}]{rest}"), found))
        }),
        Value::Map(_) => {
            node.entries().filter(|(key, _)| !skipped.contains(key)).find_map(|(key, value)| {
                find_text(value, skipped, find)
                    .map(|(rest, found)| (format!(".{key}{rest}"), found))
            })
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_docs_have_an_entry_for_each_finding_and_no_other() {
        let docs = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md");
        let docs = std::fs::read_to_string(docs).unwrap();
        let entries: Vec<_> = docs.lines().filter_map(|line| line.strip_prefix("### ")).collect();
        assert_eq!(entries, super::RULES.iter().map(|(id, _)| *id).collect::<Vec<_>>());
    }
}
