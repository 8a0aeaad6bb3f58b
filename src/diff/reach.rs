//! Which units a set of changed files can reach. It errs towards too many.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rayon::prelude::*;

use super::side::Side;
use crate::config::SourceKind;
use crate::kustomize::Inputs;
use crate::stack::{Origin, Slot};
use crate::tree::{Item, RepoPath, Tree};

pub struct ChangedFiles<'a> {
    paths: &'a BTreeSet<RepoPath>,
    /// The folders that gained or lost a file, which may be a second kustomization file.
    folders: HashSet<RepoPath>,
    /// The inputs of the later tree cannot name a file that is gone.
    has_removals: bool,
    /// A link or a submodule stands for files that are not listed.
    is_incomplete: bool,
}

impl<'a> ChangedFiles<'a> {
    pub fn new(paths: &'a BTreeSet<RepoPath>, before: &dyn Tree, after: &dyn Tree) -> Self {
        let mut changed =
            Self { paths, folders: HashSet::new(), has_removals: false, is_incomplete: false };
        for path in paths {
            let (old, new) = (before.item(path), after.item(path));
            changed.is_incomplete |= old.iter().chain(&new).any(|item| *item != Item::File);
            changed.has_removals |= new.is_none();
            changed.folders.extend((old != new).then(|| path.parent()));
        }
        changed
    }

    /// The names of the units that may build differently, or exist on one side only.
    pub fn units<'s>(&self, before: &'s Side, after: &'s Side) -> BTreeSet<&'s str> {
        let (old, new) = (slots(before), slots(after));
        let all: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
        let origin = Origin::of(after.environment);
        let is_pinned = origin.revision.is_some();
        if origin != Origin::of(before.environment)
            || before.environment.stack != after.environment.stack
            || before.environment.settings.source != after.environment.settings.source
            || (self.is_incomplete && !is_pinned)
        {
            return all;
        }
        let touches = |inputs: &dyn Fn(&Side) -> Inputs| {
            !is_pinned
                && (self.touch(&inputs(after)) || self.has_removals && self.touch(&inputs(before)))
        };
        let stack_changed = new.values().any(|slot| slot.plain_folder.is_none())
            && touches(&|side| {
                side.renderer.inputs_besides(&side.layout.stack, &side.layout.entry_folders())
            });
        let is_reached = |name: &&str| {
            let (Some(old), Some(new)) = (old.get(name), new.get(name)) else { return true };
            let mut folders = after.layout.folders_of(new);
            old.plain_folder != new.plain_folder
                || old.settings.revision != new.settings.revision
                || before.layout.keys(old) != after.layout.keys(new)
                || (stack_changed && new.plain_folder.is_none())
                || folders.any(|(folder, _)| touches(&|side| side.renderer.inputs(folder)))
        };
        let reached: BTreeSet<&str> = all.par_iter().copied().filter(is_reached).collect();
        // Hydrated output holds the whole stack's objects, in which any unit may have had a hand.
        let is_one_build = after.environment.settings.source == SourceKind::Rendered
            || after.layout.may_copy_between_units();
        if is_one_build && !reached.is_empty() { all } else { reached }
    }

    fn touch(&self, inputs: &Inputs) -> bool {
        inputs.files.iter().any(|file| self.paths.contains(file))
            || inputs.folders.iter().any(|folder| self.folders.contains(folder))
    }
}

fn slots<'s>(side: &'s Side) -> BTreeMap<&'s str, &'s Slot> {
    side.layout.units.iter().map(|slot| (slot.name.as_str(), slot)).collect()
}
