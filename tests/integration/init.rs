//! `init` on other people's layouts, and on objects that they wrote by hand.

use serde_json::{Value, json};

use crate::support::{Project, config_map};

fn environments(project: &Project) -> Value {
    project.yaml("stackbridge.yaml")["environments"].clone()
}

fn unconfigured() -> Project {
    let project = Project::two_apps();
    std::fs::remove_file(project.root().join("stackbridge.yaml")).unwrap();
    project
}

fn flux_kustomization(name: &str, path: &str, rest: &str) -> String {
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
         metadata: {{name: {name}, namespace: flux-system}}\n\
         spec:\n  interval: 1h\n  path: ./{path}\n  sourceRef: {{kind: GitRepository, name: flux-system}}\n{rest}"
    )
}

fn application(name: &str, path: &str, wave: i32, policy: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\n\
         metadata:\n  name: {name}\n  namespace: cd\n  annotations: {{argocd.argoproj.io/sync-wave: '{wave}'}}\n\
         spec:\n  project: shop\n  destination: {{name: edge, namespace: shop}}\n  syncPolicy: {policy}\n  \
         source: {{repoURL: 'git@git.example.test:acme/platform', targetRevision: HEAD, path: {path}}}\n"
    )
}

#[test]
fn an_empty_folder_gets_a_working_monorepo() {
    for (project, engine) in [(Project::without_git(), "plain"), (Project::new(), "flux")] {
        project.run("init").ok().says("stackbridge generate");
        assert_eq!(
            environments(&project),
            json!({"dev": {"stack": "stacks/dev", "engine": engine, "protect": "data"}})
        );
        project.run("generate").ok().says("2 units in 2 waves");
        assert_eq!(project.run("check --format json").ok().json()["findings"], json!([]));
    }
}

#[test]
fn it_never_overwrites() {
    let project = Project::two_apps();
    project.refuses("init").says("already exists");
    project.write(".github/workflows/stackbridge.yaml", "mine");
    project.run("init --workflows").ok().says("stackbridge-bump.yaml");
    assert_eq!(project.read(".github/workflows/stackbridge.yaml"), "mine");
}

#[test]
fn a_gitlab_remote_or_the_flag_chooses_gitlabs_jobs() {
    let project = Project::two_apps();
    project.git(&[
        "remote",
        "set-url",
        "origin",
        "git@gitlab.example.test:acme/infra/platform.git",
    ]);
    project.run("init --workflows").ok();
    let included = project.yaml(".gitlab-ci.yml")["include"][0]["local"].clone();
    let jobs = project.yaml(included.as_str().unwrap());
    assert_eq!(jobs["stackbridge-bump"]["script"], json!(["stackbridge bump --pr"]));
    let review = jobs["stackbridge-review"]["script"].as_array().unwrap();
    assert!(review.iter().all(Value::is_string) && !project.has(".github"));

    let project = Project::two_apps();
    project.write(".gitlab-ci.yml", "mine").write(".github/workflows/mine.yaml", "");
    project.run("init --workflows --ci gitlab").ok().says("- local: .gitlab/stackbridge.yml");
    assert_eq!(project.read(".gitlab-ci.yml"), "mine");
}

#[test]
fn it_finds_stacks_and_roots_in_other_layouts() {
    for (stack, root, roots) in [
        ("example", "applications", json!(["applications"])),
        ("clusters/edge", "services", json!(["services"])),
        ("overlays/edge", "apps", Value::Null),
        ("kustomize/stacks/edge", "kustomize/apps", json!(["kustomize/apps"])),
    ] {
        let project = Project::new();
        let up = "../".repeat(stack.split('/').count());
        for app in ["db", "web"] {
            project.app(&format!("{root}/{app}/base"), &config_map(app));
            project.write(
                &format!("{root}/{app}/overlays/idle/kustomization.yaml"),
                "resources: [../../base]",
            );
        }
        let text = format!("resources: [{up}{root}/db/base, {up}{root}/web/base]\n");
        project.write(&format!("{stack}/kustomization.yaml"), text).run("init").ok();
        let name = stack.rsplit('/').next().unwrap();
        assert_eq!(
            environments(&project),
            json!({name: {"stack": stack, "engine": "flux", "protect": "data"}})
        );
        assert_eq!(project.yaml("stackbridge.yaml")["roots"], roots);
        project.run("generate").ok();
    }
}

