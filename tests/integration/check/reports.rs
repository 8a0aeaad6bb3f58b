//! `check --base` and `--format sarif`.

use serde_json::json;

use super::{app, object};
use crate::graph::configure;

const FILE: &str = "apps/web/base/all.yaml";

fn faulty(name: &str) -> String {
    object("ConfigMap", &format!("name: {name}, namespace: default"), "data: {port: 80}")
}

#[test]
fn a_base_leaves_out_the_findings_that_it_has() {
    let project = app(&[&faulty("old")], "engine: flux");
    project.commit("Add a fault").git(&["switch", "-qc", "change"]);
    project.run("check --base main").ok().says("no findings, 1 from before the change");

    project.git(&["mv", FILE, "apps/web/base/moved.yaml"]);
    project.write("apps/web/base/kustomization.yaml", "resources: [moved.yaml]\n");
    project.write("apps/web/base/moved.yaml", format!("# Further down.\n\n{}\n", faulty("old")));
    project.commit("Move it").run("check --base main").ok();
    project.run("check --base main --stack stacks/dev").ok();

    project.write("apps/web/base/moved.yaml", [faulty("new"), faulty("old")].join("\n---\n"));
    let report = project.run("check --base main --format json").exits(1).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&report["findings"][0]["object"], &report["earlier"]),
        (&json!("ConfigMap/default/new"), &json!(1))
    );
    project.run("check --base gone").exits(2).says("gone");
}

#[test]
fn an_old_fault_is_new_to_a_new_environment_and_to_one_that_did_not_build() {
    let project = app(&[&faulty("old")], "engine: flux");
    project.commit("Add a fault");
    configure(&project, "engine: flux", "  prod: {stack: stacks/dev, engine: flux}");
    project.run("check --base HEAD").exits(1).prints("found in prod\n");

    project.write(FILE, "{").commit("Break it").write(FILE, faulty("old"));
    project.run("check dev --base HEAD").exits(1).says("`dev` cannot be rendered at the base");
}

#[test]
fn sarif_has_a_result_with_a_place_for_each_finding() {
    let project = app(&[], "engine: flux");
    project.write("apps/web/base/kustomization.yaml", "resources: ['a b.yaml']\n");
    project.write(
        "apps/web/base/a b.yaml",
        format!("\n{}", faulty("x").replace("port", "'[a](b){0}'")),
    );
    let log = project.run("check --format sarif").exits(1).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!(
        (&log["version"], &run["tool"]["driver"]["rules"]),
        (&json!("2.1.0"), &json!([{"id": "invalid-field"}]))
    );
    assert_eq!([&result["ruleId"], &result["level"]], ["invalid-field", "error"]);
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "apps/web/base/a%20b.yaml"}, "region": {"startLine": 2}})
    );
    assert!(result["message"]["text"].as_str().unwrap().contains("[a] (b){{0}}"), "{result}");

    let log =
        project.write("apps/web/base/a b.yaml", "{").run("check --format sarif").exits(2).json();
    assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], false);
}
