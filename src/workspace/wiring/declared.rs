//! The charts that a stack's own objects declare, as their controllers would run them.

use super::site::OnCluster;
use super::{Wired, chart};
use crate::diagnostic::Result;
use crate::engine::follow::{ChartRun, Part};
use crate::engine::native::{ChartController, no_equivalent};
use crate::engine::{self, Controller};
use crate::k8s::{Kinds, Object};
use crate::kustomize::Inputs;
use crate::model::{DeployerId, Unit};
use crate::workspace::edits::Surroundings;

/// A HelmRelease or a Helm Application of a unit.
pub struct DeclaredChart<'a> {
    pub unit: &'a Unit,
    pub object: &'a Object,
    pub controller: &'static dyn Controller,
    /// Fails if the chart or its values are not known.
    pub run: Result<ChartRun>,
    pub depends_on: Vec<DeployerId>,
}

impl DeclaredChart<'_> {
    /// Returns what installs it as it is written.
    pub fn installer(&self) -> &'static dyn ChartController {
        self.controller.charts()
    }
}

impl Wired<'_> {
    /// Follows each chart among the objects of these units, which are those that it was wired below.
    pub fn declared_charts<'a>(&self, units: &'a [Unit]) -> Vec<DeclaredChart<'a>> {
        let mut found = Vec::new();
        for (unit, object) in
            units.iter().flat_map(|unit| unit.objects.iter().map(move |it| (unit, it)))
        {
            let Some(controller) = engine::controller_for(object) else { continue };
            let mut followed = controller
                .follow(object, &OnCluster { sources: &self.sources, cluster: unit.cluster() });
            let has_chart = followed.parts.iter().any(|part| matches!(part, Ok(Part::Chart(_))));
            let run = match followed.parts.pop() {
                _ if !has_chart && !controller.charts().declares_chart(object) => continue,
                Some(Ok(Part::Chart(run))) if followed.parts.is_empty() => Ok(*run),
                Some(Err(cause)) => Err(cause),
                _ => Err(no_equivalent("a source that is not its one chart")
                    .fix("give each source an Application of its own")),
            };
            found.push(DeclaredChart {
                unit,
                object,
                controller,
                run,
                depends_on: followed.depends_on,
            });
        }
        found
    }

    /// Renders a chart, and gives each of its objects the namespace that it lands in.
    pub fn render_chart(&self, run: &ChartRun) -> Result<Vec<Object>> {
        let mut objects = chart::render(&self.sources, run, None, &mut Inputs::default())?;
        let surroundings = Surroundings { kinds: Kinds::of(&objects), holders: Vec::new() };
        objects
            .iter_mut()
            .for_each(|object| surroundings.fill_namespace(object, &run.request.namespace));
        Ok(objects)
    }
}
