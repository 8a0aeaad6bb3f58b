//! The options that `bump` and `promote` share.

use super::Outcome;
use super::options::Global;
use crate::bump::{Delivered, Job, Mode};
use crate::diagnostic::Result;
use crate::output::print;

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

    /// Opens the workspace, and with `--pr` the base branch.
    pub fn start(&self, global: &Global) -> Result<Job> {
        let job = Job::start(global.workspace()?, self.mode())?;
        print::diagnostics(job.warning());
        Ok(job)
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
