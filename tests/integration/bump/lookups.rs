//! How registries are asked, and what happens when they misbehave.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use wiremock::{Request, ResponseTemplate};

use super::{KUSTOMIZATION, image_entry, pins, with_kustomization};
use crate::support::forges::{Registry, Server, reply};

/// `bot:hunter2`
const LOGIN: &str = "Ym90Omh1bnRlcjI=";

fn tags(list: &[&str]) -> ResponseTemplate {
    reply(200, json!({"tags": list}))
}

fn first_page(list: &[&str]) -> ResponseTemplate {
    tags(list).insert_header("link", "</v2/web/tags/list?cursor=x%3D>; rel=\"next\"")
}

fn is_second_page(request: &Request) -> bool {
    request.url.query() == Some("cursor=x%3D")
}

fn authorization(request: &Request) -> &str {
    request.headers.get("authorization").map_or("", |value| value.to_str().unwrap())
}

fn challenge(text: &str) -> ResponseTemplate {
    ResponseTemplate::new(401).insert_header("www-authenticate", text)
}

#[test]
fn every_page_is_read_and_a_passing_limit_is_waited_out() {
    let was_limited = AtomicBool::new(false);
    let server = Server::start(move |request| match is_second_page(request) {
        false => first_page(&["1.0.0"]),
        true if was_limited.swap(true, Ordering::Relaxed) => tags(&["1.1.0"]),
        true => ResponseTemplate::new(429).insert_header("retry-after", "1"),
    });
    let project = with_kustomization(&image_entry(&server.host(), "web", "1.0.0"));
    assert_eq!(pins(&project.run("bump --format json").ok(), &["/next/version"]), ["web 1.1.0"]);
}

#[test]
fn a_partial_list_is_a_failure_and_the_others_still_move() {
    let server = Server::start(|request| match is_second_page(request) {
        false => first_page(&["1.2.0", "1.6.0"]),
        true => ResponseTemplate::new(429).insert_header("retry-after", "0"),
    });
    let registry = Registry::start(&[("db", "1.0.0 1.1.0")]);
    let text = image_entry(&server.host(), "web", "1.5.0");
    let project = with_kustomization(&text);
    project.write("db.yaml", format!("image: {}/db:1.0.0", registry.host()));
    project.run("bump --write").exits(2).says("lookup failed").says("429").prints("lookup failed");
    assert_eq!(project.read(KUSTOMIZATION), text);
    assert!(project.read("db.yaml").ends_with("1.1.0"));
    assert_eq!(server.requests().len(), 1 + 3);
}

#[test]
fn a_list_without_an_end_or_without_tags_is_not_up_to_date() {
    let server = Server::start(|request| match request.url.path() {
        "/v2/portal/tags/list" => reply(200, json!({"welcome": true})),
        _ => {
            let page = request.url.query().and_then(|it| it.parse().ok()).unwrap_or(0) + 1;
            tags(&["1.0.0"]).insert_header("link", format!("<?{page}>; rel=next"))
        }
    });
    let project = with_kustomization(&image_entry(&server.host(), "web", "1.0.0"));
    project.write("other.yaml", format!("image: {}/portal:1.0.0", server.host()));
    let report = project.run("bump --format json").exits(2).says("more than 500 pages");
    assert_eq!(pins(&report, &["/status"]), ["portal failed", "web failed"]);
}

#[test]
fn each_dependency_is_asked_for_once_and_offline_not_at_all() {
    let registry = Registry::start(&[("web", "1.0.0 1.1.0")]);
    let project = with_kustomization(&image_entry(&registry.host(), "web", "1.0.0"));
    project.write("other.yaml", format!("image: {}/web:1.1.0", registry.host()));
    let offline = project.run("bump --offline --format json").ok();
    assert_eq!(
        pins(&offline, &["/version", "/status"]),
        ["web 1.0.0 unchecked", "web 1.1.0 unchecked"]
    );
    assert_eq!(registry.server.requests().len(), 0);
    assert_eq!(
        pins(&project.run("bump --format json").ok(), &["/status"]),
        ["web outdated", "web current"]
    );
    assert_eq!(registry.server.requests().len(), 1);
}

