//! Hand-written Flux Kustomizations.

use serde_json::json;

use super::homeless;
use crate::support::{Project, config_map};
use crate::wired::kustomization;

const OUTPUT: &str = "clusters/prod/stackbridge";

pub fn two_apps(web: &str) -> Project {
    let objects = kustomization("db", "apps/db", "") + &kustomization("web", "apps/web", web);
    let project = Project::wired(&objects);
    project
        .app("apps/db", &config_map("db"))
        .app("apps/web", &(config_map("web") + "data: {k: v}\n"));
    project
}

/// A parent below the entry, whose children get their namespaces from kustomizations.
pub fn nested() -> Project {
    let top = kustomization("apps", "apps", "") + &kustomization("tools", "tools", "wait: true");
    let project = Project::wired(&top);
    project.app("tools", &config_map("tools"));
    for (namespace, name, rest) in [
        (
            "data",
            "db",
            "components: [../../../../parts/backup]\npostBuild: {substitute: {size: big}}",
        ),
        ("shop", "web", "dependsOn: [{name: db, namespace: data}]\nforce: true"),
    ] {
        let folder = format!("apps/{namespace}/{name}");
        let object = kustomization(
            name,
            &format!("{folder}/app"),
            &format!("targetNamespace: {namespace}\n{rest}"),
        )
        .replace(", namespace: flux-system}", "}")
        .replace("name: flux-system}", "name: flux-system, namespace: flux-system}");
        let listing = format!(
            "namespace: {namespace}\nresources:\n  # First.\n  - ns.yaml\n  - ./{name}/ks.yaml\n"
        );
        project
            .write(&format!("{folder}/ks.yaml"), object)
            .write(&format!("apps/{namespace}/kustomization.yaml"), listing)
            .write(
                &format!("apps/{namespace}/ns.yaml"),
                "{apiVersion: v1, kind: Namespace, metadata: {name: any}}",
            )
            .app(&format!("{folder}/app"), &homeless("same", "{k: v}"));
    }
    let component =
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [map.yaml]\n";
    project.write("parts/backup/kustomization.yaml", component);
    project.write("parts/backup/map.yaml", homeless("backup", "{size: '${size}'}"));
    project
}

#[test]
fn an_object_keeps_every_field_and_gains_only_our_labels() {
    let project = two_apps(
        "dependsOn: [{name: db}]\nsuspend: true\nlater: {field: 1}\ndeletionPolicy: WaitForTermination",
    );
    let marks =
        "labels: {team: a}, annotations: {note: b}, finalizers: [example.test/c], name: web,";
    project.replace("clusters/prod/all.yaml", "name: web,", marks);
    project.with_entry("").adopts("adopt prod").says("Proof: 4 objects on 1 cluster");
    assert!(!project.has("clusters/prod/all.yaml") && !project.has(&format!("{OUTPUT}/root.yaml")));
    let web = project.yaml(&format!("{OUTPUT}/units/web.yaml"));
    let labels = json!({"stackbridge/environment": "prod", "stackbridge/unit": "web", "team": "a"});
    assert_eq!(
        web["metadata"],
        json!({"name": "web", "namespace": "flux-system", "labels": labels, "annotations": {"note": "b"}, "finalizers": ["example.test/c"]})
    );
    assert_eq!(
        web["spec"],
        json!({
            "dependsOn": [{"name": "db"}], "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
            "path": "./apps/web", "interval": "1h", "prune": true, "suspend": true, "later": {"field": 1},
            "deletionPolicy": "WaitForTermination",
        })
    );
    assert!(project.read("stackbridge.yaml").contains("  # Ours.\n  prod:\n"));
}

#[test]
fn each_object_stays_with_its_parent_and_in_its_namespace() {
    let project = nested();
    project.with_entry("").adopts("adopt prod").says("`prod-wiring` reads what stays");
    assert_eq!(
        project.settings()["units"],
        json!({
            "db": {"objectNamespace": "data", "targetNamespace": "data", "components": ["parts/backup"], "variables": {"size": "big"}},
            "tools": {"parent": "entry", "wait": true},
            "web": {"objectNamespace": "shop", "dependsOn": ["db"], "targetNamespace": "shop", "force": true},
        })
    );
    assert_eq!(
        project.read("apps/shop/kustomization.yaml"),
        "namespace: shop\nresources:\n  # First.\n  - ns.yaml\n"
    );
    assert_eq!(
        project.yaml("apps/stackbridge/units/web.yaml")["spec"]["dependsOn"],
        json!([{"name": "db", "namespace": "data"}])
    );
    assert_eq!(
        project.yaml("clusters/prod/stackbridge/kustomization.yaml")["resources"],
        json!(["../../../apps/stackbridge/parents/entry"])
    );
    assert_eq!(project.yaml("clusters/prod/all.yaml")["metadata"]["name"], "apps");
    project.run("check --offline").ok();
}

#[test]
fn a_part_is_adopted_and_then_the_rest() {
    let project = two_apps("dependsOn: [{name: db}]");
    project.with_entry("").refuses("adopt prod --only wbe").says("did you mean `web`?");
    project.adopts("adopt prod --only web");
    assert_eq!(project.yaml("clusters/prod/all.yaml")["metadata"]["name"], "db");
    assert_eq!(
        project.yaml(&format!("{OUTPUT}/units/web.yaml"))["spec"]["dependsOn"],
        json!([{"name": "db"}])
    );
    project.adopts("adopt prod");
    assert_eq!(
        project.yaml("stacks/prod/kustomization.yaml")["resources"],
        json!(["../../apps/web", "../../apps/db"])
    );
    project.refuses("adopt prod").says("no deployer that can be adopted");
}

