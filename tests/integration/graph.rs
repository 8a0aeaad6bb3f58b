//! `graph` and `why`.

use serde_json::json;

use crate::support::Project;

const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
    metadata: {name: queues.x.test}, spec: {group: x.test, scope: Namespaced, names: {kind: Queue}}}";
const ACCOUNT: &str =
    "{apiVersion: v1, kind: ServiceAccount, metadata: {name: op, namespace: shop}}";
const QUEUE: &str =
    "{apiVersion: x.test/v1, kind: Queue, metadata: {name: orders, namespace: shop}}";

/// A stack `stacks/dev` of one app for each name and its objects.
pub fn stack_of(apps: &[(&str, &[&str])]) -> Project {
    let project = Project::new();
    let mut stack = String::from("resources:\n");
    for (name, objects) in apps {
        project.write(&format!("apps/{name}/base/kustomization.yaml"), "resources: [all.yaml]\n");
        project.write(&format!("apps/{name}/base/all.yaml"), objects.join("\n---\n") + "\n");
        stack += &format!("- ../../apps/{name}/base\n");
    }
    project.write("stacks/dev/kustomization.yaml", stack);
    project
}

/// An environment `dev` with these further settings, and more top-level keys.
pub fn configure(project: &Project, settings: &str, more: &str) {
    let config = format!("environments:\n  dev: {{stack: stacks/dev, {settings}}}\n{more}\n");
    project.write("stackbridge.yaml", config);
}

fn shop() -> Project {
    let monitor = "{apiVersion: y.test/v1, kind: Monitor, metadata: {name: m, namespace: shop}}";
    stack_of(&[
        ("namespaces", &[NAMESPACE]),
        ("operator", &[CRD, ACCOUNT]),
        ("orders", &[QUEUE, monitor]),
    ])
}

#[test]
fn prints_the_waves_and_what_comes_from_outside() {
    insta::assert_snapshot!(shop().run("graph --stack stacks/dev").ok().stdout);
}

#[test]
fn json_has_every_edge_and_marks_the_implied_ones() {
    let graph = shop().run("graph --stack stacks/dev --format json").ok().json();
    assert_eq!(graph["waves"], json!([["namespaces"], ["operator"], ["orders"]]));
    assert_eq!(graph["units"][2]["dependsOn"], json!(["operator"]));
    assert_eq!(graph["edges"][1]["status"], "implied");
    assert_eq!(
        graph["edges"][2]["evidence"][0]["reason"],
        "Queue/shop/orders is of kind Queue.x.test, from CustomResourceDefinition/queues.x.test"
    );
    assert_eq!(graph["outside"][0]["name"], "Monitor.y.test");
}

#[test]
fn draws_only_direct_edges() {
    let project = shop();
    let draw = |format| project.run(&format!("graph --stack stacks/dev --format {format}")).ok();
    insta::assert_snapshot!(draw("dot").stdout + &draw("mermaid").stdout);
    let svg = draw("svg").prints("Queue/shop/orders is of kind Queue.x.test").stdout;
    assert_eq!(svg.matches(r#"class="edge""#).count(), 2);
}

#[test]
fn a_name_stays_text_in_a_picture() {
    let role = r#"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: '<b>&"\', namespace: shop}}"#;
    let project = stack_of(&[("namespaces", &[NAMESPACE]), ("roles", &[role])]);
    project
        .run("graph --stack stacks/dev --format svg")
        .prints(r"Role/shop/&lt;b&gt;&amp;&quot;\ is in");
    project.run("graph --stack stacks/dev --format dot").prints(r#"Role/shop/<b>&\"\\ is in"#);
}

#[test]
fn the_picture_in_the_docs_is_the_samples() {
    let drawn = Project::sample().run("graph prod --format svg").ok().stdout;
    let kept = include_str!("../../docs/sample.svg").replace("\r\n", "\n");
    assert!(drawn == kept, "run `cargo run -- graph prod --format svg > docs/sample.svg`");
}

#[test]
fn why_follows_a_chain_and_says_when_there_is_none() {
    let late = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: default}}";
    let project =
        stack_of(&[("namespaces", &[NAMESPACE]), ("operator", &[ACCOUNT]), ("late", &[late])]);
    configure(&project, "engine: flux", "units: {late: {dependsOn: [operator]}}");
    project
        .run("why dev late namespaces")
        .ok()
        .prints("late waits for operator\n  the `dependsOn` of late lists operator")
        .prints("operator waits for namespaces\n  ServiceAccount/shop/op is in Namespace/shop");
    project
        .run("why dev operator")
        .ok()
        .prints("is in Namespace/shop")
        .prints("Waiting for it: late");
    project.run("why dev namespaces late").exits(1).prints("namespaces does not wait for late");
    assert_eq!(project.run("why dev late namespaces --format json").json()["waits"], true);
    project.run("why dev operater").exits(2).says("did you mean `operator`?");
}

#[test]
fn a_cycle_fails_with_its_evidence_and_the_printed_way_out_works() {
    let project = stack_of(&[("a", &[NAMESPACE, QUEUE]), ("b", &[CRD, ACCOUNT])]);
    configure(&project, "engine: flux", "");
    let way_out = "units: {a: {ignoreDependencies: [b]}}";
    project
        .run("graph dev")
        .exits(2)
        .says("a -> b -> a")
        .says("b -> a: ServiceAccount/shop/op is in Namespace/shop")
        .says(way_out);
    configure(&project, "engine: flux", way_out);
    project.run("graph dev").ok();
    project
        .run("why dev a b")
        .exits(1)
        .prints("a would wait for b, but its `ignoreDependencies`")
        .prints("Queue/shop/orders");
}

#[test]
fn a_focus_leaves_out_what_neither_waits_for_the_unit_nor_is_waited_for() {
    let other = ACCOUNT.replace("name: op", "name: other");
    let project = stack_of(&[
        ("namespaces", &[NAMESPACE]),
        ("operator", &[CRD, ACCOUNT]),
        ("orders", &[QUEUE]),
        ("sibling", &[&other]),
    ]);
    let focused =
        |format: &str| project.run(&format!("graph --stack stacks/dev --unit operator {format}"));
    let waves = focused("--format json").ok().json()["waves"].clone();
    assert_eq!(waves, json!([["namespaces"], ["operator"], ["orders"]]));
    for format in ["text", "json", "svg", "dot", "mermaid"] {
        let shown = focused(&format!("--format {format}")).ok().prints("orders").stdout;
        assert!(!shown.contains("sibling"), "{shown}");
    }
    project.run("graph --stack stacks/dev --unit order").exits(2).says("did you mean `orders`?");
}

#[test]
fn leaves_that_wait_for_the_same_units_share_a_box_and_an_arrow() {
    let [a, b, c] =
        ["a", "b", "c"].map(|name| ACCOUNT.replace("name: op", &format!("name: {name}")));
    let project =
        stack_of(&[("namespaces", &[NAMESPACE]), ("a", &[&a]), ("b", &[&b]), ("c", &[&c])]);
    let drawn = project.run("graph --stack stacks/dev --format svg").ok();
    let svg =
        drawn.prints("3 units wait for namespaces").prints("ServiceAccount/shop/b is in").stdout;
    assert_eq!(svg.matches(r#"class="edge""#).count(), 1);
}
