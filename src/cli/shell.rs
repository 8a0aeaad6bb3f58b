//! `schema` and `completions`: help for editors and shells.

use clap::CommandFactory;

use super::{Cli, Outcome};
use crate::config::Settings;
use crate::diagnostic::Result;
use crate::output::print;

/// Print the JSON Schema of stackbridge.yaml
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge schema > stackbridge.schema.json")]
pub struct SchemaArgs {}

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(stackbridge completions bash)
  stackbridge completions fish | source")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn schema() -> Result<Outcome> {
    print::foreign_json(&schemars::schema_for!(Settings)).map(|()| Outcome::Fine)
}

pub fn completions(args: &CompletionsArgs) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "stackbridge", &mut script);
    print::data(&String::from_utf8_lossy(&script)).map(|()| Outcome::Fine)
}
