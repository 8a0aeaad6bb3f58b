//! `bump --pr` against the stand-in for GitHub. The life of a pull request on a real forge is
//! tested in `e2e/pull_requests.rs`.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::support::Project;
use crate::support::forges::fixtures::{UPSTREAM, platform, upstream};
use crate::support::forges::{
    AUTO_MERGE, GitHub, Pull, Registry, Server, auto_merge_states, reply,
};

struct Scene {
    registry: Registry,
    github: GitHub,
    project: Project,
}

impl Scene {
    /// Each app has the version 1.1.0 waiting.
    fn new(apps: &[&str], settings: &str) -> Self {
        let registry =
            Registry::start(&apps.iter().map(|app| (*app, "1.0.0 1.1.0")).collect::<Vec<_>>());
        let github = GitHub::start();
        let project = github.host(platform(&registry.host(), apps, settings));
        Self { registry, github, project }
    }

    fn push(&self) {
        self.project.commit("Change the base").git(&["push", "-q", "origin", "HEAD:main"]);
    }

    fn titles(&self) -> Vec<String> {
        let state = self.github.state();
        let title =
            |pull: &Pull| format!("{}{}", pull.title, if pull.closed { " (closed)" } else { "" });
        state.pulls.iter().map(title).collect()
    }

    #[track_caller]
    fn assert_settled(&self) {
        let snapshot =
            || (self.project.git(&["ls-remote", "origin"]), self.github.state().writes.len());
        let before = snapshot();
        self.project.run("bump --pr").ok();
        assert_eq!(snapshot(), before);
    }
}

#[test]
fn opens_one_for_each_change_up_to_the_limit_through_paging_and_rate_limits() {
    let settings = "forge: {labels: [deps]}\n\
                    bump: {pullRequestLimit: 3, rules: [{name: '[ab]', group: pair}]}\n";
    let scene = Scene::new(&["a", "b", "c", "d"], settings);
    scene.registry.set("c", "1.1.0 2.0.0");
    scene.github.limit_rate_once("POST pulls");
    scene.github.limit_rate_once("GET pulls");
    scene.project.run("bump --pr").ok().says("start no CI").prints("pullRequestLimit");
    assert_eq!(scene.titles(), ["Bump c to 1.1.0", "Bump d to 1.1.0", "Bump the pair group"]);
    assert!(scene.github.state().pulls.iter().all(|pull| pull.labels == ["deps"] && !pull.draft));
    scene.assert_settled();
    scene.project.run("bump --pr --only a").ok();
    scene.assert_settled();
    scene.github.state().pulls[1].closed = true;
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles()[3..], ["Bump c to 2.0.0"]);
}

#[test]
fn a_declined_version_stays_declined_under_another_title_or_in_a_group() {
    let scene = Scene::new(&["web"], "");
    scene.project.run("bump --pr").ok();
    scene.github.state().pulls[0].closed = true;
    let settings = "version: 1\nbump: {template: pr.j2, rules: [{name: web, group: all}]}";
    scene.project.replace("stackbridge.yaml", "version: 1", settings);
    scene.project.write(
        "pr.j2",
        "{% set title = 'chore: ' ~ updates[0].to %}For {{ environments | join('+') }}",
    );
    scene.push();
    scene.assert_settled();
    scene.registry.set("web", "1.1.0 1.2.0");
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles(), ["Bump web to 1.1.0 (closed)", "chore: 1.2.0"]);
    assert!(scene.github.state().pulls[1].body.ends_with("\nFor dev+prod"));
    scene.project.write("pr.j2", "\n{{ update }}");
    scene.push();
    scene.project.run("bump --pr").exits(2).says("pr.j2:2");
}

