//! `promote`: carries versions from one environment to the next.

use super::Outcome;
use super::delivery::{self, Delivery};
use super::options::Global;
use crate::bump::Promote;
use crate::diagnostic::Result;
use crate::output;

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
    let format = global.format(&[])?;
    let (job, _turn) = args.delivery.start(global, &Default::default())?;
    let mut units = args.units.clone();
    units.sort();
    units.dedup();
    let promote = Promote {
        workspace: &job.workspace,
        from: job.workspace.config.environment(&args.from)?,
        to: job.workspace.config.environment(&args.to)?,
        units: &units,
        allow_downgrade: args.allow_downgrade,
        base: job.base(),
    };
    let report = promote.run(&job)?;
    output::bump::print_promotion(&report, &job.reach, format)?;
    Ok(delivery::outcome(&report.delivered))
}
