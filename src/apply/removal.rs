//! What leaves the cluster, what stays and why, and the order in which it goes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use rayon::prelude::*;
use serde_json::Value;

use super::inventory::{Entry, Record};
use super::manifest::{self, Stage};
use super::plan::{Plan, UnitPlan};
use super::schedule::{self, Node, State};
use super::task::{Fault, Task};
use super::{Job, Policy, Progress, Site, ownership};
use crate::cluster::Resource;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::ObjectId;

/// How long the aggregation controller may go on writing to a ClusterRole that is gone.
const AGGREGATION_LAG: Duration = Duration::from_secs(3);

/// The objects that one unit had and the stack no longer has.
pub struct Departure {
    pub unit: String,
    /// In reverse stage order.
    pub objects: Vec<Leaving>,
    /// As recorded, since the stack may not know the unit any more.
    needs: Vec<String>,
    /// The Secret that holds the record.
    secret: String,
    /// The unit's position in the plan, if it stays.
    stays: Option<usize>,
}

pub struct Leaving {
    pub id: ObjectId,
    pub fate: Fate,
    stage: Stage,
    resource: Resource,
    live: Value,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fate {
    Delete,
    /// With the reason. The inventory forgets it.
    Keep(String),
}

impl Leaving {
    /// Whether deleting it deletes other objects too.
    pub fn is_container(&self) -> bool {
        self.stage == Stage::Containers
    }
}

/// Adds the departures to a plan that has its units.
pub(super) fn plan(
    site: &Site,
    plan: &mut Plan,
    records: Vec<Record>,
    policy: &(dyn Fn(&str, Policy) -> Policy + Sync),
) -> Result<()> {
    let (ours, others): (Vec<_>, Vec<_>) = records
        .into_iter()
        .partition(|record| record.is_of(site) && record.repository == site.repository);
    plan.warnings.extend(namesake_warning(site, &others));

    let units = &plan.units;
    let position: HashMap<_, _> = units.iter().enumerate().map(|(at, u)| (u.name(), at)).collect();
    let wanted: HashSet<ObjectId> =
        units.iter().flat_map(|u| &u.after.objects).map(Entry::id).collect();
    // One object can go by two names: in two groups, or from before its scope was known.
    let changes = units.iter().flat_map(|unit| &unit.changes);
    let wanted_uids: HashSet<&str> = changes.filter_map(|change| change.uid.as_deref()).collect();

    let departure = |record: Record| {
        let stays = position.get(record.unit.as_str()).copied();
        let mut objects = Vec::new();
        for entry in record.objects.iter().filter(|entry| !wanted.contains(&entry.id())) {
            let Some((id, resource, live)) = find(site, &entry.id())? else { continue };
            if !live["metadata"]["uid"].as_str().is_some_and(|uid| wanted_uids.contains(uid)) {
                let policy = policy(&record.unit, entry.policy);
                let kept = kept_by_policy(entry.stage, policy, stays.map(|at| &units[at]))
                    .map(str::to_owned)
                    .or_else(|| kept_by_marks(&live, site.environment));
                let fate = kept.map_or(Fate::Delete, Fate::Keep);
                objects.push(Leaving { id, fate, stage: entry.stage, resource, live });
            }
        }
        objects.sort_by_key(|leaving| std::cmp::Reverse(leaving.stage));
        Ok(Departure {
            unit: record.unit,
            objects,
            needs: record.needs,
            secret: record.secret,
            stays,
        })
    };
    let mut departures: Vec<Departure> =
        ours.into_par_iter().map(departure).collect::<Result<_>>()?;

    let elsewhere = others.iter().flat_map(|record| &record.objects).map(Entry::id);
    spare_what_is_in_use(&mut departures, wanted.iter().cloned(), elsewhere.collect());
    plan.departures = departures;
    Ok(())
}

/// The live object, and its identity as the cluster sees it.
fn find(site: &Site, id: &ObjectId) -> Result<Option<(ObjectId, Resource, Value)>> {
    let found = site.cluster.preferred_resource(&id.group, &id.kind).and_then(|resource| {
        let Some(resource) = resource else { return Ok(None) };
        let namespace = manifest::namespace(id, resource.namespaced);
        let live = site.cluster.get(&resource, namespace, &id.name)?;
        Ok(live
            .map(|live| (ObjectId { namespace: namespace.into(), ..id.clone() }, resource, live)))
    });
    found.map_err(|failure| Diagnostic::error(format!("cannot read {id}, to remove it: {failure}")))
}

/// `unit` is the object's former unit, if the stack still has it.
fn kept_by_policy(stage: Stage, policy: Policy, unit: Option<&UnitPlan>) -> Option<&'static str> {
    match (policy, unit.map(|unit| &unit.desired)) {
        (Policy::Once, _) => Some("lifecycle: once"),
        (_, Some(unit)) if unit.policy == Policy::Once => Some("lifecycle: once"),
        (_, Some(unit)) if !unit.prunes => Some("prune: false"),
        (_, Some(_)) if stage != Stage::Containers => None,
        (Policy::Orphan, _) => Some("onRemoval: orphan"),
        (Policy::Delete, _) => None,
    }
}

