//! What the working tree is compared with.

use super::{REDIS, with_new_redis};
use crate::support::Project;

/// On the branch `topic`, which changed redis, while `main` has moved on and changed the api.
fn diverged() -> Project {
    let project = with_new_redis();
    project.git(&["checkout", "-qb", "topic"]);
    project.commit("Update redis").git(&["checkout", "-q", "main"]);
    project.replace("apps/api/base/deployment.yaml", "v12.2.3", "v12.2.4").commit("Update the api");
    project.git(&["checkout", "-q", "topic"]);
    project
}

fn shallow_clone(origin: &Project) -> Project {
    let clone = Project::without_git();
    let url = format!("file://{}", origin.root().display());
    clone.git(&["clone", "-q", "--depth=1", "--branch=topic", &url, "."]);
    clone
}

#[test]
fn only_this_branchs_changes_are_shown() {
    let outcome = diverged().run("diff").ok().prints("redis:7.4.2");
    assert!(!outcome.stdout.contains("postgrest"), "{}", outcome.stdout);
}

#[test]
fn the_base_may_be_any_commit_or_the_pull_requests_target() {
    let project = diverged();
    project.git(&["branch", "release"]);
    project.replace(REDIS, "7.4.2", "7.4.3");
    let last_step = "-     spec.template.spec.containers[redis].image: redis:7.4.2";
    project.run("diff --base HEAD").ok().prints(last_step);
    project.with_variable("GITHUB_BASE_REF", "release").run("diff").ok().prints(last_step);
}

#[test]
fn a_shallow_clone_fetches_what_it_lacks() {
    let origin = diverged();
    origin.git(&["tag", "v1", "main"]);
    shallow_clone(&origin).run("diff --offline").exits(2).says("fetch-depth: 0");
    for base in ["", "--base origin/main", "--base v1", "--base HEAD~1"] {
        shallow_clone(&origin).run(&format!("diff dev {base}")).ok().prints("redis:7.4.2");
    }
    let stranded = shallow_clone(&origin);
    drop(origin);
    stranded.run("diff").exits(2).says("fetch-depth: 0");
}

#[test]
fn a_missing_base_is_explained() {
    let project = Project::sample();
    project.run("diff --base nope").exits(2).says("no branch, tag or commit `nope`");
    project.git(&["checkout", "-q", "--orphan", "other"]);
    project.run("diff").exits(2).says("no commit to compare with");
    project.commit("Start again").run("diff").exits(2).says("share no history");
    std::fs::remove_dir_all(project.root().join(".git")).unwrap();
    project.run("diff").exits(2).says("git repository");
}

#[test]
fn the_change_that_adds_or_mends_the_configuration_shows_only_itself() {
    for earlier in [None, Some("enviroments: {}")] {
        let project = Project::sample();
        let settings = project.read("stackbridge.yaml");
        project.git(&["rm", "-q", "stackbridge.yaml", "stackbridge.lock"]);
        earlier.map(|text| project.write("stackbridge.yaml", text));
        project
            .commit("Before")
            .write("stackbridge.yaml", settings)
            .replace(REDIS, "7.4.1", "7.4.2");
        project.run("diff dev").ok().prints("dev  1 changed in 1 unit\n");
    }
}

#[test]
fn a_file_that_only_a_patched_plugin_configuration_names_is_an_input() {
    let project = crate::support::Project::two_apps();
    let patch =
        |value: &str| crate::support::config_map("web") + &format!("data: {{a: {value}}}\n");
    let files = [
        ("kustomization.yaml", "resources: [objects.yaml]\ntransformers: [t]\n"),
        (
            "t/config.yaml",
            "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: p.yaml}",
        ),
        (
            "t/kustomization.yaml",
            "resources: [config.yaml]\npatches:\n- target: {name: p}\n  patch: '- {op: replace, path: /path, value: q.yaml}'\n",
        ),
        ("q.yaml", &patch("old")),
    ];
    for (name, text) in files {
        project.write(&format!("apps/web/base/{name}"), text);
    }
    project.commit("Add the apps").write("apps/web/base/q.yaml", patch("new"));
    for selection in ["dev", "--entry apps/web/base"] {
        project.run(&format!("diff {selection} --base HEAD")).ok().prints("data.a: new");
    }
}
