//! `init`: writes a first configuration.

use std::path::PathBuf;

use super::Outcome;
use super::options::{Access, Format, Global};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, without_credentials};
use crate::init::sample::{self, Sample};
use crate::init::{self, CiSystem, Proposal, Wishes};
use crate::output::{self, init::Workflows};

/// Detect the layout and write stackbridge.yaml
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge init                                          Find the stacks, or start from nothing
  stackbridge init --stack example --engine argo-app-of-apps
  stackbridge init --workflows                              Add the CI workflows too
  stackbridge init --sample platform                        Write the tutorial's repository")]
pub struct Args {
    /// Use this stack in place of those that would be found. May be repeated
    #[arg(long, value_name = "DIR")]
    stack: Vec<PathBuf>,
    /// The engine of the environments that have no hand-written objects [default: flux]
    #[arg(long)]
    engine: Option<EngineKind>,
    /// The repository's URL [default: the remote `origin`]
    #[arg(long, value_name = "URL")]
    repo_url: Option<String>,
    /// Take no hand-written objects over: make each hand-wired cluster an `entry` environment
    #[arg(long)]
    keep_wiring: bool,
    /// Write CI workflows for review and for version bumps
    #[arg(long)]
    workflows: bool,
    /// The CI system that the workflows are for [default: that of the remote, or github]
    #[arg(long, value_enum, requires = "workflows", value_name = "SYSTEM")]
    ci: Option<CiSystem>,
    /// Write one of the manual's samples into an empty repository
    #[arg(long, value_enum, conflicts_with_all = ["stack", "engine", "repo_url", "keep_wiring", "workflows"])]
    sample: Option<Sample>,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let (workspace, _turn) = global.workspace_for(Access::Write)?;
    if let Some(sample) = args.sample {
        let proposal =
            Proposal { files: sample::files(&workspace, sample)?, ..Proposal::default() };
        workspace.write(&proposal.files)?;
        match format {
            Format::Json => output::print::json(&output::init::json(&proposal))?,
            _ => output::print::say(&format!("Wrote the sample's {} files.", proposal.files.len())),
        }
        return Ok(Outcome::Fine);
    }
    let mut proposal = match &workspace.config.source {
        None => {
            let stacks =
                args.stack.iter().map(|stack| workspace.path(stack)).collect::<Result<_>>()?;
            let repository = args.repo_url.as_deref().map(without_credentials);
            init::propose(
                &workspace,
                &Wishes { stacks, engine: args.engine, repository, keeps_wiring: args.keep_wiring },
            )?
        }
        Some(_) if args.workflows => Proposal::default(),
        Some(source) => {
            return Err(Diagnostic::error(format!("`{}` already exists", workspace.config.path))
                .at(source.locate(0..0))
                .fix("edit it, or delete it to start again; `init --workflows` adds only the workflows"));
        }
    };
    if args.workflows {
        let system = args.ci.unwrap_or_else(|| CiSystem::of(&workspace, args.repo_url.as_deref()));
        proposal.files.extend(init::workflows(&workspace, system));
    }
    workspace.write(&proposal.files)?;
    match format {
        Format::Json => output::print::json(&output::init::json(&proposal))?,
        _ if args.workflows => output::init::explain(&proposal, Workflows::Included),
        _ => output::init::explain(&proposal, Workflows::Omitted),
    }
    Ok(Outcome::Fine)
}
