//! Which patches and image overrides found something to change.

use rustc_hash::FxHashSet;

use super::site::Site;
use crate::diagnostic::Location;
use crate::kustomize::{Unmatched, UnmatchedKind};

#[derive(Default)]
pub struct Matches {
    hits: Vec<Location>,
    misses: Vec<Unmatched>,
}

impl Matches {
    pub fn hit(&mut self, location: Location) {
        self.hits.push(location);
    }

    /// The user cannot edit a remote base, so its misses are of no interest.
    pub fn miss(
        &mut self,
        site: &Site,
        what: UnmatchedKind,
        description: String,
        location: Location,
    ) {
        if site.is_local() {
            self.misses.push(Unmatched { what, description, location });
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        /// Beyond this, repeats are removed, or bases that are listed twice over would double them.
        const MANY: usize = 1 << 18;
        self.hits.extend_from_slice(&other.hits);
        self.misses.extend_from_slice(&other.misses);
        if other.hits.len() + other.misses.len() > MANY {
            let mut seen = FxHashSet::default();
            self.hits.retain(|hit| seen.insert(key(hit)));
            self.misses.retain(|miss| seen.insert(key(&miss.location)));
        }
    }

    /// Each once. A component's patch counts only if it missed wherever the component was used.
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
