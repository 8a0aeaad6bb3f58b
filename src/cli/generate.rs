//! `generate`: writes each environment's objects, or shows what is stale.

use std::path::PathBuf;

use serde::Serialize;

use super::Outcome;
use super::options::{Format, Global, StackOptions};
use super::switch::{self, StepReport};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, without_credentials};
use crate::generate::{self, Plan, Request};
use crate::output::file_diff;
use crate::output::print::{self, count};
use crate::tree::{self, RepoPath};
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
    /// Go on although a unit or an environment goes away in a manner that looks like a rename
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
    let workspace = global.workspace()?;
    let plan = generate::plan(&workspace, &request(args, &workspace)?)?;
    print::diagnostics(plan.warnings.iter().cloned());
    for (unit, reason) in plan.environments.iter().flat_map(|one| &one.fallbacks) {
        global.explain_fallback(unit, Some(reason));
    }
    let report = (format == Format::Json).then(|| Report::of(&workspace, &plan, args.check));
    if !args.check {
        tree::write_edits(&workspace.root, &plan.edits)?;
    }
    match report {
        Some(report) => print::json(&report)?,
        None if args.check => print::styled(&file_diff::of(&**workspace.tree(), &plan.edits))?,
        None => summarise(&workspace, &plan),
    }
    super::leave_to_exit(workspace);
    if !args.check {
        return Ok(Outcome::Fine);
    }
    if plan.edits.is_empty() {
        print::say("The generated files are up to date.");
        return Ok(Outcome::Fine);
    }
    print::say(&format!("Stale: {}. Run `stackbridge generate`.", count(plan.edits.len(), "file")));
    Ok(Outcome::Found)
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
    request.allow_removal = args.allow_removal;
    Ok(request)
}

pub fn summarise(workspace: &Workspace, plan: &Plan) {
    for one in &plan.environments {
        let (units, waves) = (count(one.units, "unit"), count(one.waves, "wave"));
        print::say(&format!("{}: {units} in {waves}, {} in {}", one.name, one.engine, one.output));
    }
    let written = plan.edits.values().flatten().count();
    print::say(&match (written, plan.edits.len() - written) {
        (0, 0) => "Nothing changed.".to_owned(),
        (_, 0) => format!("Wrote {}.", count(written, "file")),
        (_, removed) => format!("Wrote {} and removed {removed}.", count(written, "file")),
    });
    let place = if workspace.current.is_root() { "" } else { ", from the repository's root" };
    for one in &plan.environments {
        one.handover.iter().for_each(|progress| switch::explain(workspace, &one.name, progress));
    }
    for one in plan.environments.iter().filter(|one| !one.connect.is_empty()) {
        print::say(&format!(
            "\nTo connect {}'s cluster, commit, push and run once{place}:",
            one.name
        ));
        one.connect.iter().for_each(|command| print::say(&format!("  {command}")));
        one.advice.iter().for_each(|advice| print::say(advice));
    }
}

#[derive(Serialize)]
struct Report<'a> {
    /// False under `--check`.
    written: bool,
    environments: Vec<EnvironmentReport<'a>>,
    files: Vec<FileReport<'a>>,
}

#[derive(Serialize)]
struct EnvironmentReport<'a> {
    name: &'a str,
    engine: EngineKind,
    output: &'a RepoPath,
    units: usize,
    waves: usize,
    connect: &'a [String],
    advice: &'a [String],
    handover: Option<StepReport<'a>>,
}

#[derive(Serialize)]
struct FileReport<'a> {
    path: &'a RepoPath,
    change: &'static str,
}

impl<'a> Report<'a> {
    fn of(workspace: &Workspace, plan: &'a Plan, is_check: bool) -> Self {
        let environments = plan.environments.iter().map(|one| EnvironmentReport {
            name: &one.name,
            engine: one.engine,
            output: &one.output,
            units: one.units,
            waves: one.waves,
            connect: &one.connect,
            advice: &one.advice,
            handover: one.handover.as_ref().map(StepReport::of),
        });
        let files = plan.edits.iter().map(|(path, content)| FileReport {
            path,
            change: match (workspace.tree().item(path), content) {
                (_, None) => "removed",
                (None, _) => "added",
                _ => "changed",
            },
        });
        let (environments, files) = (environments.collect(), files.collect());
        Self { written: !is_check, environments, files }
    }
}
