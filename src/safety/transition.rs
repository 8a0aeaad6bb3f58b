//! One change to an environment, and what it does to each object.
//!
//! A controller's root and its units see a commit independently. So there are three builds to judge:
//! the old deployer on the old files, which is what is live; the old deployer on the new files,
//! which we call the interim; and the new deployer on the new files.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::hazard::{Cause, Hazard};
use super::pairs::{self, ObjectChange};
use super::{KeptRelease, update};
use crate::config::{KindGrades, ObjectName};
use crate::engine;
use crate::k8s::{Grade, Kinds, Object, ObjectId};
use crate::lock::LockedEnvironment;
use crate::model::{Deployer, Event, Fate, SyncPolicy, Unit, UnitObject};

/// The units that a change reaches, before and after it.
#[derive(Default)]
pub struct Transition {
    /// As they are live: with the committed deployers, where there are any.
    pub before: Vec<Unit>,
    /// As `generate` would write them once any handover is over.
    pub after: Vec<Unit>,
    /// What each old deployer may build from the new files, by unit. There is no entry if that is
    /// what its successor builds, and no build if it stalls.
    pub interim: BTreeMap<String, Vec<Vec<Object>>>,
    /// The releases that were followed on both sides, whether or not their objects are known.
    pub releases: BTreeMap<ObjectId, KeptRelease>,
    pub staging: Staging,
    pub kinds: Kinds,
    pub grades: KindGrades,
    /// The losses that are meant.
    pub accepted: Vec<ObjectName>,
}

/// Where a handover stands after the change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Staging {
    /// There is none, so the new deployers arrive armed.
    #[default]
    Direct,
    /// The change only disarms the old deployers, and replaces none.
    Disarming,
    /// The new deployers arrive with pruning off.
    UnderWay,
}

impl Staging {
    /// Reads it from the lock's entry after the change.
    pub fn of(entry: &LockedEnvironment) -> Self {
        match &entry.handover {
            None => Self::Direct,
            Some(_) if entry.is_disarming() => Self::Disarming,
            Some(_) => Self::UnderWay,
        }
    }
}

/// What a change does to one object.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It is created, updated or moved, or it stays as it is.
    Applied,
    /// It stays on the cluster, and nothing manages it.
    Orphaned,
    Harmed(Cause),
}

impl Outcome {
    fn is_loss(&self) -> bool {
        matches!(self, Self::Harmed(cause) if cause.is_loss())
    }
}

/// What happens to one old deployer.
struct Succession<'a> {
    old: &'a Deployer,
    /// The unit that takes its place, under the same identity or else under the same name.
    successor: Option<&'a Unit>,
    is_removed: bool,
    /// Whether it is a release that is uninstalled for its successor, once that is not suspended.
    is_reinstalled: bool,
    /// The objects of each interim build that the engine would sync.
    interim: Option<Vec<HashMap<ObjectId, &'a Object>>>,
}

