//! Rancher Fleet's controller and agent install, update and remove what the example template writes.
//!
//! `STACKBRIDGE_LIVE_PROGRAMS` holds `fleetcontroller`, `fleetagent`, `fleet`, and Fleet's CRDs as
//! `fleet-crds.yaml`. A GitRepo starts a pod to run `fleet apply`. No pod runs here, so the test does.

use serde_json::{Value, json};

use super::deployers::{ALERT, add_app, has_everything, note, remove_app, sample, text_of_note};
use super::rig::{Controllers, Workloads, isolated, prepare, supplied};
use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, Project};

const OUTPUT: &str = "stacks/template/other";
const SYSTEM: &str = "cattle-fleet-system";

fn project() -> Project {
    let template = "{file: bundles.j2, values: {namespace: default, clusterLabels: {env: edge}}}";
    let project = sample(&format!("engine: template, source: rendered, template: {template}"));
    project.write("bundles.j2", include_str!("../../../examples/rancher-fleet/bundles.j2"));
    project
}

fn define_fleet(cluster: &Cluster) {
    cluster.define(&std::fs::read_to_string(supplied("fleet-crds.yaml")).unwrap());
}

/// Starts the controller and the agent. What an agent's registration would leave is made by hand.
fn start_fleet(cluster: &Cluster) -> Controllers {
    define_fleet(cluster);
    prepare(cluster, SYSTEM);
    for name in ["fleet-controller", "fleet-agent"] {
        cluster
            .kubectl(&format!("-n {SYSTEM} create configmap {name} --from-literal config={{}}"))
            .ok();
    }
    let mut controllers = Controllers::none();
    let mut start = |name: &str, prefix: &str, probe: &str, port: u16| {
        let mut command = cluster.command(supplied(name));
        for (setting, length) in
            [("LEASE_DURATION", "30s"), ("RENEW_DEADLINE", "25s"), ("RETRY_PERIOD", "10s")]
        {
            command.env(format!("CATTLE_ELECTION_{setting}"), length);
        }
        command.env(format!("{prefix}_METRICS_BIND_ADDRESS"), "0");
        command.env(format!("{prefix}_{probe}_BIND_ADDRESS"), format!("127.0.0.1:{port}"));
        controllers.spawn(
            name,
            &mut command,
            &format!("--namespace {SYSTEM} --leader-elect=false"),
            port,
        );
    };
    start("fleetcontroller", "FLEET", "HEALTHPROBE", 18081);

    let metadata = json!({"name": "edge", "namespace": "default", "labels": {"env": "edge"}});
    let edge = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": {}});
    cluster.apply(&edge.to_string());
    cluster.kubectl("create namespace cluster-edge").ok();
    let marks = "fleet.cattle.io/cluster-namespace=default fleet.cattle.io/cluster=edge";
    cluster.kubectl(&format!("annotate namespace cluster-edge {marks}")).ok();
    cluster.set_status("clusters.fleet.cattle.io/edge", json!({"namespace": "cluster-edge"}));
    let mut kubeconfig: Value =
        serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    kubeconfig["contexts"][0]["context"]["namespace"] = "cluster-edge".into();
    let data = json!({"kubeconfig": kubeconfig.to_string(), "clusterNamespace": "default", "clusterName": "edge"});
    let metadata = json!({"name": "fleet-agent", "namespace": SYSTEM});
    cluster.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
            .to_string(),
    );
    start("fleetagent", "FLEET_AGENT", "PROBE", 18082);
    controllers
}

/// Generates, and then does what the job of the generated GitRepo would.
fn deploy(cluster: &Cluster, project: &Project) {
    project.run("generate other --allow-removal").ok();
    let spec = &project.yaml(&format!("{OUTPUT}/gitrepo.yaml"))["spec"];
    let targets = project.home().join("targets.json");
    std::fs::write(&targets, json!({"targets": spec["targets"]}).to_string()).unwrap();
    let mut apply = cluster.command(supplied("fleet"));
    apply.current_dir(project.root()).args(["apply", "--namespace", "default"]);
    apply.args(["--label", "fleet.cattle.io/repo-name=other", "--targets-file"]).arg(targets);
    Outcome::of(apply.args(["other", spec["paths"][0].as_str().unwrap()])).ok();
}

fn is_at_rest(cluster: &Cluster) -> bool {
    let bundles = cluster.get("bundles.fleet.cattle.io").unwrap();
    bundles["items"].as_array().unwrap().iter().all(|it| it["status"]["summary"]["ready"] == 1)
}

#[test]
#[ignore = "needs Fleet, etcd, kube-apiserver, kube-controller-manager and kubectl"]
fn fleet_installs_in_order_updates_and_removes() {
    isolated(|| {
        let cluster = Cluster::with_controllers();
        let _fleet = start_fleet(&cluster);
        let workloads = Workloads::start(&cluster);
        let project = project();
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "extra"}});
        add_app(&project, "extra", &[note("alerts", ALERT), note("pruned", "1"), namespace]);
        add_app(&project, "gone", &[note("gone", "1")]);
        add_app(&project, "kept", &[note("kept", "1")]);
        project.replace(
            "stackbridge.yaml",
            "\nunits:\n",
            "\nunits:\n  kept: {onRemoval: orphan}\n",
        );
        cluster.apply(&note("alerts", "deployed by another engine").to_string());
        let uid = || cluster.get("configmap/alerts").unwrap()["metadata"]["uid"].clone();
        let adopted = uid();

        workloads.hold("api");
        deploy(&cluster, &project);
        let deployments = || cluster.kubectl("get deployments -A -o name").ok().stdout;
        eventually("the API is installed", || deployments().contains("/api\n"));
        std::thread::sleep(std::time::Duration::from_secs(20));
        assert!(!deployments().contains("/web\n"), "web did not wait for the API");
        workloads.release();
        eventually("the stack is ready", || {
            is_at_rest(&cluster) && has_everything(&cluster, &project)
        });
        assert_eq!((text_of_note(&cluster, "alerts").unwrap().as_str(), uid()), (ALERT, adopted));

        // Fleet prunes as Helm does, a Namespace too, so that needs `--allow-removal`.
        add_app(project.commit("Deploy"), "extra", &[note("alerts", "changed")]);
        project.refuses("generate other").says("Namespace/extra");
        deploy(&cluster, &project);
        eventually("one object is updated, and the other pruned", || {
            text_of_note(&cluster, "alerts").unwrap() == "changed"
                && text_of_note(&cluster, "pruned").is_none()
        });
        eventually("the Namespace is pruned", || cluster.get("namespace/extra").is_none());

        project.replace("stackbridge.yaml", "  kept: {onRemoval: orphan}\n", "");
        for app in ["kept", "gone"] {
            remove_app(&project, app);
        }
        deploy(&cluster, &project);
        eventually("the units are removed", || {
            let left = cluster.kubectl("get bundledeployments -A -o name").ok().stdout;
            text_of_note(&cluster, "gone").is_none() && !left.contains("other-kept")
        });
        assert!(text_of_note(&cluster, "kept").is_some());
        assert!(has_everything(&cluster, &project));
    });
}

/// A `fleet.yaml` is a name and a Bundle's spec. Fleet itself would ignore a misspelt key.
#[test]
#[ignore = "needs Fleet's CRDs, etcd, kube-apiserver and kubectl"]
fn fleet_s_schema_accepts_the_bundles() {
    let cluster = Cluster::start();
    define_fleet(&cluster);
    let project = project();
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
