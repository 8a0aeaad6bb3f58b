//! Finds what most deployers say, so that the configuration can say it once.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde_json::Value as Json;

/// A field that holds no further map, by the keys that lead to it.
pub type Leaf = (Vec<String>, Json);

/// Lists the leaves of a map.
pub fn leaves(value: &Json) -> Vec<Leaf> {
    let mut found = Vec::new();
    for (key, field) in value.as_object().into_iter().flatten() {
        match field {
            Json::Object(inner) if !inner.is_empty() => {
                let below = leaves(field).into_iter();
                found
                    .extend(below.map(|(path, value)| ([vec![key.clone()], path].concat(), value)));
            }
            _ => found.push((vec![key.clone()], field.clone())),
        }
    }
    found
}

/// Counts each distinct item, and lists the commonest first.
pub fn tally<T: std::hash::Hash + Eq>(items: impl IntoIterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = IndexMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts
}

/// Whether that many of all are most of them, and more than one.
pub fn is_most(count: usize, all: usize) -> bool {
    count > 1 && count * 2 > all
}

/// Sets a leaf of a map.
pub fn set_leaf(object: &mut Json, (path, value): Leaf) {
    crate::k8s::json::set(object, &Vec::from_iter(path.iter().map(String::as_str)), value);
}
