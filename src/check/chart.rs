//! What is wrong with a chart's values, or with what it makes of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Severity};
use crate::helm::volatile;
use crate::k8s::{ChartOrigin, Object};
use crate::model::Unit;
use crate::yaml::Node;

/// Reports each release of the unit that Helm cannot install, and a chart that its deployer cannot render.
pub(super) fn failures(_: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let own = unit.wiring.as_ref().filter(|wiring| wiring.has_failed_chart).map(|_| unit);
    let errors = unit.releases.iter().chain(own).filter_map(Unit::failure);
    errors.flat_map(|error| error.clone().flatten()).collect()
}

/// Reports the values that a chart ignores, or that are set twice.
pub(super) fn remarks(_: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    charts(unit).into_iter().flat_map(|chart| chart.remarks.clone()).collect()
}

/// Notes, once for all, the charts whose schema helm would have had to fetch.
pub(super) fn unvalidated(subject: &Subject) -> Vec<Finding> {
    let charts = subject.units.iter().flat_map(charts).filter(|chart| !chart.is_validated);
    let names: BTreeSet<_> = charts.map(|chart| format!("`{}`", chart.name)).collect();
    if names.is_empty() {
        return Vec::new();
    }
    let message =
        format!("the values of {} are not held to a schema", Vec::from_iter(names).join(", "));
    let first = subject
        .objects()
        .find(|object| object.chart.as_ref().is_some_and(|chart| !chart.is_validated));
    let found = Diagnostic::new(Severity::Note, message)
        .at(first.and_then(|object| object.origin.clone()))
        .note("the schema refers to another, which helm would have to fetch")
        .fix("run without `--offline`, where that can be reached");
    vec![found.into()]
}

/// Lists each run of a chart in the unit and its releases.
fn charts(unit: &Unit) -> Vec<&Arc<ChartOrigin>> {
    let objects = unit.releases.iter().chain([unit]).flat_map(|unit| &unit.objects);
    let mut charts: Vec<_> = objects.filter_map(|object| object.chart.as_ref()).collect();
    charts.dedup_by(|a, b| Arc::ptr_eq(a, b));
    charts
}

/// Reports the objects that come out differently each time. A release is no matter: Helm renders it
/// only when it changes, and can look up what it made before.
pub(super) fn volatile_fields(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for object in unit.objects.iter().filter(|object| object.chart.is_some()) {
        let Some(path) = volatile_path(&object.node) else { continue };
        if object.is_helm_hook() || is_ignored(unit, object) {
            continue;
        }
        let consequence = match subject.environment.builds_kustomizations() {
            true => "the engine renders the chart for each commit, and so keeps rewriting it",
            false => "each run of `generate` or `apply` rewrites it",
        };
        found.push(
            Diagnostic::warning(format!("{} builds differently each time", subject.id(object)))
                .at(object.origin.clone())
                .note(format!("its chart makes up `{}`", path.trim_start_matches('.')))
                .note(consequence)
                .fix("give the chart a fixed value or an existing Secret for it"),
        );
    }
    found
}

fn volatile_path(node: &Node) -> Option<String> {
    if volatile::is_marked(node) {
        return Some(String::new());
    }
    let mut items = node.items().iter().enumerate();
    let in_list = items.find_map(|(at, item)| Some(format!("[{at}]{}", volatile_path(item)?)));
    in_list.or_else(|| {
        node.entries().find_map(|(key, value)| Some(format!(".{key}{}", volatile_path(value)?)))
    })
}

/// Whether the unit's hand-written deployer ignores differences in objects of that kind.
fn is_ignored(unit: &Unit, object: &Object) -> bool {
    let rules =
        unit.manifest().map_or(&[][..], |own| own.node["spec"]["ignoreDifferences"].items());
    rules
        .iter()
        .any(|rule| rule["kind"].text().is_some_and(|kind| ["*", object.kind()].contains(&kind)))
}
