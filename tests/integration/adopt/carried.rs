//! The settings that mean the same under every engine.

use serde_json::json;

use super::{homeless, workloads};
use crate::support::Project;

const POD: &str = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: a, image: web}]}\n";
const EVERYTHING: &str =
    "    defaults: {variables: {size: big}, commonMetadata: {labels: {team: a}}}
    units:
      db: {defaultNamespace: data, components: [parts/backup]}
      web:
        targetNamespace: shop
        images: [{name: web, newTag: '2'}]
        patches: [{target: {kind: Pod}, patch: '- {op: add, path: /spec/hostname, value: x}'}]
";

fn project(engine: &str, settings: &str) -> Project {
    let project = Project::two_apps();
    project.app("apps/db/base", &homeless("db", "{size: '${size}'}")).app("apps/web/base", POD);
    let component =
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [claim.yaml]\n";
    project.write("parts/backup/kustomization.yaml", component);
    project.write("parts/backup/claim.yaml", crate::wired::CLAIM).configure(engine, settings);
    project
}

#[test]
fn every_engine_deploys_the_same_objects() {
    let expected = workloads(&project("flux", EVERYTHING).run("render dev").ok());
    assert_eq!(expected["ConfigMap/data/db"]["data"]["size"], "big");
    assert_eq!(expected["PersistentVolumeClaim/default/data"]["metadata"]["labels"]["team"], "a");
    assert_eq!(
        expected["Pod/shop/web"]["spec"],
        json!({"containers": [{"name": "a", "image": "web:2"}], "hostname": "x"})
    );
    for engine in ["flux", "argo-app-of-apps", "argo-applicationset", "plain", "kluctl", "kpt"] {
        for source in ["kustomize", "rendered"] {
            let project = project(engine, &format!("    source: {source}\n{EVERYTHING}"));
            assert_eq!(workloads(&project.run("render dev").ok()), expected, "{engine}");
            project.run("generate").ok();
            // What the written files come to is found as it is for hand-written ones.
            if let Some(family) = ["flux", "argo"].iter().find(|it| engine.starts_with(*it)) {
                let written =
                    project.run(&format!("render --offline --entry stacks/{family}/dev")).ok();
                assert_eq!(workloads(&written), expected, "{engine} from {source}");
            }
        }
    }
}

#[test]
fn a_unit_is_rendered_only_if_its_engine_has_no_field_that_will_do() {
    let settings = "    defaults: {variables: {size: big}, defaultNamespace: shop}\n";
    let flux = project("flux", settings);
    flux.run("generate").ok();
    assert_eq!(flux.yaml("stacks/flux/dev/units/web.yaml")["spec"]["targetNamespace"], "shop");
    assert!(!flux.has("stacks/flux/dev/rendered"));
    let argo = project("argo-app-of-apps", settings);
    argo.run("generate").ok();
    assert!(argo.has("stacks/argo/dev/rendered/db") && !argo.has("stacks/argo/dev/rendered/web"));
}

#[test]
fn a_claim_from_a_component_is_data_like_any_other() {
    for engine in ["flux", "argo-app-of-apps", "plain"] {
        let project = project(engine, EVERYTHING);
        project.run("generate").ok();
        project.commit("Deploy").write("parts/backup/claim.yaml", homeless("other", "{}"));
        assert!(
            project.run("diff").stdout.contains("PersistentVolumeClaim/default/data"),
            "{engine}"
        );
        project.refuses("generate").says("PersistentVolumeClaim/default/data");
    }
}

#[test]
fn a_variable_of_another_unit_reaches_the_one_that_uses_it() {
    let settings = "    units:\n      db: {defaultNamespace: data, variablesFrom: [{kind: \
        ConfigMap, name: values}]}\n      web: {targetNamespace: flux-system}\n";
    let project = project("argo-app-of-apps", settings);
    project.app("apps/web/base", &homeless("values", "{size: big}")).run("generate").ok();
    project.commit("Deploy").app("apps/web/base", &homeless("values", "{size: huge}"));
    project.run("diff").prints("ConfigMap/data/db");
    project
        .app("apps/web/base", &homeless("values", "{}"))
        .refuses("generate")
        .says("`${size}`, whose value is not in git");
}

#[test]
fn the_ways_of_syncing_reach_the_engine_that_has_them() {
    let settings = "    defaults: {defaultNamespace: a, wait: false, force: true, serverSideApply: false, \
                    ignoreFields: [{kind: Pod, paths: [/spec/hostname]}]}\n";
    let flux = project("flux", settings);
    flux.run("generate").ok();
    let spec = &flux.yaml("stacks/flux/dev/units/web.yaml")["spec"];
    assert_eq!(
        json!([spec["wait"], spec["force"], spec["ignore"]]),
        json!([null, true, [{"paths": ["/spec/hostname"], "target": {"kind": "Pod"}}]])
    );
    let argo = project("argo-app-of-apps", settings);
    argo.run("generate").ok();
    let spec = &argo.yaml("stacks/argo/dev/units/web.yaml")["spec"];
    assert_eq!(spec["syncPolicy"]["syncOptions"], json!(["RespectIgnoreDifferences=true"]));
    assert_eq!(
        spec["ignoreDifferences"],
        json!([{"kind": "Pod", "jsonPointers": ["/spec/hostname"]}])
    );
    argo.run("check").prints("cannot fully honour `force`");
}

#[test]
fn a_wrong_setting_names_its_line_and_its_fix() {
    for (settings, message) in [
        ("    defaults: {objectName: a}\n", "cannot be the same for every unit"),
        (
            "    clusters: [{name: europe}]\n    defaults: {cluster: eurpoe}\n",
            "did you mean `europe`?",
        ),
        ("    units: {web: {parent: apps}}\n", "not among the environment's `parents`"),
        ("    units: {web: {components: [../far]}}\n", "outside the repository"),
        ("    units: {web: {components: [parts/gone]}}\n", "does not build with its settings"),
        ("    units: {web: {applicationSet: [a]}}\n", "the name of an ApplicationSet"),
    ] {
        project("flux", settings).refuses("generate").says(message).says("stackbridge.yaml:");
    }
}
