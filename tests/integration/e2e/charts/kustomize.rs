//! `helmCharts`, beside the kustomize program.

use super::NOWHERE;
use crate::support::charts::{by_id, shop, shop_folder};
use crate::support::{Outcome, Project, program};

/// The app `web`, whose kustomization has these lines and the chart `shop` with no clock in it.
fn with_entry(kustomization: &str) -> Project {
    let project = Project::new().with_helm();
    project.copy_in(&shop_folder(), "apps/web/charts/shop");
    project.replace("apps/web/charts/shop/templates/deployment.yaml", "now | date \"2006\"", "1");
    project.write("apps/web/kustomization.yaml", kustomization).stack("dev", &["apps/web"], "");
    project
}

#[test]
#[ignore = "needs kustomize and helm"]
fn the_built_in_renderer_gives_what_kustomize_does() {
    let plugin = "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}, \
        name: shop, releaseName: own, valuesFile: fixed.yaml}";
    for kustomization in [
        "helmCharts: [{name: shop, valuesFile: fixed.yaml}]",
        "helmCharts: [{name: shop, releaseName: own, namespace: own, includeCRDs: true, skipTests: true, \
         valuesInline: {password: a, greeting: yes, extra: {a: null, b: [1], on: 1}}}]\nnamePrefix: p-",
        "helmCharts: [{name: shop, skipHooks: true, kubeVersion: '1.30', apiVersions: [watch.test/v1], \
         valuesFile: fixed.yaml, valuesMerge: merge, valuesInline: {greeting: lost, tier: kept}}]",
        "helmCharts: [{name: shop, valuesMerge: replace, valuesInline: {greeting: lost, extra: {a: null}}, \
         additionalValuesFiles: [fixed.yaml]}]\nnamespace: inner",
        "helmCharts: [{name: shop, valuesFile: fixed.yaml, valuesInline: {tier: a}}]\npatches: [{target: \
         {kind: Secret}, patch: '- {op: add, path: /metadata/annotations/a, value: b}'}]",
        "generators: [plugin.yaml]",
    ] {
        let project = with_entry(kustomization);
        project.write(
            "apps/web/fixed.yaml",
            "password: fixed\ngreeting: no\nextra: {a: null, c: 1}\ntier:\n",
        );
        project.write("apps/web/plugin.yaml", plugin).stack(
            "dev",
            &["apps/web"],
            "namespace: outer\n",
        );
        let mut kustomize = project.command(program("kustomize"));
        let theirs =
            Outcome::of(kustomize.args(["build", "--enable-helm", "stacks/dev"])).ok().stdout;
        let ours = project
            .run("render stacks/dev --enable-helm --renderer builtin --format json")
            .objects();
        assert_eq!(ours, by_id(serde_saphyr::from_multiple(&theirs).unwrap()), "{kustomization}");
    }
}

#[test]
#[ignore = "needs helm"]
fn a_published_chart_is_never_unpacked_into_the_repository() {
    let project =
        with_entry(&format!("helmCharts: [{{name: shop, repo: '{NOWHERE}', version: 1.0.0}}]"));
    let line = "render stacks/dev --enable-helm --offline";
    project.refuses(line).says("the chart `shop 1.0.0` cannot be had").says("kustomization.yaml:1");
    let before = project.vendor(&shop("1.0.0", &[])).files();
    project.run(&format!("{line} --chart-folder vendor")).ok().prints("name: release-name");
    assert_eq!(project.files(), before);
}

#[test]
#[ignore = "needs helm"]
fn argo_cd_tells_the_chart_of_its_cluster_and_flux_cannot_build_it() {
    let project =
        with_entry("helmCharts: [{name: shop, skipHooks: true, valuesInline: {password: a}}]");
    let crd = std::fs::read_to_string(shop_folder().join("crds/widgets.yaml")).unwrap();
    project.app("apps/crds", &crd.replace("shop.test", "watch.test")).stack(
        "dev",
        &["apps/crds", "apps/web"],
        "",
    );
    let rest = "    kubernetesVersion: '1.31'\nbuild: {enableHelm: true}\n";
    let objects =
        project.configure("argo-app-of-apps", rest).run("render dev --format json").objects();
    let data = &objects["ConfigMap/settings"]["data"];
    assert_eq!([&data["minor"], &data["apis"]], ["31", "true true true"]);
    project.run("check").ok().prints("note[helm-chart]");
    project.configure("flux", rest).run("check").exits(1).prints("error[helm-chart]");
    project.configure("flux", &format!("    source: rendered\n{rest}"));
    assert!(!project.run("check").stdout.contains("helm-chart"));
}

#[test]
#[ignore = "needs helm"]
fn a_random_value_is_reported_and_folded_and_never_taken_from_the_cache() {
    let project = with_entry("helmCharts: [{name: shop, valuesInline: {tier: a, greeting: b}}]");
    project.configure("argo-app-of-apps", "build: {enableHelm: true}\n").run("generate").ok();
    project
        .run("check")
        .ok()
        .prints("Secret/session builds differently each time")
        .prints("`stringData.salt`");
    let [first, second] = [(); 2].map(|()| project.run("render dev --format json").objects());
    assert_ne!(first["Secret/session"], second["Secret/session"]);
    project.commit("Generate").replace("apps/web/kustomization.yaml", "greeting: b", "greeting: c");
    let diff = project.run("diff --base HEAD").ok().prints("data.greeting");
    assert!(!diff.stdout.contains("session"), "{}", diff.stdout);
}
