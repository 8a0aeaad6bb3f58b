//! `minimumAge`, and which bumps may merge by themselves.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{image_entry, pins, with_kustomization};
use crate::support::charts::{chart, digest, release, repository};
use crate::support::forges::fixtures::{UPSTREAM, platform, upstream};
use crate::support::forges::{AUTO_MERGE, Registry, Server, reply};
use crate::support::{Outcome, Project};

fn days_ago(days: i64) -> String {
    (Timestamp::now() - SignedDuration::from_hours(24 * days)).to_string()
}

fn offer(project: &Project, settings: &str) -> String {
    let outcome = project
        .write("stackbridge.yaml", format!("bump: {{{settings}}}"))
        .run("bump --format json")
        .ok();
    pins(&outcome, &["/next/version", "/note"]).join(", ")
}

#[test]
fn a_chart_or_a_release_waits_until_it_is_old_enough() {
    let dated = [("1.0.0", days_ago(90)), ("1.1.0", days_ago(5)), ("1.2.0", days_ago(1))];
    let server = Server::start(move |request| {
        let all = dated.iter().map(|(version, time)| {
            json!({"version": version, "created": time, "tag_name": version, "published_at": time, "draft": false, "prerelease": false})
        });
        let all = Value::from_iter(all);
        reply(
            200,
            if request.url.path() == "/index.yaml" {
                json!({"entries": {"web": all}})
            } else {
                all
            },
        )
    });
    let mirror = format!("mirrors: {{api.github.com: '{}'}}", server.url());
    for text in [
        format!("helmCharts: [{{name: web, repo: '{}', version: 1.0.0}}]", server.url()),
        "# renovate: datasource=github-releases depName=o/web\nat: 1.0.0".to_owned(),
    ] {
        let project = with_kustomization(&text);
        let offer = |settings| offer(&project, &format!("{mirror}, {settings}"));
        assert_eq!(offer("minimumAge: 3d"), "web 1.1.0 1.2.0 is younger than 3d");
        assert_eq!(offer("minimumAge: 1w"), "web - 1.2.0 is younger than 1w");
        assert_eq!(offer("minimumAge: 1w, rules: [{name: web, minimumAge: 0d}]"), "web 1.2.0 -");
        project.write("stackbridge.yaml", "bump:\n  minimumAge: soon");
        project.run("bump").exits(2).says("is not an age").says("stackbridge.yaml:2");
    }
}

#[test]
fn an_images_age_is_in_its_configuration_and_one_without_is_not_offered() {
    let made =
        [("1.1.0", days_ago(5)), ("1.2.0", days_ago(1)), ("1.3.0", "1970-01-01T00:00:00Z".into())];
    let configs = made.map(|(tag, time)| (tag, json!({"created": time})));
    let server = Server::start(move |request| {
        let wanted = request.url.path().rsplit('/').next().unwrap();
        let found = configs.iter().find_map(|(tag, config)| {
            let name = digest(config.to_string().as_bytes());
            let manifest = (wanted == *tag).then(|| json!({"config": {"digest": name}}));
            manifest.or((wanted == name).then(|| config.clone()))
        });
        reply(200, found.unwrap_or(json!({"tags": ["1.0.0", "1.1.0", "1.2.0", "1.3.0"]})))
    });
    let project = with_kustomization(&image_entry(&server.host(), "web", "1.0.0"));
    assert_eq!(offer(&project, "minimumAge: 3d"), "web 1.1.0 the age of 1.3.0 is unknown");
}

#[test]
fn a_new_tag_on_an_old_commit_is_young() {
    let project =
        with_kustomization(&format!("resources: ['{UPSTREAM}//apps/queue/base?ref=v1.1.0']"));
    let upstream = upstream(&project);
    let mut commit = upstream.command("git");
    commit
        .args(["commit", "--allow-empty", "-m", "Old"])
        .env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    Outcome::of(&mut commit).ok();
    upstream.git(&["tag", "v1.2.0"]);
    let mut tag = upstream.command("git");
    Outcome::of(tag.args(["tag", "-a", "-m", "New", "v1.3.0"]).env_remove("GIT_COMMITTER_DATE"))
        .ok();
    assert_eq!(offer(&project, "minimumAge: 3d"), "tools v1.2.0 v1.3.0 is younger than 3d");
}

