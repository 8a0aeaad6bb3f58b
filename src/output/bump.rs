//! What `bump` and `promote` print.

use super::Format;
use super::pins::Report;
use super::print::{self, count};
use crate::bump::{BumpReport, Delivered, Outcome, PinFinding, PromoteReport, Reach};
use crate::diagnostic::Result;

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
    if format == Format::Json { print::json(&report) } else { print::data(&report.text()) }?;
    if let Delivered::Written { pins, files, stale } = delivered {
        let (pins, files) = (count(*pins, "pin"), count(files.len(), "file"));
        print::say(&format!("Moved {pins} and wrote {files}."));
        if !stale.is_empty() {
            print::say("The generated files are stale. Fix this, then run `stackbridge generate`.");
        }
    }
    Ok(())
}

fn print_errors(delivered: &Delivered) {
    match delivered {
        Delivered::Written { stale, .. } => print::diagnostics(stale.iter().cloned()),
        Delivered::PullRequests(steps) => {
            for step in steps {
                if let Outcome::Failed(error) = &step.outcome {
                    let note = format!("while working on `{}`", step.branch);
                    print::diagnostics([error.clone().note(note)]);
                }
            }
        }
        Delivered::Nothing | Delivered::Previews(_) => {}
    }
}
