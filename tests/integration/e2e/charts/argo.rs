//! An Application's chart is rendered as Argo CD's repo-server does it.

use super::NOWHERE;
use crate::support::Project;
use crate::support::charts::{shop, shop_folder};
use crate::wired::{URL, application};

#[test]
#[ignore = "needs helm"]
fn a_published_chart_takes_files_values_and_parameters_in_that_order() {
    let helm = "releaseName: own, skipCrds: true, ignoreMissingValueFiles: true, kubeVersion: 1.31.2, \
        valueFiles: [$git/env/b.yaml, '$git/env/*.yaml', $git/absent.yaml, values.yaml], \
        values: 'tier: replaced', valuesObject: {extra: {d: inline, e: inline}}, \
        parameters: [{name: extra.e, value: '$ARGOCD_APP_NAME,$$x'}, {name: replicaCount, value: '2'}, \
        {name: extra.f, value: '7', forceString: true}], \
        fileParameters: [{name: greeting, path: $git/env/text}]";
    let sources = format!(
        "sources: [{{repoURL: '{NOWHERE}', chart: shop, targetRevision: 1.x, helm: {{{helm}}}}}, \
         {{repoURL: '{URL}', ref: git}}]\n"
    );
    let own = application("web", "", "");
    let project =
        Project::wired(&(own.split("source: ").next().unwrap().to_owned() + &sources)).with_helm();
    project.write("env/a.yaml", "extra: {b: a, d: a}").write("env/b.yaml", "extra: {b: b, c: b}");
    project.write("env/text", "a, b\n").vendor(&shop("1.2.0", &[]));
    let objects = project.with_vendored("render --format json").objects();
    let data = &objects["ConfigMap/default/settings"]["data"];
    assert_eq!(data["extra"], r#"{"a":"one","b":"a","c":"b","d":"inline","e":"web,$x","f":"7"}"#);
    assert_eq!(
        [&data["greeting"], &data["release"], &data["minor"]],
        [r#""a, b\n""#, "default/own", "31"]
    );
    let spec = &objects["Deployment/default/own"]["spec"];
    assert_eq!(
        format!("{} {}", spec["replicas"], spec["selector"]["matchLabels"]["tier"]),
        r#"2 "web""#
    );
    assert!(!objects.keys().any(|id| id.contains("widgets") || id.contains("probe")));
}

/// A chart that makes an Application of `apps/<name>` for each of `.Values.apps`.
fn app_of_apps() -> Project {
    let project = Project::new().with_helm();
    let each = application(
        "{{ . }}",
        "apps/{{ . }}",
        "helm: {valueFiles: ['values-{{ $.Values.name }}.yaml']}",
    );
    let outer = "{apiVersion: v2, name: outer, version: 1.0.0, \
        dependencies: [{name: shop, version: 1.0.0, repository: 'file://../../charts/shop'}]}";
    project
        .write("clusters/Chart.yaml", "{apiVersion: v2, name: cluster, version: 1.0.0}")
        .write("clusters/values.yaml", "{name: '', apps: [web]}")
        .write("clusters/values-eu.yaml", "name: eu")
        .write(
            "clusters/templates/apps.yaml",
            format!("{{{{ range .Values.apps }}}}\n{each}{{{{ end }}}}"),
        )
        .write("apps/web/Chart.yaml", outer)
        .write("apps/web/values-eu.yaml", "shop:\n  password: fixed\n  replicaCount: 5\n")
        .copy_in(&shop_folder(), "charts/shop");
    project.commit("Add the charts");
    project
}

#[test]
#[ignore = "needs helm"]
fn a_chart_of_applications_is_followed_from_its_values_or_its_root() {
    let project = app_of_apps();
    project.write(
        "root.yaml",
        application("root", "clusters", "helm: {valueFiles: [values-eu.yaml]}"),
    );
    for entry in ["clusters/values-eu.yaml", "root.yaml"] {
        let objects =
            project.run(&format!("render --offline --entry {entry} --format json")).objects();
        assert!(objects.contains_key("Application/argocd/web"));
        assert_eq!(objects["Deployment/default/web"]["spec"]["replicas"], 5);
    }
    project
        .run("check --offline --entry clusters")
        .ok()
        .prints("such as `clusters/values-eu.yaml`");
}

#[test]
#[ignore = "needs helm"]
fn init_finds_a_chart_of_applications_and_diff_sees_through_it() {
    let project = app_of_apps();
    project.run("init --offline").ok();
    assert_eq!(
        project.yaml("stackbridge.yaml")["environments"],
        serde_json::json!({"eu": {"entry": "clusters/values-eu.yaml"}})
    );
    project.commit("Configure").replace(
        "charts/shop/values.yaml",
        "enabled: true",
        "enabled: false",
    );
    let dangers = project.run("diff --offline --base HEAD --format json").ok().dangers();
    assert_eq!(dangers, ["pruned PersistentVolumeClaim/default/data"]);
    project.replace("apps/web/values-eu.yaml", "5", "five");
    let findings = project.run("check --offline --format json").exits(1).findings();
    assert_eq!(findings, ["error chart-failure apps/web/values-eu.yaml:3"]);
}

#[test]
#[ignore = "needs helm"]
fn an_umbrella_chart_s_own_files_are_checked_as_the_user_s() {
    let lock = "dependencies: [{name: shop, version: 0.9.0}]";
    for (file, text, finding) in [
        ("apps/web/Chart.lock", lock, "error chart-failure apps/web/Chart.yaml:1"),
        (
            "charts/shop/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 2.0.0}",
            "error chart-failure apps/web/Chart.yaml:1",
        ),
        (
            "apps/web/values.yaml",
            "shop:\n  persistence: {sise: 1}",
            "error chart-failure apps/web/values.yaml:2",
        ),
        (
            "apps/web/values.yaml",
            "shop: {}\nreplicaCount: 2",
            "warning chart-values apps/web/values.yaml:2",
        ),
        ("charts/shop/values.schema.json", "{", "error chart-failure clusters/values-eu.yaml:1"),
    ] {
        let check = "check --offline --entry clusters/values-eu.yaml --format json";
        let mut findings = app_of_apps().write(file, text).run(check).findings();
        findings.retain(|found| !found.contains("volatile-field"));
        assert_eq!(findings, [finding], "{file}");
    }
    let project = app_of_apps();
    project.write("charts/shop/.helmignore", "claim.yaml\n");
    let objects =
        project.run("render --offline --entry clusters/values-eu.yaml --format json").objects();
    assert!(
        objects.contains_key("Deployment/default/web")
            && !objects.contains_key("PersistentVolumeClaim/default/data")
    );
}

#[test]
#[ignore = "needs helm"]
fn a_bare_no_in_an_application_s_values_is_false() {
    let project = Project::wired(&application(
        "web",
        "shop",
        "helm: {valuesObject: {persistence: {enabled: true}}}",
    ))
    .with_helm();
    project.copy_in(&shop_folder(), "shop");
    project.commit("Install").replace("clusters/prod/all.yaml", "enabled: true", "enabled: no");
    let dangers = project.with_vendored("diff --base HEAD --format json").dangers();
    assert_eq!(dangers, ["pruned PersistentVolumeClaim/default/data"]);
}
