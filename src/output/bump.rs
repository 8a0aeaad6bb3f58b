//! What `bump` and `promote` print.

use serde_json::{Value, json};

use super::Format;
use super::pins::Report;
use super::print::{self, count};
use crate::bump::{BumpReport, Delivered, Outcome, PinFinding, PromoteReport, Reach};
use crate::diagnostic::Result;
use crate::forge::{AutoMerge, PullRequest};
use crate::markdown::printable;

/// Prints the result of `bump`.
pub fn print_bump(report: &BumpReport, reach: &Reach, format: Format) -> Result<()> {
    print_delivered(&report.findings, &report.delivered, reach, format)?;
    if report.findings.is_empty() {
        print::say("No version is pinned.");
    } else if report.skipped_majors > 0 {
        let majors = count(report.skipped_majors, "major version");
        print::say(&format!("Add `--major` to take {majors} too."));
    }
    Ok(())
}

/// Prints the result of `promote`.
pub fn print_promotion(report: &PromoteReport, reach: &Reach, format: Format) -> Result<()> {
    print_delivered(&report.findings, &report.delivered, reach, format)?;
    print::diagnostics(report.warnings.iter().cloned());
    if report.is_empty {
        print::say(&format!("There is nothing to promote from {} to {}.", report.from, report.to));
    }
    Ok(())
}

fn print_delivered(
    findings: &[PinFinding],
    delivered: &Delivered,
    reach: &Reach,
    format: Format,
) -> Result<()> {
    print_errors(delivered);
    let report = Report::of(findings, delivered, reach);
    match format {
        Format::Json => print::json(&with_forge_states(json!(report), delivered))?,
        _ => print::data(&(report.text() + &auto_merge_lines(delivered)))?,
    }
    if let Delivered::Written { pins, files, stale } = delivered {
        let (pins, files) = (count(*pins, "pin"), count(files.len(), "file"));
        print::say(&format!("Moved {pins} and wrote {files}."));
        if !stale.is_empty() {
            print::say("The generated files are stale. Fix this, then run `stackbridge generate`.");
        }
    }
    Ok(())
}

/// The pull request that a step left open.
fn published(outcome: &Outcome) -> Option<&PullRequest> {
    match outcome {
        Outcome::Published(published) => published.pull_request(),
        _ => None,
    }
}

/// Adds `autoMerge` and `warnings` to each of the report's pull requests.
fn with_forge_states(mut report: Value, delivered: &Delivered) -> Value {
    let Delivered::PullRequests(steps) = delivered else { return report };
    for (entry, step) in report["pullRequests"].as_array_mut().into_iter().flatten().zip(steps) {
        let pull = published(&step.outcome);
        entry["autoMerge"] = json!(pull.map(|pull| match pull.auto_merge {
            AutoMerge::Off => "off",
            AutoMerge::On => "on",
            AutoMerge::Cancelled => "cancelled",
            AutoMerge::Refused => "refused",
            AutoMerge::Merged => "merged",
        }));
        let warnings = pull.into_iter().flat_map(|pull| &pull.warnings);
        entry["warnings"] = warnings.map(|warning| json!(warning.to_json())).collect();
    }
    report
}

/// Says what becomes of each pull request for which auto-merge is on, or was asked for.
fn auto_merge_lines(delivered: &Delivered) -> String {
    let Delivered::PullRequests(steps) = delivered else { return String::new() };
    let mut lines = String::new();
    for pull in steps.iter().filter_map(|step| published(&step.outcome)) {
        let state = match pull.auto_merge {
            AutoMerge::Off => continue,
            AutoMerge::On => "auto-merge is on, so it merges once its checks pass",
            AutoMerge::Cancelled => "auto-merge is cancelled",
            AutoMerge::Refused => "auto-merge could not be turned on",
            AutoMerge::Merged => "merged, as its checks had passed",
        };
        lines += &format!("{}: {state}\n", printable(&pull.title));
    }
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

fn print_errors(delivered: &Delivered) {
    match delivered {
        Delivered::Written { stale, .. } => print::diagnostics(stale.iter().cloned()),
        Delivered::PullRequests(steps) => {
            for step in steps {
                let note = format!("while working on `{}`", step.branch);
                let warnings = published(&step.outcome).into_iter().flat_map(|it| &it.warnings);
                print::diagnostics(warnings.map(|warning| warning.clone().note(&note)));
                if let Outcome::Failed(error) = &step.outcome {
                    print::diagnostics([error.clone().note(note)]);
                }
            }
        }
        Delivered::Nothing | Delivered::Previews(_) => {}
    }
}
