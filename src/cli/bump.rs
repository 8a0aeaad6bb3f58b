//! `bump`: lists newer versions, edits the files, or opens pull requests.

use super::Outcome;
use super::delivery::{self, Delivery};
use super::options::{EntryOption, Global};
use crate::bump::{self, BumpRequest, Mode};
use crate::config::bump::Pattern;
use crate::diagnostic::{Diagnostic, Result};
use crate::output::{self, print};

/// List newer versions, edit the files, or open pull requests
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge bump                                   A table; changes nothing
  stackbridge bump --write                           Edit the files and regenerate
  stackbridge bump --pr                              One pull request for each change
  stackbridge bump --only redis --to 7.4.2 --write   Pick a version by hand
  stackbridge bump --offline                         List the pins and look nothing up")]
pub struct Args {
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    entry: EntryOption,
    /// Only this dependency: its name, the end of its name, or a pattern with `*`
    #[arg(long, value_name = "NAME", value_parser = |text: &str| Pattern::try_from(text.to_owned()))]
    only: Vec<Pattern>,
    /// Move it to this version, in place of the newest
    #[arg(long, value_name = "VERSION", requires = "only")]
    to: Option<String>,
    /// With --write, take new major versions too
    #[arg(long, requires = "write")]
    major: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    if global.offline && args.delivery.mode() != Mode::List && args.to.is_none() {
        return Err(Diagnostic::error("with `--offline` there are no newer versions to take")
            .fix("leave out `--offline`, or give `--only NAME --to VERSION`"));
    }
    let format = global.format(&[])?;
    let (job, _turn) = args.delivery.start(global, args.entry.entry.as_slice())?;
    let request =
        BumpRequest { only: args.only.clone(), to: args.to.clone(), with_majors: args.major };
    let report = bump::run(&job, &request, print::diagnostics)?;
    output::bump::print_bump(&report, &job.reach, format)?;
    Ok(if report.is_complete { delivery::outcome(&report.delivered) } else { Outcome::Failed })
}
