//! Expands an ApplicationSet into its Applications, offline, as its controller would.
//!
//! Generators yield sets of parameters, and each set fills in the template once. Paths in comments
//! are in argoproj/argo-cd 3.5, whose controller is taken to run with its default flags.

mod application;
mod clusters;
mod combine;
mod evaluate;
mod formats;
mod functions;
mod generators;
mod git;
mod glob;
mod limits;
mod names;
mod parameters;
mod patch;
mod selectors;
mod shape;
mod stop;
mod syntax;
mod templates;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::json::{items, text};
use crate::tree::Tree;
pub use clusters::RegisteredCluster;
use generators::Generators;
use stop::{Outcome, Stop};
use templates::Renderer;

/// What generators read besides the set.
pub struct GeneratorInputs<'a> {
    pub clusters: &'a [RegisteredCluster],
    /// Opens a repository by URL and revision. An error says why its files are not known.
    #[allow(clippy::type_complexity)]
    pub repository: &'a (dyn Fn(&str, &str) -> Result<Arc<dyn Tree>> + Sync),
}

/// What is known of a set's Applications.
#[derive(Default)]
pub struct Expansion {
    /// Whole Application objects, without owner references and status, sorted by name.
    pub applications: Vec<Json>,
    /// Whether a cluster generator took part, so that the result depends on the clusters being
    /// complete.
    pub reads_clusters: bool,
    /// Why there may be more Applications than these, in phrases such as "the generator `plugin`".
    /// A top-level generator that is unknown in any part yields no Applications.
    pub unknown: Vec<String>,
}

/// Expands a set. Fails where its controller would report an error, and at the [`limits`].
///
/// Whether an Application's project and destination exist is not checked.
pub fn expand(set: &Json, inputs: &GeneratorInputs) -> Result<Expansion> {
    let mut expansion = Expansion::default();
    let renderer = Renderer::new(&set["spec"])?;
    let generators = Generators::new(inputs, &renderer);
    for generator in items(&set["spec"]["generators"]) {
        match applications_of(generator, set, &generators, expansion.applications.len()) {
            Ok(applications) => expansion.applications.extend(applications),
            Err(Stop::Failed(error) | Stop::MissingKey(error)) => return Err(error),
            Err(Stop::Unknown(why)) if expansion.unknown.contains(&why) => {}
            Err(Stop::Unknown(why)) => expansion.unknown.push(why),
        }
    }
    expansion.reads_clusters = generators.reads_clusters.get();
    expansion.applications.sort_by(|a, b| name(a).cmp(name(b)));
    check_distinct(&expansion.applications)?;
    Ok(expansion)
}

/// Returns the Applications of one top-level generator, which come after `earlier` others. An entry
/// that names several kinds runs each (applicationset/generators/generator_spec_processor.go).
fn applications_of(
    generator: &Json,
    set: &Json,
    generators: &Generators,
    earlier: usize,
) -> Outcome<Vec<Json>> {
    let mut applications = Vec::new();
    for (kind, settings) in generators::kinds(generator) {
        let rows = generators.run(kind, settings, &generator["selector"], 0)?;
        limits::check_count(earlier + applications.len() + rows.len())?;
        let template = application::template(&settings["template"], &set["spec"]["template"])?;
        for row in rows {
            applications.push(application::build(set, &template, row, generators.renderer)?);
        }
    }
    Ok(applications)
}

fn name(application: &Json) -> &str {
    text(&application["metadata"]["name"])
}

/// Fails if two of the sorted Applications have one name
/// (applicationset/controllers/applicationset_controller.go).
fn check_distinct(applications: &[Json]) -> Result<()> {
    let Some(pair) = applications.windows(2).find(|pair| name(&pair[0]) == name(&pair[1])) else {
        return Ok(());
    };
    Err(Diagnostic::error(format!("the set makes two Applications named `{}`", name(&pair[0])))
        .note("Argo CD creates neither")
        .fix("put a parameter that tells them apart into `template.metadata.name`"))
}

/// Renders one Go template, in which a missing key is an error. What cannot be rendered here is a
/// warning, since the program that owns the template may have more functions and data.
pub fn render_go_template(template: &str, data: &Json) -> Result<String> {
    let mode = serde_json::json!({"goTemplate": true, "goTemplateOptions": ["missingkey=error"]});
    Renderer::new(&mode)?.text(template, &data.into()).map_err(|stop| {
        let why = match stop {
            Stop::Failed(error) | Stop::MissingKey(error) => error.message.clone(),
            Stop::Unknown(why) => why,
        };
        Diagnostic::warning(format!("a template is not rendered: {why}"))
    })
}
