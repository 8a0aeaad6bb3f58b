//! Objects that left git in an earlier commit and are still on the cluster.
//!
//! Argo CD finds an Application's objects by their tracking id, and not in a list that it keeps. So
//! it deletes a leftover once an Application of that name prunes, or is deleted with its finalizer.

use std::collections::{BTreeMap, HashSet};

use super::edits::Surroundings;
use super::history::{History, LiveUnits, unknown};
use crate::config::{Environment, OnRemoval};
use crate::diagnostic::Diagnostic;
use crate::engine;
use crate::git::CommitId;
use crate::k8s::{Object, ObjectId};
use crate::lock::Lock;
use crate::model::{Deployer, Unit, objects_of};

/// What a deployer's name may still be written on.
#[derive(Default)]
struct Leftovers {
    objects: Vec<Object>,
    /// Whether the search came to a commit that deleted all earlier leftovers.
    is_complete: bool,
}

impl History<'_> {
    /// Adds to `live` the leftovers that the change to `after` may delete. `stack` lists the objects
    /// of every unit after the change, and is called only if there are leftovers.
    pub fn add_leftovers(
        &self,
        environment: &Environment,
        live: &mut LiveUnits,
        after: &[Unit],
        stack: impl FnOnce() -> HashSet<ObjectId>,
    ) {
        // A handover has judged each object that left during it, and a first run has no history.
        if self.latest.locked(environment).is_none_or(|entry| entry.handover.is_some()) {
            return;
        }
        let mut found = Vec::new();
        for (deployer, is_live) in deleting_deployers(&live.units, after) {
            let leftovers = self.leftovers(environment, deployer, is_live);
            // For a new unit that would be an alarm in every shallow clone.
            if is_live && !leftovers.is_complete && self.latest.repo.iter().any(|r| r.is_shallow())
            {
                let cause = Diagnostic::error("the clone is shallow, and the unit has not pruned");
                let problem = unknown(&format!("`{}`", deployer.unit), &cause);
                live.problems.push((deployer.unit.clone(), problem));
            } else if !leftovers.objects.is_empty() {
                found.push((deployer.clone(), leftovers.objects));
            }
        }
        if found.is_empty() {
            return;
        }
        let mut known = stack();
        known.extend(objects_of(&live.units).map(Object::id));
        for (deployer, mut objects) in found {
            objects.retain(|object| known.insert(object.id()));
            match live.units.iter_mut().find(|unit| unit.deployer.id == deployer.id) {
                Some(unit) => unit.objects.append(&mut objects),
                None if objects.is_empty() => {}
                None => {
                    let name = deployer.unit.clone();
                    live.units.push(Unit { name, deployer, objects, ..Unit::default() });
                }
            }
        }
    }

    /// Collects what the deployer has applied, back to the last commit that left nothing behind.
    fn leftovers(&self, environment: &Environment, wanted: &Deployer, is_live: bool) -> Leftovers {
        let mut found = Leftovers::default();
        let mut was_removed_next = !is_live;
        for (back, commit) in self.latest.commits().enumerate().skip(1) {
            let earlier = self.may_have_unit(commit, &wanted.unit).then(|| self.at(back)).flatten();
            let deployers = earlier.and_then(|then| {
                then.deployers(environment, &environment.output, &|name| name == wanted.unit)
                    .ok()?
            });
            let deployer = deployers.and_then(|mut all| all.remove(&wanted.unit));
            let Some((then, deployer)) = earlier.zip(deployer.filter(|d| d.id == wanted.id)) else {
                was_removed_next = true;
                continue;
            };
            if was_removed_next && deployer.policy.on_removal == OnRemoval::Delete {
                return Leftovers { is_complete: true, ..found };
            }
            let built = then.build_as(&then.context(environment, None), &deployer.source, None);
            let mut objects = built.unwrap_or_default();
            Surroundings::of([]).finish(&deployer, &mut objects);
            found.objects.append(&mut objects);
            if deployer.policy.prune {
                return Leftovers { is_complete: true, ..found };
            }
            was_removed_next = false;
        }
        found
    }

    /// Whether a commit's lock has the unit's name in it, which is far quicker to learn than its
    /// deployers are.
    fn may_have_unit(&self, commit: CommitId, unit: &str) -> bool {
        let tree = self.latest.repo.as_ref().and_then(|repo| repo.tree(commit).ok());
        tree.is_some_and(|tree| Lock::mentions(&tree, &self.latest.config.lock_path(), unit))
    }
}

/// Lists the deployers that start to delete what they track, each with whether it is live now.
fn deleting_deployers<'a>(before: &'a [Unit], after: &'a [Unit]) -> Vec<(&'a Deployer, bool)> {
    let mut found = Vec::new();
    let mut new: BTreeMap<_, _> =
        after.iter().map(|unit| (&unit.deployer.id, &unit.deployer)).collect();
    for old in before.iter().map(|unit| &unit.deployer) {
        let deletes = match new.remove(&old.id) {
            Some(new) => new.policy.prune,
            None => old.policy.on_removal == OnRemoval::Delete,
        };
        if deletes && !old.policy.prune {
            found.push((old, true));
        }
    }
    found.extend(new.into_values().filter(|new| new.policy.prune).map(|new| (new, false)));
    found.retain(|(deployer, _)| engine::of(deployer.engine).facts().tracks_leftovers);
    found
}
