//! The proof that `init`, `adopt` and `switch` share: two deployers apply the same objects.

use std::collections::BTreeMap;

use serde_json::json;

use super::pairs;
use crate::config::Environment;
use crate::diagnostic::Diagnostic;
use crate::engine;
use crate::k8s::{Kinds, Object, ObjectId};
use crate::yaml::{Node, differing_fields};

const MAX_FIELDS: usize = 8;

/// One object that is not the same before and after.
pub struct Difference {
    pub id: ObjectId,
    pub change: Change,
    /// The object before, or else after.
    pub object: Object,
}

/// How an object differs.
pub enum Change {
    Gone,
    New,
    /// The paths of the fields. Their values stay out, since they could be secrets.
    Fields(Vec<String>),
}

/// Lists the objects that the cluster would not get in the same way from both sides.
pub fn compare(before: &[Object], after: &[Object], kinds: &Kinds) -> Vec<Difference> {
    let [before, mut after] = [before, after].map(|objects| {
        objects.iter().map(|object| (pairs::key(kinds, object), object)).collect::<BTreeMap<_, _>>()
    });
    let mut differences = Vec::new();
    let mut add = |object: &Object, change| {
        differences.push(Difference { id: kinds.id(object), change, object: object.clone() });
    };
    for (key, was) in before {
        match after.remove(&key) {
            None => add(was, Change::Gone),
            Some(is) if is.node == was.node => {}
            Some(is) => {
                let [old, new] = [was, is].map(comparable);
                let fields = differing_fields(&old, &new).into_iter().map(|field| field.path);
                let fields: Vec<_> = fields.collect();
                if !fields.is_empty() {
                    add(was, Change::Fields(fields));
                }
            }
        }
    }
    after.into_values().for_each(|is| add(is, Change::New));
    differences
}

/// Drops the objects and the fields that the environment's `acceptDifferences` lists.
pub fn unaccepted(mut differences: Vec<Difference>, environment: &Environment) -> Vec<Difference> {
    differences.retain_mut(|Difference { id, change, .. }| match change {
        Change::Fields(fields) => {
            fields.retain(|field| !environment.accepts_difference(id, field));
            !fields.is_empty()
        }
        Change::Gone | Change::New => !environment.accepts_difference(id, ""),
    });
    differences
}

/// Drops what only spells an object differently. Its namespace is in the key by which it was paired.
fn comparable(object: &Object) -> Node {
    let controller = engine::controller_for(object).filter(|_| engine::deploys(object));
    let mut object = match controller {
        Some(controller) => Object::from(&controller.canonical(&json!(object.node))),
        None => object.clone(),
    };
    if let Some(metadata) = object.metadata_mut() {
        metadata.remove("namespace");
        metadata.0.retain(|entry| entry.value.as_map().is_none_or(|map| !map.0.is_empty()));
    }
    object.node
}

impl Difference {
    /// Describes it as an error, for the unit of this name.
    pub fn diagnostic(&self, unit: &str) -> Diagnostic {
        let (id, at) = (&self.id, self.object.origin.clone());
        let message = match &self.change {
            Change::Gone => format!("`{unit}` would no longer deploy {id}"),
            Change::New => format!("`{unit}` would also deploy {id}"),
            Change::Fields(_) => format!("`{unit}` would deploy another {id}"),
        };
        let mut error = Diagnostic::error(message).at(at);
        if let Change::Fields(fields) = &self.change {
            for field in fields.iter().take(MAX_FIELDS) {
                error = error.note(format!("it differs in `{field}`"));
            }
            if fields.len() > MAX_FIELDS {
                error = error.note(format!("and in {} more fields", fields.len() - MAX_FIELDS));
            }
        }
        error
    }
}
