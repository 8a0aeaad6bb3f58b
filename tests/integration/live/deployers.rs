//! The real Kluctl and kpt deploy the sample from our output. Also what the tests of k0s and Fleet share.
//!
//! `STACKBRIDGE_LIVE_PROGRAMS` holds `kluctl` and `kpt`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rig::supplied;
use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, Project};

pub const ALERT: &str = "{{ $labels.pod }} {% raw {# is down";

#[test]
#[ignore = "needs kluctl, etcd, kube-apiserver and kubectl"]
fn kluctl_deploys_the_sample() {
    deploys_in_order_and_prunes("kluctl", "--yes --no-update-check");
}

#[test]
#[ignore = "needs kpt, etcd, kube-apiserver and kubectl"]
fn kpt_deploys_the_sample() {
    deploys_in_order_and_prunes("kpt", "");
}

fn deploys_in_order_and_prunes(engine: &str, flags: &str) {
    let cluster = Cluster::start();
    let path = format!(
        "{}:{}",
        supplied(engine).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let project = sample(&format!("engine: {engine}"))
        .with_variable("KUBECONFIG", cluster.kubeconfig())
        .with_variable("PATH", path);
    // A unit with its own Namespace and CRD, text that looks like Jinja2, and an object to adopt.
    let kept = json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "alerts", "namespace": "default"}, "data": {"text": ALERT}});
    let pruned = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "pruned", "namespace": "extra"}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "extra"}});
    project.app("apps/extra/base", &format!("{kept}\n---\n{pruned}\n---\n{namespace}\n"));
    project.replace(
        "stacks/prod/kustomization.yaml",
        "resources:\n",
        "resources:\n- ../../apps/extra/base\n",
    );
    let earlier = kept.to_string().replace("is down", "was up");
    cluster.kubectl_with("apply --server-side --field-manager kustomize-controller", &earlier).ok();
    let uid = || cluster.get("configmap/alerts").unwrap()["metadata"]["uid"].clone();
    let adopted = uid();

    let report = project.run("generate other --format json").ok().json();
    let command = format!("{} {flags}", report["environments"][0]["connect"][0].as_str().unwrap());
    let deploy = || Outcome::of(project.command("sh").args(["-c", &command])).ok();
    std::thread::scope(|scope| {
        let running = scope.spawn(deploy);
        eventually("all else is ready, and the API is held back", || {
            running.is_finished() || make_ready(&cluster, "api").contains("api")
        });
        std::thread::sleep(std::time::Duration::from_secs(5));
        assert!(!make_ready(&cluster, "api").contains("web"), "web did not wait for the API");
        eventually("it has deployed", || {
            make_ready(&cluster, "");
            running.is_finished()
        });
    });
    let stack = project.run("render other").ok().stdout;
    let found = cluster.kubectl_with("get -o name", &stack).ok().stdout;
    assert_eq!(found.lines().count(), stack.split("\n---\n").count());
    assert_eq!(cluster.get("configmap/alerts").unwrap()["data"]["text"], ALERT);
    assert_eq!(uid(), adopted);

    project.app("apps/extra/base", &format!("{kept}\n")).run("generate other").ok();
    deploy();
    assert!(cluster.get("-n extra configmap/pruned").is_none());
    assert_eq!(cluster.get("namespace/extra").unwrap()["status"]["phase"], "Active");
}

/// Writes a finished rollout into every workload but `held`, and names them all.
fn make_ready(cluster: &Cluster, held: &str) -> BTreeSet<String> {
    let all = cluster.kubectl("get deployments,statefulsets -A -o json").ok().json();
    let ready = |workload: &Value| {
        let [name, namespace] =
            ["name", "namespace"].map(|key| workload["metadata"][key].as_str().unwrap());
        let (generation, count) =
            (&workload["metadata"]["generation"], &workload["spec"]["replicas"]);
        if name != held && workload["status"]["observedGeneration"] != *generation {
            let mut status = json!({"observedGeneration": generation, "replicas": count,
                "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count});
            match workload["kind"].as_str().unwrap() {
                "StatefulSet" => status["currentReplicas"] = count.clone(),
                _ => {
                    status["conditions"] = json!([{"type": "Available", "status": "True"},
                    {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}])
                }
            }
            cluster.set_status(
                &format!("-n {namespace} {}/{name}", workload["kind"].as_str().unwrap()),
                status,
            );
        }
        name.to_owned()
    };
    all["items"].as_array().unwrap().iter().map(ready).collect()
}

/// The sample, with its production stack as the environment `other`.
pub fn sample(settings: &str) -> Project {
    let project = Project::sample();
    let other = format!("environments:\n  other: {{stack: stacks/prod, {settings}}}\n");
    project.replace("stackbridge.yaml", "environments:\n", &other);
    project
}

/// Has production list an app with these objects.
pub fn add_app(project: &Project, name: &str, objects: &[Value]) {
    let documents: Vec<_> = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    project.app(&format!("apps/{name}/base"), &documents.concat());
    if !project.read(STACK).contains(&entry(name)) {
        project.replace(STACK, "resources:\n", &format!("resources:\n{}", entry(name)));
    }
}

/// Takes an app out of production.
pub fn remove_app(project: &Project, name: &str) {
    project.replace(STACK, &entry(name), "");
}

const STACK: &str = "stacks/prod/kustomization.yaml";

fn entry(app: &str) -> String {
    format!("- ../../apps/{app}/base\n")
}

/// A ConfigMap in `default`, with one value.
pub fn note(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": "default"}, "data": {"text": text}})
}

/// Returns the value of such a ConfigMap, if it exists.
pub fn text_of_note(cluster: &Cluster, name: &str) -> Option<String> {
    Some(cluster.get(&format!("-n default configmap/{name}"))?["data"]["text"].as_str()?.to_owned())
}

/// Whether the cluster has every object of the environment `other`.
pub fn has_everything(cluster: &Cluster, project: &Project) -> bool {
    cluster.kubectl_with("get -o name", &project.run("render other").ok().stdout).code == Some(0)
}
