//! Checks that the units together hold exactly the objects of the stack.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, ObjectId};
use crate::model::{Unit, object_ids};
use crate::yaml::{FieldDiff, differing_fields};

const MAX_FIELDS: usize = 5;

/// How a stack's units differ from the stack.
#[derive(Default)]
pub struct Verdict {
    /// One error for each object that differs and is not accepted.
    pub differences: Vec<Diagnostic>,
    /// For `acceptDifferences`: those where the unit is plainly right, since it names one of its
    /// own objects and the stack has renamed that.
    pub leaks: Vec<String>,
}

/// Fails on an object that two units hold on one cluster.
pub fn check_owners(units: &[Unit], kinds: &crate::k8s::Kinds) -> Result<()> {
    let mut owners: FxHashMap<(&str, &ObjectId), &Unit> = FxHashMap::default();
    let mut pairs = BTreeSet::new();
    let mut errors = Vec::new();
    let ids = object_ids(units, kinds);
    for (unit, ids) in units.iter().zip(&ids) {
        for id in ids {
            let Some(other) = owners.insert((unit.cluster(), id), unit) else { continue };
            if other.name != unit.name && pairs.insert((&other.name, &unit.name)) {
                let [first, second] = [other, unit]
                    .map(|unit| format!("`{}` ({})", unit.name, unit.entries.join(", ")));
                let error = Diagnostic::error(format!("{id} is in two units"))
                    .at(unit.location.clone())
                    .note(format!("{first} and {second} both hold it"))
                    .note("two owners would overwrite and prune each other's object");
                errors.push(error.fix("take it out of both, and list it once in the stack"));
            }
        }
    }
    Diagnostic::fail_on(errors)
}

/// Compares the units' objects with the stack's. Values stay out of the messages: they could be
/// secrets.
///
/// An object that is equal becomes the stack's, which knows the user's own file as its origin.
pub fn verify(units: &mut [Unit], stack: Vec<Object>, environment: &Environment) -> Verdict {
    let by_id: FxHashMap<ObjectId, &Object> = stack.par_iter().map(|o| (o.id(), o)).collect();
    let differing: Vec<_> = units.par_iter_mut().map(|unit| adopt_equal(unit, &by_id)).collect();
    let units = &*units;

    let accepted = AcceptedDifferences(environment);
    let mut errors = Vec::new();
    let mut leaks = Vec::new();
    let mut extras = 0;
    for (unit, indexes) in units.iter().zip(&differing) {
        for object in indexes.iter().filter_map(|&index| unit.objects.get(index)) {
            let id = object.id();
            let Some(theirs) = by_id.get(&id) else {
                extras += 1;
                let message = format!("{id} is in the unit `{}` but not in the stack", unit.name);
                let error = Diagnostic::error(message).at(unit.location.clone());
                if !environment.accepts_difference(&id, "") {
                    errors.push(error.fix(accepted.how(&id, "")));
                }
                continue;
            };
            let mut fields = differing_fields(&object.node, &theirs.node);
            fields.retain(|field| !environment.accepts_difference(&id, &field.path));
            if let [FieldDiff { path, ours: Some(name), .. }] = fields.as_slice()
                && unit.objects.iter().any(|own| own.name() == *name && own.id() != id)
            {
                leaks.push(format!("{id}#{path}"));
            }
            errors.extend(differs(unit, theirs, &fields, units, &accepted));
        }
    }
    if units.iter().map(|unit| unit.objects.len()).sum::<usize>() - extras != stack.len() {
        let held: BTreeSet<ObjectId> =
            units.iter().flat_map(|u| &u.objects).map(Object::id).collect();
        for object in stack {
            let id = object.id();
            if held.contains(&id) || environment.accepts_difference(&id, "") {
                continue;
            }
            let error = Diagnostic::error(format!("{id} is in the stack but in no unit"));
            let fix = "move what makes or renames it from the stack into an app's overlay, or set `source: rendered`";
            errors.push(error.at(object.origin).fix(fix));
        }
    }
    Verdict { differences: errors, leaks }
}

