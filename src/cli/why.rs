//! `why`: the objects behind an edge.

use super::Outcome;
use super::options::{EntryOption, Global, StackOptions};
use crate::diagnostic::{Diagnostic, Result};
use crate::output::{self, graph::Drawing};
use crate::workspace::ChartDepth;

/// Show the objects that make one unit wait for another
#[derive(clap::Args)]
#[command(override_usage = "stackbridge why [OPTIONS] <ENV> <UNIT> [OTHER]
       stackbridge why [OPTIONS] --stack <DIR> <UNIT> [OTHER]
       stackbridge why [OPTIONS] --entry <PATH> <UNIT> [OTHER]")]
#[command(after_help = "Examples:
  stackbridge why prod web                 What web waits for, and what waits for web
  stackbridge why prod web cert-manager    The edge, or the shortest chain. Exit 1 if there is none")]
pub struct Args {
    /// The environment, unless `--stack` or `--entry` is given; a unit; and one that it may wait for
    #[arg(value_name = "NAME", required = true, num_args = 1..=3)]
    names: Vec<String>,
    #[command(flatten)]
    stack: StackOptions,
    #[command(flatten)]
    entry: EntryOption,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let mut names = args.names.iter();
    let environment =
        if args.stack.stack.is_some() || args.entry.entry.is_some() { None } else { names.next() };
    let (Some(unit), other, None) = (names.next(), names.next(), names.next()) else {
        return Err(Diagnostic::error("`why` takes one unit or two")
            .fix("write `why ENV UNIT [OTHER]`, or `why --stack DIR UNIT [OTHER]`"));
    };
    let workspace = args.entry.apply(global.workspace()?)?;
    let resolved = global.resolve(
        &workspace,
        &args.stack.environment(&workspace, environment)?,
        ChartDepth::Releases,
    )?;
    let answer = crate::why::run(&resolved, unit, other)?;
    output::why::print(&Drawing::of(&resolved), &answer, format)?;
    Ok(Outcome::found_if(answer.waits == Some(false)))
}
