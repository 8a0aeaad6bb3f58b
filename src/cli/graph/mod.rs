//! `graph`: an environment's waves and edges, as text, data or a picture.

mod drawing;
pub(super) mod json;
mod languages;
mod layers;
mod svg;
mod text;

pub(super) use drawing::Drawing;

use super::Outcome;
use super::options::{Format, Global, StackOptions};
use crate::diagnostic::Result;
use crate::output::print;

/// Show an environment's waves, and what each unit waits for
#[derive(clap::Args)]
#[command(after_help = "Formats: text, json, svg, dot, mermaid

Examples:
  stackbridge graph prod                            The waves, and what comes from outside
  stackbridge graph --stack stacks/dev              With no configuration
  stackbridge graph prod --format svg > prod.svg    A picture, with each edge's reason as a tooltip")]
pub struct Args {
    /// The environment. It may be left out if there is only one
    #[arg(value_name = "ENV")]
    environment: Option<String>,
    #[command(flatten)]
    stack: StackOptions,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[Format::Svg, Format::Dot, Format::Mermaid])?;
    let workspace = global.workspace()?;
    let environment = args.stack.environment(&workspace, args.environment.as_ref())?;
    let resolved = global.resolve(&workspace, &environment)?;
    print::diagnostics(resolved.graph.notices());
    let drawing = Drawing::of(&resolved);
    match format {
        Format::Json => print::json(&json::Graph::of(&drawing)),
        Format::Svg => print::data(&svg::draw(&drawing)),
        Format::Dot => print::data(&languages::dot(&drawing)),
        Format::Mermaid => print::data(&languages::mermaid(&drawing)),
        _ => print::styled(&text::waves(&drawing)),
    }?;
    Ok(Outcome::Fine)
}