/// Replaces each object that equals the stack's by the stack's, and returns the others' indexes.
fn adopt_equal(unit: &mut Unit, stack: &FxHashMap<ObjectId, &Object>) -> Vec<usize> {
    let mut differing = Vec::new();
    for (index, object) in unit.objects.iter_mut().enumerate() {
        match stack.get(&object.id()) {
            Some(theirs) if theirs.node == object.node => *object = (*theirs).clone(),
            _ => differing.push(index),
        }
    }
    differing
}

/// Replaces the units' objects by the stack's. Hydrated output can hold those, whatever the units
/// build.
pub fn adopt_stack_objects(units: &mut [Unit], stack: &[Object]) {
    let mut left: FxHashMap<ObjectId, &Object> = stack.iter().map(|o| (o.id(), o)).collect();
    let mut unmatched = Vec::new();
    for object in units.iter_mut().flat_map(|unit| &mut unit.objects) {
        match left.remove(&object.id()) {
            Some(theirs) => *object = theirs.clone(),
            None => unmatched.push(object),
        }
    }
    for object in unmatched {
        let mut similar = left.values().filter(|theirs| unhashed(theirs) == unhashed(object));
        if let (Some(theirs), None) = (similar.next(), similar.next()) {
            *object = (*theirs).clone();
        }
    }
}

/// Returns an object's id without the last part of its name. A generated name ends in a hash of the
/// content, which the stack may have changed.
fn unhashed(object: &Object) -> ObjectId {
    let name = object.name().rsplit_once('-').map_or(object.name(), |(name, _)| name);
    ObjectId { name: name.into(), ..object.id() }
}

fn differs(
    unit: &Unit,
    theirs: &Object,
    fields: &[FieldDiff],
    units: &[Unit],
    accepted: &AcceptedDifferences,
) -> Option<Diagnostic> {
    let first = &fields.first()?.path;
    let id = theirs.id();
    let message = format!("{id} differs between the unit `{}` and the stack", unit.name);
    let mut error = Diagnostic::error(message).at(theirs.origin.clone().or(unit.location.clone()));
    for FieldDiff { path, .. } in fields.iter().take(MAX_FIELDS) {
        error = error.note(format!("in the field `{path}`"));
    }
    let accept = accepted.how(&id, if fields.len() == 1 { first } else { "" });
    let names: Vec<&str> = fields.iter().filter_map(|field| field.theirs).collect();
    let mut others = units.iter().filter(|other| other.name != unit.name);
    let other = others.find(|other| other.objects.iter().any(|own| names.contains(&own.name())));
    let mut paths: Vec<&String> = unit.entries.iter().collect();
    match other {
        Some(other) => {
            paths.extend(&other.entries);
            error = error.note(format!("in the stack it names an object of `{}`", other.name));
        }
        None => error = error.note("another entry of the stack changes it"),
    }
    let home = accepted.0.home.as_str();
    let mut paths: Vec<String> = paths
        .into_iter()
        .map(|path| path.strip_prefix(home).map_or(&**path, |rest| rest.trim_start_matches('/')))
        .map(|path| serde_json::Value::from(path).to_string())
        .collect();
    paths.extend(other.is_none().then(|| "<the other entry>".to_owned()));
    let (name, paths) = (&unit.name, paths.join(", "));
    Some(error.fix(format!(
        "group the entries into one unit:\n  units:\n    {name}:\n      paths: [{paths}]\nor {accept}"
    )))
}

/// An environment's `acceptDifferences`.
struct AcceptedDifferences<'a>(&'a Environment);

impl AcceptedDifferences<'_> {
    fn how(&self, id: &ObjectId, field: &str) -> String {
        let item = if field.is_empty() { id.to_string() } else { format!("{id}#{field}") };
        if self.0.location.is_none() {
            let item = shlex::try_quote(&item).unwrap_or_default();
            return format!("deploy what the unit builds: add `--accept-difference {item}`");
        }
        let (name, item) = (&self.0.name, serde_json::Value::from(item));
        format!(
            "deploy what the unit builds:\n  environments:\n    {name}:\n      acceptDifferences: [{item}]"
        )
    }
}
