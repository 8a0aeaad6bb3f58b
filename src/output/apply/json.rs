//! The JSON that `apply` and `delete` print.

use serde::Serialize;

use crate::apply::{self, Action, Departure, Plan, State, Target, UnitPlan};
use crate::k8s::ObjectId;
use crate::model::Fate;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    environment: &'a str,
    context: &'a str,
    server: &'a str,
    dry_run: bool,
    units: Vec<Unit<'a>>,
    removals: Vec<Unit<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Unit<'a> {
    name: &'a str,
    /// `planned`, `done`, `failed` or `held-back`.
    result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    held_back_by: Option<&'a str>,
    objects: Vec<Object<'a>>,
    failures: Vec<Failure<'a>>,
}

#[derive(Serialize)]
struct Object<'a> {
    object: String,
    group: &'a str,
    /// `create`, `update`, `unchanged`, `hook`, `delete` or `keep`.
    action: &'static str,
    /// A hook's phase, why an object is kept, or why the server refused its dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct Failure<'a> {
    object: String,
    reason: &'a str,
}

/// Builds the JSON report. `result` is `None` for a dry run.
pub fn json<'a>(
    target: &'a Target,
    plan: &'a Plan,
    result: Option<&'a apply::Report>,
) -> Report<'a> {
    let units = plan.units.iter().enumerate().map(|(at, plan)| {
        unit(plan.name(), applied(plan), result.and_then(|result| result.units.get(at)))
    });
    let removals = plan.departures.iter().enumerate().map(|(at, plan)| {
        unit(&plan.unit, removed(plan), result.and_then(|result| result.departures.get(at)))
    });
    Report {
        environment: target.environment,
        context: &target.cluster.context,
        server: &target.cluster.server,
        dry_run: result.is_none(),
        units: units.collect(),
        removals: removals.filter(|unit| unit.objects.len() + unit.failures.len() > 0).collect(),
    }
}

fn unit<'a>(name: &'a str, objects: Vec<Object<'a>>, state: Option<&'a State>) -> Unit<'a> {
    let (result, held_back_by, errors) = match state {
        None => ("planned", None, &[][..]),
        Some(State::Done) => ("done", None, &[][..]),
        Some(State::Failed(errors)) => ("failed", None, &errors[..]),
        Some(State::HeldBack(by)) => ("held-back", Some(by.as_str()), &[][..]),
    };
    Unit { name, result, held_back_by, objects, failures: errors.iter().map(failure).collect() }
}

fn applied(unit: &UnitPlan) -> Vec<Object<'_>> {
    let changes = unit.changes.iter().map(|change| {
        let action = match change.action {
            Action::Create => "create",
            Action::Update => "update",
            Action::Unchanged => "unchanged",
        };
        object(&change.manifest.id, action, change.refusal.as_deref())
    });
    let hooks = unit.due_hooks().map(|(phase, id)| object(id, "hook", Some(phase.name())));
    changes.chain(hooks).collect()
}

fn removed(departure: &Departure) -> Vec<Object<'_>> {
    let objects = departure.objects.iter().map(|stale| match &stale.fate {
        Fate::Kept(reason) => object(&stale.id, "keep", Some(reason)),
        _ => object(&stale.id, "delete", None),
    });
    objects.collect()
}

fn object<'a>(id: &'a ObjectId, action: &'static str, reason: Option<&'a str>) -> Object<'a> {
    Object { object: id.to_string(), group: &id.group, action, reason }
}

fn failure(error: &apply::ObjectError) -> Failure<'_> {
    Failure { object: error.object.to_string(), reason: &error.reason }
}
