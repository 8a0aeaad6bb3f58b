//! What leaves the cluster, what stays and why, and the order in which it goes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use rayon::prelude::*;
use serde_json::Value;

use super::inventory::{Entry, Record};
use super::manifest::{self, Stage};
use super::plan::{Plan, UnitPlan};
use super::schedule::{self, Node, State};
use super::task::{Task, TaskResult};
use super::{DesiredUnit, Job, Policy, Runner, Target, ownership};
use crate::cluster::Resource;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine;
use crate::k8s::{Object, ObjectId};
use crate::model::{Event, Fate, SyncPolicy};

/// How long the aggregation controller may go on writing to a ClusterRole that is gone.
const AGGREGATION_LAG: Duration = Duration::from_secs(3);

/// The objects that one unit had and the stack no longer has.
pub struct Departure {
    pub unit: String,
    /// In reverse stage order.
    pub objects: Vec<StaleObject>,
    /// As recorded, since the stack may not know the unit any more.
    needs: Vec<String>,
    /// The Secret that holds the record.
    secret: String,
    /// The unit's position in the plan, if it stays.
    stays: Option<usize>,
}

/// A live object that the inventory lists and the stack does not.
pub struct StaleObject {
    pub id: ObjectId,
    pub fate: Fate,
    stage: Stage,
    resource: Resource,
    live: Value,
}

impl StaleObject {
    /// Whether deleting it deletes other objects too.
    pub fn is_container(&self) -> bool {
        self.stage == Stage::Containers
    }

    /// Whether this Namespace or CRD holds the object `id`.
    fn contains(&self, id: &ObjectId) -> bool {
        let spec = &self.live["spec"];
        match self.id.kind.as_str() {
            "Namespace" => id.namespace == self.id.name,
            _ => spec["group"] == id.group.as_str() && spec["names"]["kind"] == id.kind.as_str(),
        }
    }
}

/// What the plan's units hold, and so does not leave.
struct Wanted<'a> {
    units: &'a [UnitPlan],
    positions: HashMap<&'a str, usize>,
    ids: HashSet<ObjectId>,
    /// One object can go by two names: in two groups, or from before its scope was known.
    uids: HashSet<&'a str>,
}

impl<'a> Wanted<'a> {
    fn of(plan: &'a Plan) -> Self {
        let ids = plan.units.iter().flat_map(|unit| &unit.after.objects).map(Entry::id).collect();
        let uids = plan.changes().filter_map(|change| change.uid.as_deref()).collect();
        Self { units: &plan.units, positions: plan.positions(), ids, uids }
    }
}

/// Adds the departures to a plan that has its units.
pub(super) fn plan(
    target: &Target,
    plan: &mut Plan,
    records: Vec<Record>,
    policy: &(dyn Fn(&str, Policy) -> Policy + Sync),
) -> Result<()> {
    let (ours, others): (Vec<_>, Vec<_>) = records
        .into_iter()
        .partition(|record| record.is_of(target) && record.repository == target.repository);
    plan.warnings.extend(namesake_warning(target, &others));

    let wanted = Wanted::of(plan);
    let departures =
        ours.into_par_iter().map(|record| plan_departure(target, record, &wanted, policy));
    let mut departures: Vec<Departure> = departures.collect::<Result<_>>()?;

    let elsewhere = others.iter().flat_map(|record| &record.objects).map(Entry::id);
    spare_what_is_in_use(&mut departures, wanted.ids.into_iter(), elsewhere.collect());
    plan.departures = departures;
    Ok(())
}

/// Finds the live objects of `record` that are no longer wanted, and decides the fate of each.
fn plan_departure(
    target: &Target,
    record: Record,
    wanted: &Wanted,
    policy: &dyn Fn(&str, Policy) -> Policy,
) -> Result<Departure> {
    let stays = wanted.positions.get(record.unit.as_str()).copied();
    let mut objects = Vec::new();
    for entry in record.objects.iter().filter(|entry| !wanted.ids.contains(&entry.id())) {
        let Some((id, resource, live)) = find(target, &entry.id())? else { continue };
        if !live["metadata"]["uid"].as_str().is_some_and(|uid| wanted.uids.contains(uid)) {
            let policy = policy(&record.unit, entry.policy);
            let unit = stays.map(|at| &wanted.units[at].desired);
            let fate = fate(target, policy, unit, &live);
            objects.push(StaleObject { id, fate, stage: entry.stage, resource, live });
        }
    }
    objects.sort_by_key(|stale| std::cmp::Reverse(stale.stage));
    Ok(Departure { unit: record.unit, objects, needs: record.needs, secret: record.secret, stays })
}

/// Reads the live object, and its identity as the cluster sees it.
fn find(target: &Target, id: &ObjectId) -> Result<Option<(ObjectId, Resource, Value)>> {
    let found = target.cluster.preferred_resource(&id.group, &id.kind).and_then(|resource| {
        let Some(resource) = resource else { return Ok(None) };
        let namespace = manifest::namespace(id, resource.namespaced).into();
        let live = target.get(&resource, id)?;
        Ok(live.map(|live| (ObjectId { namespace, ..id.clone() }, resource, live)))
    });
    found.map_err(|failure| Diagnostic::error(format!("cannot read {id}, to remove it: {failure}")))
}

