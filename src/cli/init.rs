//! `init`: writes a first configuration.

use std::path::PathBuf;

use serde::Serialize;

use super::Outcome;
use super::options::{Format, Global};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, DiagnosticJson, Result, without_credentials};
use crate::init::{self, Proposal, Wishes};
use crate::output::print;
use crate::tree::{self, RepoPath};

/// Detect the layout and write stackbridge.yaml
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge init                                          Find the stacks, or start from nothing
  stackbridge init --stack example --engine argo-app-of-apps
  stackbridge init --workflows                              Add the GitHub workflows too")]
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
    /// Write GitHub workflows for review and for version bumps
    #[arg(long)]
    workflows: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let workspace = global.workspace()?;
    let mut proposal = match &workspace.config.source {
        None => {
            let stacks =
                args.stack.iter().map(|stack| workspace.path(stack)).collect::<Result<_>>()?;
            let repository = args.repo_url.as_deref().map(without_credentials);
            init::propose(&workspace, &Wishes { stacks, engine: args.engine, repository })?
        }
        Some(_) if args.workflows => Proposal::default(),
        Some(source) => {
            return Err(Diagnostic::error(format!("`{}` already exists", workspace.config.path))
                .at(source.locate(0..0))
                .fix("edit it, or delete it to start again; `init --workflows` adds only the workflows"));
        }
    };
    if args.workflows {
        proposal.files.extend(init::workflows(&workspace));
    }
    tree::write_edits(&workspace.root, &proposal.files)?;
    match format {
        Format::Json => print::json(&Report::of(&proposal))?,
        _ => explain(&proposal, args.workflows),
    }
    Ok(Outcome::Fine)
}

fn explain(proposal: &Proposal, has_workflows: bool) {
    proposal.findings.iter().for_each(|finding| print::say(&print::report(finding, None)));
    proposal.files.keys().for_each(|path| print::say(&format!("Wrote {path}")));
    if proposal.files.is_empty() {
        print::say("The workflows exist already, and are left as they are.");
    }
    for one in &proposal.environments {
        print::say(&format!("  {}: {} with {}", one.name, one.stack, one.engine));
    }
    for one in &proposal.environments {
        if let Some(steps) = &one.takeover {
            print::say(&format!("\n{} takes over the hand-written objects in:", one.name));
            one.replaces.iter().for_each(|file| print::say(&format!("  {file}")));
            print::say(steps);
        }
    }
    if has_workflows && !proposal.files.is_empty() {
        print::say(
            "\nIn the workflows, replace YOUR_ORG with the owner of the stackbridge repository you use.",
        );
    }
    if proposal.environments.is_empty() {
        return;
    }
    print::say("\nNext:\n  stackbridge generate           write the objects");
    print::say("  stackbridge check              find what would fail on the cluster");
    if !has_workflows {
        print::say(
            "  stackbridge init --workflows   review pull requests and bump versions on GitHub",
        );
    }
}

#[derive(Serialize)]
struct Report<'a> {
    files: Vec<&'a RepoPath>,
    environments: Vec<EnvironmentReport<'a>>,
    findings: Vec<DiagnosticJson<'a>>,
}

#[derive(Serialize)]
struct EnvironmentReport<'a> {
    name: &'a str,
    stack: &'a RepoPath,
    engine: EngineKind,
    replaces: &'a [RepoPath],
    takeover: Option<&'a str>,
}

impl<'a> Report<'a> {
    fn of(proposal: &'a Proposal) -> Self {
        let environments = proposal.environments.iter().map(|one| EnvironmentReport {
            name: &one.name,
            stack: &one.stack,
            engine: one.engine,
            replaces: &one.replaces,
            takeover: one.takeover.as_deref(),
        });
        let findings = proposal.findings.iter().map(Diagnostic::to_json);
        Self {
            files: proposal.files.keys().collect(),
            environments: environments.collect(),
            findings: findings.collect(),
        }
    }
}
