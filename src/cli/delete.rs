//! `delete`: removes what `apply` installed, in reverse order.

use std::path::PathBuf;

use super::Outcome;
use super::options::Global;
use super::session::ClusterOptions;
use crate::apply::Deletion;
use crate::diagnostic::Result;

/// Remove what `apply` installed, in reverse order
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge delete dev                     Show the plan, then ask. What may hold data stays
  stackbridge delete dev --purge --yes       Namespaces, CRDs and volumes too
  stackbridge delete --stack example --yes   What `apply --stack example` installed")]
pub struct Args {
    /// The environment, which need not be configured any more
    #[arg(value_name = "ENV", required_unless_present = "stack")]
    environment: Option<String>,
    /// The folder that was given to `apply --stack`
    #[arg(long, value_name = "DIR", conflicts_with = "environment")]
    stack: Option<PathBuf>,
    /// Also delete what `onRemoval: orphan` keeps, data included
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let workspace = global.workspace()?;
    let given = args.environment.clone().unwrap_or_default();
    let (label, environment) = match &args.stack {
        Some(stack) => {
            let environment = workspace.ad_hoc(&workspace.path(stack)?, None)?;
            (environment.stack.as_str().to_owned(), Ok(environment))
        }
        None => (given.clone(), workspace.config.environment(&given).cloned()),
    };
    let deletion = Deletion { environment, label, purge: args.purge };
    let known = deletion.environment.as_ref().ok();
    known.map_or(Ok(()), |environment| environment.require_stack("`delete`"))?;
    let target =
        args.cluster.connect(&workspace, known.map_or(&given, |known| &known.name), known)?;
    args.cluster.execute(&target, &deletion.plan(&target)?, format)
}
