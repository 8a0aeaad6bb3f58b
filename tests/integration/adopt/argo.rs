//! Hand-written Applications and ApplicationSets.

use serde_json::json;

use super::homeless;
use crate::support::{Project, config_map};
use crate::wired::{URL, application, set_of_folders};

pub fn with_apps(objects: &str) -> Project {
    let project = Project::wired(objects);
    project.app("apps/db", &config_map("db")).app("apps/web", &homeless("web", "{k: v}"));
    project
}

#[test]
fn applications_stay_among_the_files_of_their_directory() {
    let marks = "namespace: argocd, finalizers: [resources-finalizer.argocd.argoproj.io], \
                 annotations: {argocd.argoproj.io/sync-wave: '5'}}";
    let web = application("web", "apps/web", "kustomize: {images: ['a=b:2'], namePrefix: x-}")
        .replacen("namespace: argocd}", marks, 1)
        .replace("namespace: default", "namespace: shop");
    let project = with_apps(&(application("db", "apps/db", "") + &web));
    project.with_entry("").adopts("adopt prod");
    assert_eq!(
        project.settings()["units"]["web"],
        json!({
            "wave": 5, "defaultNamespace": "shop", "images": [{"name": "a", "newName": "b", "newTag": "2"}],
            "onRemoval": "delete", "set": {"Application": {"spec": {"source": {"kustomize": {"namePrefix": "x-"}}}}},
        })
    );
    let web = project.yaml("clusters/prod/web.generated.yaml");
    assert_eq!(web["metadata"]["annotations"], json!({"argocd.argoproj.io/sync-wave": "5"}));
    assert_eq!(web["spec"]["syncPolicy"], json!({"automated": {"prune": true}}));
    assert!(!project.has("clusters/prod/kustomization.yaml"));
}

#[test]
fn a_set_keeps_its_name_and_makes_the_same_applications() {
    let project = with_apps(&set_of_folders());
    project.with_entry("").refuses("adopt prod --only web").says("also generates `db`");
    project.adopts("adopt prod").says("will list what the generators find today");
    let set = project.yaml("clusters/prod/all.applicationset.yaml");
    assert_eq!(set["metadata"]["name"], "all");
    assert_eq!(
        set["spec"]["template"]["metadata"]["finalizers"],
        json!(["resources-finalizer.argocd.argoproj.io"])
    );
    assert!(set["spec"]["strategy"].is_null() && project.settings()["units"].is_null());
}

#[test]
fn a_set_is_not_adopted_without_one_of_its_applications() {
    let project = with_apps(&set_of_folders());
    project.write("apps/web/.argocd-source.yaml", "kustomize: {namePrefix: x-}").with_entry("");
    project.refuses("adopt prod").says(".argocd-source.yaml").says("also generates `web`");
}

#[test]
fn a_generator_that_would_find_the_new_folders_blocks_it() {
    let project = with_apps(
        &set_of_folders().replace("{path: 'apps/*'}", "{path: 'apps/*'}, {path: 'stacks/*'}"),
    );
    project.with_entry("").refuses("adopt prod").says("while the commit reaches the cluster");
}

#[test]
fn several_parents_each_list_their_share() {
    let project = with_apps(
        &(application("one", "one", "") + &application("two", "two", ""))
            .replace("namespace: default", "namespace: argocd"),
    );
    project.app("one", &application("db", "apps/db", ""));
    project
        .write("two/set.yaml", set_of_folders().replace("apps/*", "apps/web"))
        .write("two/map.yaml", config_map("own"));
    project.with_entry("").adopts("adopt prod");
    assert_eq!(project.yaml("one/kustomization.yaml")["resources"], json!(["../stacks/argo/prod"]));
    assert_eq!(
        project.yaml("two/kustomization.yaml")["resources"],
        json!(["map.yaml", "../stacks/argo/prod/parents/two"])
    );
    assert_eq!(project.settings()["units"]["db"]["applicationSet"], false);
}

/// One set over two clusters, with this path and these further fields of its source.
pub fn fleet(path: &str, source: &str) -> Project {
    let project = with_apps(&format!(
        "apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {{name: fleet, namespace: argocd}}
spec:
  generators: [{{clusters: {{selector: {{matchLabels: {{tier: prod}}}}}}}}]
  template:
    metadata: {{name: 'web-{{{{name}}}}'}}
    spec:
      project: default
      syncPolicy: {{automated: {{prune: true}}}}
      destination: {{server: '{{{{server}}}}', namespace: shop}}
      source: {{repoURL: '{URL}', path: '{path}', {source}}}
"
    ));
    let mut clusters = "    clusters:\n".to_owned();
    for name in ["eu", "us"] {
        project.write(&format!("sites/{name}/kustomization.yaml"), "resources: [../../apps/web]");
        clusters += &format!(
            "    - {{name: {name}, server: 'https://{name}.test', labels: {{tier: prod}}}}\n"
        );
    }
    project.with_entry(&clusters);
    project
}

#[test]
fn a_fleet_has_a_path_or_values_for_each_cluster() {
    let patch = "kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: \
        /data/site, value: {{name}}}'}]}";
    for (path, source) in [("sites/{{name}}", ""), ("apps/web", patch)] {
        let project = fleet(path, source);
        let before = project.run("render prod").ok().stdout;
        project.run("adopt prod").ok().says("on 3 clusters");
        assert_eq!(project.settings()["units"]["web-us"]["cluster"], "us");
        let after = project.commit("Adopt").run("render prod").ok().stdout;
        for text in ["kind: ConfigMap", "site: eu", "site: us"] {
            let [was, is] =
                [&before, &after].map(|it| it.lines().filter(|line| line.trim() == text).count());
            assert_eq!(was.min(2), is, "{text}");
        }
        project.run("generate --check").ok();
    }
}

#[test]
fn a_fleet_whose_clusters_are_not_known_is_not_adopted() {
    let project = fleet("apps/web", "");
    project.with_entry("").refuses("adopt prod").says("clusters that are not in git");
}
