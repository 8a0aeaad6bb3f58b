//! What a change does, for a terminal, a script, a browser, a pull request or GitHub's log.

use serde_json::json;

use super::{Format, print};
use crate::ci;
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{self, Comparison, Detail, Report};
use crate::forge::Commented;
use crate::markdown::{COMMENT_LIMIT, code};

/// A comparison, and how to show it.
pub struct Page<'a> {
    pub comparison: &'a Comparison,
    pub detail: Detail,
    pub format: Format,
}

impl Page<'_> {
    /// Prints what does not build, then the report.
    pub fn print(&self) -> Result<()> {
        let Comparison { report, base, .. } = self.comparison;
        print::diagnostics(report.shared_problems().iter().map(|problem| problem.item.clone()));
        let is_changed = report.affected().next().is_some();
        if !is_changed {
            print::say(&format!("No environment changes since {base:.7}."));
        }
        match self.format {
            Format::Json => print::json(&diff::json(report, base)),
            Format::Markdown => print::data(&self.markdown(COMMENT_LIMIT)),
            Format::Html => print::data(&diff::html(report, base)?),
            Format::Github => {
                let text =
                    anstream::adapter::strip_str(&diff::text(report, self.detail)).to_string();
                print::data(&(ci::verbatim(&text) + &annotations(report)))?;
                ci::set_output("changed", &json!(is_changed))?;
                ci::set_output("matrix", &json!(diff::json(report, base).matrix))?;
                ci::add_to_summary(&self.markdown(ci::SUMMARY_LIMIT))
            }
            _ => print::styled(&diff::text(report, self.detail)),
        }
    }

    /// Writes the report as Markdown that fits in `limit` bytes along with the comment's marker.
    pub fn markdown(&self, limit: usize) -> String {
        let Comparison { report, base, marker, .. } = self.comparison;
        let title = format!("### What this changes since {}\n\n", code(&format!("{base:.7}")));
        let room = limit.saturating_sub(marker.len() + title.len() + 1);
        title + &diff::markdown(report, self.detail, room)
    }

    /// Says how commenting went. A report that could not be posted goes to the job's summary.
    pub fn print_commented(&self, number: u64, commented: Commented) -> Result<()> {
        if commented != Commented::ReadOnly {
            print::say(&format!("The comment on pull request {number} is up to date."));
            return Ok(());
        }
        print::diagnostics([Diagnostic::warning("the token may not comment on the pull request")
            .note("in an Actions job, the report is in the job's summary instead")
            .fix("grant `pull-requests: write`, which a fork never gets, or on GitLab the `api` scope")]);
        if self.format == Format::Github {
            return Ok(());
        }
        ci::add_to_summary(&self.markdown(ci::SUMMARY_LIMIT))
    }
}

fn annotations(report: &Report) -> String {
    let mut lines = String::new();
    for problem in report.shared_problems() {
        lines += &ci::annotation(&format!("build of {}", problem.place()), problem.item);
    }
    for danger in report.shared_dangers() {
        let title = format!("{} in {}", danger.item.kind.1, danger.place());
        lines += &ci::annotation(&title, &danger.item.diagnostic);
    }
    lines
}
