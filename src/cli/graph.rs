//! `graph`: an environment's waves and edges, as text, data or a picture.

use super::Outcome;
use super::options::{EntryOption, Format, Global, StackOptions};
use crate::diagnostic::Result;
use crate::output::graph::{self, Drawing};
use crate::workspace::ChartDepth;

/// Show an environment's waves, and what each unit waits for
#[derive(clap::Args)]
#[command(after_help = "Formats: text, json, svg, dot, mermaid

Examples:
  stackbridge graph prod                            The waves, and what comes from outside
  stackbridge graph prod --unit api                 Only what api waits for, and what waits for api
  stackbridge graph --stack stacks/dev              With no configuration
  stackbridge graph prod --format svg > prod.svg    A picture, with each edge's reason as a tooltip")]
pub struct Args {
    /// The environment. It may be left out if there is only one
    #[arg(value_name = "ENV")]
    environment: Option<String>,
    /// Show only this unit, all that it waits for and all that waits for it
    #[arg(long, value_name = "NAME")]
    unit: Option<String>,
    #[command(flatten)]
    stack: StackOptions,
    #[command(flatten)]
    entry: EntryOption,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[Format::Svg, Format::Dot, Format::Mermaid])?;
    let workspace = args.entry.apply(global.workspace()?)?;
    let environment = args.stack.environment(&workspace, args.environment.as_ref())?;
    let resolved = global.resolve(&workspace, &environment, ChartDepth::Releases)?;
    let mut drawing = Drawing::of(&resolved);
    if let Some(name) = &args.unit {
        drawing = drawing.around(resolved.find_unit(name)?);
    }
    graph::print(&drawing, format).map(|()| Outcome::Fine)
}
