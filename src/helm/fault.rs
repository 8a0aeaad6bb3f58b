//! Turns what helm says when it fails into errors at the user's own lines.

use super::chart::is_template;
use super::job::{Job, Schemas};
use super::locate::Places;
use super::scan::{self, Pattern, pattern};
use super::{unknown, values};
use crate::diagnostic::redact::redact_text;
use crate::diagnostic::{Diagnostic, Result, suggest};

const SCHEMA_ERROR: &str = "values don't meet the specifications of the schema";
const MAX_FAULTS: usize = 10;
const MAX_MESSAGE_LENGTH: usize = 500;
/// How many lines above a `fail` its condition is looked for.
const LINES_ABOVE: usize = 3;

static VALUES_PATH: Pattern = pattern!(r"\.Values\.(\w+(?:\.\w+)*)");
static TEMPLATE_LINE: Pattern = pattern!(r#"(templates/[^\s:"]+(?::\d+)?)"#);
static QUOTED: Pattern = pattern!(r"'([^']*)'");
static LOOKUP: Pattern = pattern!(r#"\blookup\s+["$.(]"#);

/// Why helm printed no objects.
#[derive(Clone)]
pub enum Failure {
    /// It ran, and gave this error.
    Refused(String),
    Unknown(Diagnostic),
}

/// One thing that a schema refuses.
#[derive(Debug, PartialEq)]
struct Violation {
    keys: Vec<String>,
    reason: String,
}

/// Returns the schemas to try again with, if only a schema that cannot be judged here is in the way.
/// Otherwise fails with what is wrong.
pub fn retry_or_explain(error: &str, job: &Job, places: &Places) -> Result<Schemas> {
    if !error.starts_with(SCHEMA_ERROR) || job.schemas == Schemas::None {
        return Err(failed_template(error, job, places));
    }
    let (violations, mut faults) = (violations(error, job.chart.name()), Vec::new());
    let may_be_unfetched = violations.is_empty() || error.contains("failing loading");
    if may_be_unfetched && job.schemas == Schemas::All && job.chart.scan().has_remote_schema {
        return Ok(Schemas::Local);
    }
    if violations.is_empty() {
        return Err(failed_template(error, job, places));
    }
    for violation in violations {
        let value = values::at(&places.given, &violation.keys);
        let is_unset = value.is_none() || violation.reason.contains("missing propert");
        let is_unjudged = job.request.lacking.is_some() && is_unset
            || job.request.may_hold_variables
                && value.and_then(|v| v.text()).is_some_and(has_variable);
        if !is_unjudged {
            faults.push(refused_value(&violation, job, places));
        }
    }
    Diagnostic::fail_on(faults.into_iter().take(MAX_FAULTS))?;
    Ok(Schemas::None)
}

fn has_variable(text: &str) -> bool {
    text.contains("${")
}

fn refused_value(Violation { keys, reason }: &Violation, job: &Job, places: &Places) -> Diagnostic {
    let what =
        if keys.is_empty() { "these values".into() } else { format!("`{}`", keys.join(".")) };
    let message = format!("the schema of the chart `{}` refuses {what}", job.chart.name());
    let defaults = job.chart.document("values.yaml").ok();
    let hint = keys.split_last().zip(defaults).and_then(|((last, above), defaults)| {
        let known = values::at(&defaults, above)?.entries().map(|(key, _)| key);
        Some(suggest(last, known.filter(|key| key != last)))
    });
    let hint = hint.filter(|hint| reason == NOT_ALLOWED && hint.starts_with("did you mean"));
    Diagnostic::error(places.scrub(&message))
        .at(places.of(keys))
        .note(places.scrub(&format!("{what}: {reason}")))
        .fix(
            hint.as_deref().unwrap_or("correct the value: the chart's values.schema.json says how"),
        )
}

const NOT_ALLOWED: &str = "the chart has no such value";

/// Reads helm's list, in which each chart's name stands above its lines.
fn violations(error: &str, top: &str) -> Vec<Violation> {
    let (mut found, mut chart) = (Vec::new(), top);
    for line in error.lines().skip(1) {
        let Some(line) = line.trim_start().strip_prefix("- ") else {
            chart = line.strip_suffix(':').unwrap_or(chart);
            continue;
        };
        let Some((path, reason)) = path_and_reason(line) else { continue };
        let keys: Vec<_> =
            (chart != top).then(|| chart.to_owned()).into_iter().chain(path).collect();
        let extra = match reason.strip_prefix("Additional property ") {
            Some(rest) => vec![rest.trim_end_matches(" is not allowed").to_owned()],
            None if reason.starts_with("additional properties") => QUOTED.groups(reason.as_bytes()),
            None => Vec::new(),
        };
        if extra.is_empty() && !reason.ends_with("failed") && !reason.ends_with("none matched") {
            found.push(Violation { keys: keys.clone(), reason: without_value(reason) });
        }
        for key in extra {
            found
                .push(Violation { keys: [&keys[..], &[key]].concat(), reason: NOT_ALLOWED.into() });
        }
    }
    // Of a schema's several choices, the one that goes deepest is the one that was meant.
    let all: Vec<_> = found.iter().map(|violation| violation.keys.clone()).collect();
    found.retain(|Violation { keys, reason }| {
        let has_deeper =
            all.iter().any(|other| other.len() > keys.len() && other.starts_with(keys));
        !has_deeper || !reason.starts_with("got ")
    });
    found.dedup_by(|later, first| later.keys == first.keys);
    found
}

/// Splits `at '/a/b': reason`, or the `a.b: reason` of Helm before 3.18.5.
fn path_and_reason(line: &str) -> Option<(Vec<String>, &str)> {
    if let Some(rest) = line.strip_prefix("at '") {
        let (pointer, reason) = rest.split_once("': ")?;
        let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        return Some((keys.collect(), reason));
    }
    let (path, reason) = line.split_once(": ")?;
    Some((path.split('.').filter(|key| *key != "(root)").map(str::to_owned).collect(), reason))
}

/// Drops the value that a reason starts with. It may be a secret.
fn without_value(reason: &str) -> String {
    let mut verbs = [" does not match", " is not valid"].into_iter();
    match verbs.find_map(|verb| reason.rfind(verb)).filter(|_| reason.starts_with('\'')) {
        Some(at) => format!("it{}", reason[at..].split(": ").next().unwrap_or_default()),
        None => reason.to_owned(),
    }
}

/// Explains any error but a schema's. One that the cluster's own state may prevent is not an error.
fn failed_template(error: &str, job: &Job, places: &Places) -> Diagnostic {
    let (request, chart) = (job.request, job.chart.name());
    let words = places.scrub(error.split("\nUse --debug").next().unwrap_or_default());
    let words = redact_text(&Vec::from_iter(words.split_whitespace()).join(" "));
    let words = &words[..words.floor_char_boundary(MAX_MESSAGE_LENGTH)];
    let templates = blamed_templates(error, job);
    let mut has_variables = false;
    places.given.walk(&mut |node| has_variables |= node.text().is_some_and(has_variable));
    let unsure = if error.contains("requires kubeVersion") {
        let fix = "set the environment's `kubernetesVersion`";
        request.capabilities.is_version_assumed.then_some(("another Kubernetes version", fix))
    } else if templates.is_empty() {
        None
    } else if request.may_hold_variables && has_variables {
        Some(("the variables' values", "give those under the environment's `variables`"))
    } else if let Some(lacking) = request.lacking {
        Some((lacking.what, lacking.fix))
    } else if request.is_installed && templates.iter().any(|(text, _)| LOOKUP.is_match(text)) {
        Some(("objects of the cluster", "give it values in place of what it looks up"))
    } else if request.capabilities.kube_version.is_some()
        && templates.iter().any(|(text, _)| scan::reads_apis(text))
        && error.contains("execution error")
    {
        Some(("APIs of the cluster", "list their groups under the environment's `provided`"))
    } else {
        None
    };
    if let Some((what, fix)) = unsure {
        return unknown(format!("the chart `{chart}` does not render without {what}"))
            .note(words)
            .fix(fix);
    }
    let named = VALUES_PATH.groups(error.as_bytes()).pop();
    let path =
        named.or_else(|| templates.iter().find_map(|(text, line)| value_near(text, (*line)?)));
    Diagnostic::error(format!("the chart `{chart}` does not render with these values"))
        .at(places.of(&path.as_deref().map(values::keys).unwrap_or_default()))
        .note(words)
        .fix(path.map_or("correct the values or the chart".to_owned(), |path| {
            format!("correct the values: the template reads `{path}` there")
        }))
}

/// Lists the templates that the error names, each with the line, and those that hold its message.
fn blamed_templates<'a>(error: &str, job: &'a Job) -> Vec<(&'a [u8], Option<usize>)> {
    const QUOTED_LENGTH: usize = 20;
    let message = error.split_once("): ").map_or("", |(_, message)| message.trim());
    let message = message.lines().next().unwrap_or_default();
    let message = &message[..message.floor_char_boundary(QUOTED_LENGTH)];
    let places = TEMPLATE_LINE.groups(error.as_bytes());
    let mut blamed = Vec::new();
    for (path, bytes) in job.chart.all_files().into_iter().filter(|(path, _)| is_template(path)) {
        for place in &places {
            let (file, line) = place.split_once(':').unwrap_or((place, ""));
            if path.as_str().ends_with(file) {
                blamed.push((bytes, line.parse().ok()));
            }
        }
        let text = str::from_utf8(bytes).unwrap_or_default();
        if let Some(at) = text.find(message).filter(|_| !message.is_empty()) {
            blamed.insert(0, (bytes, Some(text[..at].matches('\n').count() + 1)));
        }
    }
    blamed
}

/// Returns the path of the value that a template reads on this line, or just above it.
fn value_near(template: &[u8], line: usize) -> Option<String> {
    let lines: Vec<_> = template.split(|byte| *byte == b'\n').take(line).collect();
    lines.iter().rev().take(1 + LINES_ABOVE).find_map(|line| VALUES_PATH.groups(line).pop())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(error: &str) -> Vec<String> {
        let found = violations(error, "web").into_iter();
        found
            .map(|violation| format!("{}: {}", violation.keys.join("."), violation.reason))
            .collect()
    }

    #[test]
    fn reads_the_list_of_either_validator() {
        let new = "values don't meet the specifications of the schema(s) in the following chart(s):
web:
- at '/a': validation failed
  - at '/a/o': 'oneOf' failed, none matched
    - at '/a/o': got object, want integer
    - at '/a/o/z': got string, want integer
  - at '/a/p': 'hunter2' does not match pattern '^a$'
- at '': additional properties 'x', 'y' not allowed
db:
- at '/a~1b': missing property 'size'
";
        let expected = [
            "a.o.z: got string, want integer",
            "a.p: it does not match pattern '^a$'",
            "x: the chart has no such value",
            "y: the chart has no such value",
            "db.a/b: missing property 'size'",
        ];
        assert_eq!(read(new), expected);
        let old = "...\nweb:\n- (root): Additional property x is not allowed\n- a.b: Invalid type.";
        assert_eq!(read(old), ["x: the chart has no such value", "a.b: Invalid type."]);
    }
}
