//! The Kluctl, kpt, k0s and template engines. `live::deployers` runs the real programs.

use serde_json::{Value, json};

use crate::support::{Project, config_map};

const DEFINITION: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: zones.example.test}
spec: {group: example.test, scope: Cluster, names: {kind: Zone, plural: zones}}
---
apiVersion: example.test/v1
kind: Zone
metadata: {name: east, namespace: stamped}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: db}
";

/// `web` waits for `db`, which holds an object with a needless namespace and one with none.
fn project(engine: &str, settings: &str) -> Project {
    let project = Project::two_apps();
    project.app("apps/db/base", DEFINITION);
    project.configure(engine, &format!("{settings}units:\n  web: {{dependsOn: [db]}}\n"));
    project
}

fn generated(project: &Project, folder: &str) -> String {
    project.run("generate").ok();
    project.run("generate --check").ok();
    let files = project.files().into_iter().filter(|(path, _)| path.starts_with(folder));
    files.map(|(path, text)| format!("==> {path}\n{}", String::from_utf8(text).unwrap())).collect()
}

#[test]
fn kluctl_gets_a_barrier_after_each_wave() {
    let project = project("kluctl", "    kluctl: {context: staging}\n");
    insta::assert_snapshot!(generated(&project, "stacks/kluctl"));
}

#[test]
fn kpt_gets_a_package_per_unit() {
    insta::assert_snapshot!(generated(&project("kpt", ""), "stacks/kpt"));
}

#[test]
fn a_chosen_policy_decides_what_is_kept() {
    let project = project("kluctl", "    units: {db: {onRemoval: delete}, web: {prune: false}}\n");
    project.run("generate").ok();
    let keeps = |unit| {
        project
            .read(&format!("stacks/kluctl/dev/units/{unit}/manifests.yaml"))
            .contains("skip-delete")
    };
    assert_eq!((keeps("db"), keeps("web")), (false, true));
}

#[test]
fn k0s_gets_the_once_units_and_what_they_need() {
    let project = project("k0s", "    units: {web: {lifecycle: once}}\n");
    project.app("apps/shop/base", &config_map("shop"));
    project.stack("dev", &["apps/db/base", "apps/web/base", "apps/shop/base"], "");
    project.run("generate").ok().says("2 of the 3 units").says("cannot apply once");
    assert_eq!(project.names_in("stacks/k0s/dev"), ["stackbridge-dev-db", "stackbridge-dev-web"]);

    project.replace("stackbridge.yaml", "lifecycle: once", "");
    let large = format!("{}data: {{text: {}}}\n", config_map("shop"), "x".repeat(270_000));
    project.app("apps/shop/base", &large);
    project
        .run("generate")
        .ok()
        .says("k0s gets the whole stack")
        .says("ConfigMap/default/shop is too large");
}

#[test]
fn a_secret_that_git_ignores_is_not_rendered() {
    for engine in ["kluctl", "kpt", "k0s", "template"] {
        let project = project(engine, "    source: rendered\n");
        project.write(".gitignore", "apps/web/base/objects.yaml\n");
        project.refuses("generate").says("ignored by git");
    }
}

fn templated(template: &str, values: Value) -> Project {
    let project =
        project("template", &format!("    template: {{file: engine/main.j2, values: {values}}}\n"));
    project.write("engine/main.j2", template);
    project
}

fn in_file(path: &str, body: &str) -> String {
    format!("{{% filter file({path}) %}}\n{body}\n{{% endfilter %}}\n")
}

#[test]
fn a_template_reads_the_documented_model() {
    let keys = ["environment", "repository", "branch", "values", "waves", "edges", "units"];
    let body = keys.map(|key| format!("{key}: {{{{ {key} }}}}")).join("\n");
    let project =
        templated(&in_file("'model.yaml'", "{% include 'parts/body.j2' %}"), json!({"a": 1}));
    project.write("engine/parts/body.j2", body).run("generate").ok();
    let model = project.yaml("stacks/template/dev/model.yaml");
    insta::assert_snapshot!(serde_json::to_string_pretty(&model).unwrap());
}

