//! Compares the objects of an environment's units.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;

use super::fields::{self, FieldChange};
use super::report::{ObjectDiff, Rehash, Status, UnitDiff};
use super::secrets::Secrets;
use super::{charts, images};
use crate::k8s::ObjectId;
use crate::model::{Unit, objects_of};
use crate::safety::{ObjectChange, Outcome, Transition};
use crate::yaml::Node;

/// Lists the units that differ, each with its objects that do.
pub fn compare(transition: &Transition, changes: &[ObjectChange]) -> Vec<UnitDiff> {
    let secrets = Secrets::of(objects_of(&transition.before).chain(objects_of(&transition.after)));
    let mut objects: BTreeMap<&str, Vec<ObjectDiff>> = BTreeMap::new();
    for change in changes {
        let diff = object_diff(change, &secrets);
        if diff.status != Status::Changed || diff.moved_from.is_some() || !diff.fields.is_empty() {
            objects.entry(change.unit()).or_default().push(diff);
        }
    }

    let (before, after) = (by_shown_name(&transition.before), by_shown_name(&transition.after));
    let names: BTreeSet<&str> = before.keys().chain(after.keys()).copied().collect();
    let units = names.into_iter().map(|name| {
        let sides = [&before, &after].map(|side| side.get(name).map_or(&[][..], Vec::as_slice));
        let [old, new] =
            sides.map(|units| Vec::from_iter(units.iter().flat_map(|u| u.objects.clone())));
        // A release may change while the unit that holds it is not even compared.
        let status = match sides.map(|units| units.iter().find(|unit| unit.name == name)) {
            [None, None] => Status::Changed,
            [before, after] => Status::between(before, after),
        };
        UnitDiff {
            name: name.to_owned(),
            status,
            objects: fold_rehashes(objects.remove(name).unwrap_or_default()),
            images: images::compare(&old, &new, &secrets),
            charts: charts::compare(&old, &new),
        }
    });
    let is_same = |unit: &UnitDiff| unit.objects.is_empty() && unit.charts.is_empty();
    units.filter(|unit| unit.status != Status::Changed || !is_same(unit)).collect()
}

fn by_shown_name(units: &[Unit]) -> BTreeMap<&str, Vec<&Unit>> {
    let mut named: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for unit in units {
        named.entry(unit.shown_name()).or_default().push(unit);
    }
    named
}

fn object_diff(change: &ObjectChange, secrets: &Secrets) -> ObjectDiff {
    let mut diff = ObjectDiff {
        id: change.id.clone(),
        status: Status::between(change.before, change.after),
        fields: Vec::new(),
        content: None,
        orphaned: change.outcome == Outcome::Orphaned,
        moved_from: None,
        chart: change
            .after
            .or(change.before)
            .and_then(|held| Some(held.object.chart.as_ref()?.name.clone())),
        rehash: (change.previous_name())
            .map(|name| Rehash { previous_name: name.to_owned(), users: Vec::new() }),
    };
    match (change.before, change.after) {
        (Some(before), Some(after)) => {
            diff.fields = fields::compare(&before.object.node, &after.object.node, secrets);
            if before.object.chart.is_some() && after.object.chart.is_some() {
                diff.fields.retain(|field| !charts::is_version_label(field));
            }
            diff.moved_from =
                (before.unit.name != after.unit.name).then(|| before.unit.name.clone());
            diff.orphaned = diff.moved_from.is_some() && change.outcome == Outcome::Applied;
        }
        (None, Some(added)) => diff.content = Some(secrets.hide(&added.object.node, false)),
        _ => {}
    }
    diff
}

/// Makes one change of a new hash and all the references that follow it.
fn fold_rehashes(mut objects: Vec<ObjectDiff>) -> Vec<ObjectDiff> {
    let mut rehashes: Vec<_> = (objects.iter_mut().enumerate())
        .filter_map(|(at, object)| Some((at, object.id.clone(), object.rehash.take()?)))
        .collect();
    // If the search cannot be built, each reference is listed as a change of its own.
    if let Ok(search) = AhoCorasick::new(rehashes.iter().map(|it| &it.2.previous_name)) {
        for object in &mut objects {
            fold_references(object, &search, &mut rehashes);
        }
    }
    for (at, _, rehash) in rehashes {
        objects[at].fields.retain(|field| !field.path.is_within("metadata.name"));
        objects[at].rehash = Some(rehash);
    }
    objects.retain(|diff| {
        let is_same = diff.fields.is_empty() && diff.moved_from.is_none() && diff.rehash.is_none();
        diff.status != Status::Changed || !is_same
    });
    objects
}

/// Takes out each of the object's changes that only follows a new hash, and notes the object as a user
/// of that. `search` finds the previous names of `rehashes`.
fn fold_references(
    object: &mut ObjectDiff,
    search: &AhoCorasick,
    rehashes: &mut [(usize, ObjectId, Rehash)],
) {
    object.fields.retain(|field| {
        let old = field.before.as_ref().and_then(Node::text).unwrap_or_default();
        for found in search.find_overlapping_iter(old) {
            let (_, id, rehash) = &mut rehashes[found.pattern()];
            if id.namespace == object.id.namespace
                && follows(field, &rehash.previous_name, &id.name)
            {
                if *id != object.id && rehash.users.last() != Some(&object.id) {
                    rehash.users.push(object.id.clone());
                }
                return false;
            }
        }
        true
    });
}

fn follows(field: &FieldChange, old: &str, new: &str) -> bool {
    let [before, after] =
        [&field.before, &field.after].map(|side| side.as_ref().and_then(Node::text));
    before
        .zip(after)
        .is_some_and(|(before, after)| before.contains(old) && before.replace(old, new) == after)
}
