//! Checkouts that libgit2 cannot read by itself: a split index, and a sparse checkout.

use crate::support::Project;

const DEPLOYMENT: &str = "apps/api/base/deployment.yaml";

/// Changes one file and adds another, and returns what `diff` makes of that.
fn diff_of_a_change(project: &Project) -> String {
    project.replace(DEPLOYMENT, "kind: Deployment", "kind: Deployment # edited");
    project.replace("apps/api/base/kustomization.yaml", "resources:\n", "resources:\n- new.yaml\n");
    project.write("apps/api/base/new.yaml", crate::support::config_map("new"));
    project.run("diff --base HEAD").ok().prints("/new").stdout
}

#[test]
fn a_split_or_sparse_index_gives_the_same_answers_as_a_plain_one() {
    let expected = diff_of_a_change(&Project::sample());
    for setup in [
        &["update-index", "--split-index"][..],
        &["sparse-checkout", "set", "apps/api"],
        &["sparse-checkout", "set", "--sparse-index", "apps/api"],
    ] {
        let project = Project::sample();
        project.git(setup);
        project.run("generate --check").ok();
        project.run("diff --base HEAD").ok().says("No environment changes");
        assert_eq!(diff_of_a_change(&project), expected, "{setup:?}");
    }
}

#[test]
fn a_tracked_file_is_not_taken_for_ignored_under_a_split_index() {
    let project = Project::two_apps();
    project.configure("plain", "").commit("Add the apps").write(".gitignore", "objects.yaml\n");
    project.git(&["update-index", "--split-index"]);
    project.run("generate").ok();
}

#[test]
fn a_broken_index_is_not_taken_for_an_empty_one() {
    let project = Project::two_apps();
    project.configure("argo-app-of-apps", "").commit("Add the apps").write(".git/index", "garbage");
    project.refuses("check").says("index");
}

#[test]
fn nothing_is_written_outside_a_sparse_checkout() {
    let project = Project::sample();
    project.git(&["sparse-checkout", "set", "--sparse-index", "apps"]);
    project.replace("stackbridge.yaml", "\nunits:\n", "\nunits:\n  api: {timeout: 9m}\n");
    project
        .refuses("generate")
        .says("outside the sparse checkout")
        .says("sparse-checkout add stacks/");
    project.git(&["sparse-checkout", "add", "stacks"]);
    project.run("generate").ok();
}

#[test]
fn a_plain_checkout_needs_no_git_program() {
    let expected = diff_of_a_change(&Project::sample());
    assert_eq!(diff_of_a_change(&Project::sample().with_variable("PATH", "")), expected);
}

#[test]
fn a_new_folder_or_a_staged_change_outside_a_sparse_checkout_is_refused() {
    let project = Project::sample();
    project.replace("apps/postgres/base/statefulset.yaml", "1Gi", "1Mi").commit("Shrink the claim");
    project.git(&["sparse-checkout", "set", "apps/web"]);
    project.replace(
        "stackbridge.yaml",
        "environments:\n",
        "environments:\n  qa: {stack: stacks/dev, engine: flux}\n",
    );
    project.refuses("generate qa").says("sparse-checkout add stacks/flux/qa");
    project.git(&["reset", "-q", "--soft", "HEAD~"]);
    project.refuses("diff --base HEAD").says("a change to it is staged");
}

#[test]
fn a_sparse_partial_clone_fetches_the_manifests_that_it_leaves_out() {
    let origin = Project::two_apps();
    origin.configure("flux", "repository: https://git.example.test/a/b\n").run("generate").ok();
    origin.commit("Add the apps").git(&["config", "uploadpack.allowFilter", "true"]);
    let (clone, url) = (Project::without_git(), format!("file://{}", origin.root().display()));
    clone.git(&["clone", "-q", "--filter=blob:none", "--sparse", &url, "."]);
    clone.run("generate --check --offline").exits(2).says("in a partial clone");
    clone.run("generate --check").ok();
}
