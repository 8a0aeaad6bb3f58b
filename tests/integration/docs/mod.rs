//! Holds the manual to the program: its commands, its configurations and its links.

mod generated;
mod sessions;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Project, config_map, files_below};
use crate::wired::kustomization;

/// With these a command needs a cluster, a registry or a forge. Here it must get as far as asking for one; the
/// end-to-end tests go on from there.
const NEEDS_A_SERVER: [&str; 8] =
    ["apply", "delete", "--pr", "--write", "--continue", "--comment", "--charts", "--to=v"];

fn pages() -> Vec<(String, String)> {
    let docs = files_below(&path_of("docs")).into_keys().filter(|name| name.ends_with(".md"));
    let names = docs.map(|name| format!("docs/{name}"));
    let names = names.chain(["README.md", "CONTRIBUTING.md"].map(str::to_owned));
    names.map(|name| (name.clone(), read(&name))).collect()
}

fn path_of(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(page)
}

fn read(page: &str) -> String {
    std::fs::read_to_string(path_of(page)).unwrap_or_default().replace("\r\n", "\n")
}

/// Fails unless the page has this text. With `STACKBRIDGE_UPDATE_DOCS` set, writes it instead.
fn expect_page(page: &str, text: &str) {
    if std::env::var_os("STACKBRIDGE_UPDATE_DOCS").is_some() {
        return std::fs::write(path_of(page), text).unwrap();
    }
    let written = read(page);
    let difference = similar::TextDiff::from_lines(&*written, text).unified_diff().to_string();
    assert!(
        written == text,
        "{page} is stale: set STACKBRIDGE_UPDATE_DOCS=1 and run again\n{difference}"
    );
}

/// Each fenced block in one of these languages, with its page.
pub fn blocks(languages: &[&str]) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (page, text) in pages() {
        for block in text.split("\n```").skip(1).step_by(2) {
            let (language, body) = block.split_once('\n').unwrap();
            found.extend(
                languages.contains(&language.trim()).then(|| (page.clone(), format!("{body}\n"))),
            );
        }
    }
    found
}

fn merge(base: &mut Value, over: Value) {
    match (base.is_object(), over) {
        (true, Value::Object(fields)) => {
            fields.into_iter().for_each(|(k, v)| merge(&mut base[k], v))
        }
        (_, other) => *base = other,
    }
}

#[test]
fn the_commands_of_the_reference_run() {
    let mut count = 0;
    for (page, block) in blocks(&["sh"]) {
        let lines = block.lines().filter_map(|line| line.strip_prefix("stackbridge "));
        let lines: Vec<_> =
            lines.map(|line| line.split(['#', '|', '>']).next().unwrap().trim()).collect();
        let project = Project::sample().with_variable("GIT_ALLOW_PROTOCOL", "file");
        if lines.iter().any(|line| line.starts_with("init")) {
            project.git(&[
                "rm",
                "-rq",
                "stackbridge.yaml",
                "stackbridge.lock",
                "stacks/argo",
                "stacks/flux",
            ]);
            project.git(&["commit", "-q", "--amend", "-m", "Add the manifests"]);
        }
        if lines.iter().any(|line| line.starts_with("adopt")) {
            for name in ["db", "web"] {
                let object = kustomization(name, &format!("wired/{name}"), "");
                project.write(&format!("clusters/prod/{name}.yaml"), object);
                project.app(&format!("wired/{name}"), &config_map(name));
            }
            project.write("stackbridge.yaml", "environments:\n  prod: {entry: clusters/prod}\n");
            project.git(&["rm", "-q", "stackbridge.lock"]);
        }
        for line in lines {
            let outcome = project.run(&format!("{} --offline", line.replace(" --offline", "")));
            let words = line.replace("--to v", "--to=v");
            let needs_server =
                words.split(' ').any(|word| NEEDS_A_SERVER.iter().any(|w| word.starts_with(w)));
            let is_misused =
                ["Usage:", "no environment", "no unit"].iter().any(|t| outcome.stderr.contains(t));
            let is_fine =
                matches!(outcome.code, Some(0 | 1)) || needs_server && outcome.code == Some(2);
            assert!(is_fine && !is_misused, "{page}: stackbridge {line}\n{}", outcome.stderr);
            count += 1;
        }
    }
    assert!(count > 10, "only {count} commands were found");
}

#[test]
fn the_configurations_load() {
    let project = Project::sample();
    let sample = project.yaml("stackbridge.yaml");
    let schema = project.run("schema").ok().json();
    let mut count = 0;
    for (page, block) in blocks(&["yaml"]) {
        let Ok(shown) = serde_saphyr::from_str::<Value>(&block) else { continue };
        let mut keys = shown.as_object().into_iter().flatten();
        if keys.any(|(key, _)| key != "version" && schema["properties"].get(key).is_some()) {
            let mut whole = sample.clone();
            merge(&mut whole, shown);
            let outcome =
                project.write("stackbridge.yaml", whole.to_string()).run("list --offline");
            assert_eq!(outcome.code, Some(0), "{page}:\n{block}\n{}", outcome.stderr);
            count += 1;
        }
    }
    assert!(count > 5, "only {count} configurations were found");
}

#[test]
fn the_links_lead_somewhere() {
    let top = path_of("");
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() {
                top.join(&page)
            } else {
                top.join(&page).with_file_name(file)
            };
            assert!(path.exists(), "{page} links to {target}");
            let slug = |line: &str| {
                let title = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
                title.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let content = std::fs::read_to_string(path).unwrap_or_default();
            let has_anchor =
                content.lines().any(|line| line.starts_with('#') && slug(line) == anchor);
            assert!(anchor.is_empty() || has_anchor, "{page} links to {target}");
        }
    }
}
