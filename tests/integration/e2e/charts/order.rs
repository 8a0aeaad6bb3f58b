//! The order that the charts' objects call for.

use super::NOWHERE;
use crate::support::Project;
use crate::support::charts::{chart, namespace, release, repository, serve, shop};

const CONFIGURATION: &str = "    inspectCharts: true\nbuild: {chartFolder: vendor}\n";

/// A stack in which `widgets` uses a CRD of the chart in `operator`.
fn stack(url: &str, version: &str) -> Project {
    let project = Project::new().with_logged_helm();
    project
        .app("apps/sources", &(repository(url) + &namespace("shop")))
        .app("apps/operator", &release("shop", "web", &chart("shop", version)))
        .app(
            "apps/widgets",
            "{apiVersion: shop.test/v1, kind: Widget, metadata: {name: a, namespace: shop}}",
        )
        .stack("dev", &["apps/sources", "apps/operator", "apps/widgets"], "");
    project
}

#[track_caller]
fn waits_for(project: &Project) -> String {
    project.run("generate").ok();
    project.yaml("stacks/flux/dev/units/widgets.yaml")["spec"]["dependsOn"][0]["name"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
#[ignore = "needs helm"]
fn generate_writes_a_chart_s_edge_only_under_inspect_charts() {
    let project = stack(NOWHERE, "1.0.0");
    project.vendor(&shop("1.0.0", &[])).configure("flux", "build: {chartFolder: vendor}\n");
    assert_eq!(waits_for(&project), "dev-sources");
    assert_eq!(project.helm_runs().len(), 0);
    project
        .run("why dev widgets operator")
        .ok()
        .prints("CustomResourceDefinition/widgets.shop.test of the chart shop");
    project.run("check").ok().prints("`widgets` needs `operator`").prints("inspectCharts: true");
    project.commit("Generate").configure("flux", CONFIGURATION);
    project.run("diff --base HEAD").ok().prints("`widgets` now waits for `operator`");
    assert_eq!(waits_for(&project), "dev-operator");
    project.run("check").ok().says("no findings");
}

#[test]
#[ignore = "needs helm"]
fn generate_fails_rather_than_guess() {
    let server = serve(vec![shop("1.0.0", &[])]);
    let project = stack(&server.url(), "1.x");
    project.configure("flux", CONFIGURATION).refuses("generate --offline").says("cannot be had");
    assert_eq!(waits_for(&project), "dev-operator");
    project.refuses("generate --offline").says("only the cache says which version");
    project.configure(
        "flux",
        &format!("{CONFIGURATION}units: {{operator: {{inspectCharts: false}}}}"),
    );
    assert_eq!(waits_for(&project), "dev-sources");
}

#[test]
#[ignore = "needs helm"]
fn under_inspect_charts_generate_guards_a_chart_s_claim() {
    let project = stack(NOWHERE, "1.0.0");
    project.vendor(&shop("1.0.0", &[])).configure("flux", CONFIGURATION).run("generate").ok();
    project.commit("Generate").replace(
        "apps/operator/objects.yaml",
        "  interval",
        "  values: {persistence: {enabled: false}}\n  interval",
    );
    project.refuses("generate").says("`PersistentVolumeClaim/shop/data` would be deleted");
    project.configure(
        "flux",
        &format!("    acceptLoss: [PersistentVolumeClaim/shop/data]\n{CONFIGURATION}"),
    );
    project.run("generate").ok();
}

#[test]
#[ignore = "needs helm"]
fn init_inspects_charts_only_if_it_has_them_all() {
    let project = stack(NOWHERE, "1.0.0");
    project.run("init --offline").ok().says("will not come from its charts");
    assert!(!project.read("stackbridge.yaml").contains("inspectCharts"));
    let project = stack(NOWHERE, "1.0.0");
    project.vendor(&shop("1.0.0", &[])).run("init --offline --chart-folder vendor").ok();
    assert_eq!(project.yaml("stackbridge.yaml")["environments"]["dev"]["inspectCharts"], true);
}
