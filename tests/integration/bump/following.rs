//! Commits and digests that follow a name, and images that run under another.

use super::{KUSTOMIZATION, image_entry, pins, with_kustomization};
use crate::support::Project;
use crate::support::forges::Registry;
use crate::support::forges::fixtures::{UPSTREAM, platform, upstream};

#[test]
fn a_commit_follows_the_branch_or_the_tag_that_is_named() {
    let project = with_kustomization("");
    let upstream = upstream(&project);
    upstream.commit("Third").git(&["tag", "-a", "-m", "Annotated", "v1.2.0"]);
    upstream.commit("Fourth");
    let [old, tagged, tip] =
        ["v1.0.0", "v1.2.0^{}", "main"].map(|it| upstream.git(&["rev-parse", it]));
    let file = |commit: &str, comment: &str| {
        format!("resources:\n- {UPSTREAM}//apps/queue/base?ref={commit}{comment}\n")
    };
    for (comment, rule, commit, new_comment) in [
        ("", "", &old, ""),
        (" # pinned", "", &old, " # pinned"),
        (" # main", "", &tip, " # main"),
        (" # why: branch=main", "", &tip, " # why: branch=main"),
        (" # v1.0.0", "", &tagged, " # v1.2.0"),
        ("", ", follow: main", &tip, ""),
        ("", ", follow: v1.0.0", &old, ""),
    ] {
        project.write("stackbridge.yaml", format!("bump: {{rules: [{{name: tools{rule}}}]}}"));
        project.write(KUSTOMIZATION, file(&old, comment)).run("bump --write").ok();
        assert_eq!(project.read(KUSTOMIZATION), file(commit, new_comment), "{comment}{rule}");
    }
}

#[test]
fn a_tag_that_holds_a_commit_moves_once_its_image_is_there() {
    let (project, registry) = (with_kustomization(""), Registry::start(&[("web", "other")]));
    let upstream = upstream(&project);
    let tip = upstream.git(&["rev-parse", "--short=9", "main"]);
    let file = |commit: &str| image_entry(&registry.host(), "web", &format!("sha-{commit}"));
    project.write(KUSTOMIZATION, file("abcdef123"));
    project.write("stackbridge.yaml", "bump: {rules: [{name: web, follow: main}]}");
    project.run("bump").ok().prints("give the rule the `repository`");
    project.replace("stackbridge.yaml", "main", &format!("main, repository: '{UPSTREAM}'"));
    project.run("bump --write").ok().prints(&format!("has no sha-{tip}"));
    registry.set("web", &format!("sha-{tip}"));
    project.run("bump --write").ok();
    assert_eq!(project.read(KUSTOMIZATION), file(&tip));
}

#[test]
fn a_digest_on_its_own_follows_a_tag() {
    let registry = Registry::start(&[("web", "1.0.0 1.1.0 stable")]);
    let file = |tag: &str, comment: &str| {
        format!(
            "images:\n- name: {}/web\n  digest: {} # {comment}\n",
            registry.host(),
            Registry::digest(tag)
        )
    };
    for (comment, new) in [("stable", "stable"), ("1.0.0", "1.1.0")] {
        let project = with_kustomization(&file("1.0.0", comment));
        project.run("bump --write").ok();
        assert_eq!(project.read(KUSTOMIZATION), file(new, new));
        assert_eq!(pins(&project.run("bump --format json").ok(), &["/status"]), ["web current"]);
    }
    with_kustomization(&file("1.0.0", "gone"))
        .run("bump")
        .ok()
        .prints("has no tag `gone` to follow");
}

#[test]
fn a_sha_beside_a_tag_moves_with_it() {
    let (project, registry) = (with_kustomization(""), Registry::start(&[("web", "1.0.0 1.1.0")]));
    let values = |tag: &str| {
        let sha = Registry::digest(tag).replace("sha256:", "");
        format!("image:\n  repository: {}/web\n  tag: {tag}\n  sha: {sha}\n", registry.host())
    };
    project.write("values.yaml", values("1.0.0")).run("bump --write").ok();
    assert_eq!(project.read("values.yaml"), values("1.1.0"));
}

