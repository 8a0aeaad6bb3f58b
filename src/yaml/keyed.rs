//! Looks up many keys of one mapping, in time that does not grow with its size.

use rustc_hash::FxHashMap;

use super::{Entry, Node};

/// Up to this many entries, a scan is quicker than building a table.
const MAX_SCANNED: usize = 32;

/// A mapping that is ready for many lookups.
pub enum Keyed<'a> {
    Few(&'a [Entry]),
    Many(FxHashMap<&'a str, &'a Node>),
}

impl<'a> Keyed<'a> {
    pub fn new(entries: &'a [Entry]) -> Self {
        if entries.len() <= MAX_SCANNED {
            return Self::Few(entries);
        }
        Self::Many(entries.iter().rev().map(|entry| (entry.key.as_str(), &entry.value)).collect())
    }

    /// Returns the value of the first entry with this key.
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        match self {
            Self::Few(entries) => entries.iter().find(|it| it.key == key).map(|it| &it.value),
            Self::Many(values) => values.get(key).copied(),
        }
    }
}
