//! Takes one environment through the stages of `generate`.

use super::before::Baselines;
use super::environment::{self, Planned};
use super::judge::{self, Verdict};
use super::wanted::Wanted;
use super::{Request, Summary, deployers, fleet, guard, neighbours, parity, select, unlocked};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{self, GeneratedFiles};
use crate::lock::LockedEnvironment;
use crate::lock::charts::ChartMoves;
use crate::lock::handover::Step;
use crate::safety::handover::{self, HandoverAction};
use crate::workspace::Workspace;

/// What all the stages for one environment share.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub workspace: &'a Workspace,
    pub environment: &'a Environment,
    pub request: &'a Request,
    pub previous: Option<Previous<'a>>,
    pub baselines: &'a Baselines,
}

/// What the last `generate` recorded.
#[derive(Clone, Copy)]
pub struct Previous<'a> {
    /// The environment's name in the lock, which differs if it is being renamed.
    pub name: &'a str,
    pub entry: &'a LockedEnvironment,
}

/// What the stages came to. The files are in the [`Wanted`] set.
pub struct Staged {
    pub summary: Summary,
    pub entry: LockedEnvironment,
    pub verdict: Verdict,
}

impl<'a> Job<'a> {
    /// Finds what the lock has for the environment.
    pub fn new(
        workspace: &'a Workspace,
        environment: &'a Environment,
        request: &'a Request,
        baselines: &'a Baselines,
    ) -> Self {
        // With `--allow-removal`, what looks like a renamed environment is a new one.
        let name = workspace.locked_name(environment).filter(|name| {
            environment.is_configured() && (**name == environment.name || !request.allow_removal)
        });
        let previous = name.and_then(|name| {
            Some(Previous { name, entry: workspace.lock.environments.get(name)? })
        });
        Self { workspace, environment, request, previous, baselines }
    }

    /// Gathers, judges, and adds the environment's files to `wanted`.
    #[tracing::instrument(skip_all, fields(environment = self.environment.name))]
    pub fn run(&self, repository: Option<&str>, wanted: &mut Wanted) -> Result<Staged> {
        let mut planned = self.gather(repository)?;
        let entry = self.next_step(&planned)?;
        let mut verdict = judge::transition(self, &planned, &entry)?;
        let mut warnings = std::mem::take(&mut planned.warnings);
        if let Some(previous) = self.previous {
            warnings.extend(deployers::warnings(self, previous.entry, &planned)?);
        }
        verdict.warnings.splice(..0, warnings);
        let summary = select::files(self, planned, &entry, wanted)?;
        Ok(Staged { summary, entry, verdict })
    }

    /// Reads the files that the working tree has for an entry of the lock.
    pub fn files_of(&self, entry: &LockedEnvironment) -> Result<GeneratedFiles> {
        GeneratedFiles::read_for(entry, self.workspace.generated_texts(&entry.output, &|_| true)?)
    }

    /// Plans the environment as it is once any handover is over. The lock keeps a unit's latest name,
    /// but an abort wants the ones from before the handover.
    fn gather(&self, repository: Option<&str>) -> Result<Planned> {
        let Some(previous) = self.previous.filter(|_| self.request.action == HandoverAction::Abort)
        else {
            return self.proven(repository);
        };
        let mut earlier = self.workspace.with_edits(Default::default())?;
        if let Some(entry) = earlier.lock.environments.get_mut(previous.name)
            && let Some(handover) = entry.handover.take()
        {
            entry.units = handover.from.units;
        }
        environment::plan(&earlier, earlier.resolve(self.environment)?, repository)
    }

