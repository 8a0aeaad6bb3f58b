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
        self.after.or(self.before).map_or("", |held| held.unit.shown_name())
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
    // A generated ConfigMap or Secret whose hash changes pairs with its successor in the same unit.
    let mut superseded = HashMap::new();
    for (key @ (_, id), holders) in before.iter().filter(|(key, _)| !after.contains_key(key)) {
        let Some(stem) = id.without_hash() else { continue };
        for old in holders {
            superseded.insert((old.unit.name.as_str(), stem.clone()), key.clone());
        }
    }
    let mut pairs = Vec::new();
    for (key, holders) in after {
        let mut olds = before.remove(&key).unwrap_or_default();
        let mut unpaired = Vec::new();
        for &new in &holders {
            let earlier = take_copy(&mut olds, new.unit).or_else(|| {
                let key = superseded.remove(&(new.unit.name.as_str(), key.1.without_hash()?))?;
                take_copy(before.get_mut(&key)?, new.unit)
            });
            match earlier {
                Some(old) => pairs.push((Some(old), Some(new))),
                None => unpaired.push(new),
            }
        }
        pairs.extend(unpaired.into_iter().map(|new| (olds.pop(), Some(new))));
        pairs.extend(olds.into_iter().map(|old| (Some(old), holders.first().copied())));
    }
    pairs.extend(before.into_values().flatten().map(|old| (Some(old), None)));
    let mut changes = Vec::new();
    for (before, after) in pairs {
        let Some(held) = after.or(before) else { continue };
        let id = kinds.id(held.object);
        changes.push(ObjectChange { id, before, after, outcome: Outcome::Applied });
    }
    changes.sort_by(|a, b| a.id.cmp(&b.id));
    changes
}

/// Takes the copy that this unit held out of an object's earlier copies.
fn take_copy<'a>(copies: &mut Vec<UnitObject<'a>>, unit: &Unit) -> Option<UnitObject<'a>> {
    let at = copies.iter().position(|copy| copy.unit.name == unit.name)?;
    Some(copies.remove(at))
}

/// Indexes the objects by their cluster and their identity there.
fn by_key<'a>(
    units: &'a [Unit],
    kinds: &Kinds,
) -> BTreeMap<(&'a str, ObjectId), Vec<UnitObject<'a>>> {
    let mut objects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for unit in units {
        for object in &unit.objects {
            let key = (unit.cluster(), key(kinds, object));
            objects.entry(key).or_default().push(UnitObject { unit, object });
        }
    }
    objects
}
