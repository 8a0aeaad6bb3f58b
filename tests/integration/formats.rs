//! Files of every released format keep working. The fixtures are never edited: a new format gets a
//! new folder.

use crate::support::Project;

#[test]
fn format_1_opens_whole_and_keeps_its_names() {
    let project = Project::fixture("format-1");
    let lock = project.yaml("stackbridge.lock");
    project.run("generate").ok();
    assert_eq!(project.yaml("stackbridge.lock"), lock);
    let name = |path| project.yaml(path)["metadata"]["name"].clone();
    assert_eq!(name("clusters/dev/units/web.yaml"), "shop");
    assert_eq!(name("clusters/dev/units/data.yaml"), "dev-data");
    assert_eq!(name("stacks/argo/edge/applicationset.yaml"), "edge-root");

    project.commit("Generate").run("switch prod --continue --assume-live").ok();
    assert_eq!(name("stacks/argo/prod/units/vip.yaml"), "prod-vip");
}
