//! `generate`: writes each environment's objects, or shows what is stale.

use std::path::PathBuf;

use super::Outcome;
use super::options::{Access, Format, Global, StackOptions};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, without_credentials};
use crate::generate::{self, Request};
use crate::output::{self, print};
use crate::workspace::Workspace;

/// Write each environment's objects
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge generate                                    Every environment
  stackbridge generate prod --check                       Fail if prod's files are stale
  stackbridge generate --stack stacks/dev --engine flux   With no configuration")]
pub struct Args {
    /// The environments [default: all]
    #[arg(value_name = "ENV")]
    environments: Vec<String>,
    /// Write nothing: print what would change, and exit with 1 if anything would
    #[arg(long)]
    check: bool,
    /// Write the files although data may be lost, or a removal looks like a rename
    #[arg(long)]
    allow_removal: bool,
    #[command(flatten)]
    stack: StackOptions,
    /// The engine for --stack
    #[arg(long, requires = "stack")]
    engine: Option<EngineKind>,
    /// The repository's URL for --stack [default: the remote `origin`]
    #[arg(long, requires = "stack", value_name = "URL")]
    repo_url: Option<String>,
    /// The output folder for --stack [default: stacks/<engine>/<environment>]
    #[arg(long, requires = "stack", value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let access = if args.check { Access::Read } else { Access::Write };
    let (workspace, turn) = global.workspace_for(access)?;
    let mut request = request(args, &workspace)?;
    for entry in request.environments.extract_if(.., |environment| environment.is_entry()) {
        print::say(&format!(
            "{}: wired by hand in {}, so nothing is generated",
            entry.name, entry.stack
        ));
    }
    let plan = generate::plan(&workspace, &request)?;
    print::diagnostics(plan.warnings.iter().cloned());
    for (unit, reason) in plan.environments.iter().flat_map(|summary| &summary.fallbacks) {
        global.explain_fallback(unit, Some(reason));
    }
    let report =
        (format == Format::Json).then(|| output::generate::json(&workspace, &plan, !args.check));
    if !args.check {
        workspace.write(&plan.edits)?;
    }
    // A slow reader of the output must not hold up other runs.
    drop(turn);
    match report {
        Some(report) => print::json(&report)?,
        None if args.check => output::generate::print_diff(&workspace, &plan)?,
        None => output::generate::summarise(&workspace, &plan),
    }
    super::leave_to_exit(workspace);
    if args.check {
        output::generate::conclude_check(&plan);
    }
    Ok(Outcome::found_if(args.check && !plan.edits.is_empty()))
}

fn request(args: &Args, workspace: &Workspace) -> Result<Request> {
    if args.stack.stack.is_some() && args.engine.is_none() {
        return Err(Diagnostic::error("`--stack` needs an engine")
            .fix("add `--engine flux`, or another that `generate --help` lists"));
    }
    let is_everything = args.environments.is_empty() && args.stack.stack.is_none();
    let mut request = if is_everything && !workspace.lock.environments.is_empty() {
        Request::everything(workspace)
    } else {
        let environments = args.stack.environments(workspace, &args.environments, args.engine)?;
        Request { environments, is_everything, ..Request::default() }
    };
    if let (Some(out), Some(environment)) = (&args.out, request.environments.first_mut()) {
        environment.output = workspace.path(out)?;
    }
    request.repository = args.repo_url.as_deref().map(without_credentials);
    (request.allow_removal, request.is_check) = (args.allow_removal, args.check);
    Ok(request)
}
