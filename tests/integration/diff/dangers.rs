//! What is a danger, and what only looks like one. `e2e::immutable` puts updates to a server.

use super::{object, platform, set};
use crate::support::Project;

/// Each as `id Kind/name`.
pub fn dangers(project: &Project) -> Vec<String> {
    let document = project.run("diff --format json").ok().json();
    let line = |it: &serde_json::Value| {
        format!("{} {}/{}", it["id"], it["object"]["kind"], it["object"]["name"]).replace('"', "")
    };
    document["environments"][0]["dangers"].as_array().unwrap().iter().map(line).collect()
}

fn claim() -> String {
    object("v1", "PersistentVolumeClaim", "data", "")
}

fn crd(versions: &str) -> String {
    let spec = format!("spec: {{group: a.test, names: {{kind: Thing}}, versions: [{versions}]}}");
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.a.test", &spec)
}

#[test]
fn pruning_data_is_a_danger_and_can_gate_a_merge() {
    let others =
        object("v1", "Namespace", "shop", "") + &object("apps/v1", "StatefulSet", "db", "");
    let project = platform(&(claim() + &crd("") + &others + &object("v1", "Service", "db", "")));
    set(&project, "a", &(claim() + &crd("") + &others));
    project.run("diff --fail-on danger").ok();
    project.run("diff --fail-on change").exits(1);

    set(&project, "a", "");
    let expected = [
        "pruned CustomResourceDefinition/things.a.test",
        "pruned Namespace/shop",
        "pruned PersistentVolumeClaim/data",
        "pruned StatefulSet/db",
    ];
    assert_eq!(dangers(&project), expected);
    assert!(project.run("diff --fail-on danger").exits(1).stdout.starts_with("danger:"));
}

#[test]
fn a_removed_unit_is_pruned_as_it_was_set_up_before() {
    for (setting, count) in [("{}", 0), ("{onRemoval: delete}", 1)] {
        let project = platform(&claim());
        let plain = project.read("stackbridge.yaml");
        project.write("stackbridge.yaml", format!("{plain}units: {{a: {setting}}}")).commit("Set");
        project.write("stackbridge.yaml", plain);
        project.replace("stacks/prod/kustomization.yaml", "- ../../apps/a\n", "");
        assert_eq!(dangers(&project).len(), count, "{setting}");
    }
}

#[test]
fn only_the_environments_own_engine_can_be_told_to_keep_an_object() {
    let flux = "kustomize.toolkit.fluxcd.io/prune: disabled";
    let argo = "argocd.argoproj.io/sync-options: 'Validate=false, Prune=false'";
    for (engine, annotation, is_kept) in [
        ("flux", flux, true),
        ("flux", argo, false),
        ("argo-app-of-apps", argo, true),
        ("argo-applicationset", flux, false),
    ] {
        let project =
            platform(&claim().replace("}", &format!(", annotations: {{{annotation}}}}}")));
        project.replace("stackbridge.yaml", "flux", engine).commit("Choose the engine");
        set(&project, "a", "");
        assert_eq!(dangers(&project).is_empty(), is_kept, "{engine} {annotation}");
        assert_eq!(project.run("diff").stdout.contains("left in the cluster"), is_kept);
    }
}

#[test]
fn a_move_is_one_danger_and_no_deletion() {
    let project = platform(&claim());
    set(&project, "a", "");
    set(&project, "b", &claim());
    assert_eq!(dangers(&project), ["moved PersistentVolumeClaim/data"]);
    project.run("diff").ok().prints("(moved here from a)").prints("switch prod --start");

    project.replace("stackbridge.yaml", "environments", "units: {a: {prune: false}}\nenvironments");
    assert_eq!(dangers(&project), ["moved PersistentVolumeClaim/data"]);
    project.git(&["commit", "-qm", "Stop pruning first", "stackbridge.yaml"]);
    assert_eq!(dangers(&project), [""; 0]);
}

#[test]
fn a_crd_version_that_goes_or_is_no_longer_served_is_a_danger() {
    let project = platform(&crd("{name: v1, served: true}, {name: v2, served: true}"));
    for (versions, count) in [
        ("{name: v2, served: true}", 1),
        ("{name: v1, served: false}, {name: v2, served: true}", 1),
        ("{name: v3}, {name: v2, served: true}, {name: v1, served: true}", 0),
    ] {
        set(&project, "a", &crd(versions));
        assert_eq!(dangers(&project).len(), count, "{versions}");
    }
}

#[test]
fn a_new_hash_is_a_danger_to_the_job_that_uses_it_unless_that_is_forced() {
    let spec = "spec: {template: {spec: {volumes: [{name: v, configMap: {name: settings}}]}}}";
    let project = platform(&object("batch/v1", "Job", "migrate", spec));
    let generator = "configMapGenerator: [{name: settings, namespace: default, literals: [a=1], \
                     options: {immutable: true}}]\nresources";
    project.replace("apps/a/kustomization.yaml", "resources", generator).commit("Generate");
    project.replace("apps/a/kustomization.yaml", "a=1", "a=2");
    assert_eq!(dangers(&project), ["immutable-field Job/migrate"]);

    let forced = "migrate, annotations: {kustomize.toolkit.fluxcd.io/force: enabled}";
    project.replace("apps/a/all.yaml", "migrate", forced);
    assert_eq!(dangers(&project), [""; 0]);
}