#[cfg(unix)]
#[test]
fn dockers_saved_login_and_its_helpers_buy_a_token() {
    use std::os::unix::fs::PermissionsExt;
    let server = Server::start(|request| match (request.url.path(), authorization(request)) {
        ("/token", login) if login == format!("Basic {LOGIN}") => {
            reply(200, json!({"token": "pass"}))
        }
        (_, "Bearer pass") => tags(&["1.1.0"]),
        _ => challenge("Bearer realm=\"/token\",service=\"test\""),
    });
    let project = with_kustomization(&image_entry(&server.host(), "web", "1.0.0"));
    let path = format!("{}:{}", project.root().display(), std::env::var("PATH").unwrap());
    let project = project.with_variable("PATH", path).with_variable("DOCKER_CONFIG", "docker");
    project.run("bump").exits(2).says("sign in");
    let saved = json!({"auths": {server.host(): {"auth": LOGIN}}});
    project.write("docker/config.json", saved.to_string()).run("bump").ok().prints("1.1.0");
    let helper =
        "#!/bin/sh\nread -r server\necho '{\"Username\": \"bot\", \"Secret\": \"hunter2\"}'\n";
    project.write("docker-credential-test", helper);
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(project.root().join("docker-credential-test"), executable).unwrap();
    let helped = json!({"credHelpers": {server.host(): "test"}});
    project.write("docker/config.json", helped.to_string()).run("bump").ok().prints("1.1.0");
}

#[test]
fn a_credential_goes_to_no_other_server_and_into_no_output() {
    let other = Server::start(|request| reply(403, json!({"echo": authorization(request)})));
    let elsewhere = other.url();
    let server = Server::start(move |request| match (request.url.path(), authorization(request)) {
        ("/v2/realm/tags/list", _) => challenge(&format!("Bearer realm=\"{elsewhere}/token\"")),
        (_, "") => challenge("Basic realm=\"test\""),
        ("/v2/moved/tags/list", _) => {
            ResponseTemplate::new(307).insert_header("location", &elsewhere)
        }
        ("/v2/paged/tags/list", _) => {
            tags(&[]).insert_header("link", format!("<{elsewhere}>; rel=next"))
        }
        (_, login) => reply(403, json!({"echo": login})),
    });
    let host = server.host();
    let project = with_kustomization(&format!(
        "helmCharts: [{{name: c, version: 1.0.0, repo: 'http://bot:hunter2@{host}'}}]\n\
         resources: ['http://bot:hunter2@{host}/o/r.git//a?ref=v1.0.0']\n"
    ));
    let images = ["realm", "moved", "paged"].map(|name| format!("- image: {host}/{name}:1.0\n"));
    project.write("images.yaml", images.concat());
    project.write("docker/config.json", json!({"auths": {&host: {"auth": LOGIN}}}).to_string());
    let project = project.with_variable("DOCKER_CONFIG", "docker");
    for line in ["bump", "bump --format json"] {
        let outcome = project.run(line).exits(2);
        let output = outcome.stdout + &outcome.stderr;
        assert!(!output.contains("hunter2") && !output.contains(LOGIN), "{output}");
    }
    let seen = other.requests();
    assert_eq!(seen.iter().map(authorization).collect::<Vec<_>>(), [""; 8]);
}

#[test]
fn a_mirror_is_asked_in_place_of_the_registry() {
    let registry = Registry::start(&[("hub/team/web", "1.0.0 1.1.0")]);
    let project = with_kustomization(&image_entry("r.test", "team/web", "1.0.0"));
    let settings =
        format!("version: 1\nbump: {{mirrors: {{r.test: '{}/hub'}}}}", registry.server.url());
    project.write("stackbridge.yaml", settings).run("bump --write").ok();
    assert_eq!(project.read(KUSTOMIZATION), image_entry("r.test", "team/web", "1.1.0"));
}

