//! Applies the units along the graph, each in stages.

use super::manifest::Stage;
use super::plan::{Action, Plan, PlannedChange, UnitPlan};
use super::schedule::{self, Node, State};
use super::task::{ObjectError, Task};
use super::{Job, Runner, hooks};

/// Installs each unit after those that it needs.
pub fn all(runner: Runner, plan: &Plan) -> Vec<State> {
    let (units, positions) = (&plan.units, plan.positions());
    let mut nodes = Vec::new();
    for unit in units {
        let needs = unit.desired.needs.iter().filter_map(|need| positions.get(need.as_str()));
        nodes.push(Node { name: unit.name(), after: needs.copied().collect() });
    }
    schedule::run(
        &nodes,
        |at| install(runner, &units[at]).into(),
        |at, state| runner.progress.finished(units[at].name(), Job::Install, state),
    )
}

fn install(runner: Runner, unit: &UnitPlan) -> Result<(), Vec<ObjectError>> {
    let task = &Task::new(runner, unit.name(), unit.desired.timeout);
    task.report("applying");
    let (starting, finishing) = (unit.starting_record(), unit.finishing_record());
    if unit.before.as_ref() != Some(&starting) {
        task.record(&starting)?;
    }

    let end = unit.changes.partition_point(|change| change.manifest.stage == Stage::Containers);
    let (containers, rest) = unit.changes.split_at(end);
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
fn put(task: &Task, unit: &UnitPlan, stage: &[PlannedChange]) -> Result<(), Vec<ObjectError>> {
    let (manager, updates) = (unit.desired.field_manager, unit.desired.updates);
    let due = stage.iter().filter(|change| change.action != Action::Unchanged);
    let results = due.map(|change| task.put(&change.manifest, manager, updates));
    let errors: Vec<ObjectError> = results.filter_map(Result::err).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
