//! Kubeflow v1.9.1: 569 objects, of which 77 fail when they are applied in the stack's order.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::site::{Run, text};
use crate::support::Project;
use crate::support::cluster::{Cluster, eventually};

const APPLY: &str = "apply --stack example --yes --no-wait --format json";

#[test]
#[ignore = "needs the corpus, etcd, kube-apiserver and kubectl"]
fn corpus_installs_in_one_pass_then_prunes_and_deletes() {
    let cluster = Cluster::start();
    let project = kubeflow(&cluster);
    // It holds custom resources, so by default it would be orphaned.
    let entry = "apps/tensorboard/tensorboards-web-app/upstream/overlays/istio";
    let config =
        "{version: 1, environments: {}, units: {tensorboards-web-app: {onRemoval: delete}}}";
    project.write("stackbridge.yaml", config);
    let stack = project.run("render example").ok().stdout;
    let live = || versions(&cluster, &stack);

    assert_eq!(with_action(&apply(&project)["units"], "create").len(), 569);
    let mut installed = live();
    assert_eq!(installed.len(), 568);

    assert_eq!(with_action(&apply(&project)["units"], "unchanged").len(), 568);
    assert_eq!(live(), installed);

    let dropped = versions(&cluster, &project.run(&format!("render {entry}")).ok().stdout);
    project.replace("example/kustomization.yaml", &format!("- ../{entry}\n"), "");
    apply(&project);
    installed.retain(|id, _| !dropped.contains_key(id));
    assert!(installed.len() < 568);
    assert_eq!(live(), installed);

    let report = project.run("delete --stack example --yes --format json").ok().json();
    let kept = with_action(&report["removals"], "keep");
    assert!(kept.iter().all(|object| object["reason"] == "onRemoval: orphan"));
    assert!(kept.len() < installed.len());
    let left = live();
    let kept: BTreeSet<_> = kept.iter().map(|object| text(&object["object"])).collect();
    let found: BTreeSet<_> = left.keys().map(String::as_str).collect();
    assert_eq!(Vec::from_iter(kept.symmetric_difference(&found)), Vec::<&&str>::new());
    assert!(left.iter().all(|(id, version)| installed[id] == *version));
}

#[test]
#[ignore = "needs the corpus, etcd, kube-apiserver and kubectl"]
fn corpus_converges_after_a_killed_run() {
    let cluster = Cluster::start();
    let project = kubeflow(&cluster);
    let killed = Run::start(&project, APPLY);
    eventually("it is under way", || cluster.get("namespace/kubeflow").is_some());
    drop(killed);
    let created = with_action(&apply(&project)["units"], "create").len();
    assert!((2..569).contains(&created), "it was not killed midway");
    assert_eq!(versions(&cluster, &project.run("render example").ok().stdout).len(), 568);
}

fn kubeflow(cluster: &Cluster) -> Project {
    Project::corpus("kubeflow-v1.9.1").with_variable("KUBECONFIG", cluster.kubeconfig())
}

/// Only the Profile may fail. It is named `$(profile-name)`, which no server accepts.
#[track_caller]
fn apply(project: &Project) -> Value {
    let report = project.run(APPLY).exits(2).json();
    let unfinished =
        report["units"].as_array().unwrap().iter().filter(|unit| unit["result"] != "done");
    let failures: Vec<_> =
        unfinished.flat_map(|unit| unit["failures"].as_array().unwrap()).collect();
    assert!(
        failures.len() == 1 && text(&failures[0]["object"]) == "Profile/$(profile-name)",
        "{failures:?}"
    );
    report
}

fn with_action<'a>(units: &'a Value, action: &str) -> Vec<&'a Value> {
    let objects =
        units.as_array().unwrap().iter().flat_map(|unit| unit["objects"].as_array().unwrap());
    objects.filter(|object| object["action"] == action).collect()
}

/// The UID and the version of each object of `yaml` that exists.
fn versions(cluster: &Cluster, yaml: &str) -> BTreeMap<String, Value> {
    let found = cluster.kubectl_with("get --ignore-not-found -o json", yaml).json();
    let version = |object: &Value| {
        let metadata = &object["metadata"];
        let parts = [&object["kind"], &metadata["namespace"], &metadata["name"]];
        let id = parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join("/");
        (id, json!([metadata["uid"], metadata["resourceVersion"]]))
    };
    found["items"].as_array().unwrap().iter().map(version).collect()
}
