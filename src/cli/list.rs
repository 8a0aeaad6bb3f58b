//! `list`: apps and overlays, and which stacks and environments use each.

use std::path::PathBuf;

use super::Outcome;
use super::options::{EntryOption, Global};
use crate::diagnostic::Result;
use crate::{list, output};

/// List the apps and their overlays, and which stacks and environments use each
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge list                   The apps below the roots; with no configuration, all apps
  stackbridge list --stack example   Count a folder outside stacks/ as a stack too")]
pub struct Args {
    /// A stack besides those of the environments and those below a stacks/ folder
    #[arg(long, value_name = "DIR")]
    stack: Vec<PathBuf>,
    #[command(flatten)]
    entry: EntryOption,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    output::list::print(&list::run(&args.entry.apply(global.workspace()?)?, &args.stack)?, format)?;
    Ok(Outcome::Fine)
}
