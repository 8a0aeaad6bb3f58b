//! What a run would do, found by reading the cluster and by dry runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::hooks::{self, Phase};
use super::inventory::{self, Entry, Record};
use super::manifest::{self, Manifest};
use super::prepare::{InstallScope, Installation};
use super::removal::{self, Departure};
use super::{DesiredUnit, Target, ownership};
use crate::cluster::{Failure, Mode};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::k8s::kinds::{self, Kinds};
use crate::k8s::{Object, ObjectId};

/// The threads that read the cluster. Reading is mostly waiting for the network.
const READERS: usize = 16;

/// What a run would create, update and delete.
#[derive(Default)]
pub struct Plan {
    pub units: Vec<UnitPlan>,
    /// One for each unit in the inventory, whether or not anything leaves it.
    pub departures: Vec<Departure>,
    pub warnings: Vec<Diagnostic>,
}

/// What a run would do to one unit of the stack.
pub struct UnitPlan {
    /// In stage order.
    pub changes: Vec<PlannedChange>,
    pub(super) desired: DesiredUnit,
    pub(super) hooks: Vec<Manifest>,
    /// The hooks to run before and after. `None` if the unit has not changed.
    pub(super) phases: Option<[Phase; 2]>,
    pub(super) before: Option<Record>,
    /// The record once everything is done.
    pub(super) after: Record,
    /// Whether the unit was there before this run, by our hand or another's.
    installed: bool,
}

/// An object of the stack, and what applying it would do.
pub struct PlannedChange {
    pub manifest: Manifest,
    pub action: Action,
    /// Why the server refused the dry run. Earlier objects of the run may yet mend that.
    pub refusal: Option<String>,
    pub(super) uid: Option<String>,
    engine: Option<&'static str>,
}

/// What applying an object does to the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Unchanged,
}

/// Which objects the API server checks in a dry run while the plan is made.
#[derive(Clone, Copy, PartialEq)]
pub enum Validation {
    /// Those that exist, since that tells whether they change.
    Existing,
    All,
}

impl Plan {
    /// Plans the installation, and the pruning of what the inventory holds beyond it.
    pub fn apply(
        target: &Target,
        installation: Installation,
        validation: Validation,
    ) -> Result<Self> {
        with_readers(|| {
            let records = inventory::load(&target.cluster, target.inventory_namespace)?;
            let mut plan = Self::of_units(target, installation.units, &records, validation)?;
            if installation.scope == InstallScope::Everything {
                plan.warnings.extend(engine_warnings(&plan));
                removal::plan(target, &mut plan, records, &|_, recorded| recorded)?;
            }
            Ok(plan)
        })
    }

    /// Reports each object that the server refused in its dry run.
    pub fn refusals(&self, severity: Severity) -> Vec<Diagnostic> {
        let mut refusals = Vec::new();
        for unit in &self.units {
            for PlannedChange { manifest, refusal, .. } in &unit.changes {
                let Some(reason) = refusal else { continue };
                let (name, id) = (unit.name(), &manifest.id);
                let message = format!("unit `{name}`: the server refuses {id} in a dry run");
                refusals.push(
                    Diagnostic::new(severity, message).at(manifest.origin.clone()).note(reason),
                );
            }
        }
        refusals
    }

    /// Whether running it would do more than wait and keep the inventory.
    pub fn changes_anything(&self) -> bool {
        self.changes().any(|change| change.action != Action::Unchanged)
            || self.units.iter().any(|unit| unit.due_hooks().next().is_some())
            || self.departures.iter().any(|departure| !departure.objects.is_empty())
    }

    /// Returns the changes of every unit.
    pub fn changes(&self) -> impl Iterator<Item = &PlannedChange> {
        self.units.iter().flat_map(|unit| &unit.changes)
    }

    /// Maps each unit's name to its position in `units`.
    pub(super) fn positions(&self) -> HashMap<&str, usize> {
        self.units.iter().map(UnitPlan::name).zip(0..).collect()
    }

    fn of_units(
        target: &Target,
        units: Vec<DesiredUnit>,
        records: &[Record],
        validation: Validation,
    ) -> Result<Self> {
        if !units.is_empty() {
            require_inventory_namespace(target)?;
        }
        let kinds = Kinds::of(units.iter().flat_map(|unit| &unit.objects));
        let units = units
            .into_par_iter()
            .map(|unit| UnitPlan::new(target, unit, &kinds, records, validation));
        let units = Diagnostic::collect(units.collect::<Vec<_>>())?;
        Ok(Self { units, ..Self::default() })
    }
}

