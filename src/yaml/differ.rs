//! Finds the fields in which two nodes differ.

use std::collections::BTreeSet;

use super::{Keyed, Node, Value};

/// A field that differs, with its text on each side.
pub struct FieldDiff<'a> {
    /// As in `spec.containers[0].image`.
    pub path: String,
    pub ours: Option<&'a str>,
    pub theirs: Option<&'a str>,
}

/// Lists the innermost fields that differ. A list of another length is one field.
pub fn differing_fields<'a>(ours: &'a Node, theirs: &'a Node) -> Vec<FieldDiff<'a>> {
    let mut found = Vec::new();
    add_differing(ours, theirs, "", &mut found);
    found
}

fn add_differing<'a>(ours: &'a Node, theirs: &'a Node, path: &str, found: &mut Vec<FieldDiff<'a>>) {
    match (&ours.value, &theirs.value) {
        _ if ours == theirs => {}
        (Value::Map(_), Value::Map(_)) => {
            let keys: BTreeSet<&str> =
                ours.entries().chain(theirs.entries()).map(|(k, _)| k).collect();
            let [ours, theirs] = [ours, theirs].map(|map| Keyed::new(map.map_entries()));
            for key in keys {
                let below = format!("{path}{}{key}", if path.is_empty() { "" } else { "." });
                match (ours.get(key), theirs.get(key)) {
                    (Some(ours), Some(theirs)) => add_differing(ours, theirs, &below, found),
                    _ => found.push(FieldDiff { path: below, ours: None, theirs: None }),
                }
            }
        }
        (Value::List(ours), Value::List(theirs)) if ours.len() == theirs.len() => {
            for (index, (ours, theirs)) in ours.iter().zip(theirs.iter()).enumerate() {
                add_differing(ours, theirs, &format!("{path}[{index}]"), found);
            }
        }
        _ => found.push(FieldDiff { path: path.into(), ours: ours.text(), theirs: theirs.text() }),
    }
}
