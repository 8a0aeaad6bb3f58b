//! What GitHub Actions reads from a step, and what it and GitLab CI tell one.

use std::io::Write;

use sha2::{Digest, Sha256};

use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::env::variable;

/// Just under the 1 MiB beyond which GitHub drops a step's summary.
pub const SUMMARY_LIMIT: usize = 1_000_000;

/// Builds the line, with its line end, that shows `diagnostic` beside the file in a pull request.
pub fn annotation(title: &str, diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let mut properties = format!("title={}", property(title));
    let mut lines = vec![diagnostic.message.clone()];
    match &diagnostic.location {
        Some(at) if at.file().contains("://") => lines.push(format!("at {at}")),
        Some(at) => properties += &format!(",file={},line={}", property(&at.file()), at.line()),
        None => {}
    }
    lines.extend(diagnostic.notes.iter().cloned());
    lines.extend(diagnostic.fix.iter().map(|fix| format!("fix: {fix}")));
    format!("::{level} {properties}::{}\n", data(&lines.join("\n")))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Wraps `text` for the log, so that the runner takes none of its lines for a command.
pub fn verbatim(text: &str) -> String {
    // No text can hold its own hash.
    let token: String = Sha256::digest(text).iter().take(16).map(|b| format!("{b:02x}")).collect();
    format!("::stop-commands::{token}\n{}\n::{token}::\n", text.trim_end())
}

/// Adds to the job's summary page. Outside a job there is none, and nothing happens.
pub fn add_to_summary(markdown: &str) -> Result<()> {
    append("GITHUB_STEP_SUMMARY", markdown)
}

/// Sets an output of the step. JSON never spans lines, so a value cannot set another output.
pub fn set_output(name: &str, value: &serde_json::Value) -> Result<()> {
    append("GITHUB_OUTPUT", &format!("{name}={value}"))
}

fn append(file_variable: &str, text: &str) -> Result<()> {
    let Some(path) = variable(file_variable) else { return Ok(()) };
    let file = std::fs::OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| writeln!(file, "{text}")).map_err(|error| {
        Diagnostic::error(format!("cannot write `{path}`: {error}"))
            .fix(format!("point {file_variable} at a file that can be written, or unset it"))
    })
}

/// Returns the number of the pull request that started this job.
pub fn pull_request() -> Option<u64> {
    let merge_request = || variable("CI_MERGE_REQUEST_IID")?.parse().ok();
    pull_request_of_event().or_else(merge_request).or_else(|| {
        variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok()
    })
}

fn pull_request_of_event() -> Option<u64> {
    let event = std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?;
    serde_json::from_slice::<serde_json::Value>(&event).ok()?["pull_request"]["number"].as_u64()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Source;

    #[test]
    fn an_annotation_is_one_line_whatever_it_holds() {
        let found = Diagnostic::warning("100%\r\n::error::x")
            .at(Source::new("a,b:c.yaml", "x\ny").locate(2..3))
            .fix("do");
        assert_eq!(
            annotation("t::", &found),
            "::warning title=t%3A%3A,file=a%2Cb%3Ac.yaml,line=2::100%25%0D%0A::error::x%0Afix: do\n"
        );
    }
}
