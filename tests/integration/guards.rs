//! Changes that look harmless in git and would cost a workload.

use crate::support::{Project, config_map};

fn claim(namespace: &str) -> String {
    format!(
        "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: data, namespace: {namespace}}}\n"
    )
}

fn deployed(project: &Project) {
    project.run("generate").ok();
    project.commit("Generate");
}

#[test]
fn another_app_of_the_same_name_cannot_prune_the_first_ones_data() {
    let project = Project::two_apps();
    project.app("apps/a/db/base", &claim("a")).app("apps/b/db/base", &claim("b"));
    deployed(project.stack("dev", &["apps/a/db/base"], ""));
    project.stack("dev", &["apps/b/db/base"], "");
    project.git(&["rm", "-rq", "apps/a"]);
    project
        .commit("Swap")
        .refuses("generate")
        .says("`PersistentVolumeClaim/a/data` would be deleted");
    project.run("generate --allow-removal").ok();
}

#[test]
fn an_app_that_moves_with_its_data_goes_through() {
    let project = Project::two_apps();
    deployed(project.app("apps/db/base", &claim("a")));
    project.git(&["mv", "apps", "applications"]);
    project.stack("dev", &["applications/db/base", "applications/web/base"], "");
    assert!(!project.run("generate").ok().stderr.contains("warning"));
}

#[test]
fn an_entry_with_data_cannot_just_leave_its_group() {
    let project = Project::two_apps();
    project.app("apps/db/base", &claim("a"));
    deployed(project.configure("flux", "units:\n  all: {paths: [apps]}\n"));
    project.stack("dev", &["apps/web/base"], "").refuses("generate").says("would be deleted");
    project.configure("flux", "units:\n  all: {paths: [apps], prune: false}\n");
    // The group's overlay goes, so the old spec stalls and prunes nothing.
    project.run("generate").ok();
}

#[test]
fn one_environment_cannot_regroup_anothers_overlay() {
    let project = Project::two_apps();
    project.stack("dev", &["apps/db/base", "apps/web/base"], "namespace: shop\n");
    let grouped = "    units: {web: {paths: [apps]}}\n";
    deployed(project.configure("flux", grouped));
    project.configure("flux", &format!("{grouped}  two: {{stack: stacks/dev, engine: flux}}\n"));
    project.refuses("generate two").says("out of the unit `web` of `dev`");
}

#[test]
fn committed_files_guard_a_rename_when_there_is_no_lock() {
    let project = Project::two_apps();
    deployed(&project);
    project.git(&["rm", "-q", "stackbridge.lock"]);
    project.configure("flux", "    namePrefix: x-\n").refuses("generate").says("restore the lock");

    let project = Project::two_apps();
    let generate = |engine| format!("generate --stack stacks/dev --out out --engine {engine}");
    project.run(&generate("flux")).ok();
    project.run(&generate("argo-applicationset")).ok();
    project.commit("Generate").git(&["mv", "apps/db", "apps/postgres"]);
    project.stack("dev", &["apps/postgres/base", "apps/web/base"], "");
    project
        .refuses(&generate("argo-applicationset"))
        .says("would replace Application/argocd/dev-db");
}

#[test]
fn set_cannot_rename_an_object() {
    let project = Project::two_apps();
    project
        .configure("flux", "units:\n  db:\n    set: {Kustomization: {metadata: {namespace: x}}}\n");
    project.refuses("generate").says("stackbridge.yaml:8").says("`set` cannot change");
}

#[test]
fn a_changed_root_must_be_applied_again() {
    let project = Project::two_apps();
    deployed(&project);
    project.configure("flux", "    flux: {source: flux-system}\n");
    project.run("generate").ok().says("-f stacks/flux/dev/root.yaml").says("root.yaml has changed");
}

#[test]
fn one_folder_in_two_nested_stacks_keeps_both_names() {
    let project = Project::two_apps();
    for region in ["eu", "us"] {
        project.stack(region, &["apps/web/base"], &format!("namespace: {region}\n"));
    }
    let units = |stacks: &[&str]| {
        deployed(project.stack("dev", stacks, ""));
        assert!(!project.read("stackbridge.lock").contains("handover"));
        project.names_in("stacks/flux/dev/units")
    };
    assert_eq!(units(&["stacks/us"]), ["web.yaml"]);
    assert_eq!(units(&["stacks/eu", "stacks/us"]), ["eu-web.yaml", "web.yaml"]);
    assert_eq!(units(&["stacks/eu"]), ["eu-web.yaml"]);
}

#[test]
fn stacks_with_similar_paths_get_their_own_overlays() {
    let project = Project::new();
    project.app("apps/web/base", &config_map("web")).stack("dev", &["apps/web/base"], "");
    project.stack("eu-prod", &["apps/web/base"], "namespace: a\n");
    project.stack("eu/prod", &["../apps/web/base"], "namespace: b\n");
    let others =
        "  a: {stack: stacks/eu-prod, engine: flux}\n  b: {stack: stacks/eu/prod, engine: flux}\n";
    project.configure("flux", others).run("generate").ok();
    assert_eq!(project.names_in("stacks/units"), ["eu-prod", "eu.prod"]);
}

