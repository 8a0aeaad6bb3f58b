//! What `check` and `graph` believe about the API server, put to a real one.

use std::collections::BTreeSet;
use std::net::TcpListener;

use serde_json::json;

use crate::graph::stack_of;
use crate::support::cluster::{Cluster, eventually};

/// The positions of the objects that get a finding with this id.
fn reported(id: &str, objects: &[String]) -> BTreeSet<usize> {
    let report = run_on(objects, "check");
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["id"] == id).map(|finding| index(&finding["unit"])).collect()
}

/// Makes each object a unit of its own: `u0`, `u1`, ...
fn run_on(objects: &[String], command: &str) -> serde_json::Value {
    let apps: Vec<_> =
        (objects.iter().enumerate()).map(|(i, o)| (format!("u{i}"), [o.as_str()])).collect();
    let apps: Vec<_> = apps.iter().map(|(name, objects)| (name.as_str(), &objects[..])).collect();
    stack_of(&apps).run(&format!("{command} --stack stacks/dev --format json")).json()
}

fn index(unit: &serde_json::Value) -> usize {
    unit.as_str().unwrap()[1..].parse().unwrap()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn scopes_and_names_are_judged_as_the_server_judges_them() {
    let cluster = Cluster::start();
    let table = cluster.kubectl("api-resources --verbs=create,delete --no-headers").ok().stdout;
    // Each row ends with the API version, whether it is namespaced, and the kind.
    let kinds: Vec<Vec<&str>> =
        table.lines().map(|row| row.split_whitespace().rev().collect()).collect();
    let object = |api: &str, kind: &str, name: &str| {
        json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}}).to_string()
    };
    let objects: Vec<_> = (kinds.iter().enumerate())
        .map(|(i, row)| object(row[2], row[0], &format!("x{i}")))
        .collect();
    let namespaced: BTreeSet<_> = (0..kinds.len()).filter(|&i| kinds[i][1] == "true").collect();
    assert!(namespaced.len() > 20);
    assert_eq!(reported("no-namespace", &objects), namespaced);
    assert_eq!(reported("unserved-api", &objects), BTreeSet::new());

    let kinds = [
        ("v1", "Namespace"),
        ("v1", "Service"),
        ("v1", "ConfigMap"),
        ("batch/v1", "CronJob"),
        ("apps/v1", "StatefulSet"),
        ("policy/v1", "PodDisruptionBudget"),
        ("rbac.authorization.k8s.io/v1", "Role"),
    ];
    let (long, longer) = ("a".repeat(53), "a".repeat(64));
    let names = ["a.b", "1a", "a:B", "a-", "a%b", &long, &longer];
    let objects: Vec<_> =
        kinds.iter().flat_map(|(api, kind)| names.map(|name| object(api, kind, name))).collect();
    let is_refused = |i: &usize| {
        let refusal = cluster.kubectl_with("create --dry-run=server", &objects[*i]).stderr;
        refusal.contains("metadata.name")
    };
    let refused: BTreeSet<_> = (0..objects.len()).filter(is_refused).collect();
    let disputed = &reported("invalid-name", &objects) ^ &refused;
    assert_eq!(disputed.iter().map(|&i| &objects[i]).collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn an_object_waits_for_a_webhook_exactly_if_the_server_calls_it() {
    // It hangs up on every call, so whatever is intercepted is refused.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let webhook = |name: &str, resources: &str, scope: &str, more: &str| {
        format!(
            "{{name: {name}.example.test, admissionReviewVersions: [v1], sideEffects: None, \
             clientConfig: {{url: '{url}'}}, rules: [{{operations: [CREATE], apiGroups: ['*'], \
             apiVersions: ['*'], resources: [{resources}], scope: '{scope}'}}], {more}}}"
        )
    };
    let webhooks = [
        webhook(
            "a",
            "configmaps, namespaces, priorityclasses",
            "*",
            "namespaceSelector: {matchLabels: {mesh: a}}",
        ),
        webhook(
            "b",
            "'secrets/*'",
            "*",
            "objectSelector: {matchExpressions: [{key: mesh, operator: NotIn, values: [a]}]}",
        ),
        webhook(
            "c",
            "'*'",
            "Cluster",
            "objectSelector: {matchExpressions: [{key: c, operator: Exists}]}",
        ),
        webhook(
            "d",
            "serviceaccounts",
            "*",
            "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: out}}",
        ),
        webhook("e", "'*'", "*", "failurePolicy: Ignore"),
        webhook("f", "networkpolicies/status, endpoints", "Namespaced", ""),
    ];
    let object = |kind: &str, metadata: &str| {
        let (api, kind) = kind.split_once(' ').unwrap_or(("v1", kind));
        format!("apiVersion: {api}\nkind: {kind}\nmetadata: {{{metadata}}}\n")
    };
    let configuration =
        object("admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration", "name: x");
    let mut objects = vec![
        object("Namespace", "name: in, labels: {mesh: a}"),
        object("Namespace", "name: out"),
        format!("{configuration}webhooks: [{}]\n", webhooks.join(", ")),
    ];
    let cluster = Cluster::with_webhooks();
    cluster.apply(&objects.join("---\n"));
    let set_up = objects.len();
    for (at, labels) in ["", "mesh: a", "c: c"].into_iter().enumerate() {
        let metadata = format!("name: x{at}, labels: {{{labels}}}");
        for kind in [
            "Namespace",
            "scheduling.k8s.io/v1 PriorityClass",
            "rbac.authorization.k8s.io/v1 ClusterRole",
        ] {
            objects.push(object(kind, &metadata));
        }
        for kind in ["ConfigMap", "Secret", "ServiceAccount", "Endpoints"] {
            objects.extend(
                ["in", "out"].map(|ns| object(kind, &format!("{metadata}, namespace: {ns}"))),
            );
        }
    }

    let is_called = |object: &str| {
        cluster
            .kubectl_with("create --dry-run=server", object)
            .stderr
            .contains("failed calling webhook")
    };
    eventually("the webhooks are in force", || {
        is_called(&object("Secret", "name: x, namespace: in"))
    });
    let called: BTreeSet<_> = (set_up..objects.len()).filter(|&i| is_called(&objects[i])).collect();
    let graph = run_on(&objects, "graph");
    let edges = graph["edges"].as_array().unwrap().iter().filter(|edge| edge["dependency"] == "u2");
    let waiting: BTreeSet<_> =
        edges.map(|edge| index(&edge["unit"])).filter(|&i| i >= set_up).collect();
    assert_eq!((&called ^ &waiting).iter().map(|&i| &objects[i]).collect::<Vec<_>>(), [""; 0]);
    assert!(called.len() < objects.len() - set_up);
}
