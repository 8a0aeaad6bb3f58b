//! `check` on Kubeflow, beside `generate` and beside `kustomize build` piped to kubeconform.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::measure::{Job, measure};
use super::{AtLeast, AtMost, Target, generate, kubeflow_clone, stackbridge};

/// The release has these faults, and a measured run must succeed.
const CONFIG: &str = "check: {ignore: [{id: invalid-name}, {id: no-namespace}]}\n";
/// kubeconform exits with 1 for a `null` that the API server takes, so only its summary is looked at.
const PIPELINE: &str = "kustomize build example | kubeconform -summary -ignore-missing-schemas \
    -schema-location 'schemas/{{ .ResourceKind }}.json' | grep 'Valid: [1-9].*Errors: 0'";

pub fn kubeflow() -> Vec<Target> {
    let Some(copy) = kubeflow_clone() else { return Vec::new() };
    let (root, name) = (copy.path(), "Kubeflow v1.9.1");
    fs::write(root.join("check.yaml"), CONFIG).unwrap();
    let line = "check --stack example --engine flux --config check.yaml";
    let [check, generate] = measure([
        stackbridge(&format!("{name}: `check`"), root, line),
        generate(name, root, "example"),
    ]);
    let mut targets = vec![Target {
        what: "Kubeflow: `check` over `generate`",
        figure: check.wall_seconds / generate.wall_seconds,
        limit: AtMost(2.0),
    }];
    if ["kustomize", "kubeconform"].iter().any(|it| Command::new(it).arg("-h").output().is_err()) {
        println!(
            "| {name}: skipped, because `kustomize` or `kubeconform` is not on the PATH | | | | |"
        );
        return targets;
    }
    write_schemas(&root.join("schemas"));
    let mut command = Command::new("sh");
    command.current_dir(root).args(["-c", PIPELINE]);
    let name = format!("{name}: `kustomize build` and kubeconform");
    let [theirs] = measure([Job { name, command, output: Vec::new() }]);
    targets.push(Target {
        what: "Kubeflow: `check`, times faster than kustomize and kubeconform",
        figure: theirs.wall_seconds / check.wall_seconds,
        limit: AtLeast(1.0),
    });
    targets
}

/// Writes the built-in kinds' schemas as JSON Schema. kubeconform gets none for custom resources, and so
/// has less to do than `check`.
fn write_schemas(folder: &Path) {
    let packed: &[u8] = include_bytes!("../../src/schema/recorded/kubernetes-1.34.json.gz");
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap();
    let text = text.replace(r#""$ref":"io."#, r##""$ref":"#/definitions/io."##);
    let recorded: Value = serde_json::from_str(&text).unwrap();
    fs::create_dir(folder).unwrap();
    fs::write(folder.join("all.json"), recorded.to_string()).unwrap();
    for (key, definition) in recorded["kinds"].as_object().unwrap() {
        let kind = key.split_once(' ').unwrap().1.to_lowercase();
        let schema =
            json!({"$ref": format!("all.json#/definitions/{}", definition.as_str().unwrap())});
        fs::write(folder.join(format!("{kind}.json")), schema.to_string()).unwrap();
    }
}
