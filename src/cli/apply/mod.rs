//! `apply`: installs an environment in order, with no engine.

mod plan_text;
mod progress;
mod report;
pub(super) mod session;

use super::Outcome;
use super::options::{Global, StackOptions};
use crate::apply::{Desired, Plan};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::output::print;
use crate::workspace::{Resolved, Workspace};
use crate::{engine, generate, yaml};
use session::ClusterOptions;

/// Install an environment in order, with no engine
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge apply dev                     Show the context and the plan, then ask
  stackbridge apply --stack example --yes   With no configuration and no question
  stackbridge apply prod --dry-run          Have the API server check the plan
  stackbridge apply prod --bootstrap        Install just enough for the engine to take over")]
pub struct Args {
    /// The environment
    #[arg(value_name = "ENV")]
    environment: Option<String>,
    #[command(flatten)]
    stack: StackOptions,
    /// Install only the `once` units, what they need, and the engine's root object
    #[arg(long, conflicts_with = "stack")]
    bootstrap: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let workspace = global.workspace()?;
    let environment = args.stack.environment(&workspace, args.environment.as_ref())?;
    let root = args.bootstrap.then(|| root_objects(&workspace, &environment)).transpose()?;
    let units = desired(&workspace, &environment, global, args.bootstrap)?;
    let validate = args.cluster.dry_run;
    args.cluster.run(&workspace, &environment.name, Some(&environment), format, |site| match root {
        Some(root) => Plan::bootstrap(site, Desired::bootstrap(units, root), validate),
        None => Plan::apply(site, units, validate),
    })
}

/// Wave by wave.
fn desired(
    workspace: &Workspace,
    environment: &Environment,
    global: &Global,
    bootstrap: bool,
) -> Result<Vec<Desired>> {
    let Resolved { units, graph, differences, .. } = workspace.resolve(environment)?;
    Diagnostic::fail_on(differences)?;
    print::diagnostics(graph.notices().into_iter().chain(workspace.notices()));
    let flux = &environment.settings.flux;
    if environment.engine == EngineKind::Flux
        && flux.substitute.len() + flux.substitute_from.len() > 0
    {
        let warning = Diagnostic::warning("`apply` does not substitute Flux's variables");
        print::diagnostics([warning.note("each `${name}` reaches the cluster as it is written")]);
    }
    let desired = |at: usize| {
        let unit = &units[at];
        global.explain_fallback(&unit.name, unit.fallback.as_deref());
        Desired::of(unit, graph.needs(at).iter().map(|&other| units[other].name.clone()).collect())
    };
    let chosen = match bootstrap {
        false => graph.waves().concat(),
        // The root belongs on the engine's cluster, and no unit does.
        true if environment.deploys_remotely() => Vec::new(),
        true => engine::bootstrap_units(&units, &graph),
    };
    Ok(chosen.into_iter().map(desired).collect())
}

/// What `generate` wrote to be applied by hand.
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
        let object =
            |node: yaml::Node| Object { origin: Some(source.locate(node.span.bytes())), node };
        objects.extend(yaml::parse(&source)?.into_iter().map(object));
    }
    Ok(objects)
}