fn kept_by_marks(live: &Value, environment: &str) -> Option<String> {
    if !ownership::is_created_by(live, environment) {
        return Some("something else created it".to_owned());
    }
    let managed = ownership::engine(live).map(|engine| format!("{engine} manages it now"));
    managed.or_else(|| ownership::keep_mark(live))
}

/// Keeps what another environment lists, and each Namespace or CRD that holds something that stays.
fn spare_what_is_in_use(
    departures: &mut [Departure],
    wanted: impl Iterator<Item = ObjectId>,
    elsewhere: HashSet<ObjectId>,
) {
    let mut staying: Vec<ObjectId> = wanted.chain(elsewhere.iter().cloned()).collect();
    let mut containers = Vec::new();
    for leaving in departures.iter_mut().flat_map(|departure| &mut departure.objects) {
        if leaving.fate == Fate::Delete && elsewhere.contains(&leaving.id) {
            leaving.fate = Fate::Keep("another environment has it too".to_owned());
        }
        match leaving.fate {
            Fate::Keep(_) => staying.push(leaving.id.clone()),
            Fate::Delete if leaving.is_container() => containers.push(leaving),
            Fate::Delete => {}
        }
    }
    for container in containers {
        let spec = &container.live["spec"];
        let is_inside = |id: &&ObjectId| match container.id.kind.as_str() {
            "Namespace" => id.namespace == container.id.name,
            _ => spec["group"] == id.group.as_str() && spec["names"]["kind"] == id.kind.as_str(),
        };
        if let Some(inside) = staying.iter().filter(is_inside).min() {
            container.fate = Fate::Keep(format!("{inside} would go with it"));
        }
    }
}

fn namesake_warning(site: &Site, others: &[Record]) -> Option<Diagnostic> {
    let Site { environment, inventory_namespace, .. } = site;
    let namesake = others.iter().find(|record| record.environment == *environment)?;
    let (source, names, fix) = match &namesake.stack {
        _ if namesake.repository != site.repository => (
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
pub(super) fn all<'a>(
    plan: &'a Plan,
    installs: &[State],
    task: &(impl Fn(&'a str, Option<Duration>) -> Task<'a> + Sync),
    progress: &dyn Progress,
) -> Vec<State> {
    let departures = &plan.departures;
    let mut dependents: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (at, departure) in departures.iter().enumerate() {
        departure.needs.iter().for_each(|need| dependents.entry(need).or_default().push(at));
    }
    let node = |departure: &'a Departure| Node {
        name: &departure.unit,
        after: dependents.get(departure.unit.as_str()).cloned().unwrap_or_default(),
    };
    let work = |at: usize| {
        let departure = &departures[at];
        let unit = departure.stays.map(|at| &plan.units[at]);
        // A unit that was not updated may still use what it had, and what it needed.
        match departure.stays.map(|at| &installs[at]) {
            Some(State::Failed(_)) => State::HeldBack(departure.unit.clone()),
            Some(held @ State::HeldBack(_)) => held.clone(),
            Some(State::Done) | None => {
                let task = task(&departure.unit, unit.and_then(|unit| unit.desired.timeout));
                remove(&task, departure, unit).map_err(Vec::from).into()
            }
        }
    };
    let ended = |at: usize, state: &State| {
        if !departures[at].objects.is_empty() {
            progress.finished(&departures[at].unit, Job::Remove, state);
        }
    };
    schedule::run(&departures.iter().map(node).collect::<Vec<_>>(), work, ended)
}

fn remove(task: &Task, departure: &Departure, unit: Option<&UnitPlan>) -> Result<(), Fault> {
    let doomed: Vec<_> = departure.objects.iter().filter(|l| l.fate == Fate::Delete).collect();
    for stage in doomed.chunk_by(|a, b| a.stage == b.stage) {
        task.report("deleting");
        stage.iter().try_for_each(|l| task.delete(&l.id, &l.resource, &l.live))?;
        // A finalizer needs its controller, which a later stage or unit deletes.
        if task.waits {
            stage.iter().try_for_each(|l| task.until_gone(&l.id, &l.resource, &l.live))?;
        }
    }
    let aggregated: Vec<_> =
        doomed.iter().filter(|l| !l.live["aggregationRule"].is_null()).collect();
    if !aggregated.is_empty() {
        std::thread::sleep(AGGREGATION_LAG);
        aggregated.iter().try_for_each(|l| task.delete_revived(&l.id, &l.resource))?;
    }
    // A unit has two records when its environment's `stack` becomes one that was applied by itself.
    match unit.filter(|unit| unit.after.secret == departure.secret) {
        Some(unit) if unit.after == unit.finishing_record() => Ok(()),
        Some(unit) => task.record(&unit.after),
        None => task.forget(&departure.secret),
    }
}
