//! Lists that are merged item by item. The patch's items come first in the result.
//!
//! With one key that every item has, this is a plain union. The rest is what kustomize does when an
//! item lacks a key, which is usual for a port's `protocol`: it can lose items, or the patch.

use rustc_hash::FxHashSet;

use super::merge::{self, DIRECTIVE, Directive, Merged, Old};
use super::schema::Schema;
use crate::kustomize::builtin::edit::{self, raw_text};
use crate::kustomize::builtin::error::{Result, unsupported};
use crate::yaml::Node;

/// An item's value for each key. Empty where it has none.
type Identity = Vec<String>;

/// Keys, each with the value that it must have.
type Condition<'a> = [(&'a str, &'a str)];

/// Whether every item has its first key, with a value of its own, and all have the same keys.
pub fn has_distinct_keys(items: &[Node], keys: &[&str]) -> bool {
    let mut seen = FxHashSet::default();
    let Some(first) = items.first() else { return true };
    items.iter().all(|item| {
        let name = keys.first().map_or(item, |key| &item[key]).text();
        name.is_some_and(|name| !name.is_empty() && seen.insert(name))
            && keys.iter().all(|key| value(first, key).is_empty() == value(item, key).is_empty())
    })
}

/// Returns an item's value for a merge key, which is empty if it has none.
fn value<'a>(item: &'a Node, key: &str) -> &'a str {
    item[key].text().unwrap_or_default()
}

/// Merges a patch's list into an object's, by the merge `keys`.
pub fn merge(old: Old, patch: Option<&Node>, keys: &[&str], item: Schema) -> Merged {
    let mut patch = patch.map_or(&[][..], Node::items).to_vec();
    let directive = if let Old::Missing = old { None } else { take_directive(&mut patch)? };
    let (kept, patch) = match (old, directive) {
        (_, Some(Directive::Delete)) => return Ok(None),
        (Old::Present(old), None | Some(Directive::Merge)) => (old.items().to_vec(), Some(patch)),
        _ => (patch, None),
    };
    let items = match keys {
        [] => union(patch.iter().flatten().chain(&kept))?,
        _ => Lists { kept, patch }.merge(keys, item)?,
    };
    Ok(Some(items.into()))
}

/// Removes and returns the directive for the whole list: an item that holds only `$patch`.
fn take_directive(patch: &mut Vec<Node>) -> Result<Option<Directive>> {
    let first = patch.iter().find(|item| item.get(DIRECTIVE).is_some());
    let Some(marker) = first.filter(|item| item.entries().count() == 1).cloned() else {
        return Ok(None);
    };
    let directive = Directive::of(&marker)?;
    put(patch, &[(DIRECTIVE, raw_text(&marker[DIRECTIVE]))], None);
    Ok(directive)
}

fn union<'a>(items: impl Iterator<Item = &'a Node>) -> Result<Vec<Node>> {
    let mut seen = FxHashSet::default();
    let scalars = items.filter(|item| seen.insert(raw_text(item))).map(|item| match item.text() {
        Some(_) => Ok(item.clone()),
        None => Err(unsupported("how a list of names is merged when it holds other things")),
    });
    scalars.collect()
}

struct Lists {
    kept: Vec<Node>,
    /// `None` if `kept` is the patch's own list.
    patch: Option<Vec<Node>>,
}

impl Lists {
    fn merge(mut self, all_keys: &[&str], schema: Schema) -> Result<Vec<Node>> {
        let identities = self.identities(all_keys);
        if identities.is_empty() {
            return Ok(self.kept);
        }
        let mut used: Vec<usize> = (0..all_keys.len()).collect();
        used.retain(|&at| {
            identities.iter().filter_map(|identity| identity.get(at)).any(|value| !value.is_empty())
        });
        if used.is_empty() {
            used.extend(0..all_keys.len());
        }
        let mut result = Vec::new();
        for identity in &identities {
            let condition: Vec<_> = used
                .iter()
                .filter_map(|at| Some((*all_keys.get(*at)?, identity.get(*at)?.as_str())))
                .collect();
            match self.merge_item(&condition, schema)?.filter(|item| !edit::is_empty(item)) {
                Some(item) => put(&mut result, &condition, Some(item)),
                None => put(&mut self.kept, &condition, None),
            }
        }
        let keys: Vec<_> = used.iter().filter_map(|at| all_keys.get(*at).copied()).collect();
        self.kept.iter().try_for_each(|item| put_back(&mut result, item, &keys))?;
        Ok(result)
    }

