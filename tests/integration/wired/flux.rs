//! What Flux applies from an entry.

use serde_json::json;

use super::{kustomization, map, source, with_source};
use crate::support::{Project, config_map};

#[test]
fn a_folder_with_no_kustomization_is_scanned() {
    let project = Project::wired(&kustomization("apps", "apps", ""));
    project.write("apps/a.yaml", config_map("a")).write("apps/deep/b.yml", config_map("b"));
    project.app("apps/listed", &config_map("c")).write("apps/listed/d.yaml", config_map("d"));
    project.write("apps/e.json", "{}").write("apps/hidden.yaml", config_map("hidden"));
    project.write(".sourceignore", "hidden.yaml\n");
    assert_eq!(project.maps(), ["default/a", "default/b", "default/c"]);
}

#[test]
fn a_kustomization_may_read_any_file_of_its_source() {
    let project = Project::wired(&kustomization("web", "apps/web", ""));
    project.write("apps/web/kustomization.yaml", "resources: [../../common.yaml]");
    assert_eq!(project.write("common.yaml", config_map("a")).maps(), ["default/a"]);
}

#[test]
fn a_parent_edits_its_children_and_they_edit_their_objects() {
    let edits =
        "targetNamespace: shop\ncommonMetadata: {labels: {team: a}}\ncomponents: [../extra]";
    let project = Project::wired(&kustomization("all", "wiring", super::SUFFIX_PATCH));
    project.write("wiring/web.yaml", kustomization("web", "apps/web", edits));
    project.app("apps/web", &config_map("web")).app("apps/extra", &config_map("extra"));
    project.replace("apps/extra/kustomization.yaml", "resources", "kind: Component\nresources");
    assert_eq!(project.maps(), ["shop/extra-x", "shop/web-x"]);
    let labels = &project.rendered("ConfigMap")["shop/web-x"]["metadata"]["labels"];
    assert_eq!(*labels, json!({"team": "a"}));
}

#[test]
fn the_bootstraps_own_edits_count() {
    let own = kustomization("flux-system", "clusters/prod", "postBuild: {substitute: {env: prod}}");
    let project = Project::wired(&(own + &kustomization("web", "apps/${env}", "")));
    assert_eq!(project.app("apps/prod", &config_map("web")).maps(), ["default/web"]);
}

#[test]
fn variables_come_from_any_unit_and_an_unknown_one_stays() {
    let from = "postBuild:\n  substitute: {b: two}\n  substituteFrom:\n  \
                - {kind: ConfigMap, name: vars}\n  - {kind: Secret, name: outside}";
    let project = Project::wired(
        &(kustomization("web", "apps/web", from) + &kustomization("vars", "apps/vars", "")),
    );
    project.app("apps/vars", &map("vars", "{a: one, b: lost}").replace("default", "flux-system"));
    project.app("apps/web", &map("web", "{x: '${a^^}-${b}', y: '${token}', z: '$${a}'}"));
    let data = |project: &Project| project.rendered("ConfigMap")["default/web"]["data"].clone();
    assert_eq!(data(&project), json!({"x": "ONE-two", "y": "${token}", "z": "${a}"}));
    assert_eq!(data(project.configure_entry("variables: {token: given}"))["y"], "given");
}

#[test]
fn a_sops_file_stays_encrypted() {
    let project = Project::wired(&kustomization("db", "apps/db", "decryption: {provider: sops}"));
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: default}\n\
                  data: {password: 'ENC[AES256_GCM,data:abc,type:str]'}\nsops: {mac: 'ENC[x]'}\n";
    project.app("apps/db", secret).on_entry("render").ok().prints("ENC[AES256_GCM");
    assert_eq!(project.findings(), [""; 0]);
    project.write("clusters/prod/all.yaml", kustomization("db", "apps/db", ""));
    assert_eq!(project.findings(), ["error undecrypted-sops"]);
}

fn with_git_source(spec: &str) -> Project {
    let web = with_source(&kustomization("web", "apps/web", ""), "GitRepository", "other");
    let project = Project::wired(&(web + &source("GitRepository", "other", spec)));
    project.app("apps/web", &config_map("released")).commit("Release").git(&["tag", "v1"]);
    project.app("apps/web", &config_map("edited"));
    project
}

#[test]
fn this_repository_is_known_by_any_form_of_its_url() {
    for url in
        ["ssh://git@git.example.test:2222/acme/platform", "https://GIT.example.test/Acme/platform/"]
    {
        let project = with_git_source(&format!("{{url: '{url}', ref: {{branch: main}}}}"));
        assert_eq!(project.maps(), ["default/edited"], "{url}");
    }
    let tagged = with_git_source(&format!("{{url: '{}', ref: {{tag: v1}}}}", super::URL));
    assert_eq!(tagged.maps(), ["default/released"]);
}

