//! `switch`: takes an environment through a handover, a step at a time.

mod engine_line;
mod gate;
mod report;

pub use report::{StepReport, explain};

use std::sync::Arc;

use super::Outcome;
use super::options::Global;
use crate::config::{Duration, EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::{Proposal, Published, Publisher};
use crate::generate::{self, Plan, Request};
use crate::handover::{self, Order};
use crate::output::print;
use crate::tree::{self, EditedTree, Edits};
use crate::workspace::Workspace;
use report::Report;

/// Move an environment to another engine, or rename its units, without losing a workload
///
/// Each step is one commit that has to be live before the next. With no option, this shows the step
/// that the environment is at.
#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("action").args(["to", "start", "resume", "abort", "clean_up"])),
    group(clap::ArgGroup::new("change").multiple(true).args(["to", "start", "resume", "abort", "now"])),
    group(clap::ArgGroup::new("cluster").args(["resume", "clean_up"])),
    after_help = "Examples:
  stackbridge switch prod --to argo-app-of-apps   Write the first step
  stackbridge switch prod --continue --wait       Write the next, once the cluster has the last
  stackbridge switch prod                         Show where it stands
  stackbridge switch prod --abort                 Go back
  stackbridge switch dev --to flux --now          For an environment that was never deployed"
)]
pub struct Args {
    #[arg(value_name = "ENV")]
    environment: String,
    /// Set the environment's engine, and start the handover
    #[arg(long, value_name = "ENGINE")]
    to: Option<EngineKind>,
    /// Start a handover within the same engine, to move objects between units
    #[arg(long)]
    start: bool,
    /// Write the next step, if the cluster shows that the last one is live
    #[arg(long = "continue")]
    resume: bool,
    /// Go back to where the handover started
    #[arg(long)]
    abort: bool,
    /// Skip the steps. On a deployed environment this can delete workloads
    #[arg(long, conflicts_with_all = ["start", "resume", "abort", "clean_up"])]
    now: bool,
    /// Clear a former engine's field managers and tracking marks, as the last --continue does
    #[arg(long, value_name = "ENGINE")]
    clean_up: Option<EngineKind>,
    /// Keep reading the cluster until the last step is live
    #[arg(long, requires = "resume")]
    wait: bool,
    /// How long --wait waits [default: 30m]
    #[arg(long, requires = "wait", value_name = "DURATION")]
    timeout: Option<Duration>,
    /// Do not read the cluster: you have seen that the last step is live
    #[arg(long, requires = "resume", conflicts_with_all = ["wait", "context"])]
    assume_live: bool,
    /// The kubeconfig context [default: the current one]
    #[arg(long, requires = "cluster", value_name = "NAME")]
    context: Option<String>,
    /// Go on although a unit loses an app that may hold data
    #[arg(long, requires = "change")]
    allow_removal: bool,
    /// Open the step as a pull request on `branch` as origin has it, and write no file
    #[arg(long, requires = "change")]
    pr: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let mut workspace = global.workspace()?;
    workspace.config.environment(&args.environment)?;
    let mut publisher = None;
    if args.pr {
        let (base, connected) = at_origin(&workspace)?;
        (workspace, publisher) = (base, Some(connected));
    }
    let environment = workspace.config.environment(&args.environment)?;
    let mut report = Report::new(environment);

    if let Some(old) = args.clean_up {
        report.cleaned = Some(gate::clean_up_only(args, &workspace, environment, old)?);
    } else if let Some(order) = order(args) {
        if order == Order::Continue && !gate::pass(args, &workspace, environment, &mut report)? {
            return report.finish(format, Outcome::Found);
        }
        let (edited, mut plan) = step(args, &workspace, environment, order)?;
        print::diagnostics(std::mem::take(&mut plan.warnings));
        match &publisher {
            _ if plan.edits.is_empty() => print::say("Nothing changed."),
            Some(publisher) => report.pull_request = Some(propose(publisher, &edited, &plan)?),
            None => tree::write_edits(&workspace.root, &plan.edits)?,
        }
        report.tell_step(&edited, plan, publisher.is_some());
    } else {
        report.tell_standing(&workspace, plan_for(args, &workspace, environment, Order::Keep)?);
    }
    report.finish(format, Outcome::Fine)
}

