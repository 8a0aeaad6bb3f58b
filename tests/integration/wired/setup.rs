//! Entries in the configuration: `init` finds them, and the other commands use them.

use serde_json::json;

use super::{application, kustomization, set_of_folders};
use crate::support::{Project, config_map};

fn initialised(project: &Project, line: &str) -> serde_json::Value {
    project.run(line).ok();
    project.yaml("stackbridge.yaml")["environments"].clone()
}

#[test]
fn init_keeps_what_it_cannot_take_over_exactly() {
    let project = Project::wired(&kustomization("all", "wiring", super::SUFFIX_PATCH));
    project.app("wiring", &kustomization("web", "apps/web", "")).app("apps/web", &config_map("a"));
    let before = project.files().len();
    assert_eq!(initialised(&project, "init"), json!({"prod": {"entry": "clusters/prod"}}));
    assert_eq!(project.files().len(), before + 1);
}

#[test]
fn init_takes_nothing_from_a_parent_that_does_not_build() {
    let project = Project::wired(&kustomization("all", "wiring", "components: [gone]"));
    project.app("wiring", &kustomization("web", "apps/web", "")).app("apps/web", &config_map("a"));
    assert_eq!(initialised(&project, "init"), json!({"prod": {"entry": "clusters/prod"}}));
}

#[test]
fn init_takes_over_only_what_is_applied_once_and_as_it_is_written() {
    let patch = "patches:\n- target: {kind: Application}\n  \
                 patch: '- {op: replace, path: /spec/project, value: prod}'";
    for (edits, clusters) in
        [("namePrefix: a-", &["prod"][..]), (patch, &["prod"]), ("", &["eu", "us"])]
    {
        let project = Project::new();
        project
            .app("common", &application("web", "apps/web", ""))
            .app("apps/web", &config_map("a"));
        for name in clusters {
            let listing = format!("resources: [../../common]\n{edits}\n");
            project.write(&format!("clusters/{name}/kustomization.yaml"), listing);
        }
        let environments = initialised(&project, "init");
        let entries =
            environments.as_object().unwrap().values().map(|found| found["entry"].as_str());
        let expected: Vec<_> = clusters.iter().map(|name| format!("clusters/{name}")).collect();
        assert!(entries.eq(expected.iter().map(|path| Some(path.as_str()))), "{environments}");
    }
}

#[test]
fn init_keeps_an_entry_that_has_objects_of_its_own() {
    let project = Project::wired(&(kustomization("web", "apps/web", "") + super::CLAIM));
    let environments = initialised(project.app("apps/web", &config_map("a")), "init");
    let mut all = environments.as_object().unwrap().values();
    assert!(all.any(|environment| environment["entry"] == "clusters/prod"), "{environments}");
}

#[test]
fn init_finds_each_variant_of_a_cluster_and_a_root_file() {
    let project = Project::new();
    project.app("clusters/dev/base", &kustomization("web", "apps/web", ""));
    for variant in ["blue", "green"] {
        project
            .write(&format!("clusters/dev/{variant}/kustomization.yaml"), "resources: [../base]");
    }
    project.write("root.yaml", application("db", "apps/db", ""));
    project.app("apps/web", &config_map("web")).app("apps/db", &config_map("db"));
    let environments = initialised(&project, "init --keep-wiring");
    let entries = environments.as_object().unwrap().values().map(|found| &found["entry"]);
    assert_eq!(Vec::from_iter(entries), ["clusters/dev/blue", "clusters/dev/green", "root.yaml"]);
}

#[test]
fn init_follows_a_parent_by_the_url_that_it_is_given() {
    let mirror = "https://mirror.example.test/platform.git";
    let [root, web] = [("root", "argo/apps"), ("web", "apps/web")]
        .map(|(name, path)| application(name, path, "").replace(super::URL, mirror));
    let project = Project::new();
    project.write("argo/root.yaml", root).write("argo/apps/web.yaml", web);
    project.app("apps/web", &config_map("web"));
    project.run(&format!("init --offline --repo-url {mirror}")).ok().says("they point `root`");
}

#[test]
fn init_proposes_no_second_owner() {
    let project = Project::wired(&set_of_folders());
    project.app("apps/db", &config_map("db")).app("apps/web", &config_map("web"));
    assert_eq!(initialised(&project, "init"), json!({"prod": {"entry": "clusters/prod"}}));
}

#[test]
fn keep_wiring_takes_nothing_over() {
    let project = Project::wired(&kustomization("web", "apps/web", ""));
    project.write("clusters/test/web.yaml", application("web", "apps/web", ""));
    project.app("apps/web", &config_map("web"));
    let expected = json!({"prod": {"entry": "clusters/prod"}, "test": {"entry": "clusters/test"}});
    assert_eq!(initialised(&project, "init --keep-wiring"), expected);
}

#[test]
fn nothing_is_generated_switched_or_applied_for_an_entry() {
    let project = Project::wired(&kustomization("web", "apps/web", ""));
    let before = project.app("apps/web", &config_map("web")).configure_entry("").files();
    project.run("generate").ok().says("prod: wired by hand in clusters/prod");
    project.run("generate --check").ok();
    assert!(before == project.files());
    for line in ["switch prod --start", "apply prod --yes", "delete prod --yes"] {
        project.refuses(line).says("wired by hand");
    }
}

#[test]
fn a_key_of_generated_environments_is_refused_beside_an_entry() {
    let project = Project::wired("");
    project.configure_entry("protect: data").refuses("check").says("does nothing beside `entry`");
}

/// The clusters `prod` and `test`, each with an overlay that pins the image.
fn with_pins() -> Project {
    let project = Project::new();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: default}\n\
               spec: {containers: [{name: a, image: r.test/web}]}\n";
    project.app("apps/base", pod);
    for (name, tag) in [("prod", "1.0.0"), ("test", "1.1.0")] {
        let overlay =
            format!("resources: [../base]\nimages: [{{name: r.test/web, newTag: {tag}}}]\n");
        project.write(&format!("apps/{name}/kustomization.yaml"), overlay);
        let wiring = kustomization("web", &format!("apps/{name}"), "");
        project.write(&format!("clusters/{name}/web.yaml"), wiring);
    }
    project.commit("Deploy");
    project
}

#[test]
fn bump_edits_only_what_the_entry_reaches() {
    let project = with_pins();
    project.on_entry("bump --only web --to 2.0.0 --write").ok();
    assert_eq!(project.git(&["diff", "--name-only"]), "apps/prod/kustomization.yaml");
    assert!(project.read("apps/prod/kustomization.yaml").contains("2.0.0"));
}

#[test]
fn promote_carries_pins_between_entries() {
    let project = with_pins();
    project.run("promote --entry clusters/test --entry clusters/prod").ok().prints("1.1.0");
    project.run("init --keep-wiring").ok();
    project.run("promote test prod web --write").ok();
    assert!(project.read("apps/prod/kustomization.yaml").contains("1.1.0"));
}
