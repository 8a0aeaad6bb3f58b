//! The command line. Each command's file turns its arguments into a request, calls the command,
//! hands the result to `output`, and picks the exit code.

mod adopt;
mod apply;
mod bump;
mod check;
mod delete;
mod delivery;
mod diff;
mod generate;
mod graph;
mod init;
mod list;
mod options;
mod promote;
mod render;
mod session;
mod shell;
mod switch;
mod why;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::diagnostic::Result;
use crate::output::print;
use options::Global;

#[derive(Parser)]
#[command(name = "stackbridge", version, about, max_term_width = 100)]
#[command(after_help = "Examples:
  stackbridge check --entry clusters/prod                 Check hand-written Flux or Argo CD objects
  stackbridge generate --stack stacks/dev --engine flux   Write them for a kustomization
  stackbridge init                                        Write stackbridge.yaml
  stackbridge diff                                        Show what this branch does to each cluster

The exit code is 0 if all is fine, 1 if the command found something, and 2 if it could not do its job.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    List(list::Args),
    Generate(generate::Args),
    Graph(graph::Args),
    Why(why::Args),
    Check(check::Args),
    Render(render::Args),
    Diff(diff::Args),
    Apply(apply::Args),
    Delete(delete::Args),
    Bump(bump::Args),
    Promote(promote::Args),
    Adopt(adopt::Args),
    Switch(switch::Args),
    Schema(shell::SchemaArgs),
    Completions(shell::CompletionsArgs),
}

/// How a command ended, if it could do its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Fine,
    /// Stale output, or a finding that should fail a check.
    Found,
    /// Part of the job failed, and the command has said why.
    Failed,
}

impl Outcome {
    fn found_if(is_found: bool) -> Self {
        if is_found { Self::Found } else { Self::Fine }
    }
}

/// Runs the command line and returns its exit code.
pub fn run() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    crate::output::log::init(global.verbose);
    match dispatch(command, &global) {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Found) => ExitCode::from(1),
        Ok(Outcome::Failed) => ExitCode::from(2),
        Err(error) => {
            print::diagnostics([error]);
            ExitCode::from(2)
        }
    }
}

/// Leaves `data` for the process's exit to free: freeing a large repository piece by piece is slow.
fn leave_to_exit<T>(data: T) {
    std::mem::forget(data);
}

fn dispatch(command: Command, global: &Global) -> Result<Outcome> {
    match command {
        Command::Init(args) => init::run(&args, global),
        Command::List(args) => list::run(&args, global),
        Command::Generate(args) => generate::run(&args, global),
        Command::Graph(args) => graph::run(&args, global),
        Command::Why(args) => why::run(&args, global),
        Command::Check(args) => check::run(&args, global),
        Command::Render(args) => render::run(&args, global),
        Command::Diff(args) => diff::run(&args, global),
        Command::Apply(args) => apply::run(&args, global),
        Command::Delete(args) => delete::run(&args, global),
        Command::Bump(args) => bump::run(&args, global),
        Command::Promote(args) => promote::run(&args, global),
        Command::Adopt(args) => adopt::run(&args, global),
        Command::Switch(args) => switch::run(&args, global),
        Command::Schema(_) => shell::schema(),
        Command::Completions(args) => shell::completions(&args),
    }
}
