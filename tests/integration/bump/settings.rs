//! Which files are searched, and the rules.

use super::{image_entry, pins, with_kustomization};
use crate::support::Project;
use crate::support::forges::Registry;
use crate::support::forges::fixtures::{CONFIG, platform};

fn files(project: &Project) -> Vec<String> {
    pins(&project.run("bump --offline --format json").ok(), &["/file"])
}

#[test]
fn without_environments_all_is_searched_but_vendored_and_ignored_files() {
    let project = with_kustomization(&image_entry("r.test", "a", "1.0.0"));
    project.write("app/upstream/pod.yaml", "image: r.test/b:1.0.0");
    project.write(".gitignore", "/build\n").write("build/pod.yaml", "image: r.test/c:1.0.0");
    assert_eq!(files(&project), ["a app/kustomization.yaml"]);
    project.write(
        "stackbridge.yaml",
        "version: 1\nbump: {include: ['*/upstream/*'], exclude: [app/k*]}",
    );
    assert_eq!(files(&project), ["b app/upstream/pod.yaml"]);
}

#[test]
fn with_environments_only_what_they_reach_is_searched() {
    let project = platform("r.test", &["db", "web"], "");
    project.write("apps/unused/base/kustomization.yaml", image_entry("r.test", "unused", "1.0.0"));
    project.replace("stacks/dev/kustomization.yaml", "- ../../apps/db/base\n", "");
    assert_eq!(
        files(&project),
        ["db apps/db/base/deployment.yaml", "web apps/web/base/deployment.yaml"]
    );
    project.write("stackbridge.yaml", format!("{CONFIG}bump: {{environments: [dev]}}"));
    assert_eq!(files(&project), ["web apps/web/base/deployment.yaml"]);
    project.write("stackbridge.yaml", format!("{CONFIG}bump: {{environments: [deb]}}"));
    project.run("bump --offline").exits(2).says("did you mean `dev`?");
}

#[test]
fn rules_hold_versions_back_and_a_rule_that_fits_nothing_is_reported() {
    let all = "1.0.0 1.1.0 1.2.0 2.0.0";
    let registry = Registry::start(&[("db", all), ("web", all)]);
    let rules = "bump:\n  rules:\n  - {name: '*', range: '<1.2'}\n  - {name: web, range: '>=1'}\n  \
                 - {name: old, ignore: true}\n  - {name: job, environments: [dev]}\n  - {name: typo, ignore: true}\n";
    let project = platform(&registry.host(), &["db", "job", "old", "web"], rules);
    project.replace("stacks/dev/kustomization.yaml", "- ../../apps/job/base\n", "");
    let report = project.run("bump --format json").ok().says("`typo` fits no dependency");
    let expected = [
        "db 1.1.0 - 2.0.0 is outside the range",
        "job - - a rule keeps it to dev",
        "old - - ignored by a rule",
        "web 1.2.0 2.0.0 -",
    ];
    assert_eq!(pins(&report, &["/next/version", "/major/version", "/note"]), expected);
}

#[test]
fn a_broken_kustomization_is_an_error_and_the_rest_is_listed() {
    let project = with_kustomization("images:\n- name: a\n newTag: [\n");
    project.write("pod.yaml", "image: r.test/web:1.0.0");
    project.run("bump --offline").exits(2).says("app/kustomization.yaml:3").prints("r.test/web");
}