#[test]
fn a_dry_run_prints_the_proof_and_writes_nothing() {
    let project = two_apps("");
    let before = project.with_entry("").files();
    let report = project.run("adopt prod --dry-run --format json").ok().json();
    assert_eq!(
        [&report["written"], &report["adopted"][1]["deployer"]],
        [&json!(false), &json!("Kustomization/flux-system/web")]
    );
    assert!(project.files() == before);
}

#[test]
fn a_parent_that_would_edit_an_object_twice_blocks_it() {
    let project = two_apps("patches: []");
    let patch = "- {op: add, path: /spec/patches/-, value: {target: {kind: Secret}, patch: '[]'}}";
    let listing =
        format!("resources: [all.yaml]\npatches:\n- target: {{name: web}}\n  patch: \"{patch}\"\n");
    project.write("clusters/prod/kustomization.yaml", listing).with_entry("");
    project
        .refuses("adopt prod")
        .says("Kustomization/flux-system/web")
        .says("`spec.patches`")
        .says("--only");
    project.run("adopt prod --dry-run").exits(1);
    project.adopts("adopt prod --only db");
}

#[test]
fn what_cannot_be_known_or_kept_stays_written_by_hand() {
    for (edit, reason) in [
        (
            ("GitRepository, name: flux-system}\n  #", "OCIRepository, name: far}\n  #"),
            "its objects are not known",
        ),
        (("./apps/web", "./apps/gone"), "does not exist"),
        (("name: web, namespace: flux-system", "name: web"), "which namespace"),
    ] {
        let project = two_apps("# web");
        project.replace("clusters/prod/all.yaml", edit.0, edit.1).with_entry("");
        project.refuses("adopt prod --offline --only web").says(reason);
        project.run("adopt prod --offline").ok().says("`web` stays written by hand");
        assert_eq!(project.yaml("clusters/prod/all.yaml")["metadata"]["name"], "web");
    }
}

#[test]
fn a_deployer_that_its_parent_fills_in_stays() {
    let project =
        Project::wired(&kustomization("all", "wiring", "postBuild: {substitute: {a: b}}"));
    let web = kustomization("web", "apps/web", "postBuild: {substitute: {kept: '$${a}'}}");
    project.app("wiring", &(web + &kustomization("db", "apps/db", "")));
    project.app("apps/db", &config_map("db")).app("apps/web", &config_map("web"));
    project.with_entry("").adopts("adopt prod").says("`all` fills variables into it");
}

#[test]
fn a_file_that_another_cluster_reads_is_left_to_that_one() {
    let project = Project::new();
    project
        .app("common", &kustomization("web", "apps/web", ""))
        .app("apps/web", &config_map("web"));
    for name in ["prod", "test"] {
        project
            .write(&format!("clusters/{name}/kustomization.yaml"), "resources: [../../common]\n");
    }
    project.with_entry("").adopts("adopt prod");
    assert_eq!(project.read("clusters/prod/kustomization.yaml"), "resources: [stackbridge]\n");
    project.run("render --entry clusters/test").ok().prints("kind: ConfigMap");
}

#[test]
fn one_plain_folder_can_be_two_units() {
    let objects =
        ["red", "blue"].map(|it| kustomization(it, "tenant", &format!("targetNamespace: {it}")));
    let project = Project::wired(&objects.concat());
    project.write("tenant/deep/map.yaml", homeless("a", "{k: v}")).with_entry("");
    project.adopts("adopt prod").says("a kustomization.yaml is added to `tenant`");
    project.run("render prod").ok().prints("namespace: red").prints("namespace: blue");
}

#[test]
fn units_have_one_name_in_all_environments() {
    let project = Project::new();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: default}\n\
               spec: {containers: [{name: a, image: r.test/web}]}\n";
    for (name, tag) in [("prod", "1.0.0"), ("test", "1.1.0")] {
        let overlay =
            format!("resources: [../base]\nimages: [{{name: r.test/web, newTag: {tag}}}]\n");
        project.app("apps/base", pod).write(&format!("apps/{name}/kustomization.yaml"), overlay);
        let object = kustomization(&format!("web-{name}"), &format!("apps/{name}"), "");
        project.write(&format!("clusters/{name}/web.yaml"), object);
    }
    project.with_entry("  test: {entry: clusters/test}\n").adopts("adopt prod");
    project.adopts("adopt test");
    project.run("promote test prod web --write").ok();
    assert!(project.read("apps/prod/kustomization.yaml").contains("1.1.0"));
}

#[test]
fn an_adopted_environment_is_guarded_like_any_other() {
    let project = two_apps("");
    project
        .app("apps/db", &(config_map("db") + crate::wired::CLAIM))
        .with_entry("")
        .adopts("adopt prod");
    project
        .app("apps/db", &config_map("db"))
        .refuses("generate")
        .says("PersistentVolumeClaim/default/data");
    project.git(&["checkout", "apps"]);
    project.replace(
        "stackbridge.yaml",
        "    defaults:\n",
        "    defaults:\n      objectNamespace: other\n",
    );
    project.run("generate").ok().says("step 1 of 3: disarm");
}

#[test]
fn the_diff_of_a_second_adoption_shows_no_new_object() {
    let project = crate::support::Project::new();
    project.run("init --sample hand-wired").ok();
    project.run("init --keep-wiring").ok();
    project.run("adopt production --only namespaces").ok();
    project.commit("Adopt one unit").run("adopt production").ok();
    let shown =
        project.run("diff --base HEAD --fail-on danger").ok().prints("stackbridge/unit").stdout;
    assert!(!shown.contains("added"), "{shown}");
}
