//! Which unit each object belongs in.

use std::collections::{BTreeSet, HashMap};

use super::{Unit, object_ids};
use crate::k8s::{Kinds, ObjectId};

/// The name of each object's unit.
#[derive(Default)]
pub struct OwnerIndex(pub HashMap<ObjectId, String>);

impl OwnerIndex {
    /// Indexes the units' objects.
    pub fn of(units: &[Unit], kinds: &Kinds) -> Self {
        let mut owners = HashMap::new();
        for (unit, ids) in units.iter().zip(object_ids(units, kinds)) {
            owners.extend(ids.into_iter().map(|id| (id, unit.name.clone())));
        }
        Self(owners)
    }

    /// Finds a live object's unit. An engine may have filled in a namespace that the manifest lacks.
    pub fn get(&self, id: &ObjectId) -> Option<&str> {
        let owner = self.0.get(id);
        let owner = owner.or_else(|| self.0.get(&ObjectId { namespace: "".into(), ..id.clone() }));
        owner.map(String::as_str)
    }

    /// Returns the names of all units.
    pub fn units(&self) -> BTreeSet<&str> {
        self.0.values().map(String::as_str).collect()
    }

    /// Says why `unit` must not prune yet, if an object of its inventory belongs elsewhere.
    pub fn stray(&self, unit: &str, mut held: impl Iterator<Item = ObjectId>) -> Option<String> {
        held.find_map(|id| {
            let owner = self.get(&id).filter(|owner| *owner != unit)?;
            Some(format!("still holds {id}, which now belongs to the unit `{owner}`"))
        })
    }
}
