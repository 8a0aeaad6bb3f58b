//! What `bump --write` does to files.

use serde_json::json;
use wiremock::ResponseTemplate;

use super::{KUSTOMIZATION, image_entry, pins, with_kustomization};
use crate::support::forges::fixtures::{UPSTREAM, deployment, platform, upstream};
use crate::support::forges::{Registry, Server, reply};

#[test]
fn without_a_flag_it_prints_a_table_and_changes_nothing() {
    let registry = Registry::start(&[("web", "1.0.0 1.2.0 2.0.0 19.04.2"), ("db", "1.0.0")]);
    let project = platform(&registry.host(), &["db", "web"], "");
    project.write("apps/db/base/job.yaml", deployment("job", "r.test/job:latest"));
    project.write("apps/db/base/kustomization.yaml", "resources: [deployment.yaml, job.yaml]");
    let before = project.files();
    let outcome = project.run("bump").ok();
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let table = outcome.stdout.replace(&registry.host(), "HOST");
    let expected = [
        "DEPENDENCY CURRENT NEXT MAJOR WHERE NOTE",
        "HOST/db 1.0.0 apps/db/base/deployment.yaml:9 up to date",
        "HOST/web 1.0.0 1.2.0 2.0.0 apps/web/base/deployment.yaml:9 19.04.2 looks like another scheme",
        "r.test/job latest apps/db/base/job.yaml:9 skipped: not a version number",
    ];
    assert_eq!(table.lines().map(words).collect::<Vec<_>>(), expected);
    assert_eq!(project.files(), before);
}

#[test]
fn writing_regenerates_and_takes_majors_only_when_asked() {
    let registry = Registry::start(&[("web", "1.0.0 1.2.0 2.0.0")]);
    let project = platform(&registry.host(), &["web"], "");
    project.run("bump --write").ok().says("--major");
    let changed = project.git(&["diff", "--name-only"]);
    assert_eq!(changed, "apps/web/base/deployment.yaml\nstacks/plain/dev/00-web.yaml");
    assert!(project.read("stacks/plain/dev/00-web.yaml").contains("/web:1.2.0"));
    project.run("bump --write --major").ok();
    assert!(project.read("apps/web/base/deployment.yaml").contains("/web:2.0.0"));
    project.run("generate --check").ok();
}

#[test]
fn a_bump_that_breaks_a_unit_is_written_and_says_where_the_folder_went() {
    let project = platform("r.test", &["cache"], "");
    let _upstream = upstream(&project);
    let path = "apps/cache/base/kustomization.yaml";
    project.write(path, format!("resources:\n- {UPSTREAM}//apps/cache/base?ref=v1.0.0\n"));
    project.run("generate").ok();
    project.commit("Use upstream's");
    project.run("bump --write").exits(1).says("it seems to be `cache/base` now");
    assert_eq!(project.git(&["diff", "--name-only"]), path);
}

#[test]
fn refs_move_together_in_every_form_of_url() {
    let text = format!(
        "resources:\n- {UPSTREAM}//a?ref=v1.0.0&timeout=90s\n\
         - {UPSTREAM}//b?submodules=false&ref=v1.0.0\n- {UPSTREAM}//c?version=v1.0.0\n\
         - ssh://git@git.example.test:2222/vendor/tools.git//deploy?ref=v1.0.0\n\
         - {UPSTREAM}//d?ref=api/v1.2.0\n- {UPSTREAM}//e?ref=2.0\n"
    );
    let project = with_kustomization(&text);
    let upstream = upstream(&project);
    for tag in ["api/v1.3.0", "api-gw/v4.0.0", "2.1"] {
        upstream.git(&["tag", tag]);
    }
    upstream.git(&["branch", "2.0"]);
    let key = format!("url.file://{}.insteadOf", upstream.root().display());
    let ssh = "ssh://git@git.example.test:2222/vendor/tools.git";
    project.git(&["config", "--global", "--add", &key, ssh]);
    project.run("bump --write").ok().prints("follows a branch");
    let expected = text.replace("v1.0.0", "v1.1.0").replace("api/v1.2.0", "api/v1.3.0");
    assert_eq!(project.read(KUSTOMIZATION), expected);
}

#[test]
fn a_release_asset_moves_only_if_the_new_file_exists() {
    let server = Server::start(|request| match request.url.path() {
        "/api/repos/example/op/releases" => {
            let release =
                |tag: &str| json!({"tag_name": tag, "draft": false, "prerelease": tag == "v0.5.0"});
            reply(200, ["v0.5.0", "v0.4.0", "v0.3.0"].map(release).into())
        }
        "/example/op/releases/download/v0.4.0/op-v0.4.0.yaml" => ResponseTemplate::new(200),
        _ => ResponseTemplate::new(404),
    });
    let file = |name: &str, tag: &str| {
        format!("- https://github.com/example/op/releases/download/{tag}/{name}-{tag}.yaml\n")
    };
    let project = with_kustomization(&format!(
        "resources:\n{}{}",
        file("op", "v0.3.0"),
        file("crds", "v0.3.0")
    ));
    let mirrors = json!({"github.com": server.url(), "api.github.com": server.url() + "/api"});
    project.write("stackbridge.yaml", format!("version: 1\nbump: {{mirrors: {mirrors}}}\n"));
    project.run("bump --write").ok().prints("skipped: v0.4.0 has no such file");
    let expected = format!("resources:\n{}{}", file("op", "v0.4.0"), file("crds", "v0.3.0"));
    assert_eq!(project.read(KUSTOMIZATION), expected);
}

