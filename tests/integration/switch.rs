//! The steps of a handover, as files. `live` shows that real controllers take them as meant.

use serde_json::{Value, json};

use crate::support::forges::GitHub;
use crate::support::{Project, config_map};

const ENGINES: [&str; 4] = ["flux", "argo-app-of-apps", "argo-applicationset", "plain"];
const CONTINUE: &str = "switch dev --continue --assume-live";
const WEB: &str = "stacks/flux/dev/units/web.yaml";

fn deployed(engine: &str) -> Project {
    let project = Project::two_apps();
    project.configure(engine, "").run("generate").ok();
    project.commit("Generate");
    project
}

fn handover(project: &Project, environment: &str) -> Value {
    project.run(&format!("switch {environment} --format json")).ok().json()["handover"].clone()
}

/// Whether any generated object but a root can delete something.
fn is_armed(project: &Project) -> bool {
    let is_owner =
        |path: &String| path.contains("/units/") || path.ends_with("applicationset.yaml");
    project.files().into_iter().filter(|(path, _)| is_owner(path)).any(|(_, bytes)| {
        let text = String::from_utf8(bytes).unwrap();
        text.contains("prune: true") || text.contains("resources-finalizer")
    })
}

/// Continues to the end, and returns the steps on the way.
fn finish(project: &Project, environment: &str) -> Vec<String> {
    let mut steps = Vec::new();
    while let Some(step) = handover(project, environment)["step"].as_str() {
        steps.push(step.to_owned());
        assert!(!is_armed(project), "armed at {step}");
        project.commit(step).run("generate --check").ok();
        project.run(&format!("switch {environment} --continue --assume-live")).ok();
    }
    project.commit("Arm").run("generate --check").ok();
    steps
}

#[test]
fn every_pair_ends_with_the_files_of_a_fresh_start() {
    for to in ENGINES {
        let fresh = deployed(to).files();
        for from in ENGINES.into_iter().filter(|from| *from != to) {
            let project = deployed(from);
            project.run(&format!("switch dev --to {to}")).ok().says("step 1 of");
            let expected: &[&str] = match from {
                "plain" => &["adopt"],
                _ if from.starts_with("argo") && to.starts_with("argo") => {
                    &["disarm", "remove", "adopt"]
                }
                _ => &["disarm", "adopt", "remove"],
            };
            assert_eq!(finish(&project, "dev"), expected, "{from} to {to}");
            assert!(project.files() == fresh, "{from} to {to}");
        }
    }
}

#[test]
fn an_abort_from_any_step_ends_with_the_first_files() {
    for (from, to, steps) in [
        ("flux", "argo-app-of-apps", 3),
        ("argo-applicationset", "argo-app-of-apps", 3),
        ("argo-app-of-apps", "plain", 3),
        ("plain", "flux", 1),
    ] {
        for taken in 0..steps {
            let project = deployed(from);
            let first = project.files();
            project.run(&format!("switch dev --to {to}")).ok();
            (0..taken).for_each(|_| drop(project.run(CONTINUE).ok()));
            project.run("switch dev --abort").ok();
            let is_at_once = taken == 0 && from != "plain";
            assert_eq!(finish(&project, "dev").is_empty(), is_at_once);
            assert!(project.files() == first, "{from} to {to}, after {taken}");
        }
    }
}

#[test]
fn each_step_says_what_to_commit_run_and_wait_for() {
    let project = deployed("flux");
    let mut said = project.run("switch dev --to argo-app-of-apps").ok().stderr;
    let lock = project.read("stackbridge.lock");
    for _ in 0..3 {
        said += &project.commit("Step").run(CONTINUE).ok().stderr;
    }
    insta::assert_snapshot!(format!("{said}\n=== the lock at the first step\n{lock}"));
}

#[test]
fn the_old_engine_stops_and_the_new_one_starts_with_pruning_off() {
    let project = deployed("flux");
    let root = project.read("stacks/flux/dev/root.yaml");
    project.configure("argo-applicationset", "").run("generate --check").exits(1);
    project.run("switch dev").ok().says("needs a handover");
    project.run("generate").ok().says("flux to argo-applicationset, step 1 of 4: disarm");
    let spec = &project.yaml(WEB)["spec"];
    assert_eq!([&spec["suspend"], &spec["deletionPolicy"]], [&json!(true), &json!("Orphan")]);
    assert_eq!(project.read("stacks/flux/dev/root.yaml"), root);
    assert!(!project.has("stacks/argo"));

    project.run(CONTINUE).ok().says("the disarm step is not committed");
    let set = &project.yaml("stacks/argo/dev/applicationset.yaml")["spec"];
    assert_eq!(set["template"]["spec"]["syncPolicy"]["automated"], json!({"selfHeal": true}));
    assert!(set["strategy"].is_null() && project.has(WEB));
}