    /// Plans the environment. A change of engine is proven before its first step, and again before the
    /// new engine takes over. Only `--now` goes on in spite of what that finds.
    fn proven(&self, repository: Option<&str>) -> Result<Planned> {
        let resolved = self.workspace.resolve(self.environment)?;
        let action = self.request.action;
        let leaving = self.previous.map(|previous| previous.entry).filter(|entry| {
            let is_due = match &entry.handover {
                None => true,
                Some(step) => {
                    entry.is_disarming() && !step.is_abort && action != HandoverAction::Keep
                }
            };
            let LockedEnvironment { engine, native_charts, .. } = entry.in_force();
            is_due
                && (*engine != self.environment.engine
                    || *native_charts != self.environment.native_charts())
        });
        let found =
            leaving.map(|entry| parity::prove(self.workspace, entry, &resolved)).transpose()?;
        let (found, charts) = found.map(|proven| (proven.findings, proven.charts)).unzip();
        let (blockers, warnings): (Vec<_>, Vec<_>) =
            found.into_iter().flatten().partition(|found| {
                found.severity == Severity::Error && action != HandoverAction::Finish
            });
        Diagnostic::fail_on(environment::faults(&resolved).chain(blockers))?;
        let mut planned = environment::plan(self.workspace, resolved, repository)?;
        planned.warnings.extend(warnings);
        planned.charts = charts;
        Ok(planned)
    }

    /// Notes the releases that a new handover moves. Fails if one under way has stopped other ones.
    fn record_charts(
        &self,
        before: &LockedEnvironment,
        planned: &Planned,
        entry: &mut LockedEnvironment,
    ) -> Result<()> {
        let Some(handover) = entry.handover.as_mut().filter(|handover| !handover.is_abort) else {
            return Ok(());
        };
        let is_leaving_disarm = before.is_disarming() && handover.step != Step::Disarm;
        if before.handover.is_some() && !is_leaving_disarm {
            return Ok(());
        }
        let charts = planned.charts.clone().unwrap_or_default();
        if is_leaving_disarm && charts.from.releases != handover.charts.from.releases {
            let name = &self.environment.name;
            return Err(Diagnostic::error(format!(
                "`{name}` would now hand over other releases than it has stopped"
            ))
            .at(self.environment.location.clone())
            .fix(format!("run `stackbridge switch {name} --abort`, and start again")));
        }
        handover.charts = charts;
        Ok(())
    }

    /// Returns the entry to record, with the handover's step if the change needs one. Fails on a
    /// change that the lock shows to be unsafe and that no handover covers.
    fn next_step(&self, planned: &Planned) -> Result<LockedEnvironment> {
        let Self { environment, request, .. } = *self;
        let Some(Previous { entry: before, .. }) = self.previous else {
            unlocked::check(self, planned)?;
            return Ok(LockedEnvironment {
                next_switch: request.next_switch,
                ..planned.entry.clone()
            });
        };
        let old_objects = || Ok(self.files_of(before.in_force())?.objects());
        let mut recorded = before.clone();
        if before.handover.is_none()
            && before.engine == environment.engine
            && planned.charts.as_ref().is_some_and(ChartMoves::is_empty)
        {
            // A change to `charts` that moves no release needs no handover.
            recorded.native_charts.clone_from(&planned.entry.native_charts);
        }
        let mut entry = handover::next(
            &environment.name,
            &recorded,
            planned.entry.clone(),
            request.action,
            engine::of(environment.engine).may_miss_own_changes(environment),
            old_objects,
        )
        .map_err(|error| error.at(environment.location.clone()))?;
        self.record_charts(before, planned, &mut entry)?;
        if before.handover.is_none() && entry.is_disarming() {
            neighbours::check_disarming(self, before)?;
        }
        let is_at_rest = entry.handover.is_none() && request.action == HandoverAction::Keep;
        entry.next_switch = request.next_switch.or(before.next_switch).filter(|_| is_at_rest);
        if request.action != HandoverAction::Finish {
            fleet::check(self, before, &planned.entry, &entry)?;
            if entry.handover.is_none() && before.handover.is_none() && !request.allow_removal {
                guard::check_swapped_unit(self, before, &entry)?;
            }
        }
        Ok(entry)
    }
}
