//! Kustomizations for the renderer's tests, and the comparison of two renderers' answers.

pub mod cases;
pub mod random;
pub mod tables;

use serde_json::Value;

use super::{Outcome, Project};

/// The objects, or the message of a failure.
pub type Answer = Result<Value, String>;

pub fn render(project: &Project, renderer: &str, folder: &str) -> Answer {
    answer(project.run(&format!("render --renderer {renderer} --format json ./{folder}")))
}

fn answer(outcome: Outcome) -> Answer {
    match outcome.code {
        Some(0) => Ok(outcome.json()["items"].take()),
        _ => Err(outcome.exits(2).stderr),
    }
}

/// Whether the built-in renderer would hand the build to the kustomize program.
pub fn is_left_to_kustomize(answer: &Answer) -> bool {
    answer.as_ref().is_err_and(|message| message.contains("the built-in renderer does not know"))
}

/// `None` if both fail, or give equal objects in equal order.
pub fn difference(ours: &Answer, theirs: &Answer) -> Option<String> {
    match (ours, theirs) {
        (Ok(ours), Ok(theirs)) => first_difference(ours, theirs, String::new()),
        (Err(_), Err(_)) => None,
        (Err(message), Ok(_)) => Some(format!("only the built-in renderer fails: {message}")),
        (Ok(_), Err(message)) => Some(format!("only kustomize fails: {message}")),
    }
}

fn first_difference(ours: &Value, theirs: &Value, path: String) -> Option<String> {
    match (ours, theirs) {
        _ if ours == theirs => None,
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => a
            .iter()
            .find_map(|(key, value)| first_difference(value, &b[key], format!("{path}.{key}"))),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|at| first_difference(&a[at], &b[at], format!("{path}[{at}]")))
        }
        _ => Some(format!("at {path}:\n  built-in:  {ours}\n  kustomize: {theirs}")),
    }
}

/// Writes the files in `text`, each of which starts with a line `-- path`.
pub fn write_files(project: &Project, folder: &str, text: &str) {
    for file in format!("\n{text}").split("\n-- ").skip(1) {
        let (path, content) = file.split_once('\n').unwrap_or((file, ""));
        project.write(&format!("{folder}/{path}"), format!("{content}\n"));
    }
}
