//! The edges that a change adds to the graph and takes from it.

use std::collections::BTreeMap;

use super::report::{EdgeChange, Status};
use crate::config::{Environment, Provided};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::may_change_edges;
use crate::k8s::Kinds;
use crate::model::{Snapshot, Unit, expanded};
use crate::safety::{ObjectChange, Transition};
use crate::workspace::{Reach, StackView, Workspace, order};

/// Each edge's reason, by its unit and dependency.
type Edges = BTreeMap<(String, String), String>;

/// Compares the order on both sides, if it can differ. That takes the units that the change does not
/// reach too, and tells the transition's new deployers what they wait for.
pub fn compare(
    earlier: &Workspace,
    old: &Environment,
    new: &StackView,
    reach: &Reach,
    transition: &mut Transition,
) -> Result<Vec<EdgeChange>> {
    // Any file may be a chart's, and any object may hold its values.
    let may_change_charts = new.environment.settings.inspect_charts;
    if !may_change_charts
        && same_settings(old, new.environment)
        && !transition.changes().iter().any(may_reorder)
    {
        return Ok(Vec::new());
    }
    // The other units are the same on both sides but for their settings, so one render serves.
    let others = new.render(|name| !reach.has(name)).and_then(Snapshot::whole);
    let others = others.map_err(|error| not_compared("the order is not compared", &error))?.units;
    let (before, after) = rayon::join(
        || infer(earlier, old, &mut transition.before, &others),
        || infer(new.workspace, new.environment, &mut transition.after, &others),
    );
    let after = after?;
    let before = before.map_err(|e| not_compared("there was no order before this change", &e))?;

    Ok(between(&before, &after, |unit| {
        !reach.has(unit) || transition.after.iter().any(|kept| kept.name == unit)
    }))
}

/// Lists the edges that only one side has. That a unit which no longer `stays` waits for nothing goes
/// without saying.
pub fn between(before: &Edges, after: &Edges, stays: impl Fn(&str) -> bool) -> Vec<EdgeChange> {
    let added = after.iter().filter(|(edge, _)| !before.contains_key(edge));
    let removed = before.iter().filter(|(edge, _)| !after.contains_key(edge) && stays(&edge.0));
    let added = added.map(|edge| change(Status::Added, edge));
    added.chain(removed.map(|edge| change(Status::Removed, edge))).collect()
}

/// Infers the edges among `reached` and `others`. A deployer that was only declared gets its needs.
fn infer(
    workspace: &Workspace,
    environment: &Environment,
    reached: &mut [Unit],
    others: &[Unit],
) -> Result<Edges> {
    let mut units = reached.to_vec();
    units.extend(
        others
            .iter()
            .map(|unit| Unit { settings: environment.unit(&unit.name).clone(), ..unit.clone() }),
    );
    units.sort_by(|a, b| a.name.cmp(&b.name));
    // The comparison of the objects says which charts cannot be had.
    workspace.inspect_charts(environment, &mut units)?;
    let kinds = Kinds::of(expanded(&units));
    let graph = order(environment, &mut units, &kinds)?;
    for unit in reached.iter_mut().filter(|unit| !unit.entries.is_empty()) {
        if let Ok(at) = units.binary_search_by(|other| other.name.cmp(&unit.name)) {
            unit.deployer.needs.clone_from(&units[at].deployer.needs);
        }
    }
    let mut edges = Edges::new();
    for edge in graph.edges().iter().filter(|edge| edge.is_kept()) {
        let ends = (units[edge.unit].name.clone(), units[edge.dependency].name.clone());
        edges.insert(ends, edge.cause.reason.clone());
    }
    Ok(edges)
}

fn change(
    status: Status,
    ((unit, dependency), reason): (&(String, String), &String),
) -> EdgeChange {
    EdgeChange {
        status,
        unit: unit.clone(),
        dependency: dependency.clone(),
        reason: reason.clone(),
    }
}

/// Whether the change could add or take away an edge.
fn may_reorder(change: &ObjectChange) -> bool {
    let Some((old, new)) = change.before.zip(change.after) else { return true };
    // A generated name's users are in its own unit, so a new one orders nothing.
    let is_rehash_only =
        change.previous_name().is_some() && old.object.labels() == new.object.labels();
    old.unit.name != new.unit.name
        || (!is_rehash_only
            && old.object.node != new.object.node
            && may_change_edges(old.object, new.object))
}

fn not_compared(message: &str, cause: &Diagnostic) -> Diagnostic {
    Diagnostic::warning(message).note(cause.to_string())
}

/// Whether the settings that the graph reads are the same.
fn same_settings(before: &Environment, after: &Environment) -> bool {
    type Declared<'a> = (&'a String, &'a [String], &'a [String], &'a Provided);
    fn declared(environment: &Environment) -> impl Iterator<Item = Declared<'_>> {
        let units = environment.units.iter();
        units.map(|(name, unit)| {
            (name, &unit.depends_on[..], &unit.ignore_dependencies[..], &unit.provides)
        })
    }
    before.provided() == after.provided()
        && before.settings.inspect_charts == after.settings.inspect_charts
        && declared(before).eq(declared(after))
}
