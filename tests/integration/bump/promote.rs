//! `promote`.

use super::image_entry;
use crate::support::Project;
use crate::support::forges::GitHub;
use crate::support::forges::fixtures::platform;

fn overlay(app: &str, tag: &str) -> String {
    format!("resources: [../../base]\n{}", image_entry("r.test", app, tag))
}

fn path(app: &str, environment: &str) -> String {
    format!("apps/{app}/overlays/{environment}/kustomization.yaml")
}

/// Each app with its tag in `dev` and in `prod`. With an empty tag, it uses the base.
fn with_overlays(apps: &[(&str, &str, &str)]) -> Project {
    let project = platform("r.test", &apps.iter().map(|it| it.0).collect::<Vec<_>>(), "");
    for (app, dev, prod) in apps {
        for (name, tag) in [("dev", dev), ("prod", prod)].into_iter().filter(|it| !it.1.is_empty())
        {
            project.write(&path(app, name), overlay(app, tag));
            let stack = format!("stacks/{name}/kustomization.yaml");
            project.replace(&stack, &format!("{app}/base"), &format!("{app}/overlays/{name}"));
        }
    }
    project.run("generate").ok();
    project.commit("Add overlays");
    project
}

#[test]
fn carries_the_pins_of_the_named_units_or_of_all() {
    let project = with_overlays(&[("db", "", "0.9.0"), ("web", "abc1234", "1.1.0")]);
    project.run("promote dev prod").ok().prints("abc1234");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project.run("promote dev prod web --write").ok();
    assert_eq!(project.git(&["diff", "--name-only"]), path("web", "prod"));
    assert_eq!(project.read(&path("web", "prod")), overlay("web", "abc1234"));
    project.run("promote dev prod --write").ok();
    assert_eq!(project.read(&path("db", "prod")), overlay("db", "1.0.0"));
    project.run("promote dev prod").ok().says("nothing to promote");
}

#[test]
fn says_what_it_does_not_carry() {
    let project = with_overlays(&[
        ("ahead", "1.1.0", "1.2.0"),
        ("debug", "1.2.0-debug", "1.1.0"),
        ("floating", "latest", "1.1.0"),
        ("shared", "1.1.0", ""),
    ]);
    let outcome = project.run("promote dev prod --write").ok().prints("prod is ahead");
    outcome.prints("another variant").prints("not a fixed version").prints("no pin of its own");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project.run("promote dev prod --write --allow-downgrade").ok();
    assert_eq!(project.git(&["diff", "--name-only"]), path("ahead", "prod"));
    project.run("promote dev prod ahaed").exits(2).says("did you mean `ahead`?");
    project.run("promote dev prd").exits(2).says("did you mean `prod`?");
    project.run("promote dev dev").exits(2).says("two different environments");
}

#[test]
fn an_image_that_the_source_renames_is_not_carried_from_the_base() {
    let project = with_overlays(&[("web", "1.2.0", "1.1.0")]);
    project.replace("apps/web/base/deployment.yaml", "1.0.0", "2.0.0");
    project.write(&path("web", "dev"), overlay("web", "1.2.0") + "  newName: r.test/dev/web\n");
    project.run("promote dev prod --write").ok().prints("dev does not run it, or renames it");
    assert_eq!(project.read(&path("web", "prod")), overlay("web", "1.1.0"));
}

#[test]
fn the_outermost_of_a_chain_of_overlays_is_carried() {
    let patch = "patches:\n- target: {kind: Deployment}\n  patch: |\n    - op: replace\n      \
                 path: /spec/template/spec/containers/0/image\n      value: r.test/web:1.1.0\n";
    for own in [patch.to_owned(), image_entry("r.test", "web", "1.1.0")] {
        let project = with_overlays(&[("web", "1.1.0", "1.0.5")]);
        project.write(&path("web", "nonprod"), overlay("web", "2.0.0"));
        project.write(&path("web", "dev"), format!("resources: [../nonprod]\n{own}"));
        project.run("promote dev prod --write").ok();
        assert_eq!(project.read(&path("web", "prod")), overlay("web", "1.1.0"));
    }
}

#[test]
fn nothing_is_carried_from_a_unit_that_does_not_build() {
    let project = with_overlays(&[("web", "1.2.0", "1.1.0")]);
    let patch = "patches:\n- patch: '{apiVersion: v1, kind: Service, metadata: {name: absent}}'\n";
    project.write(&path("web", "dev"), overlay("web", "1.2.0") + patch);
    project.run("promote dev prod --write").ok().prints("`web` does not build in dev");
    assert_eq!(project.read(&path("web", "prod")), overlay("web", "1.1.0"));
}