#[test]
fn a_tag_and_its_digest_change_together_or_not_at_all() {
    let registry = Registry::start(&[("web", "1.0.0 1.1.0 stable")]);
    let file = |tag: &str, of: &str| {
        image_entry(&registry.host(), "web", tag)
            + &format!("  digest: \"{}\"\n", Registry::digest(of))
    };
    let project = with_kustomization(&file("1.0.0", "1.0.0"));
    project.run("bump --offline --only web --to 1.1.0 --write").exits(2).says("digest");
    assert_eq!(project.read(KUSTOMIZATION), file("1.0.0", "1.0.0"));
    project.run("bump --write").ok();
    assert_eq!(project.read(KUSTOMIZATION), file("1.1.0", "1.1.0"));
    project.write(KUSTOMIZATION, file("stable", "an older push")).run("bump --write").ok();
    assert_eq!(project.read(KUSTOMIZATION), file("stable", "stable"));
}

#[test]
fn charts_and_their_values_keep_their_own_spelling() {
    let registry = Registry::start(&[
        ("app", "1.0.0_b1 1.1.0_b2"),
        ("db", "1.0.0 1.4.0"),
        ("web", "1.1 1.9 1.10"),
    ]);
    let host = registry.host();
    let file = |app: &str, db: &str, web: &str| {
        format!(
            "helmCharts:\n- {{name: app, repo: 'oci://{host}', version: {app}}}\n\
             - name: db\n  repo: http://{host}/charts\n  version: {db}\n  valuesInline:\n    \
             image:\n      repository: {host}/web\n      tag: {web}\n"
        )
    };
    let source = |tag: &str| {
        format!(
            "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {{name: app}}\n\
             spec: {{url: 'oci://{host}/app', ref: {{tag: {tag}}}}}\n"
        )
    };
    let project = with_kustomization(&file("1.0.0+b1", "1.0.0", "1.9"));
    project.write("source.yaml", source("1.0.0_b1")).run("bump --write").ok();
    assert_eq!(project.read(KUSTOMIZATION), file("1.1.0+b2", "1.4.0", "\"1.10\""));
    assert_eq!(project.read("source.yaml"), source("1.1.0_b2"));
}

#[test]
fn two_families_of_one_image_are_bumped_where_they_are_written() {
    let registry = Registry::start(&[("agent", "a-1.0 a-1.1 a-1.2 b-1.0 b-1.5")]);
    let host = registry.host();
    let pod = |a, b| format!("containers:\n- image: {host}/agent:{a}\n- image: {host}/agent:{b}\n");
    let project = with_kustomization("resources: [pod.yaml]\n");
    project.write("app/pod.yaml", pod("a-1.0", "b-1.0"));
    project.run("bump --only agent --to a-1.1 --write").ok();
    assert_eq!(project.read("app/pod.yaml"), pod("a-1.1", "b-1.0"));
    project.run("bump --write").ok();
    assert_eq!(project.read("app/pod.yaml"), pod("a-1.2", "b-1.5"));
    assert_eq!(project.read(KUSTOMIZATION), "resources: [pod.yaml]\n");
}

#[test]
fn a_version_picked_by_hand_must_exist_and_may_be_anything_that_does() {
    let registry = Registry::start(&[("web", "abc1234 1234e56 7654321"), ("team/web", "1.0")]);
    let file = |tag| image_entry(&registry.host(), "web", tag);
    let project = with_kustomization(&file("abc1234"));
    for (tag, written) in [("1234e56", "\"1234e56\""), ("7654321", "\"7654321\"")] {
        project.run(&format!("bump --only web --to {tag} --write")).ok();
        assert_eq!(project.read(KUSTOMIZATION), file(written));
    }
    project.run("bump --only web --to 9 --write").exits(2).says("has no version `9`");
    project.run("bump --only wbe").exits(2).says("no dependency is named `wbe`");
    project.run("bump --only web --to 'a: b'").exits(2).says("cannot be written as a version");
    project.write("other.yaml", format!("image: {}/team/web:1.0", registry.host()));
    project.run("bump --only web --to 1.0").exits(2).says("fits several");
    assert_eq!(project.read(KUSTOMIZATION), file("\"7654321\""));
}

#[test]
fn an_environments_revision_is_a_pin() {
    let project = platform("r.test", &["web"], "bump: {rules: [{name: web, ignore: true}]}\n");
    let key = format!("url.file://{}.insteadOf", project.root().display());
    project.git(&["config", "--global", &key, "https://git.example.test/acme/platform"]);
    project.git(&["tag", "v1.0.0"]);
    project.git(&["tag", "v1.1.0"]);
    project.replace("stackbridge.yaml", "engine: flux", "engine: flux, revision: {tag: v1.0.0}");
    project.run("generate").ok();
    let report = project.run("bump --write --format json").ok();
    assert_eq!(pins(&report, &["/kind", "/next/version"]), ["web image -", "prod revision v1.1.0"]);
    assert!(project.read("stackbridge.yaml").contains("revision: {tag: v1.1.0}"));
    project.run("generate --check").ok();
}
