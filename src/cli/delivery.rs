//! The options that `bump` and `promote` share.

use std::path::PathBuf;

use super::Outcome;
use super::options::{Access, Global};
use crate::bump::{Delivered, Job, Mode};
use crate::diagnostic::Result;
use crate::output::print;
use crate::tree::WriteTurn;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Delivery {
    /// Edit the files in the working tree, and regenerate
    #[arg(long)]
    write: bool,
    /// Open or update pull requests against the base branch. Your files stay as they are
    #[arg(long)]
    pr: bool,
    /// Print the text that the pull requests would have, from the working tree
    #[arg(long)]
    preview: bool,
}

impl Delivery {
    /// The mode that the flags choose.
    pub fn mode(&self) -> Mode {
        match self {
            Self { write: true, .. } => Mode::Write,
            Self { pr: true, .. } => Mode::PullRequest,
            Self { preview: true, .. } => Mode::Preview,
            _ => Mode::List,
        }
    }

    /// Opens the workspace, and with `--pr` the base branch. `--write` also takes the turn to write.
    pub fn start(&self, global: &Global, entries: &[PathBuf]) -> Result<(Job, Option<WriteTurn>)> {
        let access = if self.write { Access::Write } else { Access::Read };
        let (workspace, turn) = global.workspace_for(access)?;
        let job = Job::start(workspace.with_entries(entries)?, self.mode())?;
        print::diagnostics(job.warning());
        Ok((job, turn))
    }
}

/// Chooses the exit code for what was delivered.
pub fn outcome(delivered: &Delivered) -> Outcome {
    match delivered {
        Delivered::Written { stale, .. } if !stale.is_empty() => Outcome::Found,
        _ if delivered.has_failed() => Outcome::Failed,
        _ => Outcome::Fine,
    }
}
