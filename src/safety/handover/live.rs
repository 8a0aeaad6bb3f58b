//! Whether a step has taken effect, judged from the engines' objects as the cluster has them. The
//! workloads themselves may be on another cluster.

use serde_json::Value;

use crate::engine::{Nudge, Posture, UNIT_LABEL, Wait, controller_of};
use crate::k8s::json::{items, text};
use crate::lock::handover::{EngineObject, Role};
use crate::model::OwnerIndex;

pub(super) const ABSENT: &str = "is not on the cluster";

/// The engines' objects on the cluster.
#[derive(Default)]
pub struct Live(pub Vec<(EngineObject, Value)>);

/// What it means that an old object is not on the cluster.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Absence {
    /// This may be the wrong cluster.
    #[default]
    Unexpected,
    /// On the way back, it may never have got there.
    Allowed,
}

impl Live {
    /// Lists what must change until none of `deployers` syncs, and deleting them deletes no more.
    pub fn until_disarmed(&self, deployers: &[EngineObject], absence: Absence) -> Vec<Wait> {
        let mut waits =
            if absence == Absence::Allowed { Vec::new() } else { self.absent(deployers) };
        for (id, live) in self.families(deployers) {
            let reason =
                controller_of(id.kind).and_then(|controller| match Posture::Holding.is_on(live) {
                    true => controller.charts().may_delete(live),
                    false => controller.armed(id, live),
                });
            waits.extend(reason.map(|reason| Wait::new(id, reason)));
        }
        waits
    }

    /// Returns an object as the cluster has it.
    pub fn get(&self, object: &EngineObject) -> Option<&Value> {
        self.0.iter().find(|(id, _)| id == object).map(|(_, live)| live)
    }

    /// Waits for a root's sync, which would create its objects again after they are deleted.
    pub fn until_idle(&self, root: &EngineObject) -> Option<Wait> {
        let (_, live) = self.0.iter().find(|(id, _)| id == root)?;
        let is_syncing = controller_of(root.kind)?.is_syncing(live);
        is_syncing.then(|| Wait::new(root, "is in the middle of a sync"))
    }

    /// Lists what must change until `deployers` have applied each unit, and none holds an object of
    /// another.
    pub fn until_adopted(&self, deployers: &[EngineObject], owners: &OwnerIndex) -> Vec<Wait> {
        let mut waits = self.absent(deployers);
        let mut units = owners.units();
        for (id, live) in self.families(deployers) {
            units.remove(text(&live["metadata"]["labels"][UNIT_LABEL]));
            waits.extend(if Posture::Adopting.is_on(live) {
                controller_of(id.kind).and_then(|controller| controller.unadopted(id, live, owners))
            } else {
                Some(Wait::new(id, "is not at this step yet"))
            });
        }
        if waits.is_empty() {
            waits.extend(units.iter().map(|unit| Wait::new(format!("the unit `{unit}`"), ABSENT)));
        }
        waits
    }

    /// Lists those of `objects` that are still there. An ApplicationSet among `heirs` may generate an
    /// Application of an old one's name.
    ///
    /// Once `root` is gone, the step's command has been run. What is still there was then put back by
    /// a sync that was in flight, and is deleted again if that can delete nothing else. So is what a
    /// hand-written parent has not pruned, where there is no root.
    pub fn until_gone(
        &self,
        objects: &[EngineObject],
        heirs: &[EngineObject],
        root: Option<&EngineObject>,
    ) -> Vec<Wait> {
        let new: Vec<_> = self.families(heirs).map(|(id, _)| id).collect();
        let is_root_gone = root.is_none_or(|root| objects.contains(root) && !self.has(root));
        let mut waits = Vec::new();
        for (id, live) in self.families(objects).filter(|(id, _)| !new.contains(&id)) {
            let finalizers: Vec<_> = items(&live["metadata"]["finalizers"]).map(text).collect();
            waits.push(match live["metadata"]["deletionTimestamp"] {
                Value::Null if is_root_gone && objects.contains(id) && is_inert(id, live) => Wait {
                    nudge: Some((id.clone(), Nudge::Delete(live.clone()))),
                    ..Wait::new(id, "has left git, and is being deleted")
                },
                Value::Null => Wait::new(id, "is still on the cluster"),
                _ => Wait::new(id, format!("is being deleted, held by {}", finalizers.join(", "))),
            });
        }
        waits
    }

    fn has(&self, object: &EngineObject) -> bool {
        self.get(object).is_some()
    }

    fn absent(&self, objects: &[EngineObject]) -> Vec<Wait> {
        let absent = objects.iter().filter(|object| !self.has(object));
        absent.map(|object| Wait::new(object, ABSENT)).collect()
    }

    /// Returns the live `objects`, and those that they generate.
    fn families(&self, objects: &[EngineObject]) -> impl Iterator<Item = &(EngineObject, Value)> {
        objects.iter().flat_map(|object| {
            self.0.iter().filter(move |(id, live)| id == object || generates(object, id, live))
        })
    }
}

fn generates(parent: &EngineObject, id: &EngineObject, live: &Value) -> bool {
    let mut owners = items(&live["metadata"]["ownerReferences"]);
    parent.kind.role == Role::Generates(id.kind)
        && id.namespace == parent.namespace
        && owners.any(|owner| owner["kind"] == parent.kind.name && owner["name"] == parent.name)
}

/// Whether deleting the live object deletes no workload.
fn is_inert(id: &EngineObject, live: &Value) -> bool {
    let is_armed = controller_of(id.kind).is_none_or(|engine| engine.armed(id, live).is_some());
    id.kind.role == Role::Supports || (Posture::Disarmed.is_on(live) && !is_armed)
}
