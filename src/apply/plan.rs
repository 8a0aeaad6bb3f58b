//! What a run would do, found by reading the cluster and by dry runs.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::hooks::{self, Phase};
use super::inventory::{self, Entry, Record};
use super::manifest::{self, Manifest};
use super::prepare::{InstallScope, Installation};
use super::removal::{self, Departure};
use super::{Desired, Site, ownership};
use crate::cluster::{Failure, Mode};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::k8s::kinds::{self, Kinds};
use crate::k8s::{Object, ObjectId};

/// Reading is mostly waiting for the network.
const READERS: usize = 16;

#[derive(Default)]
pub struct Plan {
    pub units: Vec<UnitPlan>,
    /// One for each unit in the inventory, whether or not anything leaves it.
    pub departures: Vec<Departure>,
    pub warnings: Vec<Diagnostic>,
}

pub struct UnitPlan {
    /// In stage order.
    pub changes: Vec<Change>,
    pub(super) desired: Desired,
    pub(super) hooks: Vec<Manifest>,
    /// The hooks to run before and after. `None` if the unit has not changed.
    pub(super) phases: Option<[Phase; 2]>,
    pub(super) before: Option<Record>,
    /// The record once everything is done.
    pub(super) after: Record,
    /// Whether the unit was there before this run, by our hand or another's.
    installed: bool,
}

