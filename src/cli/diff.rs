//! `diff`: what a change does to each environment.

use super::Outcome;
use super::options::{EntryOption, Format, Global, StackOptions};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{Baseline, Detail, Selection};
use crate::output::{diff::Page, print};
use crate::{ci, markdown};

/// Show what a change does to each environment
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stackbridge diff                              This branch, with uncommitted changes
  stackbridge diff prod --base v1.4.0           What prod has gained since a tag
  stackbridge diff --fail-on danger             Exit 1 if data could be lost
  stackbridge diff --format github --comment    In a pull request's workflow
  stackbridge diff --format html > diff.html    One page for a large change

Formats: text, json, markdown, github, html")]
pub struct Args {
    /// The environments to compare [default: all]
    #[arg(value_name = "ENV")]
    environments: Vec<String>,
    /// Compare with where HEAD left this branch, tag or commit [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Exit 1 on finding this
    #[arg(long, value_enum, value_name = "WHAT")]
    fail_on: Option<FailOn>,
    /// Cut and fold nothing, and print added objects whole
    #[arg(long)]
    full: bool,
    /// Keep the report in one comment on the pull request
    #[arg(long)]
    comment: bool,
    /// The pull request to comment on [default: that of the CI run]
    #[arg(long, requires = "comment", value_name = "NUMBER")]
    pull_request: Option<u64>,
    #[command(flatten)]
    stack: StackOptions,
    #[command(flatten)]
    entry: EntryOption,
    /// The engine that deploys the stack [default: that of an environment with this stack, or flux]
    #[arg(long, value_enum, requires = "stack")]
    engine: Option<EngineKind>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    /// A change that loses data or that the API server refuses
    Danger,
    /// Any change to an environment
    Change,
}

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let format = global.format(&[Format::Markdown, Format::Github, Format::Html])?;
    let pull_request = args.comment.then(|| pull_request(args)).transpose()?;
    let workspace = args.entry.apply(global.workspace()?)?;
    let baseline = Baseline::find(&workspace, args.base.as_deref())?;
    let comparison = baseline.compare(match &args.stack.stack {
        Some(stack) => {
            let engine = args.engine.or(Some(workspace.likely_engine(&workspace.path(stack)?)));
            Selection::Stack(args.stack.environments(&workspace, &args.environments, engine)?)
        }
        None => Selection::Configured(&args.environments),
    })?;
    workspace.check_reads()?;

    print::diagnostics(workspace.notices());
    let detail = if args.full { Detail::Full } else { Detail::Brief };
    let page = Page { comparison: &comparison, detail, format };
    page.print()?;
    if let Some(number) = pull_request {
        let body = page.markdown(markdown::COMMENT_LIMIT);
        page.print_commented(number, comparison.comment(&workspace, number, &body)?)?;
    }
    let outcome = match args.fail_on {
        _ if comparison.report.is_broken() => Outcome::Failed,
        Some(FailOn::Danger) => Outcome::found_if(comparison.report.dangers().next().is_some()),
        Some(FailOn::Change) => Outcome::found_if(comparison.report.affected().next().is_some()),
        None => Outcome::Fine,
    };
    super::leave_to_exit((comparison, workspace));
    Ok(outcome)
}

fn pull_request(args: &Args) -> Result<u64> {
    args.pull_request.or_else(ci::pull_request).ok_or_else(|| {
        Diagnostic::error("there is no pull request to comment on")
            .fix("run this in a pull request's workflow, or give `--pull-request NUMBER`")
    })
}
