//! The life of a pull request on a real Gitea, with its container and Helm registries.

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::forges::fixtures::{UPSTREAM, platform, upstream};
use crate::support::forges::{AUTO_MERGE, GitHub, Gitea, Registry, auto_merge_states};
use crate::support::{Outcome, Project, program};

const MANIFEST: &str = "apps/web/base/deployment.yaml";

/// Pushes an image with no layers, and gives its digest.
fn push_image(gitea: &Gitea, name: &str, tag: &str) -> String {
    let digest = |text: &str| {
        Sha256::digest(text).iter().fold("sha256:".to_owned(), |all, it| format!("{all}{it:02x}"))
    };
    let config = json!({"architecture": "amd64", "os": "linux", "author": tag}).to_string();
    let upload = format!("v2/bot/{name}/blobs/uploads?digest={}", digest(&config));
    gitea.send(gitea.request("POST", &upload).body(config.clone()));
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let described = json!({
        "mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest(&config), "size": config.len(),
    });
    let manifest =
        json!({"schemaVersion": 2, "mediaType": kind, "config": described, "layers": []})
            .to_string();
    let request = gitea.request("PUT", &format!("v2/bot/{name}/manifests/{tag}"));
    gitea.send(request.header("content-type", kind).body(manifest.clone()));
    digest(&manifest)
}

fn pulls(gitea: &Gitea) -> Vec<Value> {
    let mut pulls = gitea.api("GET", "/pulls?state=all", None).as_array().unwrap().clone();
    pulls.sort_by_key(|pull| pull["number"].as_u64());
    pulls
}

fn states(gitea: &Gitea) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    pulls(gitea)
        .iter()
        .map(|pull| format!("{}: {}", text(&pull["state"]), text(&pull["title"])))
        .collect()
}

