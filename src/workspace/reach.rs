//! Which units a set of changed files can reach. It errs towards too many.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::StackView;
use super::output::Deployers;
use crate::config::SourceKind;
use crate::kustomize::{Inputs, Kustomization};
use crate::model::{Deployer, Origin, Unit};
use crate::stack::Slot;
use crate::tree::{Files, Item, RepoPath, Tree};

/// The paths at which two trees differ.
pub struct ChangedFiles<'a> {
    paths: &'a BTreeSet<RepoPath>,
    /// The folders that gained or lost a file, which may be a second kustomization file.
    folders: HashSet<RepoPath>,
    /// The inputs of the later tree cannot name a file that is gone.
    has_removals: bool,
    /// A link or a submodule stands for files that are not listed.
    is_incomplete: bool,
}

/// The units that a change may affect.
pub enum Reach {
    All,
    Only(BTreeSet<String>),
}

impl Reach {
    /// Whether the unit of this name is reached.
    pub fn has(&self, unit: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(units) => units.contains(unit),
        }
    }

    /// Adds a unit.
    pub fn add(&mut self, unit: &str) {
        if let Self::Only(units) = self {
            units.insert(unit.to_owned());
        }
    }

    /// Adds each unit whose deployer is not the same on both sides. Where a unit's fate depends on
    /// the other units' objects, that takes them all.
    pub fn add_redeployed<'a>(&mut self, old: &Deployers, new: impl Iterator<Item = &'a Deployer>) {
        let mut gone: BTreeSet<&String> = old.keys().collect();
        let mut reads_others = false;
        for deployer in new {
            gone.remove(&deployer.unit);
            reads_others |= deployer.reads_other_units();
            match old.get(&deployer.unit) {
                Some(old) if old.equals_unordered(deployer) => {}
                _ => self.add(&deployer.unit),
            }
        }
        // A unit that left the stack in an earlier commit may have handed its objects to any other.
        if gone.iter().any(|unit| !self.has(unit)) {
            *self = Self::All;
        }
        reads_others |= old.values().any(Deployer::reads_other_units);
        if reads_others && matches!(self, Self::Only(units) if !units.is_empty()) {
            *self = Self::All;
        }
    }
}

impl<'a> ChangedFiles<'a> {
    /// `paths` must hold every path at which the two trees differ.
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

