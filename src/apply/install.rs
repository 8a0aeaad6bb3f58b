//! Applies the units along the graph, each in stages.

use std::collections::HashMap;
use std::time::Duration;

use super::manifest::Stage;
use super::plan::{Action, Change, Plan, UnitPlan};
use super::schedule::{self, Node, State};
use super::task::{Fault, Task};
use super::{Job, Progress, hooks};

pub fn all<'a>(
    plan: &'a Plan,
    task: &(impl Fn(&'a str, Option<Duration>) -> Task<'a> + Sync),
    progress: &dyn Progress,
) -> Vec<State> {
    let units = &plan.units;
    let position: HashMap<_, _> = units.iter().enumerate().map(|(at, u)| (u.name(), at)).collect();
    let node = |unit: &'a UnitPlan| Node {
        name: unit.name(),
        after: unit
            .desired
            .needs
            .iter()
            .filter_map(|n| position.get(n.as_str()).copied())
            .collect(),
    };
    schedule::run(
        &units.iter().map(node).collect::<Vec<_>>(),
        |at| install(&task(units[at].name(), units[at].desired.timeout), &units[at]).into(),
        |at, state| progress.finished(units[at].name(), Job::Install, state),
    )
}

fn install(task: &Task, unit: &UnitPlan) -> Result<(), Vec<Fault>> {
    task.report("applying");
    let (starting, finishing) = (unit.starting_record(), unit.finishing_record());
    if unit.before.as_ref() != Some(&starting) {
        task.record(&starting)?;
    }

    let is_container = |change: &Change| change.manifest.stage == Stage::Containers;
    let (containers, rest) = unit.changes.split_at(unit.changes.partition_point(is_container));
    put(task, unit, containers)?;
    // Even without waiting: no custom resource is accepted until its CRD is established.
    task.until_ready(containers.iter().map(|change| &change.manifest).collect())?;

    if let Some([before, _]) = unit.phases {
        hooks::run(task, &unit.hooks, before, starting.revision)?;
    }
    for stage in rest.chunk_by(|a, b| a.manifest.stage == b.manifest.stage) {
        put(task, unit, stage)?;
    }
    if task.waits {
        task.until_ready(rest.iter().map(|change| &change.manifest).collect())?;
    }
    if let Some([_, after]) = unit.phases {
        hooks::run(task, &unit.hooks, after, starting.revision)?;
    }

    if finishing != starting {
        task.record(&finishing)?;
    }
    Ok(())
}

/// Tries every object of the stage, so that one run names all that the server refuses.
fn put(task: &Task, unit: &UnitPlan, stage: &[Change]) -> Result<(), Vec<Fault>> {
    let desired = &unit.desired;
    let due = stage.iter().filter(|change| change.action != Action::Unchanged);
    let results = due.map(|c| task.put(&c.manifest, desired.field_manager, desired.updates));
    let faults: Vec<Fault> = results.filter_map(Result::err).collect();
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}
