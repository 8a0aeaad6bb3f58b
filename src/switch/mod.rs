//! Takes an environment through a handover, a step at a time.
//!
//! `preview` looks ahead and adopts a hand-wired environment, `gate` makes sure through `observe` that
//! the last step is live, `clean_up` clears the old
//! engine's `leftovers`, `engine_line` changes the configured engine,
//! `generate` plans the step's files, and `instructions` says what is left to do by hand.

mod clean_up;
mod engine_line;
mod gate;
mod instructions;
mod leftovers;
mod observe;
mod preview;

pub use instructions::{advice, instructions};
pub use preview::Preview;

use std::time::Duration;

use crate::adopt::Adoption;
use crate::config::{ChartMode, EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Connect, Wait};
use crate::forge::{Proposal, Published, Publisher};
use crate::generate::{self, Plan};
use crate::lock::NextSwitch;
use crate::safety::handover::{self, HandoverAction, Progress};
use crate::tree::RepoPath;
use crate::workspace::Workspace;

/// What `switch` is asked to do.
pub struct Request<'a> {
    pub environment: &'a str,
    pub action: SwitchAction,
    /// The engine to configure.
    pub to: Option<EngineKind>,
    pub charts: Option<ChartMode>,
    /// How long to wait for the last step to be live. With `None`, the cluster is not read.
    pub live_timeout: Option<Duration>,
    /// The kubeconfig context, if not the current one.
    pub context: Option<&'a str>,
    pub allow_removal: bool,
    pub delivery: Delivery,
}

/// Whether to look, to write a step, or to clean up.
#[derive(Clone, Copy)]
pub enum SwitchAction {
    Status,
    Step(HandoverAction),
    /// Say what this action would lead to, and write nothing.
    DryRun(HandoverAction),
    /// Clear what this former engine left on the workloads.
    CleanUp(EngineKind),
}

/// Where a step's edits go.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Files,
    PullRequest,
}

/// Something to tell at once, since the run may yet take long or fail.
pub enum Event<'a> {
    Warnings(Vec<Diagnostic>),
    /// The cluster is read again, for these objects.
    Waiting(&'a [Wait]),
    Cleaned {
        old: EngineKind,
        objects: usize,
        context: &'a str,
    },
}

/// What a run of `switch` came to.
pub struct Report {
    pub engine: EngineKind,
    pub ending: Ending,
    /// The step that the files are at.
    pub progress: Option<Progress>,
    /// What keeps the last step from being live.
    pub waits: Vec<Wait>,
    /// The files that the step edits.
    pub files: Vec<RepoPath>,
    /// How many objects were cleared of the former engine's marks.
    pub cleaned: Option<usize>,
    /// What became of the pull request, such as `Opened`, and its URL.
    pub pull_request: Option<(&'static str, String)>,
}

/// How a run of `switch` ended.
pub enum Ending {
    /// Nothing was changed.
    Status,
    /// A change needs a handover, which has not started.
    HandoverNeeded,
    /// The environment is adopted, and waits to go on to this engine.
    Pending(EngineKind),
    Previewed(Box<Preview>),
    /// The adoption that comes before the first step is delivered.
    Adopted(Box<Adoption>),
    CleanedUp,
    /// The last step is not live on this context.
    NotLive {
        context: String,
    },
    /// The step is delivered. A cluster that is new to the engine needs the `connect` commands.
    Stepped(Connect),
}

/// One run, and what it has come to so far.
struct Switch<'a> {
    request: &'a Request<'a>,
    workspace: &'a Workspace,
    environment: &'a Environment,
    notify: &'a mut dyn FnMut(Event),
    report: Report,
}

/// Carries out the request, and calls `notify` on the way.
pub fn run(
    workspace: &Workspace,
    request: &Request,
    notify: &mut dyn FnMut(Event),
) -> Result<Report> {
    let named = workspace.config.environment(request.environment)?;
    if request.to.is_none() {
        named.require_stack("`switch` without `--to`")?;
    }
    let is_proposed = request.delivery == Delivery::PullRequest;
    let (origin, publisher) =
        is_proposed.then(|| at_origin(workspace, notify)).transpose()?.unzip();
    let workspace = origin.as_ref().unwrap_or(workspace);
    let environment = workspace.config.environment(request.environment)?;
    let report = Report {
        engine: environment.engine,
        ending: Ending::Status,
        progress: None,
        waits: Vec::new(),
        files: Vec::new(),
        cleaned: None,
        pull_request: None,
    };
    let mut switch = Switch { request, workspace, environment, notify, report };
    match request.action {
        SwitchAction::Status => switch.status()?,
        SwitchAction::CleanUp(old) => switch.clean_up_only(old)?,
        SwitchAction::DryRun(action) => {
            switch.report.ending = Ending::Previewed(Box::new(switch.preview(action)?));
        }
        SwitchAction::Step(action) if environment.is_entry() => {
            switch.adopt(action, publisher.as_ref())?
        }
        // An adoption changes nothing on the cluster, so there is nothing to wait for or to undo.
        SwitchAction::Step(HandoverAction::Continue) if switch.pending().is_some() => {
            switch.step(HandoverAction::Keep, publisher.as_ref())?;
        }
        SwitchAction::Step(HandoverAction::Abort) if switch.pending().is_some() => {
            switch.step(HandoverAction::Finish, publisher.as_ref())?;
        }
        SwitchAction::Step(HandoverAction::Continue) if !switch.pass_gate()? => {}
        SwitchAction::Step(action) => switch.step(action, publisher.as_ref())?,
    }
    Ok(switch.report)
}

