//! No Secret's value reaches any output.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{object, platform, set};
use crate::support::Project;

fn hides(project: &Project) {
    for format in ["text", "json", "markdown", "github"] {
        let outcome = project.run(&format!("diff --full --format {format}")).ok();
        let all = outcome.stdout + &outcome.stderr;
        assert!(format == "json" || all.contains("hidden"), "{all}");
        assert!(!all.contains("hunter") && !all.contains(&STANDARD.encode("hunter")), "{all}");
    }
}

#[test]
fn wherever_a_secret_is_written_and_however_it_changes() {
    let secret = |rest: &str| object("v1", "Secret", "s", rest);
    let shapes = [
        secret("data: {key: ENCODED}"),
        secret("stringData: {key: \"first\\nPLAIN\\n\"}"),
        secret("stringdata: [{name: PLAIN}]"),
        secret("")
            .replace("}", r#", annotations: {last: '{"kind":"Secret","data":{"k":"PLAIN"}}'}}"#),
        object("a.test/v1", "Bundle", "s", "objects: [{kind: Secret, data: {key: PLAIN}}]"),
        object("v1", "ConfigMap", "s", "data: {file: \"kind: Secret\\ndata:\\n  k: PLAIN\\n\"}"),
        secret("data: {key: ENCODED}") + &object("v1", "ConfigMap", "c", "data: {copy: x-PLAIN}"),
    ];
    for shape in shapes {
        let with =
            |value| shape.replace("PLAIN", value).replace("ENCODED", &STANDARD.encode(value));
        let project = platform("");
        set(&project, "a", &with("hunter-one"));
        hides(&project);
        project.commit("Add it");
        set(&project, "a", &with("hunter-two"));
        hides(&project);
        project.run("diff").ok().prints("changed)");
    }
}

#[test]
fn a_user_name_that_names_objects_too_leaves_them_readable() {
    let spec = "spec: {volumes: [{name: postgres, secret: {secretName: postgres}}]}";
    let project = platform(&object("v1", "Pod", "db", spec));
    let generator = "secretGenerator: [{name: postgres, namespace: default, \
                     literals: [user=postgres, password=hunter-one]}]\nresources";
    project.replace("apps/a/kustomization.yaml", "resources", generator).commit("Add a Secret");
    project.replace("apps/a/kustomization.yaml", "hunter-one", "hunter-two");
    hides(&project);
    project.run("diff").ok().prints("(new hash, which updates Pod/db)");
}

#[test]
fn an_ignored_file_serves_both_sides() {
    let project = platform("");
    project.write(".gitignore", "*.env\n").write("apps/a/db.env", "password=hunter-one\n");
    let generator =
        "secretGenerator: [{name: db, envs: [db.env], literals: [a=hunter-two]}]\nresources";
    project.replace("apps/a/kustomization.yaml", "resources", generator).commit("Add a Secret");
    project.replace("apps/a/kustomization.yaml", "hunter-two", "hunter-three");
    hides(&project);
    assert!(!project.run("diff").ok().prints("data.a: <hidden>").stdout.contains("password"));
}
