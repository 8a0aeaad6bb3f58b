//! Input that would grow without bound is refused, with the place where it starts.

use super::{OBJECT, without_kustomize};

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
