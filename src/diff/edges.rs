//! The edges that a change adds to the graph and takes from it.

use std::collections::{BTreeMap, BTreeSet};

use super::report::{EdgeChange, Status};
use crate::config::{Environment, Provided};
use crate::diagnostic::Result;
use crate::graph::Graph;
use crate::k8s::Kinds;
use crate::stack::Unit;

/// Each edge's reason, by its unit and dependency.
pub type Edges = BTreeMap<(String, String), String>;

pub fn infer(units: &[Unit], environment: &Environment) -> Result<Edges> {
    let kinds = Kinds::of(units.iter().flat_map(|unit| &unit.objects));
    let graph = Graph::infer(units, &kinds, &environment.settings.provided)?;
    let name = |index: usize| units[index].name.clone();
    let kept = graph.edges().iter().filter(|edge| edge.is_kept());
    Ok(kept.map(|it| ((name(it.unit), name(it.dependency)), it.cause.reason.clone())).collect())
}

/// That a unit in `removed` no longer waits for anything goes without saying.
pub fn compare(before: &Edges, after: &Edges, removed: &BTreeSet<&str>) -> Vec<EdgeChange> {
    let change = |status, ((unit, dependency), reason): (&(String, String), &String)| EdgeChange {
        status,
        unit: unit.clone(),
        dependency: dependency.clone(),
        reason: reason.clone(),
    };
    let added = after.iter().filter(|(edge, _)| !before.contains_key(edge));
    let lost = before.iter().filter(|(edge, _)| !after.contains_key(edge));
    let lost = lost.filter(|((unit, _), _)| !removed.contains(unit.as_str()));
    let added = added.map(|edge| change(Status::Added, edge));
    added.chain(lost.map(|edge| change(Status::Removed, edge))).collect()
}

/// Whether the settings that the graph reads are the same.
pub fn same_settings(before: &Environment, after: &Environment) -> bool {
    type Declared<'a> = (&'a String, &'a [String], &'a [String], &'a Provided);
    fn declared(environment: &Environment) -> impl Iterator<Item = Declared<'_>> {
        let units = environment.units.iter();
        units
            .map(|(name, it)| (name, &it.depends_on[..], &it.ignore_dependencies[..], &it.provides))
    }
    before.settings.provided == after.settings.provided && declared(before).eq(declared(after))
}
