//! `promote`: carries versions from one environment to the next.

use std::path::PathBuf;

use super::Outcome;
use super::delivery::{self, Delivery};
use super::options::Global;
use crate::bump::Promote;
use crate::diagnostic::{Diagnostic, Result};
use crate::output;

/// Carry versions from one environment to the next
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge promote dev prod               What would change
  stackbridge promote dev prod web --write   Edit one unit's pins and regenerate
  stackbridge promote staging prod --pr      Open a pull request
  stackbridge promote --entry clusters/staging --entry clusters/prod")]
pub struct Args {
    /// The environment that has the versions
    #[arg(required_unless_present = "entry")]
    from: Option<String>,
    /// The environment that is to get them
    #[arg(required_unless_present = "entry")]
    to: Option<String>,
    /// Only these units [default: all]
    #[arg(value_name = "UNIT")]
    units: Vec<String>,
    /// Give it twice, in place of FROM and TO, for hand-written objects
    #[arg(long, value_name = "PATH")]
    entry: Vec<PathBuf>,
    #[command(flatten)]
    delivery: Delivery,
    /// Carry a version even if it is lower than the one that it replaces
    #[arg(long)]
    allow_downgrade: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let (job, _turn) = args.delivery.start(global, &args.entry)?;
    let config = &job.workspace.config;
    let mut names = args.from.iter().chain(&args.to).chain(&args.units);
    let (from, to) = match (args.entry.len(), config.environments.as_slice()) {
        (0, _) => {
            let [from, to] =
                [names.next(), names.next()].map(|name| name.map_or("", String::as_str));
            (config.environment(from)?, config.environment(to)?)
        }
        (_, [from, to]) => (from, to),
        _ => {
            return Err(Diagnostic::error("`promote` takes two entries")
                .fix("write `promote --entry FROM --entry TO [UNIT]...`"));
        }
    };
    let mut units: Vec<_> = names.cloned().collect();
    units.sort();
    units.dedup();
    let promote = Promote {
        workspace: &job.workspace,
        from,
        to,
        units: &units,
        allow_downgrade: args.allow_downgrade,
        base: job.base(),
    };
    let report = promote.run(&job)?;
    output::bump::print_promotion(&report, &job.reach, format)?;
    Ok(delivery::outcome(&report.delivered))
}
