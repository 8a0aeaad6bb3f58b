//! Decides which object before a change is which object after it.

use std::collections::{BTreeMap, HashMap};

use crate::k8s::Kinds;
use crate::k8s::{Object, ObjectId};
use crate::stack::Unit;

/// The characters that kustomize writes in a generated name's hash.
const HASH_ALPHABET: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;

#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub unit: &'a Unit,
    pub object: &'a Object,
}

pub struct Pair<'a> {
    /// After the change, unless the object is removed.
    pub id: ObjectId,
    pub before: Option<Held<'a>>,
    pub after: Option<Held<'a>>,
}

impl<'a> Pair<'a> {
    pub fn both(&self) -> Option<(Held<'a>, Held<'a>)> {
        self.before.zip(self.after)
    }

    /// The unit under which the object is reported.
    pub fn unit(&self) -> &'a str {
        self.after.or(self.before).map_or("", |held| &held.unit.name)
    }

    /// Set when only the hash in the name differs.
    pub fn previous_name(&self) -> Option<&'a str> {
        self.both().map(|(before, _)| before.object.name()).filter(|name| *name != self.id.name)
    }
}

pub fn objects(units: &[Unit]) -> impl Iterator<Item = &Object> {
    units.iter().flat_map(|unit| &unit.objects)
}

/// Every object of either side, in the order of their identities.
pub fn pair<'a>(before: &'a [Unit], after: &'a [Unit]) -> Vec<Pair<'a>> {
    let kinds = Kinds::of(objects(before).chain(objects(after)));
    let by_id = |units: &'a [Unit]| -> BTreeMap<ObjectId, Held<'a>> {
        let held =
            units.iter().flat_map(|unit| unit.objects.iter().map(|object| Held { unit, object }));
        held.map(|held| (kinds.id(held.object), held)).collect()
    };
    let (mut before, after) = (by_id(before), by_id(after));
    let mut pairs: Vec<Pair> = (after.into_iter())
        .map(|(id, held)| Pair { before: before.remove(&id), after: Some(held), id })
        .collect();
    let mut generated: HashMap<_, _> = before
        .iter()
        .filter_map(|(id, held)| Some(((held.unit.name.as_str(), unhashed(id)?), id.clone())))
        .collect();
    for pair in pairs.iter_mut().filter(|pair| pair.before.is_none()) {
        let previous = unhashed(&pair.id).and_then(|id| generated.remove(&(pair.unit(), id)));
        pair.before = previous.and_then(|id| before.remove(&id));
    }
    pairs.extend(before.into_iter().map(|(id, held)| Pair { id, before: Some(held), after: None }));
    pairs.sort_by(|a, b| a.id.cmp(&b.id));
    pairs
}

/// A generated object's identity without the hash.
fn unhashed(id: &ObjectId) -> Option<ObjectId> {
    let (stem, hash) = id.name.rsplit_once('-')?;
    let is_hash = hash.len() == HASH_LENGTH && hash.chars().all(|c| HASH_ALPHABET.contains(c));
    let is_generated = id.group.is_empty() && matches!(id.kind.as_str(), "ConfigMap" | "Secret");
    (is_hash && is_generated).then(|| ObjectId { name: stem.into(), ..id.clone() })
}