/// Decides the fate of a live object that was applied under `policy`. `unit` is its former unit, if
/// the stack still has it. The plain engine has the rules, and only the cluster shows whose it is.
fn fate(target: &Target, policy: Policy, unit: Option<&DesiredUnit>, live: &Value) -> Fate {
    let next = unit.map(|unit| SyncPolicy { prune: unit.prunes, ..unit.policy.into() });
    let event = next.as_ref().map_or(Event::DeployerRemoved, |next| Event::LeavesDeployer { next });
    match engine::APPLY.fate(&policy.into(), &Object::from(live), event) {
        Fate::Deleted if !ownership::is_created_by(live, target.environment) => {
            Fate::Kept("something else created it".to_owned())
        }
        Fate::Deleted => Fate::deleted_unless(
            ownership::engine(live).map(|name| format!("{name} manages it now")),
        ),
        kept => kept,
    }
}

/// Keeps what another environment lists, and each Namespace or CRD that holds something that stays.
fn spare_what_is_in_use(
    departures: &mut [Departure],
    wanted: impl Iterator<Item = ObjectId>,
    elsewhere: HashSet<ObjectId>,
) {
    let mut staying: Vec<ObjectId> = wanted.chain(elsewhere.iter().cloned()).collect();
    let mut containers = Vec::new();
    for stale in departures.iter_mut().flat_map(|departure| &mut departure.objects) {
        if stale.fate == Fate::Deleted && elsewhere.contains(&stale.id) {
            stale.fate = Fate::Kept("another environment has it too".to_owned());
        }
        match stale.fate {
            Fate::Kept(_) => staying.push(stale.id.clone()),
            Fate::Deleted if stale.is_container() => containers.push(stale),
            _ => {}
        }
    }
    for container in containers {
        if let Some(inside) = staying.iter().filter(|id| container.contains(id)).min() {
            container.fate = Fate::Kept(format!("{inside} would go with it"));
        }
    }
}

fn namesake_warning(target: &Target, others: &[Record]) -> Option<Diagnostic> {
    let Target { environment, inventory_namespace, .. } = target;
    let namesake = others.iter().find(|record| record.environment == *environment)?;
    let (source, names, fix) = match &namesake.stack {
        _ if namesake.repository != target.repository => (
            "repository",
            format!("`{}`", namesake.repository),
            "use another --inventory-namespace; if the repository has only moved, `apply` takes its units over".to_owned(),
        ),
        Some(stack) => (
            "stack",
            format!("`{stack}`"),
            format!("configure the two under different names, or remove that one with `stackbridge delete --stack {stack}`"),
        ),
        None => (
            "stack",
            "the configured environment".to_owned(),
            "configure this stack under another name".to_owned(),
        ),
    };
    let message =
        format!("an environment named `{environment}` was applied here from another {source}");
    Some(
        Diagnostic::warning(message)
            .note(format!("Secret/{inventory_namespace}/{} names {names}", namesake.secret))
            .note("nothing that it lists is deleted")
            .fix(fix),
    )
}

/// Removes each unit's objects before those of the units that it needed.
pub(super) fn all(runner: Runner, plan: &Plan, installs: &[State]) -> Vec<State> {
    let departures = &plan.departures;
    let mut dependents: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (at, departure) in departures.iter().enumerate() {
        for need in &departure.needs {
            dependents.entry(need).or_default().push(at);
        }
    }
    let nodes = departures.iter().map(|departure| Node {
        name: &departure.unit,
        after: dependents.get(departure.unit.as_str()).cloned().unwrap_or_default(),
    });
    schedule::run(
        &nodes.collect::<Vec<_>>(),
        // A unit that was not updated may still use what it had, and what it needed.
        |at| match departures[at].stays.map(|unit| &installs[unit]) {
            Some(State::Failed(_)) => State::HeldBack(departures[at].unit.clone()),
            Some(held @ State::HeldBack(_)) => held.clone(),
            _ => remove(runner, plan, &departures[at]).map_err(Vec::from).into(),
        },
        |at, state| {
            if !departures[at].objects.is_empty() {
                runner.progress.finished(&departures[at].unit, Job::Remove, state);
            }
        },
    )
}

fn remove(runner: Runner, plan: &Plan, departure: &Departure) -> TaskResult<()> {
    let unit = departure.stays.map(|at| &plan.units[at]);
    let task = Task::new(runner, &departure.unit, unit.and_then(|unit| unit.desired.timeout));
    let mut pruned = Vec::from_iter(&departure.objects);
    pruned.retain(|stale| stale.fate == Fate::Deleted);
    for stage in pruned.chunk_by(|a, b| a.stage == b.stage) {
        task.report("deleting");
        for stale in stage {
            task.delete(&stale.id, &stale.resource, &stale.live)?;
        }
        // A finalizer needs its controller, which a later stage or unit deletes.
        if task.waits {
            for stale in stage {
                task.until_gone(&stale.id, &stale.resource, &stale.live)?;
            }
        }
    }
    pruned.retain(|stale| !stale.live["aggregationRule"].is_null());
    if !pruned.is_empty() {
        std::thread::sleep(AGGREGATION_LAG);
        pruned.iter().try_for_each(|role| task.delete_revived(&role.id, &role.resource))?;
    }
    // A unit has two records when its environment's `stack` becomes one that was applied by itself.
    match unit.filter(|unit| unit.after.secret == departure.secret) {
        Some(unit) if unit.after == unit.finishing_record() => Ok(()),
        Some(unit) => task.record(&unit.after),
        None => task.forget(&departure.secret),
    }
}
