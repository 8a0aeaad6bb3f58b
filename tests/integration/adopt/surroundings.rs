//! What lies around the deployers: their parents, their branch, git's rules, links and comments.

use serde_json::json;

use super::{argo, flux};
use crate::support::{Project, config_map};
use crate::wired::{URL, application, kustomization, set_of_folders};

#[test]
fn a_parents_patch_that_would_undo_the_disarming_blocks_the_switch() {
    let project = argo::with_apps("");
    let patch =
        "- {op: add, path: /metadata/finalizers, value: [resources-finalizer.argocd.argoproj.io]}";
    let patches = format!("patches: [{{target: {{kind: Application}}, patch: '{patch}'}}]\n");
    project.write("clusters/prod/all.yaml", application("db", "apps/db", ""));
    project.write("clusters/prod/kustomization.yaml", format!("resources: [all.yaml]\n{patches}"));
    project.with_entry("").refuses("switch prod --to flux").says("would undo the disarming of");
    project.adopts("adopt prod").says("still override the generated objects");
    project.replace("clusters/prod/kustomization.yaml", &patches, "").commit("Drop the patch");
    project.run("switch prod --to flux").ok();
}

#[test]
fn a_switch_keeps_the_branch() {
    let project = flux::two_apps("");
    let source = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
         metadata: {{name: flux-system, namespace: flux-system}}\n\
         spec: {{url: '{URL}', ref: {{branch: live}}}}\n"
    );
    project.write("clusters/prod/source.yaml", source).with_entry("");
    project.refuses("switch prod --to argo-app-of-apps").says("set `branch: live`");
    project.with_entry("branch: live\n").switches_to("argo-app-of-apps");
    let web = project.yaml("stacks/argo/prod/units/web.yaml");
    assert_eq!(web["spec"]["source"]["targetRevision"], "live");
}

#[test]
fn files_that_git_ignores_are_neither_written_nor_listed() {
    let project = argo::with_apps(&application("db", "apps/db", ""));
    project.write(".gitignore", "*.generated.*\n").with_entry("");
    project.refuses("adopt prod").says("git ignores `clusters/prod/db.generated.yaml`");

    let project = Project::wired(&kustomization("web", "web", ""));
    project.write("web/a.yaml", config_map("a")).write(".gitignore", "*.dec.yaml\n").with_entry("");
    project.write("web/b.dec.yaml", config_map("b"));
    project.refuses("adopt prod").says("git ignores `web/b.dec.yaml`");
}

#[test]
fn a_deployer_that_another_tool_reads_stays() {
    let marked = "images:\n- name: a\n  newTag: '1' # {\"$imagepolicy\": \"flux-system:a:tag\"}";
    let project = flux::two_apps(marked);
    project.with_entry("").adopts("adopt prod").says("image automation edits it");

    let project = flux::two_apps("postBuild: {substitute: {a: 'ENC[AES256_GCM,data:aa]'}}");
    let sealed =
        project.read("clusters/prod/all.yaml") + "sops: {mac: 'ENC[AES256_GCM,data:aa]'}\n";
    project.write("clusters/prod/all.yaml", sealed).with_entry("");
    project.refuses("adopt prod --only web").says("encrypted with SOPS");
}

#[test]
fn comments_that_go_are_mentioned() {
    let project = flux::two_apps("wait: true # The next app needs it.");
    project.with_entry("").adopts("adopt prod").says("comments are deleted with the objects of");
}

#[test]
#[cfg(unix)]
fn a_file_that_another_cluster_links_to_stays() {
    let project = argo::with_apps(&application("db", "apps/db", ""));
    std::fs::create_dir(project.root().join("clusters/test")).unwrap();
    let link = project.root().join("clusters/test/all.yaml");
    std::os::unix::fs::symlink("../prod/all.yaml", link).unwrap();
    project.with_entry("  test:\n    entry: clusters/test\n");
    project.refuses("adopt prod").says("reads `clusters/prod/all.yaml` too");
}

#[test]
fn one_root_may_read_the_folders_of_two_environments() {
    let project = argo::with_apps(&application("db", "apps/db", ""));
    project.write("clusters/test/all.yaml", application("web", "apps/web", ""));
    project.write(
        "bootstrap/root.yaml",
        application("root", "clusters", "directory: {recurse: true}"),
    );
    project.with_entry("  test:\n    entry: clusters/test\n").adopts("adopt prod");
    assert!(project.has("clusters/prod/db.generated.yaml"));
}

#[test]
fn marks_that_only_flux_reads_block_or_warn() {
    let marked = |mark: &str| {
        let project = flux::two_apps("");
        let annotations = format!("  annotations: {{kustomize.toolkit.fluxcd.io/{mark}}}\n");
        project.app("apps/web", &(config_map("web") + &annotations)).with_entry("");
        project
    };
    let line = "switch prod --to argo-app-of-apps";
    marked("ssa: IfNotPresent").refuses(line).says("has a mark against updates");
    marked("prune: disabled").run(line).ok().says("the marks with which `flux` keeps objects");
}

#[test]
fn a_file_that_flux_would_not_get_blocks_the_switch() {
    let project = argo::with_apps(&application("db", "apps/db", ""));
    project.write(".sourceignore", "/apps/db/\n").with_entry("");
    project.refuses("switch prod --to flux").says("Flux leaves `apps/db/kustomization.yaml` out");
}

#[test]
fn a_disarmed_set_updates_its_applications() {
    let held = "  syncPolicy: {applicationsSync: create-only}\n  \
                ignoreApplicationDifferences: [{jsonPointers: [/spec/syncPolicy]}]\n";
    let project = argo::with_apps(&(set_of_folders() + held));
    project.with_entry("").adopts("adopt prod");
    project.run("switch prod --to flux").ok();
    let spec = project.yaml("clusters/prod/all.applicationset.yaml")["spec"].take();
    assert_eq!(spec["syncPolicy"]["applicationsSync"], "create-update");
    assert_eq!(spec["ignoreApplicationDifferences"], json!(null));
}
