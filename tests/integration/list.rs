//! `list`.

use serde_json::json;

use crate::support::Project;

fn repository() -> Project {
    let project = Project::new();
    for (folder, resources) in [
        ("kustomize/apps/shop/web/base", ""),
        ("kustomize/apps/shop/web/overlays/dev", "../../base"),
        ("kustomize/apps/shop/web/overlays/aws/prod", "../../../base"),
        ("kustomize/common/dns/base", ""),
        ("examples/demo/base", ""),
        ("kustomize/stacks/core", "../../common/dns/base"),
        ("kustomize/stacks/dev", "../core, ../../apps/shop/web/overlays/dev"),
    ] {
        project
            .write(&format!("{folder}/kustomization.yaml"), format!("resources: [{resources}]\n"));
    }
    project
}

#[test]
fn shows_who_uses_each_overlay_below_the_roots() {
    let project = repository();
    project.write(
        "stackbridge.yaml",
        "environments: {test: {stack: kustomize/stacks/dev, engine: flux}}",
    );
    insta::assert_snapshot!(project.run("list").ok().stdout);
    let dns = &project.run("list --format json").ok().json()["apps"][1]["variants"][0];
    assert_eq!(dns["stacks"], json!(["kustomize/stacks/core", "kustomize/stacks/dev"]));
    assert_eq!(dns["environments"], json!(["test"]));
}

#[test]
fn with_no_configuration_looks_everywhere_and_passes_broken_files() {
    let project = repository();
    project.write("kustomize/apps/shop/web/base/kustomization.yaml", "resources: [\n");
    project.write("kustomize/stacks/core/kustomization.yaml", "resources: [\n");
    project
        .run("list")
        .ok()
        .prints("examples/demo")
        .prints("overlays/dev")
        .says("stacks/core/kustomization.yaml");
}
