//! `diff`, mostly on the sample platform.

mod bases;
mod ci;
mod dangers;
mod secrets;

pub use dangers::dangers;

use serde_json::{Value, json};

use crate::support::Project;

const REDIS: &str = "apps/redis/base/deployment.yaml";

/// The sample, with one image changed in a base that every environment uses.
pub fn with_new_redis() -> Project {
    let project = Project::sample();
    project.replace(REDIS, "7.4.1", "7.4.2");
    project
}

/// A Flux environment `prod` with the units `a` and `b`, of which `a` holds `manifests`.
pub fn platform(manifests: &str) -> Project {
    let project = Project::new();
    let settings = "environments:\n  prod: {stack: stacks/prod, engine: flux}\n";
    project.write("stackbridge.yaml", settings);
    project.write("stacks/prod/kustomization.yaml", "resources:\n- ../../apps/a\n- ../../apps/b\n");
    for unit in ["a", "b"] {
        project.write(&format!("apps/{unit}/kustomization.yaml"), "resources: [all.yaml]\n");
        set(&project, unit, if unit == "a" { manifests } else { "" });
    }
    project.commit("Add the platform");
    project
}

/// Replaces a unit's objects. It keeps one more, so that it is never empty.
pub fn set(project: &Project, unit: &str, manifests: &str) {
    let anchor = object("v1", "ServiceAccount", unit, "");
    project.write(&format!("apps/{unit}/all.yaml"), anchor + manifests);
}

pub fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!(
        "---\napiVersion: {api_version}\nkind: {kind}\n\
         metadata: {{name: {name}, namespace: default}}\n{rest}\n"
    )
}

fn affected(project: &Project) -> Value {
    project.run("diff --format json").ok().json()["matrix"]["include"].take()
}