/// What each pull request says of merging by itself.
fn verdicts(project: &Project) -> Vec<String> {
    let report = project.run("bump --preview --format json").ok().json();
    let verdict = |preview: &Value| {
        let line =
            preview["body"].as_str().unwrap().lines().find(|line| line.contains("merge by itself"));
        assert_eq!(preview["automerge"], line.is_some_and(|line| line.starts_with("It may")));
        line.unwrap_or_default().replace('\\', "")
    };
    report["previews"].as_array().unwrap().iter().map(verdict).collect()
}

#[test]
fn a_major_version_and_a_version_picked_by_hand_need_a_person() {
    let registry = Registry::start(&[("web", "1.1.0 2.0.0")]);
    let project = platform(&registry.host(), &["web"], AUTO_MERGE);
    let may_merge = || Vec::from_iter(verdicts(&project).iter().map(|it| it.starts_with("It may")));
    assert_eq!(may_merge(), [true, false]);
    project.replace("stackbridge.yaml", "automerge: true", "automerge: true, automergeMajor: true");
    assert_eq!(may_merge(), [true, true]);
    let by_hand = project.run("bump --only web --to 1.1.0 --preview --format json").ok().json();
    assert_eq!(by_hand["previews"][0]["automerge"], false);
}

#[test]
fn what_is_unknown_or_newly_wrong_does_not_merge_by_itself() {
    let registry = Registry::start(&[("web", "1.0.0 1.1.0")]);
    let charts = format!("{}/charts", registry.server.url());
    let comment = |name| format!("# renovate: datasource=helm depName={name} registryUrl={charts}");
    let map =
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: default\n  labels:";
    let git = "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: a, namespace: default}\n";
    let synced = "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a, namespace: default}\n\
                  spec: {interval: 1h, prune: true, path: apps/queue/base, sourceRef: {kind: GitRepository, name: a}}\n";
    let application = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: a, namespace: default}}\nspec:\n  project: a\n  \
         destination: {{name: in-cluster, namespace: default}}\n  \
         source: {{repoURL: '{UPSTREAM}', path: apps/queue/base, targetRevision: v1.0.0}}\n"
    );
    for (manifest, reason) in [
        (
            repository(&charts) + &release("default", "web", &chart("web", "1.0.0")),
            "not all of its effect is known",
        ),
        (
            format!(
                "{git}spec: {{interval: 1h, url: '{UPSTREAM}', ref: {{tag: v1.0.0}}}}\n{synced}"
            ),
            "will not merge",
        ),
        (
            format!("{git}spec: {{interval: 1h, url: '{UPSTREAM}', ref: {{tag: v1.0.0}}}}\n"),
            "will not merge",
        ),
        (application, "will not merge"),
        (format!("{map}\n    {}\n    at: 1.0.0\n", comment("web")), "It may merge"),
    ] {
        let project = platform(&registry.host(), &["web"], &AUTO_MERGE.replace("web", "'*'"));
        let _upstream = upstream(&project);
        project
            .write("apps/web/base/deployment.yaml", &manifest)
            .run("generate --allow-removal")
            .ok();
        project.commit("Replace the app");
        let verdicts = verdicts(&project);
        assert!(matches!(&verdicts[..], [only] if only.contains(reason)), "{manifest}{verdicts:?}");
    }

    let project = platform(
        &registry.host(),
        &["cache"],
        &AUTO_MERGE.replace("]}", "], include: [notes.yaml], exclude: ['apps/*']}"),
    );
    project.write("notes.yaml", format!("{}\nat: 1.0.0\n", comment("web")));
    assert!(verdicts(&project)[0].contains("no environment reaches"));
}

#[test]
fn a_new_finding_keeps_a_bump_from_merging() {
    let project = platform("r.test", &["web"], &AUTO_MERGE.replace("web", "tools"));
    let upstream = upstream(&project);
    let account = "      serviceAccountName: absent\n      containers:";
    upstream
        .replace("apps/queue/base/all.yaml", "      containers:", account)
        .commit("Third")
        .git(&["tag", "v1.2.0"]);
    project.write(
        "apps/web/base/kustomization.yaml",
        format!("resources: ['{UPSTREAM}//apps/queue/base?ref=v1.1.0']"),
    );
    project.run("generate --allow-removal").ok();
    let verdicts = verdicts(project.commit("Use the base"));
    assert!(verdicts[0].contains("has a new `missing-object` finding"), "{verdicts:?}");
}
