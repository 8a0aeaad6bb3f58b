//! One environment's files: its overlays or hydrated YAML, and its engine's objects.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::Summary;
use crate::config::{Environment, SourceKind};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{self, Deployment};
use crate::handover::Homes;
use crate::kustomize::Inputs;
use crate::lock::LockedEnvironment;
use crate::stack::{self, Origin, Unit};
use crate::tree::{Files, RepoPath};
use crate::workspace::{Resolved, Workspace};

/// An environment as it is when no handover is under way.
pub struct Planned {
    pub summary: Summary,
    pub locked: LockedEnvironment,
    pub warnings: Vec<Diagnostic>,
    /// By their path in the environment's folder, with no header yet.
    pub texts: BTreeMap<String, String>,
    pub overlays: Files,
    pub homes: Homes,
}

pub fn plan(
    workspace: &Workspace,
    environment: &Environment,
    repository: Option<&str>,
) -> Result<Planned> {
    let Resolved { mut units, kinds, graph, differences, missing_overlays, .. } =
        workspace.resolve(environment)?;
    Diagnostic::fail_on(differences.into_iter().chain(missing_overlays))?;
    check_object_names(environment, &units)?;

    let (mut texts, mut overlays) = (BTreeMap::new(), Files::new());
    if environment.builds_kustomizations() {
        overlays = overlays_of(workspace, environment, &units)?;
    } else {
        let read = |unit: &'_ Unit| unit.inputs.files.union(&unit.originals).cloned().collect();
        refuse_ignored(workspace, &units, read)?;
    }
    if environment.engine.reads_git() && environment.settings.source == SourceKind::Rendered {
        texts = hydrate(environment, &mut units)?;
    }

    let branch = &workspace.config.settings.branch;
    let templates = &super::templates::read(workspace, environment)?;
    let output = engine::write(&Deployment {
        environment,
        repository,
        branch,
        units: &units,
        graph: &graph,
        kinds: &kinds,
        templates,
    })?;
    texts.extend(output.files);

    let fallback = |unit: &Unit| Some((unit.name.clone(), unit.fallback.clone()?));
    let summary = Summary {
        name: environment.name.clone(),
        engine: environment.engine,
        output: environment.output.clone(),
        units: units.len(),
        waves: graph.waves().len(),
        connect: output.connect,
        advice: output.advice,
        handover: None,
        fallbacks: units.iter().filter_map(fallback).collect(),
    };
    let warnings = graph.notices().into_iter().chain(output.warnings).collect();
    let (locked, homes) = (locked(environment, &units), Homes::of(&units, &kinds));
    // Freeing a large stack takes long enough to be worth another thread.
    rayon::spawn(move || drop((units, graph)));
    Ok(Planned { summary, locked, warnings, texts, overlays, homes })
}

fn locked(environment: &Environment, units: &[Unit]) -> LockedEnvironment {
    let name_prefix = environment.name_prefix();
    let is_named = |unit: &&Unit| unit.object_name != stack::object_name(&name_prefix, &unit.name);
    let named = units.iter().filter(is_named);
    let sorted = |unit: &Unit| unit.lock_keys.iter().cloned().collect();
    LockedEnvironment {
        engine: environment.engine,
        stack: environment.stack.clone(),
        output: environment.output.clone(),
        namespace: environment.engine_namespace().map(str::to_owned),
        root_name: environment.root_name().to_owned(),
        units: units.iter().map(|unit| (unit.name.clone(), sorted(unit))).collect(),
        object_names: named.map(|unit| (unit.name.clone(), unit.object_name.clone())).collect(),
        name_prefix,
        fleet: environment.fleet(),
        handover: None,
    }
}

fn check_object_names(environment: &Environment, units: &[Unit]) -> Result<()> {
    let mut names = BTreeSet::from([environment.root_name()]);
    let repeated = units.iter().filter(|unit| !names.insert(&unit.object_name));
    Diagnostic::fail_on(repeated.map(|unit| {
        Diagnostic::error(format!("two objects would be named `{}`", unit.object_name))
            .at(environment.location.clone())
            .fix(format!("give the unit `{}` another `objectName`", unit.name))
    }))
}

/// The overlays always come from the working tree, so that the next tag holds the ones it needs.
fn overlays_of(workspace: &Workspace, environment: &Environment, units: &[Unit]) -> Result<Files> {
    let mut rendered = Vec::new();
    let mut units = units;
    if units.iter().any(|unit| unit.origin != Origin::default()) {
        let is_here = environment.settings.manifests.is_none()
            && workspace.tree().item(&environment.stack).is_some();
        if is_here {
            let layout = workspace.layout_in(&**workspace.tree(), environment)?;
            let slots: Vec<_> = layout.units.iter().filter(|s| s.plain_folder.is_none()).collect();
            rendered =
                Diagnostic::collect(stack::render_units(&layout, &workspace.renderer, &slots)?)?;
            rendered.retain(|unit| !unit.objects.is_empty());
        }
        units = &rendered;
    }
    refuse_ignored(workspace, units, |unit| unit.originals.clone())?;
    Ok(units.iter().flat_map(|unit| unit.overlay.clone()).collect())
}

/// A file that git ignores is a deploy-time secret, which must not be written into the repository.
fn refuse_ignored(
    workspace: &Workspace,
    units: &[Unit],
    written_out: impl Fn(&Unit) -> BTreeSet<RepoPath>,
) -> Result<()> {
    let Some(repo) = &workspace.repo else { return Ok(()) };
    let mut errors = Vec::new();
    for unit in units.iter().filter(|unit| unit.origin == Origin::default()) {
        let mut files = written_out(unit);
        files.retain(|path| !unit.overlay.contains_key(path));
        // A link that git tracks may lead to a file that it ignores.
        let real = |path: &RepoPath| Some(workspace.tree().resolve(path).ok()??.0);
        let targets: Vec<_> = unit.originals.iter().filter_map(real).collect();
        files.extend(targets);
        errors.extend(files.iter().filter(|path| repo.ignores(path)).map(|path| {
            Diagnostic::error(format!("`{path}` is ignored by git, and would be written out"))
                .at(unit.location.clone())
                .note(format!("the generated files of the unit `{}` would hold its content", unit.name))
                .fix("keep the secret outside the stack, or deploy with `stackbridge apply`, which writes no file")
        }));
    }
    Diagnostic::fail_on(errors)
}

/// Writes each unit out as a file per object, and points the unit at that folder.
fn hydrate(environment: &Environment, units: &mut [Unit]) -> Result<BTreeMap<String, String>> {
    let folders = units.par_iter_mut().map(|unit| {
        let folder = format!("rendered/{}", unit.name);
        unit.path = environment.output.child(&folder);
        (unit.origin, unit.inputs) = (Origin::default(), Inputs::default());
        let files = engine::rendered::folder(&unit.objects)?.into_iter();
        Ok(files.map(|(name, text)| (format!("{folder}/{name}"), text)).collect::<Vec<_>>())
    });
    Ok(folders.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
