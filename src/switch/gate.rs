//! What `--continue` makes sure of before it writes the next step, and the clean-up before the last.

use std::time::{Duration, Instant};

use super::clean_up::CleanUp;
use super::{Ending, Event, Switch, observe};
use crate::cluster::Cluster;
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine::{self, Wait};
use crate::k8s::Object;
use crate::lock::Lock;
use crate::model::Unit;
use crate::safety::handover::{self, HandoverAction, Progress};
use crate::workspace::ChartDepth;

const POLL_INTERVAL: Duration = Duration::from_secs(3);

impl Switch<'_> {
    /// Returns whether the step that the files are at is live. Before the last step, cleans up too.
    pub(super) fn pass_gate(&mut self) -> Result<bool> {
        let (environment, name) = (self.environment, self.request.environment);
        if !self.is_under_way() {
            return Err(handover::no_handover(name));
        }
        let plan = self.plan(self.workspace, HandoverAction::Keep)?;
        if let Some(stale) = plan.edits.keys().next() {
            return Err(Diagnostic::error(format!(
                "`{stale}` is stale, so the cluster cannot have this step"
            ))
            .fix(format!("run `stackbridge generate {name}`, then commit and push")));
        }
        let progress = plan.environments.into_iter().find_map(|summary| summary.handover);
        let progress = progress.ok_or_else(|| handover::no_handover(name))?;
        if self.request.delivery == super::Delivery::Files && !self.is_committed() {
            let message = format!("the {} step is not committed", progress.handover.step);
            let note =
                "an engine sees only the newest commit, so two steps in one can delete workloads";
            (self.notify)(Event::Warnings(vec![Diagnostic::warning(message).note(note)]));
        }

        let mut cluster = None;
        if let Some(timeout) = self.request.live_timeout {
            let connected = Cluster::connect(self.request.context)?;
            self.report.waits = self.wait(&connected, &progress, timeout)?;
            if !self.report.waits.is_empty() {
                self.report.ending = Ending::NotLive { context: connected.context };
                self.report.progress = Some(progress);
                return Ok(false);
            }
            cluster = Some(connected);
        }
        if progress.cleans_up_next() {
            let old = progress.handover.from.engine;
            let is_remote = !environment.clusters(old).is_empty() || environment.deploys_remotely();
            match cluster.filter(|_| !is_remote) {
                Some(cluster) => self.clean_up(&cluster, old)?,
                None => (self.notify)(Event::Warnings(vec![not_cleaned_up(name, old)])),
            }
        }
        Ok(true)
    }

    /// Returns whether HEAD has the environment's entry in the lock. True if there is no git.
    fn is_committed(&self) -> bool {
        let Self { workspace, environment, .. } = self;
        let Some(repo) = &workspace.repo else { return true };
        let head = repo.commit("HEAD").and_then(|commit| repo.tree(commit).ok());
        let lock = head.and_then(|tree| Lock::load(&tree, &workspace.config.lock_path()).ok());
        lock.is_some_and(|lock| {
            lock.environments.get(&environment.name) == workspace.locked(environment)
        })
    }

    /// Reads the cluster until the step is live or the time is up. Returns what is still not live.
    fn wait(&mut self, cluster: &Cluster, step: &Progress, timeout: Duration) -> Result<Vec<Wait>> {
        let started = Instant::now();
        let units = if step.expected.needs_workloads { self.units()? } else { Vec::new() };
        loop {
            let mut waits = observe::waits(cluster, &step.expected)?;
            waits.extend(observe::unapplied(cluster, self.environment, &units)?);
            if waits.is_empty() || started.elapsed() >= timeout {
                return Ok(waits);
            }
            (self.notify)(Event::Waiting(&waits));
            std::thread::sleep(POLL_INTERVAL.min(timeout));
        }
    }

    /// Cleans up after a handover that was finished without access to the workloads.
    pub(super) fn clean_up_only(&mut self, old: EngineKind) -> Result<()> {
        let (engine, name) = (self.environment.engine, self.request.environment);
        let entry = self.workspace.locked(self.environment);
        if entry.is_some_and(|entry| entry.handover.is_some() || entry.engine != engine) {
            return Err(Diagnostic::error(format!(
                "`{name}` is in the middle of a change of engine"
            ))
            .fix(format!("finish it first: `stackbridge switch {name}` shows where it stands")));
        }
        if old.family() == engine.family() && self.environment.native_charts().is_none() {
            return Err(Diagnostic::error(format!("`{name}` is deployed by {engine}"))
                .fix("name the engine that it had before"));
        }
        if let Some(other) = [old, engine].iter().find(|kind| !engine::has_known_manager(**kind)) {
            return Err(Diagnostic::error(format!("the field manager of `{other}` is not known"))
                .fix("edit `metadata.managedFields` by hand"));
        }
        self.report.ending = Ending::CleanedUp;
        self.clean_up(&Cluster::connect(self.request.context)?, old)
    }

    fn clean_up(&mut self, cluster: &Cluster, old: EngineKind) -> Result<()> {
        let (environment, units, mut charts) = (self.environment, self.units()?, Vec::new());
        let handover = self.workspace.locked(environment).and_then(|entry| entry.handover.as_ref());
        if handover.map_or(environment.native_charts().is_some(), |it| !it.charts.is_empty()) {
            let is_moved = |unit: &Unit| {
                let mut moved = handover.iter().flat_map(|it| it.charts.to.objects());
                handover.is_none()
                    || moved.any(|it| Some(it.id()) == unit.manifest().map(Object::id))
            };
            charts = self.workspace.wire_below(environment, &units, ChartDepth::Releases)?.units;
            charts.retain(|unit| is_moved(unit) && (unit.chart().is_some() || unit.is_unknown()));
            let unknown = charts.iter().filter_map(|unit| unit.caveat.clone());
            Diagnostic::fail_on(unknown.map(|cause| {
                cause.with_severity(Severity::Error).note("the clean-up needs the chart's objects")
            }))?;
        }
        let objects = CleanUp { cluster, environment, old }.run(&units, &charts)?;
        (self.notify)(Event::Cleaned { old, objects, context: &cluster.context });
        self.report.cleaned = Some(objects);
        Ok(())
    }

    fn units(&self) -> Result<Vec<Unit>> {
        Ok(self.workspace.resolve(self.environment)?.units)
    }
}

fn not_cleaned_up(name: &str, old: EngineKind) -> Diagnostic {
    Diagnostic::warning(format!("the workloads still carry the field manager of {old}"))
        .note("until it is cleared, a field that is removed from git can stay on the cluster")
        .fix(format!("after this step, run `stackbridge switch {name} --clean-up {old}` on the workloads' cluster"))
}