#[test]
fn a_failed_lookup_closes_and_shrinks_nothing() {
    let scene = Scene::new(&["a", "b", "c", "d"], "bump: {rules: [{name: '[ab]', group: pair}]}\n");
    // The group's pull request names only `b`, and is held by `a` all the same.
    scene.registry.set("a", "1.0.0");
    scene.project.run("bump --pr").ok();
    scene.registry.lose("a");
    scene.registry.lose("c");
    scene.registry.set("d", "1.2.0");
    scene.github.state().writes.clear();
    scene.project.run("bump --pr").exits(2).says("lookup failed");
    assert_eq!(scene.github.state().writes, ["PATCH pulls/2"]);
}

#[test]
fn the_next_run_finishes_what_a_failed_one_began() {
    let scene = Scene::new(&["web"], "forge: {labels: [deps]}\n");
    scene.github.fail_once("POST pulls", 502, "Bad Gateway");
    scene.project.run("bump --pr").exits(2).says("502");
    let pushed = scene.project.git(&["ls-remote", "origin"]);
    scene.github.fail_once("POST issues", 502, "Bad Gateway");
    scene.project.run("bump --pr").exits(2);
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.project.git(&["ls-remote", "origin"]), pushed);
    assert_eq!(scene.titles(), ["Bump web to 1.1.0"]);
    assert_eq!(scene.github.state().pulls[0].labels, ["deps"]);
    scene.assert_settled();

    // Cut off between closing a pull request and deleting its branch.
    let branch = format!("refs/heads/{}", scene.github.state().pulls[0].branch);
    let tip = scene.project.git(&["ls-remote", "origin", &branch])[..40].to_owned();
    scene.registry.set("web", "1.0.0");
    scene.project.run("bump --pr").ok().prints("closed");
    scene.project.git(&["push", "-q", "origin", &format!("{tip}:{branch}")]);
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.project.git(&["ls-remote", "origin", &branch]), "");
}

#[test]
fn a_pull_request_that_another_run_has_just_opened_is_no_error() {
    let scene = Scene::new(&["web"], "");
    scene.project.run("bump --pr").ok();
    scene.github.list_nothing_once();
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles(), ["Bump web to 1.1.0"]);
}

#[test]
fn a_persons_commit_is_never_overwritten() {
    let scene = Scene::new(&["web"], "");
    scene.project.run("bump --pr").ok();
    let (project, branch) = (&scene.project, scene.github.state().pulls[0].branch.clone());
    project.git(&["fetch", "-q", "origin", &branch]);
    project.git(&["checkout", "-q", "FETCH_HEAD"]);
    // Amended, it still has the bot's message.
    project.write("fix.txt", "").git(&["add", "-A"]);
    project.git(&["commit", "-q", "--amend", "--no-edit"]);

    // The person pushes while the run is under way, after it has looked at the branch.
    let mut push = project.command("git");
    push.args(["push", "-qf", "origin", &format!("HEAD:{branch}")]);
    let push = std::sync::Mutex::new(push);
    let slow = Server::start(move |_| {
        assert!(push.lock().unwrap().status().unwrap().success());
        reply(200, json!({"tags": ["1.2.0"]}))
    });
    let theirs = project.git(&["rev-parse", "HEAD"]);

    let mirror =
        format!("version: 1\nbump: {{mirrors: {{'{}': '{}'}}}}", scene.registry.host(), slow.url());
    project.git(&["checkout", "-q", "main"]);
    project.replace("stackbridge.yaml", "version: 1", &mirror);
    scene.push();
    project.git(&["checkout", "-q", &theirs]);
    project.run("bump --pr").exits(2).says("was left as it is");
    project.run("bump --pr").ok().prints("left alone");
    assert!(project.git(&["ls-remote", "origin", &branch]).starts_with(&theirs));
}

#[test]
fn a_forks_pull_request_cannot_decline_a_version() {
    let scene = Scene::new(&["web"], "");
    scene.project.run("bump --pr").ok();
    let ours = scene.github.state().pulls.remove(0);
    let copy = |closed| Pull { from_fork: true, closed, ..ours.clone() };
    scene.github.state().pulls.extend([copy(true), copy(false)]);
    scene.project.run("bump --pr").ok().prints("opened");
}