#[test]
fn every_kind_of_rename_is_staged() {
    let in_place: &[&str] = &["disarm", "adopt"];
    let new_root: &[&str] = &["disarm", "remove", "adopt"];
    for engine in &ENGINES[..3] {
        for (change, expected) in [
            ("units:\n  shop: {paths: [apps/web]}\n", in_place),
            ("units:\n  web: {paths: [apps/web, apps/db]}\n", in_place),
            ("units:\n  web: {objectName: shop}\n", in_place),
            ("    namePrefix: x-\n", in_place),
            ("    rootName: top\n", new_root),
            ("    flux: {output: out}\n    argo: {output: out}\n", new_root),
        ] {
            let project = deployed(engine);
            project.configure(engine, change).run("generate").ok();
            assert_eq!(finish(&project, "dev"), expected, "{engine}: {change}");
            assert!(is_armed(&project));
        }
    }
}

#[test]
fn a_renamed_environment_keeps_its_units_names_and_leaves_no_file() {
    let project = deployed("flux");
    project.replace("stackbridge.yaml", "  dev:", "  lab:").run("generate").ok();
    assert_eq!(project.yaml(WEB)["metadata"]["name"], "dev-web");
    assert_eq!(finish(&project, "lab"), ["disarm", "remove", "adopt"]);
    assert_eq!(project.names_in("stacks/flux"), ["lab"]);

    let project = deployed("flux");
    project.replace("stackbridge.yaml", "  dev:", "  lab:").run("generate --allow-removal").ok();
    assert_eq!(project.names_in("stacks/flux"), ["lab"]);
}

#[test]
fn an_aborted_rename_needs_the_change_undone_and_brings_the_old_name_back() {
    let project = deployed("flux");
    let first = project.files();
    project.configure("flux", "units:\n  shop: {paths: [apps/web]}\n").run("generate").ok();
    project.run(CONTINUE).ok();
    project.refuses("switch dev --abort").says("still changes the unit `web` into `shop`");
    project.configure("flux", "").run("switch dev --abort").ok();
    project.refuses("switch dev --abort").says("going back already");
    assert_eq!(finish(&project, "dev"), ["adopt"]);
    assert!(project.files() == first);
}

#[test]
fn nothing_that_armed_objects_build_changes_in_the_first_step() {
    for source in ["kustomize", "rendered"] {
        let project = Project::two_apps();
        project.stack("dev", &["apps/db/base", "apps/web/base"], "namespace: shop\n");
        let source = format!("    source: {source}\n");
        project.configure("flux", &source).run("generate").ok();
        project.commit("Generate");
        let grouped = format!("{source}units:\n  web: {{paths: [apps/web, apps/db]}}\n");
        project.configure("flux", &grouped).run("generate").ok();
        let changed = project.git(&["status", "--porcelain"]);
        assert!(!changed.contains("stacks/units") && !changed.contains("rendered"), "{changed}");
        project.run(CONTINUE).ok();
        assert!(!project.has("stacks/units/dev/db") && !project.has("stacks/flux/dev/rendered/db"));
    }
}

#[test]
fn a_users_own_kustomization_in_rendered_yaml_is_left_alone() {
    let project = Project::two_apps();
    let theirs = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
                  metadata: {name: tenant, namespace: default}\nspec: {prune: true}\n";
    project.app("apps/db/base", theirs).configure("flux", "    source: rendered\n");
    project.run("generate").ok();
    project.commit("Generate").run("switch dev --to plain").ok();
    assert!(!project.git(&["status", "--porcelain"]).contains("rendered"));
    assert!(!project.read("stackbridge.lock").contains("tenant"));
}

#[test]
fn shared_overlays_are_not_regrouped_under_an_armed_environment() {
    let project = Project::two_apps();
    project.stack("dev", &["apps/db/base", "apps/web/base"], "namespace: shop\n");
    let other = "  other: {stack: stacks/dev, engine: flux}\n";
    project.configure("flux", other).run("generate").ok();
    let grouped = format!("{other}units:\n  web: {{paths: [apps/web, apps/db]}}\n");
    project.configure("flux", &grouped).run("generate dev").ok();
    project.refuses(CONTINUE).says("`other` deploys the overlays that `dev` regroups");
}

#[test]
fn diff_lets_an_object_move_once_the_first_step_is_behind() {
    let project = deployed("flux");
    project.app("apps/db/base", &format!("{}---\n{}", config_map("db"), config_map("moved")));
    project.commit("Add").run("switch dev --start").ok();
    project.commit("Disarm").app("apps/db/base", &config_map("db"));
    project.app("apps/web/base", &format!("{}---\n{}", config_map("web"), config_map("moved")));
    // The first step is the same with the move as without it.
    project.run("generate --check").ok();
    let warns = |base: &str| {
        project.run(&format!("diff --base {base}")).stdout.contains("may be deleted on the way")
    };
    assert!(warns("HEAD~") && !warns("HEAD"));
    project.run(CONTINUE).ok();
    assert!(warns("HEAD~") && !warns("HEAD"));
}