#[test]
fn files_that_the_engine_would_never_get_are_reported() {
    let project = Project::two_apps();
    let generator = "configMapGenerator:\n- {name: c, namespace: default, envs: [c.env]}\n";
    project.write(".gitignore", "*.env\n").write("stacks/dev/c.env", "A=1\n");
    project.stack("dev", &["apps/web/base"], generator).git(&["add", "-f", "stacks/dev/c.env"]);
    project.run("generate").ok().says("git ignores `stacks/units/dev/c/c.env`");

    project.stack("dev", &["apps/web/base"], "").write("apps/web/base/c.env", "A=1\n");
    project.write("apps/web/base/kustomization.yaml", generator);
    project.run("check").exits(1).prints("ignored-file");
}

#[test]
fn a_file_that_is_not_text_is_not_quoted() {
    let project = Project::two_apps();
    project.write(
        "apps/web/base/kustomization.yaml",
        "secretGenerator:\n- {name: s, envs: [s.env]}\n",
    );
    project.write("apps/web/base/s.env", b"A=1\nB=hunter2\xe9\n");
    assert!(!project.refuses("generate").says("s.env:2").stderr.contains("hunter2"));
}

#[test]
fn a_handover_does_not_switch_the_guards_off() {
    let project = Project::two_apps();
    project.app("apps/db/base", &claim("a"));
    deployed(project.configure("flux", "units:\n  all: {paths: [apps]}\n"));
    project.run("switch dev --to argo-app-of-apps").ok();
    project.commit("Disarm").stack("dev", &["apps/web/base"], "").commit("Drop the database");
    for way in ["--abort", "--continue --assume-live"] {
        project
            .refuses(&format!("switch dev {way}"))
            .says("`PersistentVolumeClaim/a/data` would be deleted");
    }
    project.run("switch dev --abort --allow-removal").ok();
}

#[test]
fn an_abort_waits_until_a_move_is_undone() {
    let project = Project::two_apps();
    let with_claim = |name| format!("{}---\n{}", config_map(name), claim("a"));
    deployed(project.app("apps/db/base", &with_claim("db")));
    project.run("switch dev --start").ok();
    project
        .commit("Disarm")
        .app("apps/db/base", &config_map("db"))
        .app("apps/web/base", &with_claim("web"));
    project.commit("Move").refuses("switch dev --abort").says("moves from `db` to `web`");
    project.git(&["revert", "--no-edit", "HEAD"]);
    project.run("switch dev --abort").ok();
}

#[test]
fn diff_knows_what_each_deployer_prunes() {
    for (engine, code) in [("k0s", 1), ("kluctl", 0), ("kpt", 0)] {
        let project = Project::two_apps();
        deployed(project.app("apps/db/base", &claim("a")).configure(engine, ""));
        project.stack("dev", &["apps/web/base"], "").run("diff --fail-on danger").exits(code);
    }
}

#[test]
fn diff_shows_a_cluster_that_leaves() {
    let project = Project::two_apps();
    let fleet = |names| format!("    argo: {{clusters: {{names: [{names}]}}}}\n");
    deployed(project.configure("argo-applicationset", &fleet("eu, us")));
    project.configure("argo-applicationset", &fleet("eu"));
    project.run("diff --fail-on change").exits(1).prints("eu, us");
}

#[test]
fn secrets_that_cannot_work_once_rendered_are_reported() {
    let project = Project::two_apps();
    project.configure("flux", "    source: rendered\n    flux: {sops: {}}\n");
    let generator = "namespace: default\nsecretGenerator:\n- {name: s, envs: [s.env]}\n";
    project
        .write("apps/web/base/kustomization.yaml", generator)
        .write(".gitignore", "secret*.yaml\n");
    project.write(
        "apps/web/base/s.env",
        "PW=ENC[AES256_GCM,data:x]\nsops_mac=ENC[AES256_GCM,data:y]\n",
    );
    project.app(
        "apps/db/base",
        &(config_map("db").replace("ConfigMap", "Secret") + "stringData: {pin: 1234}\n"),
    );
    project.run("check").exits(1).prints("encrypted env file").prints("is not a string");
    project
        .run("generate")
        .ok()
        .says("git ignores `stacks/flux/dev/rendered/db/secret_default_db.yaml`");
}

#[test]
fn a_token_in_the_query_of_origin_is_not_written_out() {
    let project = Project::two_apps();
    project.git(&["remote", "set-url", "origin", "https://git.example.test/a/b?token=hunter2"]);
    project.run("generate").ok();
    assert!(project.files().values().all(|file| !file.windows(7).any(|word| word == b"hunter2")));
}

#[test]
fn two_environments_on_one_hub_cannot_share_a_name_unnoticed() {
    let project = Project::two_apps();
    let on = |cluster| format!("namePrefix: '', argo: {{destination: {{name: {cluster}}}}}");
    let environment =
        |name| format!("{name}: {{stack: stacks/dev, engine: argo-app-of-apps, {}}}", on(name));
    let settings = format!("environments: {{{}, {}}}", environment("east"), environment("west"));
    project
        .write("stackbridge.yaml", settings)
        .run("generate")
        .ok()
        .says("both write a deployer named `db`");
}
