//! A progress bar for the charts that are being fetched and rendered. It shows only on a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::helm::Progress;
use crate::markdown::printable;

/// Shows a bar on stderr for as long as any work is under way.
#[derive(Default)]
pub struct ChartProgress(Mutex<State>);

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    begun: u64,
    ended: u64,
}

impl Progress for ChartProgress {
    fn begin(&self, what: &str) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.begun += 1;
        let (begun, ended) = (state.begun, state.ended);
        let bar = state.bar.get_or_insert_with(new_bar);
        bar.set_length(begun);
        bar.set_position(ended);
        bar.set_message(printable(what));
    }

    fn end(&self) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.ended += 1;
        let is_idle = state.ended == state.begun;
        match state.bar.take_if(|_| is_idle) {
            Some(bar) => bar.finish_and_clear(),
            None => state.bar.iter().for_each(|bar| bar.inc(1)),
        }
    }
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {bar:20} {pos}/{len} charts: {wide_msg}");
    let bar =
        ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
