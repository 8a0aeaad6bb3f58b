//! Merge requests and notes against the stand-in for GitLab.

use base64::Engine;

use crate::support::Project;
use crate::support::forges::fixtures::{UPSTREAM, platform, upstream};
use crate::support::forges::{AUTO_MERGE, GitLab, MergeRequest, Registry, auto_merge_states};

struct Scene {
    registry: Registry,
    gitlab: GitLab,
    project: Project,
}

impl Scene {
    /// Each app has the version 1.1.0 waiting.
    fn new(apps: &[&str], settings: &str) -> Self {
        let registry =
            Registry::start(&apps.iter().map(|app| (*app, "1.0.0 1.1.0")).collect::<Vec<_>>());
        let gitlab = GitLab::start();
        let project = gitlab.host(platform(&registry.host(), apps, settings));
        Self { registry, gitlab, project }
    }

    fn push(&self) {
        self.project.commit("Change the base").git(&["push", "-q", "origin", "HEAD:main"]);
    }

    fn titles(&self) -> Vec<String> {
        let state = self.gitlab.state();
        state.requests.iter().map(|it| format!("{}: {}", it.state, it.title)).collect()
    }

    fn branches(&self) -> String {
        self.project.git(&["ls-remote", "origin"])
    }

    #[track_caller]
    fn assert_settled(&self) {
        let snapshot = || (self.branches(), self.gitlab.state().writes.len());
        let before = snapshot();
        self.project.run("bump --pr").ok();
        assert_eq!(snapshot(), before);
    }
}

#[test]
fn merge_requests_are_opened_labelled_updated_declined_and_closed() {
    let scene = Scene::new(&["a", "b", "c"], "forge: {labels: [deps]}\n");
    scene.project.run("bump --pr").ok().prints("/-/merge_requests/3");
    assert!(scene.gitlab.state().requests.iter().all(|it| it.labels == ["deps"]));
    scene.assert_settled();
    scene.registry.set("a", "1.2.0");
    scene.gitlab.state().requests[1].state = "closed";
    scene.registry.set("c", "1.0.0");
    scene.project.run("bump --pr").ok().prints("declined");
    assert_eq!(
        scene.titles(),
        ["opened: Bump a to 1.2.0", "closed: Bump b to 1.1.0", "closed: Bump c to 1.1.0"]
    );
    assert!(!scene.branches().contains("/c-"));
    scene.assert_settled();
}

#[test]
fn a_forks_merge_request_is_not_ours() {
    let scene = Scene::new(&["web"], "");
    scene.project.run("bump --pr").ok();
    let ours = scene.gitlab.state().requests.remove(0);
    let copy = |state| MergeRequest { from_fork: true, state, ..ours.clone() };
    scene.gitlab.state().requests.extend([copy("closed"), copy("opened")]);
    scene.project.run("bump --pr").ok().prints("opened");
    assert_eq!(scene.titles().len(), 3);
}

#[test]
fn what_breaks_is_a_draft_by_its_title() {
    let scene = Scene::new(&["cache"], "");
    let upstream = upstream(&scene.project);
    let base = format!("resources:\n- {UPSTREAM}//apps/cache/base?ref=v1.0.0\n");
    scene.project.write("apps/cache/base/kustomization.yaml", base).run("generate").ok();
    scene.push();
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles(), ["opened: Draft: Bump vendor/tools to v1.1.0"]);
    scene.assert_settled();
    upstream.git(&["tag", "v1.2.0", "v1.0.0"]);
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles(), ["opened: Bump vendor/tools to v1.2.0"]);
}

#[test]
fn no_text_runs_a_quick_action() {
    let scene = Scene::new(&["web"], "bump: {template: pr.j2}\n");
    scene.project.write("pr.j2", "/merge\n{{ 'a\\n/approve' | fenced }}\n/close {{ title }}");
    scene.push();
    scene.project.run("bump --pr").ok();
    scene.assert_settled();
    scene.registry.set("web", "1.2.0");
    scene.project.run("bump --pr").ok().prints("updated");
    let state = scene.gitlab.state();
    assert_eq!(state.quick_actions, [""; 0]);
    assert_eq!(state.requests[0].description.matches("\n\u{200b}/").count(), 3);
}

#[test]
fn switch_and_promote_open_merge_requests_too() {
    let scene = Scene::new(&["web"], "");
    for (stack, tag) in [("dev", "1.1.0"), ("prod", "1.0.0")] {
        let path = format!("stacks/{stack}/kustomization.yaml");
        let images = super::image_entry(&scene.registry.host(), "web", tag);
        scene.project.write(&path, scene.project.read(&path) + &images);
    }
    scene.project.run("generate").ok();
    scene.push();
    scene.project.run("promote dev prod --pr").ok().prints("/-/merge_requests/1");
    scene.project.run("switch prod --to argo-app-of-apps --pr").ok().says("/-/merge_requests/2");
}