#[test]
fn a_renamed_image_gets_a_tag_that_each_of_its_names_has() {
    let registry = Registry::start(&[("web", "1.0.0 1.1.0 1.2.0"), ("copy", "1.0.0 1.1.0 1.3.0")]);
    let (host, project) = (registry.host(), platform(&registry.host(), &["web"], ""));
    let next = || pins(&project.run("bump --format json").ok(), &["/next/version", "/note"]);
    let stack = format!(
        "resources: [../../apps/web/base]\nimages: [{{name: '{host}/web', newName: '{host}/copy'}}]\n"
    );
    project.write("stacks/dev/kustomization.yaml", &stack);
    assert_eq!(next(), [format!("web 1.1.0 {host}/copy has no 1.2.0")]);
    project.write("stacks/prod/kustomization.yaml", &stack);
    registry.lose("web");
    assert_eq!(next(), ["web 1.3.0 -"]);
}

#[test]
fn a_component_and_a_units_settings_rename_and_pin_too() {
    let registry = Registry::start(&[("web", "1.0.0 1.1.0 1.2.0"), ("copy", "1.0.0 1.1.0")]);
    let host = registry.host();
    let rename = format!("images: [{{name: '{host}/web', newName: '{host}/copy'}}]");
    let next = |project: &Project| {
        pins(&project.run("bump --format json").ok(), &["/next/version", "/environments/0"])
    };

    let project = platform(&host, &["web"], "");
    project.write("mirror/kustomization.yaml", format!("kind: Component\n{rename}"));
    project.write(
        "stacks/dev/kustomization.yaml",
        "resources: [../../apps/web/base]\ncomponents: [../../mirror]",
    );
    assert_eq!(next(&project), ["web 1.1.0 dev"]);
    assert_eq!(
        next(&platform(&host, &["web"], &format!("units: {{web: {{{rename}}}}}"))),
        ["web 1.1.0 dev"]
    );

    let project = platform(&host, &["web"], "");
    let pinned = format!(
        "engine: flux, units: {{web: {{images: [{{name: '{host}/web', newTag: 1.1.0}}]}}}}"
    );
    assert_eq!(
        next(project.replace("stackbridge.yaml", "engine: flux", &pinned)),
        ["web 1.2.0 dev", "web 1.2.0 prod"]
    );
    project.run("bump --write").ok();
    assert!(project.read("stackbridge.yaml").contains("newTag: 1.2.0"));
    project.run("generate --check").ok();
}

#[test]
fn a_promoted_commit_brings_its_comment_and_bump_does_not_take_it_back() {
    let project = platform("r.test", &["web"], "");
    let upstream = upstream(&project);
    let [old, new] = ["v1.0.0", "v1.1.0"].map(|tag| upstream.git(&["rev-parse", tag]));
    let hotfix = upstream.commit("Hotfix").git(&["rev-parse", "main"]);
    let file = |commit: &str, tag: &str| {
        format!("resources:\n- {UPSTREAM}//apps/queue/base?ref={commit} # {tag}\n")
    };
    let prod = "apps/web/overlays/prod/kustomization.yaml";
    project
        .write("apps/web/overlays/dev/kustomization.yaml", file(&new, "v1.1.0"))
        .write(prod, file(&old, "v1.0.0"));
    for name in ["dev", "prod"] {
        project.write(
            &format!("stacks/{name}/kustomization.yaml"),
            format!("resources: [../../apps/web/overlays/{name}]"),
        );
    }
    project.run("promote prod dev").prints("--allow-downgrade");
    project.run("promote dev prod --write");
    assert_eq!(project.read(prod), file(&new, "v1.1.0"));
    project
        .write(prod, file(&hotfix, "v1.1.0"))
        .run("bump")
        .ok()
        .prints("it is not the commit of v1.1.0");
}
