//! A live line per working unit on a terminal, and a plain log anywhere else.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::plan_text::one_line;
use crate::apply::{Job, Plan, Progress, State};
use crate::output::print;

pub struct ProgressBars {
    bars: MultiProgress,
    total: ProgressBar,
    working: Mutex<HashMap<String, ProgressBar>>,
}

impl ProgressBars {
    pub fn new(plan: &Plan) -> Self {
        let removals = plan.departures.iter().filter(|departure| !departure.objects.is_empty());
        let total = ProgressBar::new((plan.units.len() + removals.count()) as u64);
        let bars = MultiProgress::new();
        let total = bars.add(total.with_style(style("{bar:30} {pos}/{len} units")));
        Self { bars, total, working: Mutex::default() }
    }

    fn lines(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.working.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn new_line(&self, unit: &str) -> ProgressBar {
        let line = ProgressBar::new_spinner()
            .with_style(style("{spinner} {prefix} ({elapsed}): {wide_msg}"));
        let line = self.bars.add(line.with_prefix(unit.to_owned()));
        line.enable_steady_tick(Duration::from_millis(200));
        line
    }
}

impl Progress for ProgressBars {
    fn working(&self, unit: &str, activity: &str) {
        let activity = one_line(activity);
        let line =
            self.lines().entry(unit.to_owned()).or_insert_with(|| self.new_line(unit)).clone();
        if self.bars.is_hidden() && line.message() != activity {
            print::say(&format!("{unit}: {activity}"));
        }
        line.set_message(activity);
    }

    fn finished(&self, unit: &str, job: Job, state: &State) {
        if let Some(line) = self.lines().remove(unit) {
            line.finish_and_clear();
            self.bars.remove(&line);
        }
        let ending = match (state, job) {
            (State::Done, Job::Install) => "done".to_owned(),
            (State::Done, Job::Remove) => "removal done".to_owned(),
            (State::Failed(_), _) => "failed".to_owned(),
            (State::HeldBack(by), Job::Install) => format!("held back, since {by} failed"),
            (State::HeldBack(by), Job::Remove) => format!("removal held back, since {by} failed"),
        };
        self.total.inc(1);
        self.bars.suspend(|| print::say(&format!("{unit}: {ending}")));
    }
}

impl Drop for ProgressBars {
    fn drop(&mut self) {
        self.total.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}
