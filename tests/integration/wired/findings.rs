//! The order and the faults of hand-written deployers.

use serde_json::json;

use super::{NAMESPACE, application, kustomization, source};
use crate::support::{Project, config_map};

/// `web` has an object in the namespace that `base` holds. Each has these lines in its `spec`.
pub fn shop(base: &str, web: &str) -> Project {
    let both = kustomization("base", "apps/base", base) + &kustomization("web", "apps/web", web);
    let project = Project::wired(&both);
    project.app("apps/base", NAMESPACE).app("apps/web", &in_shop("web"));
    project
}

pub fn in_shop(name: &str) -> String {
    config_map(name).replace("default", "shop")
}

#[test]
fn each_fault_of_the_order_is_found() {
    let (on_base, on_web) = ("dependsOn: [{name: base}]", "dependsOn: [{name: web}]");
    for (base, web, expected) in [
        ("", on_base, &[][..]),
        ("", "", &["warning missing-dependency"]),
        (on_web, "", &["warning missing-dependency"]),
        (on_web, on_base, &["error declared-cycle"]),
        ("dependsOn: [{name: gone}]", on_base, &["error unknown-dependency"]),
    ] {
        let mut found = shop(base, web).findings();
        found.dedup();
        assert_eq!(found, expected, "base: {base}, web: {web}");
    }
}

#[test]
fn a_dependency_of_an_ancestor_covers_a_need() {
    let apps = kustomization("apps", "wiring", "dependsOn: [{name: base}]");
    let project = shop("", "");
    project.write("clusters/prod/all.yaml", kustomization("base", "apps/base", "") + &apps);
    project.write("wiring/web.yaml", kustomization("web", "apps/web", ""));
    assert_eq!(project.findings(), [""; 0]);
}

#[test]
fn a_later_sync_wave_covers_a_need() {
    let project = shop("", "");
    let (base, web) = (application("base", "apps/base", ""), application("web", "apps/web", ""));
    project.write("clusters/prod/all.yaml", base.clone() + &web);
    assert_eq!(project.findings(), ["warning missing-dependency"]);
    let wave = "namespace: argocd, annotations: {argocd.argoproj.io/sync-wave: '1'}";
    project.write("clusters/prod/all.yaml", base + &web.replace("namespace: argocd", wave));
    assert_eq!(project.findings(), [""; 0]);
}

#[test]
fn the_graph_tells_declared_edges_from_inferred_ones() {
    for (web, is_declared, words) in
        [("", false, "inferred base"), ("dependsOn: [{name: base}]", true, "after base")]
    {
        let project = shop("", web);
        project.on_entry("graph").ok().prints(words);
        let graph = project.on_entry("graph --format json").ok().json();
        let mut edges = graph["edges"].as_array().unwrap().iter();
        let edge = edges.find(|edge| edge["unit"] == "web" && edge["dependency"] == "base");
        assert_eq!(edge.unwrap()["declared"], json!(is_declared));
        let dot = project.on_entry("graph --format dot").ok().stdout;
        assert_eq!(dot.contains("dashed"), !is_declared, "{dot}");
        project.on_entry("why web base").ok().prints("Namespace/shop");
    }
}

#[test]
fn an_object_with_two_owners_is_found() {
    let project = shop("", "dependsOn: [{name: base}]");
    project.app("apps/base", &format!("{}{NAMESPACE}", in_shop("web")));
    assert_eq!(project.findings(), ["warning two-owners"]);
}

#[test]
fn a_path_that_does_not_exist_is_an_error_at_its_deployer() {
    let project = Project::wired(&kustomization("web", "apps/gone", ""));
    assert_eq!(project.findings(), ["error missing-path"]);
    project.on_entry("check").exits(1).prints("clusters/prod/all.yaml:2");
}

#[test]
fn an_app_is_undeployed_unless_some_cluster_names_it() {
    let project = shop("", "dependsOn: [{name: base}]");
    assert_eq!(project.app("apps/idle", &config_map("idle")).findings(), [""; 0], "an overlay");
    project.git(&["add", "."]);
    project.git(&["mv", "apps/base", "apps/shop"]);
    project.replace("clusters/prod/all.yaml", "apps/base", "apps/shop");
    assert_eq!(project.findings(), ["warning undeployed-app"]);
    project.write("clusters/test/idle.yaml", kustomization("idle", "apps/idle", ""));
    assert_eq!(project.findings(), [""; 0]);
}

#[test]
fn what_is_unknown_makes_no_error() {
    let project = shop("dependsOn: [{name: maybe}]", "dependsOn: [{name: base}]");
    project.replace("clusters/prod/all.yaml", "./apps/base", "./apps/${where}");
    project.on_entry("check").ok().prints("`variables`");
}

#[test]
fn kubeconfigs_of_one_name_in_two_namespaces_are_two_clusters() {
    let spoke = kustomization("base", "apps/base", "kubeConfig: {secretRef: {name: cluster}}");
    let both = ["a", "b"].map(|name| {
        NAMESPACE.replace("shop", name)
            + &spoke.replace("flux-system}\nspec", &format!("{name}}}\nspec"))
    });
    let project = Project::wired(&both.concat());
    let findings = project.app("apps/base", NAMESPACE).findings();
    assert!(!findings.iter().any(|finding| finding.ends_with("two-owners")), "{findings:?}");
}

#[test]
fn what_runs_in_real_repositories_is_no_error() {
    let project = shop("", "dependsOn: [{name: base}]\npostBuild: {substitute: {a: b}}");
    let patch = "patches:\n- target: {kind: Deployment}\n  patch: '- {op: remove, path: /spec}'\n";
    project.write("clusters/prod/flux-system/gotk-components.yaml", "# Bootstrap fills this in.\n");
    let listing = format!("resources: [gotk-components.yaml]\n{patch}");
    project.write("clusters/prod/flux-system/kustomization.yaml", listing);
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
        metadata: {name: web, namespace: shop}\n\
        spec: {interval: 1h, chartRef: {kind: OCIRepository, name: web}, values: {extraArgs: ['--zone=$(ZONE)']}}\n";
    let chart =
        source("OCIRepository", "web", "{interval: 1h, url: 'oci://charts.example.test/web'}");
    project.app("apps/web", &(release.to_owned() + &chart.replace("flux-system", "shop")));
    assert_eq!(project.findings(), ["note unknown-objects"]);
    project.replace("apps/web/objects.yaml", "$(ZONE)", "${ZONE}");
    assert_eq!(project.findings(), ["warning flux-substitution", "note unknown-objects"]);
}
