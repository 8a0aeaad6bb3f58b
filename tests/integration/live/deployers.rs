//! The real Kluctl and kpt deploy the sample from our output, and Fleet's CRDs check its bundles.
//!
//! `STACKBRIDGE_LIVE_PROGRAMS` holds `kluctl`, `kpt`, and Fleet's CRDs as `fleet-crds.yaml`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rig::supplied;
use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, Project};

const ALERT: &str = "{{ $labels.pod }} {% raw {# is down";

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

/// A `fleet.yaml` is a name and a Bundle's spec. Fleet itself would ignore a misspelt key.
#[test]
#[ignore = "needs Fleet's CRDs, etcd, kube-apiserver and kubectl"]
fn fleet_s_schema_accepts_the_bundles() {
    let cluster = Cluster::start();
    cluster.define(&std::fs::read_to_string(supplied("fleet-crds.yaml")).unwrap());
    let template = "{file: bundles.j2, values: {namespace: default, clusterLabels: {env: edge}}}";
    let project = sample(&format!("engine: template, source: rendered, template: {template}"));
    project.write("bundles.j2", include_str!("../../../examples/rancher-fleet/bundles.j2"));
    project.run("generate other").ok();

    let units = project.names_in("stacks/template/other/bundles");
    let bundle = |unit: &String| {
        let mut spec = project.yaml(&format!("stacks/template/other/bundles/{unit}/fleet.yaml"));
        let name = spec.as_object_mut().unwrap().remove("name");
        let bundle = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "Bundle",
            "metadata": {"name": name}, "spec": spec});
        format!("---\n{bundle}\n")
    };
    let bundles: String = units.iter().map(bundle).collect();
    let all = project.read("stacks/template/other/gitrepo.yaml") + &bundles;
    assert_eq!(cluster.validate(&all), units.len() + 1);
    let misspelt = all.replace("dependsOn", "dependOn");
    cluster
        .kubectl_with("apply --server-side --dry-run=server", &misspelt)
        .exits(1)
        .says("dependOn");
}

/// The sample, with its production stack as the environment `other`.
fn sample(settings: &str) -> Project {
    let project = Project::sample();
    let other = format!("environments:\n  other: {{stack: stacks/prod, {settings}}}\n");
    project.replace("stackbridge.yaml", "environments:\n", &other);
    project
}