impl Switch<'_> {
    fn plan(&self, workspace: &Workspace, action: HandoverAction) -> Result<Plan> {
        let environments = vec![workspace.config.environment(self.request.environment)?.clone()];
        let allow_removal = self.request.allow_removal;
        let request = generate::Request {
            environments,
            action,
            allow_removal,
            is_check: action == HandoverAction::Keep,
            ..Default::default()
        };
        generate::plan(workspace, &request)
    }

    fn is_under_way(&self) -> bool {
        self.workspace.locked(self.environment).is_some_and(|entry| entry.handover.is_some())
    }

    /// Returns where the switch goes, if only its adoption has been written.
    fn pending(&self) -> Option<NextSwitch> {
        self.workspace.locked(self.environment)?.next_switch
    }

    fn status(&mut self) -> Result<()> {
        if let Some(next) = self.pending() {
            self.report.ending = Ending::Pending(next.engine);
            return Ok(());
        }
        let plan = self.plan(self.workspace, HandoverAction::Keep)?;
        match plan.environments.into_iter().find_map(|summary| summary.handover) {
            Some(_) if !self.is_under_way() => self.report.ending = Ending::HandoverNeeded,
            progress => self.report.progress = progress,
        }
        Ok(())
    }

    /// Plans the step, and writes or proposes it.
    fn step(&mut self, action: HandoverAction, publisher: Option<&Publisher>) -> Result<()> {
        let (engine, charts) = self.goal(action)?;
        let mut edits = engine_line::set(&self.workspace.config, self.environment, engine, charts)?;
        let mut plan = self.plan(&self.workspace.with_edits(edits.clone())?, action)?;
        plan.edits.append(&mut edits);
        (self.notify)(Event::Warnings(plan.warnings));
        let Some(summary) = plan.environments.pop() else { return Ok(()) };
        self.report.files = plan.edits.keys().cloned().collect();
        match publisher {
            _ if plan.edits.is_empty() => {}
            Some(publisher) => {
                let proposal = instructions::proposal(self.workspace, &summary, plan.edits);
                self.report.pull_request = Some(propose(publisher, &proposal, self.notify)?);
            }
            None => self.workspace.write(&plan.edits)?,
        }
        self.report.engine = summary.handover.as_ref().map_or(summary.engine, |step| step.to);
        self.report.progress = summary.handover;
        self.report.ending = Ending::Stepped(summary.connect);
        Ok(())
    }

    /// Returns the engine and the way with charts that a step of this kind is for.
    fn goal(&self, action: HandoverAction) -> Result<(EngineKind, ChartMode)> {
        let Self { workspace, environment, request, .. } = self;
        let (locked, configured) =
            (workspace.locked(environment), (environment.engine, environment.settings.charts));
        if action == HandoverAction::Abort {
            let handover =
                &locked.ok_or_else(|| handover::no_handover(&environment.name))?.handover;
            let from = handover.as_ref().filter(|step| !step.is_abort).map(|step| &step.from);
            return Ok(from.map_or(configured, |from| {
                (
                    from.engine,
                    if from.native_charts.is_some() {
                        ChartMode::Native
                    } else {
                        ChartMode::AsWritten
                    },
                )
            }));
        }
        let pending = self.pending().filter(|_| action == HandoverAction::Keep);
        let (engine, charts) = pending.map_or(configured, |next| (next.engine, next.charts));
        Ok((request.to.unwrap_or(engine), request.charts.unwrap_or(charts)))
    }
}

/// Connects to the forge, and reads the repository as `origin` has it.
fn at_origin(
    workspace: &Workspace,
    notify: &mut dyn FnMut(Event),
) -> Result<(Workspace, Publisher)> {
    let repo = workspace.repo.as_ref().ok_or_else(|| {
        Diagnostic::error("`--pr` needs a git repository")
            .fix("run it in a clone, or leave `--pr` out")
    })?;
    if workspace.is_offline() {
        return Err(
            Diagnostic::error("`--pr` has to contact the forge").fix("leave `--offline` out")
        );
    }
    let settings = &workspace.config.settings;
    let publisher = Publisher::connect(repo, &settings.forge, &settings.branch)?;
    notify(Event::Warnings(Vec::from_iter(publisher.warning())));
    Ok((workspace.at_commit(publisher.base())?, publisher))
}

fn propose(
    publisher: &Publisher,
    proposal: &Proposal,
    notify: &mut dyn FnMut(Event),
) -> Result<(&'static str, String)> {
    let published = publisher.propose(proposal)?;
    notify(Event::Warnings(
        published.pull_request().map(|it| it.warnings.clone()).unwrap_or_default(),
    ));
    match published {
        Published::Opened(pull) => Ok(("Opened", pull.url)),
        Published::Updated(pull) => Ok(("Updated", pull.url)),
        Published::Unchanged(pull) => Ok(("Already open:", pull.url)),
        Published::LeftAlone(_) => Err(Diagnostic::error(format!(
            "the branch `{}` holds a commit that stackbridge did not make",
            proposal.branch
        ))
        .fix("merge or delete the branch, then run this again")),
    }
}
