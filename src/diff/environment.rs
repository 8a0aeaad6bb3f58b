//! Compares one environment, and renders no more than that takes.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::pairs::Held;
use super::reach::ChangedFiles;
use super::report::{EnvironmentDiff, Status};
use super::secrets::Secrets;
use super::side::{Rendered, Side};
use super::{edges, fields, objects, pruning};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::lock::handover::Handover;
use crate::stack::Unit;
use crate::workspace::Workspace;
use crate::yaml::Node;

/// An environment in its workspace, if it exists on that side.
pub type Placed<'a> = Option<(&'a Workspace, &'a Environment)>;

pub fn compare(
    name: &str,
    before: Placed,
    after: Placed,
    changed: &ChangedFiles,
) -> EnvironmentDiff {
    let mut diff = EnvironmentDiff {
        name: name.to_owned(),
        status: Status::between(before, after),
        settings: fields::compare(&settings(before), &settings(after), &Secrets::default()),
        ..EnvironmentDiff::default()
    };
    if let Err(problem) = compare_units(&mut diff, before, after, changed) {
        diff.problems.extend(problem.flatten());
    }
    // A broken base fails every unit that uses it, in the same words.
    let mut seen = HashSet::new();
    diff.problems.retain(|problem| seen.insert(problem.to_string()));
    diff
}

fn settings(side: Placed) -> Node {
    let Some((_, environment)) = side else { return (&json!({})).into() };
    Node::from(&json!({
        "stack": environment.stack,
        "engine": environment.engine,
        "revision": environment.revision.as_ref().map(ToString::to_string),
        "manifests": environment.settings.manifests,
        "clusters": clusters(environment),
    }))
}

/// `None` for the engine's own cluster.
fn clusters(environment: &Environment) -> Option<String> {
    let (flux, argo) = (&environment.settings.flux, &environment.settings.argo.destination);
    let single = match environment.engine {
        EngineKind::Flux => flux.kube_config_secret.clone(),
        engine if engine.is_argo() => argo.name.clone().or(argo.server.clone()),
        _ => None,
    };
    Some(environment.fleet().join(", ")).filter(|fleet| !fleet.is_empty()).or(single)
}

fn compare_units(
    diff: &mut EnvironmentDiff,
    before: Placed,
    after: Placed,
    changed: &ChangedFiles,
) -> Result<()> {
    let handover = after.and_then(|(workspace, one)| workspace.locked(one)?.handover.as_ref());
    let allows_moves = handover.is_some_and(Handover::allows_moves);
    let (before, after) = rayon::join(|| read(before), || read(after));
    let stack_was_broken = |error| was_broken("the stack", &error);
    let after = after?;
    let before = before.map_err(stack_was_broken)?;
    let reached = before.as_ref().zip(after.as_ref()).map(|(old, new)| changed.units(old, new));
    let is_reached = |name: &str| reached.as_ref().is_none_or(|names| names.contains(name));
    let render = |side: &Option<Side>| side.as_ref().map(|it| it.render(is_reached)).transpose();
    let new = render(&after)?.unwrap_or_default();
    let old = render(&before).map_err(stack_was_broken)?.unwrap_or_default();
    let (old, new) = built_on_both_sides(old, new, &mut diff.problems);

    let engine = after.as_ref().or(before.as_ref()).map(|side| side.environment.engine);
    let is_pruned = |held: Held| {
        let now = new.iter().find(|unit| unit.name == held.unit.name);
        let is_kept = |unit: &Unit| unit.objects.iter().any(|one| one.id() == held.object.id());
        !(allows_moves && new.iter().any(is_kept))
            && pruning::is_pruned(engine.unwrap_or_default(), held.object, held.unit, now)
    };
    (diff.units, diff.dangers) = objects::compare(&diff.name, &old, &new, &is_pruned);

    let Some((before, after)) = before.as_ref().zip(after.as_ref()) else { return Ok(()) };
    let may_reorder = !edges::same_settings(before.environment, after.environment)
        || diff.units.iter().flat_map(|unit| &unit.objects).any(|object| object.may_reorder);
    if !may_reorder || !diff.problems.is_empty() {
        return Ok(());
    }
    // The other units are the same on both sides but for their settings, so one render serves.
    let others = after.render(|name| !is_reached(name))?.into_values().collect::<Result<Vec<_>>>();
    let others = others.map_err(|error| not_compared("the order is not compared", &error))?;
    let edges_of = |side: &Side, mut units: Vec<Unit>| {
        units.extend(others.iter().filter(|unit| !unit.objects.is_empty()).map(|unit| Unit {
            settings: side.environment.units.get(&unit.name).cloned().unwrap_or_default(),
            ..unit.clone()
        }));
        units.sort_by(|a, b| a.name.cmp(&b.name));
        edges::infer(&units, side.environment)
    };
    let (old, new) = rayon::join(|| edges_of(before, old), || edges_of(after, new));
    let new = new?;
    let old = old.map_err(|error| not_compared("there was no order before this change", &error))?;
    let removed = diff.units.iter().filter(|unit| unit.status == Status::Removed);
    diff.edges = edges::compare(&old, &new, &removed.map(|unit| unit.name.as_str()).collect());
    Ok(())
}

fn read(side: Placed<'_>) -> Result<Option<Side<'_>>> {
    side.map(|(workspace, environment)| Side::read(workspace, environment)).transpose()
}

/// Leaves out a unit that fails on either side: its objects would read as added or as deleted.
fn built_on_both_sides(
    before: Rendered,
    after: Rendered,
    problems: &mut Vec<Diagnostic>,
) -> (Vec<Unit>, Vec<Unit>) {
    let mut broken = BTreeSet::new();
    for (name, error) in failures(&after) {
        broken.insert(name.clone());
        problems.extend(error.clone().note(format!("the unit `{name}` does not build")).flatten());
    }
    for (name, error) in failures(&before).filter(|(name, _)| broken.insert((*name).clone())) {
        problems.push(was_broken(&format!("`{name}`"), error));
    }
    // An engine is given no unit without objects.
    let is_kept = |unit: &Unit| !broken.contains(&unit.name) && !unit.objects.is_empty();
    let kept = |units: Rendered| units.into_values().flatten().filter(is_kept).collect();
    (kept(before), kept(after))
}

fn failures(units: &Rendered) -> impl Iterator<Item = (&String, &Diagnostic)> {
    units.iter().filter_map(|(name, unit)| Some((name, unit.as_ref().err()?)))
}

fn was_broken(what: &str, cause: &Diagnostic) -> Diagnostic {
    not_compared(&format!("{what} did not build before this change, and is not compared"), cause)
}

fn not_compared(message: &str, cause: &Diagnostic) -> Diagnostic {
    Diagnostic::new(Severity::Warning, message).note(cause.to_string())
}