impl UnitPlan {
    fn new(
        target: &Target,
        desired: DesiredUnit,
        kinds: &Kinds,
        records: &[Record],
        validation: Validation,
    ) -> Result<Self> {
        let before =
            records.iter().rfind(|old| old.unit == desired.name && old.is_of(target)).cloned();
        let secret = match &before {
            Some(before) => before.secret.clone(),
            None => inventory::free_secret_name(target, &desired.name, records),
        };
        let crds = Vec::from_iter(desired.objects.iter().filter(|object| kinds::is_crd(object)));
        let mut manifests = Vec::new();
        for object in &desired.objects {
            manifests.push(Manifest::new(object, is_namespaced(target, kinds, object), &crds));
        }
        let mut manifests = Diagnostic::collect(manifests)?;
        manifests.sort_by(|a, b| (a.stage, &a.id).cmp(&(b.stage, &b.id)));

        let mut after = Record::empty(target, &desired.name, secret);
        after.needs.clone_from(&desired.needs);
        after.objects = manifests.iter().map(|m| Entry::new(m, desired.policy)).collect();
        // What is not updated stays as the last run left it, and so must its digest.
        let left_alone =
            before.as_ref().filter(|before| !desired.updates && before.finished.is_some());
        after.started =
            left_alone.map_or_else(|| digest(&desired.objects), |before| before.started.clone());
        after.finished = left_alone
            .map_or_else(|| Some(after.started.clone()), |before| before.finished.clone());
        after.revision = before.as_ref().map_or(1, |before| {
            before.revision.saturating_add(u64::from(before.started != after.started))
        });

        let (hooks, objects): (Vec<_>, Vec<_>) =
            manifests.into_iter().partition(|m| m.hook.is_some());
        let changes =
            objects.into_par_iter().map(|m| PlannedChange::new(target, &desired, m, validation));
        let changes: Vec<PlannedChange> = changes.collect::<Result<_>>()?;

        let installed = match &before {
            Some(before) => before.finished.is_some(),
            None => !changes.is_empty() && changes.iter().all(|c| c.action != Action::Create),
        };
        // Going back after a run that stopped halfway is a change too.
        let is_current = before.as_ref().is_some_and(|before| {
            before.started == after.started && before.finished == after.finished
        });
        let phases = match installed {
            false => Some([Phase::PreInstall, Phase::PostInstall]),
            true if !desired.updates || is_current => None,
            true => Some([Phase::PreUpgrade, Phase::PostUpgrade]),
        };
        Ok(Self { changes, desired, hooks, phases, before, after, installed })
    }

    pub fn name(&self) -> &str {
        &self.desired.name
    }

    /// Returns the hooks that will run, in order.
    pub fn due_hooks(&self) -> impl Iterator<Item = (Phase, &ObjectId)> {
        self.phases.into_iter().flatten().flat_map(|phase| {
            hooks::in_phase(&self.hooks, phase).into_iter().map(move |hook| (phase, &hook.id))
        })
    }

    /// Builds the record to write first. It lists the old and the new, and is not yet finished.
    pub(super) fn starting_record(&self) -> Record {
        let mut record = self.finishing_record();
        if self.phases.is_some() {
            record.finished = self.installed.then(String::new);
            let old = self.before.iter().flat_map(|before| &before.needs);
            let needs: BTreeSet<&String> = old.chain(&self.after.needs).collect();
            record.needs = needs.into_iter().cloned().collect();
        }
        record
    }

    /// Builds the record to write when the unit is ready. It still lists what is to be pruned.
    pub(super) fn finishing_record(&self) -> Record {
        let mut record = self.after.clone();
        let current: BTreeSet<ObjectId> = record.objects.iter().map(Entry::id).collect();
        let ours = self.before.iter().filter(|before| before.repository == self.after.repository);
        let old = ours.flat_map(|before| &before.objects);
        record.objects.extend(old.filter(|entry| !current.contains(&entry.id())).cloned());
        record
    }
}

