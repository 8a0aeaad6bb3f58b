//! `adopt`: turns a hand-wired environment into a generated one.

use super::Outcome;
use super::options::{Access, Format, Global};
use crate::adopt::{self, Request};
use crate::diagnostic::Result;
use crate::output;

/// Turn an `entry` environment into a generated one that deploys just the same
///
/// It writes a stack, its settings and the engine's objects, and takes the hand-written ones out. If
/// that would change what any cluster gets, it writes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge adopt prod --dry-run       Print the proof, and what blocks it
  stackbridge adopt prod --only web db   Leave the rest wired by hand
  stackbridge adopt prod                 Everything that can be adopted")]
pub struct Args {
    /// The environment
    #[arg(value_name = "ENV")]
    environment: String,
    /// Adopt only these units, as `list` names them, and those that they apply
    #[arg(long, num_args = 1.., value_name = "UNIT")]
    only: Vec<String>,
    /// Write nothing, and exit with 1 if something blocks the adoption
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[])?;
    let (workspace, _turn) =
        global.workspace_for(if args.dry_run { Access::Read } else { Access::Write })?;
    let request = Request { environment: &args.environment, only: &args.only, next_switch: None };
    let adoption = adopt::plan(&workspace, &request)?;
    let is_written = !args.dry_run && adoption.blockers.is_empty();
    if is_written {
        workspace.write(&adoption.edits)?;
    }
    match format {
        Format::Json => output::print::json(&output::adopt::json(&adoption, is_written))?,
        _ => output::adopt::explain(&adoption, is_written),
    }
    Ok(match adoption.blockers.is_empty() {
        true => Outcome::Fine,
        false if args.dry_run => Outcome::Found,
        false => Outcome::Failed,
    })
}
