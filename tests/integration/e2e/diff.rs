//! `diff` against a real forge and real upgrades.

use crate::diff::{object, platform, set};
use crate::support::forges::Gitea;
use crate::support::{Outcome, Project};

#[test]
#[ignore = "needs gitea"]
fn a_real_forge_keeps_one_comment() {
    let gitea = Gitea::start();
    let project = gitea.host(platform(""));
    project.git(&["checkout", "-qb", "topic"]);
    set(&project, "a", &object("v1", "ConfigMap", "first", ""));
    gitea.git(project.commit("Add a ConfigMap"), &["push", "-q", "origin", "topic"]);
    let pull = serde_json::json!({"head": "topic", "base": "main", "title": "Add"});
    gitea.api("POST", "/pulls", Some(pull));

    project.run("diff --comment --pull-request 1").ok();
    project
        .replace("apps/a/all.yaml", "first", "second")
        .run("diff --comment --pull-request 1")
        .ok();
    let comments = gitea.api("GET", "/issues/1/comments", None);
    assert_eq!(comments.as_array().unwrap().len(), 1);
    assert!(comments[0]["body"].as_str().unwrap().contains("+ ConfigMap/default/second"));
}

#[test]
#[ignore = "needs the corpus"]
fn a_kubeflow_upgrade_of_the_corpus_shows_its_dangers() {
    let project = Project::corpus("upstream.git");
    project.git(&["checkout", "-q", "v1.10.2"]);
    let outcome = project.run("diff --stack example --base v1.9.1 --format markdown").ok();
    assert!(outcome.stdout.len() < 65_536);
    outcome
        .prints("meta-controller-cluster-role-binding` changes the immutable `roleRef`")
        .prints("`CustomResourceDefinition/mxjobs.kubeflow.org` would be deleted");
}

#[test]
#[ignore = "needs curl, tar and sha256sum"]
fn the_action_installs_a_release_only_if_its_checksum_holds() {
    let project = Project::without_git();
    let folder = "acme/stackbridge/releases/download/v1.0.0";
    let archive = "stackbridge-x86_64-unknown-linux-musl.tar.gz";
    project.write(&format!("{folder}/stackbridge"), "the program");
    let pack = format!(
        "cd {folder}; tar -czf {archive} stackbridge; sha256sum {archive} >{archive}.sha256"
    );
    Outcome::of(project.command("sh").args(["-ec", &pack])).ok();
    let root = project.root().display().to_string();
    let install = |temp: &str| {
        let mut step = project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action"));
        step.envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64"), ("ACTION_REF", "v1.0.0")]);
        step.env("ACTION_REPOSITORY", "acme/stackbridge")
            .env("GITHUB_SERVER_URL", format!("file://{root}"));
        step.env("RUNNER_TEMP", format!("{root}/{temp}"))
            .env("GITHUB_PATH", format!("{root}/path"));
        Outcome::of(step.arg("install"))
    };
    install("good").ok();
    assert_eq!(project.read("good/stackbridge/bin/stackbridge"), "the program");
    assert_eq!(project.read("path"), format!("{root}/good/stackbridge/bin\n"));

    project.write(&format!("{folder}/{archive}"), "damaged");
    install("bad").exits(1).prints("FAILED");
    assert!(!project.has("bad/stackbridge/bin/stackbridge"));
}
