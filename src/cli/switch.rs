//! `switch`: takes an environment through a handover, a step at a time.

use super::Outcome;
use super::options::{Access, Format, Global};
use crate::config::{ChartMode, Duration, EngineKind};
use crate::diagnostic::Result;
use crate::output;
use crate::safety::handover::HandoverAction;
use crate::switch::{self, Delivery, Ending, Request, SwitchAction};

const DEFAULT_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(30);

/// Move an environment to another engine, or rename its units, without losing a workload
///
/// Each step is one commit that has to be live before the next. With no option, this shows the step
/// that the environment is at.
#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("action").args(["to", "start", "resume", "abort", "clean_up"])),
    group(clap::ArgGroup::new("change").multiple(true).args(["to", "charts", "start", "resume", "abort", "now"])),
    group(clap::ArgGroup::new("cluster").args(["resume", "clean_up"])),
    after_help = "Examples:
  stackbridge switch prod --to flux --dry-run     Print the steps, and what blocks them
  stackbridge switch prod --to argo-app-of-apps   Write the first step
  stackbridge switch prod --continue --wait       Write the next, once this one is live
  stackbridge switch prod                         Show where it stands
  stackbridge switch prod --abort                 Go back
  stackbridge switch dev --to flux --now          For an environment that was never deployed"
)]
pub struct Args {
    /// The environment
    #[arg(value_name = "ENV")]
    environment: String,
    /// Set the environment's engine, and start the handover. A hand-wired one is adopted first
    #[arg(long, value_name = "ENGINE")]
    to: Option<EngineKind>,
    /// Set the environment's `charts`. `native` hands the Helm releases to its engine too
    #[arg(long, value_name = "MODE", conflicts_with_all = ["start", "resume", "abort", "clean_up"])]
    charts: Option<ChartMode>,
    /// Start a handover within the same engine, to move objects between units
    #[arg(long)]
    start: bool,
    /// Write the next step, if the cluster shows that the current one is live
    #[arg(long = "continue")]
    resume: bool,
    /// Go back to where the handover started
    #[arg(long)]
    abort: bool,
    /// Skip the steps. On a deployed environment this can delete workloads
    #[arg(long, conflicts_with_all = ["start", "resume", "abort", "clean_up"])]
    now: bool,
    /// Print every step and what blocks it, and write nothing. Exits with 1 if anything does
    #[arg(long, conflicts_with_all = ["resume", "abort", "clean_up", "now", "pr"])]
    dry_run: bool,
    /// Clear a former engine's field managers and tracking marks, as the last --continue does
    #[arg(long, value_name = "ENGINE")]
    clean_up: Option<EngineKind>,
    /// Keep reading the cluster until the current step is live
    #[arg(long, requires = "resume")]
    wait: bool,
    /// How long --wait waits [default: 30m]
    #[arg(long, requires = "wait", value_name = "DURATION")]
    timeout: Option<Duration>,
    /// Do not read the cluster: you have seen that the current step is live
    #[arg(long, requires = "resume", conflicts_with_all = ["wait", "context"])]
    assume_live: bool,
    /// The kubeconfig context [default: the current one]
    #[arg(long, requires = "cluster", value_name = "NAME")]
    context: Option<String>,
    /// Go on although the step may lose data
    #[arg(long, requires = "change")]
    allow_removal: bool,
    /// Open the step as a pull request on `branch` as origin has it, and write no file
    #[arg(long, requires = "change")]
    pr: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let request = request(args);
    let access = match (request.action, request.delivery) {
        (SwitchAction::Step(_), Delivery::Files) => Access::Write,
        _ => Access::Read,
    };
    let (workspace, _turn) = global.workspace_for(access)?;
    let mut last_wait = String::new();
    let report = switch::run(&workspace, &request, &mut |event| {
        output::switch::event(event, &mut last_wait)
    })?;
    output::switch::conclude(&workspace, &request, &report);
    if format == Format::Json {
        output::print::json(&output::switch::json(&request, &report))?;
    }
    let is_blocked = matches!(&report.ending, Ending::Previewed(it) if !it.blockers.is_empty());
    Ok(Outcome::found_if(is_blocked || !report.waits.is_empty()))
}

fn request(args: &Args) -> Request<'_> {
    let timeout = args.timeout.as_ref().map_or(DEFAULT_TIMEOUT, Duration::length);
    let timeout = if args.wait { timeout } else { std::time::Duration::ZERO };
    Request {
        environment: &args.environment,
        action: match args.clean_up {
            Some(old) => SwitchAction::CleanUp(old),
            None if args.dry_run && args.start => SwitchAction::DryRun(HandoverAction::Start),
            None if args.dry_run => SwitchAction::DryRun(HandoverAction::Keep),
            None if args.now => SwitchAction::Step(HandoverAction::Finish),
            None if args.to.is_some() || args.charts.is_some() => {
                SwitchAction::Step(HandoverAction::Keep)
            }
            None if args.start => SwitchAction::Step(HandoverAction::Start),
            None if args.resume => SwitchAction::Step(HandoverAction::Continue),
            None if args.abort => SwitchAction::Step(HandoverAction::Abort),
            None => SwitchAction::Status,
        },
        to: args.to,
        charts: args.charts,
        live_timeout: (!args.assume_live).then_some(timeout),
        context: args.context.as_deref(),
        allow_removal: args.allow_removal,
        delivery: if args.pr { Delivery::PullRequest } else { Delivery::Files },
    }
}
