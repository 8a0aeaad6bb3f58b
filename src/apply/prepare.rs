//! Works out what an environment installs, before any cluster is contacted.

use super::DesiredUnit;
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::model::Unit;
use crate::workspace::{Resolved, Workspace};
use crate::{engine, generate, yaml};

/// How much of an environment to install.
#[derive(Clone, Copy, PartialEq)]
pub enum InstallScope {
    /// Every unit. What the inventory holds beyond them is pruned.
    Everything,
    /// Just enough for the engine to take over. Nothing is removed.
    Bootstrap,
}

/// The units to install, and what to know before they are.
pub struct Installation {
    pub(super) units: Vec<DesiredUnit>,
    pub(super) scope: InstallScope,
    /// Warnings about the graph and the kustomize program.
    pub notices: Vec<Diagnostic>,
    /// A warning about what the engine would do and `apply` does not.
    pub unsupported: Option<Diagnostic>,
    /// The units that the kustomize program rendered, each with the reason.
    pub fallbacks: Vec<(String, String)>,
}

/// Renders the environment, and lists its units wave by wave.
pub fn prepare(
    workspace: &Workspace,
    environment: &Environment,
    scope: InstallScope,
) -> Result<Installation> {
    let root = (scope == InstallScope::Bootstrap).then(|| root_objects(workspace, environment));
    let root = root.transpose()?;
    let Resolved { units, graph, differences, .. } =
        workspace.resolve(&environment.without_engine())?;
    let chosen = match scope {
        InstallScope::Everything => graph.waves().concat(),
        // The root belongs on the engine's cluster, and no unit does.
        InstallScope::Bootstrap if environment.deploys_remotely() => Vec::new(),
        InstallScope::Bootstrap => engine::bootstrap_units(&units, &graph),
    };
    let uncarried = chosen.iter().filter_map(|&index| units[index].uncarried.clone());
    Diagnostic::fail_on(differences.into_iter().chain(uncarried))?;
    let (mut desired, mut fallbacks) = (Vec::new(), Vec::new());
    for index in chosen {
        let unit = &units[index];
        let needs = graph.needs(index).iter().map(|&other| units[other].name.clone());
        desired.push(DesiredUnit::of(unit, needs.collect()));
        fallbacks.extend(unit.fallback.iter().map(|reason| (unit.name.clone(), reason.clone())));
    }
    if let Some(root) = root {
        desired = DesiredUnit::bootstrap(desired, root);
    }
    let notices = [graph.notices(), workspace.notices()].concat();
    let unsupported = engine_edits_warning(workspace, environment, &units);
    Ok(Installation { units: desired, scope, notices, unsupported, fallbacks })
}

/// Warns that `apply` installs the stack as it is, if the environment's engine would edit it.
fn engine_edits_warning(
    workspace: &Workspace,
    environment: &Environment,
    units: &[Unit],
) -> Option<Diagnostic> {
    let context = workspace.context(environment, None);
    units.iter().find_map(|unit| {
        let edits = engine::of(environment.engine).declare(&context, unit).source.edits;
        if edits.substitution.is_some() {
            let warning = Diagnostic::warning("`apply` does not substitute Flux's variables");
            return Some(warning.note("each `${name}` reaches the cluster as it is written"));
        }
        let field = edits.kustomization.keys().next()?;
        let message = format!("`apply` leaves out the `{field}` that `set` gives `{}`", unit.name);
        Some(Diagnostic::warning(message).fix("move it into the app's overlay"))
    })
}

/// Reads what `generate` wrote to be applied by hand.
fn root_objects(workspace: &Workspace, environment: &Environment) -> Result<Vec<Object>> {
    let Environment { name, engine, .. } = environment;
    if environment.engine_namespace().is_none() {
        return Err(Diagnostic::error(format!("the engine `{engine}` has no root object"))
            .at(workspace.config.locate(&["environments", name, "engine"]))
            .fix("leave out `--bootstrap`: it is for Flux and Argo CD"));
    }
    if environment.is_rootless() {
        return Err(Diagnostic::error(format!(
            "hand-written objects apply `{name}`, so it has no root"
        ))
        .at(workspace.config.locate(&["environments", name, &engine.family(), "appliedFrom"]))
        .fix("bootstrap the cluster from that entry, as before"));
    }
    let request =
        generate::Request { environments: vec![environment.clone()], ..Default::default() };
    if let Some(stale) = generate::plan(workspace, &request)?.edits.keys().next() {
        return Err(Diagnostic::error(format!("`{stale}` is missing or stale"))
            .note("the engine will read the generated files from git")
            .fix(format!("run `stackbridge generate {name}`, then commit and push")));
    }
    let mut objects = Vec::new();
    for file in engine::BY_HAND_FILES {
        let Some(source) = workspace.tree().source(&environment.output.child(file))? else {
            continue;
        };
        for node in yaml::parse(&source)? {
            objects.push(Object::written(node, &source));
        }
    }
    Ok(objects)
}