#[test]
fn a_version_picked_by_hand_is_not_undone_by_the_schedule() {
    let scene = Scene::new(&["web"], "");
    scene.registry.set("web", "1.1.0 1.2.0");
    scene.project.run("bump --pr --only web --to 1.1.0").ok();
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles(), ["Bump web to 1.1.0", "Bump web to 1.2.0"]);
}

fn using_upstream() -> (Scene, Project) {
    let scene = Scene::new(&["cache", "queue"], "");
    let upstream = upstream(&scene.project);
    let base = |app| format!("resources:\n- {UPSTREAM}//apps/{app}/base?ref=v1.0.0\n");
    let patch = "patches:\n- target: {kind: Deployment, name: queue}\n  \
                 patch: '- {op: add, path: /spec/replicas, value: 3}'\n";
    scene.project.write("apps/cache/base/kustomization.yaml", base("cache"));
    scene.project.write("apps/queue/base/kustomization.yaml", base("queue") + patch);
    scene.project.run("generate").ok();
    scene.push();
    (scene, upstream)
}

#[test]
fn what_breaks_is_named_in_a_draft_that_becomes_ready_once_nothing_does() {
    let (scene, upstream) = using_upstream();
    scene.project.run("bump --pr").ok().prints("draft");
    let pull = scene.github.state().pulls[0].clone();
    assert!(pull.draft);
    let (own, diff) = pull.body.split_once("### What changes").unwrap();
    insta::assert_snapshot!("breaking_pull_request", own);
    assert!(diff.contains("Deployment/default/broker"), "{diff}");
    scene.assert_settled();
    upstream.git(&["tag", "v1.2.0", "v1.0.0"]);
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles(), ["Bump vendor/tools to v1.2.0"]);
    assert!(!scene.github.state().pulls[0].draft);
}

#[test]
fn where_drafts_are_refused_with_422_it_opens_an_ordinary_one() {
    let (scene, _upstream) = using_upstream();
    scene.github.state().no_drafts = true;
    scene.project.run("bump --pr").ok().says("should be a draft");
    assert_eq!(scene.titles(), ["Bump vendor/tools to v1.1.0"]);
    scene.assert_settled();
}

#[test]
fn release_notes_mention_nobody_and_close_nothing() {
    let notes = "```\nThanks @octocat! Fixes #12.\n<!-- stackbridge: draft -->";
    let api = Server::start(move |request| {
        let release =
            |tag| json!({"tag_name": tag, "draft": false, "prerelease": false, "body": notes});
        reply(
            200,
            if request.url.path().ends_with("/releases") {
                json!([release("v1.0.0"), release("v1.1.0")])
            } else {
                release("v1.1.0")
            },
        )
    });
    let settings =
        format!("bump: {{include: [tool.env], mirrors: {{api.github.com: '{}'}}}}", api.url());
    let scene = Scene::new(&["web"], &settings);
    scene
        .project
        .write("tool.env", "# renovate: datasource=github-releases depName=o/tool\nTOOL=1.0.0\n");
    scene.push();
    scene.project.run("bump --pr --only tool").ok();
    let body = scene.github.state().pulls[0].body.clone();
    assert!(body.replace('\u{200b}', "").contains(&format!("````text\n{notes}\n````")), "{body}");
    assert!(["@octocat", "#12"].iter().all(|it| !body.contains(it)), "{body}");
    assert!(!body.contains("<!-- stackbridge: draft"), "{body}");
    assert!(body.contains("https://github.com/o/tool/compare/v1.0.0...v1.1.0"), "{body}");
    assert!(api.requests().iter().all(|it| !it.headers.contains_key("authorization")));
}