    /// Lists the paths.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.paths.iter()
    }

    /// Lists those that may hold objects or values, outside any hidden folder.
    pub fn manifests(&self) -> impl Iterator<Item = &RepoPath> {
        self.paths().filter(|path| {
            let extension = path.name().rsplit('.').next().unwrap_or_default();
            matches!(extension, "yaml" | "yml" | "json" | "env")
                && !path.name().starts_with("stackbridge.")
                && !path.parent().segments().any(|folder| folder.starts_with('.'))
        })
    }

    /// Whether a file in or below `folder` has changed.
    pub fn is_any_within(&self, folder: &RepoPath) -> bool {
        self.paths.iter().any(|path| path.is_within(folder))
    }

    /// Whether a build that has these inputs after the change surely had the same ones before it.
    pub fn spares(&self, inputs: &Inputs) -> bool {
        !self.is_incomplete && !self.has_removals && !self.touch(inputs)
    }

    /// Whether the change adds and removes nothing, and edits none of these files.
    pub fn only_edits_besides<'f>(&self, mut files: impl Iterator<Item = &'f RepoPath>) -> bool {
        !self.is_incomplete && self.folders.is_empty() && !files.any(|it| self.paths.contains(it))
    }

    /// Finds the units that may deploy differently, or exist on one side only.
    pub fn reach(&self, before: &StackView, after: &StackView) -> Reach {
        let [was, is] = [before, after].map(|view| view.environment);
        let is_pinned = is.revision.is_some();
        if Origin::of(is) != Origin::of(was)
            || (&was.stack, was.settings.source, &was.kinds)
                != (&is.stack, is.settings.source, &is.kinds)
            || (was.settings.protect, &was.settings.accept_loss)
                != (is.settings.protect, &is.settings.accept_loss)
            || was.native_charts() != is.native_charts()
            || was.settings.variables != is.settings.variables
            || was.settings.kubernetes_version != is.settings.kubernetes_version
            || (self.is_incomplete && !is_pinned)
        {
            return Reach::All;
        }
        // A chart's folder and its values files are no inputs of any unit.
        if is.native_charts().is_some() && !self.paths.is_empty() {
            return Reach::All;
        }
        let units = self.rebuilt(before, after);
        // Hydrated output holds the whole stack's objects, in which any unit may have had a hand.
        let is_one_build = is.settings.source == SourceKind::Rendered
            || after.layout.may_copy_between_units()
            || is.has_linked_units();
        // What a Namespace or a CRD takes along may be in any unit.
        let mut accepted = is.settings.accept_loss.iter().filter_map(|name| name.0.split_once('/'));
        let may_cascade =
            accepted.any(|(kind, _)| matches!(kind, "Namespace" | "CustomResourceDefinition"));
        if (is_one_build || may_cascade) && !units.is_empty() {
            return Reach::All;
        }
        let mut reach = Reach::Only(units);
        if self.paths.contains(&after.workspace.config.path) || is.may_edit_builds() {
            let [old, new] = [before, after].map(StackView::outlines);
            for (view, outlines) in [(before, &old), (after, &new)] {
                let edited = outlines.iter().filter(|unit| self.touches_edits(view, unit));
                edited.for_each(|unit| reach.add(&unit.name));
            }
            let old = old.into_iter().map(|unit| (unit.name, unit.deployer)).collect();
            reach.add_redeployed(&old, new.iter().map(|unit| &unit.deployer));
        }
        reach
    }

    /// Names the units whose share of the stack may build differently.
    fn rebuilt(&self, before: &StackView, after: &StackView) -> BTreeSet<String> {
        let (old, new) = (slots(before), slots(after));
        let stack_changed = new.values().any(|slot| slot.plain_folder.is_none())
            && self.touches([before, after], |view| {
                view.renderer.inputs_besides(&view.layout.stack, &view.layout.entry_folders())
            });
        let all: BTreeSet<&str> = old.keys().chain(new.keys()).copied().collect();
        let reached = all.into_par_iter().filter(|name| {
            let (Some(old), Some(new)) = (old.get(name), new.get(name)) else { return true };
            let folders = after.layout.folders_of(new).map(|(folder, _)| folder.clone());
            let mut folders = folders.chain(new.settings.components());
            let is_laid_out_alike = Arc::ptr_eq(&before.layout, &after.layout)
                || old.plain_folder == new.plain_folder
                    && old.settings.revision == new.settings.revision
                    && old.settings.edits() == new.settings.edits()
                    && before.layout.keys(old) == after.layout.keys(new);
            !is_laid_out_alike
                || (stack_changed && new.plain_folder.is_none())
                || folders
                    .any(|folder| self.touches([before, after], |v| v.renderer.inputs(&folder)))
        });
        reached.map(str::to_owned).collect()
    }

    fn touches(
        &self,
        [before, after]: [&StackView; 2],
        inputs: impl Fn(&StackView) -> Inputs,
    ) -> bool {
        after.environment.revision.is_none()
            && (self.touch(&inputs(after)) || self.has_removals && self.touch(&inputs(before)))
    }

    /// Whether a file has changed that the unit's deployer reads because of its own fields: another
    /// path, or a component.
    fn touches_edits(&self, view: &StackView, unit: &Unit) -> bool {
        let (source, renderer) = (&unit.deployer.source, &view.workspace.renderer);
        if source.path != unit.path && self.touch(&renderer.inputs(&source.path)) {
            return true;
        }
        if source.edits.kustomization.is_empty() {
            return false;
        }
        // A kustomization that holds only the deployer's fields shows what they read.
        let [usual, others @ ..] = Kustomization::FILE_NAMES.map(|name| source.path.child(name));
        let file = others.into_iter().find(|path| renderer.tree().item(path).is_some());
        let text = serde_json::to_vec(&source.edits.kustomization).unwrap_or_default();
        self.touch(
            &renderer.inputs_with(&source.path, &Files::from([(file.unwrap_or(usual), text)])),
        )
    }

    fn touch(&self, inputs: &Inputs) -> bool {
        inputs.files.iter().any(|file| self.paths.contains(file))
            || inputs.folders.iter().any(|folder| self.folders.contains(folder))
    }
}

fn slots<'s>(view: &'s StackView) -> BTreeMap<&'s str, &'s Slot> {
    view.layout.units.iter().map(|slot| (slot.name.as_str(), slot)).collect()
}
