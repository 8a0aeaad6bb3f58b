//! What charts mean for a stack's own units.

use std::collections::HashMap;
use std::sync::Arc;

use super::{ChartDepth, Wired, Workspace};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{self, Context, follow};
use crate::k8s::kinds::is_crd;
use crate::kustomize::{BuildOptions, Renderer};
use crate::model::{Unit, UnitSource};
use crate::tree::Files;

impl Workspace {
    /// Under `inspectCharts`, gives each unit what the charts below it make, for its order. Returns an
    /// error for each chart that cannot be had, or that only the cache has chosen.
    pub fn inspect_charts(
        &self,
        environment: &Environment,
        units: &mut [Unit],
    ) -> Result<Vec<Diagnostic>> {
        let depth = ChartDepth::Releases;
        if !environment.settings.inspect_charts || !Wired::is_needed_for(units, depth) {
            return Ok(Vec::new());
        }
        let wired = self.wire_below(environment, units, depth)?.units;
        let parents: HashMap<_, _> =
            wired.iter().map(|unit| (&*unit.name, unit.parent())).collect();
        let mut obstacles = Vec::new();
        for below in &wired {
            let line = std::iter::successors(below.parent(), |name| *parents.get(name)?);
            let top = line.last().and_then(|name| units.iter_mut().find(|unit| unit.name == name));
            let Some(top) = top.filter(|top| top.settings.inspect_charts != Some(false)) else {
                continue;
            };
            obstacles.extend(obstacle(below).map(|cause| uninspected(cause, below, top)));
            if below.chart().is_some() {
                top.releases.push(below.clone());
            }
        }
        Ok(obstacles)
    }

    /// Returns the renderer with which the engine builds a source. Argo CD tells `helmCharts` the
    /// cluster's version and APIs, and for the latter the stack's CRDs stand in.
    pub(super) fn engine_renderer(
        &self,
        context: &Context,
        source: &UnitSource,
        files: &Files,
    ) -> Result<Arc<Renderer>> {
        let (renderer, environment) = (self.renderer_at(&source.origin)?, context.environment);
        if !renderer.options().enable_helm
            || !renders_helm_charts(environment)
            || renderer.inputs_with(&source.path, files).helm_charts.is_empty()
        {
            return Ok(renderer);
        }
        let stack =
            renderer.build(&environment.stack).map(|build| build.objects).unwrap_or_default();
        let capabilities = follow::capabilities(environment, stack.iter().filter(|o| is_crd(o)));
        Ok(Arc::new(
            renderer.with_options(BuildOptions { capabilities, ..renderer.options().clone() }),
        ))
    }
}

/// Whether the environment's engine is the one that renders its `helmCharts`.
pub(super) fn renders_helm_charts(environment: &Environment) -> bool {
    environment.builds_kustomizations() && engine::of(environment.engine).facts().runs_plugins
}

fn obstacle(unit: &Unit) -> Option<Diagnostic> {
    let mut charts = unit.objects.iter().filter_map(|object| object.chart.as_ref());
    let guessed = charts.find(|chart| chart.is_last_seen).map(|chart| {
        Diagnostic::error(format!("only the cache says which version of `{}` is meant", chart.name))
            .fix("run without `--offline`, pin the version, or put the chart in a `--chart-folder`")
    });
    unit.caveat.clone().or(guessed)
}

fn uninspected(cause: Diagnostic, unit: &Unit, top: &Unit) -> Diagnostic {
    let note = format!(
        "`inspectCharts` needs it for the order, unless the unit `{}` has `inspectCharts: false`",
        top.name
    );
    cause.with_severity(Severity::Error).at(unit.location.clone()).note(note)
}