#[test]
fn tokens_are_checked_and_never_shown() {
    let Scene { project, github, registry: _registry } = Scene::new(&["web"], "");
    let project = project.with_variable("STACKBRIDGE_TOKEN", "wrong-token");
    let refused = project.run("bump --pr").exits(2).says("401");
    assert!(!refused.stderr.contains("wrong-token"));
    let project = project.with_variable("STACKBRIDGE_TOKEN", "").with_variable("GITHUB_TOKEN", "");
    project.run("bump --pr").exits(2).says("set STACKBRIDGE_TOKEN");
    let project = project.with_variable("STACKBRIDGE_TOKEN", GitHub::PERSONAL_TOKEN);
    assert!(!project.run("bump --pr").ok().stderr.contains("start no CI"));
    assert_eq!(github.state().pulls.len(), 1);
}

#[test]
fn a_strangers_comment_with_our_marker_is_not_taken_for_ours() {
    let scene = Scene::new(&["web"], "");
    let comment = || scene.project.run("diff --comment --pull-request 1").ok();
    scene.project.replace("apps/web/base/deployment.yaml", "1.0.0", "1.1.0");
    comment();
    let ours = scene.github.state().comments.remove(0);
    (0..3).for_each(|_| scene.github.add_comment(1, "stranger", &ours.body));
    comment();
    comment();
    let authors: Vec<_> =
        scene.github.state().comments.iter().map(|it| it.author.clone()).collect();
    assert_eq!(authors, ["stranger", "stranger", "stranger", GitHub::DEFAULT_LOGIN]);
}

#[test]
fn a_draft_that_graphql_refuses_is_a_warning_and_is_tried_again() {
    let (scene, upstream) = using_upstream();
    upstream.git(&["tag", "v1.2.0", "v1.0.0"]);
    scene.project.run("bump --pr").ok();
    upstream.git(&["tag", "v1.3.0", "v1.1.0"]);
    scene.github.state().refused_call = Some("convertPullRequestToDraft");
    scene.project.run("bump --pr").ok().says("not accessible").says("should be a draft");
    assert_eq!(scene.titles(), ["Bump vendor/tools to v1.3.0"]);
    scene.assert_settled();
    scene.github.state().refused_call = None;
    scene.project.run("bump --pr").ok();
    assert!(scene.github.state().pulls[0].draft);
}

#[test]
fn a_refused_label_does_not_hold_back_the_text() {
    let scene = Scene::new(&["web"], "forge: {labels: [deps]}\n");
    for (version, status, code) in [("1.1.0", 403, 0), ("1.2.0", 403, 0), ("1.3.0", 502, 2)] {
        scene.registry.set("web", version);
        scene.github.fail_once("POST issues", status, "No labels");
        scene.project.run("bump --pr").exits(code).says("No labels");
        assert_eq!(scene.titles(), [format!("Bump web to {version}")]);
    }
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.github.state().pulls[0].labels, ["deps"]);
}

#[cfg(unix)]
#[test]
fn a_refused_push_gives_the_servers_reason() {
    use std::os::unix::fs::PermissionsExt;
    let scene = Scene::new(&["web"], "");
    scene.project.git(&["push", "-q", "origin", "HEAD:refs/heads/stackbridge"]);
    scene.project.run("bump --pr").exits(2).says("'refs/heads/stackbridge' exists");
    let hook = scene.project.home().join("pre-receive");
    std::fs::write(&hook, "#!/bin/sh\necho 'Sign your commits' >&2\nexit 1\n").unwrap();
    std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();
    let hooks = scene.project.home().display().to_string();
    scene.project.git(&["config", "--global", "core.hooksPath", &hooks]);
    scene.project.run("bump --pr").exits(2).says("hook declined").says("Sign your commits");
}

#[test]
fn after_a_rate_limit_that_names_no_time_the_run_asks_no_more() {
    let scene = Scene::new(&["a", "b"], "");
    scene.github.fail_once("POST pulls", 403, "You have exceeded a secondary rate limit.");
    scene.project.run("bump --pr").exits(2).says("once the rate limit has passed");
    assert_eq!(scene.titles(), [""; 0]);
    scene.project.run("bump --pr").ok();
    assert_eq!(scene.titles().len(), 2);
}

