//! One environment's files: its overlays or hydrated YAML, and its engine's objects.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::Summary;
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{self, Context, Deployment, Output, rendered};
use crate::git::submodules;
use crate::graph::Graph;
use crate::k8s::Kinds;
use crate::lock::LockedEnvironment;
use crate::lock::charts::ChartMoves;
use crate::model::{Origin, Unit};
use crate::tree::{Files, RepoPath};
use crate::workspace::{Resolved, Workspace, lock_entry};

/// An environment as it is when no handover is under way.
pub struct Planned {
    pub summary: Summary,
    pub entry: LockedEnvironment,
    pub warnings: Vec<Diagnostic>,
    /// By their path in the environment's folder, with no header yet.
    pub texts: BTreeMap<String, String>,
    pub overlays: Files,
    pub units: Vec<Unit>,
    pub kinds: Kinds,
    /// The releases that change their controller, if that has been looked at.
    pub charts: Option<ChartMoves>,
}

/// Lists what keeps the units from being written.
pub fn faults(resolved: &Resolved) -> impl Iterator<Item = Diagnostic> {
    let Resolved { units, differences, missing_overlays, uninspected, .. } = resolved;
    let own = units.iter().flat_map(|unit| unit.uncarried.iter().chain(&unit.unprotected));
    differences.iter().chain(missing_overlays).chain(own).chain(uninspected).cloned()
}

/// Has the environment's engine write its units.
pub fn plan(
    workspace: &Workspace,
    resolved: Resolved,
    repository: Option<&str>,
) -> Result<Planned> {
    Diagnostic::fail_on(faults(&resolved))?;
    let Resolved { environment, units, kinds, graph, .. } = resolved;
    let (environment, context) = (&environment, workspace.context(&environment, repository));
    check_object_names(environment, &units)?;

    let mut overlays = Files::new();
    if environment.builds_kustomizations() {
        overlays = overlays_of(workspace, environment, &units)?;
    }
    let is_written_out = |unit: &&Unit| unit.is_rendered || !environment.builds_kustomizations();
    let written_out = units.iter().filter(is_written_out);
    refuse_ignored(workspace, written_out, |unit| &unit.inputs.files | &unit.originals)?;
    let mut texts = hydrate(units.iter().filter(|unit| context.is_rendered(unit)).collect())?;
    let output = write(workspace, context, &units, &graph, &kinds)?;
    texts.extend(output.files);

    let fallbacks = units.iter().filter_map(|u| Some((u.name.clone(), u.fallback.clone()?)));
    let summary = Summary {
        name: environment.name.clone(),
        engine: environment.engine,
        output: environment.output.clone(),
        units: units.len(),
        waves: graph.waves().len(),
        connect: output.connect,
        handover: None,
        fallbacks: fallbacks.collect(),
    };
    let failures = units.iter().filter_map(Unit::failure);
    let failures = failures.map(|error| error.clone().with_severity(Severity::Warning));
    let warnings = graph.notices().into_iter().chain(output.warnings).chain(failures).collect();
    let entry = lock_entry(environment, &units);
    Ok(Planned { summary, entry, warnings, texts, overlays, units, kinds, charts: None })
}

/// Returns the engine's own files for these units.
#[tracing::instrument(skip_all)]
pub fn write(
    workspace: &Workspace,
    context: Context,
    units: &[Unit],
    graph: &Graph,
    kinds: &Kinds,
) -> Result<Output> {
    let environment = context.environment;
    let submodules = &submodules(&**workspace.renderer_of(environment)?.tree());
    let templates = &super::templates::read(workspace, environment)?;
    engine::of(environment.engine).write(&Deployment {
        context,
        units,
        graph,
        kinds,
        submodules,
        templates,
    })
}

fn check_object_names(environment: &Environment, units: &[Unit]) -> Result<()> {
    let namespace = environment.engine_namespace().unwrap_or_default();
    let root = (!environment.is_rootless()).then_some((namespace, environment.root_name()));
    let mut names = BTreeSet::from_iter(root);
    let repeated = units.iter().filter(|unit| {
        let own =
            environment.engine_namespace().map(|_| environment.object_namespace(&unit.settings));
        !names.insert((own.unwrap_or_default(), &unit.object_name))
    });
    Diagnostic::fail_on(repeated.map(|unit| {
        Diagnostic::error(format!("two objects would be named `{}`", unit.object_name))
            .at(environment.location.clone())
            .fix(format!(
                "give the unit `{}` another `objectName`, or the environment another `rootName`",
                unit.name
            ))
    }))
}

/// Returns the overlays. They always come from the working tree, so that the next tag holds the ones
/// it needs.
fn overlays_of(workspace: &Workspace, environment: &Environment, units: &[Unit]) -> Result<Files> {
    let mut rendered = Vec::new();
    let mut units = units;
    if units.iter().any(|unit| unit.origin != Origin::default()) {
        let is_here = environment.settings.manifests.is_none()
            && workspace.tree().item(&environment.stack).is_some();
        if is_here {
            let here = Environment { revision: None, ..environment.clone() };
            let view = workspace.view(&here)?;
            let wrapped = view.layout.units.iter().filter(|slot| slot.plain_folder.is_none());
            let wrapped: BTreeSet<&str> = wrapped.map(|slot| slot.name.as_str()).collect();
            rendered = view.split(|name| wrapped.contains(name))?.whole()?.units;
            rendered.retain(|unit| !unit.objects.is_empty());
        }
        units = &rendered;
    }
    refuse_ignored(workspace, units, |unit| unit.originals.clone())?;
    Ok(units.iter().flat_map(|unit| unit.overlay.clone()).collect())
}

/// Fails if a file that git ignores would be written out: it is a secret for deploy time.
fn refuse_ignored<'a>(
    workspace: &Workspace,
    units: impl IntoIterator<Item = &'a Unit>,
    written_out: impl Fn(&Unit) -> BTreeSet<RepoPath>,
) -> Result<()> {
    let Some(repo) = &workspace.repo else { return Ok(()) };
    let mut errors = Vec::new();
    for unit in units.into_iter().filter(|unit| unit.origin == Origin::default()) {
        let mut files = written_out(unit);
        files.retain(|path| !unit.overlay.contains_key(path));
        // A link that git tracks may lead to a file that it ignores.
        let targets =
            unit.originals.iter().filter_map(|path| workspace.tree().resolve(path).ok()?);
        files.extend(targets.map(|(real, _)| real));
        errors.extend(files.iter().filter(|path| repo.ignores(path)).map(|path| {
            Diagnostic::error(format!("`{path}` is ignored by git, and would be written out"))
                .at(unit.location.clone())
                .note(format!("the generated files of the unit `{}` would hold its content", unit.name))
                .fix("keep the secret outside the stack, or deploy with `stackbridge apply`, which writes no file")
        }));
    }
    Diagnostic::fail_on(errors)
}

/// Writes each unit out as a file per object.
fn hydrate(units: Vec<&Unit>) -> Result<BTreeMap<String, String>> {
    let folders = units.par_iter().map(|unit| {
        let (folder, files) = (rendered::folder_name(unit), rendered::folder(unit.built())?);
        Ok(files.into_iter().map(move |(name, text)| (format!("{folder}/{name}"), text)))
    });
    Ok(folders.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
