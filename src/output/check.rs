//! The findings of `check`, for a terminal, a script or GitHub.

use serde::Serialize;
use serde_json::json;

use super::{Format, print, sarif};
use crate::check::{Checked, Reported};
use crate::diagnostic::{Diagnostic, DiagnosticJson, Result, Severity};
use crate::{ci, markdown};

/// Prints the findings, then `notices`, the errors and a total.
pub fn print(checked: &Checked, notices: Vec<Diagnostic>, format: Format) -> Result<()> {
    let unchecked: Vec<&str> = checked.unchecked.iter().map(|(name, _)| *name).collect();
    let total = total(checked, &unchecked);
    match format {
        Format::Json => {
            let mut report = json!({
                "findings": Vec::from_iter(checked.findings.iter().map(JsonFinding::of)),
                "silenced": checked.silenced,
                "unchecked": unchecked,
            });
            if let Some(count) = checked.earlier {
                report["earlier"] = count.into();
            }
            print::json(&report)?;
        }
        Format::Sarif => print::json(&sarif::log(checked))?,
        Format::Github => to_github(checked, &total)?,
        _ => print::styled(&text(checked))?,
    }
    print::diagnostics(notices.into_iter().chain(checked.remarks.clone()));
    print::diagnostics(checked.unchecked.iter().map(|(_, error)| error.clone()));
    print::say(&total);
    Ok(())
}

fn total(checked: &Checked, unchecked: &[&str]) -> String {
    let Checked { asked, silenced, earlier, ref findings, .. } = *checked;
    let mut parts = Vec::new();
    for (severity, noun) in
        [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")]
    {
        let number = findings.iter().filter(|found| found.diagnostic.severity == severity).count();
        parts.extend((number > 0).then(|| print::count(number, noun)));
    }
    parts.extend(parts.is_empty().then(|| "no findings".to_owned()));
    parts.extend((silenced > 0).then(|| format!("{silenced} silenced")));
    parts.extend(
        earlier.filter(|count| *count > 0).map(|count| format!("{count} from before the change")),
    );
    let checked = print::count(asked - unchecked.len(), "environment");
    let total = format!("Checked {checked}: {}.", parts.join(", "));
    match unchecked {
        [] => total,
        names if names.len() == asked => format!("Could not check `{}`.", names.join("`, `")),
        names => format!("{total} Could not check `{}`.", names.join("`, `")),
    }
}

fn text(checked: &Checked) -> String {
    let mut text = String::new();
    for finding in &checked.findings {
        let mut diagnostic = finding.diagnostic.clone();
        if checked.asked > 1 {
            diagnostic = diagnostic.note(format!("found in {}", finding.environments.join(", ")));
        }
        text += &(print::report(&diagnostic, Some(finding.id)) + "\n");
    }
    text
}

fn to_github(checked: &Checked, total: &str) -> Result<()> {
    let failures = checked.unchecked.iter().flat_map(|(name, errors)| {
        errors.clone().flatten().into_iter().map(|error| ("not checked", name.to_string(), error))
    });
    let findings = checked.findings.iter();
    let findings =
        findings.map(|found| (found.id, found.environments.join(", "), found.diagnostic.clone()));
    let mut annotations = String::new();
    let mut rows = String::new();
    let mut left_out = 0;
    for (id, environments, diagnostic) in failures.chain(findings) {
        annotations += &ci::annotation(&format!("{id} ({environments})"), &diagnostic);
        let place = diagnostic.location.as_ref().map(|at| markdown::code(&at.to_string()));
        let fix = diagnostic.fix.as_deref().unwrap_or_default();
        let row = markdown::row([
            format!("{:?} {}", diagnostic.severity, markdown::code(id)),
            markdown::prose(&diagnostic.message),
            format!("{}<br>{environments}", place.unwrap_or_default()),
            fix.lines().map(markdown::prose).collect::<Vec<_>>().join("<br>"),
        ]);
        // Leaves room for the heading, and for what other commands add in the same step.
        if rows.len() + row.len() < ci::SUMMARY_LIMIT / 2 {
            rows += &row;
        } else {
            left_out += 1;
        }
    }
    print::data(&annotations)?;
    let mut summary = format!("## stackbridge check\n\n{}\n", markdown::prose(total));
    if !rows.is_empty() {
        summary += &format!("\n{}{rows}", markdown::header(&["Finding", "What", "Where", "Fix"]));
    }
    if left_out > 0 {
        summary += &format!("\nThe job's log has {left_out} more.\n");
    }
    ci::add_to_summary(&summary)
}

#[derive(Serialize)]
struct JsonFinding<'a> {
    id: &'a str,
    #[serde(flatten)]
    diagnostic: DiagnosticJson<'a>,
    environments: &'a [String],
    unit: Option<&'a str>,
    object: Option<&'a str>,
}

impl<'a> JsonFinding<'a> {
    fn of(finding: &'a Reported) -> Self {
        Self {
            id: finding.id,
            diagnostic: finding.diagnostic.to_json(),
            environments: &finding.environments,
            unit: finding.unit.as_deref(),
            object: finding.object.as_deref(),
        }
    }
}

/// Says what `--fix` has added, and what it has left.
pub fn print_fixes(fixes: crate::check::Fixes) {
    print::diagnostics(fixes.skipped);
    for what in fixes.made {
        print::say(&format!("Added {what}."));
    }
}