#[test]
fn a_removed_unit_lists_what_is_deleted_or_orphaned() {
    for engine in &ENGINES[..3] {
        for (setting, fate) in [("delete", "will be deleted"), ("orphan", "will stay")] {
            let project = Project::two_apps();
            project.configure(engine, &format!("units:\n  db: {{onRemoval: {setting}}}\n"));
            project.run("generate").ok();
            project.commit("Generate").git(&["rm", "-qr", "apps/db"]);
            project.stack("dev", &["apps/web/base"], "").configure(engine, "");
            (project.run("generate").ok())
                .says(&format!("drops the unit `db`, and its objects {fate}"))
                .says("ConfigMap/default/db");
        }
    }
}

#[test]
fn a_unit_that_is_folded_into_another_needs_a_handover() {
    let project = deployed("flux");
    project.app("apps/web/base", &format!("{}---\n{}", config_map("web"), config_map("db")));
    project.stack("dev", &["apps/web/base"], "");
    project.refuses("generate").says("`ConfigMap/default/db` moves").says("switch dev --start");
    project.run("switch dev --start").ok();
    assert_eq!(finish(&project, "dev"), ["disarm", "adopt"]);
}

#[test]
fn now_skips_the_steps_from_anywhere() {
    let fresh = deployed("argo-app-of-apps").files();
    let project = deployed("flux");
    project.run("switch dev --to argo-app-of-apps --now").ok().says("kubectl apply");
    assert!(project.files() == fresh);

    let project = deployed("flux");
    project.run("switch dev --to argo-app-of-apps").ok();
    project.run(CONTINUE).ok();
    project.run("switch dev --now").ok();
    assert!(project.files() == fresh);
}

#[test]
fn what_does_not_fit_the_step_is_refused() {
    let project = deployed("flux");
    for line in ["switch dev --continue", "switch dev --abort"] {
        project.refuses(line).says("no handover under way");
    }
    project.refuses("switch dev --clean-up flux").says("is deployed by flux");
    project.refuses("switch dve").says("did you mean `dev`?");
    project.run("switch dev --to flux").ok().says("Nothing changed");

    project.run("switch dev --to plain").ok();
    project.run("switch dev --to argo-app-of-apps").ok().says("flux to argo-app-of-apps");
    project.refuses("switch dev --continue").says("kubeconfig");
    project.refuses("switch dev --start").says("has a handover under way");
    project.refuses("switch dev --clean-up flux").says("in the middle");
    project.run(CONTINUE).ok();
    project.refuses("switch dev --to plain").says("in the middle of a handover");
    project.configure("argo-app-of-apps", "    namePrefix: x-\n");
    project.refuses(CONTINUE).says("is stale");

    let project = deployed("flux");
    project.git(&["rm", "-qr", "stacks/flux"]);
    project.refuses("switch dev --to plain").says("cannot be disarmed");
}

#[test]
fn only_the_engines_name_changes_in_the_configuration() {
    let project = deployed("flux");
    let text = "# flux\r\nenvironments:\r\n  dev: {stack: stacks/dev, engine: 'flux'}  # flux\r\n";
    project.write("stackbridge.yaml", text).run("switch dev --to plain").ok();
    assert_eq!(project.read("stackbridge.yaml"), text.replace("'flux'", "'plain'"));

    let project = deployed("flux");
    project.configure("&all flux", "  other: {stack: stacks/dev, engine: *all}\n");
    for name in ["dev", "other"] {
        project.refuses(&format!("switch {name} --to plain")).says("alone");
    }
}

#[test]
fn each_step_can_be_a_pull_request() {
    let github = GitHub::start();
    let project = github.host(deployed("flux"));
    let before = project.files();
    project.run("switch dev --to argo-app-of-apps --pr").ok().says("Opened");
    project.run("switch dev --to argo-app-of-apps --pr").ok().says("Already open");
    project.refuses(&format!("{CONTINUE} --pr")).says("no handover under way");

    project.git(&["fetch", "-q", "origin", "stackbridge-switch/dev"]);
    project.git(&["push", "-q", "origin", "FETCH_HEAD:refs/heads/main"]);
    github.state().pulls[0].closed = true;
    project.run(&format!("{CONTINUE} --pr")).ok().says("Opened");
    assert!(project.files() == before);
    let pulls = github.state().pulls.clone();
    assert_eq!(pulls[1].title, "Switch dev: flux to argo-app-of-apps, step 2 of 4: adopt");
    assert!(pulls[1].body.contains("kubectl apply --server-side"), "{}", pulls[1].body);
}

#[test]
fn check_says_where_an_application_set_only_comes_close_to_not_pruning() {
    let project = Project::two_apps();
    project.configure("argo-applicationset", "units:\n  db: {prune: false}\n");
    assert!(project.run("check --format json").ok().stdout.contains("holds back later waves"));
}
