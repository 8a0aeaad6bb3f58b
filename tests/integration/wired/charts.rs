//! Charts on a machine that has no helm.

use crate::support::Project;
use crate::support::charts::{chart, namespace, release, repository, source};

/// A stack with two releases, and an object of a kind that one of them may define.
fn stack() -> Project {
    let project = Project::new();
    let releases = ["db", "web"].map(|name| release("shop", name, &chart(name, "1.0.0"))).concat();
    project
        .app("apps/sources", &(repository("https://charts.example.test") + &namespace("shop")))
        .app("apps/releases", &releases)
        .app(
            "apps/widgets",
            "{apiVersion: shop.test/v1, kind: Widget, metadata: {name: a, namespace: shop}}",
        )
        .stack("dev", &["apps/sources", "apps/releases", "apps/widgets"], "")
        .configure("flux", "");
    project
}

#[test]
fn unknown_charts_are_one_note_and_no_error() {
    let outcome = stack()
        .run("check --format json --fail-on warning")
        .ok()
        .prints("helm` is not on the PATH");
    assert_eq!(outcome.findings(), ["note unknown-objects apps/releases/objects.yaml:2"]);
}

#[test]
fn generate_needs_helm_only_under_inspect_charts() {
    let project = stack();
    project.run("generate").ok();
    project
        .configure("flux", "    inspectCharts: true\n")
        .refuses("generate")
        .says("helm` is not on the PATH");
}

#[test]
fn diff_names_the_release_that_it_cannot_compare_and_no_other() {
    let project = stack();
    project.run("generate").ok();
    project.commit("Generate").replace("apps/releases/objects.yaml", "1.0.0", "2.0.0");
    project.run("diff --base HEAD").ok().says("the objects of `helmrelease/db` may have changed");
    project.commit("Upgrade").replace(
        "apps/sources/objects.yaml",
        "charts.example",
        "other.example",
    );
    project
        .run("diff --base HEAD")
        .ok()
        .says("`helmrelease/db`, `helmrelease/web` may have changed");
    project.commit("Move").replace(
        "apps/widgets/objects.yaml",
        "name: a,",
        "name: a, labels: {a: b},",
    );
    assert_eq!(project.run("diff --base HEAD").ok().stderr, "");
}

#[test]
fn a_chart_folder_that_does_not_exist_is_an_error() {
    stack().refuses("check --chart-folder vendr").says("vendr");
}

#[test]
fn a_release_is_reinstalled_for_another_chart_and_not_for_another_folder() {
    let project = stack();
    let by_ref = "chartRef: {kind: OCIRepository, name: shop, namespace: flux-system}";
    let artifact = source("OCIRepository", "shop", "url: 'oci://charts.example.test/shop'");
    project
        .app("apps/sources", &(artifact + &namespace("shop")))
        .app("apps/releases", &release("shop", "web", by_ref));
    project.run("generate").ok();
    project.commit("Generate").replace("apps/sources/objects.yaml", "test/shop", "test/store");
    assert_eq!(
        project.run("diff --base HEAD --format json").dangers(),
        ["recreated HelmRelease/shop/web"]
    );

    let project = Project::sample();
    project.git(&["mv", "contrib/mailpit/chart", "contrib/mailpit/helm"]);
    project.replace("contrib/mailpit/base/release.yaml", "mailpit/chart", "mailpit/helm");
    project.run("diff --base HEAD --fail-on danger").ok();
}

#[test]
fn an_accepted_loss_may_be_in_an_unknown_chart() {
    let project = stack();
    project.configure("flux", "    acceptLoss: [PersistentVolumeClaim/shop/data]\n");
    project.run("check --fail-on warning").ok();
}

#[cfg(unix)]
#[test]
fn helm_is_not_started_while_no_chart_is_at_hand() {
    use std::os::unix::fs::PermissionsExt;

    let project = stack();
    project.write("helm", "#!/bin/sh\necho > \"$0.started\"\n");
    let helm = project.root().join("helm");
    std::fs::set_permissions(&helm, std::fs::Permissions::from_mode(0o755)).unwrap();
    let project = project.with_variable("STACKBRIDGE_HELM", helm.display());
    project.run("check --offline").ok().prints("the chart `db 1.0.0` cannot be had");
    assert!(!helm.with_extension("started").exists());
}