impl PlannedChange {
    fn new(
        target: &Target,
        unit: &DesiredUnit,
        manifest: Manifest,
        validation: Validation,
    ) -> Result<Self> {
        let Target { cluster, environment, .. } = target;
        let id = manifest.id.clone();
        let mut change =
            Self { manifest, action: Action::Create, refusal: None, uid: None, engine: None };
        let manifest = &change.manifest;
        let found = cluster.resource(&manifest.api_version, &id.kind).and_then(|resource| {
            let Some(resource) = resource else { return Ok(None) };
            let live = target.get(&resource, &id)?;
            Ok(Some((resource, live)))
        });
        let (resource, live) = match found {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(change),
            // An aggregated API or a conversion webhook is down, and this run may be its repair.
            Err(Failure { status: Some(500 | 503), .. }) => {
                return Ok(Self { action: Action::Update, ..change });
            }
            Err(failure) => {
                let message = format!("cannot read {id} of unit `{}`: {failure}", unit.name);
                return Err(Diagnostic::error(message));
            }
        };
        change.uid =
            live.as_ref().and_then(|live| live["metadata"]["uid"].as_str()).map(Into::into);
        let live = live.filter(|live| !ownership::is_terminating(live));
        match &live {
            None if validation == Validation::Existing => return Ok(change),
            None => {}
            Some(_) if !unit.updates => return Ok(Self { action: Action::Unchanged, ..change }),
            Some(live) => {
                (change.action, change.engine) = (Action::Update, ownership::engine(live))
            }
        }
        let namespace = manifest::namespace(&id, resource.namespaced);
        let body = ownership::request(&manifest.body, namespace, live.as_ref(), environment);
        match cluster.apply_as(unit.field_manager, &resource, &body, Mode::DryRun) {
            Ok(result) if live.is_some_and(|live| normalize(live) == normalize(result.clone())) => {
                change.action = Action::Unchanged;
            }
            // 404: its namespace is yet to be created.
            Ok(_) | Err(Failure { status: Some(404), .. }) => {}
            Err(failure) => change.refusal = Some(manifest.redact(&failure.message)),
        }
        Ok(change)
    }
}

/// Looks up an object's scope in the stack, or else on the server. `None` if neither knows it.
fn is_namespaced(target: &Target, kinds: &Kinds, object: &Object) -> Option<bool> {
    kinds.is_namespaced(object).or_else(|| {
        Some(target.cluster.resource(object.api_version(), object.kind()).ok()??.namespaced)
    })
}

/// Strips what the server and the controllers keep changing.
fn normalize(mut object: Value) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata
            .retain(|key, _| !["managedFields", "resourceVersion", "generation"].contains(&&**key));
    }
    object.as_object_mut().and_then(|fields| fields.shift_remove("status"));
    object
}

/// Hashes the objects. Neither their order nor the renderer that made them matters.
fn digest(objects: &[Object]) -> String {
    let json = objects.iter().map(|object| serde_json::to_vec(&crate::yaml::Sorted(&object.node)));
    let sorted: BTreeSet<Vec<u8>> = json.flatten().collect();
    let hash = sorted.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn engine_warnings(plan: &Plan) -> Vec<Diagnostic> {
    let mut managed: BTreeMap<&str, (usize, &ObjectId)> = BTreeMap::new();
    for change in plan.changes() {
        if let Some(engine) = change.engine {
            managed.entry(engine).or_insert((0, &change.manifest.id)).0 += 1;
        }
    }
    let warnings = managed.into_iter().map(|(engine, (count, example))| {
        Diagnostic::warning(format!("{engine} manages {count} of these objects, such as {example}"))
            .note("it may undo what is applied here")
    });
    warnings.collect()
}

fn require_inventory_namespace(target: &Target) -> Result<()> {
    let name = target.inventory_namespace;
    let Some(namespaces) = target.cluster.resource("v1", "Namespace")? else { return Ok(()) };
    match target.cluster.get(&namespaces, "", name) {
        Ok(None) => {
            Err(Diagnostic::error(format!("the inventory's namespace `{name}` does not exist"))
                .fix("create it, or give --inventory-namespace another"))
        }
        // Somebody who may use one namespace often may not read it.
        Ok(Some(_)) | Err(_) => Ok(()),
    }
}

/// Runs `read` in a thread pool that is sized for the network, not for the cores.
pub(super) fn with_readers<T: Send>(read: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(READERS).build();
    pool.map_err(|error| Diagnostic::error(format!("cannot start threads: {error}")))?.install(read)
}
