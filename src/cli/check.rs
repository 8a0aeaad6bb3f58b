//! `check`: what would fail or mislead on the cluster.

use super::Outcome;
use super::options::{Access, EntryOption, Format, Global, StackOptions};
use crate::config::EngineKind;
use crate::diagnostic::{Result, Severity};
use crate::diff::Baseline;
use crate::{check, output};

/// Find what would fail or mislead on the cluster
#[derive(clap::Args)]
#[command(after_help = "Formats: text, json, github, sarif

Examples:
  stackbridge check                                    Every environment
  stackbridge check --stack stacks/dev --engine flux   With no configuration
  stackbridge check --entry clusters/prod              Hand-written Flux or Argo CD objects
  stackbridge check --base origin/main                 Only what this branch brings in
  stackbridge check --format github --fail-on warning  In a GitHub workflow

To silence a finding, list it as `{id: ID}` under `check.ignore` in stackbridge.yaml.")]
pub struct Args {
    /// The environments [default: all]
    #[arg(value_name = "ENV")]
    environments: Vec<String>,
    #[command(flatten)]
    stack: StackOptions,
    /// The engine to check the stack for
    #[arg(long, value_enum, requires = "stack")]
    engine: Option<EngineKind>,
    #[command(flatten)]
    entry: EntryOption,
    /// First add each missing `dependsOn` to the hand-written Kustomization that needs it
    #[arg(long)]
    fix: bool,
    /// Report only the findings that are new since HEAD left this branch, tag or commit
    #[arg(long, value_name = "REF")]
    base: Option<String>,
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
    let format = global.format(&[Format::Github, Format::Sarif])?;
    if args.fix {
        let (workspace, _turn) = global.workspace_for(Access::Write)?;
        let workspace = args.entry.apply(workspace)?;
        let environments = args.stack.environments(&workspace, &args.environments, args.engine)?;
        let fixes = check::fixes(&workspace, &environments)?;
        workspace.write(&fixes.edits)?;
        output::check::print_fixes(fixes);
    }
    let workspace = args.entry.apply(global.workspace()?)?;
    let environments = args.stack.environments(&workspace, &args.environments, args.engine)?;
    let base = args.base.as_deref().map(|revision| {
        Baseline::find(&workspace, Some(revision))?.before(args.stack.stack.is_some())
    });
    let checked = check::run(&workspace, &environments, base.transpose()?.as_ref())?;
    workspace.check_reads()?;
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