fn branch(gitea: &Gitea, number: usize) -> String {
    pulls(gitea)[number - 1]["head"]["label"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_settled(gitea: &Gitea, project: &Project) -> Outcome {
    let snapshot = || {
        let texts: Vec<_> = pulls(gitea).iter().map(|pull| pull["body"].clone()).collect();
        (gitea.git(project, &["ls-remote", "--heads", "origin"]), states(gitea), texts)
    };
    let before = snapshot();
    let outcome = project.run("bump --pr").ok();
    assert_eq!(snapshot(), before);
    outcome
}

#[test]
#[ignore = "needs gitea"]
fn a_pull_request_is_opened_updated_declined_closed_merged_and_left_alone() {
    let gitea = Gitea::start();
    let project = gitea.host(platform(&format!("{}/bot", gitea.host), &["web"], ""));
    let publish = |tag| {
        push_image(&gitea, "web", tag);
        project.run("bump --pr").ok()
    };
    publish("1.0.0");
    assert_eq!(states(&gitea), [""; 0]);

    // The user's own work is neither committed nor disturbed.
    project.write("staged.txt", "").git(&["add", "staged.txt"]);
    project.replace(MANIFEST, "name: main", "name: mine");
    let local =
        || (project.files(), project.git(&["status", "--porcelain"]), project.git(&["branch"]));
    let before = local();
    publish("1.1.0").prints("opened");
    assert_eq!(local(), before);
    project.git(&["reset", "-q", "--hard"]);
    gitea.git(&project, &["fetch", "-q", "origin", &branch(&gitea, 1)]);
    let changed = project.git(&["diff", "--name-only", "HEAD", "FETCH_HEAD"]);
    assert_eq!(changed, format!("{MANIFEST}\nstacks/plain/dev/00-web.yaml"));
    assert_settled(&gitea, &project);

    // A base that moves elsewhere starts no CI again.
    project.write("README", "").commit("Elsewhere");
    gitea.git(&project, &["push", "-q", "origin", "HEAD:main"]);
    assert_settled(&gitea, &project);

    publish("1.2.0").prints("updated");
    assert_eq!(states(&gitea), ["open: Bump bot/web to 1.2.0"]);
    gitea.api("PATCH", "/pulls/1", Some(json!({"state": "closed"})));
    gitea.api("DELETE", &format!("/branches/{}", branch(&gitea, 1)), None);
    assert_settled(&gitea, &project).prints("declined");

    publish("1.3.0").prints("opened");
    project.run("bump --write").ok();
    gitea.git(project.commit("Bump by hand"), &["push", "-q", "origin", "HEAD:main"]);
    project.run("bump --pr").ok().prints("closed");
    assert_eq!(states(&gitea)[1], "closed: Bump bot/web to 1.3.0");
    assert!(!gitea.git(&project, &["ls-remote", "--heads", "origin"]).contains("stackbridge"));

    publish("1.4.0").prints("opened");
    gitea.merge(3);
    assert_settled(&gitea, &project);
    gitea.git(&project, &["pull", "-q", "origin", "main"]);
    project.run("generate --check").ok();

    publish("1.5.0").prints("opened");
    let name = branch(&gitea, 4);
    gitea.git(&project, &["fetch", "-q", "origin", &name]);
    project.git(&["checkout", "-q", "FETCH_HEAD"]);
    project.write("fix.txt", "").commit("A person's fix");
    gitea.git(&project, &["push", "-q", "origin", &format!("HEAD:refs/heads/{name}")]);
    push_image(&gitea, "web", "1.6.0");
    assert_settled(&gitea, &project).prints("left alone");

    publish("2.0.0");
    assert_eq!(states(&gitea)[3..], ["open: Bump bot/web to 1.5.0", "open: Bump bot/web to 2.0.0"]);
}

#[test]
#[ignore = "needs gitea"]
fn a_breaking_bump_from_a_shallow_clone_is_a_draft() {
    let gitea = Gitea::start();
    let project = platform("r.test", &["cache"], "");
    let upstream = upstream(&project);
    let base = format!("resources:\n- {UPSTREAM}//apps/cache/base?ref=v1.0.0\n");
    project.write("apps/cache/base/kustomization.yaml", base).run("generate").ok();
    project.commit("Use upstream's");
    let project = gitea.host(project);
    gitea.git(&project, &["fetch", "-q", "--depth=1", "origin", "main"]);
    project.run("bump --pr").ok();
    assert_eq!(states(&gitea), ["open: WIP: Bump vendor/tools to v1.1.0"]);
    assert_settled(&gitea, &project);
    upstream.git(&["tag", "v1.2.0", "v1.0.0"]);
    project.run("bump --pr").ok();
    assert_eq!(states(&gitea), ["open: Bump vendor/tools to v1.2.0"]);
}

/// Each time that auto-merge was turned on or off for a pull request.
fn auto_merge_events(gitea: &Gitea, number: u64) -> Vec<Value> {
    let timeline = gitea.api("GET", &format!("/issues/{number}/timeline"), None);
    let kinds = timeline.as_array().into_iter().flatten().map(|event| event["type"].clone());
    kinds.filter(|kind| kind.as_str().unwrap().contains("scheduled_merge")).collect()
}

#[test]
#[ignore = "needs gitea"]
fn auto_merge_waits_for_a_required_check_of_the_last_commit() {
    let (gitea, registry) = (Gitea::start(), Registry::start(&[("web", "1.1.0")]));
    let settings = format!("{AUTO_MERGE}forge: {{labels: [unknown]}}\n");
    let project = gitea.host(platform(&registry.host(), &["web"], &settings));
    let bump = || project.run("bump --pr --format json").ok();
    let set_rule = |old, new| {
        project.replace("stackbridge.yaml", old, new).commit("Change the rule");
        gitea.git(&project, &["push", "-q", "origin", "HEAD:main"]);
    };
    let first = bump().says("requires no check").says("did not set the labels `unknown`");
    assert_eq!(auto_merge_states(&first), ["refused"]);
    gitea.require_check("ci");
    assert_eq!(auto_merge_states(&bump()), ["on"]);
    assert_settled(&gitea, &project).prints("auto-merge is on");

    set_rule("automerge: true", "automerge: false");
    assert_eq!(auto_merge_states(&bump()), ["cancelled"]);
    gitea.post_status(1, "ci", "success");
    assert_settled(&gitea, &project);

    // The earlier commit's success does not count for the next.
    set_rule("automerge: false", "automerge: true");
    for version in ["1.2.0", "1.3.0"] {
        registry.set("web", version);
        assert_eq!(auto_merge_states(&bump()), ["on"]);
    }
    let (on, off) = ("pull_scheduled_merge", "pull_cancel_scheduled_merge");
    assert_eq!(auto_merge_events(&gitea, 1), [on, off, on, off, on]);
    gitea.post_status(1, "ci", "pending");
    assert_settled(&gitea, &project);
    assert!(!gitea.is_merged(1));
    gitea.post_status(1, "ci", "success");
    gitea.wait_until_merged(1);
    gitea.git(&project, &["pull", "-q", "origin", "main"]);
    assert!(project.read(MANIFEST).contains("web:1.3.0"));
}

/// This is why stackbridge turns auto-merge on only where a check is required.
#[test]
#[ignore = "needs gitea"]
fn without_a_required_check_giteas_auto_merge_does_not_wait() {
    let (gitea, registry) = (Gitea::start(), Registry::start(&[("web", "1.1.0")]));
    let project = gitea.host(platform(&registry.host(), &["web"], ""));
    project.run("bump --pr").ok();
    gitea.post_status(1, "ci", "pending");
    let schedule = json!({"Do": "squash", "merge_when_checks_succeed": true});
    gitea.api("POST", "/pulls/1/merge", Some(schedule));
    gitea.wait_until_merged(1);
    assert_eq!(states(&gitea), ["closed: Bump web to 1.1.0"]);
}

#[test]
#[ignore = "needs gitea and helm"]
fn private_images_and_charts_are_looked_up_and_fetched_with_saved_logins() {
    let (gitea, project) = (Gitea::start(), Project::new());
    let (host, token) = (&gitea.host, &gitea.token);
    let helm =
        |line: &str| Outcome::of(project.command(program("helm")).args(line.split(' '))).ok();
    let digests = ["1.0.0", "1.1.0"].map(|tag| push_image(&gitea, "web", tag));
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}";
    project.write("../chart/templates/map.yaml", template).write("../chart/values.yaml", "");
    for version in ["1.0.0+b1", "1.1.0+b2"] {
        project.write(
            "../chart/Chart.yaml",
            format!("apiVersion: v2\nname: demo\nversion: {version}\n"),
        );
        helm("package ../chart -d ..");
        let archive = format!("../demo-{version}.tgz");
        helm(&format!(
            "push {archive} oci://{host}/bot --plain-http --username bot --password {token}"
        ));
        let upload = gitea.request("POST", "api/packages/bot/helm/api/charts");
        gitea.send(upload.body(std::fs::read(project.root().join(archive)).unwrap()));
    }
    let private = json!({"login_name": "bot", "visibility": "private"});
    gitea.send(gitea.request("PATCH", "api/v1/admin/users/bot").json(&private));
    let charts = format!("http://{host}/api/packages/bot/helm");
    let file = |tag: &str, digest: &str, chart: &str| {
        format!(
            "images:\n- {{name: '{host}/bot/web', newTag: {tag}, digest: '{digest}'}}\nhelmCharts:\n\
             - {{name: demo, repo: 'oci://{host}/bot', version: {chart}}}\n\
             - {{name: demo, repo: '{charts}', version: {chart}}}\n"
        )
    };
    project.write("kustomization.yaml", file("1.0.0", &digests[0], "1.0.0+b1"));
    assert_eq!(project.run("bump --write").exits(2).stdout.matches("lookup failed").count(), 3);

    let login = base64::engine::general_purpose::STANDARD.encode(format!("bot:{token}"));
    project.write(
        "../home/.docker/config.json",
        json!({"auths": {host: {"auth": login}}}).to_string(),
    );
    helm(&format!("repo add demo {charts} --username bot --password {token}"));
    project.run("bump --write").ok();
    assert_eq!(project.read("kustomization.yaml"), file("1.1.0", &digests[1], "1.1.0+b2"));
    let line = "render . --enable-helm --renderer builtin";
    let project = project.with_helm();
    project.replace(
        "kustomization.yaml",
        "- {name: demo, repo: 'oci",
        "- {releaseName: a, name: demo, repo: 'oci",
    );
    let objects = project.run(&format!("{line} --format json")).objects();
    assert_eq!(Vec::from_iter(objects.keys()), ["ConfigMap/a", "ConfigMap/release-name"]);
}

#[test]
#[ignore = "needs openssl"]
fn a_github_app_signs_in_with_its_key() {
    let (registry, github) = (Registry::start(&[("web", "1.1.0")]), GitHub::start());
    let project = github.host(platform(&registry.host(), &["web"], ""));
    let key = Outcome::of(project.command(program("openssl")).args(["genrsa", "2048"])).ok().stdout;
    let project = project
        .with_variable("STACKBRIDGE_APP_ID", 1)
        .with_variable("STACKBRIDGE_APP_PRIVATE_KEY", key);
    assert!(!project.run("bump --pr").ok().stderr.contains("start no CI"));
    assert_eq!(github.state().pulls.len(), 1);
}
