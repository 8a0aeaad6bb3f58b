//! Runs the rules over each environment.

use super::{Finding, Report, Reported, Subject, earlier, schemas};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, Severity, Source};
use crate::k8s::{Kinds, Object};
use crate::workspace::{ChartDepth, Workspace};
use crate::{generate, yaml};

/// What `check` found.
#[derive(Default)]
pub struct Checked<'a> {
    /// How many environments were asked for.
    pub asked: usize,
    pub findings: Vec<Reported>,
    /// How many findings `check.ignore` hides.
    pub silenced: usize,
    /// How many the base has too, if one is given.
    pub earlier: Option<usize>,
    /// The environments that could not be rendered, each with the error.
    pub unchecked: Vec<(&'a str, Diagnostic)>,
    /// The units that the kustomize program rendered, each with the reason.
    pub fallbacks: Vec<(String, String)>,
    /// What to know about the result.
    pub remarks: Vec<Diagnostic>,
}

/// Checks each environment. One that cannot be rendered does not stop the others. With a `base`, the
/// findings that it has too are left out.
pub fn run<'a>(
    workspace: &Workspace,
    environments: &'a [Environment],
    base: Option<&Workspace>,
) -> Result<Checked<'a>> {
    let mut report = Report::new(&workspace.config)?;
    let schemas = schemas::configured(&workspace.config, &**workspace.tree())?;
    let mut checked =
        Checked { asked: environments.len(), earlier: base.map(|_| 0), ..Checked::default() };
    for environment in environments {
        let mut found = match findings(workspace, environment, &schemas, &mut checked.fallbacks) {
            Ok(found) => found,
            Err(error) => {
                checked.unchecked.push((&environment.name, error));
                continue;
            }
        };
        if let Some(base) = base.filter(|_| !found.is_empty()) {
            let all = found.len();
            match at_base(base, environment, &schemas) {
                Ok(earlier) => found = earlier::subtract(found, &earlier),
                Err(error) => checked.remarks.push(no_baseline(environment, &error)),
            }
            checked.earlier = checked.earlier.map(|count| count + all - found.len());
        }
        report.add(environment, found);
    }
    Ok(Checked { silenced: report.silenced, findings: report.into_findings(), ..checked })
}

/// Checks an environment as the base has it, if it does. Today's `schemas` judge both sides, so that
/// adding some blames no old fault on the change.
fn at_base(
    base: &Workspace,
    today: &Environment,
    schemas: &Kinds,
) -> Result<Vec<(&'static str, Finding)>> {
    let environment = match today.is_configured() && !base.has_given_entries {
        true => base.config.environment(&today.name).ok(),
        false => Some(today).filter(|_| base.tree().item(&today.stack).is_some()),
    };
    environment.map_or(Ok(Vec::new()), |it| findings(base, it, schemas, &mut Vec::new()))
}

fn no_baseline(environment: &Environment, error: &Diagnostic) -> Diagnostic {
    let message =
        format!("`{}` cannot be rendered at the base, so all its findings count", environment.name);
    Diagnostic::new(Severity::Note, message).note(error.to_string())
}

fn findings(
    workspace: &Workspace,
    environment: &Environment,
    schemas: &Kinds,
    fallbacks: &mut Vec<(String, String)>,
) -> Result<Vec<(&'static str, Finding)>> {
    let resolved = workspace.resolve_all(environment, ChartDepth::Releases)?;
    for unit in &resolved.units {
        fallbacks.extend(unit.fallback.iter().map(|reason| (unit.name.clone(), reason.clone())));
    }
    let repository = workspace.repository();
    Ok(super::findings(&Subject {
        config: &workspace.config,
        environment: &resolved.environment,
        tree: &**workspace.renderer_of(environment)?.tree(),
        context: workspace.context(&resolved.environment, repository.as_deref()),
        units: &resolved.units,
        kinds: &resolved.kinds,
        schemas,
        // `generate` says why, if they cannot be written.
        generated: &generated_objects(workspace, environment).unwrap_or_default(),
        graph: &resolved.graph,
        unmatched: &resolved.unmatched,
        unknown: &resolved.unknown,
        unwritten: &resolved.unwritten,
        differences: &[resolved.differences, resolved.missing_overlays].concat(),
    }))
}

/// Writes the engine's own objects in memory, if `set` has put the user's fields into them.
fn generated_objects(workspace: &Workspace, environment: &Environment) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    if environment.engine.reads_git() && !environment.is_entry() && environment.sets_fields() {
        let (resolved, repository) = (workspace.resolve(environment)?, workspace.repository());
        let context = workspace.context(environment, repository.as_deref());
        let output =
            generate::write(workspace, context, &resolved.units, &resolved.graph, &resolved.kinds)?;
        for (name, text) in output.files {
            let documents = yaml::parse(&Source::new(name, text))?;
            objects.extend(documents.into_iter().map(|node| Object::new(node, None)));
        }
    }
    Ok(objects)
}