#[test]
fn says_that_a_pin_waits_for_the_revision() {
    let project = with_overlays(&[("web", "1.2.0", "1.1.0")]);
    assert!(!project.run("promote dev prod").ok().stderr.contains("not deployed"));
    project.git(&["tag", "v1.0.0"]);
    let config = |prod: &str| {
        format!(
            "version: 1\nenvironments:\n  dev: {{stack: stacks/dev, engine: plain}}\n  \
             prod: {{stack: stacks/prod, engine: flux, {prod}}}\n"
        )
    };
    project.write("stackbridge.yaml", config("units: {web: {revision: {tag: v1.0.0}}}"));
    project.run("promote dev prod").ok().says("not deployed to `web` in prod until");
    project.write("stackbridge.yaml", config("revision: {tag: v1.0.0}"));
    project.run("promote dev prod --write").says("not deployed to prod until its `revision` moves");
    assert_eq!(project.read(&path("web", "prod")), overlay("web", "1.2.0"));
}

#[test]
fn an_override_in_the_stack_is_carried_for_its_unit_only() {
    let project = with_overlays(&[("db", "", ""), ("web", "1.1.0", "")]);
    let stack = "stacks/prod/kustomization.yaml";
    project.write(stack, project.read(stack) + &image_entry("r.test", "web", "0.9.0"));
    project.run("promote dev prod db --write").ok().says("nothing to promote");
    project.run("promote dev prod web --write").ok();
    assert!(project.read(stack).ends_with("newTag: 1.1.0\n"));
    project.run("generate --check").ok();
}

#[test]
fn carries_a_revision_to_an_environment_or_to_one_unit() {
    let project = with_overlays(&[("db", "", ""), ("web", "", "")]);
    project.git(&["tag", "v1.0.0"]);
    project
        .replace("apps/web/base/deployment.yaml", "1.0.0", "1.1.0")
        .commit("Bump")
        .git(&["tag", "v1.1.0"]);
    let config = |dev: &str, prod: &str, web: &str| {
        format!(
            "version: 1\nenvironments:\n  dev: {{stack: stacks/dev, engine: plain{dev}}}\n  \
             prod:\n    stack: stacks/prod\n    engine: flux\n    revision: {{{prod}}}  # keep\n    \
             units:\n      web: {{revision: {{{web}}}}}\n"
        )
    };
    let (dev, old, new) = (", revision: {tag: v1.1.0}", "tag: v1.0.0", "tag: v1.1.0");
    project.write("stackbridge.yaml", config(dev, old, old));
    project.run("promote dev prod db --write").ok().prints("give it a `revision` of its own");
    project.run("promote dev prod web --write").ok();
    assert_eq!(project.read("stackbridge.yaml"), config(dev, old, new));
    project.run("promote dev prod --write").ok();
    assert_eq!(project.read("stackbridge.yaml"), config(dev, new, new));

    project.replace("apps/web/base/deployment.yaml", "1.1.0", "1.2.0");
    project.write("stackbridge.yaml", config("", new, new)).commit("Follow the branch");
    project.run("promote dev prod --write").ok();
    let commit = format!("commit: {}", project.git(&["rev-parse", "HEAD"]));
    assert_eq!(project.read("stackbridge.yaml"), config("", &commit, &commit));
    project.commit("Promote").run("promote dev prod").ok().says("nothing to promote");
}

#[test]
fn a_promotion_is_one_pull_request_that_is_closed_when_it_is_done_by_hand() {
    let github = GitHub::start();
    let project =
        github.host(with_overlays(&[("db", "1.2.0", "1.1.0"), ("web", "2.0.0", "1.1.0")]));
    project.run("promote dev prod --pr").ok().prints("opened");
    project.run("promote dev prod db --pr").ok().prints("opened");
    project.run("promote dev prod --pr").ok().prints("unchanged");
    let pulls = github.state().pulls.clone();
    assert_eq!(
        [&pulls[0].title, &pulls[1].title],
        ["Promote dev to prod", "Promote db from dev to prod"]
    );
    assert!(pulls[0].body.contains("| `r.test/web` | `1.1.0` | `2.0.0` |"), "{}", pulls[0].body);
    project.run("promote dev prod --write").ok();
    project.commit("Promote").git(&["push", "-q", "origin", "HEAD:main"]);
    project.run("promote dev prod --pr").ok().prints("closed");
    assert!(github.state().pulls[0].closed);
}
