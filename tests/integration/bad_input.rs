//! Each mistake gets its file, line, cause and fix, exit code 2, and no file touched.

use crate::support::Project;

#[track_caller]
fn refused(project: &Project, place: &str, cause: &str, fix: &str) {
    let said = project.refuses("generate").says(place).says(cause).says(fix).stderr;
    assert!(said.lines().all(|line| line.len() < 200), "{said}");
}

#[test]
fn a_missing_path() {
    let project = Project::two_apps();
    project.stack("dev", &["apps/db/base", "apps/wbe/base"], "");
    for rest in ["", "namePrefix: x-\n"] {
        project.stack("dev", &["apps/db/base", "apps/wbe/base"], rest);
        refused(&project, "stacks/dev/kustomization.yaml:3", "apps/wbe", "did you mean `web`?");
    }
    project.replace("stackbridge.yaml", "stacks/dev", "stacks/deb");
    refused(&project, "stackbridge.yaml:4", "`stacks/deb` does not exist", "did you mean `dev`?");
}

#[test]
fn a_bad_stack_option_is_not_blamed_on_the_configuration() {
    let project = Project::two_apps();
    project.write("apps/none/kustomization.yaml", "resources: []\n");
    project.write("stacks/empty/kustomization.yaml", "resources: []\n");
    project.write("stacks/hollow/kustomization.yaml", "resources: [../../apps/none]\n");
    for (stack, cause) in [
        ("stacks/deb", "does not exist"),
        ("stack/dev", "does not exist"),
        ("stacks/empty", "holds no objects"),
        ("stacks/hollow", "holds no objects"),
    ] {
        let said = project.refuses(&format!("graph --stack {stack}")).says(cause).stderr;
        assert!(!said.contains("stackbridge.yaml"), "{said}");
    }
}

#[test]
fn a_generated_file_that_is_not_text_is_stale_and_not_shown() {
    let project = Project::two_apps();
    project.run("generate").exits(0);
    let mut files = project.commit("Generate").files().into_iter();
    let (path, content) = files.find(|(path, _)| path.starts_with("stacks/flux/")).unwrap();
    project.write(&path, [&content[..], b"# caf\xe9\n"].concat());
    project.run("generate --check").exits(1).prints("(not shown: it is not UTF-8 text)");
}

#[test]
fn a_typo_in_the_configuration() {
    let project = Project::two_apps();
    for (engine, rest, line, cause, fix) in [
        ("flux", "    flux: {intervall: 1m}\n", 6, "unknown key `intervall`", "`interval`"),
        ("fluxx", "", 5, "unknown value `fluxx`", "did you mean `flux`?"),
        ("flux", "    flux:\n      interval: 1d\n", 7, "`1d` is not a duration", "fix:"),
        ("flux", "units:\n  wbe: {prune: false}\n", 7, "no unit `wbe`", "did you mean `web`?"),
        ("flux", "units:\n  db:\n    dependsOn: [wbe]\n", 8, "no unit `wbe`", "`web`"),
        ("flux", "units:\n  all: {paths: [aps]}\n", 7, "no unit `all`", "correct its `paths`"),
        ("flux", "check: {ignore: [moving-ref]}\n", 6, "expected keys with values", "fix:"),
        ("flux", "    rootName: My_Root\n", 6, "not a valid name", "lower-case"),
        ("flux", "    flux: {output: ../out}\n", 6, "outside the repository", "relative path"),
        ("flux", "    flux: {output: stacks}\n", 6, "holds the stack", "folder of its own"),
    ] {
        refused(project.configure(engine, rest), &format!("stackbridge.yaml:{line}"), cause, fix);
    }
    project.configure("flux", "").refuses("generate prod").says("no environment `prod`");
}

#[test]
fn a_file_of_a_later_release() {
    let project = Project::two_apps();
    project.write("stackbridge.lock", "version: 2\nfuture: true\n");
    refused(&project, "stackbridge.lock:1", "format version 2", "upgrade stackbridge");
}

#[test]
fn credentials_in_the_configuration() {
    let project = Project::two_apps();
    project.configure("flux", "repository: https://bot:hunter2@git.example.test/a/b\n");
    assert!(!project.refuses("generate").says("holds credentials").stderr.contains("hunter2"));
}

#[test]
fn broken_yaml() {
    let project = Project::two_apps();
    project.app("apps/web/base", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: [web\n");
    refused(&project, "apps/web/base/objects.yaml:", "error:", "fix:");
}

#[test]
fn a_stack_file_that_is_not_text() {
    let project = Project::two_apps();
    let latin_1 = b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {a: caf\xe9}\n";
    project.write("stacks/dev/own.yaml", latin_1);
    for settings in ["- own.yaml\n", "patches: [{path: own.yaml}]\n", "transformers: [own.yaml]\n"]
    {
        project.stack("dev", &["apps/web/base"], settings);
        refused(&project, "stacks/dev/own.yaml:4", "is not UTF-8 text", "save the file as UTF-8");
    }
    let generator = "configMapGenerator: [{name: own, files: [own.yaml]}]\n";
    project.stack("dev", &["apps/web/base"], generator).run("generate").ok();
    let files = project.files();
    assert_eq!(files["stacks/units/dev/own/own.yaml"], latin_1);
}

#[test]
fn a_kustomization_that_includes_itself() {
    let project = Project::two_apps();
    project.stack("dev", &["stacks/other"], "").stack("other", &["stacks/dev"], "");
    refused(&project, "stacks/other/kustomization.yaml:2", "includes itself", "remove");
    project.stack("dev", &["apps/web/base"], "");
    project.write("apps/web/base/kustomization.yaml", "resources:\n- ../base\n");
    refused(&project, "apps/web/base/kustomization.yaml:2", "list each other", "fix:");
}

#[test]
fn an_empty_stack() {
    let project = Project::two_apps();
    project.run("generate").ok();
    project.write("stacks/dev/kustomization.yaml", "resources: []\n");
    refused(&project, "stackbridge.yaml:4", "holds no objects", "list at least one app");
    project.app("apps/web/base", "# nothing yet\n").stack("dev", &["apps/web/base"], "");
    refused(&project, "stackbridge.yaml:4", "holds no objects", "list at least one app");
}

#[test]
fn no_git_remote() {
    let project = Project::two_apps();
    project.git(&["remote", "remove", "origin"]);
    refused(&project, "stackbridge.yaml:3", "URL is not known", "set `repository:`");
    project.configure("plain", "").run("generate").ok();
}

#[test]
fn no_kustomize_program() {
    let project = Project::two_apps().with_variable("PATH", "");
    project.refuses("generate --renderer kustomize").says("kustomize").says("fix:");
    project.run("generate").ok();
}

#[test]
#[cfg(unix)]
fn a_kustomization_that_is_a_link_out_of_its_folder() {
    let project = Project::two_apps();
    let file = project.root().join("apps/web/base/kustomization.yaml");
    std::fs::rename(&file, project.root().join("apps/common.yaml")).unwrap();
    std::os::unix::fs::symlink("../../common.yaml", file).unwrap();
    project.configure("argo-app-of-apps", "");
    refused(&project, "apps/web/base/kustomization.yaml:1", "is outside `apps/web/base`", "move");
}

#[test]
fn a_misspelt_entry() {
    Project::two_apps().refuses("graph --entry stack/dev").says("did you mean `stacks`?");
}
