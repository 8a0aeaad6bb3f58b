//! `bump` and `promote`, against servers on loopback.

mod components;
mod edits;
mod following;
mod github;
mod gitlab;
mod lookups;
mod policy;
mod promote;
mod settings;

use crate::support::{Outcome, Project};

const KUSTOMIZATION: &str = "app/kustomization.yaml";

/// A repository with one kustomization and no configuration.
fn with_kustomization(text: &str) -> Project {
    let project = Project::new();
    project.write(KUSTOMIZATION, text);
    project
}

fn image_entry(host: &str, name: &str, tag: &str) -> String {
    format!("images:\n- name: {host}/{name}\n  newTag: {tag}\n")
}

/// Each pin of a JSON report, as the last segment of its name and these fields.
pub fn pins(outcome: &Outcome, fields: &[&str]) -> Vec<String> {
    let line = |pin: &serde_json::Value| {
        let name = pin["name"].as_str().unwrap().rsplit('/').next().unwrap();
        let values =
            fields.iter().map(|field| pin.pointer(field).and_then(|it| it.as_str()).unwrap_or("-"));
        [name].into_iter().chain(values).collect::<Vec<_>>().join(" ")
    };
    outcome.json()["pins"].as_array().unwrap().iter().map(line).collect()
}
