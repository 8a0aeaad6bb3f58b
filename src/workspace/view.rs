//! The one way from a tree to a [`Snapshot`] of what an environment deploys.

use std::sync::Arc;

use rayon::prelude::*;

use super::{ChangedFiles, Workspace};
use crate::config::{Environment, Revision, SourceKind};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{self, Context};
use crate::kustomize::Renderer;
use crate::model::{Origin, Snapshot, Unit};
use crate::stack::{self, Layout, Slot};

/// An environment whose units are named, and not yet rendered.
pub struct StackView<'a> {
    pub workspace: &'a Workspace,
    pub environment: &'a Environment,
    /// It reads the environment's revision.
    pub renderer: Arc<Renderer>,
    pub layout: Arc<Layout>,
}

impl Workspace {
    /// Reads the environment's stack, at its revision.
    pub fn view<'a>(&'a self, environment: &'a Environment) -> Result<StackView<'a>> {
        environment.require_stack("this command")?;
        let renderer = self.renderer_of(environment)?;
        let layout = self.layout_in(&**renderer.tree(), environment)?.into();
        Ok(StackView { workspace: self, environment, renderer, layout })
    }

    /// Reads the stack as it was before a change. `later` is the view after the change, and lends its
    /// layout if the change has left that alone.
    pub fn view_before<'a>(
        &'a self,
        environment: &'a Environment,
        later: &StackView,
        changed: &ChangedFiles,
    ) -> Result<StackView<'a>> {
        let settings = [&self.config.path, &self.config.lock_path()];
        let identity = |it: &Environment| (it.name.clone(), it.stack.clone(), it.name_prefix());
        if identity(environment) != identity(later.environment)
            || !changed.only_edits_besides(later.layout.files.iter().chain(settings))
        {
            return self.view(environment);
        }
        let (renderer, layout) = (self.renderer_of(environment)?, Arc::clone(&later.layout));
        Ok(StackView { workspace: self, environment, renderer, layout })
    }

    /// Returns what an engine is told of the environment.
    pub fn context<'a>(
        &'a self,
        environment: &'a Environment,
        repository: Option<&'a str>,
    ) -> Context<'a> {
        Context {
            environment,
            repository,
            branch: &self.config.settings.branch,
            repo: self.repo.as_ref(),
        }
    }
}

