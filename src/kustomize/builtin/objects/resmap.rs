//! The objects of one kustomization, in order, with an index that keeps lookups from scanning.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::{ResId, Resource};
use crate::diagnostic::Location;
use crate::kustomize::builtin::edit::{self, Edit};
use crate::kustomize::builtin::error::{BuildError, Result, invalid};

/// Up to this many objects, a scan is faster than making the index.
const MAX_SCANNED: usize = 32;

/// The objects of a kustomization, in order and indexed by name.
#[derive(Default)]
pub struct ResMap {
    /// A removed object leaves a gap, so that positions stay valid.
    slots: Vec<Option<Arc<Resource>>>,
    /// Positions by every name that their objects have had.
    by_name: OnceLock<FxHashMap<CompactString, Vec<usize>>>,
    may_have_duplicates: bool,
}

/// Two objects with one identity.
pub struct Duplicate {
    pub id: ResId,
    pub first: usize,
    pub second: usize,
    origins: [Location; 2],
}

impl ResMap {
    /// Returns one past the last position.
    pub fn end(&self) -> usize {
        self.slots.len()
    }

    /// Returns the object at a position, unless it was removed.
    pub fn get(&self, at: usize) -> Option<&Arc<Resource>> {
        self.slots.get(at)?.as_ref()
    }

    /// Returns each object with its position.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Arc<Resource>)> {
        self.slots.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.as_ref()?)))
    }

    /// Appends objects. [`Self::check_unique`] finds any duplicate.
    pub fn extend(&mut self, resources: impl IntoIterator<Item = Arc<Resource>>) {
        for resource in resources {
            self.slots.push(Some(resource));
            self.index(self.slots.len() - 1);
            self.may_have_duplicates = true;
        }
    }

    /// Returns the positions, in order, of the objects that pass `test`. `name`, if given, must be
    /// a present or former name of each of them.
    pub fn find(&self, name: Option<&str>, test: impl Fn(&Resource) -> bool) -> Vec<usize> {
        let passes = |at: &usize| self.get(*at).is_some_and(|resource| test(resource));
        let Some(name) = name.filter(|_| self.end() > MAX_SCANNED) else {
            return (0..self.end()).filter(passes).collect();
        };
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = FxHashMap::default();
            self.iter().for_each(|(at, resource)| add_names(&mut by_name, at, resource));
            by_name
        });
        by_name.get(name).into_iter().flatten().copied().filter(passes).collect()
    }

    /// Returns the positions of the objects that have or had this identity.
    pub fn with_id(&self, id: &ResId) -> Vec<usize> {
        self.find(Some(&id.name), |resource| {
            let gvk = &resource.id.gvk;
            (&gvk.group, &gvk.version) == (&id.gvk.group, &id.gvk.version)
                && resource.aliases().any(|alias| {
                    alias.name == id.name && alias.kind == id.gvk.kind && alias.scope == id.scope()
                })
        })
    }

    /// Changes an object. One that is left empty is removed.
    pub fn update(
        &mut self,
        at: usize,
        change: impl FnOnce(&mut Resource) -> Result<()>,
    ) -> Result<()> {
        let Some(slot) = self.slots.get_mut(at) else { return Ok(()) };
        let Some(resource) = slot.as_mut().map(Arc::make_mut) else { return Ok(()) };
        let before = resource.id.clone();
        change(resource)
            .and_then(|()| resource.refresh())
            .map_err(|error| resource.explain(error))?;
        if edit::is_empty(&resource.node) {
            *slot = None;
        } else if resource.id != before {
            self.may_have_duplicates = true;
            self.index(at);
        }
        Ok(())
    }

    /// Like `update`, but an object that does not change stays shared with other builds.
    pub fn edit(&mut self, at: usize, change: impl FnOnce(&Resource) -> Edit) -> Result<()> {
        let Some(resource) = self.get(at) else { return Ok(()) };
        let Some(node) = change(resource).map_err(|error| resource.explain(error))? else {
            return Ok(());
        };
        self.update(at, |resource| {
            resource.node = node;
            Ok(())
        })
    }

    fn index(&mut self, at: usize) {
        if let (Some(by_name), Some(Some(resource))) = (self.by_name.get_mut(), self.slots.get(at))
        {
            add_names(by_name, at, resource);
        }
    }

    /// Finds two objects with one identity, if any identity has changed since the last call.
    pub fn duplicate(&mut self) -> Option<Duplicate> {
        if !std::mem::take(&mut self.may_have_duplicates) {
            return None;
        }
        let mut seen = FxHashMap::with_capacity_and_hasher(self.end(), Default::default());
        self.iter().find_map(|(second, resource)| {
            let id = &resource.id;
            let (first, origin) =
                seen.insert((&id.gvk, &id.name, id.scope()), (second, &resource.origin))?;
            let origins = [origin.clone(), resource.origin.clone()];
            Some(Duplicate { id: id.clone(), first, second, origins })
        })
    }

    /// Fails if two objects have one identity.
    pub fn check_unique(&mut self) -> Result<()> {
        self.duplicate().map_or(Ok(()), |duplicate| Err(duplicate.into()))
    }
}

fn add_names(by_name: &mut FxHashMap<CompactString, Vec<usize>>, at: usize, resource: &Resource) {
    for alias in resource.aliases() {
        let positions = by_name.entry(alias.name.into()).or_default();
        if let Err(place) = positions.binary_search(&at) {
            positions.insert(place, at);
        }
    }
}

impl Duplicate {
    pub fn places(&self) -> String {
        match self.origins.each_ref().map(Location::to_string) {
            [first, second] if first == second => format!("both come from {first}"),
            [first, second] => format!("they are written at {first} and {second}"),
        }
    }
}

impl From<Duplicate> for BuildError {
    fn from(duplicate: Duplicate) -> Self {
        let [_, second] = &duplicate.origins;
        let message = format!("two objects end up as {}", duplicate.id);
        let error = invalid(message, "remove one, or give it another name or namespace");
        error.note(duplicate.places()).at(second.clone())
    }
}
