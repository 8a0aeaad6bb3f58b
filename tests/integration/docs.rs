//! Runs the commands and the configurations that the manual shows, on the sample.

use std::path::Path;

use serde_json::Value;

use crate::support::{Project, config_map};
use crate::wired::kustomization;

/// With these a command needs a cluster, a registry or a forge. Here it must get as far as asking for one; the
/// end-to-end tests go on from there.
const NEEDS_A_SERVER: [&str; 8] =
    ["apply", "delete", "--pr", "--write", "--continue", "--comment", "--charts", "--to=v"];

fn pages() -> Vec<(String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(top.join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let names =
        docs.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
    let read = |name: String| (name.clone(), std::fs::read_to_string(top.join(name)).unwrap());
    names.chain(["README.md".to_owned()]).map(read).collect()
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
fn the_commands_run() {
    let mut count = 0;
    for (page, block) in blocks(&["sh", "console"]) {
        let lines = block
            .lines()
            .filter_map(|line| line.trim_start_matches("$ ").strip_prefix("stackbridge "));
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
    assert!(count > 20, "only {count} commands were found");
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
fn every_key_of_the_configuration_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let schema = Project::without_git().run("schema").ok().json();
    let types = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    let keys = types.filter_map(|one| one["properties"].as_object()).flat_map(|keys| keys.keys());
    let missing: Vec<_> = keys.filter(|key| !manual.contains(key.as_str())).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_links_lead_somewhere() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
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
