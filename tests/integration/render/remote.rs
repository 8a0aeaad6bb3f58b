//! Remote bases and files, and their cache.

use std::process::Stdio;

use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{OBJECT, without_kustomize};
use crate::support::Project;

const URL: &str = "https://git.example.test/acme/bases";

/// A repository with the bases `a` and `b`, tagged v1.0.0, and a project that finds it at `URL`.
fn with_upstream() -> (Project, Project) {
    let (upstream, project) = (Project::new(), without_kustomize());
    for name in ["a", "b"] {
        upstream.write(
            &format!("{name}/kustomization.yaml"),
            format!("configMapGenerator: [{{name: {name}, literals: [release=one]}}]\n"),
        );
    }
    upstream.commit("Add the bases").git(&["tag", "v1.0.0"]);
    let rewrite = format!("url.file://{}.insteadOf", upstream.root().display());
    for spelling in
        [URL, "git@git.example.test:acme/bases.git", "ssh://git@git.example.test:2222/acme/bases"]
    {
        project.git(&["config", "--global", "--add", &rewrite, spelling]);
    }
    (upstream, project)
}

fn list(project: &Project, entries: &[&str]) {
    project.write("app/kustomization.yaml", format!("resources: {entries:?}\n"));
}

#[test]
fn every_spelling_of_a_base_is_fetched() {
    let (upstream, project) = with_upstream();
    for url in [
        format!("{URL}//a?ref=v1.0.0&timeout=90s"),
        format!("git::{URL}/a?version=v1.0.0"),
        format!("{URL}//a?ref={}", upstream.git(&["rev-parse", "HEAD"])),
        "git@git.example.test:acme/bases.git/a".to_owned(),
        "ssh://git@git.example.test:2222/acme/bases//a?ref=main".to_owned(),
        format!("file://{}//a", upstream.root().display()),
    ] {
        list(&project, &[&url]);
        project.run("render app").ok().prints("release: one");
    }
}

#[test]
fn bases_of_one_release_are_one_fetch_and_later_none() {
    let (_upstream, project) = with_upstream();
    let trace = project.root().with_file_name("trace");
    let project = project.with_variable("GIT_TRACE", trace.display());
    list(&project, &[&format!("{URL}//a?ref=v1.0.0"), &format!("{URL}//b?ref=v1.0.0")]);
    for _ in 0..2 {
        project.run("render app").ok().prints("name: a-").prints("name: b-");
        assert_eq!(
            std::fs::read_to_string(&trace).unwrap().matches("built-in: git fetch").count(),
            1
        );
    }
}

#[test]
fn a_branch_is_never_stale_unless_offline() {
    let (upstream, project) = with_upstream();
    list(&project, &[&format!("{URL}//a?ref=main")]);
    project.run("render app").ok().prints("release: one");
    upstream.replace("a/kustomization.yaml", "one", "two").commit("Change it");
    project.run("render app").ok().prints("release: two");

    drop(upstream);
    project.run("render app").exits(2).says("cannot fetch `main`").says("app/kustomization.yaml:1");
    project.run("render app --offline").ok().prints("release: two");
    list(&project, &[&format!("{URL}//a?ref=other")]);
    project.run("render app --offline").exits(2).says("is not in the cache");
}

#[test]
fn concurrent_runs_share_an_empty_cache() {
    let (upstream, project) = with_upstream();
    upstream.replace("b/kustomization.yaml", "one", "two").commit("Change it");
    list(&project, &[&format!("{URL}//a?ref=v1.0.0"), &format!("{URL}//b?ref=main")]);
    let start = |_| project.stackbridge("render app").stdout(Stdio::piped()).spawn().unwrap();
    for run in Vec::from_iter((0..6).map(start)) {
        let text = String::from_utf8(run.wait_with_output().unwrap().stdout).unwrap();
        assert!(text.contains("release: one") && text.contains("release: two"), "{text}");
    }
}

#[test]
fn a_remote_base_cannot_read_outside_its_repository() {
    let (upstream, project) = with_upstream();
    upstream.write("a/kustomization.yaml", "resources: [../../other]\n").commit("Reach out");
    list(&project, &[&format!("{URL}//a")]);
    project.run("render app").exits(2).says("outside the repository");
    list(&project, &[&format!("{URL}//gone")]);
    project.run("render app").exits(2).says("has no folder `gone`");
}

#[test]
fn a_file_is_downloaded_on_each_run_and_kept_for_offline_use() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(MockServer::start());
    let answer = ResponseTemplate::new(200).set_body_string(OBJECT);
    runtime.block_on(Mock::given(path("/a.yaml")).respond_with(answer).mount(&server));
    let requests = || runtime.block_on(server.received_requests()).unwrap().len();

    let project = without_kustomize();
    list(&project, &[&format!("{}/a.yaml", server.uri())]);
    project.run("render app --offline").exits(2).says("is not in the cache");
    for (line, so_far) in [("render app", 1), ("render app", 2), ("render app --offline", 2)] {
        project.run(line).ok().prints("name: a");
        assert_eq!(requests(), so_far);
    }
    list(&project, &[&format!("{}/gone.yaml", server.uri().replace("//", "//me:hunter2@"))]);
    let outcome = project.run("render app").exits(2).says("404");
    assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
}

#[test]
fn a_download_is_retried_and_logged_without_its_secrets() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server = runtime.block_on(MockServer::start());
    let busy = ResponseTemplate::new(503).insert_header("retry-after", "0");
    let answer = ResponseTemplate::new(200).set_body_string(OBJECT);
    runtime.block_on(Mock::given(path("/a")).respond_with(busy).up_to_n_times(1).mount(&server));
    runtime.block_on(Mock::given(path("/a")).respond_with(answer).mount(&server));

    let project = without_kustomize();
    list(&project, &[&format!("{}/a?key=hunter2", server.uri().replace("//", "//me:hunter2@"))]);
    let logged = project.run("render app -vv").ok().says("status=503").says("status=200");
    assert!(!logged.stderr.contains("hunter2"), "{}", logged.stderr);
    let quiet = project.run("render app").ok().prints("name: a");
    assert_eq!((quiet.stdout, quiet.stderr), (logged.stdout, String::new()));
}
