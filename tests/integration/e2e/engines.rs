//! Generated output against the real kustomize and flux programs.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Outcome, Project, program};

/// Each object as text, without the labels that Flux adds.
fn objects(yaml: &str) -> Vec<String> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    let text = |mut object: Value| {
        let metadata = object["metadata"].as_object_mut().unwrap();
        if let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut) {
            labels.retain(|key, _| !key.starts_with("kustomize.toolkit.fluxcd.io/"));
        }
        metadata.retain(|_, value| *value != serde_json::json!({}));
        object.sort_all_objects();
        object.to_string()
    };
    documents.into_iter().map(text).collect()
}

fn kustomize_build(project: &Project, folder: &str) -> Vec<String> {
    objects(&Outcome::of(project.command(program("kustomize")).args(["build", folder])).ok().stdout)
}

#[test]
#[ignore = "needs kustomize and flux"]
fn flux_builds_the_units_into_exactly_the_stack() {
    for source in ["kustomize", "rendered"] {
        let project = Project::fixture("layered");
        project.replace(
            "stackbridge.yaml",
            "engine: flux",
            &format!("engine: flux\n    source: {source}"),
        );
        project.run("generate").ok();
        let mut built = Vec::new();
        for name in project.names_in("stacks/flux/prod/units") {
            let file = format!("stacks/flux/prod/units/{name}");
            let unit = project.yaml(&file);
            let text = |pointer| unit.pointer(pointer).and_then(Value::as_str).unwrap();
            let mut flux = project.command(program("flux"));
            flux.args(["build", "kustomization", text("/metadata/name"), "--dry-run"]);
            flux.args(["--kustomization-file", &file, "--path", text("/spec/path")]);
            built.extend(objects(&Outcome::of(&mut flux).ok().stdout));
        }
        let mut stack = kustomize_build(&project, "stacks/prod");
        built.sort();
        stack.sort();
        assert_eq!(built, stack);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn both_renderers_generate_the_same_bytes() {
    program("kustomize");
    Project::sample().run("generate --check --renderer kustomize").ok();
    let project = Project::fixture("layered");
    let others = "  argo: {stack: stacks/prod, engine: argo-applicationset}\n  plain: {stack: stacks/prod, engine: plain}\n";
    project.write("stackbridge.yaml", project.read("stackbridge.yaml") + others);
    project.run("generate --renderer builtin").ok();
    project.run("generate --check --renderer kustomize").ok();
}

#[test]
#[ignore = "needs kustomize and the corpus"]
fn corpus_kubeflow_with_pod_security_components_is_split_exactly() {
    let project = Project::corpus("kubeflow-v1.9.1");
    let baseline = "components:\n- ../contrib/security/PSS/static/baseline";
    project.replace("example/kustomization.yaml", "\ncomponents:", &format!("\n{baseline}"));
    project.run("generate --stack example --engine flux --out out").ok().says("28 units");
    let path = |name: &String| project.yaml(&format!("out/units/{name}"))["spec"]["path"].clone();
    let paths: Vec<Value> = project.names_in("out/units").iter().map(path).collect();
    let built = paths.iter().flat_map(|path| kustomize_build(&project, path.as_str().unwrap()));
    let built: BTreeSet<String> = built.collect();
    assert!(built.iter().any(|object| object.contains("pod-security.kubernetes.io/enforce")));
    assert!(built == kustomize_build(&project, "example").into_iter().collect());
}
