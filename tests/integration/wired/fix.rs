//! `check --fix` adds a `dependsOn`, and changes no other byte.

use super::findings::{in_shop, shop};
use super::kustomization;

const FILE: &str = "clusters/prod/all.yaml";

#[test]
fn it_writes_in_the_style_that_is_there() {
    for (written, old, new) in [
        (
            "# Kept.",
            "  interval: 1h\n  path: ./apps/web",
            "  dependsOn:\n    - name: base\n  interval: 1h\n  path: ./apps/web",
        ),
        ("dependsOn: []", "[]", "[{name: base}]"),
        ("dependsOn: [{name: other}] # Kept.", "[{name: o", "[{name: base}, {name: o"),
        ("dependsOn:\n- name: other", "  - name: other", "  - name: base\n  - name: other"),
    ] {
        for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let project = shop("", written);
            project.write("clusters/prod/other.yaml", kustomization("other", "other", ""));
            let clean = project.app("other", &in_shop("x").replace("shop", "default")).read(FILE);
            let saved = |text: &str| format!("{start}{}", text.replace('\n', line_end));
            project.write(FILE, saved(&clean));
            project.on_entry("check --fix --fail-on warning").ok().says("Added `base`");
            assert_eq!(project.read(FILE), saved(&clean.replace(old, new)));
        }
    }
}

#[test]
fn it_leaves_a_file_that_another_cluster_could_not_wait_with() {
    let project = shop("", "");
    project.app("common", &kustomization("web", "apps/web", ""));
    project.write(FILE, kustomization("base", "apps/base", ""));
    project.write("clusters/prod/kustomization.yaml", "resources: [all.yaml, ../../common]");
    project.write("clusters/test/kustomization.yaml", "resources: [../../common]");
    let before = project.files();
    project.on_entry("check --fix").ok().says("cannot add `base`");
    assert!(before == project.files());
}

#[test]
fn it_never_closes_a_cycle() {
    let project = shop("dependsOn: [{name: web}]", "");
    let before = project.files();
    project.on_entry("check --fix").ok().prints("missing-dependency");
    assert!(before == project.files());
}

#[test]
fn json_stays_json_and_an_encrypted_document_stays_as_it_is() {
    let project = shop("", "");
    let web: serde_json::Value =
        serde_saphyr::from_str(&kustomization("web", "apps/web", "")).unwrap();
    project.write(FILE, kustomization("base", "apps/base", ""));
    project.write("clusters/prod/kustomization.yaml", "resources: [all.yaml, web.json]\n");
    project.write("clusters/prod/web.json", web.to_string()).on_entry("check --fix").ok();
    let fixed: serde_json::Value = project.read("clusters/prod/web.json").parse().unwrap();
    assert_eq!(fixed["spec"]["dependsOn"][0]["name"], "base");

    let project = shop("", "");
    let before = project.write(FILE, project.read(FILE) + "sops: {mac: 'ENC[x]'}\n").files();
    project.on_entry("check --fix").says("cannot add `base`");
    assert!(before == project.files());
}
