//! What `bump` and `promote` do with their changes: list, write, preview or propose them.

use std::sync::Arc;

use super::options::{Format, Global};
use super::{Outcome, pins};
use crate::bump::{self, Applied, Bot, Branches, Change, Describer, Finding, Move, Reach, Scope};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::Publisher;
use crate::git::CommitId;
use crate::output::print::{self, count};
use crate::registry::Registries;
use crate::tree;
use crate::workspace::Workspace;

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    List,
    Write,
    PullRequest,
    Preview,
}

impl Delivery {
    pub fn mode(&self) -> Mode {
        match self {
            Self { write: true, .. } => Mode::Write,
            Self { pr: true, .. } => Mode::PullRequest,
            Self { preview: true, .. } => Mode::Preview,
            _ => Mode::List,
        }
    }
}

pub struct Plan<'a> {
    pub findings: &'a [Finding],
    /// One for each pull request.
    pub changes: Vec<Change>,
    /// What `--write` does.
    pub moves: Vec<Move>,
    pub scope: Scope<'a>,
}

pub struct Job {
    /// With `--pr`, the base branch as `origin` has it.
    pub workspace: Workspace,
    pub reach: Reach,
    mode: Mode,
    format: Format,
    publisher: Option<(Publisher, String)>,
}

impl Job {
    pub fn start(delivery: &Delivery, global: &Global) -> Result<Self> {
        let (mode, format) = (delivery.mode(), global.format(&[])?);
        let (mut workspace, mut publisher) = (global.workspace()?, None);
        if mode == Mode::PullRequest {
            if global.offline {
                return Err(
                    Diagnostic::error("`--pr` needs the network").fix("leave out `--offline`")
                );
            }
            let (base, connected, branch) = at_base(&workspace)?;
            print::diagnostics(connected.warning());
            (workspace, publisher) = (base, Some((connected, branch)));
        }
        Ok(Self { reach: Reach::of(&workspace), workspace, mode, format, publisher })
    }

    pub fn base(&self) -> Option<CommitId> {
        self.publisher.as_ref().map(|(publisher, _)| publisher.base())
    }

    pub fn deliver(&self, plan: Plan, registries: Option<&Registries>) -> Result<Outcome> {
        let mut report = pins::Report::of(plan.findings, &self.reach);
        let mut outcome = Outcome::Fine;
        let describer = || Describer::new(&self.workspace, &self.reach, registries);
        let mut after_table = Vec::new();
        if let Some((publisher, branch)) = &self.publisher {
            let describer = describer()?;
            let config =
                Some(self.workspace.config.path.as_str()).filter(|it| *it != Config::FILE_NAME);
            let branches = Branches::new(plan.scope.kind(), branch, config);
            let bot = Bot {
                publisher,
                branches,
                scope: plan.scope,
                prepare: &|it| describer.prepare(it),
            };
            for step in bot.run(plan.changes) {
                if let bump::Outcome::Failed(error) = &step.outcome {
                    print::diagnostics([error
                        .clone()
                        .note(format!("while working on `{}`", step.branch))]);
                    outcome = Outcome::Failed;
                }
                report.add_step(step);
            }
        } else if self.mode == Mode::Preview {
            let describer = describer()?;
            for change in &plan.changes {
                report.previews.push(pins::Preview::of(describer.prepare(change)?));
            }
        } else if self.mode == Mode::Write && !plan.moves.is_empty() {
            let Applied { edits, stale, .. } =
                Applied::of(&self.workspace, &self.reach, &plan.moves)?;
            tree::write_edits(&self.workspace.root, &edits)?;
            after_table.push(format!(
                "Moved {} and wrote {}.",
                count(plan.moves.len(), "pin"),
                count(edits.len(), "file")
            ));
            report.files = edits.into_keys().collect();
            if let Some(error) = stale {
                print::diagnostics(self.lost_folders(&plan.moves).into_iter().chain([error]));
                after_table.push(
                    "The generated files are stale. Fix this, then run `stackbridge generate`."
                        .into(),
                );
                outcome = Outcome::Found;
            }
        }
        match self.format {
            Format::Json => print::json(&report)?,
            _ if self.mode == Mode::Preview && !report.previews.is_empty() => {
                print::data(&report.markdown())?
            }
            _ => print::data(&report.tables())?,
        }
        after_table.iter().for_each(|line| print::say(line));
        Ok(outcome)
    }

    fn lost_folders(&self, moves: &[Move]) -> Vec<Diagnostic> {
        let lost = bump::lost_folders(moves, self.workspace.is_offline()).into_iter();
        lost.map(|lost| {
            let fix = match &lost.likely {
                Some(path) => format!("it seems to be `{path}` now"),
                None => "it seems to be removed: replace it, or keep the old version".to_owned(),
            };
            Diagnostic::warning(format!("{} has no `{}`", lost.by.to.version, lost.path))
                .at(lost.by.pin.location.clone())
                .fix(fix)
        })
        .collect()
    }
}

/// Signs in, and reads the base branch.
fn at_base(local: &Workspace) -> Result<(Workspace, Publisher, String)> {
    let repo = local.repo.as_ref().ok_or_else(|| {
        Diagnostic::error("`--pr` needs a git repository")
            .fix("run it in a clone, or use `--write`")
    })?;
    let settings = &local.config.settings;
    let has = |branch: &str| repo.commit(&format!("refs/remotes/origin/{branch}")).is_some();
    let is_master = local.config.source.is_none() && !has(&settings.branch) && has("master");
    let branch = if is_master { "master" } else { &settings.branch };
    let publisher = Publisher::connect(repo, &settings.forge, branch)?;
    let base = local.with_tree(Arc::new(repo.tree(publisher.base())?))?;
    if local.config.source.is_some() && base.config.source.is_none() {
        return Err(Diagnostic::error(format!(
            "`{branch}` on `origin` has no `{}`",
            local.config.path
        ))
        .fix("commit and push it: pull requests follow the base branch's settings"));
    }
    Ok((base, publisher, branch.to_owned()))
}
