//! `diff` in a GitHub Actions job, and the steps of `action.yml`.

use super::{REDIS, with_new_redis};
use crate::support::Project;
use crate::support::forges::GitHub;

fn in_job(project: Project) -> Project {
    project
        .with_variable("GITHUB_REF", "refs/pull/7/merge")
        .with_variable("GITHUB_STEP_SUMMARY", ".git/summary")
        .with_variable("GITHUB_OUTPUT", ".git/output")
}

#[test]
fn the_github_format_annotates_summarises_and_sets_outputs() {
    let project = in_job(with_new_redis());
    project.replace("apps/postgres/base/statefulset.yaml", "1Gi", "2Gi");
    let log = project.run("diff --format github").ok().prints("::stop-commands::").stdout;
    let annotations: Vec<_> = log.lines().filter(|line| line.starts_with("::warning ")).collect();
    let start = "::warning title=immutable-field in dev%2C staging,file=apps/postgres/base/statefulset.yaml,";
    assert!(annotations.len() == 1 && annotations[0].starts_with(start), "{log}");
    assert!(project.read(".git/summary").contains("Dangers"));
    let output = project.read(".git/output");
    assert!(
        output.starts_with("changed=true\nmatrix={\"include\":[{\"environment\":\"dev\""),
        "{output}"
    );
}

#[test]
fn one_comment_is_kept_up_to_date() {
    let github = GitHub::start();
    let project = in_job(github.job(with_new_redis()));
    let bodies = || github.state().comments.iter().map(|it| it.body.clone()).collect::<Vec<_>>();
    project.run("diff --comment").ok();
    project.run("diff --comment").ok();
    assert_eq!(github.state().writes.len(), 1);
    assert_eq!(github.state().comments[0].pull_request, 7);
    assert!(bodies()[0].contains("redis:7.4.2"));

    project.replace(REDIS, "7.4.2", "7.4.1").run("diff --comment").ok();
    assert!(matches!(&bodies()[..], [only] if only.contains("No environment changes")));
    // The jobs of a matrix must not overwrite each other.
    project.replace(REDIS, "7.4.1", "7.4.3").run("diff prod --comment").ok();
    assert_eq!(bodies().len(), 2);
}

#[test]
fn a_read_only_token_falls_back_to_the_summary() {
    for format in ["text", "github"] {
        let github = GitHub::start();
        github.state().read_only = true;
        let project = in_job(github.job(with_new_redis()));
        project.run(&format!("diff --comment --format {format}")).ok().says("pull-requests: write");
        assert_eq!(project.read(".git/summary").matches("redis:7.4.2").count(), 1);
    }
}

#[test]
fn outside_a_pull_request_the_number_must_be_given() {
    let github = GitHub::start();
    let project = github.job(with_new_redis());
    project.run("diff --comment").exits(2).says("--pull-request");
    project.run("diff --comment --pull-request 3").ok();
    assert_eq!(github.state().comments[0].pull_request, 3);
}