impl StackView<'_> {
    /// Renders the chosen units as the engine deploys them. [`Workspace::resolve`] takes the same
    /// two steps for every unit, and compares the units with the stack in between.
    pub fn render(&self, is_chosen: impl Fn(&str) -> bool) -> Result<Snapshot> {
        let needs_all = self.environment.has_linked_units();
        let mut snapshot = self.split(|name| needs_all || is_chosen(name))?;
        let is_hydrated = self.environment.settings.source == SourceKind::Rendered;
        if is_hydrated
            && !self.has_loose_units()
            && !snapshot.units.is_empty()
            && snapshot.broken.is_empty()
        {
            let whole = self.renderer.build(&self.layout.stack)?;
            stack::adopt_stack_objects(&mut snapshot.units, &whole.objects);
        }
        self.deploy(&mut snapshot);
        snapshot.units.retain(|unit| is_chosen(&unit.name));
        snapshot.broken.retain(|name, _| is_chosen(name));
        Ok(snapshot)
    }

    /// Whether the units need not build as one. Their settings may put two of one name in different
    /// places, and a stack that only lists them has nothing to add.
    pub(super) fn has_loose_units(&self) -> bool {
        self.layout.is_plain_list() && self.environment.tells_units_apart()
    }

    /// Builds the chosen units as the stack has them, with a result for each.
    #[tracing::instrument(skip_all)]
    pub fn split(&self, is_chosen: impl Fn(&str) -> bool) -> Result<Snapshot> {
        let slots: Vec<_> = self.layout.units.iter().filter(|slot| is_chosen(&slot.name)).collect();
        let mut snapshot = Snapshot::default();
        for (slot, unit) in
            slots.iter().zip(stack::render_units(&self.layout, &self.renderer, &slots)?)
        {
            match unit {
                Ok(unit) => snapshot.units.push(unit),
                Err(error) => drop(snapshot.broken.insert(slot.name.clone(), error)),
            }
        }
        Ok(snapshot)
    }

    /// Moves each unit to its own revision, declares its deployer, and applies that one's edits.
    #[tracing::instrument(skip_all)]
    pub(super) fn deploy(&self, snapshot: &mut Snapshot) {
        snapshot.units.retain(|unit| !unit.objects.is_empty());
        for mut unit in std::mem::take(&mut snapshot.units) {
            match self.pin(&mut unit) {
                Ok(()) => snapshot.units.push(unit),
                Err(error) => drop(snapshot.broken.insert(unit.name, error)),
            }
        }
        self.make_charts_native(&mut snapshot.units);
        self.carry(&mut snapshot.units);
        let context = self.workspace.context(self.environment, None);
        snapshot.units.par_iter_mut().for_each(|unit| {
            let grades = &self.environment.kinds;
            unit.may_hold_data |= unit.objects.iter().any(|object| grades.keeps_its_unit(object));
            unit.deployer = engine::of(self.environment.engine).declare(&context, unit);
        });
        self.workspace.apply_deployers(&context, &mut snapshot.units);
        for unit in snapshot.units.iter_mut().filter(|unit| unit.uncarried.is_some()) {
            unit.caveat = unit.uncarried.clone();
        }
    }

    /// Whether a file of the stack names the API group of a deployer or a release. It builds nothing.
    pub fn may_hold_deployers(&self) -> bool {
        let inputs = self.renderer.inputs(&self.layout.stack);
        !inputs.remotes.is_empty()
            || inputs.files.par_iter().any(|path| {
                let source = self.renderer.tree().source(path).ok().flatten();
                source.is_some_and(|source| {
                    engine::names_controller(&source.text) || engine::names_release(&source.text)
                })
            })
    }

    /// Returns each unit with its names, settings and deployer, but with no objects. It builds nothing.
    pub fn outlines(&self) -> Vec<Unit> {
        self.layout.units.par_iter().map(|slot| self.outline(slot)).collect()
    }

    fn outline(&self, slot: &Slot) -> Unit {
        let mut unit = self.layout.empty_unit(slot);
        unit.path = slot.plain_folder.clone().unwrap_or(self.layout.overlays.child(&slot.name));
        unit.origin = self.origin_of(&unit);
        let context = self.workspace.context(self.environment, None);
        unit.deployer = engine::of(self.environment.engine).declare(&context, &unit);
        unit
    }

    fn origin_of(&self, unit: &Unit) -> Origin {
        let origin = Origin::of(self.environment);
        let Some(revision) = unit.settings.revision.clone() else { return origin };
        let is_working_tree = origin.repository.is_none()
            && revision == Revision::Branch(self.workspace.config.settings.branch.clone());
        Origin { revision: (!is_working_tree).then_some(revision), ..origin }
    }

    /// Sets where the unit comes from, and reads it from there if it has a revision of its own.
    fn pin(&self, unit: &mut Unit) -> Result<()> {
        unit.origin = self.origin_of(unit);
        if unit.origin == Origin::of(self.environment) {
            return Ok(());
        }
        let at =
            self.workspace.config.locate_unit(&self.environment.name, &unit.name, &["revision"]);
        *unit = self.at_own_revision(unit).map_err(|error| {
            error.at(at).note(format!("while reading `{}` at its own revision", unit.name))
        })?;
        Ok(())
    }

    fn at_own_revision(&self, unit: &Unit) -> Result<Unit> {
        let renderer = self.workspace.renderer_at(&unit.origin)?;
        if unit.overlay.is_empty() {
            let objects = renderer.build(&unit.path)?.objects;
            return Ok(Unit { objects, inputs: renderer.inputs(&unit.path), ..unit.clone() });
        }
        let layout = self.workspace.layout_in(&**renderer.tree(), self.environment)?.into();
        let mut then = Self { renderer, layout, ..*self }.split(|name| name == unit.name)?;
        Diagnostic::fail_on(then.broken.into_values())?;
        let then = then.units.pop().ok_or_else(|| {
            Diagnostic::error("the stack does not list the unit").fix("pin a later revision")
        })?;
        let Unit { origin, entries, lock_keys, .. } = unit.clone();
        Ok(Unit { origin, entries, lock_keys, ..then })
    }
}
