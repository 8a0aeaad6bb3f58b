//! Input that would grow without bound is refused, with the place where it starts.

use super::{OBJECT, without_kustomize};
use crate::support::Project;

#[test]
fn an_alias_bomb_is_refused() {
    let project = without_kustomize();
    let levels: String =
        (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    project.write("app/kustomization.yaml", "resources: [a.yaml]\n");
    project.write("app/a.yaml", format!("kind: A\nmetadata: {{name: a}}\nk0: &k0 x\n{levels}"));
    project.run("render app").exits(2).says("aliases expand").says("app/a.yaml:");
}

#[test]
fn a_huge_file_is_refused_unread() {
    let project = without_kustomize();
    project.write("app/kustomization.yaml", "resources: [a.yaml]\n");
    std::fs::File::create(project.root().join("app/a.yaml")).unwrap().set_len(1 << 30).unwrap();
    project.run("render app").exits(2).says("larger than 128 MiB").says("app/kustomization.yaml:1");
}

#[test]
fn deep_bases_build_and_endless_ones_do_not() {
    let project = without_kustomize();
    project.write("0/kustomization.yaml", "resources: [a.yaml]\n").write("0/a.yaml", OBJECT);
    for level in 1..=100 {
        project.write(
            &format!("{level}/kustomization.yaml"),
            format!("resources: [../{}]\n", level - 1),
        );
    }
    project.run("render 99").ok().prints("name: a");
    project.run("render 100").exits(2).says("nested more than 100 deep");
}

#[test]
fn components_that_double_are_refused() {
    let project = without_kustomize();
    project.write("0/kustomization.yaml", "{kind: Component, namespace: a}\n");
    for level in 1..40 {
        project.write(
            &format!("{level}/kustomization.yaml"),
            format!("kind: Component\ncomponents: [../{0}, ../{0}]\n", level - 1),
        );
    }
    project.run("render 39").exits(2).says("more than 10000 components");
}

#[test]
fn a_patch_that_copies_an_object_into_itself_is_refused() {
    let project = without_kustomize();
    let copies: String = (0..60)
        .map(|n| format!("- {{op: copy, from: /metadata, path: /metadata/k{n}}}\n"))
        .collect();
    project.write(
        "app/kustomization.yaml",
        "resources: [a.yaml]\npatches: [{path: copy.yaml, target: {}}]\n",
    );
    project.write("app/a.yaml", OBJECT).write("app/copy.yaml", copies);
    project.run("render app").exits(2).says("too large or too deep").says("app/copy.yaml:");
}

/// Writes 22 levels of `folder` that each list the level below twice.
fn doubling(folder: &str) -> Project {
    let project = without_kustomize();
    project.write(&format!("{folder}/0/kustomization.yaml"), "resources: [a.yaml]\n");
    project.write(&format!("{folder}/0/a.yaml"), OBJECT);
    for level in 1..=22 {
        for side in ["l", "r"] {
            let text = format!("namePrefix: {side}\nresources: [../{}]\n", level - 1);
            project.write(&format!("{folder}/{level}{side}/kustomization.yaml"), text);
        }
        let text = format!("resources: [../{level}l, ../{level}r]\n");
        project.write(&format!("{folder}/{level}/kustomization.yaml"), text);
    }
    project
}

/// Runs stackbridge with 2 GB of address space.
#[cfg(target_os = "linux")]
fn run_capped(project: &Project, line: &str) -> crate::support::Outcome {
    let script = format!("ulimit -v 2097152 && exec \"$0\" {line}");
    let mut command = project.command("/bin/sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_stackbridge")]).env("RAYON_NUM_THREADS", "2");
    crate::support::Outcome::of(&mut command)
}

#[test]
#[cfg(target_os = "linux")]
fn bases_that_double_are_refused_before_they_fill_the_memory() {
    let project = doubling("apps");
    let refused = |line| run_capped(&project, line).exits(2).says("more than 1000000 objects");
    refused("render apps/22").says("apps/20/kustomization.yaml:1");
    project.write("plugins/kustomization.yaml", "transformers: [../apps/22]\n");
    refused("render plugins");
    let items = vec!["{kind: A, metadata: {name: a}}"; 1000].join(", ");
    project.write(
        "apps/0/a.yaml",
        format!("{{kind: List, items: [{{kind: List, items: [{items}]}}]}}"),
    );
    refused("render apps/12");
    project.write("apps/0/kustomization.yaml", "generators: [a.yaml]\n");
    refused("render apps/12");
}

#[test]
fn stacks_that_double_are_refused() {
    doubling("stacks")
        .run("graph --stack stacks/22")
        .exits(2)
        .says("more than 10000 nested stacks");
}