#[test]
fn values_stay_text() {
    let awkward = json!([
        "on",
        "1e3",
        "a: b # c",
        "x\nkind: Secret",
        "\"'$(id)`",
        "{{ x }}",
        "\0",
        "a\u{2028}\u{85}b"
    ]);
    let list = in_file("'list.yaml'", "{% for text in values.all %}\n- {{ text }}\n{% endfor %}");
    let script = in_file("'print.sh'", "printf %s pre-{{ values.all[4] }}");
    let escaped = awkward.to_string().replace('\u{2028}', "\\u2028").replace('\u{85}', "\\u0085");
    let project = templated(&(list + &script), json!({"all": "ALL"}));
    project.replace("stackbridge.yaml", "\"ALL\"", &escaped).run("generate").ok();
    assert_eq!(project.yaml("stacks/template/dev/list.yaml"), awkward);
    let words = shlex::split(&project.read("stacks/template/dev/print.sh")).unwrap();
    assert_eq!(words, ["printf", "%s", "pre-\"'$(id)`"]);
}

#[test]
fn a_value_that_quotes_would_not_protect_is_refused() {
    for line in
        ["a: pre-{{ branch }}", "a: \"{{ branch }}\"", "a: b {{ branch }}", "a: b - {{ branch }}"]
    {
        templated(&in_file("'a.yaml'", line), json!({}))
            .refuses("generate")
            .says("part of a longer text");
    }
}

#[test]
fn no_file_lands_outside_the_output() {
    for path in
        ["../a.yaml", "/tmp/a.yaml", "a/../../b", "..\\a", "C:a", ".git/config", "a/.. /b", ""]
    {
        let project = templated(&in_file("values.path", "a: 1"), json!({"path": path}));
        project.refuses("generate").says("inside the output folder").says("engine/main.j2");
    }
}

#[test]
fn a_broken_template_names_its_line_and_writes_nothing() {
    let file = |body| in_file("'a.yaml'", body);
    for (template, message) in [
        (file("a: {{ unitz }}"), "engine/main.j2:2"),
        (file("{% for %}"), "engine/main.j2:2"),
        (file("{{ units[0].yaml }}"), "source: rendered"),
        (file("{{ fail('no room') }}"), "no room"),
        (file("{% include '../stackbridge.yaml' %}"), "stackbridge.yaml"),
        (file("{% include 'main.j2' %}"), "recursion"),
        (file("a: ["), "is not YAML"),
        (file("a: 1") + &file("a: 2"), "collides"),
        (file("a: 1") + "stray", "outside any file"),
        (in_file("'a.json'", "{}"), "`#` comment"),
        (String::new(), "no file"),
    ] {
        templated(&template, json!({})).refuses("generate").says(message);
    }
    project("template", "").refuses("generate").says("has no template");
    project("template", "    template: {file: gone.j2}\n")
        .refuses("generate")
        .says("no template `gone.j2`");
}

#[test]
fn the_example_writes_rancher_fleet_bundles() {
    let settings = "    source: rendered\n    template: {file: fleet/bundles.j2}\n";
    let project = project("template", settings);
    project.write("fleet/bundles.j2", include_str!("../../examples/rancher-fleet/bundles.j2"));
    insta::assert_snapshot!(generated(&project, "stacks/template"));
}

#[test]
fn a_change_of_engine_warns_of_what_the_old_one_deletes() {
    for (from, to, warning) in [
        ("kluctl", "flux", "kluctl.io/discriminator"),
        ("kpt", "kluctl", "kpt live destroy"),
        ("k0s", "argo-app-of-apps", "Namespaces and CRDs"),
        ("template", "plain", "keepResources"),
        ("flux", "kpt", "unless it is disarmed first"),
        ("plain", "k0s", "stackbridge delete"),
    ] {
        let project = templated(&in_file("'a.yaml'", "a: 1"), json!({}));
        let defaults = if to == "flux" { "{defaultNamespace: default}" } else { "{}" };
        let settings = format!("engine: {from}\n    defaults: {defaults}");
        project.replace("stackbridge.yaml", "engine: template", &settings);
        project.run("generate").ok();
        project.replace("stackbridge.yaml", &format!("engine: {from}"), &format!("engine: {to}"));
        project.run("generate").ok().says(&format!("from `{from}` to `{to}`")).says(warning);
        project.run("generate --check").ok();
    }
}

#[test]
fn new_names_and_dropped_units_warn_too() {
    for (engine, warning) in
        [("kluctl", "--prune"), ("kpt", "kpt live destroy"), ("k0s", "k0s deletes")]
    {
        let project = Project::two_apps();
        project.configure(engine, "").run("generate").ok();
        project.stack("dev", &["apps/db/base"], "");
        project.run("generate").ok().says("no longer writes").says("web`").says(warning);
        project.configure(engine, "    rootName: new\n    namePrefix: new-\n");
        project.run("generate").ok().says("a second deployment");
    }
}
