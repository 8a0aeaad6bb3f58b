//! Looks ahead: every step of a switch and what blocks it, and the adoption that comes first.

use super::{Ending, Event, Switch, engine_line, instructions, propose};
use crate::adopt::{self, Adoption};
use crate::config::{ChartMode, EngineKind};
use crate::diagnostic::{Diagnostic, Result};
use crate::forge::Publisher;
use crate::lock::NextSwitch;
use crate::lock::handover::{Route, Step};
use crate::safety::handover::{self, HandoverAction};
use crate::tree::Edits;
use crate::workspace::{Workspace, lock_entry};

/// A switch that has not been started.
#[derive(Default)]
pub struct Preview {
    pub to: EngineKind,
    charts: ChartMode,
    /// `None` unless the environment is wired by hand.
    pub adoption: Option<Adoption>,
    /// The handover's steps. It has none if no controller holds the objects on either side.
    pub steps: Vec<Step>,
    pub blockers: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Switch<'_> {
    /// Plans the first step in memory, after an adoption if the environment needs one.
    pub(super) fn preview(&self, action: HandoverAction) -> Result<Preview> {
        let (name, (engine, charts)) = (self.request.environment, self.goal(action)?);
        let mut preview = Preview { to: engine, charts, ..Preview::default() };
        let (mut edits, mut left_behind) = (Edits::new(), Vec::new());
        if self.environment.is_entry() {
            let next_switch = Some(NextSwitch { engine, charts });
            let request = adopt::Request { environment: name, next_switch, ..Default::default() };
            let adoption = preview.adoption.insert(adopt::plan(self.workspace, &request)?);
            if adoption.name != name {
                let error = Diagnostic::error(format!(
                    "`{name}` is the hand-written part of `{}`",
                    adoption.name
                ));
                return Err(error.fix(format!(
                    "run `stackbridge adopt {name}`, or switch `{}`",
                    adoption.name
                )));
            }
            preview.blockers.clone_from(&adoption.blockers);
            edits.clone_from(&adoption.edits);
            let consent =
                format!("to leave it with its engine, run `stackbridge adopt {name}` first");
            let is_partly = !adoption.adopted.is_empty();
            let errors = adoption.left_behind.iter().cloned();
            left_behind.extend(errors.map(|it| if is_partly { it.note(&consent) } else { it }));
        }
        if preview.blockers.is_empty() {
            self.look_ahead(&self.workspace.with_edits(edits)?, action, &mut preview)?;
        }
        preview.blockers.splice(..0, left_behind);
        Ok(preview)
    }

    fn look_ahead(
        &self,
        workspace: &Workspace,
        action: HandoverAction,
        preview: &mut Preview,
    ) -> Result<()> {
        let environment = workspace.config.environment(self.request.environment)?;
        let edits = engine_line::set(&workspace.config, environment, preview.to, preview.charts)?;
        let switched = workspace.with_edits(edits)?;
        if let Some(before) = workspace.locked(environment) {
            let environment = switched.config.environment(self.request.environment)?;
            let (from, to) = (
                before.in_force(),
                lock_entry(environment, &switched.view(environment)?.outlines()),
            );
            if handover::is_needed(from, &to) || action == HandoverAction::Start {
                preview.steps = Route::between(from, &to).steps().to_vec();
            }
        }
        match self.plan(&switched, action) {
            Ok(plan) => preview.warnings = plan.warnings,
            Err(error) => preview.blockers = error.flatten(),
        }
        Ok(())
    }

    /// Writes or proposes the adoption, unless it or the switch after it is blocked.
    pub(super) fn adopt(
        &mut self,
        action: HandoverAction,
        publisher: Option<&Publisher>,
    ) -> Result<()> {
        let Preview { adoption, blockers, warnings, .. } = self.preview(action)?;
        let Some(adoption) = adoption else { return Ok(()) };
        Diagnostic::fail_on(blockers)?;
        (self.notify)(Event::Warnings(warnings));
        self.report.files = adoption.edits.keys().cloned().collect();
        match publisher {
            Some(publisher) => {
                let proposal = instructions::adoption_proposal(&adoption);
                self.report.pull_request = Some(propose(publisher, &proposal, self.notify)?);
            }
            None => self.workspace.write(&adoption.edits)?,
        }
        self.report.engine = adoption.engine;
        self.report.ending = Ending::Adopted(Box::new(adoption));
        Ok(())
    }
}
