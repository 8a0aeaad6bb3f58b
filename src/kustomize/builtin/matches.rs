//! Which patches and image overrides found something to change.

use rustc_hash::FxHashSet;

use super::loader::Loader;
use super::setting::Setting;
use crate::diagnostic::Location;
use crate::kustomize::{Unmatched, UnmatchedKind};

/// The patches and image overrides that matched, and those that did not.
#[derive(Default)]
pub struct Matches {
    hits: Vec<Location>,
    misses: Vec<Unmatched>,
}

impl Matches {
    /// Records that the entry found something to change.
    pub fn hit(&mut self, entry: Setting) {
        self.hits.push(entry.location());
    }

    /// Records that the entry matched nothing, unless it is in a remote base: the user cannot edit
    /// that.
    pub fn miss(
        &mut self,
        loader: &Loader,
        entry: Setting,
        what: UnmatchedKind,
        description: String,
    ) {
        if loader.is_local() {
            self.misses.push(Unmatched { what, description, location: entry.location() });
        }
    }

    /// Adds the records of a base.
    pub fn absorb(&mut self, other: &Self) {
        /// Beyond this, repeats are removed, or bases that are listed twice over would double them.
        const DEDUP_THRESHOLD: usize = 1 << 18;
        self.hits.extend_from_slice(&other.hits);
        self.misses.extend_from_slice(&other.misses);
        if other.hits.len() + other.misses.len() > DEDUP_THRESHOLD {
            let mut seen = FxHashSet::default();
            self.hits.retain(|hit| seen.insert(key(hit)));
            self.misses.retain(|miss| seen.insert(key(&miss.location)));
        }
    }

    /// Returns each miss once. A component's patch counts only if it missed wherever the component
    /// was used.
    pub fn unmatched(&self) -> Vec<Unmatched> {
        if self.misses.is_empty() {
            return Vec::new();
        }
        let mut seen: FxHashSet<_> = self.hits.iter().map(key).collect();
        self.misses.iter().filter(|miss| seen.insert(key(&miss.location))).cloned().collect()
    }
}

fn key(location: &Location) -> (String, usize) {
    (location.source().name.clone(), location.bytes().start)
}
