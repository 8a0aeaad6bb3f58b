//! The built-in renderer, without the kustomize program. `e2e/parity.rs` compares the two.

mod limits;
mod remote;

use crate::support::kustomize::{cases, difference, render, write_files};
use crate::support::{Project, program};

const OBJECT: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";

/// A project whose PATH has git and nothing else.
fn without_kustomize() -> Project {
    let project = Project::new();
    let programs = project.root().with_file_name("programs");
    std::fs::create_dir(&programs).unwrap();
    std::os::unix::fs::symlink(program("git"), programs.join("git")).unwrap();
    project.with_variable("PATH", programs.display())
}

#[test]
fn gives_the_answers_that_kustomize_gives() {
    let project = without_kustomize();
    for cases::Case { name, expected } in cases::write_all(&project) {
        match (render(&project, "auto", &name), expected) {
            (Err(message), Err(part)) => assert!(message.contains(part), "{name}: {message}"),
            (ours, expected) => {
                assert_eq!(difference(&ours, &expected.map_err(str::to_owned)), None, "{name}")
            }
        }
    }
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_change_nothing() {
    let files = [
        (
            "kustomization.yaml",
            "resources:\n- a.yaml\nconfigMapGenerator:\n- name: b\n  envs: [b.env]\npatches:\n- path: patch.yaml\n  target: {name: a}\n",
        ),
        (
            "a.yaml",
            "---\nkind: A\nmetadata:\n  name: a\ntext: |\n  one\n  two\n--- # next\nkind: B\nmetadata: {name: b}\n",
        ),
        ("b.env", "A=1\n\nB=2\n"),
        ("patch.yaml", "- op: add\n  path: /more\n  value: |\n    three\n"),
    ];
    let project = without_kustomize();
    for (name, text) in files {
        project.write(&format!("unix/{name}"), text);
        project
            .write(&format!("windows/{name}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    let [unix, windows] =
        ["unix", "windows"].map(|folder| render(&project, "builtin", folder).unwrap());
    assert_eq!(unix, windows);
    assert_eq!(unix[1]["text"], "one\ntwo\n");
}

#[test]
fn what_needs_kustomize_says_so_and_where() {
    let project = without_kustomize();
    project.write("app/kustomization.yaml", "resources: []\nopenapi: {version: v1.21.2}\n");
    project
        .run("render app")
        .exits(2)
        .says("neither `kustomize` nor `kubectl`")
        .says("app/kustomization.yaml:2")
        .says("`openapi`");
    project
        .run("render app --renderer builtin")
        .exits(2)
        .says("does not know `openapi`")
        .says("--renderer auto");
}

#[test]
fn mistakes_that_kustomize_treats_in_its_own_way_are_left_to_it() {
    let object = "{apiVersion: v1, kind: A, metadata: {name: a}, spec: {b: 1}}";
    let copy_spec_to = |path| {
        format!(
            "replacements: [{{source: {{kind: A, fieldPath: spec}}, targets: [{{select: {{kind: A}}, fieldPaths: [{path}], options: {{create: true}}}}]}}]"
        )
    };
    let patch = |name| format!("patches: [{{target: {{name: '{name}'}}, patch: '{object}'}}]");
    let project = without_kustomize();
    let run = |settings: &str, object: &str| {
        project.write("app/kustomization.yaml", format!("resources: [a.yaml]\n{settings}\n"));
        project.write("app/a.yaml", object);
        project.run("render app --renderer builtin")
    };
    for (settings, object, cause) in [
        (copy_spec_to("spec.inner"), object, "its own source"),
        (copy_spec_to("a..b"), object, "an empty step"),
        (patch("a**"), object, "regular expression"),
        (patch("a"), "{kind: A, metadata: {name: a}}", "no `apiVersion`"),
        (String::new(), "{kind: AList, rules: []}", "no `items`"),
        (String::new(), "{kind: AList, items: [], items: []}", "a repeated key"),
        (String::new(), "{kind: RoleBinding, metadata: {name: a}, subjects: [b]}", "a subject"),
        (String::new(), "{kind: List, items: [], items: []}", "a repeated key"),
        (String::new(), "{kind: List, items: [{kind: AList}]}", "no `items`"),
        (String::new(), "{kind: AList, items: [{kind: RoleBinding, subjects: [b]}]}", "a subject"),
    ] {
        run(&settings, object).exits(2).says("does not know").says(cause);
    }
    run(&copy_spec_to("copy"), object).ok();
    run(&patch("a.*?"), object).ok();
    run("", "kind: A\nmetadata: # R&D &c.\n  &meta {name: a}\n").ok();
}

#[test]
fn yaml_that_kustomize_may_read_differently_is_left_to_it() {
    let project = without_kustomize();
    project.write("app/kustomization.yaml", "resources: [a.yaml]\n");
    for odd in [
        "a: !!binary aGk=",
        "a: [http://h?q]",
        "a: [b:]",
        "a: \"\\/\"",
        "a: \"x\u{85}y\"",
        "\t\na: 1",
        "a: 1\rb: 2",
        "a: {'<<': {}}",
        "a: {b,: c}",
        ": 1",
        "a: [:b]",
        "a: &b.c d",
        "a: &b.c [d]",
        "a: {\"b\":&c.d e, f: *c.d}",
    ] {
        project.write("app/a.yaml", format!("kind: A\nmetadata: {{name: a}}\n{odd}\n"));
        project
            .run("render app --renderer builtin")
            .exits(2)
            .says("does not know")
            .says("app/a.yaml:3");
    }
}

#[test]
fn helm_and_plugins_are_off_unless_asked_for() {
    let project = without_kustomize();
    project.write("chart/kustomization.yaml", "helmCharts: [{name: web}]\n");
    project.run("render chart").exits(2).says("--enable-helm");
    write_files(
        &project,
        "app",
        "-- kustomization.yaml\ngenerators: [a.yaml]\n-- a.yaml\n{apiVersion: example.test/v1, kind: Run, metadata: {name: a}}",
    );
    project.run("render app").exits(2).says("--enable-plugins").says("app/a.yaml:1");
}

#[test]
fn a_link_does_not_get_around_the_load_restrictor() {
    let project = without_kustomize();
    project
        .write("app/kustomization.yaml", "resources: [link.yaml]\n")
        .write("other/a.yaml", OBJECT);
    let link = project.root().join("app/link.yaml");
    std::os::unix::fs::symlink("../other/a.yaml", &link).unwrap();
    project
        .run("render app")
        .exits(2)
        .says("`other/a.yaml` is outside `app`")
        .says("app/kustomization.yaml:1");

    project
        .write("stackbridge.yaml", "version: 1\nbuild: {loadRestrictor: none}\nenvironments: {}\n");
    project.run("render app").ok().prints("name: a");

    std::fs::write(project.root().with_file_name("outside.yaml"), OBJECT).unwrap();
    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("../../outside.yaml", &link).unwrap();
    project.run("render app").exits(2).says("leaves the repository");
}

#[test]
fn errors_do_not_show_a_secret() {
    let project = without_kustomize();
    for generator in [
        "literals: [hunter2]",
        "literals: [a=hunter2, a=hunter2]",
        "literals:\n  - hunter2",
        "envs: [a.env, a.env]",
    ] {
        project.write(
            "app/kustomization.yaml",
            format!("secretGenerator:\n- name: a\n  {generator}\n"),
        );
        project.write("app/a.env", "a=hunter2\n");
        let outcome = project.run("render app").exits(2);
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }
}
