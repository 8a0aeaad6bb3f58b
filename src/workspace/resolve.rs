//! From an environment to its units, checked against the stack and put in order.

use super::Workspace;
use crate::config::{Environment, Revision, SourceKind};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::Graph;
use crate::k8s::Kinds;
use crate::kustomize::Unmatched;
use crate::stack::generated;
use crate::stack::{self, Layout, Origin, Unit};
use crate::tree::RepoPath;

pub struct Resolved {
    pub environment: Environment,
    /// In name order. The graph addresses them by index.
    pub units: Vec<Unit>,
    pub kinds: Kinds,
    pub graph: Graph,
    /// Where the units are not the stack. Each is an error that stops `generate` and `apply`.
    pub differences: Vec<Diagnostic>,
    /// The differences that are safe to accept.
    pub leaks: Vec<String>,
    /// The overlays that an engine would not find at a pinned revision. Each stops `generate`.
    pub missing_overlays: Vec<Diagnostic>,
    /// The whole stack's patches and image overrides that matched nothing.
    pub unmatched: Vec<Unmatched>,
}

impl Workspace {
    pub fn resolve(&self, environment: &Environment) -> Result<Resolved> {
        let renderer = self.renderer_of(environment)?;
        let layout = self.layout(environment)?;
        self.check_unit_names(environment, &layout)?;
        let slots: Vec<_> = layout.units.iter().collect();
        let (units, whole) = rayon::join(
            || stack::render_units(&layout, &renderer, &slots),
            || renderer.build(&environment.stack),
        );
        // A fault that both meet is told best by the stack, which knows no generated file, unless
        // it is a single entry's.
        let units = units.and_then(Diagnostic::collect).map_err(|error| match &whole {
            Err(fault) if slots.iter().any(|slot| slot.plain_folder.is_none()) => fault.clone(),
            _ => error,
        });
        let mut units = units?;
        let kinds = Kinds::of(units.iter().flat_map(|unit| &unit.objects));
        stack::check_owners(&units, &kinds)?;
        let whole = whole?;
        if whole.objects.is_empty() {
            let listed_at = self.config.locate_stack(environment);
            return Err(stack::empty_stack(&environment.stack).at(listed_at));
        }
        if environment.settings.source == SourceKind::Rendered {
            stack::adopt_stack_objects(&mut units, &whole.objects);
        }
        let stack::Verdict { differences, leaks } =
            stack::verify(&mut units, whole.objects, environment);
        units.retain(|unit| !unit.objects.is_empty());

        let mut missing_overlays = Vec::new();
        for unit in &mut units {
            self.pin(unit, environment)?;
            missing_overlays.extend(self.missing_overlay(unit, environment)?);
        }
        let graph = Graph::infer(&units, &kinds, &environment.settings.provided)?;
        let (environment, unmatched) = (environment.clone(), whole.unmatched);
        Ok(Resolved {
            environment,
            units,
            kinds,
            graph,
            differences,
            leaks,
            missing_overlays,
            unmatched,
        })
    }

    /// Sets where the unit comes from, and reads it from there if it has a revision of its own.
    pub fn pin(&self, unit: &mut Unit, environment: &Environment) -> Result<()> {
        unit.origin = Origin::of(environment);
        let Some(revision) = unit.settings.revision.clone() else { return Ok(()) };
        let is_working_tree = unit.origin.repository.is_none()
            && revision == Revision::Branch(self.config.settings.branch.clone());
        let origin =
            Origin { revision: (!is_working_tree).then_some(revision), ..unit.origin.clone() };
        if origin == unit.origin {
            return Ok(());
        }
        let at = self.config.locate_unit(&environment.name, &unit.name, &["revision"]);
        let explain = |error: Diagnostic| {
            error.at(at.clone()).note(format!("while reading `{}` at its own revision", unit.name))
        };
        let renderer = self.renderer_at(&origin).map_err(explain)?;
        if unit.overlay.is_empty() {
            let built = renderer.build(&unit.path).map_err(explain)?;
            let inputs = renderer.inputs(&unit.path);
            *unit = Unit { objects: built.objects, inputs, origin, ..unit.clone() };
            return Ok(());
        }
        let layout: Layout = self.layout_in(&**renderer.tree(), environment).map_err(explain)?;
        let slots: Vec<_> = layout.units.iter().filter(|slot| slot.name == unit.name).collect();
        let then = stack::render_units(&layout, &renderer, &slots).map_err(explain)?.pop();
        let absent =
            || Diagnostic::error("the stack does not list the unit").fix("pin a later revision");
        let then = then.unwrap_or_else(|| Err(absent())).map_err(explain)?;
        *unit = Unit {
            origin,
            entries: unit.entries.clone(),
            lock_keys: unit.lock_keys.clone(),
            ..then
        };
        Ok(())
    }

    fn missing_overlay(
        &self,
        unit: &Unit,
        environment: &Environment,
    ) -> Result<Option<Diagnostic>> {
        let Some(revision) = &unit.origin.revision else { return Ok(None) };
        let renderer = self.renderer_at(&unit.origin)?;
        let is_there = |(path, content): (&RepoPath, &Vec<u8>)| {
            renderer.tree().bytes(path).is_ok_and(|found| generated::is_same(&found, content))
        };
        if !environment.builds_kustomizations() || unit.overlay.iter().all(is_there) {
            return Ok(None);
        }
        let message = format!("the overlay `{}` is missing or stale at {revision}", unit.path);
        Ok(Some(
            Diagnostic::error(message)
                .at(self.config.locate(&["environments", &environment.name, "revision"]))
                .note(format!("the unit `{}` needs it for what the stack adds", unit.name))
                .fix("set `source: rendered`, or pin a revision that holds what `generate` wrote"),
        ))
    }
}