#[test]
fn diff_keeps_one_note_and_compares_with_the_target_branch() {
    let Scene { project, gitlab, registry: _registry } = Scene::new(&["web"], "");
    let manifest = "apps/web/base/deployment.yaml";
    project.replace(manifest, "1.0.0", "1.0.5").commit("Release");
    project.git(&["push", "-q", "origin", "HEAD:refs/heads/release"]);
    // The pipeline is a fork's, and the merge request is in the project that it was forked from.
    let target = format!("{}/acme/infra/platform", gitlab.server.url());
    let project = project
        .with_variable("CI_PROJECT_PATH", "stranger/platform")
        .with_variable("CI_MERGE_REQUEST_PROJECT_PATH", "acme/infra/platform")
        .with_variable("CI_MERGE_REQUEST_PROJECT_URL", target)
        .with_variable("CI_MERGE_REQUEST_IID", 7)
        .with_variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "release");
    project.replace(manifest, "1.0.5", "1.1.0").run("diff --comment").ok().prints("1.0.5");
    let text = gitlab.state().notes[0].1.clone();
    gitlab.state().notes.extend(vec![("stranger".to_owned(), text); 3]);
    project.run("diff --comment").ok();
    project.replace(manifest, "1.1.0", "1.2.0").run("diff --comment").ok();
    assert_eq!(
        gitlab.state().writes,
        ["POST merge_requests/7/notes", "PUT merge_requests/7/notes/1"]
    );
    gitlab.state().read_only = true;
    project.replace(manifest, "1.2.0", "1.3.0").run("diff --comment").ok().says("`api` scope");
}

#[test]
fn the_jobs_own_token_is_not_enough_and_a_wrong_one_is_not_shown() {
    let Scene { project, gitlab, registry: _registry } = Scene::new(&["web"], "");
    let project = project.with_variable("GITLAB_TOKEN", "");
    project.run("bump --pr").exits(2).says("CI_JOB_TOKEN can neither");
    let project = project.with_variable("GITHUB_TOKEN", "for-github");
    project.run("bump --pr").exits(2).says("CI_JOB_TOKEN can neither");
    assert!(gitlab.server.requests().is_empty());
    let project = project.with_variable("STACKBRIDGE_TOKEN", "wrong-token");
    assert!(!project.run("bump --pr").exits(2).says("401").stderr.contains("wrong-token"));
}

#[test]
fn outside_ci_the_server_is_recognised_and_gets_only_its_own_token() {
    let (gitlab, project) = (GitLab::start(), platform("r.test", &["web"], ""));
    let remote = format!("http://ci:job-token@{}/acme/infra/platform", gitlab.server.host());
    project.git(&["remote", "set-url", "origin", &remote]);
    let project = project.with_variable("GITLAB_TOKEN", GitLab::TOKEN);
    project.run("bump --pr").exits(2).says("set GITLAB_HOST");
    assert!(gitlab.server.requests().iter().all(|it| !it.headers.contains_key("authorization")));

    // The stand-in serves no git, but it shows what git sends.
    let project = project.with_variable("GITLAB_HOST", gitlab.server.url());
    project.run("bump --pr").exits(2).says("the server says: Git is not served here.");
    let sent = gitlab.server.requests().pop().unwrap();
    assert_eq!(sent.url.path(), "/acme/infra/platform.git/info/refs");
    let login =
        base64::engine::general_purpose::STANDARD.encode(format!("oauth2:{}", GitLab::TOKEN));
    assert_eq!(Vec::from_iter(sent.headers.get_all("authorization")), [&format!("Basic {login}")]);
}

#[test]
fn auto_merge_is_set_only_while_a_required_pipeline_tests_the_commit() {
    let scene = Scene::new(&["web"], AUTO_MERGE);
    let bump = || scene.project.run("bump --pr --format json").ok();
    assert_eq!(auto_merge_states(&bump().says("Pipelines must succeed")), ["refused"]);
    scene.gitlab.state().pipelines_must_succeed = true;
    bump().says("no pipeline");
    scene.gitlab.state().pipeline = Some("failed");
    bump().says("`failed`");
    assert_eq!(scene.gitlab.state().writes, ["POST merge_requests"]);

    scene.gitlab.state().pipeline = Some("running");
    assert_eq!(auto_merge_states(&bump()), ["on"]);
    scene.assert_settled();
    scene.gitlab.state().tests_merged_results = true;
    scene.registry.set("web", "1.2.0");
    assert_eq!(auto_merge_states(&bump()), ["on"]);
    let commit = scene.gitlab.state().requests[0].auto_merge.clone().unwrap();
    assert!(scene.branches().contains(&commit));

    scene.gitlab.state().ignores_cancelling = true;
    scene.registry.set("web", "1.3.0");
    scene.project.run("bump --pr").exits(2).says("nothing was pushed");
    assert!(scene.branches().contains(&commit));
    scene.gitlab.state().ignores_cancelling = false;
    scene.gitlab.state().pipeline = Some("success");
    assert_eq!(auto_merge_states(&bump()), ["merged"]);
}
