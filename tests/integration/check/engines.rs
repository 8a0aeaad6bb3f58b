//! What only one engine does to sound objects.

use super::{ARGO, FLUX, app, findings, job, named, object, pod};
use crate::graph::{configure, stack_of};
use crate::support::{Project, config_map};

#[test]
fn each_has_its_finding_only_where_it_bites() {
    let expiring = job("", "ttlSecondsAfterFinished: 5");
    let expiring_hook = job("argocd.argoproj.io/hook: Sync", "ttlSecondsAfterFinished: 5");
    let on_deletion = job("argocd.argoproj.io/hook: PostDelete", "");
    let template = "{metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: web}]}}";
    let scaled = [
        named("apps/v1 Deployment", &format!("spec: {{replicas: 1, selector: {{matchLabels: {{a: \
            b}}}}, template: {template}}}")),
        named(
            "autoscaling/v2 HorizontalPodAutoscaler",
            "spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: x}}",
        ),
    ]
    .join("\n---\n");
    let with_account =
        [named("ServiceAccount", ""), pod("", "serviceAccountName: x")].join("\n---\n");
    let endpoints = named("Endpoints", "");
    let settings = object(
        "ConfigMap",
        "name: argocd-cm, namespace: argocd",
        "data: {resource.exclusions: ''}",
    );
    let source = |more: &str| {
        let spec = format!("spec: {{interval: 1m, url: 'ssh://git@git.example.test/a', {more}}}");
        named("source.toolkit.fluxcd.io/v1 GitRepository", &spec)
    };
    let (map, in_key) = (named("ConfigMap", ""), named("ConfigMap", "data: {'${region}.conf': a}"));
    let ignoring =
        "engine: flux, defaults: {ignoreFields: [{kind: Deployment, paths: [/spec/replicas]}]}";
    for (objects, settings, expected) in [
        (&expiring, FLUX, "warning expiring-job"),
        (&expiring, "engine: plain", ""),
        (&expiring_hook, ARGO, ""),
        (&on_deletion, FLUX, "error argo-hook"),
        (&on_deletion, ARGO, ""),
        (&job("argocd.argoproj.io/hook: PreSync", ""), FLUX, "warning argo-hook"),
        (&job("helm.sh/hook: pre-install", ""), "engine: kluctl", ""),
        (&job("helm.sh/hook: pre-delete", ""), "engine: kluctl", "warning helm-hook"),
        (&scaled, ARGO, "warning autoscaled-replicas"),
        (&scaled.replace("replicas: 1, ", ""), ARGO, ""),
        (&scaled, ignoring, ""),
        (&with_account, FLUX, "error flux-pod-account"),
        (&with_account, ARGO, ""),
        (&endpoints, ARGO, "warning argo-excluded-kind"),
        (&format!("{endpoints}\n---\n{settings}"), ARGO, ""),
        (&endpoints, FLUX, ""),
        (&source(""), FLUX, "error flux-credentials"),
        (
            &source("secretRef: {name: key}"),
            "engine: flux, provided: {objects: [Secret/default/key]}",
            "",
        ),
        (&map, "engine: flux, flux: {substitute: {cluster-name: a}}", "error flux-variables"),
        (&in_key, "engine: flux, flux: {substitute: {a: b}}", "error flux-substitution"),
        (&in_key, "engine: flux, flux: {substitute: {region: eu}}", ""),
        (&map, "engine: argo-app-of-apps, rootName: default", "warning argo-default-project"),
        (&map, "engine: argo-app-of-apps, rootName: default, argo: {project: default}", ""),
    ] {
        assert_eq!(
            findings(&app(&[objects], settings)).join(", "),
            expected,
            "{objects} with {settings}"
        );
    }
}

fn plain_app(settings: &str, more: &str) -> Project {
    let project = app(&[&config_map("x")], "");
    configure(&project, settings, more);
    project
}

