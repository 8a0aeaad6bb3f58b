//! What comes from a platform or an operator, and references that hold nothing back.

use super::{app, findings, named, object, pod};
use crate::graph::{configure, stack_of};
use crate::support::Project;

fn subscription(package: &str) -> String {
    let metadata = "name: x, namespace: openshift-operators";
    object(
        "operators.coreos.com/v1alpha1 Subscription",
        metadata,
        &format!("spec: {{name: {package}}}"),
    )
}

#[test]
fn a_platform_brings_namespaces_and_apis() {
    let objects = [
        named("route.openshift.io/v1 Route", ""),
        named("monitoring.coreos.com/v1 PodMonitor", ""),
        object("ConfigMap", "name: x, namespace: openshift-config", ""),
    ];
    let project = app(&objects.each_ref().map(String::as_str), "engine: flux");
    assert_eq!(findings(&project), ["warning unknown-platform"]);
    project.run("check --stack stacks/dev --platform openshift").ok().says("no findings");
    project.run("check --platform openshift").exits(2).says("only for `--stack` and `--entry`");
    configure(&project, "engine: flux, platform: openshift", "");
    assert_eq!(findings(&project), [""; 0]);
    configure(&project, "engine: flux, platform: k3s", "");
    assert_eq!(
        findings(&project),
        ["error missing-namespace", "error missing-kind", "error missing-kind"]
    );
}

#[test]
fn the_kinds_of_one_missing_group_are_one_finding_until_one_is_silenced() {
    let project =
        app(&[&named("x.test/v1 Queue", ""), &named("x.test/v1 Topic", "")], "engine: flux");
    project
        .run("check")
        .exits(1)
        .prints("likewise, nothing provides Topic.x.test")
        .says("1 error.");
    configure(
        &project,
        "engine: flux",
        "check: {ignore: [{id: missing-kind, object: Queue/default/x}]}",
    );
    project
        .run("check")
        .exits(1)
        .prints("nothing provides Topic.x.test")
        .says("1 error, 1 silenced.");
}

#[test]
fn a_subscription_orders_the_users_of_its_apis() {
    let kafka = named("kafka.strimzi.io/v1 Kafka", "");
    let project = stack_of(&[("operator", &[&subscription("amq-streams")]), ("events", &[&kafka])]);
    let waits = || project.read("stacks/flux/dev/units/events.yaml").contains("name: dev-operator");

    // What an earlier release generated stays as it is until `platform` is set.
    configure(&project, "engine: flux", "");
    project.run("generate").ok();
    assert!(!waits());
    project.run("why dev events operator").ok().prints("from Subscription/openshift-operators/x");
    assert_eq!(findings(&project), ["warning unknown-platform", "warning missing-dependency"]);

    configure(&project, "engine: flux, platform: openshift", "");
    project.run("generate").ok();
    assert!(waits());
    assert_eq!(findings(&project), [""; 0]);
}

#[test]
fn what_an_operator_may_bring_is_no_error() {
    let (queue, mounting) =
        (named("x.test/v1 Queue", ""), pod("envFrom: [{secretRef: {name: s}}]", ""));
    for (package, object, expected) in [
        ("an-unknown-operator", &queue, ""),
        ("amq-streams", &queue, "warning missing-kind"),
        ("amq-streams", &mounting, "warning missing-object"),
    ] {
        let project = app(&[&subscription(package), object], "engine: flux, platform: openshift");
        assert_eq!(findings(&project).join(", "), expected, "{package}");
    }
}

/// The unit `a` has the namespace and a workload, and `b` has the ConfigMap that this reads.
fn circle(kind: &str, spec: &str) -> Project {
    let pods = "{containers: [{name: c, image: web, envFrom: [{configMapRef: {name: x}}]}], restartPolicy: Never}";
    let pods =
        if kind.ends_with("Job") { pods.to_owned() } else { pods.replace("Never", "Always") };
    let spec = spec
        .replace("PODS", &format!("template: {{metadata: {{labels: {{a: b}}}}, spec: {pods}}}"));
    let workload = object(kind, "name: x, namespace: shop", &format!("spec: {{{spec}}}"));
    let (namespace, map) = (
        object("Namespace", "name: shop", ""),
        object("ConfigMap", "name: x, namespace: shop", ""),
    );
    let project = stack_of(&[("a", &[&namespace, &workload]), ("b", &[&map])]);
    configure(&project, "engine: flux", "");
    project
}

#[test]
fn a_need_of_pods_that_do_not_start_makes_no_cycle() {
    let selector = "selector: {matchLabels: {a: b}}";
    for (kind, spec) in [
        ("batch/v1 CronJob", "schedule: '@daily', jobTemplate: {spec: {PODS}}"),
        ("batch/v1 Job", "suspend: true, PODS"),
        ("apps/v1 Deployment", &format!("replicas: 0, {selector}, PODS")),
    ] {
        let project = circle(kind, spec);
        project.run("generate").ok().says("a does not wait for b");
        assert!(project.read("stacks/flux/dev/units/b.yaml").contains("name: dev-a"));
        project.stack("dev", &["apps/a/base"], "");
        assert_eq!(findings(&project), ["error missing-object"], "it is still needed");
    }
    circle("apps/v1 Deployment", &format!("{selector}, PODS"))
        .refuses("generate")
        .says("wait for each other");
}
