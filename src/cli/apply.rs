//! `apply`: installs an environment in order, with no engine.

use super::Outcome;
use super::options::{Global, StackOptions};
use super::session::ClusterOptions;
use crate::apply::{self, InstallScope, Plan, Validation};
use crate::diagnostic::Result;
use crate::output::print;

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
    let scope = if args.bootstrap { InstallScope::Bootstrap } else { InstallScope::Everything };
    let installation = apply::prepare(&workspace, &environment, scope)?;
    print::diagnostics(installation.notices.clone());
    print::diagnostics(installation.unsupported.clone());
    for (unit, reason) in &installation.fallbacks {
        global.explain_fallback(unit, Some(reason));
    }
    let site = args.cluster.connect(&workspace, &environment.name, Some(&environment))?;
    let validation = if args.cluster.dry_run { Validation::All } else { Validation::Existing };
    args.cluster.execute(&site, &Plan::apply(&site, installation, validation)?, format)
}
