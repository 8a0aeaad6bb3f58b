//! Works out what an environment installs, before any cluster is contacted.

use super::Desired;
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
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
    pub(super) units: Vec<Desired>,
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
    let Resolved { units, graph, differences, .. } = workspace.resolve(environment)?;
    Diagnostic::fail_on(differences)?;
    let chosen = match scope {
        InstallScope::Everything => graph.waves().concat(),
        // The root belongs on the engine's cluster, and no unit does.
        InstallScope::Bootstrap if environment.deploys_remotely() => Vec::new(),
        InstallScope::Bootstrap => engine::bootstrap_units(&units, &graph),
    };
    let (mut desired, mut fallbacks) = (Vec::new(), Vec::new());
    for index in chosen {
        let unit = &units[index];
        let needs = graph.needs(index).iter().map(|&other| units[other].name.clone());
        desired.push(Desired::of(unit, needs.collect()));
        fallbacks.extend(unit.fallback.iter().map(|reason| (unit.name.clone(), reason.clone())));
    }
    if let Some(root) = root {
        desired = Desired::bootstrap(desired, root);
    }
    let notices = [graph.notices(), workspace.notices()].concat();
    let unsupported = substitution_warning(environment);
    Ok(Installation { units: desired, scope, notices, unsupported, fallbacks })
}

fn substitution_warning(environment: &Environment) -> Option<Diagnostic> {
    let flux = &environment.settings.flux;
    let has_variables = !flux.substitute.is_empty() || !flux.substitute_from.is_empty();
    (environment.engine == EngineKind::Flux && has_variables).then(|| {
        Diagnostic::warning("`apply` does not substitute Flux's variables")
            .note("each `${name}` reaches the cluster as it is written")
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
            objects.push(Object { origin: Some(source.locate(node.span.bytes())), node });
        }
    }
    Ok(objects)
}
