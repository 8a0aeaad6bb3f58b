//! What Argo CD applies from an entry. The expansion of ApplicationSets has unit tests.

use super::{URL, application, kustomization, map, set_of_folders};
use crate::support::{Project, config_map};

#[test]
fn an_app_of_apps_is_followed_to_any_depth_and_into_flux() {
    let project = Project::wired(&application("root", "level1", ""));
    project.app("level1", &application("middle", "level2", ""));
    project.write("level2/set.yaml", set_of_folders());
    project.app("apps/db", &config_map("db")).app("apps/flux", &kustomization("web", "web", ""));
    assert_eq!(project.app("web", &config_map("web")).maps(), ["default/db", "default/web"]);
    let applications = project.rendered("Application");
    assert_eq!(applications["argocd/db"]["spec"]["source"]["path"], "apps/db");
}

#[test]
fn a_directory_is_read_by_its_settings() {
    for (settings, expected) in [
        ("", "a b"),
        ("directory: {recurse: true}", "a b c"),
        ("directory: {recurse: true, exclude: '{a,deep/*}.yaml'}", "b"),
        ("directory: {recurse: true, include: '*.yaml'}", "a c"),
    ] {
        let project = Project::wired(&application("web", "web", settings));
        let json = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}"#;
        project.write("web/a.yaml", config_map("a")).write("web/b.json", json);
        project.write("web/deep/c.yaml", config_map("c")).write("web/values.yaml", "size: 1\n");
        project.write("web/d.yaml", format!("# +argocd:skip-file-rendering\n{}", config_map("d")));
        assert_eq!(project.maps().join(" ").replace("default/", ""), expected, "{settings}");
    }
}

#[test]
fn overrides_come_from_the_application_and_then_from_its_files() {
    let project = Project::wired(&application("web", "web", "kustomize: {namePrefix: a-}"));
    assert_eq!(project.app("web", &config_map("web")).maps(), ["default/a-web"]);
    project.write("web/.argocd-source.yaml", "kustomize: {namePrefix: b-, nameSuffix: -b}");
    assert_eq!(project.maps(), ["default/b-web-b"]);
    project.write("web/.argocd-source-web.yaml", "kustomize: {nameSuffix: -c}");
    assert_eq!(project.maps(), ["default/b-web-c"]);
}

#[test]
fn several_sources_add_up_and_a_chart_is_named_as_unknown() {
    let sources = format!(
        "  sources:\n  - {{repoURL: '{URL}', path: a}}\n  - {{repoURL: '{URL}', ref: values}}\n  \
         - {{repoURL: '{URL}', path: b}}\n  - {{repoURL: 'https://charts.test', chart: db}}\n"
    );
    let project = Project::wired(&(application("web", "unused", "") + &sources));
    project.app("a", &config_map("a")).app("b", &config_map("b"));
    assert_eq!(project.maps(), ["default/a", "default/b"]);
    project
        .on_entry("check")
        .ok()
        .prints("the objects of 1 Helm release are not known")
        .prints("`web`");
}

#[test]
fn a_plugin_is_named_once_with_the_key_that_would_read_it() {
    let plugin = "plugin: {name: build}";
    let project = Project::wired(&(application("a", "a", plugin) + &application("b", "b", plugin)));
    project.app("a", &config_map("a")).app("b", &config_map("b"));
    assert_eq!(project.findings(), ["warning unknown-objects"]);
    project.on_entry("render").ok().says("plugins: {build: kustomize}").says("`a`, `b`");
    project.configure_entry("plugins: {build: kustomize}");
    assert_eq!(project.maps(), ["default/a", "default/b"]);
}

#[test]
fn one_object_on_two_clusters_has_one_owner_on_each() {
    let set = set_of_folders();
    let (start, rest) = set.split_once("  generators:").unwrap();
    let template = rest.split_once('\n').unwrap().1.replace("{{path}}", "web");
    let template = template.replace("path.basename", "name");
    let template = template.replace("https://kubernetes.default.svc", "{{server}}");
    let selector = "{selector: {matchLabels: {tier: prod}}}";
    let project =
        Project::wired(&format!("{start}  generators: [clusters: {selector}]\n{template}"));
    project.app("web", &map("web", "{}")).on_entry("check").ok().prints("`clusters`");

    let cluster =
        |name| format!("{{name: {name}, server: 'https://{name}.test', labels: {{tier: prod}}}}");
    project.configure_entry(&format!("clusters: [{}, {}]", cluster("eu"), cluster("us")));
    assert_eq!(project.findings(), [""; 0]);
    let units = &project.on_entry("list --format json").ok().json()["units"];
    let clusters = units.as_array().unwrap().iter().filter_map(|unit| unit["cluster"].as_str());
    assert_eq!(clusters.collect::<Vec<_>>(), ["https://eu.test", "https://us.test"]);
}

#[test]
fn a_generator_that_needs_a_server_is_named() {
    let set =
        set_of_folders().replace("generators: [", "generators: [{scmProvider: {github: {}}}, ");
    let project = Project::wired(&set);
    project.app("apps/db", &config_map("db"));
    project.on_entry("render").ok().prints("kind: ConfigMap").says("scmProvider");
}

#[test]
fn an_entry_may_be_one_file() {
    let project = Project::new();
    project.write("root.yaml", application("web", "web", "")).app("web", &config_map("web"));
    project.run("render --entry root.yaml").ok().prints("kind: ConfigMap");
    project.run("render --entry gone.yaml").exits(2).says("does not exist");
}

#[test]
fn sources_that_lend_files_or_repeat_an_object_and_empty_lists_add_nothing() {
    let sources = format!(
        "  sources:\n  - {{repoURL: '{URL}', path: '', ref: values}}\n  \
         - {{repoURL: '{URL}', path: a}}\n  - {{repoURL: '{URL}', path: b}}\n"
    );
    let project = Project::wired(&(application("web", "unused", "") + &sources));
    project.write("top.yaml", config_map("top")).app("a", &map("web", "{from: first}"));
    project.write("b/web.yaml", map("web", "{from: second}"));
    project
        .write("b/none.yaml", "apiVersion: v1\nkind: ConfigMapList\nmetadata: {}\nitems: null\n");
    let objects = project.on_entry("render --unit web").ok().prints("from: second").stdout;
    assert_eq!(objects.matches("kind:").count(), 1, "{objects}");
}

#[test]
fn a_root_alone_applies_the_children_in_a_folder_beside_it() {
    let project = Project::wired(&application("root", "clusters/prod/apps", ""));
    project.write("clusters/prod/apps/web.yaml", application("web", "web", ""));
    assert_eq!(project.app("web", &config_map("web")).findings(), [""; 0]);
}
