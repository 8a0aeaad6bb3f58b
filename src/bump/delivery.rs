//! What `bump` and `promote` do with their moves: list, write, preview or propose them.

use super::applied::Applied;
use super::bot::{Bot, Branches, Outcome, PreparedBump, PullRequestStep, Scope};
use super::describe::Describer;
use super::group::BumpGroup;
use super::pin::Move;
use super::reach::Reach;
use super::upstream::{MissingFolder, missing_folders};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::Publisher;
use crate::git::CommitId;
use crate::registry::Registries;
use crate::tree::RepoPath;
use crate::workspace::Workspace;

/// What to do with the moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    List,
    Write,
    PullRequest,
    Preview,
}

/// What was done with the moves.
pub enum Delivered {
    Nothing,
    Written {
        pins: usize,
        files: Vec<RepoPath>,
        /// Why the generated files are stale. Empty if they are not.
        stale: Vec<Diagnostic>,
    },
    PullRequests(Vec<PullRequestStep>),
    Previews(Vec<PreparedBump>),
}

impl Delivered {
    /// Whether the work on a pull request failed.
    pub fn has_failed(&self) -> bool {
        let Self::PullRequests(steps) = self else { return false };
        steps.iter().any(|step| matches!(step.outcome, Outcome::Failed(_)))
    }
}

/// The files that a run reads, and where its moves go.
pub struct Job {
    /// The working tree or, with `--pr`, the base branch as `origin` has it.
    pub workspace: Workspace,
    pub reach: Reach,
    pub mode: Mode,
    /// With `--pr`, the connection to the forge and the base branch's name.
    publisher: Option<(Publisher, String)>,
}

impl Job {
    /// Starts a run. With `--pr`, it signs in and fetches the base branch.
    pub fn start(mut workspace: Workspace, mode: Mode) -> Result<Self> {
        let mut publisher = None;
        if mode == Mode::PullRequest {
            let (base, connected, branch) = at_base(&workspace)?;
            (workspace, publisher) = (base, Some((connected, branch)));
        }
        Ok(Self { reach: Reach::of(&workspace), workspace, mode, publisher })
    }

    /// What the user should know about the forge's token.
    pub fn warning(&self) -> Option<Diagnostic> {
        self.publisher.as_ref()?.0.warning()
    }

    /// The commit that the workspace was read from, if it is not the working tree.
    pub fn base(&self) -> Option<CommitId> {
        self.publisher.as_ref().map(|(publisher, _)| publisher.base())
    }

    /// Writes `moves`, or proposes or previews a pull request for each of `groups`.
    pub(super) fn deliver(
        &self,
        groups: Vec<BumpGroup>,
        moves: &[Move],
        scope: Scope,
        registries: Option<&Registries>,
    ) -> Result<Delivered> {
        let describer = match self.mode {
            Mode::Write if !moves.is_empty() => return self.write(moves),
            Mode::Write | Mode::List => return Ok(Delivered::Nothing),
            Mode::PullRequest | Mode::Preview => {
                Describer::new(&self.workspace, &self.reach, registries)?
            }
        };
        let Some((publisher, branch)) = &self.publisher else {
            let previews = groups.iter().map(|group| describer.prepare(group));
            return previews.collect::<Result<_>>().map(Delivered::Previews);
        };
        let config = Some(self.workspace.config.path.as_str());
        let config = config.filter(|path| *path != Config::FILE_NAME);
        let branches = Branches::new(scope.kind(), branch, config);
        Ok(Delivered::PullRequests(Bot { publisher, branches, scope, describer }.run(groups)))
    }

    #[tracing::instrument(name = "write_pins", skip_all)]
    fn write(&self, moves: &[Move]) -> Result<Delivered> {
        let applied = Applied::of(&self.workspace, &self.reach, moves)?;
        self.workspace.write(&applied.edits)?;
        let mut stale = Vec::new();
        if let Some(error) = applied.stale {
            stale.extend(missing_folders(moves, self.workspace.is_offline()).iter().map(warning));
            stale.push(error);
        }
        let files = applied.edits.into_keys().collect();
        Ok(Delivered::Written { pins: moves.len(), files, stale })
    }
}

fn warning(missing: &MissingFolder) -> Diagnostic {
    let fix = match &missing.likely {
        Some(path) => format!("it seems to be `{path}` now"),
        None => "it seems to be removed: replace it, or keep the old version".to_owned(),
    };
    Diagnostic::warning(format!("{} has no `{}`", missing.by.to.version, missing.path))
        .at(missing.by.pin.location.clone())
        .fix(fix)
}

/// Signs in, and reads the base branch.
fn at_base(local: &Workspace) -> Result<(Workspace, Publisher, String)> {
    if local.is_offline() {
        return Err(Diagnostic::error("`--pr` needs the network").fix("leave out `--offline`"));
    }
    let repo = local.repo.as_ref().ok_or_else(|| {
        Diagnostic::error("`--pr` needs a git repository")
            .fix("run it in a clone, or use `--write`")
    })?;
    let settings = &local.config.settings;
    let has = |branch: &str| repo.commit(&format!("refs/remotes/origin/{branch}")).is_some();
    let is_master = local.config.source.is_none() && !has(&settings.branch) && has("master");
    let branch = if is_master { "master" } else { &settings.branch };
    let publisher = Publisher::connect(repo, &settings.forge, branch)?;
    let base = local.at_commit(publisher.base())?;
    if local.config.source.is_some() && base.config.source.is_none() {
        let message = format!("`{branch}` on `origin` has no `{}`", local.config.path);
        return Err(Diagnostic::error(message)
            .fix("commit and push it: pull requests follow the base branch's settings"));
    }
    Ok((base, publisher, branch.to_owned()))
}