pub struct Change {
    pub manifest: Manifest,
    pub action: Action,
    /// Why the server refused the dry run. Earlier objects of the run may yet mend that.
    pub refusal: Option<String>,
    pub(super) uid: Option<String>,
    engine: Option<&'static str>,
}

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
    pub fn apply(site: &Site, installation: Installation, validation: Validation) -> Result<Self> {
        with_readers(|| {
            let records = inventory::load(&site.cluster, site.inventory_namespace)?;
            let mut plan = Self::of_units(site, installation.units, &records, validation)?;
            if installation.scope == InstallScope::Everything {
                plan.warnings.extend(engine_warnings(&plan.units));
                removal::plan(site, &mut plan, records, &|_, recorded| recorded)?;
            }
            Ok(plan)
        })
    }

    /// Reports each object that the server refused in its dry run.
    pub fn refusals(&self, severity: Severity) -> Vec<Diagnostic> {
        let mut refusals = Vec::new();
        for unit in &self.units {
            for Change { manifest, refusal, .. } in &unit.changes {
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
        let changes = |unit: &UnitPlan| {
            unit.changes.iter().any(|change| change.action != Action::Unchanged)
                || unit.due_hooks().next().is_some()
        };
        self.units.iter().any(changes) || self.departures.iter().any(|d| !d.objects.is_empty())
    }

    fn of_units(
        site: &Site,
        units: Vec<Desired>,
        records: &[Record],
        validation: Validation,
    ) -> Result<Self> {
        if !units.is_empty() {
            require_inventory_namespace(site)?;
        }
        let kinds = Kinds::of(units.iter().flat_map(|unit| &unit.objects));
        let ours = records.iter().filter(|record| record.is_of(site));
        let ours: BTreeMap<&str, &Record> = ours.map(|r| (r.unit.as_str(), r)).collect();
        let plan = |unit: Desired| {
            let before = ours.get(unit.name.as_str()).map(|&record| record.clone());
            let secret = match &before {
                Some(before) => before.secret.clone(),
                None => inventory::free_secret_name(site, &unit.name, records),
            };
            UnitPlan::new(site, unit, &kinds, before, secret, validation)
        };
        let units = Diagnostic::collect(units.into_par_iter().map(plan).collect::<Vec<_>>())?;
        Ok(Self { units, ..Self::default() })
    }
}

impl UnitPlan {
    fn new(
        site: &Site,
        desired: Desired,
        kinds: &Kinds,
        before: Option<Record>,
        secret: String,
        validation: Validation,
    ) -> Result<Self> {
        let crds: Vec<&Object> = desired.objects.iter().filter(|o| kinds::is_crd(o)).collect();
        let manifest = |object: &Object| {
            let served = || site.cluster.resource(object.api_version(), object.kind()).ok()?;
            let namespaced = kinds.is_namespaced(object).or_else(|| Some(served()?.namespaced));
            Manifest::new(object, namespaced, &crds)
        };
        let mut manifests = Diagnostic::collect(desired.objects.iter().map(manifest))?;
        manifests.sort_by(|a, b| (a.stage, &a.id).cmp(&(b.stage, &b.id)));

        let mut after = Record::empty(site, &desired.name, secret);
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
        let changes = objects.into_par_iter().map(|m| Change::new(site, &desired, m, validation));
        let changes: Vec<Change> = changes.collect::<Result<_>>()?;

        let installed = match &before {
            Some(before) => before.finished.is_some(),
            None => !changes.is_empty() && changes.iter().all(|c| c.action != Action::Create),
        };
        // Going back after a run that stopped halfway is a change too.
        let is_current = |r: &Record| r.started == after.started && r.finished == after.finished;
        let phases = match installed {
            false => Some([Phase::PreInstall, Phase::PostInstall]),
            true if !desired.updates || before.as_ref().is_some_and(is_current) => None,
            true => Some([Phase::PreUpgrade, Phase::PostUpgrade]),
        };
        Ok(Self { changes, desired, hooks, phases, before, after, installed })
    }

    pub fn name(&self) -> &str {
        &self.desired.name
    }

    /// The hooks that will run, in order.
    pub fn due_hooks(&self) -> impl Iterator<Item = (Phase, &ObjectId)> {
        self.phases.into_iter().flatten().flat_map(|phase| {
            hooks::in_phase(&self.hooks, phase).into_iter().map(move |hook| (phase, &hook.id))
        })
    }

    /// Written first. It lists the old and the new, and does not yet call the unit finished.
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

    /// Written when the unit is ready. It still lists what is to be pruned.
    pub(super) fn finishing_record(&self) -> Record {
        let mut record = self.after.clone();
        let current: BTreeSet<ObjectId> = record.objects.iter().map(Entry::id).collect();
        let ours = self.before.iter().filter(|before| before.repository == self.after.repository);
        let old = ours.flat_map(|before| &before.objects);
        record.objects.extend(old.filter(|entry| !current.contains(&entry.id())).cloned());
        record
    }
}

impl Change {
    fn new(
        site: &Site,
        unit: &Desired,
        manifest: Manifest,
        validation: Validation,
    ) -> Result<Self> {
        let Site { cluster, environment, .. } = site;
        let id = manifest.id.clone();
        let unreadable = |failure: Failure| {
            Diagnostic::error(format!("cannot read {id} of unit `{}`: {failure}", unit.name))
        };
        let mut change =
            Self { manifest, action: Action::Create, refusal: None, uid: None, engine: None };
        let manifest = &change.manifest;
        let found = cluster.resource(&manifest.api_version, &id.kind).and_then(|resource| {
            let Some(resource) = resource else { return Ok(None) };
            let live =
                cluster.get(&resource, manifest::namespace(&id, resource.namespaced), &id.name)?;
            Ok(Some((resource, live)))
        });
        let (resource, live) = match found {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(change),
            // An aggregated API or a conversion webhook is down, and this run may be its repair.
            Err(Failure { status: Some(500 | 503), .. }) => {
                return Ok(Self { action: Action::Update, ..change });
            }
            Err(failure) => return Err(unreadable(failure)),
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
            Ok(result) if live.is_some_and(|live| essence(live) == essence(result.clone())) => {
                change.action = Action::Unchanged;
            }
            // 404: its namespace is yet to be created.
            Ok(_) | Err(Failure { status: Some(404), .. }) => {}
            Err(failure) => change.refusal = Some(manifest.redact(&failure.message)),
        }
        Ok(change)
    }
}

/// An object without what the server and the controllers keep changing.
fn essence(mut object: Value) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata
            .retain(|key, _| !["managedFields", "resourceVersion", "generation"].contains(&&**key));
    }
    object.as_object_mut().and_then(|fields| fields.shift_remove("status"));
    object
}

/// The same for the same objects in any order, whichever renderer made them.
fn digest(objects: &[Object]) -> String {
    let json = |object: &Object| serde_json::to_vec(&crate::yaml::Sorted(&object.node)).ok();
    let sorted: BTreeSet<Vec<u8>> = objects.iter().filter_map(json).collect();
    let hash = sorted.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn engine_warnings(units: &[UnitPlan]) -> Vec<Diagnostic> {
    let mut managed: BTreeMap<&str, (usize, &ObjectId)> = BTreeMap::new();
    for change in units.iter().flat_map(|unit| &unit.changes) {
        if let Some(engine) = change.engine {
            managed.entry(engine).or_insert((0, &change.manifest.id)).0 += 1;
        }
    }
    let warning = |(engine, (count, example))| {
        Diagnostic::warning(format!("{engine} manages {count} of these objects, such as {example}"))
            .note("it may undo what is applied here")
    };
    managed.into_iter().map(warning).collect()
}

fn require_inventory_namespace(site: &Site) -> Result<()> {
    let name = site.inventory_namespace;
    let Some(namespaces) = site.cluster.resource("v1", "Namespace")? else { return Ok(()) };
    match site.cluster.get(&namespaces, "", name) {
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
