//! An environment before or after the change.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{Environment, SourceKind};
use crate::diagnostic::Result;
use crate::kustomize::Renderer;
use crate::stack::{self, Layout, Unit};
use crate::workspace::Workspace;

pub struct Side<'a> {
    workspace: &'a Workspace,
    pub environment: &'a Environment,
    pub renderer: Arc<Renderer>,
    pub layout: Layout,
}

/// Units by name.
pub type Rendered = BTreeMap<String, Result<Unit>>;

impl<'a> Side<'a> {
    pub fn read(workspace: &'a Workspace, environment: &'a Environment) -> Result<Self> {
        let (renderer, layout) =
            (workspace.renderer_of(environment)?, workspace.layout(environment)?);
        Ok(Self { workspace, environment, renderer, layout })
    }

    /// The chosen units as `generate` sees them, but not verified against the stack.
    pub fn render(&self, is_chosen: impl Fn(&str) -> bool) -> Result<Rendered> {
        let slots: Vec<_> = self.layout.units.iter().filter(|slot| is_chosen(&slot.name)).collect();
        let mut units = stack::render_units(&self.layout, &self.renderer, &slots)?;
        let is_hydrated = self.environment.settings.source == SourceKind::Rendered;
        if is_hydrated && !units.is_empty() && units.iter().all(Result::is_ok) {
            let mut built: Vec<Unit> = units.into_iter().flatten().collect();
            stack::adopt_stack_objects(
                &mut built,
                &self.renderer.build(&self.layout.stack)?.objects,
            );
            units = built.into_iter().map(Ok).collect();
        }
        let pinned = units.into_iter().map(|unit| {
            unit.and_then(|mut unit| self.workspace.pin(&mut unit, self.environment).map(|()| unit))
        });
        Ok(slots.iter().map(|slot| slot.name.clone()).zip(pinned).collect())
    }
}