#[test]
fn the_branch_is_the_repositorys_and_not_the_checkouts() {
    let project = unconfigured();
    project.commit("Start").git(&["branch", "-m", "master"]);
    project.git(&["switch", "-c", "try-stackbridge"]);
    project.run("init").ok();
    assert_eq!(project.yaml("stackbridge.yaml")["branch"], "master");
}

#[test]
fn a_stack_that_does_not_build_is_left_out_with_the_reason() {
    let project = unconfigured();
    project.stack("old", &["apps/gone/base"], "").run("init").ok().says("`stacks/old` is left out");
    assert!(project.read("stackbridge.yaml").contains("  # old:"));
    project.run("generate").ok();
}

#[test]
fn a_stack_that_cannot_be_split_is_rendered() {
    let project = unconfigured();
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: default}\n\
               spec: {volumes: [{name: data, configMap: {name: db}}]}\n";
    project.app("apps/web/base", pod).stack(
        "dev",
        &["apps/db/base", "apps/web/base"],
        "namePrefix: x-\n",
    );
    project.run("init").ok();
    assert_eq!(environments(&project)["dev"]["source"], "rendered");
    project.run("generate").ok();
}

#[test]
fn flux_objects_keep_their_names_settings_and_order() {
    let project = Project::new();
    project.app("infrastructure/db", &config_map("db")).app("apps/staging", &config_map("web"));
    let bootstrap = flux_kustomization("flux-system", "clusters/staging", "  prune: true\n");
    project.write("clusters/staging/flux-system/gotk-sync.yaml", bootstrap);
    let rest =
        "  prune: true\n  dependsOn: [{name: infra}]\n  targetNamespace: shop\n  timeout: 9m\n";
    let objects = flux_kustomization("infra", "infrastructure/db", "  prune: false\n")
        + &flux_kustomization("apps", "apps/staging", rest);
    project.write("clusters/staging/all.yaml", objects);

    project.run("init").ok();
    project.run("generate").ok();
    // Below the folder that the bootstrap applies, so its inventory keeps both objects.
    let unit = |name| project.yaml(&format!("clusters/staging/stackbridge/units/{name}.yaml"));
    assert_eq!(unit("db")["metadata"]["name"], "infra");
    assert_eq!(unit("db")["spec"]["prune"], false);
    assert_eq!(unit("apps")["metadata"]["name"], "apps");
    let spec = &unit("apps")["spec"];
    assert_eq!(spec["dependsOn"], json!([{"name": "infra"}]));
    assert_eq!(spec["sourceRef"]["name"], "flux-system");
    assert_eq!(
        [&spec["interval"], &spec["timeout"], &spec["targetNamespace"]],
        ["1h", "9m", "shop"]
    );
}

#[test]
fn applications_keep_their_names_their_parent_and_their_waves() {
    let project = unconfigured();
    let children = application("shop-db", "apps/db/base", 0, "{}")
        + &application(
            "shop-web",
            "apps/web/base",
            5,
            "{automated: {prune: true, selfHeal: true}}",
        );
    project.write("argo/apps/all.yaml", children);
    project.write("argo/root.yaml", application("shop", "argo/apps", 0, "{}"));

    project.run("init").ok().says("they point `shop` at the new");
    project.run("generate").ok();
    let object = |name| project.yaml(&format!("stacks/argo/dev/{name}.yaml"));
    assert_eq!(object("root")["metadata"]["name"], "shop");
    let (db, web) = (object("units/db"), object("units/web"));
    assert_eq!([&db["metadata"]["name"], &db["metadata"]["namespace"]], ["shop-db", "cd"]);
    assert!(
        db["spec"]["syncPolicy"]["automated"].is_null() && db["metadata"]["finalizers"].is_null()
    );
    assert_eq!(web["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"], "1");
    assert_eq!(web["spec"]["destination"], json!({"name": "edge", "namespace": "shop"}));
    assert_eq!(web["spec"]["project"], "shop");
}