fn query(request: &Request, key: &str) -> String {
    request
        .url
        .query_pairs()
        .find(|(name, _)| name == key)
        .map(|(_, it)| it.into())
        .unwrap_or_default()
}

/// What is offered for `web` 1.0.0 with this registry as the mirror, below `/hub`.
fn through_mirror(answer: impl Fn(&Request) -> ResponseTemplate + Send + Sync + 'static) -> String {
    let (server, project) =
        (Server::start(answer), with_kustomization(&image_entry("r.test", "web", "1.0.0")));
    project.write("stackbridge.yaml", format!("mirrors: {{r.test: '{}/hub'}}", server.url()));
    pins(&project.run("bump --format json").ok(), &["/status", "/next/version"]).remove(0)
}

#[test]
fn a_full_page_is_not_taken_for_the_whole_list() {
    let page = |request: &Request, size: usize| {
        let all = (0..999).map(|it| format!("0.0.{it:03}")).chain(["1.0.0".into(), "1.1.0".into()]);
        let last = query(request, "last");
        reply(200, json!({"tags": Vec::from_iter(all.filter(|tag| *tag > last).take(size))}))
    };
    for size in [100, 1000] {
        assert_eq!(through_mirror(move |request| page(request, size)), "web outdated 1.1.0");
    }
    let linked = move |request: &Request| match (request.url.path(), &*query(request, "last")) {
        ("/v2/hub/web/tags/list", "") => {
            page(request, 7).insert_header("link", "</v2/web/tags/list?last=1.0>; rel=next")
        }
        ("/v2/hub/web/tags/list", _) => page(request, 7),
        _ => ResponseTemplate::new(404),
    };
    assert_eq!(through_mirror(linked), "web outdated 1.1.0");
    let same = Vec::from_iter((0..1000).map(|it| format!("0.0.{it}")));
    assert_eq!(through_mirror(move |_| reply(200, json!({"tags": same}))), "web skipped -");
}

#[test]
fn a_token_is_asked_for_with_the_challenges_scope() {
    let offer = through_mirror(|request| match (request.url.path(), authorization(request)) {
        ("/token", _) => reply(200, json!({"token": query(request, "scope")})),
        (_, "Bearer repository:web:metadata_read") => tags(&["1.1.0"]),
        _ => challenge("Bearer realm=\"/token\",scope=\"repository:web:metadata_read\""),
    });
    assert_eq!(offer, "web outdated 1.1.0");
}

#[test]
fn helms_login_is_tried_when_dockers_is_empty_or_refused() {
    let server = Server::start(|request| match authorization(request).strip_prefix("Basic ") {
        Some(LOGIN) => tags(&["1.1.0"]),
        _ => challenge("Basic realm=\"r\""),
    });
    let project = with_kustomization(&image_entry(&server.host(), "web", "1.0.0"));
    let file = project.home().join("helm.json");
    let project = project.with_variable("HELM_REGISTRY_CONFIG", file.display());
    let config = |login: &str| json!({"auths": {server.host(): {"auth": login}}}).to_string();
    std::fs::write(file, config(LOGIN)).unwrap();
    for login in ["", "b2xkOm9sZA=="] {
        project
            .write("../home/.docker/config.json", config(login))
            .run("bump")
            .ok()
            .prints("1.1.0");
    }
}

#[test]
fn releases_past_githubs_limit_are_never_called_up_to_date() {
    let server = Server::start(|request| match &*query(request, "page") {
        "" => reply(200, json!([{"tag_name": "v1.5.0", "draft": false, "prerelease": false}]))
            .insert_header("link", "<?page=2>; rel=next"),
        _ => reply(422, json!({})),
    });
    for (version, expected) in [("v1.4.0", "web outdated"), ("v1.5.0", "web skipped")] {
        let project = with_kustomization(&format!(
            "# renovate: datasource=github-releases depName=o/web\nat: {version}"
        ));
        project
            .write("stackbridge.yaml", format!("mirrors: {{api.github.com: '{}'}}", server.url()));
        assert_eq!(pins(&project.run("bump --format json").ok(), &["/status"]), [expected]);
    }
}
