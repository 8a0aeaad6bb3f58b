//! Every command sees a unit as its deployer applies it, with the fields under `set`.

use crate::diff::dangers;
use crate::support::{Project, config_map};

const CLAIM: &str = "apiVersion: v1\nkind: PersistentVolumeClaim\n\
    metadata: {name: data, namespace: default}\n\
    spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
const WORKLOAD: &str = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: run}\n\
    spec: {template: {spec: {containers: [{name: a, image: 'web:1', args: ['${size}']}], restartPolicy: Never}}}\n";

/// The unit `db` has these manifests, and these fields in its deployer's `spec`.
fn with_spec(engine: &str, manifests: &str, spec: &str) -> Project {
    let project = Project::two_apps();
    let kind = if engine == "flux" { "Kustomization" } else { "Application" };
    project.app("apps/db/base", manifests);
    project.configure(engine, &format!("units: {{db: {{set: {{{kind}: {{spec: {spec}}}}}}}}}\n"));
    project
}

fn deployed(project: Project) -> Project {
    project.run("generate").ok();
    project.commit("Generate");
    project
}

#[test]
fn render_shows_each_edit_of_the_build() {
    let patch = "[{target: {kind: Job}, patch: '- {op: add, path: /spec/suspend, value: true}'}]";
    let argo = "argo-app-of-apps";
    for (engine, spec, expected) in [
        ("flux", "{targetNamespace: shop}", "namespace: shop"),
        ("flux", "{namePrefix: x-}", "name: x-run"),
        ("flux", "{images: [{name: web, newTag: '2'}]}", "image: web:2"),
        ("flux", &format!("{{patches: {patch}}}"), "suspend: true"),
        ("flux", "{commonMetadata: {labels: {team: a}}}", "team: a"),
        ("flux", "{postBuild: {substitute: {size: large}}}", "- large"),
        (argo, "{destination: {namespace: shop}}", "namespace: shop"),
        (argo, "{source: {kustomize: {images: ['web:2']}}}", "image: web:2"),
        (argo, &format!("{{source: {{kustomize: {{patches: {patch}}}}}}}"), "suspend: true"),
    ] {
        with_spec(engine, WORKLOAD, spec).run("render dev").ok().prints(expected);
    }
}

#[test]
fn a_target_namespace_is_no_missing_one_and_gives_an_edge() {
    let project = with_spec("flux", WORKLOAD, "{targetNamespace: shop}");
    project.run("check").exits(1).prints("missing-namespace");
    project.app("apps/web/base", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}");
    assert!(!project.run("generate").ok().stderr.contains("warning"));
    assert_eq!(project.run("check --fail-on warning").ok().stdout, "");
    project.run("why dev db web").ok().prints("Namespace/shop");
}

#[test]
fn a_namespace_that_argo_cd_creates_is_not_missing() {
    let spec =
        "{destination: {namespace: shop}, syncPolicy: {syncOptions: [CreateNamespace=true]}}";
    let project = with_spec("argo-app-of-apps", WORKLOAD, spec);
    assert_eq!(project.run("check --fail-on warning").ok().stdout, "");
}

#[test]
fn a_new_default_namespace_prunes_what_names_none() {
    let project = Project::two_apps();
    let to = |namespace| format!("    argo: {{destination: {{namespace: {namespace}}}}}\n");
    project.app("apps/db/base", &CLAIM.replace(", namespace: default", ""));
    project.configure("argo-app-of-apps", &to("shop"));
    let project = deployed(project);
    project.configure("argo-app-of-apps", &to("store"));
    assert_eq!(dangers(&project), ["pruned PersistentVolumeClaim/data"]);
    project.refuses("generate").says("PersistentVolumeClaim/shop/data");
}

#[test]
fn diff_follows_a_component_that_only_the_deployer_names() {
    let project = with_spec("flux", &config_map("db"), "{components: [../../../disk]}");
    project.write("disk/kustomization.yaml", "{kind: Component, resources: [claim.yaml]}");
    project.write("disk/claim.yaml", CLAIM);
    let project = deployed(project);
    project.replace("disk/claim.yaml", "name: data", "name: other");
    assert_eq!(dangers(&project), ["pruned PersistentVolumeClaim/data"]);
}

