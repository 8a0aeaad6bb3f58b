//! Decides which object before a change is which object after it.

use std::collections::{BTreeMap, HashMap};

use super::Outcome;
use crate::k8s::{Kinds, Object, ObjectId};
use crate::model::{Unit, UnitObject};

/// One object before and after a change.
pub struct ObjectChange<'a> {
    /// After the change, unless the object is removed.
    pub id: ObjectId,
    pub before: Option<UnitObject<'a>>,
    pub after: Option<UnitObject<'a>>,
    pub outcome: Outcome,
}

impl<'a> ObjectChange<'a> {
    /// Names the unit under which the object is reported.
    pub fn unit(&self) -> &'a str {
        self.after.or(self.before).map_or("", |held| &held.unit.name)
    }

    /// Returns the old name, if only the hash in it differs.
    pub fn previous_name(&self) -> Option<&'a str> {
        self.before.map(|before| before.object.name()).filter(|name| *name != self.id.name)
    }
}

/// Returns what makes two manifests one live object. With no namespace, it lands in `default`.
pub fn key(kinds: &Kinds, object: &Object) -> ObjectId {
    let id = kinds.id(object);
    if id.namespace == "default" { ObjectId { namespace: "".into(), ..id } } else { id }
}

/// Lists every object of either side, in the order of their identities. None is judged yet.
///
/// Where several hand-written deployers hold one object, each unit's copy pairs with that unit's. A
/// copy that is dropped has moved to a unit that keeps the object.
pub fn pair<'a>(before: &'a [Unit], after: &'a [Unit], kinds: &Kinds) -> Vec<ObjectChange<'a>> {
    let (mut before, after) = (by_key(before, kinds), by_key(after, kinds));
    let mut superseded = HashMap::new();
    for (key @ (_, id), holders) in before.iter().filter(|(key, _)| !after.contains_key(key)) {
        for old in holders {
            superseded.extend(
                id.without_hash().map(|stem| ((old.unit.name.as_str(), stem), key.clone())),
            );
        }
    }
    let mut pairs = Vec::new();
    for (key, holders) in after {
        let mut olds = before.remove(&key).unwrap_or_default();
        let mut unpaired = Vec::new();
        for new in &holders {
            let same = olds
                .iter()
                .position(|old| old.unit.name == new.unit.name)
                .map(|at| olds.remove(at));
            let earlier = same.or_else(|| {
                let key = superseded.remove(&(new.unit.name.as_str(), key.1.without_hash()?))?;
                let olds = before.get_mut(&key)?;
                Some(olds.remove(olds.iter().position(|old| old.unit.name == new.unit.name)?))
            });
            match earlier {
                Some(old) => pairs.push((Some(old), Some(*new))),
                None => unpaired.push(*new),
            }
        }
        pairs.extend(unpaired.into_iter().map(|new| (olds.pop(), Some(new))));
        pairs.extend(olds.into_iter().map(|old| (Some(old), holders.first().copied())));
    }
    pairs.extend(before.into_values().flatten().map(|old| (Some(old), None)));
    let changes = pairs.into_iter().filter_map(|(before, after)| {
        let id = kinds.id(after.or(before)?.object);
        Some(ObjectChange { id, before, after, outcome: Outcome::Applied })
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by(|a, b| a.id.cmp(&b.id));
    changes
}

/// Indexes the objects by their cluster and their identity there.
fn by_key<'a>(
    units: &'a [Unit],
    kinds: &Kinds,
) -> BTreeMap<(&'a str, ObjectId), Vec<UnitObject<'a>>> {
    let mut objects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for unit in units {
        for object in &unit.objects {
            objects
                .entry((unit.cluster(), key(kinds, object)))
                .or_default()
                .push(UnitObject { unit, object });
        }
    }
    objects
}