#[test]
fn another_repository_is_fetched_or_named_as_unknown() {
    let other = Project::new();
    other.app("apps/web", &config_map("theirs")).commit("Add the app");
    let url = format!("file://{}", other.root().display());
    let project =
        with_git_source(&format!("{{interval: 1h, url: '{url}', ref: {{branch: main}}}}"));
    project.run("render --entry clusters/prod").ok().prints("name: theirs");
    project.replace("clusters/prod/all.yaml", &url, "https://git.example.test/acme/other");
    project.on_entry("render").ok().says("is not read").says("`web`");
    assert_eq!(project.findings(), ["warning unknown-objects"]);
}

#[test]
fn an_oci_artifact_is_read_once_the_configuration_says_what_it_holds() {
    let web = with_source(&kustomization("web", "web", ""), "OCIRepository", "fleet");
    let oci = source("OCIRepository", "fleet", "{url: 'oci://registry.example.test/fleet'}");
    let project = Project::wired(&(web + &oci));
    project.app("apps/web", &config_map("web")).on_entry("render").ok().says("`sources`");
    project.configure_entry("sources: {'oci://registry.example.test/fleet': apps}");
    assert_eq!(project.maps(), ["default/web"]);
}

#[test]
fn an_artifact_generators_copies_are_replayed() {
    for (copy, path, expected) in [
        ("{from: '@git/apps/**', to: '@artifact/'}", "web", &["default/a", "default/b"][..]),
        ("{from: '@git/apps/web', to: '@artifact/x/'}", "x/web", &["default/a", "default/b"]),
        ("{from: '@git/apps/web/a.yaml', to: '@artifact/x/z.yaml'}", "x", &["default/a"]),
        ("{from: '@git/apps/*/b.yaml', to: '@artifact/'}", "apps/web", &["default/b"]),
        ("{from: '@git/apps/**', to: '@artifact/', exclude: [a.yaml]}", "web", &["default/b"]),
    ] {
        let generator = format!(
            "---\napiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\n\
             metadata: {{name: parts, namespace: flux-system}}\n\
             spec:\n  sources: [{{alias: git, kind: GitRepository, name: flux-system}}]\n  \
             artifacts: [{{name: part, copy: [{copy}]}}]\n"
        );
        let web = with_source(&kustomization("web", path, ""), "ExternalArtifact", "part");
        let project = Project::wired(&(web + &generator));
        project.write("apps/web/a.yaml", config_map("a")).write("apps/web/b.yaml", config_map("b"));
        assert_eq!(project.maps(), expected, "{copy}");
    }
}

#[test]
fn a_resource_set_is_rendered_for_the_inputs_in_git() {
    let template = kustomization("<< inputs.app >>", "apps/<< inputs.app >>", "");
    let template: String = template.lines().map(|line| format!("    {line}\n")).collect();
    let set = format!(
        "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\n\
         metadata: {{name: apps, namespace: flux-system}}\n\
         spec:\n  inputs: [{{app: db}}, {{app: web}}]\n  resourcesTemplate: |\n{template}"
    );
    let project = Project::wired(&set);
    project.app("apps/db", &config_map("db")).app("apps/web", &config_map("web"));
    assert_eq!(project.maps(), ["default/db", "default/web"]);
    project.replace("clusters/prod/all.yaml", "inputs:", "inputsFrom: [{name: pulls}]\n  inputs:");
    project.on_entry("render").ok().says("inputs that are not in git");
}

#[test]
fn a_unit_that_does_not_build_is_an_error_after_the_rest() {
    let both = kustomization("db", "apps/db", "") + &kustomization("web", "apps/web", "");
    let project = Project::wired(&both);
    project.app("apps/web", &config_map("web"));
    project.write("apps/db/kustomization.yaml", "resources: [gone.yaml]\n");
    let outcome = project.on_entry("render").exits(2).prints("kind: ConfigMap");
    outcome.says("apps/db/kustomization.yaml:1").says("`db` is left out");
    project.on_entry("render --unit web").ok().prints("kind: ConfigMap");
    project.on_entry("render --unit wed").exits(2).says("`web`");
}

#[test]
fn a_loop_is_refused() {
    let project = Project::wired(&kustomization("again", "loop", ""));
    let longer = "postBuild: {substitute: {n: '${n:=a}a'}}";
    project.write("loop/again.yaml", kustomization("'x${n:=a}'", "loop", longer));
    project.on_entry("check").exits(2).says("deploys itself under new names, more than 3 times");
}

#[test]
fn deployers_inside_a_generated_environment_are_followed() {
    let project = Project::two_apps();
    let ledger = kustomization("ledger", "teams/ledger", "");
    project.app("apps/db/base", &with_source(&ledger, "GitRepository", "dev"));
    project.app("teams/ledger", &config_map("books"));
    project.run("render dev").ok().prints("name: books");
    project.run("generate").ok().says("2 units");
}