#[test]
fn force_recreates_a_claim_and_is_no_danger_to_a_job() {
    let project = deployed(with_spec("flux", &format!("{CLAIM}---\n{WORKLOAD}"), "{force: true}"));
    project.replace("apps/db/base/objects.yaml", "web:1", "web:2");
    assert_eq!(dangers(&project), [""; 0]);
    project.replace("apps/db/base/objects.yaml", "slow", "fast");
    assert_eq!(dangers(&project), ["recreated PersistentVolumeClaim/data"]);
}

#[test]
fn a_deletion_policy_overrides_the_default_for_data() {
    let project = deployed(with_spec("flux", CLAIM, "{deletionPolicy: WaitForTermination}"));
    project.stack("dev", &["apps/web/base"], "").configure("flux", "");
    assert_eq!(dangers(&project), ["pruned PersistentVolumeClaim/data"]);
}

#[test]
fn diff_heeds_the_keep_marks_that_apply_heeds() {
    let kept = CLAIM.replace("default", "default, annotations: {helm.sh/resource-policy: keep}");
    for (claim, count) in [(CLAIM, 1), (&kept, 0)] {
        let project = Project::two_apps();
        project.app("apps/db/base", &format!("{}---\n{claim}", config_map("db")));
        project.configure("plain", "").commit("Add").app("apps/db/base", &config_map("db"));
        assert_eq!(dangers(&project).len(), count);
    }
}

#[test]
fn fields_that_do_not_build_or_cannot_be_followed_are_findings() {
    let project = with_spec("flux", CLAIM, "{components: [../gone]}");
    project.run("check").exits(1).prints("does not build with the fields of its `set`");
    let rest = project.run("render dev").exits(2).says("`db` is left out").prints("name: web");
    assert!(!rest.stdout.contains("name: data"));
    let project = with_spec("argo-app-of-apps", CLAIM, "{source: {plugin: {name: vault}}}");
    project.run("check").ok().prints("is not known: it has `source.plugin`");
}

#[test]
fn protect_marks_data_until_its_loss_is_accepted() {
    for (engine, mark) in [
        ("flux", "kustomize.toolkit.fluxcd.io/prune: disabled"),
        ("argo-applicationset", "Prune=false,Delete=false"),
        ("plain", "helm.sh/resource-policy: keep"),
        ("kluctl", "kluctl.io/skip-delete"),
    ] {
        let project = Project::two_apps();
        let marks = || project.run("render dev").ok().stdout.matches(mark).count();
        project.app(
            "apps/db/base",
            &format!("{CLAIM}---\n{}", CLAIM.replace("name: data", "name: cache")),
        );
        project.configure(engine, "    protect: data\n");
        assert_eq!(marks(), 2, "{engine}");
        let accept = "    protect: data\n    acceptLoss: [PersistentVolumeClaim/default/cache]\n";
        project.configure(engine, accept);
        assert_eq!(marks(), 1, "{engine}");
        project.app("apps/db/base", CLAIM).run("check").ok().prints("unused-accept-loss");
    }
}

#[test]
fn protect_is_refused_for_an_engine_that_has_no_keep_marks() {
    let project = Project::two_apps();
    project.app("apps/db/base", CLAIM).configure("k0s", "    protect: data\n");
    project.refuses("generate").says("`protect: data` cannot mark");
}

#[test]
fn protect_finds_an_object_whose_name_gets_a_hash_or_a_variable() {
    let project = Project::two_apps();
    let claims = format!("{CLAIM}---\n{}", CLAIM.replace("name: data", "name: 'disk-${zone}'"));
    let secrets = "namespace: default\nresources: [objects.yaml]\n\
        secretGenerator: [{name: filled-later}, {name: filled, literals: [a=b]}]\n";
    project.app("apps/db/base", &claims).write("apps/db/base/kustomization.yaml", secrets);
    let settings = "    protect: data\n    flux: {substitute: {zone: a}}\n    \
        acceptLoss: [PersistentVolumeClaim/default/data]\n";
    project.configure("flux", settings).run("generate").ok();
    assert_eq!(project.run("render dev").ok().stdout.matches("prune: disabled").count(), 2);
}
