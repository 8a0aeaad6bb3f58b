//! The plan, the question, the progress and the result of `apply` and `delete`.

mod json;
mod plan_text;
mod progress;

pub use json::json;
pub use plan_text::plan_text;
pub use progress::ProgressBars;

use std::io::{IsTerminal, Write};

use super::print;
use crate::apply::{Fault, Plan, Report, State};
use crate::diagnostic::{Diagnostic, Result};

/// Asks at the terminal whether to go ahead, and fails unless the answer is yes.
pub fn confirm(context: &str) -> Result<()> {
    let stdin = std::io::stdin();
    if !stdin.is_terminal() {
        return Err(Diagnostic::error("nothing was changed: there is no terminal to ask on")
            .fix("pass `--yes` to go ahead, or `--dry-run` to see only the plan"));
    }
    let mut answer = String::new();
    let asked = write!(std::io::stderr(), "Go ahead in context `{context}`? [y/N] ");
    match asked.and_then(|()| stdin.read_line(&mut answer)) {
        Ok(_) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(Diagnostic::error("nothing was changed: the answer was not yes")),
    }
}

/// Prints each failure, and the tally.
pub fn conclude(plan: &Plan, result: &Report) {
    let installs = plan.units.iter().map(|unit| unit.name()).zip(&result.units);
    let removals = plan.departures.iter().zip(&result.departures);
    let removals = removals.filter(|(departure, state)| {
        !departure.objects.is_empty() || matches!(state, State::Failed(_))
    });
    let removals = removals.map(|(departure, state)| (departure.unit.as_str(), state));
    let (mut done, mut failed, mut held) = (0, 0, 0);
    let mut errors = Vec::new();
    for (unit, state) in installs.chain(removals) {
        match state {
            State::Done => done += 1,
            State::HeldBack(_) => held += 1,
            State::Failed(faults) => {
                failed += 1;
                errors.extend(faults.iter().map(|fault| explain(unit, fault)));
            }
        }
    }
    print::diagnostics(errors);
    print::say(&match failed {
        0 => "Done.".to_owned(),
        _ => format!("Units: {done} done, {failed} failed, {held} held back."),
    });
}

fn explain(unit: &str, fault: &Fault) -> Diagnostic {
    let reason = plan_text::one_line(&fault.reason);
    let error = Diagnostic::error(format!("unit `{unit}`: {}: {reason}", fault.object));
    error.at(fault.origin.clone()).fix(if fault.timed_out {
        "look at it with `kubectl describe`, or allow a longer `--timeout`; then run this again"
    } else if reason.contains("immutable") {
        "undo the change, or delete the object and run this again"
    } else {
        "correct it and run this again, which goes on from here"
    })
}
