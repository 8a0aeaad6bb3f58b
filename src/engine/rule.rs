//! The shape of a rule of `check`, which the shared rules and each engine's own have in common.

use rayon::prelude::*;

use super::Context;
use crate::config::{Config, Environment};
use crate::diagnostic::{Diagnostic, Severity};
use crate::graph::{Edge, Graph};
use crate::k8s::{Kinds, Object, ObjectId};
use crate::kustomize::Unmatched;
use crate::model::{Finding, Unit, expanded};
use crate::tree::{RepoPath, Tree};
use crate::yaml::{Node, Value};

/// One rendered environment.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub config: &'a Config,
    pub environment: &'a Environment,
    /// The files that the engine reads.
    pub tree: &'a dyn Tree,
    pub context: Context<'a>,
    pub units: &'a [Unit],
    pub kinds: &'a Kinds,
    /// The kinds of `check.schemas`.
    pub schemas: &'a Kinds,
    /// The engine's own generated objects, if `set` has put anything into them.
    pub generated: &'a [Object],
    pub graph: &'a Graph,
    pub unmatched: &'a [Unmatched],
    /// Where the units do not equal the stack.
    pub differences: &'a [Diagnostic],
    /// Why units of hand-written deployers may lack objects.
    pub unknown: &'a [Diagnostic],
    /// The edges that `generate` does not write.
    pub unwritten: &'a [Edge],
}

/// A rule, by how often it runs.
pub enum Rule {
    PerObject(fn(&Subject, &Unit, &Object) -> Option<Diagnostic>),
    PerUnit(fn(&Subject, &Unit) -> Vec<Diagnostic>),
    Once(fn(&Subject) -> Vec<Finding>),
}

impl Subject<'_> {
    /// Runs a rule.
    pub fn run(&self, rule: &Rule) -> Vec<Finding> {
        match rule {
            Rule::PerObject(rule) => self.each_object(|unit, object| rule(self, unit, object)),
            Rule::PerUnit(rule) => {
                let mut findings = Vec::new();
                for unit in self.units {
                    findings
                        .extend(rule(self, unit).into_iter().map(|d| Finding::in_unit(unit, d)));
                }
                findings
            }
            Rule::Once(rule) => rule(self),
        }
    }

    /// Returns the environment's engine.
    pub fn engine(&self) -> &'static dyn super::Engine {
        super::of(self.environment.engine)
    }

    /// Returns every object as it is applied, those of releases too.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        expanded(self.units)
    }

    /// Whether the chart of some HelmRelease is not known, and so may make anything.
    pub fn has_unknown_release(&self) -> bool {
        self.units.iter().flat_map(|unit| &unit.releases).any(Unit::is_unknown)
    }

    /// Whether git ignores a file of the working tree.
    pub fn is_ignored(&self, path: &RepoPath) -> bool {
        self.context.repo.is_some_and(|repo| repo.ignores(path))
    }

    /// Whether the engine builds the unit's kustomization itself, and gets no rendered YAML.
    pub fn is_built_by_engine(&self, unit: &Unit) -> bool {
        unit.wiring.is_some() || self.environment.builds_kustomizations() && !unit.is_rendered
    }

    /// Grades a fault that someone may have worked around by hand, as on any cluster that was wired so.
    pub fn severity_on_new_cluster(&self, unit: &Unit) -> Severity {
        let is_set_up_by_hand =
            unit.wiring.is_some() || self.environment.adopted_engines().next().is_some();
        if is_set_up_by_hand { Severity::Warning } else { Severity::Error }
    }

    /// Runs `rule` on every object as it is applied.
    pub fn each_object(
        &self,
        rule: impl Fn(&Unit, &Object) -> Option<Diagnostic> + Sync,
    ) -> Vec<Finding> {
        let rule = &rule;
        let findings = self.units.par_iter().flat_map_iter(|unit| {
            let objects = unit.with_expansions();
            objects.filter_map(move |object| Some(self.finding(unit, object, rule(unit, object)?)))
        });
        findings.collect()
    }

    /// Makes a finding about one object.
    pub fn finding(&self, unit: &Unit, object: &Object, diagnostic: Diagnostic) -> Finding {
        let mut diagnostic = diagnostic.at(object.origin.clone());
        if let Some(chart) = &object.chart {
            diagnostic = diagnostic.note(format!("the chart `{}` makes it", chart.name));
        }
        Finding { object: Some(self.id(object)), ..Finding::in_unit(unit, diagnostic) }
    }

    /// Returns the object's identity as the cluster sees it.
    pub fn id(&self, object: &Object) -> ObjectId {
        self.kinds.id(object)
    }
}

/// Finds the first value below `node` for which `find` has an answer, with the keys that lead to it.
/// Nothing below a key in `skipped` is looked at.
pub fn find_text<'a, T>(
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

/// Whether an engine renders the object's chart as a chart, and so knows its hooks for what they are.
pub fn is_from_helm_source(unit: &Unit, object: &Object) -> bool {
    let mut entries = unit.inputs.helm_charts.iter();
    object.chart.is_some() && !entries.any(|entry| Some(entry) == object.origin.as_ref())
}

/// Reports each `helmCharts` entry that the engine would have to build, as `found`.
pub(super) fn helm_charts(subject: &Subject, unit: &Unit, found: &Diagnostic) -> Vec<Diagnostic> {
    let charts = unit.inputs.helm_charts.iter();
    let built = charts.filter(|_| subject.is_built_by_engine(unit));
    built.map(|chart| found.clone().at(chart.clone())).collect()
}