    fn identities(&self, keys: &[&str]) -> Vec<Identity> {
        let mut seen = FxHashSet::default();
        let mut identities: Vec<Identity> = (self.patch.iter().flatten().chain(&self.kept))
            .map(|item| keys.iter().map(|key| value(item, key).to_owned()).collect())
            .filter(|new: &Identity| seen.insert(new.clone()))
            .collect();
        // A missing value is filled in from an item that agrees on the other key.
        for first in (0..identities.len()).filter(|_| keys.len() > 1) {
            let Some(ours) = identities.get(first).cloned() else { continue };
            for second in 0..identities.len() {
                let Some(both) = identities.get(second).and_then(|theirs| combined(&ours, theirs))
                else {
                    continue;
                };
                for at in [first, second] {
                    identities.get_mut(at).into_iter().for_each(|slot| slot.clone_from(&both));
                }
            }
        }
        identities
    }

    fn merge_item(&mut self, condition: &Condition, schema: Schema) -> Merged {
        let kept = find_item(&mut self.kept, condition);
        let Some(patches) = &mut self.patch else {
            let Some(kept) = kept else { return Ok(None) };
            let merged = merge::merge(Old::Itself, Some(kept), schema)?;
            merged.iter().for_each(|merged| *kept = merged.clone());
            return Ok(merged);
        };
        let patch = find_item(patches, condition);
        let old = kept.as_deref().map_or(Old::Missing, Old::Present);
        let merged = merge::merge(old, patch.as_deref(), schema)?;
        let directive = patch.and_then(|patch| patch.as_map_mut()?.remove(DIRECTIVE));
        // A replaced item stays in `kept` as it was, and in the end wins over its replacement.
        if let (Some(kept), Some(merged)) = (kept, &merged)
            && directive.is_none_or(|directive| raw_text(&directive) != "replace")
        {
            *kept = merged.clone();
        }
        Ok(merged)
    }
}

/// Finds the first item that meets the condition. Empty values count only if all of them are empty.
fn find_item<'a>(items: &'a mut [Node], condition: &Condition) -> Option<&'a mut Node> {
    let is_blank = condition.iter().all(|(_, value)| value.is_empty());
    items.iter_mut().find(|item| {
        let mut tested = condition.iter().filter(|(_, value)| is_blank || !value.is_empty());
        tested.all(|(key, value)| item.get(key).is_some_and(|found| raw_text(found) == *value))
    })
}

fn combined(ours: &Identity, theirs: &Identity) -> Option<Identity> {
    let pairs = ours.iter().zip(theirs);
    let agree = pairs.clone().any(|(a, b)| a == b)
        && pairs.clone().all(|(a, b)| a == b || a.is_empty() || b.is_empty());
    agree.then(|| pairs.map(|(a, b)| if a.is_empty() { b } else { a }.clone()).collect())
}

/// Adds an item of the object's own list to the result, in the place of any that it matches.
fn put_back(result: &mut Vec<Node>, item: &Node, keys: &[&str]) -> Result<()> {
    if item.as_map().is_none() && !item.is_null() {
        return Err(edit::expected("a mapping", item));
    }
    let values: Vec<_> = keys.iter().filter_map(|key| item.get(key)).map(raw_text).collect();
    result.extend(std::iter::repeat_n(item.clone(), keys.len() - values.len()));
    let condition: Vec<_> = keys.iter().copied().zip(values).collect();
    if keys.len() > 1 {
        put(result, &condition, None);
    }
    put(result, &condition, Some(item.clone()));
    Ok(())
}

/// Replaces or removes the items that match, or else adds `new`. An empty value matches any value,
/// and an empty condition clears the list.
fn put(items: &mut Vec<Node>, condition: &Condition, new: Option<Node>) {
    let mut is_placed = false;
    items.retain_mut(|item| {
        let is_blank = item.is_null() || item.as_map().is_some_and(|map| map.0.is_empty());
        if condition.is_empty() || is_blank {
            return false;
        }
        for (key, value) in condition {
            if !item.get(key).is_some_and(|found| value.is_empty() || raw_text(found) == *value) {
                return true;
            }
        }
        is_placed = true;
        new.iter().for_each(|new| *item = new.clone());
        new.is_some()
    });
    items.extend(new.filter(|new| !is_placed && !new.is_null()));
}