#[test]
fn the_forge_is_reached_through_the_proxy() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let (sender, asked) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in proxy.incoming().map(Result::unwrap) {
            let head = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
            let _ = sender.send(head[0].clone());
            let _ = stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n");
        }
    });
    let project = platform("r.test", &["web"], "")
        .with_variable("STACKBRIDGE_TOKEN", "token")
        .with_variable("HTTPS_PROXY", address);
    project.run("bump --pr").exits(2).says("cannot reach https://git.example.test");
    assert_eq!(asked.try_recv().unwrap(), "CONNECT git.example.test:443 HTTP/1.1");
}

#[test]
fn auto_merge_needs_a_required_check_and_a_method_that_is_allowed() {
    let scene = Scene::new(&["web"], &format!("{AUTO_MERGE}forge: {{mergeMethod: rebase}}\n"));
    let bump = || scene.project.run("bump --pr").ok();
    bump().says("requires no check").prints("auto-merge could not be turned on");
    let checks = json!({"required_status_checks": [{"context": "ci"}]});
    scene.github.state().rules = vec![
        json!({"type": "required_status_checks", "parameters": checks}),
        json!({"type": "pull_request", "parameters": {"allowed_merge_methods": ["merge"]}}),
    ];
    bump().says("Allow auto-merge");
    scene.github.state().allows_auto_merge = true;
    bump().says("the merge method `rebase`");
    scene.project.replace("stackbridge.yaml", "mergeMethod: rebase", "");
    scene.push();
    scene.github.state().refused_call = Some("enablePullRequestAutoMerge");
    bump().says("not accessible");
    assert_eq!(scene.github.state().writes, ["POST pulls"]);
    scene.github.state().refused_call = None;
    bump().prints("auto-merge is on");
    assert_eq!(scene.github.state().pulls[0].auto_merge.clone().unwrap().1, "MERGE");
    scene.assert_settled();
}

fn merging_by_itself() -> Scene {
    let scene = Scene::new(&["web"], AUTO_MERGE);
    scene.github.state().protects_main = true;
    scene.github.state().allows_auto_merge = true;
    assert_eq!(auto_merge_states(&scene.project.run("bump --pr --format json").ok()), ["on"]);
    scene
}

#[test]
fn auto_merge_is_cancelled_before_a_push_or_nothing_is_pushed() {
    let scene = merging_by_itself();
    let branches = || scene.project.git(&["ls-remote", "origin"]);
    let before = branches();
    scene.registry.set("web", "1.2.0");
    scene.github.state().refused_call = Some("disablePullRequestAutoMerge");
    scene.project.run("bump --pr").exits(2).says("nothing was pushed");
    assert_eq!(branches(), before);
    scene.github.state().refused_call = None;
    scene.project.run("bump --pr").ok();
    let (commit, method) = scene.github.state().pulls[0].auto_merge.clone().unwrap();
    assert!(branches().contains(&commit) && !before.contains(&commit) && method == "SQUASH");

    scene.project.replace("stackbridge.yaml", "automerge: true", "automerge: false");
    scene.push();
    scene.project.run("bump --pr").ok().prints("auto-merge is cancelled");
    // What a person turns on for this commit is their decision.
    assert_eq!(scene.github.state().pulls[0].auto_merge.replace((commit, method)), None);
    scene.assert_settled();
}

#[test]
fn a_persons_commit_does_not_inherit_auto_merge() {
    let scene = merging_by_itself();
    let branch = scene.github.state().pulls[0].branch.clone();
    scene.project.write("fix.txt", "").commit("A person's fix");
    scene.project.git(&["push", "-qf", "origin", &format!("HEAD:{branch}")]);
    scene.project.run("bump --pr").ok().prints("left alone").prints("auto-merge is cancelled");
    assert_eq!(scene.github.state().pulls[0].auto_merge, None);
    scene.assert_settled();
}
