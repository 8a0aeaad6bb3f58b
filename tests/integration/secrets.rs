//! A marker is planted wherever a secret can be, with and without a mistake near it, and no command
//! may print it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rayon::prelude::*;

use crate::diff::{object, platform, set};
use crate::support::{Outcome, Project};

const MARKER: &str = "Zq7Marker";
const PLACES: &str = include_str!("secrets/places.txt");

/// The commands, in the order run. `generate` comes late, so that the others find its files stale.
const COMMANDS: [&str; 16] = [
    "check -vv",
    "check --format json",
    "check --format github",
    "diff --full -vv",
    "diff --full --format json",
    "diff --full --format markdown",
    "diff --format github",
    "graph",
    "graph --format json",
    "why prod a b",
    "list",
    "bump",
    "bump --only redis --to 7.4.2 --preview -vv",
    "generate --check",
    "generate -vv",
    "init",
];
/// One command for each way to quote a fault: its source line, and its message for scripts.
const COMMANDS_ON_MISTAKES: [&str; 2] = ["check -v", "diff --full --format markdown"];

/// Typical slips, each made on the line of a secret.
const MISTAKES: [fn(&str) -> String; 7] = [
    |line| format!(" {line}"),
    |line| format!("\t{}", line.trim_start()),
    |line| format!("{line}\n{line}"),
    |line| format!("{line}: ]"),
    |line| line.replacen("PLAIN", "\"PLAIN", 1),
    |line| line.replacen("PLAIN", "*PLAIN", 1),
    |line| line.replacen(": ", ":", 1),
];

/// Some files with a secret in them, in the form that `secrets/places.txt` describes.
struct Place {
    name: &'static str,
    text: &'static str,
}

fn places() -> Vec<Place> {
    let sections = PLACES.split("\n== ").skip(1).filter_map(|section| section.split_once('\n'));
    sections.map(|(name, text)| Place { name, text }).collect()
}

/// Writes the files of a place, with a secret that ends in `suffix`.
fn plant(project: &Project, text: &str, suffix: &str) {
    let secret = format!("{MARKER}{suffix}");
    let text = text.replace("PLAIN", &secret).replace("ENCODED", &STANDARD.encode(&secret));
    for file in format!("\n{text}").split("\n-- ").skip(1) {
        let (path, content) = file.split_once('\n').unwrap();
        let content = format!("{content}\n");
        let header = "resources: [all.yaml]\nnamespace: default\n";
        match path.split_once(' ') {
            Some((version, kind)) => set(project, "a", &object(version, kind, "s", &content)),
            None if path == "origin" => {
                project.git(&["remote", "set-url", "origin", content.trim()]);
            }
            None if path == "kustomization" => {
                project.write("apps/a/kustomization.yaml", header.to_owned() + &content);
            }
            None => drop(project.write(path, content)),
        }
    }
}

/// Sets up a generated platform that has an image to bump, and tokens in its environment.
fn project() -> Project {
    let project = platform("").with_variable("GITHUB_TOKEN", MARKER);
    let pod = "spec: {containers: [{name: redis, image: 'redis:7.4.1'}]}";
    set(&project, "b", &object("v1", "Pod", "redis", pod));
    project.run("--offline generate").ok();
    project.commit("Generate");
    project
}

/// Runs each command, and describes those that print the marker.
fn leaks(project: &Project, name: &str, commands: &[&str]) -> Vec<String> {
    let summary = project.root().with_file_name("summary.md");
    let mut found = Vec::new();
    for line in commands {
        if *line == "init" {
            std::fs::remove_file(project.root().join("stackbridge.yaml")).unwrap();
        }
        std::fs::write(&summary, "").unwrap();
        let mut command = project.stackbridge(&format!("--offline {line}"));
        let outcome = Outcome::of(command.env("GITHUB_STEP_SUMMARY", &summary));
        assert!(matches!(outcome.code, Some(0..=2)), "{name}: {outcome:?}");
        assert!(!outcome.stderr.contains("Usage:"), "{outcome:?}");
        let all = outcome.stdout + &outcome.stderr + &std::fs::read_to_string(&summary).unwrap();
        let encoded = STANDARD.encode(MARKER);
        let leak = all.lines().find(|line| line.contains(MARKER) || line.contains(&encoded));
        found.extend(leak.map(|leak| format!("{name} | {line} | {leak}")));
    }
    found
}

fn leaks_when_added_or_changed(place: &Place) -> Vec<String> {
    let project = project();
    plant(&project, place.text, "One");
    let mut found = leaks(&project, place.name, &["diff --full", "generate --check", "generate"]);
    project.commit("Add the secret");
    plant(&project, place.text, "Two");
    found.extend(leaks(&project, place.name, &COMMANDS));
    found
}

fn leaks_after_mistakes(place: &Place) -> Vec<String> {
    let project = project();
    let line = place.text.lines().find(|line| line.contains("PLAIN") || line.contains("ENCODED"));
    let line = line.unwrap();
    let mut found = Vec::new();
    for (number, mistake) in MISTAKES.iter().enumerate() {
        plant(&project, &place.text.replacen(line, &mistake(line), 1), "One");
        let name = format!("{}, mistake {number}", place.name);
        found.extend(leaks(&project, &name, &COMMANDS_ON_MISTAKES));
    }
    found
}

#[test]
fn no_command_prints_a_secret() {
    let found: Vec<_> = places().par_iter().flat_map(leaks_when_added_or_changed).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn no_mistake_makes_a_command_print_a_secret() {
    let found: Vec<_> = places().par_iter().flat_map(leaks_after_mistakes).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn what_is_plainly_no_secret_is_shown() {
    let project = platform("");
    let values = "spec:\n  values:\n    existingSecret: shown-1\n    passwordFile: shown-2\n    \
                  password: ${shown-3}\n    url: https://host:8443/shown-4?ref=shown-5.0.0\n    \
                  env: [{name: LOG_LEVEL, value: shown-6}]\n    args: [--port, shown-7]";
    let secret = object("v1", "Secret", "s", "stringData: {shown-8: value}");
    set(&project, "a", &(object("a.test/v1", "Release", "r", values) + &secret));
    let shown = project.run("--offline diff --full").ok().stdout;
    for number in 1..=8 {
        assert!(shown.contains(&format!("shown-{number}")), "{number}:\n{shown}");
    }
}
