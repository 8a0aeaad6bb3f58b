//! `promote`: carries versions from one environment to the next.

use super::Outcome;
use super::delivery::{Delivery, Job, Plan};
use super::options::Global;
use crate::bump::{Change, Finding, Move, Offer, Promote, Scope, Topic, Verdict};
use crate::diagnostic::Result;
use crate::output::print;

/// Carry versions from one environment to the next
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge promote dev prod               What would change
  stackbridge promote dev prod web --write   Edit one unit's pins and regenerate
  stackbridge promote staging prod --pr      Open a pull request")]
pub struct Args {
    /// The environment that has the versions
    from: String,
    /// The environment that is to get them
    to: String,
    /// Only these units [default: all]
    #[arg(value_name = "UNIT")]
    units: Vec<String>,
    #[command(flatten)]
    delivery: Delivery,
    /// Carry a version even if it is lower than the one that it replaces
    #[arg(long)]
    allow_downgrade: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let job = Job::start(&args.delivery, global)?;
    let Args { from, to, allow_downgrade, .. } = args;
    let mut units = args.units.clone();
    units.sort();
    units.dedup();
    let promote = Promote {
        workspace: &job.workspace,
        from: job.workspace.config.environment(from)?,
        to: job.workspace.config.environment(to)?,
        units: &units,
        allow_downgrade: *allow_downgrade,
        base: job.base(),
    };
    let carried = promote.run()?;
    let moved = carried.moves.iter().cloned().map(|Move { pin, to }| Finding {
        pin,
        verdict: Verdict::Known(Offer { next: Some(to), ..Offer::default() }),
    });
    let skipped = carried
        .skipped
        .into_iter()
        .map(|(pin, skip)| Finding { pin, verdict: Verdict::Skipped(skip) });
    let findings: Vec<_> = moved.chain(skipped).collect();

    let name = match units.as_slice() {
        [] => format!("{from} to {to}"),
        units => format!("{} from {from} to {to}", units.join(", ")),
    };
    let topic = Topic { is_major: false, name: name.clone(), is_group: false };
    let (title, moves) = (format!("Promote {name}"), carried.moves);
    let is_empty = moves.is_empty();
    let change = Change { topic: topic.clone(), title, moves: moves.clone() };
    let changes = if is_empty { Vec::new() } else { vec![change] };
    let plan = Plan { findings: &findings, changes, moves, scope: Scope::Promotion(topic) };
    let outcome = job.deliver(plan, None)?;
    print::diagnostics(carried.warnings);
    if is_empty {
        print::say(&format!("There is nothing to promote from {from} to {to}."));
    }
    Ok(outcome)
}
