//! Where charts come from, and what is kept of them.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use wiremock::ResponseTemplate;

use super::{NOWHERE, one_release};
use crate::support::charts::{self, chart, digest, release, repository, serve, shop, source};
use crate::support::forges::Server;
use crate::support::{Project, files_below};

const ONLINE: &str = "render --expand --entry clusters/prod --format json";

#[track_caller]
fn version(project: &Project, line: &str) -> String {
    let objects = project.run(line).objects();
    objects["Deployment/shop/web"]["metadata"]["labels"]["helm.sh/chart"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
#[ignore = "needs helm"]
fn each_kind_of_source_picks_its_version_and_the_cache_serves_it_again() {
    let all = ["1.0.0", "1.1.0", "2.0.0-rc.1"].map(|version| shop(version, &[]));
    let server = serve(all.to_vec());
    let digests = all.each_ref().map(|chart| digest(&chart.manifest()));
    let (oci, by_ref) = (
        format!("oci://{}/charts", server.host()),
        "chartRef: {kind: OCIRepository, name: shop, namespace: flux-system}",
    );
    let artifact = |reference: &str| {
        source("OCIRepository", "shop", &format!("url: '{oci}/shop', ref: {{{reference}}}"))
    };
    let template = source(
        "HelmChart",
        "shop",
        "chart: shop, version: '<1.1', sourceRef: {kind: HelmRepository, name: charts}",
    );
    for (sources, spec, expected) in [
        (repository(&server.url()), chart("shop", ""), "1.1.0".to_owned()),
        (
            repository(&server.url()) + &template,
            by_ref.replace("OCIRepository", "HelmChart"),
            "1.0.0".to_owned(),
        ),
        (repository(&oci), chart("shop", ">=1.0.0-0"), "2.0.0-rc.1".to_owned()),
        (artifact("tag: 1.0.0"), by_ref.to_owned(), format!("1.0.0_{}", &digests[0][7..19])),
        (
            artifact("semver: 1.x, tag: 1.0.0"),
            by_ref.to_owned(),
            format!("1.1.0_{}", &digests[1][7..19]),
        ),
        (
            artifact(&format!("digest: '{}'", digests[0])),
            by_ref.to_owned(),
            format!("1.0.0_{}", &digests[0][7..19]),
        ),
    ] {
        let project =
            Project::wired(&(sources + &release("shop", "web", &spec))).with_logged_helm();
        assert_eq!(version(&project, ONLINE), format!("shop-{expected}"));
        let (asked, _) = (server.requests().len(), project.helm_runs());
        assert_eq!(version(&project, &format!("{ONLINE} --offline")), format!("shop-{expected}"));
        assert_eq!((server.requests().len(), project.helm_runs().len()), (asked, 0));
    }
}

#[test]
#[ignore = "needs helm"]
fn mirrors_and_saved_logins_are_used() {
    let login = BASE64_STANDARD.encode("bot:hunter22");
    let (expected, all) = (format!("Basic {login}"), [shop("1.0.0", &[])]);
    let server = Server::start(move |request| match request.headers.get("authorization") {
        Some(given) if given == &expected => charts::answer(&all, request),
        _ => ResponseTemplate::new(401).insert_header("www-authenticate", "Basic realm=\"charts\""),
    });
    let (url, host) = (server.url(), server.host());
    for address in [NOWHERE, "oci://charts.example.test/charts"] {
        let project = Project::wired(
            &(repository(address) + &release("shop", "web", &chart("shop", "1.0.0"))),
        );
        let (saved, docker) = (project.root().join("saved.yaml"), project.root());
        let project = project
            .with_helm()
            .with_variable("HELM_REPOSITORY_CONFIG", saved.display())
            .with_variable("DOCKER_CONFIG", docker.display());
        project.write(
            "stackbridge.yaml",
            format!("version: 1\nmirrors: {{charts.example.test: '{url}'}}"),
        );
        project.run(ONLINE).ok().says("the chart `shop 1.0.0` cannot be had").says("401");
        project.write(
            "saved.yaml",
            format!("repositories: [{{url: '{url}', username: bot, password: hunter22}}]"),
        );
        project
            .write("config.json", format!(r#"{{"auths": {{"{host}": {{"auth": "{login}"}}}}}}"#));
        assert_eq!(version(&project, ONLINE), "shop-1.0.0");
    }
}

#[test]
#[ignore = "needs helm"]
fn an_archive_that_is_not_the_one_in_the_index_is_not_used() {
    let all = [shop("1.0.0", &[])];
    let server = Server::start(move |request| match request.url.path().ends_with(".tgz") {
        true => ResponseTemplate::new(200).set_body_bytes(shop("6.6.6", &[]).bytes),
        false => charts::answer(&all, request),
    });
    let project = Project::wired(
        &(repository(&server.url()) + &release("shop", "web", &chart("shop", "1.0.0"))),
    );
    project.with_helm().run(ONLINE).ok().says("does not have the digest that the index gives");
}

#[test]
#[ignore = "needs helm"]
fn offline_helm_fetches_no_schema_and_online_a_lost_one_is_no_error() {
    let server = Server::start(|_| ResponseTemplate::new(404));
    let schema = format!(r#"{{"$ref": "{}/schema.json"}}"#, server.url());
    let project = one_release("");
    project.vendor(&shop("1.0.0", &[("values.schema.json", &schema)]));
    project.with_vendored("check").ok().prints("note[chart-schema]");
    assert_eq!(server.requests().len(), 0);
    project
        .run("check --chart-folder vendor --entry clusters/prod")
        .ok()
        .prints("note[chart-schema]");
    assert_eq!(server.requests().len(), 1);
}

#[test]
#[ignore = "needs helm"]
fn runs_at_once_share_a_private_cache_that_heals() {
    let project = one_release("values: {password: hunter22}");
    let outputs = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| project.expanded())).map(|run| run.join().unwrap())
    });
    assert!(outputs.iter().all(|objects| *objects == outputs[0]));
    let cache = project.home().join(".cache/stackbridge");
    let entries = files_below(&cache);
    assert_eq!(entries.len(), 1);
    for (path, bytes) in entries {
        assert_eq!(cache.join(&path).metadata().unwrap().permissions().mode() & 0o077, 0);
        std::fs::write(cache.join(path), &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(project.expanded(), outputs[0]);
}

#[test]
#[ignore = "needs helm"]
fn a_chart_that_takes_too_long_is_unknown() {
    let project = one_release("");
    let endless = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}";
    project.vendor(&shop("1.0.0", &[("templates/slow.yaml", endless)]));
    project.write("stackbridge.yaml", "version: 1\nbuild: {helmTimeout: 1s}");
    project.with_vendored("check").ok().prints("helm did not render `shop` within 1 s");
}

#[test]
#[ignore = "needs helm"]
fn a_mistyped_chart_folder_is_named_as_the_cause() {
    let project = one_release("");
    let config =
        "version: 1\nbuild: {chartFolder: vendr}\nenvironments: {prod: {entry: clusters/prod}}\n";
    project.write("stackbridge.yaml", config);
    project.run("check --offline").ok().prints("the `chartFolder` `vendr` does not exist");
    project.replace("stackbridge.yaml", "vendr", "vendor");
    assert_eq!(project.run("check --offline --format json").ok().findings(), [""; 0]);
}