fn order(args: &Args) -> Option<Order> {
    let orders = [
        (args.now, Order::Skip),
        (args.to.is_some(), Order::Keep),
        (args.start, Order::Start),
        (args.resume, Order::Continue),
        (args.abort, Order::Abort),
    ];
    orders.into_iter().find_map(|(is_given, order)| is_given.then_some(order))
}

fn plan_for(
    args: &Args,
    workspace: &Workspace,
    environment: &Environment,
    order: Order,
) -> Result<Plan> {
    generate::plan(
        workspace,
        &Request {
            environments: vec![environment.clone()],
            order,
            allow_removal: args.allow_removal,
            ..Request::default()
        },
    )
}

/// The workspace with the engine that the step is for, and every edit, that one included.
fn step(
    args: &Args,
    workspace: &Workspace,
    environment: &Environment,
    order: Order,
) -> Result<(Workspace, Plan)> {
    let handover = workspace.locked(environment).and_then(|entry| entry.handover.as_ref());
    let back = handover.filter(|one| args.abort && !one.is_abort).map(|one| one.from.engine);
    if args.abort && workspace.locked(environment).is_none() {
        return Err(handover::no_handover(&environment.name));
    }
    let mut edits = Edits::new();
    if let Some(engine) = args.to.or(back).filter(|engine| *engine != environment.engine) {
        let text = engine_line::set(&workspace.config, environment, engine)?;
        edits.insert(workspace.config.path.clone(), Some(text.into_bytes()));
    }
    let tree = EditedTree::new(Arc::clone(workspace.tree()), edits.clone());
    let edited = workspace.with_tree(Arc::new(tree))?;
    let mut plan = plan_for(args, &edited, edited.config.environment(&environment.name)?, order)?;
    plan.edits.extend(edits);
    Ok((edited, plan))
}

fn at_origin(workspace: &Workspace) -> Result<(Workspace, Publisher)> {
    let repo = workspace.repo.as_ref().ok_or_else(|| {
        Diagnostic::error("`--pr` needs a git repository")
            .fix("run it in a clone, or leave `--pr` out")
    })?;
    if workspace.is_offline() {
        return Err(
            Diagnostic::error("`--pr` has to contact the forge").fix("leave `--offline` out")
        );
    }
    let settings = &workspace.config.settings;
    let publisher = Publisher::connect(repo, &settings.forge, &settings.branch)?;
    print::diagnostics(publisher.warning());
    Ok((workspace.with_tree(Arc::new(repo.tree(publisher.base())?))?, publisher))
}

/// Returns the pull request's URL. An environment has one branch, so two steps are never open.
fn propose(publisher: &Publisher, workspace: &Workspace, plan: &Plan) -> Result<String> {
    let name = plan.environments.first().map_or("", |one| &one.name);
    let (title, body) = report::pull_request(workspace, plan);
    let branch = format!("stackbridge-switch/{name}");
    let proposal = Proposal { branch, edits: plan.edits.clone(), title, body, is_draft: false };
    let (verb, pull) = match publisher.propose(&proposal)? {
        Published::Opened(pull) => ("Opened", pull),
        Published::Updated(pull) => ("Updated", pull),
        Published::Unchanged(pull) => ("Already open:", pull),
        Published::LeftAlone(_) => {
            let branch = proposal.branch;
            return Err(Diagnostic::error(format!(
                "the branch `{branch}` holds a commit that stackbridge did not make"
            ))
            .fix("merge or delete the branch, then run this again"));
        }
    };
    print::say(&format!("{verb} {}", pull.url));
    Ok(pull.url)
}
