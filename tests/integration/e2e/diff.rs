//! `diff` against a real API server, a real forge and real upgrades.

use crate::diff::{dangers, object, platform, set};
use crate::support::cluster::Cluster;
use crate::support::forges::Gitea;
use crate::support::{Outcome, Project};

const POD: &str = "{metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: c, image: one}]}}";
const CLAIM: &str = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}";

/// An API version, a kind, the rest of a manifest, and edits of it, each as old and new text.
type Case = (&'static str, &'static str, String, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    let workload = |more: &str| format!("spec: {{selector: {{matchLabels: {{a: b}}}}, template: {POD}{more}}}");
    let set = format!(", serviceName: s, volumeClaimTemplates: [{{metadata: {{name: v}}, spec: {CLAIM}}}]");
    let job = format!("spec: {{backoffLimit: 1, template: {}}}", POD.replace("containers", "restartPolicy: Never, containers"));
    let crd = "spec: {group: a.test, scope: Namespaced, names: {kind: Thing, plural: NAME}, versions: \
               [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}";
    vec![
        ("apps/v1", "Deployment", workload(""), &[("{a: b}", "{c: d}"), ("one", "two")]),
        ("apps/v1", "DaemonSet", workload(""), &[("{a: b}", "{c: d}")]),
        ("apps/v1", "StatefulSet", workload(&set), &[
            ("{a: b}", "{c: d}"), ("one", "two"), ("serviceName: s", "serviceName: t"), ("2Gi", "3Gi"), ("2Gi", "2048Mi"),
            ("serviceName", "podManagementPolicy: Parallel, serviceName"),
            ("serviceName", "podManagementPolicy: OrderedReady, serviceName"),
            ("accessModes", "volumeMode: Filesystem, accessModes"),
            ("{metadata: {name: v}", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: v}"),
        ]),
        ("batch/v1", "Job", job, &[("one", "two"), ("Limit: 1", "Limit: 2")]),
        ("rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {kind: ClusterRole, name: view}".into(), &[
            ("view", "edit"), ("{kind", "{apiGroup: rbac.authorization.k8s.io, kind"),
        ]),
        ("v1", "Service", "spec: {ports: [{port: 80}]}".into(), &[("ports", "clusterIP: None, ports"), ("80", "81")]),
        ("v1", "PersistentVolumeClaim", format!("spec: {CLAIM}"), &[
            ("2Gi", "1Gi"), ("2Gi", "2048Mi"), ("Once", "Many"), ("accessModes", "volumeMode: Block, accessModes"),
        ]),
        ("v1", "PersistentVolume", "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}".into(), &[
            ("/a", "/b"), ("1Gi", "2Gi"),
        ]),
        ("v1", "ConfigMap", "immutable: true\ndata: {a: one}".into(), &[("one", "two"), ("true", "false")]),
        ("v1", "Secret", "stringData: {a: one}".into(), &[
            ("one", "two"), ("stringData", "type: a.test/b\nstringData"), ("stringData", "type: Opaque\nstringData"),
        ]),
        ("storage.k8s.io/v1", "StorageClass", "provisioner: a.test/p\nparameters: {a: one}".into(), &[
            ("a: one", "a: two"), ("/p", "/q"), ("param", "reclaimPolicy: Retain\nparam"), ("param", "allowVolumeExpansion: true\nparam"),
        ]),
        ("scheduling.k8s.io/v1", "PriorityClass", "value: 1".into(), &[("1", "2"), ("1", "1\npreemptionPolicy: Never")]),
        ("networking.k8s.io/v1", "IngressClass", "spec: {controller: a.test/one}".into(), &[("one", "two")]),
        ("node.k8s.io/v1", "RuntimeClass", "handler: one".into(), &[("one", "two")]),
        ("storage.k8s.io/v1", "CSIDriver", "spec: {podInfoOnMount: true}".into(), &[("pod", "attachRequired: false, pod")]),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition", crd.into(), &[("name: v1", "name: v2")]),
    ]
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn an_update_is_a_danger_exactly_when_the_api_server_refuses_it() {
    let mut updates = Vec::new();
    for (api_version, kind, rest, edits) in cases() {
        for (old, new) in edits {
            let plural = format!("case{}s", updates.len());
            let name = if kind.starts_with("Custom") {
                format!("{plural}.a.test")
            } else {
                plural.clone()
            };
            let manifest =
                |rest: &str| object(api_version, kind, &name, &rest.replace("NAME", &plural));
            updates.push((
                format!("{kind}/{name}"),
                manifest(&rest),
                manifest(&rest.replacen(old, new, 1)),
            ));
        }
    }
    let before: String = updates.iter().map(|update| update.1.as_str()).collect();
    let after: String = updates.iter().map(|update| update.2.as_str()).collect();
    let project = platform(&before);
    set(&project, "a", &after);
    let found = dangers(&project);

    let cluster = Cluster::start();
    cluster.apply(&before);
    for (id, _, after) in &updates {
        project.write("update.yaml", after);
        let mut kubectl = cluster.command("kubectl");
        kubectl.args(["apply", "--server-side", "-f"]).arg(project.root().join("update.yaml"));
        let outcome = Outcome::of(&mut kubectl);
        let is_danger = found.iter().any(|danger| danger.ends_with(id));
        assert_eq!(is_danger, outcome.stderr.contains("invalid"), "{after}{outcome:?}");
        assert_eq!(is_danger, outcome.code != Some(0), "{after}{outcome:?}");
    }
}

#[test]
#[ignore = "needs gitea"]
fn a_real_forge_keeps_one_comment() {
    let gitea = Gitea::start();
    let project = gitea.host(platform(""));
    project.git(&["checkout", "-qb", "topic"]);
    set(&project, "a", &object("v1", "ConfigMap", "first", ""));
    gitea.git(project.commit("Add a ConfigMap"), &["push", "-q", "origin", "topic"]);
    let pull = serde_json::json!({"head": "topic", "base": "main", "title": "Add"});
    gitea.api("POST", "/pulls", Some(pull));

    project.run("diff --comment --pull-request 1").ok();
    project
        .replace("apps/a/all.yaml", "first", "second")
        .run("diff --comment --pull-request 1")
        .ok();
    let comments = gitea.api("GET", "/issues/1/comments", None);
    assert_eq!(comments.as_array().unwrap().len(), 1);
    assert!(comments[0]["body"].as_str().unwrap().contains("+ ConfigMap/default/second"));
}

#[test]
#[ignore = "needs the corpus"]
fn a_kubeflow_upgrade_of_the_corpus_shows_its_dangers() {
    let project = Project::corpus("upstream.git");
    project.git(&["checkout", "-q", "v1.10.2"]);
    let outcome = project.run("diff --stack example --base v1.9.1 --format markdown").ok();
    assert!(outcome.stdout.len() < 65_536);
    outcome
        .prints("meta-controller-cluster-role-binding` changes the immutable `roleRef`")
        .prints("`CustomResourceDefinition/mxjobs.kubeflow.org` would be deleted");
}

#[test]
#[ignore = "needs curl, tar and sha256sum"]
fn the_action_installs_a_release_only_if_its_checksum_holds() {
    let project = Project::without_git();
    let folder = "acme/stackbridge/releases/download/v1.0.0";
    let archive = "stackbridge-x86_64-unknown-linux-musl.tar.gz";
    project.write(&format!("{folder}/stackbridge"), "the program");
    let pack = format!(
        "cd {folder}; tar -czf {archive} stackbridge; sha256sum {archive} >{archive}.sha256"
    );
    Outcome::of(project.command("sh").args(["-ec", &pack])).ok();
    let root = project.root().display().to_string();
    let install = |temp: &str| {
        let mut step = project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action"));
        step.envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64"), ("ACTION_REF", "v1.0.0")]);
        step.env("ACTION_REPOSITORY", "acme/stackbridge")
            .env("GITHUB_SERVER_URL", format!("file://{root}"));
        step.env("RUNNER_TEMP", format!("{root}/{temp}"))
            .env("GITHUB_PATH", format!("{root}/path"));
        Outcome::of(step.arg("install"))
    };
    install("good").ok();
    assert_eq!(project.read("good/stackbridge/bin/stackbridge"), "the program");
    assert_eq!(project.read("path"), format!("{root}/good/stackbridge/bin\n"));

    project.write(&format!("{folder}/{archive}"), "damaged");
    install("bad").exits(1).prints("FAILED");
    assert!(!project.has("bad/stackbridge/bin/stackbridge"));
}