impl Transition {
    /// Lists every object of either side, in the order of their identities, with its outcome.
    pub fn changes(&self) -> Vec<ObjectChange<'_>> {
        let by_id: BTreeMap<_, _> = self.after.iter().map(|u| (&u.deployer.id, u)).collect();
        let by_name: HashMap<_, _> = self.after.iter().map(|u| (&u.name, u)).collect();
        let mut successions = HashMap::new();
        for unit in &self.before {
            let (same, namesake) = (by_id.get(&unit.deployer.id), by_name.get(&unit.name));
            successions.insert(&unit.name, self.succession(unit, same.copied(), namesake.copied()));
        }
        self.spare_orphaned_deployers(&mut successions);
        let mut changes = pairs::pair(&self.before, &self.after, &self.kinds);
        for change in &mut changes {
            // Nothing uses a generated ConfigMap or Secret once it has a successor.
            let Some(old) = change.before.filter(|_| change.previous_name().is_none()) else {
                continue;
            };
            if let Some(succession) = successions.get(&old.unit.name) {
                change.outcome = self.outcome(succession, old, change.after);
            }
        }
        self.cascade(&mut changes);
        changes
    }

    /// Takes back the removal of each hand-written deployer that has left git, but that its parent does
    /// not delete. It runs on, with its old spec. A release that gets another identity is removed all
    /// the same.
    fn spare_orphaned_deployers(&self, successions: &mut HashMap<&String, Succession>) {
        let by_name: HashMap<_, _> =
            self.before.iter().map(|unit| (unit.name.as_str(), unit)).collect();
        let parent_of = |unit: &&Unit| by_name.get(unit.parent()?).copied();
        let mut wired: Vec<_> = self.before.iter().filter(|unit| unit.wiring.is_some()).collect();
        wired.sort_by_cached_key(|unit| std::iter::successors(Some(*unit), parent_of).count());
        for unit in wired {
            let above = parent_of(&unit).and_then(|parent| successions.get(&parent.name));
            let is_deleted = match above.zip(unit.manifest()) {
                Some((above, manifest)) => self.deletion(above, manifest, None, false).is_some(),
                None => unit.parent().is_some(),
            };
            if let Some(succession) = successions.get_mut(&unit.name) {
                let release = unit.manifest().and_then(|own| self.releases.get(&own.id()));
                succession.is_reinstalled = release.is_some_and(|kept| kept.new_identity.is_some());
                succession.is_removed =
                    succession.is_removed && is_deleted || succession.is_reinstalled;
            }
        }
    }

    /// Accepts the loss of the objects that a handover replaces with another controller's. They are
    /// held before they go, so their releases stay.
    pub fn hand_over_charts<'a>(
        &mut self,
        entries: impl IntoIterator<Item = &'a LockedEnvironment>,
    ) {
        for handover in entries.into_iter().filter_map(|entry| entry.handover.as_ref()) {
            self.accepted.extend(
                handover.charts.from.objects().map(|object| ObjectName(object.to_string())),
            );
        }
    }

    fn is_accepted(&self, id: &ObjectId) -> bool {
        self.accepted.iter().any(|name| name.names(id))
    }

    /// Accepting the loss of a Namespace or a CRD does not accept that of the data which Kubernetes
    /// deletes along with it, past every mark.
    fn cascade(&self, changes: &mut [ObjectChange]) {
        let lost = changes
            .iter()
            .filter(|change| change.outcome.is_loss() && self.is_accepted(&change.id));
        let lost: Vec<ObjectId> = lost.map(|change| change.id.clone()).collect();
        for change in
            changes.iter_mut().filter(|change| !lost.is_empty() && !change.outcome.is_loss())
        {
            let Some(old) = change.before.filter(|old| self.grades.of(old.object).is_data()) else {
                continue;
            };
            let crd = self.kinds.crd(old.object).map(|crd| self.kinds.id(crd));
            let namespace = ObjectId::new("", "Namespace", "", &change.id.namespace);
            if let Some(holder) = crd.into_iter().chain([namespace]).find(|id| lost.contains(id)) {
                change.outcome = Outcome::Harmed(Cause::Cascade(holder));
            }
        }
    }

    /// Lists the harm among `changes` that is worth a word: not what is harmless or accepted.
    pub fn hazards(&self, changes: &[ObjectChange]) -> Vec<Hazard> {
        let mut hazards = Vec::new();
        let mut disrupted_units = HashSet::new();
        let known = self.before.iter().filter(|unit| unit.is_certain());
        let followed: HashSet<_> =
            known.filter_map(|unit| Some((unit.parent()?, unit.manifest()?.id()))).collect();
        for change in changes {
            let (Outcome::Harmed(cause), Some(old)) = (&change.outcome, change.before) else {
                continue;
            };
            // The objects of a deployer that is followed speak for themselves.
            if cause.is_removal() && followed.contains(&(old.unit.shown_name(), old.object.id())) {
                continue;
            }
            // What following the release has shown counts for more than its own fields.
            if matches!(cause, Cause::Reinstalled(_))
                && self.releases.contains_key(&old.object.id())
            {
                continue;
            }
            let grade = self.grades.of(old.object);
            // A deployer that leaves its objects behind is only created again by its new parent.
            let is_deployer = old.unit.wiring.is_some() && engine::is_deployer(old.object);
            if is_deployer && !grade.is_data() && matches!(cause, Cause::Moved { .. }) {
                continue;
            }
            let grade = change.after.map_or(grade, |new| grade.max(self.grades.of(new.object)));
            let id = self.kinds.id(old.object);
            // To accept the loss of a HelmRelease is to accept that of all that it has installed.
            let release = old.unit.release().and(old.unit.manifest());
            let is_uninstalled = matches!(cause, Cause::UnitRemoved { .. } | Cause::Replaced(_));
            let is_accepted = self.is_accepted(&id)
                || is_uninstalled && release.is_some_and(|release| self.is_accepted(&release.id()));
            // The HelmRelease itself is reported as reinstalled, and hooks are meant to be made anew.
            let is_usual = matches!(cause, Cause::Replaced(_) | Cause::Recreated(_));
            let is_told = release.is_some() && !grade.is_data() && is_usual;
            if is_told || cause.is_loss() && (grade == Grade::Harmless || is_accepted) {
                continue;
            }
            // One object is enough to show what happens to a whole unit, but data is always named.
            if cause.is_unit_wide() && !grade.is_data() && !disrupted_units.insert(&old.unit.name) {
                continue;
            }
            hazards.push(Hazard {
                cause: cause.clone(),
                grade,
                unit: change.unit().to_owned(),
                from: old.unit.name.clone(),
                engine: old.unit.deployer.engine,
                is_in_release: release.is_some(),
                keep_advice: keep_advice(old.unit),
                location: change.after.and_then(|new| new.object.origin.clone()),
                object: id,
            });
        }
        hazards.extend(self.releases.values().filter_map(|release| self.reinstall(release)));
        hazards
    }

    fn reinstall(&self, release: &KeptRelease) -> Option<Hazard> {
        let KeptRelease { manifest, unit, engine, new_identity } = release;
        let (object, grade) = (manifest.id(), self.grades.of(manifest));
        (grade != Grade::Harmless && !self.is_accepted(&object)).then_some(Hazard {
            cause: Cause::Reinstalled((*new_identity)?),
            grade,
            object,
            unit: unit.clone(),
            from: unit.clone(),
            engine: *engine,
            keep_advice: None,
            is_in_release: false,
            location: manifest.origin.clone(),
        })
    }

    fn succession<'a>(
        &'a self,
        unit: &'a Unit,
        same: Option<&'a Unit>,
        namesake: Option<&'a Unit>,
    ) -> Succession<'a> {
        let old = &unit.deployer;
        // Any other engine acts only when someone runs it, and then on the unit of the same name.
        let is_removed = if old.engine.reads_git() {
            same.is_none() && self.staging != Staging::Disarming
        } else {
            namesake.is_none()
        };
        let interim = self.interim.get(&unit.name).map(|builds| {
            let synced =
                builds.iter().filter(|objects| old.policy.allows_empty || !objects.is_empty());
            synced
                .map(|objects| objects.iter().map(|o| (pairs::key(&self.kinds, o), o)).collect())
                .collect()
        });
        Succession { old, successor: same.or(namesake), is_removed, is_reinstalled: false, interim }
    }

    fn outcome(
        &self,
        succession: &Succession,
        old: UnitObject,
        new: Option<UnitObject>,
    ) -> Outcome {
        let successor = succession.successor;
        let stays = successor.zip(new).is_some_and(|(unit, new)| unit.name == new.unit.name);
        // An interim build may take a keep mark off before the object is judged by it.
        let key = pairs::key(&self.kinds, old.object);
        let interim =
            succession.interim.iter().flatten().filter_map(|build| build.get(&key).copied());
        let mut versions = std::iter::once(old.object).chain(interim);
        let deletion = versions.find_map(|live| self.deletion(succession, live, new, stays));
        match (deletion, new) {
            (Some(cause), _) => Outcome::Harmed(cause),
            (None, None) => Outcome::Orphaned,
            (None, Some(new)) => {
                update::harm(old, new, &self.kinds).map_or(Outcome::Applied, Outcome::Harmed)
            }
        }
    }

    /// Finds the first way in which some order of syncing deletes the `live` object.
    fn deletion(
        &self,
        succession: &Succession,
        live: &Object,
        new: Option<UnitObject>,
        stays: bool,
    ) -> Option<Cause> {
        let Succession { old, successor, is_removed, .. } = *succession;
        let engine = engine::of(old.engine);
        let moves = new.filter(|_| !stays);
        if moves.is_some() && !engine.facts().prunes_by_unit {
            return None;
        }
        let is_suspended = old.policy.is_suspended && !succession.is_reinstalled;
        let on_removal =
            engine.fate(&SyncPolicy { is_suspended, ..old.policy }, live, Event::DeployerRemoved);
        if is_removed && on_removal.may_delete() {
            return Some(match new {
                None => Cause::UnitRemoved { is_certain: on_removal != Fate::Unknown },
                Some(_) if stays => Cause::Replaced(old.id.clone()),
                Some(_) => Cause::Moved { is_unit_removed: true },
            });
        }
        if let Some(cluster) = succession.dropped_cluster().filter(|_| on_removal.may_delete()) {
            return Some(Cause::ClusterDropped(cluster.clone()));
        }

        let leaves = |next| engine.fate(&old.policy, live, Event::LeavesDeployer { next });
        let is_pruned_in_interim = old.engine.reads_git()
            && succession.interim_lacks(&pairs::key(&self.kinds, live), stays)
            && leaves(&old.policy).may_delete();
        // A handover ends only once no unit holds another's object, but what has left the stack
        // meets the armed deployer in the end.
        let is_staged = self.staging != Staging::Direct;
        let meets_successor = !stays && if is_staged { new.is_none() } else { !is_removed };
        let fate = successor.filter(|_| meets_successor).map(|unit| leaves(&unit.deployer.policy));
        let is_pruned = fate.as_ref().is_some_and(Fate::may_delete);
        match moves {
            _ if !is_pruned && !is_pruned_in_interim => None,
            Some(new) if self.is_taken_over_first(succession, new.unit) => None,
            Some(_) => Some(Cause::Moved { is_unit_removed: false }),
            None if is_pruned => Some(Cause::Pruned { is_certain: fate != Some(Fate::Unknown) }),
            None => Some(Cause::Race),
        }
    }

    /// Whether `heir` applies each commit before the old deployer or its successor does. Flux holds
    /// a dependent back until its dependency has applied the revision, if they share a source
    /// (kustomize-controller, `checkDependencies`).
    fn is_taken_over_first(&self, succession: &Succession, heir: &Unit) -> bool {
        let heir = &heir.deployer;
        let was = self.before.iter().find(|unit| unit.deployer.id == heir.id);
        let owners = [Some(succession.old), succession.successor.map(|unit| &unit.deployer)];
        was.is_some_and(|was| was.deployer.builds_like(heir))
            && owners.into_iter().flatten().all(|owner| {
                owner.needs.contains(&heir.id.name)
                    && owner.source.object.is_some()
                    && owner.source.object == heir.source.object
            })
    }
}

fn keep_advice(unit: &Unit) -> Option<String> {
    let controller = engine::of(unit.deployer.engine).controller();
    Some(controller.filter(|_| unit.wiring.is_some())?.keep_advice(&unit.deployer.policy))
}

impl Succession<'_> {
    fn interim_lacks(&self, key: &ObjectId, stays: bool) -> bool {
        self.interim
            .as_ref()
            .map_or(!stays, |builds| builds.iter().any(|ids| !ids.contains_key(key)))
    }

    /// Returns a cluster that leaves the fleet, where the deployer's copy is then removed.
    fn dropped_cluster(&self) -> Option<&String> {
        let new = &self.successor?.deployer;
        let mut dropped = self.old.destination.clusters.difference(&new.destination.clusters);
        dropped.next().filter(|_| self.old.is_fleet() && new.is_fleet())
    }
}
