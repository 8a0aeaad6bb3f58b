//! Runs the rules over each environment.

use super::{Report, Reported, Subject};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::workspace::{ChartDepth, Workspace};

/// What `check` found.
#[derive(Default)]
pub struct Checked<'a> {
    /// How many environments were asked for.
    pub asked: usize,
    pub findings: Vec<Reported>,
    /// How many findings `check.ignore` hides.
    pub silenced: usize,
    /// The environments that could not be rendered, each with the error.
    pub unchecked: Vec<(&'a str, Diagnostic)>,
    /// The units that the kustomize program rendered, each with the reason.
    pub fallbacks: Vec<(String, String)>,
}

/// Checks each environment. One that cannot be rendered does not stop the others.
pub fn run<'a>(workspace: &Workspace, environments: &'a [Environment]) -> Result<Checked<'a>> {
    let mut report = Report::new(&workspace.config)?;
    let mut checked = Checked { asked: environments.len(), ..Checked::default() };
    for environment in environments {
        if let Err(error) = add(&mut report, workspace, environment, &mut checked.fallbacks) {
            checked.unchecked.push((&environment.name, error));
        }
    }
    Ok(Checked { silenced: report.silenced, findings: report.into_findings(), ..checked })
}

fn add(
    report: &mut Report,
    workspace: &Workspace,
    environment: &Environment,
    fallbacks: &mut Vec<(String, String)>,
) -> Result<()> {
    let resolved = workspace.resolve_all(environment, ChartDepth::Releases)?;
    for unit in &resolved.units {
        fallbacks.extend(unit.fallback.iter().map(|reason| (unit.name.clone(), reason.clone())));
    }
    report.add(&Subject {
        config: &workspace.config,
        environment: &resolved.environment,
        tree: &**workspace.renderer_of(environment)?.tree(),
        is_ignored: &|path| workspace.repo.as_ref().is_some_and(|repo| repo.ignores(path)),
        units: &resolved.units,
        kinds: &resolved.kinds,
        graph: &resolved.graph,
        unmatched: &resolved.unmatched,
        unknown: &resolved.unknown,
        unwritten: &resolved.unwritten,
        differences: &[resolved.differences, resolved.missing_overlays].concat(),
    });
    Ok(())
}
