//! One environment on many clusters.

use serde_json::json;

use crate::support::Project;

const FLUX: &str =
    "    flux: {clusters: [{name: eu}, {name: us, kubeConfigSecret: west, shard: two}]}\n";

fn fleet(engine: &str, settings: &str) -> Project {
    let project = Project::two_apps();
    project.configure(engine, &format!("{settings}units:\n  web: {{dependsOn: [db]}}\n"));
    project
}

#[test]
fn flux_gets_each_unit_once_per_cluster() {
    let project = fleet("flux", FLUX);
    project.run("generate").ok();
    let listed = project.yaml("stacks/flux/dev/kustomization.yaml");
    let units = ["eu/db", "eu/web", "us/db", "us/web"].map(|unit| format!("clusters/{unit}.yaml"));
    assert_eq!(
        listed["resources"],
        json!(
            [&["source.yaml".to_owned(), "sources/dev.two.yaml".to_owned()], &units[..]].concat()
        )
    );

    let read = |path: &str| project.yaml(&format!("stacks/flux/dev/{path}.yaml"));
    for (cluster, secret, source, shard) in
        [("eu", "eu-kubeconfig", "dev", None), ("us", "west", "dev.two", Some("two"))]
    {
        let web = read(&format!("clusters/{cluster}/web"));
        assert_eq!(web["metadata"]["name"], format!("dev-web.{cluster}"));
        assert_eq!(web["metadata"]["labels"]["sharding.fluxcd.io/key"].as_str(), shard);
        assert_eq!(web["spec"]["dependsOn"], json!([{"name": format!("dev-db.{cluster}")}]));
        assert_eq!(web["spec"]["kubeConfig"]["secretRef"]["name"], secret);
        assert_eq!(web["spec"]["sourceRef"]["name"], source);
    }
    assert_eq!(read("sources/dev.two")["metadata"]["labels"]["sharding.fluxcd.io/key"], "two");
    assert_eq!(read("sources/dev.two")["spec"], read("source")["spec"]);
    assert!(read("root")["spec"]["kubeConfig"].is_null());
}

#[test]
fn a_shard_gets_a_source_although_the_bootstrap_s_is_reused() {
    let project = fleet("flux", &FLUX.replace("{clusters", "{source: flux-system, clusters"));
    project.run("generate").ok();
    assert_eq!(
        project.yaml("stacks/flux/dev/sources/flux-system.two.yaml")["spec"]["ref"]["branch"],
        "main"
    );
}

#[test]
fn an_application_set_becomes_a_matrix() {
    for (clusters, generator) in [
        (
            "selector: {env: dev}",
            json!({"clusters": {"selector": {"matchLabels": {"env": "dev"}}}}),
        ),
        (
            "names: [EU_1]",
            json!({"list": {"elements": [{"name": "EU_1", "nameNormalized": "eu-1"}]}}),
        ),
    ] {
        let project =
            fleet("argo-applicationset", &format!("    argo: {{clusters: {{{clusters}}}}}\n"));
        project.run("generate").ok();
        let spec = &project.yaml("stacks/argo/dev/applicationset.yaml")["spec"];
        let matrix = &spec["generators"][0]["matrix"]["generators"];
        assert_eq!(matrix[0]["list"]["elements"][1]["app"], "dev-web");
        assert_eq!(matrix[1], generator);
        assert_eq!(spec["template"]["metadata"]["name"], "{{ .app }}.{{ .nameNormalized }}");
        assert_eq!(spec["template"]["spec"]["destination"], json!({"name": "{{ .name }}"}));
    }
}

#[test]
fn a_fleet_that_cannot_work_is_refused() {
    let long = format!("flux: {{clusters: [{{name: {}}}]}}", "x".repeat(60));
    for (engine, settings, message) in [
        ("flux", "flux: {clusters: []}", "is empty"),
        ("flux", "flux: {clusters: [{name: a}, {name: a}]}", "repeated"),
        ("flux", "flux: {clusters: [{name: ../a}]}", "not a valid name"),
        ("flux", "flux: {kubeConfigSecret: a, clusters: [{name: a}]}", "both"),
        ("flux", &long, "longer than 63"),
        ("argo-app-of-apps", "argo: {clusters: {names: [a]}}", "argo-applicationset"),
        ("argo-applicationset", "argo: {clusters: {names: [a_b, a-b]}}", "repeated"),
        ("argo-applicationset", "argo: {clusters: {selector: {}}}", "every cluster"),
        ("argo-applicationset", "argo: {clusters: {names: [a]}, destination: {name: a}}", "both"),
    ] {
        fleet(engine, &format!("    {settings}\n"))
            .refuses("generate")
            .says(message)
            .says("stackbridge.yaml:");
    }
}

#[test]
fn a_cluster_joins_freely_and_leaves_only_on_request() {
    for (engine, settings, joins) in [
        ("flux", "    flux: {clusters: [{name: eu}]}\n", ("{name: eu}", "{name: eu}, {name: us}")),
        ("argo-applicationset", "    argo: {clusters: {names: [eu]}}\n", ("[eu]", "[eu, us]")),
    ] {
        let project = fleet(engine, settings);
        project.run("generate").ok();
        project.replace("stackbridge.yaml", joins.0, joins.1).run("generate").ok();
        project.replace("stackbridge.yaml", joins.1, joins.0);
        project.refuses("generate").says("no longer deploy to `us`");
        project.run("generate --allow-removal").ok();
    }
}

#[test]
fn a_change_that_would_replace_a_fleet_s_objects_is_refused() {
    let project = fleet("flux", "");
    project.run("generate").ok();
    project.replace("stackbridge.yaml", "units:", &format!("{FLUX}units:"));
    project.refuses("generate --allow-removal").says("a fleet has no handover");
    project.run("switch dev --now").ok();
    project.run("generate --check").ok();

    project.refuses("switch dev --to argo-applicationset").says("a fleet has no handover");
    project.replace("stackbridge.yaml", "units:", "    namePrefix: new-\nunits:");
    project.refuses("generate").says("a fleet has no handover");
}
