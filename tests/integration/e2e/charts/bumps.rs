//! Chart bumps, with the real helm and a real Gitea.

use std::sync::{Arc, Mutex};

use crate::support::charts::{answer, chart, namespace, release, repository, serve, shop};
use crate::support::forges::{Gitea, Server, auto_merge_states};
use crate::support::{Outcome, Project, config_map, program};

#[test]
#[ignore = "needs gitea and helm"]
fn a_safe_chart_bump_merges_by_itself_and_one_that_deletes_a_claim_stays_a_draft() {
    let added = config_map("added");
    let charts = Arc::new(Mutex::new(vec![
        shop("1.0.0", &[]),
        shop("1.1.0", &[("templates/added.yaml", &added)]),
    ]));
    let published = Arc::clone(&charts);
    let server = Server::start(move |request| answer(&published.lock().unwrap(), request));
    let project = Project::wired(&(repository(&server.url()) + &namespace("shop"))).with_helm();
    let spec = chart("shop", "1.0.0") + "values: {password: fixed}\n";
    project.write("clusters/prod/web.yaml", release("shop", "web", &spec));
    let settings = "environments: {prod: {entry: clusters/prod}}\nbump: {rules: [{name: shop, automerge: true}]}\n";
    project.write(
        "stackbridge.yaml",
        format!("version: 1\nrepository: {}\n{settings}", crate::wired::URL),
    );
    project.commit("Add the shop");
    let gitea = Gitea::start();
    let project = gitea.host(project);
    gitea.require_check("ci");

    let outcome = project.run("bump --pr --format json").ok();
    let body = gitea.api("GET", "/pulls/1", None)["body"].as_str().unwrap().to_owned();
    assert!(body.contains("ConfigMap/default/added") && body.contains("It may merge"), "{body}");
    assert_eq!(auto_merge_states(&outcome), ["on"]);
    gitea.post_status(1, "ci", "pending");
    assert!(!gitea.is_merged(1));
    gitea.post_status(1, "ci", "success");
    gitea.wait_until_merged(1);
    gitea.wait_until_only_main_is_left();

    charts
        .lock()
        .unwrap()
        .push(shop("1.2.0", &[("templates/added.yaml", &added), ("templates/claim.yaml", "")]));
    let outcome = project.run("bump --pr --format json").ok();
    gitea.post_status(2, "ci", "success");
    project.run("bump --pr").ok();
    let pull = gitea.api("GET", "/pulls/2", None);
    assert!(
        pull["body"].as_str().unwrap().contains("PersistentVolumeClaim/shop/data"),
        "{}",
        pull["body"]
    );
    assert_eq!((&pull["draft"], &pull["merged"]), (&true.into(), &false.into()));
    assert_eq!(auto_merge_states(&outcome), ["off"]);
}

#[test]
#[ignore = "needs helm"]
fn a_lock_ends_as_helm_would_write_it() {
    let (server, project) = (serve(vec![shop("1.0.0", &[]), shop("1.1.0", &[])]), Project::new());
    let helm =
        |line: &str| Outcome::of(project.command(program("helm")).args(line.split(' '))).ok();
    let without_time = || {
        let text = project.read("web/Chart.lock");
        text.split("generated:").next().unwrap().to_owned()
    };
    let url = server.url();
    project.write(
        "web/Chart.yaml",
        format!(
            "apiVersion: v2\nname: web\nversion: 0.1.0\ndependencies:\n\
             - {{name: shop, version: '>=1.0.0 <1.1.0', repository: '{url}', alias: old, tags: [a]}}\n\
             - {{name: shop, version: 1.0.0, repository: '{url}', condition: shop.on, import-values: [{{parent: p, child: c}}]}}\n"
        ),
    );
    helm(&format!("repo add own {url}"));
    helm("dependency update web");
    std::fs::remove_dir_all(project.root().join("web/charts")).unwrap();
    project.run("bump --write").ok();
    let ours = without_time();
    assert!(ours.contains("version: 1.1.0") && ours.contains("version: 1.0.0"), "{ours}");
    helm("dependency build web");
    std::fs::remove_file(project.root().join("web/Chart.lock")).unwrap();
    helm("dependency update web");
    assert_eq!(ours, without_time());
}
