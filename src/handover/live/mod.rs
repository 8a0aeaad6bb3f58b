//! Whether a step has taken effect, judged from the engines' objects as the cluster has them.
//! No I/O. The workloads themselves may be on another cluster.

mod argo;
mod flux;

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::posture::Posture;
use crate::engine::UNIT_LABEL;
use crate::k8s::Kinds;
use crate::k8s::ObjectId;
use crate::k8s::json::{items, text};
use crate::lock::handover::{APPLICATION, APPLICATION_SET, EngineObject, KUSTOMIZATION};
use crate::stack::{Unit, object_ids};

/// The engines' objects on the cluster.
#[derive(Default)]
pub struct Live(pub Vec<(EngineObject, Value)>);

/// One thing that is not yet as the step needs it.
#[derive(Debug)]
pub struct Wait {
    pub object: String,
    pub reason: String,
    /// A merge patch for an object that would never get there by itself.
    pub nudge: Option<(EngineObject, Value)>,
}

impl Wait {
    pub fn new(object: impl ToString, reason: impl Into<String>) -> Self {
        Self { object: object.to_string(), reason: reason.into(), nudge: None }
    }
}

const ABSENT: &str = "is not on the cluster";

/// The unit that each of the stack's objects belongs in.
#[derive(Default)]
pub struct Homes(HashMap<ObjectId, String>);

impl Homes {
    pub fn of(units: &[Unit], kinds: &Kinds) -> Self {
        let homes = units
            .iter()
            .zip(object_ids(units, kinds))
            .flat_map(|(unit, ids)| ids.into_iter().map(|id| (id, unit.name.clone())));
        Self(homes.collect())
    }

    pub fn get(&self, id: &ObjectId) -> Option<&str> {
        // Argo CD fills in a namespace that the manifest leaves out.
        let bare = || self.0.get(&ObjectId { namespace: "".into(), ..id.clone() });
        self.0.get(id).or_else(bare).map(String::as_str)
    }

    /// Why `owner` must not prune yet, if one of the objects that it holds belongs elsewhere.
    fn stray(&self, owner: &Value, mut held: impl Iterator<Item = ObjectId>) -> Option<String> {
        held.find_map(|id| {
            let home = self.get(&id).filter(|home| *home != unit_of(owner))?;
            Some(format!("still holds {id}, which now belongs to the unit `{home}`"))
        })
    }
}

fn unit_of(owner: &Value) -> &str {
    text(&owner["metadata"]["labels"][UNIT_LABEL])
}

impl Live {
    pub fn get(&self, wanted: &EngineObject) -> Option<&Value> {
        self.0.iter().find(|(object, _)| object == wanted).map(|(_, live)| live)
    }

    /// `object`, and the Applications that it generates if it is an ApplicationSet.
    fn family(&self, object: &EngineObject) -> impl Iterator<Item = &(EngineObject, Value)> {
        self.0.iter().filter(move |(other, live)| {
            let is_owner = |owner: &Value| {
                owner["kind"] == object.kind.name && text(&owner["name"]) == object.name
            };
            other == object
                || (other.kind == APPLICATION
                    && other.namespace == object.namespace
                    && items(&live["metadata"]["ownerReferences"]).any(is_owner))
        })
    }

    /// Until none of `owners` syncs, and deleting them would delete nothing else.
    pub fn until_disarmed(&self, owners: &[EngineObject], may_be_absent: bool) -> Vec<Wait> {
        let absent = owners.iter().filter(|owner| !may_be_absent && self.get(owner).is_none());
        let armed = owners.iter().flat_map(|owner| self.family(owner)).filter_map(|(id, live)| {
            let reason = match id.kind {
                KUSTOMIZATION => flux::armed(live),
                APPLICATION => argo::armed(live),
                APPLICATION_SET => argo::armed_set(live),
                _ => None,
            };
            reason.map(|reason| Wait::new(id, reason))
        });
        absent.map(|owner| Wait::new(owner, ABSENT)).chain(armed).collect()
    }

    /// Until each unit has been applied by `owners`, and none holds an object of another.
    pub fn until_adopted(&self, owners: &[EngineObject], homes: &Homes) -> Vec<Wait> {
        let absent = owners.iter().filter(|owner| self.get(owner).is_none());
        let mut waits: Vec<_> = absent.map(|owner| Wait::new(owner, ABSENT)).collect();
        let mut units: BTreeSet<&str> = homes.0.values().map(String::as_str).collect();
        for (id, live) in owners.iter().flat_map(|owner| self.family(owner)) {
            units.remove(unit_of(live));
            waits.extend(match id.kind {
                _ if !Posture::Adopting.is_on(live) => {
                    Some(Wait::new(id, "is not at this step yet"))
                }
                KUSTOMIZATION => flux::unadopted(live, homes).map(|why| Wait::new(id, why)),
                APPLICATION => argo::unadopted(id, live, homes),
                _ => None,
            });
        }
        if waits.is_empty() {
            let unclaimed = |unit| Wait::new(format!("the unit `{unit}`"), ABSENT);
            waits.extend(units.into_iter().map(unclaimed));
        }
        waits
    }

    /// An ApplicationSet among `heirs` may generate an Application of an old one's name.
    pub fn until_gone(&self, objects: &[EngineObject], heirs: &[EngineObject]) -> Vec<Wait> {
        let new: Vec<_> =
            heirs.iter().flat_map(|heir| self.family(heir)).map(|(id, _)| id).collect();
        let wait = |(object, live): &(EngineObject, Value)| {
            let finalizers: Vec<_> = items(&live["metadata"]["finalizers"]).map(text).collect();
            match live["metadata"]["deletionTimestamp"] {
                Value::Null => Wait::new(object, "is still on the cluster"),
                _ => Wait::new(
                    object,
                    format!("is being deleted, held by {}", finalizers.join(", ")),
                ),
            }
        };
        let left = objects.iter().flat_map(|object| self.family(object));
        left.filter(|(id, _)| !new.contains(&id)).map(wait).collect()
    }
}

#[cfg(test)]
mod tests;
