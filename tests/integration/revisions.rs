//! Environments and units that are read from git, or from another repository.

use serde_json::json;

use crate::support::{Project, config_map};

const PINNED: &str = "    revision: {tag: v1}\n";

fn tagged() -> Project {
    let project = Project::two_apps();
    project.commit("Release").git(&["tag", "v1"]);
    project
}

#[test]
fn a_pinned_environment_is_read_from_its_revision() {
    let project = tagged();
    project.stack("dev", &["apps/web/base"], "").configure("flux", PINNED).run("generate").ok();
    assert_eq!(project.names_in("stacks/flux/dev/units"), ["db.yaml", "web.yaml"]);
    let spec = |file| project.yaml(&format!("stacks/flux/dev/{file}.yaml"))["spec"].clone();
    assert_eq!(spec("sources/dev-revision")["ref"], json!({"tag": "v1"}));
    assert_eq!(spec("units/db")["sourceRef"]["name"], "dev-revision");
    // The root follows the branch, or no later commit could move the pin.
    assert_eq!(spec("root")["sourceRef"]["name"], "dev");
    assert_eq!(spec("source")["ref"], json!({"branch": "main"}));
}

#[test]
fn an_overlay_must_exist_at_the_revision() {
    let project = Project::two_apps();
    project
        .stack("dev", &["apps/web/base"], "namePrefix: x-\n")
        .commit("Release")
        .git(&["tag", "v1"]);
    project
        .configure("flux", PINNED)
        .refuses("generate")
        .says("missing or stale at tag `v1`")
        .says("source: rendered");

    project.configure("flux", "").run("generate").ok();
    project.commit("Generate").git(&["tag", "-f", "v1"]);
    project.configure("flux", PINNED).stack("dev", &["apps/web/base"], "namePrefix: y-\n");
    project.run("generate").ok();
    assert!(project.read("stacks/units/dev/web/kustomization.yaml").contains("y-"));
}

#[test]
fn a_unit_can_have_a_revision_of_its_own() {
    let project = tagged();
    project.app("apps/db/base", &config_map("newer"));
    project.configure("argo-applicationset", "units:\n  db: {revision: {tag: v1}}\n");
    project.run("generate").ok();
    let set = project.yaml("stacks/argo/dev/applicationset.yaml");
    let elements = &set["spec"]["generators"][0]["list"]["elements"];
    assert_eq!([&elements[0]["revision"], &elements[1]["revision"]], ["v1", "main"]);
    assert!(!project.run("render dev").ok().prints("name: db").stdout.contains("newer"));
}

#[test]
fn an_unknown_revision_says_how_to_fetch_it() {
    let project = tagged();
    project.configure("flux", "    revision: {tag: v2}\n");
    project.refuses("generate").says("stackbridge.yaml:6").says("git fetch origin refs/tags/v2");
    project.configure("flux", "    revision: {commit: abc1234}\n");
    project.refuses("generate").says("not a full commit hash");
}

#[test]
fn the_manifests_may_live_in_another_repository() {
    let manifests = tagged();
    let url = "https://git.example.test/acme/manifests";
    let project = Project::new();
    let rewrite = format!("url.file://{}.insteadOf", manifests.root().display());
    project.git(&["config", "--global", &rewrite, url]);
    project.configure("argo-app-of-apps", &format!("{PINNED}    manifests: {url}\n"));
    project.run("generate").ok();
    let source =
        |file| project.yaml(&format!("stacks/argo/dev/{file}.yaml"))["spec"]["source"].clone();
    let expected = json!({"repoURL": url, "targetRevision": "v1", "path": "apps/web/base"});
    assert_eq!(source("units/web"), expected);
    assert_eq!(source("root")["repoURL"], "https://git.example.test/acme/platform.git");
    project.run("generate --check --offline").ok();
}
