//! Installs and removes a stack with no engine.
//!
//! 1. [`prepare()`] renders the units to install. A [`Deletion`] needs none.
//! 2. [`Plan`] compares them with the cluster and its inventory, and writes nothing.
//! 3. [`run`] carries the plan out: first the units along the graph, then the removals against it.

mod delete;
mod hooks;
mod install;
mod inventory;
mod manifest;
mod ownership;
mod plan;
mod prepare;
mod readiness;
mod removal;
mod schedule;
mod task;

pub use delete::Deletion;
pub use plan::{Action, Plan, UnitPlan, Validation};
pub use prepare::{InstallScope, prepare};
pub use removal::Departure;
pub use schedule::State;
pub use task::ObjectError;

use std::time::Duration;

use serde_json::Value;

use crate::cluster::{Answer, Cluster, Resource};
use crate::config::{Environment, OnRemoval};
use crate::diagnostic::Result;
use crate::k8s::{Object, ObjectId};
use crate::model::{SyncPolicy, Unit};
use crate::workspace::Workspace;

/// Where an environment is installed.
pub struct Target<'a> {
    pub cluster: Cluster,
    pub environment: &'a str,
    /// Tells this environment from one of the same name in another repository.
    pub repository: String,
    pub identity: Identity<'a>,
    pub inventory_namespace: &'a str,
}

/// Tells an environment from one of the same name in the same repository.
#[derive(Clone, Copy)]
pub enum Identity<'a> {
    /// It is configured, or once was, and stays the same when its stack changes.
    Name { stack: Option<&'a str> },
    /// It is only a folder, and many folders have one name.
    Stack(&'a str),
}

impl<'a> Target<'a> {
    /// Connects to the kubeconfig `context` for an environment, which is `known` if it has settings.
    pub fn connect(
        context: Option<&str>,
        inventory_namespace: &'a str,
        workspace: &Workspace,
        environment: &'a str,
        known: Option<&'a Environment>,
    ) -> Result<Self> {
        let cluster = Cluster::connect(context)?;
        let repository = crate::git::repository_key(&workspace.repository().unwrap_or_default());
        let configured = workspace.config.environment(environment).ok().map(|found| &found.stack);
        let identity = match known.map(|known| &known.stack) {
            Some(stack) if configured != Some(stack) => Identity::Stack(stack.as_str()),
            stack => Identity::Name { stack: stack.map(|stack| stack.as_str()) },
        };
        Ok(Self { cluster, environment, repository, identity, inventory_namespace })
    }

    /// Reads the live object `id` in the namespace that it lands in.
    fn get(&self, resource: &Resource, id: &ObjectId) -> Answer<Option<Value>> {
        self.cluster.get(resource, manifest::namespace(id, resource.namespaced), &id.name)
    }
}

/// Lists the units that a run has applied to the end, by an inventory in any namespace.
pub fn installed_units(cluster: &Cluster, environment: &str) -> Result<Vec<String>> {
    let mut records = inventory::load(cluster, "")?;
    records.retain(|record| record.environment == environment && record.finished.is_some());
    Ok(records.into_iter().map(|record| record.unit).collect())
}

/// A unit, as far as installing it goes.
pub struct DesiredUnit {
    name: String,
    objects: Vec<Object>,
    needs: Vec<String>,
    policy: Policy,
    /// Whether an object that exists already is brought in line.
    updates: bool,
    prunes: bool,
    timeout: Option<Duration>,
    field_manager: &'static str,
}

/// What happens to an object when its unit goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    Delete,
    Orphan,
    /// It is never deleted.
    Once,
}

impl From<Policy> for SyncPolicy {
    fn from(policy: Policy) -> Self {
        let on_removal =
            if policy == Policy::Delete { OnRemoval::Delete } else { OnRemoval::Orphan };
        Self { on_removal, is_once: policy == Policy::Once, ..Self::default() }
    }
}

impl From<OnRemoval> for Policy {
    fn from(on_removal: OnRemoval) -> Self {
        match on_removal {
            OnRemoval::Delete => Self::Delete,
            OnRemoval::Orphan => Self::Orphan,
        }
    }
}

impl DesiredUnit {
    pub fn of(unit: &Unit, needs: Vec<String>) -> Self {
        Self {
            name: unit.name.clone(),
            objects: unit.objects.clone(),
            needs,
            policy: if unit.is_once() { Policy::Once } else { unit.on_removal().into() },
            updates: !unit.is_once(),
            prunes: unit.prunes(),
            timeout: unit.settings.timeout.as_ref().map(|timeout| timeout.length()),
            field_manager: crate::cluster::FIELD_MANAGER,
        }
    }

    /// Makes `units` create-only, and adds a last unit for the engine's `root`.
    pub fn bootstrap(mut units: Vec<Self>, root: Vec<Object>) -> Vec<Self> {
        for unit in &mut units {
            unit.updates = false;
        }
        if !root.is_empty() {
            units.push(Self {
                // No unit's name has a dot.
                name: "engine.root".to_owned(),
                objects: root,
                needs: units.iter().map(|unit| unit.name.clone()).collect(),
                policy: Policy::Once,
                updates: true,
                prunes: false,
                timeout: None,
                // It adds one key to argocd-cm. Under the same manager as the unit that holds the
                // whole ConfigMap, that would remove every other key.
                field_manager: "stackbridge-bootstrap",
            });
        }
        units
    }
}

/// How a run waits.
#[derive(Clone, Copy)]
pub struct Options {
    /// Whether to wait until objects are ready, or gone.
    pub wait: bool,
    /// For each unit that has no limit of its own.
    pub timeout: Duration,
}

/// Receives what happens during a run, from any thread.
pub trait Progress: Sync {
    fn working(&self, unit: &str, activity: &str);
    fn finished(&self, unit: &str, job: Job, state: &State);
}

/// The kind of work on a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Install,
    Remove,
}

/// How it went, in the order of the plan's `units` and `departures`.
pub struct Report {
    pub units: Vec<State>,
    pub departures: Vec<State>,
}

impl Report {
    /// Returns whether any unit's installation or removal failed.
    pub fn has_failed(&self) -> bool {
        self.units.iter().chain(&self.departures).any(|state| matches!(state, State::Failed(_)))
    }
}

/// What all the tasks of a run share.
#[derive(Clone, Copy)]
struct Runner<'a> {
    target: &'a Target<'a>,
    options: Options,
    progress: &'a dyn Progress,
}

/// Carries out the plan. A unit that fails holds back only those that need it.
pub fn run(target: &Target, plan: &Plan, options: Options, progress: &dyn Progress) -> Report {
    let runner = Runner { target, options, progress };
    let units = install::all(runner, plan);
    let departures = removal::all(runner, plan, &units);
    Report { units, departures }
}