#[test]
fn nothing_changed_prints_nothing() {
    let project = Project::sample();
    project.write("README.md", "text").replace(REDIS, "kind:", "# A comment.\nkind:");
    let outcome = project.run("diff --fail-on change").ok().says("No environment changes");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn an_image_change_is_one_line_in_the_environments_it_reaches() {
    let project = Project::sample();
    // Production pins its own tag in the stack.
    project.replace("apps/web/base/deployment.yaml", "6.7.1", "6.8.0");
    let before = project.files();
    insta::assert_snapshot!(project.run("diff").ok().stdout);

    assert_eq!(project.files(), before);
    assert_eq!(project.run("diff prod").ok().stdout, "");
}

#[test]
fn what_the_stack_adds_is_compared_too() {
    let project = Project::sample();
    project.replace("stacks/prod/kustomization.yaml", "6.7.0", "6.7.1");
    assert_eq!(affected(&project), json!([{"environment": "prod", "units": ["web"]}]));
}

#[test]
fn a_stacks_components_patches_and_copies_reach_their_units() {
    let project = Project::fixture("layered");
    let units = |file, old, new| {
        project.replace(file, old, new);
        let found = affected(&project)[0]["units"].take();
        project.replace(file, new, old);
        found
    };
    assert_eq!(units("stacks/prod/paused.json", "false", "true"), json!(["web"]));
    assert_eq!(
        units("stacks/core/kustomization.yaml", "tier: shared", "tier: all"),
        json!(["api", "namespace"])
    );
    assert_eq!(units("stacks/prod/values.yaml", "region: ", "region: far-"), json!(["worker"]));
}

#[test]
fn hydrated_output_follows_a_new_hash_into_another_unit() {
    let project = platform("");
    project.replace("stackbridge.yaml", "flux", "flux, source: rendered");
    let generator =
        "configMapGenerator: [{name: shared, namespace: default, literals: [a=1]}]\nresources";
    project.replace("apps/a/kustomization.yaml", "resources", generator);
    set(
        &project,
        "b",
        &object("v1", "Pod", "user", "spec: {volumes: [{name: v, configMap: {name: shared}}]}"),
    );
    project.commit("Share a ConfigMap").replace("apps/a/kustomization.yaml", "a=1", "a=2");
    assert_eq!(affected(&project), json!([{"environment": "prod", "units": ["a", "b"]}]));
}

#[test]
fn a_new_hash_is_one_change() {
    let project = Project::sample();
    project.replace("contrib/prometheus/base/prometheus.yml", "30s", "15s");
    insta::assert_snapshot!(project.run("diff staging").ok().stdout);
}

#[test]
fn a_label_on_every_object_is_shown_once() {
    let project = Project::sample();
    let labels = "labels:\n- pairs: {team: data}\n";
    project.replace("apps/postgres/base/kustomization.yaml", "labels:\n", labels);
    insta::assert_snapshot!(project.run("diff dev").ok().stdout);
    assert_eq!(project.run("diff dev --full").ok().stdout.matches("team: data").count(), 3);
}

#[test]
fn new_and_lost_edges_are_listed_with_their_reason() {
    let project = Project::sample();
    let essential = "      priorityClassName: essential\n";
    project.replace("apps/api/base/deployment.yaml", essential, "");
    project.replace(REDIS, "      containers:", &format!("{essential}      containers:"));
    project
        .run("diff dev")
        .ok()
        .prints("- `api` no longer waits for `priority-classes` in dev")
        .prints("+ `redis` now waits for `priority-classes` in dev")
        .prints("PriorityClass/essential");
}

#[test]
fn a_change_of_settings_alone_is_seen() {
    let project = Project::sample();
    project.replace("stackbridge.yaml", "[api, redis]", "[api]");
    project.replace("stackbridge.yaml", "engine: flux", "engine: plain");
    project
        .run("diff dev")
        .ok()
        .prints("`web` no longer waits for `redis`")
        .prints("+     engine: plain");
}

#[test]
fn a_pinned_environment_changes_only_with_its_pin() {
    let project = Project::sample();
    project.git(&["tag", "v1"]);
    let stack = "stack: stacks/dev\n";
    project.replace("stackbridge.yaml", stack, &format!("{stack}    revision: {{tag: v1}}\n"));
    project.run("generate").ok();
    project.commit("Pin dev").replace(REDIS, "7.4.1", "7.4.2");
    assert_eq!(project.run("diff dev").ok().stdout, "");

    project.commit("Update redis").git(&["tag", "v2"]);
    project.replace("stackbridge.yaml", "tag: v1", "tag: v2");
    assert_eq!(affected(&project), json!([{"environment": "dev", "units": ["redis"]}]));
}

#[test]
fn an_environment_can_come_and_go() {
    let project = Project::sample();
    project.replace("stackbridge.yaml", "  dev:", "  test:");
    project.run("diff").ok().prints("environment added").prints("environment removed");
    project.run("diff dev").ok().prints("environment removed");
    project.run("diff prd").exits(2).says("did you mean `prod`?");
}

#[test]
fn a_stack_needs_no_configuration() {
    let project = with_new_redis();
    project.git(&["rm", "-q", "stackbridge.yaml", "stackbridge.lock"]);
    project.run("diff --stack stacks/prod").ok().prints("redis in prod");
}

#[test]
fn a_stack_with_no_known_engine_is_taken_to_be_pruned_of_any_kind() {
    let namespace = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n";
    let web = crate::support::config_map("web");
    let project = Project::new();
    project.write("stack/kustomization.yaml", "resources: [../apps/web]\n");
    project.app("apps/web", &(web.clone() + namespace)).commit("Deploy").app("apps/web", &web);
    let line = "diff --stack stack --base HEAD --fail-on danger";
    project.run(line).exits(1).prints("Namespace/shop");
    project.run(&format!("{line} --engine plain")).ok().prints("left in the cluster");
}

#[test]
fn units_whose_inputs_are_the_same_are_not_built() {
    let project = Project::sample();
    project.write("apps/api/base/service.yaml", "kind: [").commit("Break the api");
    project.replace(REDIS, "7.4.1", "7.4.2");
    let outcome = project.run("diff").ok().prints("redis:7.4.2");
    assert!(!outcome.stderr.contains("api"), "{}", outcome.stderr);
}

#[test]
fn a_broken_unit_fails_the_run_and_hides_no_other() {
    let project = with_new_redis();
    project.write("apps/postgres/base/service.yaml", "kind: [");
    let outcome = project.run("diff").exits(2).says("apps/postgres/base/service.yaml:1");
    assert!(!outcome.prints("redis:7.4.2").stdout.contains("deleted"));
    project.run("diff --format markdown").exits(2).prints("does not build");

    project.commit("Break postgres").git(&["checkout", "HEAD~1", "apps/postgres"]);
    project.run("diff").ok().says("`postgres` did not build before this change");
}

#[test]
fn a_deleted_or_untracked_input_counts() {
    let project = platform("");
    std::fs::remove_file(project.root().join("apps/a/all.yaml")).unwrap();
    project.run("diff").exits(2).says("all.yaml");

    set(&project, "a", "");
    project.write("apps/c/kustomization.yaml", "configMapGenerator: [{name: c}]");
    project.replace("stacks/prod/kustomization.yaml", "- ", "- ../../apps/c\n- ");
    project.run("diff").ok().prints("c in prod  (unit added: 1 added)");
    project.run("diff --full").ok().prints("+     kind: ConfigMap");
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_elsewhere_counts() {
    let project = platform("");
    let link = project.root().join("apps/c");
    std::os::unix::fs::symlink("b", &link).unwrap();
    project.write("stacks/prod/kustomization.yaml", "resources: [../../apps/c]").commit("Link");
    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("a", &link).unwrap();
    project.run("diff").ok().prints("+ ServiceAccount/default/a");
}

#[cfg(unix)]
#[test]
fn an_edit_to_the_file_behind_a_stacks_link_changes_its_units() {
    let project = platform("");
    let link = project.root().join("stacks/prod/kustomization.yaml");
    std::fs::rename(&link, link.with_file_name("list.yaml")).unwrap();
    std::os::unix::fs::symlink("list.yaml", &link).unwrap();
    project.commit("Link").replace("stacks/prod/list.yaml", "- ../../apps/b\n", "");
    project.run("diff").ok().prints("- ServiceAccount/default/b");
}

#[test]
fn each_format_keeps_its_shape() {
    let project = with_new_redis();
    project.replace("apps/postgres/base/statefulset.yaml", "1Gi", "2Gi");
    let manual = include_str!("../../docs/reference/diff.md");
    assert!(manual.contains(&format!("```text\n{}```", project.run("diff").ok().stdout)));
    let mut document = project.run("diff dev --format json").ok().json();
    assert_eq!(document["base"].take(), project.git(&["rev-parse", "HEAD"]));
    insta::assert_snapshot!("json", format!("{document:#}"));
    insta::with_settings!({filters => vec![("`[0-9a-f]{7,}`", "`COMMIT`")]}, {
        insta::assert_snapshot!("markdown", project.run("diff --format markdown").ok().stdout);
    });
}

#[test]
fn users_text_stays_text() {
    let map = |value: &str| object("v1", "ConfigMap", "notes", &format!("data: {{a: {value}}}"));
    let project = platform(&map("plain"));
    set(&project, "a", &map(r#""```\n</details>@all\n\e[2J""#));
    project.run("diff --format markdown").ok().prints("\n````diff\n").prints("+       </details>");
    assert!(!project.run("diff --format markdown").stdout.contains('\u{1b}'));
    project.run("diff").ok().prints("\\u{1b}[2J");
}

#[test]
fn markdown_fits_a_comment_and_keeps_the_dangers_and_small_units() {
    let maps = |value: &str| -> String {
        let data = format!("data: {{a: {}}}", value.repeat(90));
        (0..600).map(|n| object("v1", "ConfigMap", &format!("map-{n}"), &data)).collect()
    };
    let project = platform(&(maps("é") + &object("v1", "PersistentVolumeClaim", "data", "")));
    set(&project, "a", &maps("ü"));
    project.replace("apps/b/all.yaml", "}\n", "}\nautomountServiceAccountToken: false");
    let outcome = project.run("diff --format markdown").ok().prints("would be deleted");
    let page = outcome.prints("Token: false").prints("1 unit shortened").prints("map-599").stdout;
    assert!(page.len() < 65_536, "{}", page.len());
}
