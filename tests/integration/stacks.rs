//! From a stack to units: their names, their overlays, and the check that they equal the stack.

use crate::support::{Project, config_map};

const UNITS: &str = "stacks/flux/dev/units";

fn user_of(config_map: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: web, namespace: default}}\n\
         spec:\n  volumes:\n  - {{name: data, configMap: {{name: {config_map}}}}}\n"
    )
}

#[test]
fn each_unit_gets_its_share_of_the_stack() {
    let project = Project::fixture("layered");
    project.run("generate").ok();
    let overlays =
        project.files().into_iter().filter(|(path, _)| path.starts_with("stacks/units/"));
    let text = |(path, bytes)| format!("=== {path}\n{}", String::from_utf8(bytes).unwrap());
    insta::assert_snapshot!(overlays.map(text).collect::<String>());
}

#[test]
fn an_overlay_goes_with_its_copies_when_the_stack_stops_adding() {
    let project = Project::two_apps();
    project.write("stacks/dev/a.txt", "text");
    let generator = "configMapGenerator:\n- {name: extra, namespace: default, files: [a.txt]}\n";
    project.stack("dev", &["apps/web/base"], generator).run("generate").ok();
    assert_eq!(project.read("stacks/units/dev/extra/a.txt"), "text");
    project.stack("dev", &["apps/web/base"], "").run("generate").ok();
    assert!(!project.has("stacks/units"));
}

#[test]
fn a_difference_names_the_field_and_both_fixes_work() {
    let project = Project::two_apps();
    project.app("apps/web/base", &user_of("db"));
    project.stack("dev", &["apps/db/base", "apps/web/base"], "namePrefix: x-\n");
    (project.refuses("generate"))
        .says("Pod/default/x-web differs between the unit `web` and the stack")
        .says("`spec.volumes[0].configMap.name`")
        .says(r#"paths: ["apps/web/base", "apps/db/base"]"#)
        .says(r#"acceptDifferences: ["Pod/default/x-web#spec.volumes[0].configMap.name"]"#);
    project.run("render dev").ok().says("warning: Pod/default/x-web differs");

    for fix in [
        "units:\n  web:\n    paths: [apps/web/base, apps/db/base]\n",
        "    acceptDifferences: ['Pod/default/x-web#spec.volumes']\n",
        "    source: rendered\n",
    ] {
        project.configure("flux", fix).run("generate --check").exits(1);
    }
    let other_field = "    acceptDifferences: ['Pod/default/x-web#spec.volume']\n";
    project.configure("flux", other_field).refuses("generate");
}

#[test]
fn an_object_in_two_units_names_both_paths() {
    let project = Project::two_apps();
    project.app("apps/db/base", &config_map("web"));
    let said = project.refuses("generate").says("ConfigMap/default/web is in two units");
    said.says("apps/db/base").says("apps/web/base");
}

#[test]
fn a_new_app_never_renames_an_old_one() {
    let project = Project::two_apps();
    project.run("generate").ok();
    project.app("contrib/db/base", &config_map("other"));
    project.write(
        "apps/web/overlays/eu/kustomization.yaml",
        "nameSuffix: -eu\nresources: [../../base]\n",
    );
    let entries = ["contrib/db/base", "apps/web/overlays/eu", "apps/db/base", "apps/web/base"];
    project.stack("dev", &entries, "").run("generate").ok();
    assert_eq!(project.names_in(UNITS), ["contrib-db.yaml", "db.yaml", "web-eu.yaml", "web.yaml"]);
    assert_eq!(project.yaml(&format!("{UNITS}/db.yaml"))["spec"]["path"], "./apps/db/base");
}

#[test]
fn a_name_outlives_its_overlay_its_version_and_its_collision() {
    let project = Project::two_apps();
    project.app("contrib/db-1-2/base", &config_map("other"));
    project.stack("dev", &["apps/db/base", "contrib/db-1-2/base"], "").run("generate").ok();
    let names = project.names_in(UNITS);
    project.app("contrib/db-1-2/overlays/small", &config_map("other"));
    project
        .stack("dev", &["apps/db/base", "contrib/db-1-2/overlays/small"], "")
        .run("generate")
        .ok();
    assert_eq!(project.names_in(UNITS), names);

    let project = Project::two_apps();
    project
        .app("apps/mesh-1-22/base", &config_map("mesh"))
        .app("platform/mesh-1-24/base", &config_map("mesh"));
    project.stack("dev", &["apps/mesh-1-22/base"], "").run("generate").ok();
    project.stack("dev", &["platform/mesh-1-24/base"], "").run("generate").ok();
    assert_eq!(project.names_in(UNITS), ["mesh.yaml"]);
}

#[test]
fn a_moved_folder_stops_the_run_until_paths_keeps_its_name() {
    let project = Project::two_apps();
    project.run("generate").ok();
    project.commit("Generate").git(&["mv", "apps/db", "apps/postgres"]);
    project.stack("dev", &["apps/postgres/base", "apps/web/base"], "");
    project.refuses("generate").says("apps/postgres/base").says("--allow-removal");
    project.configure("flux", "units:\n  db: {paths: [apps/postgres]}\n").run("generate").ok();
    assert_eq!(project.yaml(&format!("{UNITS}/db.yaml"))["spec"]["path"], "./apps/postgres/base");
}

#[test]
fn only_its_place_or_a_setting_makes_an_entry_a_stack() {
    let project = Project::two_apps();
    project.write(
        "bundles/shop/kustomization.yaml",
        "resources: [../../apps/db/base, ../../apps/web/base]\n",
    );
    project.stack("dev", &["bundles/shop"], "");
    let units =
        || project.run("generate --check --format json").json()["environments"][0]["units"].clone();
    assert_eq!(units(), 1);
    project.configure("flux", "units:\n  shop: {split: true}\n");
    assert_eq!(units(), 2);
}

#[test]
fn a_remote_base_becomes_a_unit_and_a_new_ref_leaves_the_lock_alone() {
    let upstream = Project::two_apps();
    upstream.commit("Release").git(&["tag", "v1.0.0"]);
    upstream.git(&["tag", "v1.1.0"]);
    let project = Project::two_apps();
    let url = format!("file://{}//apps/db/base?ref=v1.0.0", upstream.root().display());
    project.stack("dev", &["apps/web/base"], &format!("- {url}\n")).run("generate").ok();
    assert_eq!(project.yaml("stacks/units/dev/db/kustomization.yaml")["resources"][0], url);
    project.replace("stacks/dev/kustomization.yaml", "v1.0.0", "v1.1.0");
    let report = project.run("generate --format json").ok().json();
    assert_eq!(report["files"].as_array().unwrap().len(), 1, "{report}");
}
