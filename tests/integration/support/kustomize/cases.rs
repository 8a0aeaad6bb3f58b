//! The cases in `cases.txt`: small kustomizations, each with the answer that kustomize gives.

use serde_json::Value;

use super::write_files;
use crate::support::Project;

pub struct Case {
    /// Also its folder.
    pub name: String,
    /// The objects, or text from the built-in renderer's error.
    pub expected: Result<Value, &'static str>,
}

/// Writes each case into a folder of its own.
pub fn write_all(project: &Project) -> Vec<Case> {
    let write = |text: &'static str| {
        let (title, rest) = text.split_once('\n').unwrap();
        let name = title.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let (files, answer) = rest.split_once("\n=> ").unwrap();
        write_files(project, &name, files);
        let object = |line| serde_json::from_str::<Value>(line).unwrap();
        let expected = match answer.trim().strip_prefix("error: ") {
            Some(message) => Err(message),
            None => Ok(answer.trim().lines().skip(1).map(object).collect()),
        };
        Case { name, expected }
    };
    include_str!("cases.txt").split("\n=== ").skip(1).map(write).collect()
}