#[test]
fn a_unit_cannot_apply_its_own_variables() {
    let values = object("ConfigMap", "name: values, namespace: flux-system", "");
    let project = stack_of(&[("values", &[&values]), ("web", &[&config_map("x")])]);
    let from = "[{kind: ConfigMap, name: values}]";
    for (settings, expected) in [
        (format!("flux: {{substituteFrom: {from}}}"), "error flux-variables"),
        (format!("flux: {{substituteFrom: {}}}", from.replace('}', ", optional: true}")), ""),
        (format!("units: {{web: {{variablesFrom: {from}}}}}"), ""),
        (
            format!("units: {{web: {{variablesFrom: {from}}}, values: {{dependsOn: [web]}}}}"),
            "error flux-variables",
        ),
    ] {
        configure(&project, &format!("engine: flux, {settings}"), "");
        assert_eq!(findings(&project).join(", "), expected, "{settings}");
    }
}

#[test]
fn sourceignore_may_hide_the_generated_files() {
    for source in ["kustomize", "rendered"] {
        let project = plain_app(&format!("engine: flux, source: {source}"), "");
        project.write(".sourceignore", "# Only these.\n/*\n!/apps/\n");
        project
            .run("check")
            .exits(1)
            .prints("stacks/flux/dev/units/web.yaml")
            .prints(".sourceignore:2");
        project.write(".sourceignore", "/*\n!/apps/\n!/stacks/\n").run("check").ok();
    }
}

#[test]
fn ssh_needs_a_secret() {
    let repository = "repository: 'git@git.example.test:acme/platform.git'";
    assert_eq!(findings(&plain_app(FLUX, repository)), ["error flux-credentials"]);
    assert_eq!(findings(&plain_app("engine: flux, flux: {secretName: key}", repository)), [""; 0]);
    assert_eq!(
        findings(&plain_app("engine: flux, flux: {source: flux-system}", repository)),
        [""; 0]
    );
}

#[test]
fn each_engine_must_know_of_a_submodule() {
    let project = plain_app(FLUX, "");
    project.app("vendor/up/deploy", &config_map("up"));
    project.write(".gitmodules", "[submodule \"up\"]\n\tpath = vendor/up\n\turl = ../up\n");
    project.write("apps/web/base/kustomization.yaml", "resources: [../../../vendor/up/deploy]\n");
    assert_eq!(findings(&project), ["error flux-submodule"]);
    configure(
        &project,
        "engine: flux, flux: {set: {GitRepository: {spec: {recurseSubmodules: true}}}}",
        "",
    );
    assert_eq!(findings(&project), [""; 0]);
    configure(&project, ARGO, "");
    project.run("generate").ok();
    assert!(project.read("stacks/argo/dev/units/web.yaml").contains("/apps/web/base;/vendor/up\n"));
}

#[test]
fn argo_cd_reads_some_branches_as_ranges() {
    assert_eq!(findings(&plain_app(ARGO, "branch: 1.x")), ["warning argo-revision"]);
    assert_eq!(findings(&plain_app(FLUX, "branch: 1.x")), [""; 0]);
}

#[test]
fn argo_cd_must_be_told_to_read_outside_a_folder() {
    let project = plain_app(ARGO, "build: {loadRestrictor: none}");
    assert_eq!(findings(&project), [""; 0]);
    project.write("common/shared.yaml", config_map("x"));
    project
        .write("apps/web/base/kustomization.yaml", "resources:\n- ../../../common/shared.yaml\n");
    project
        .run("check")
        .ok()
        .prints("argo-load-restrictor")
        .prints("apps/web/base/kustomization.yaml:2");
}

#[cfg(unix)]
#[test]
fn argo_cd_refuses_a_repository_with_a_link_that_leaves_it() {
    for (target, expected) in [
        ("/opt/tool", "error argo-symlink"),
        ("../../tool", "error argo-symlink"),
        ("../stacks", ""),
    ] {
        let project = plain_app(ARGO, "");
        std::os::unix::fs::symlink(target, project.root().join("apps/tool")).unwrap();
        assert_eq!(findings(&project), [""; 0], "git does not have it yet");
        assert_eq!(findings(project.commit("Add a link")).join(", "), expected);
    }
}

#[test]
fn a_fleet_by_selector_needs_room_for_a_clusters_name() {
    let settings = |length| {
        let name = "a".repeat(length);
        format!(
            "engine: argo-applicationset, argo: {{clusters: {{selector: {{a: b}}}}}}, units: {{web: \
             {{objectName: {name}}}}}"
        )
    };
    plain_app(&settings(62), "").refuses("generate").says("longer than 63 characters");
    plain_app(&settings(50), "").run("generate").ok();
}
