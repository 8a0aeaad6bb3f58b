//! `check`: what would fail or mislead on the cluster.

use super::Outcome;
use super::options::{Format, Global, StackOptions};
use crate::config::EngineKind;
use crate::diagnostic::{Result, Severity};
use crate::{check, output};

/// Find what would fail or mislead on the cluster
#[derive(clap::Args)]
#[command(after_help = "Formats: text, json, github

Examples:
  stackbridge check                                    Every environment
  stackbridge check --stack stacks/dev --engine flux   With no configuration
  stackbridge check --format github --fail-on warning  In a GitHub workflow

To silence a finding, list its id under `check.ignore` in stackbridge.yaml.")]
pub struct Args {
    /// The environments [default: all]
    #[arg(value_name = "ENV")]
    environments: Vec<String>,
    #[command(flatten)]
    stack: StackOptions,
    /// The engine to check the stack for
    #[arg(long, value_enum, requires = "stack")]
    engine: Option<EngineKind>,
    /// Exit 1 on a finding that is at least this severe
    #[arg(long, value_enum, default_value_t, value_name = "SEVERITY")]
    fail_on: FailOn,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum FailOn {
    #[default]
    Error,
    Warning,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[Format::Github])?;
    let workspace = global.workspace()?;
    let environments = args.stack.environments(&workspace, &args.environments, args.engine)?;
    let checked = check::run(&workspace, &environments)?;
    for (unit, reason) in &checked.fallbacks {
        global.explain_fallback(unit, Some(reason));
    }
    output::check::print(&checked, workspace.notices(), format)?;
    if !checked.unchecked.is_empty() {
        return Ok(Outcome::Failed);
    }
    let limit = match args.fail_on {
        FailOn::Error => Severity::Error,
        FailOn::Warning => Severity::Warning,
    };
    Ok(Outcome::found_if(checked.findings.iter().any(|found| found.diagnostic.severity <= limit)))
}
