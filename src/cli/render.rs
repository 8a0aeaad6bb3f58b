//! `render`: the YAML of an environment or of any kustomization.

use super::Outcome;
use super::options::{EntryOption, Global};
use crate::diagnostic::{Diagnostic, Result};
use crate::workspace::ChartDepth;
use crate::{output, render};

/// Print the YAML of an environment, or of any kustomization
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge render prod                    Every unit's objects, wave by wave
  stackbridge render prod --expand           With the objects of each HelmRelease's chart
  stackbridge render apps/web/overlays/dev   As `kustomize build` would")]
pub struct Args {
    /// An environment's name, or a folder. Write ./NAME for a folder named like an environment
    #[arg(value_name = "ENV|DIR", required_unless_present = "entry", conflicts_with = "entry")]
    target: Option<String>,
    #[command(flatten)]
    entry: EntryOption,
    /// Only this unit of the environment
    #[arg(long, value_name = "NAME")]
    unit: Option<String>,
    /// Also print what the chart of each HelmRelease makes
    #[arg(long)]
    expand: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let workspace = args.entry.apply(global.workspace()?)?;
    let given = workspace.config.environments.first().map(|environment| &environment.name);
    let target = args.target.as_ref().or(given).map_or("", String::as_str);
    let depth = if args.expand { ChartDepth::Releases } else { ChartDepth::Applied };
    let (objects, errors) = match workspace.config.environment(target) {
        Ok(environment) => {
            let resolved = global.resolve(&workspace, environment, depth)?;
            render::environment(resolved, args.unit.as_deref(), args.expand)?
        }
        Err(unknown) if args.unit.is_some() => return Err(unknown),
        Err(_) if args.expand => {
            let environment = render::folder_as_environment(&workspace, target)?;
            render::environment(global.resolve(&workspace, &environment, depth)?, None, true)?
        }
        Err(_) => {
            let built = render::folder(&workspace, target)?;
            output::print::diagnostics(workspace.notices());
            global.explain_fallback(target, built.fallback.as_deref());
            (built.objects, Vec::new())
        }
    };
    output::render::print(&objects, format)?;
    super::leave_to_exit((objects, workspace));
    Diagnostic::fail_on(errors).map(|()| Outcome::Fine)
}