const SET: &str = "apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: shop, namespace: argocd}
spec:
  generators: [{list: {elements: [{app: db, version: v1}, {app: web, version: main}]}}]
  template:
    metadata: {name: '{{app}}'}
    spec:
      project: default
      destination: {server: 'https://kubernetes.default.svc'}
      source: {repoURL: 'https://git.example.test/acme/platform', targetRevision: '{{version}}', path: 'apps/{{app}}/base'}
";

#[test]
fn an_application_set_keeps_its_name_and_each_apps_revision() {
    let project = unconfigured();
    project.commit("Release").git(&["tag", "v1"]);
    project.write("argo/set.yaml", SET).run("init").ok();
    project.run("generate").ok();
    let set = project.yaml("stacks/argo/dev/applicationset.yaml");
    assert_eq!(set["metadata"]["name"], "shop");
    let db = &set["spec"]["generators"][0]["list"]["elements"][0];
    assert_eq!([&db["app"], &db["revision"]], ["db", "v1"]);
}

#[test]
fn an_application_set_that_makes_more_is_not_replaced() {
    let project = unconfigured();
    project.write("argo/set.yaml", SET.replace("generators: [", "generators: [{git: {}}, "));
    project.run("init").ok().says("makes Applications that cannot be taken over");
    assert_eq!(
        project.yaml("stackbridge.yaml")["environments"],
        json!({"argo": {"entry": "argo"}})
    );
}

#[test]
fn a_parent_that_applies_more_is_left_where_it_is() {
    let project = unconfigured();
    let chart = application("pg", "x", 0, "{}").replace("path: x", "chart: pg");
    let children =
        application("db", "apps/db/base", 0, "{}") + &application("web", "apps/web/base", 0, "{}");
    project.write("argo/apps/all.yaml", children + &chart);
    project.write("argo/root.yaml", application("dev", "argo/apps", 0, "{}"));
    project.run("init").ok().says("Application/cd/pg is not taken over").says("Prune=false");
    assert_eq!(environments(&project)["dev"]["rootName"], "dev-root");
}

#[test]
fn an_application_keeps_a_cluster_of_its_own() {
    let project = unconfigured();
    let elsewhere = application("web", "apps/web/base", 0, "{}")
        .replace("name: edge", "server: 'https://far.test'");
    project
        .write("argo/all.yaml", application("db", "apps/db/base", 0, "{}") + &elsewhere)
        .run("init")
        .ok();
    project.run("generate").ok();
    let destination = &project.yaml("stacks/argo/dev/units/web.yaml")["spec"]["destination"];
    assert_eq!(*destination, json!({"server": "https://far.test", "namespace": "shop"}));
}

#[test]
fn overlays_per_cluster_become_stacks() {
    let project = Project::new();
    project.app("apps/db/base", &config_map("db")).app("apps/web/base", &config_map("web"));
    for cluster in ["edge", "prod"] {
        project.write(
            &format!("apps/web/overlays/{cluster}/kustomization.yaml"),
            "resources: [../../base]",
        );
    }
    project.run("init").ok();
    let entries = json!(["../../apps/db/base", "../../apps/web/overlays/edge"]);
    assert_eq!(project.yaml("stacks/edge/kustomization.yaml")["resources"], entries);
    project.run("generate").ok().says("prod: 2 units");
}

#[test]
fn the_sample_is_this_repositorys_own_and_overwrites_nothing() {
    let project = Project::new();
    project.run("init --sample platform").ok();
    project.run("generate").ok();
    assert!(project.files() == Project::sample().files());
    project.refuses("init --sample hand-wired").says("needs an empty repository");
}
