//! The findings of `check` in SARIF 2.1.0, which code scanning reads.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use crate::check::{Checked, Reported};
use crate::diagnostic::Diagnostic;
use crate::kustomize::is_remote;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Builds the log of one run.
pub fn log(checked: &Checked) -> Json {
    let ids: BTreeSet<_> = checked.findings.iter().map(|finding| finding.id).collect();
    let errors = checked.unchecked.iter().flat_map(|(_, errors)| errors.clone().flatten());
    let failures = errors.map(|it| json!({"level": "error", "message": message(&it)}));
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Json::from_iter(ids.iter().map(|id| json!({"id": id}))),
            }},
            "invocations": [{
                "executionSuccessful": checked.unchecked.is_empty(),
                "toolExecutionNotifications": Json::from_iter(failures),
            }],
            "results": Json::from_iter(checked.findings.iter().map(result)),
        }],
    })
}

/// Code scanning takes only results with a place in the repository, so the stack stands in for any other.
fn result(finding: &Reported) -> Json {
    let place = finding.diagnostic.location.as_ref().filter(|at| !is_remote(&at.file()));
    let (file, line) = place.map_or((finding.stack.to_string(), 1), |at| (at.file(), at.line()));
    json!({
        "ruleId": finding.id,
        "level": finding.diagnostic.severity,
        "message": message(&finding.diagnostic),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": utf8_percent_encode(&file, ESCAPED).to_string()},
            "region": {"startLine": line},
        }}],
        "properties": {"environments": finding.environments},
    })
}

/// In a message, braces would make a placeholder and `[a](b)` a link.
fn message(diagnostic: &Diagnostic) -> Json {
    let mut lines = vec![diagnostic.message.clone()];
    lines.extend(diagnostic.notes.iter().cloned());
    lines.extend(diagnostic.fix.iter().map(|fix| format!("Fix: {fix}")));
    json!({"text": lines.join("\n").replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
