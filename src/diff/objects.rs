//! Compares the objects of an environment's units.

use std::collections::{BTreeMap, BTreeSet};

use super::dangers::{self, Change, Danger};
use super::fields::{self, FieldChange};
use super::images;
use super::pairs::{self, Held, Pair};
use super::report::{ObjectDiff, Rehash, Status, UnitDiff};
use super::secrets::Secrets;
use crate::graph::may_change_edges;
use crate::stack::Unit;
use crate::yaml::Node;

/// `is_pruned` tells whether the engine would delete an object that has left the stack.
pub fn compare(
    environment: &str,
    before: &[Unit],
    after: &[Unit],
    is_pruned: &dyn Fn(Held) -> bool,
) -> (Vec<UnitDiff>, Vec<Danger>) {
    let secrets = Secrets::of(pairs::objects(before).chain(pairs::objects(after)));
    let mut crds = BTreeMap::new();
    for crd in pairs::objects(after).filter(|object| crate::k8s::kinds::is_crd(object)) {
        let spec = &crd.node["spec"];
        crds.extend(spec["group"].text().zip(spec["names"]["kind"].text()).map(|id| (id, crd)));
    }
    let mut dangers = Vec::new();
    let mut objects: BTreeMap<&str, Vec<ObjectDiff>> = BTreeMap::new();
    for pair in pairs::pair(before, after) {
        let diff = object_diff(&pair, &secrets, is_pruned);
        if diff.status != Status::Changed || diff.moved_from.is_some() || !diff.fields.is_empty() {
            let crd = crds.get(&(pair.id.group.as_str(), pair.id.kind.as_str())).copied();
            dangers.extend(dangers::find(&Change { environment, pair: &pair, diff: &diff, crd }));
            objects.entry(pair.unit()).or_default().push(diff);
        }
    }
    dangers.sort_by_key(|danger| danger.kind);

    let (before, after) = (by_name(before), by_name(after));
    let names: BTreeSet<&str> = before.keys().chain(after.keys()).copied().collect();
    let units = names.into_iter().map(|name| {
        let (before, after) = (before.get(name), after.get(name));
        let [old, new] = [before, after].map(|unit| unit.map_or(&[][..], |unit| &unit.objects));
        UnitDiff {
            name: name.to_owned(),
            status: Status::between(before, after),
            objects: fold_rehashes(objects.remove(name).unwrap_or_default()),
            images: images::compare(old, new, &secrets),
        }
    });
    let changed = |unit: &UnitDiff| unit.status != Status::Changed || !unit.objects.is_empty();
    (units.filter(changed).collect(), dangers)
}

fn by_name(units: &[Unit]) -> BTreeMap<&str, &Unit> {
    units.iter().map(|unit| (unit.name.as_str(), unit)).collect()
}

fn object_diff(pair: &Pair, secrets: &Secrets, is_pruned: &dyn Fn(Held) -> bool) -> ObjectDiff {
    let mut diff = ObjectDiff {
        id: pair.id.clone(),
        status: Status::between(pair.before, pair.after),
        fields: Vec::new(),
        content: None,
        orphaned: false,
        may_reorder: true,
        moved_from: None,
        rehash: (pair.previous_name())
            .map(|name| Rehash { previous_name: name.to_owned(), users: Vec::new() }),
    };
    match (pair.before, pair.after) {
        (Some(before), Some(after)) => {
            diff.fields = fields::compare(&before.object.node, &after.object.node, secrets);
            diff.moved_from =
                (before.unit.name != after.unit.name).then(|| before.unit.name.clone());
            // A generated name's users are in its own unit, so a new one orders nothing.
            let is_rehash_only =
                diff.rehash.is_some() && before.object.labels() == after.object.labels();
            diff.may_reorder = diff.moved_from.is_some()
                || (!is_rehash_only && may_change_edges(before.object, after.object));
            diff.orphaned = diff.moved_from.is_some() && !is_pruned(before);
        }
        (Some(before), None) => diff.orphaned = !is_pruned(before),
        (None, after) => diff.content = after.map(|it| secrets.hide(&it.object.node, false)),
    }
    diff
}

/// Makes one change of a new hash and all the references that follow it.
fn fold_rehashes(mut objects: Vec<ObjectDiff>) -> Vec<ObjectDiff> {
    for at in 0..objects.len() {
        let Some(mut rehash) = objects[at].rehash.take() else { continue };
        let id = objects[at].id.clone();
        for object in objects.iter_mut().filter(|it| it.id.namespace == id.namespace) {
            let count = object.fields.len();
            object.fields.retain(|field| !follows(field, &rehash.previous_name, &id.name));
            if object.fields.len() < count && object.id != id {
                rehash.users.push(object.id.clone());
            }
        }
        objects[at].fields.retain(|field| !field.path.is_within("metadata.name"));
        objects[at].rehash = Some(rehash);
    }
    objects.retain(|it| {
        let is_same = it.fields.is_empty() && it.moved_from.is_none() && it.rehash.is_none();
        it.status != Status::Changed || !is_same
    });
    objects
}

fn follows(field: &FieldChange, old: &str, new: &str) -> bool {
    let [before, after] = [&field.before, &field.after].map(|it| it.as_ref().and_then(Node::text));
    before
        .zip(after)
        .is_some_and(|(before, after)| before.contains(old) && before.replace(old, new) == after)
}
