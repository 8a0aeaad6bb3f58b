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
pub fn pair<'a>(before: &'a [Unit], after: &'a [Unit], kinds: &Kinds) -> Vec<ObjectChange<'a>> {
    let mut before = by_key(before, kinds);
    let after = by_key(after, kinds);
    let mut superseded = HashMap::new();
    for (key, old) in before.iter().filter(|(key, _)| !after.contains_key(key)) {
        superseded
            .extend(key.without_hash().map(|stem| ((old.unit.name.as_str(), stem), key.clone())));
    }
    let mut changes = Vec::new();
    for (key, new) in after {
        let old = before.remove(&key).or_else(|| {
            before.remove(&superseded.remove(&(new.unit.name.as_str(), key.without_hash()?))?)
        });
        let id = kinds.id(new.object);
        changes.push(ObjectChange { id, before: old, after: Some(new), outcome: Outcome::Applied });
    }
    for old in before.into_values() {
        let id = kinds.id(old.object);
        changes.push(ObjectChange {
            id,
            before: Some(old),
            after: None,
            outcome: Outcome::Applied,
        });
    }
    changes.sort_by(|a, b| a.id.cmp(&b.id));
    changes
}

fn by_key<'a>(units: &'a [Unit], kinds: &Kinds) -> BTreeMap<ObjectId, UnitObject<'a>> {
    let mut objects = BTreeMap::new();
    for unit in units {
        let held = unit.objects.iter().map(|object| UnitObject { unit, object });
        objects.extend(held.map(|held| (key(kinds, held.object), held)));
    }
    objects
}
