//! Objects are held to their schemas, and a finding points at the line that is wrong.

use serde_json::Value;

use super::{app, findings, named, object, pod};
use crate::graph::configure;
use crate::support::Project;

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web
        imagePullPolicy: Always
";
pub const WIDGETS: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.x.test}
spec:
  group: x.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size, max]
            x-kubernetes-validations: [{rule: self.size <= self.max, message: it is too large}]
            properties:
              size: {type: integer}
              max: {type: integer, default: 5}
              colour: {type: string, enum: [red]}
              tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

/// The only finding, with its notes and fix.
#[track_caller]
fn only(project: &Project) -> Value {
    let mut report = project.run("check --format json").json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report:#}");
    report["findings"][0].take()
}

fn place(finding: &Value) -> String {
    format!("{}:{}", finding["file"].as_str().unwrap(), finding["line"])
}

#[test]
fn the_engine_decides_what_becomes_of_a_fault() {
    let misspelt = pod("imagePullPolcy: Always", "");
    let repeated = pod("env: [{name: A, value: a}, {name: A, value: b}]", "");
    let role = object("rbac.authorization.k8s.io/v1 ClusterRole", "name: x", "rule: []");
    let client_side = "engine: argo-app-of-apps, defaults: {serverSideApply: false}";
    for (object, settings, severity, note) in [
        (&misspelt, "engine: flux", "warning", "Flux drops the field"),
        (&role, "engine: flux", "error", "refuses the object"),
        (&misspelt, "engine: argo-app-of-apps", "error", "refuses the object"),
        (&misspelt, "engine: plain, kubernetesVersion: '1.40'", "warning", "Kubernetes 1.34"),
        (&misspelt, client_side, "warning", "drops the field"),
        (&repeated, "engine: flux", "error", "refuses the object"),
        (&repeated, client_side, "warning", "lets that pass"),
    ] {
        let finding = only(&app(&[object], settings));
        assert_eq!(finding["severity"], severity, "{object} with {settings}");
        assert!(finding["notes"].to_string().contains(note), "{finding}");
    }
    assert_eq!(only(&app(&[&misspelt], "engine: plain"))["fix"], "did you mean `imagePullPolicy`?");
}

#[test]
fn a_custom_resource_is_held_to_its_crd() {
    for (spec, problem) in [
        ("size: 5, max: null, free: {any: [1]}", ""),
        ("size: 6", "it is too large"),
        ("max: 9", "`spec.size` of Widget/default/x is required"),
        ("size: '1'", "must be an integer"),
        ("size: 1, colour: blue", "has a value that is not allowed"),
        ("size: 1, colour: null", "is null"),
        ("size: 1, tags: [a, a]", "repeats an earlier item"),
        ("size: 1, sise: 1", "is not a known field"),
    ] {
        let project = app(
            &[WIDGETS, &named("x.test/v1 Widget", &format!("spec: {{{spec}}}"))],
            "engine: flux",
        );
        project.run("check").exits((!problem.is_empty()).into()).prints(problem);
    }
}

#[test]
fn folders_of_crds_add_schemas() {
    let project = app(&[&named("x.test/v1 Widget", "spec: {size: 6}")], "");
    configure(
        &project,
        "engine: flux, provided: {apiGroups: [x.test]}",
        "check: {schemas: [crds]}",
    );
    project
        .run("check")
        .exits(2)
        .says("there is no CRD in the folder `crds`")
        .says("stackbridge.yaml:3");
    project.write("crds/x/widgets.yml", WIDGETS);
    assert_eq!(findings(&project), ["error invalid-field"]);
}

#[test]
fn the_finding_is_at_the_line_that_wrote_the_field() {
    const KUSTOMIZATION: &str = "apps/web/base/kustomization.yaml";
    let merge = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: default}\nspec:\n  template:\n    spec:\n      \
                 containers:\n      - name: web\n        imagePullPolicy: always\n";
    let inline: String = merge.lines().map(|line| format!("    {line}\n")).collect();
    let operation = "- target: {kind: Deployment}\n  patch: |\n    - op: add\n      path: \
        /spec/replicas\n      value: two\n";
    for (fields, expected) in [
        ("patches:\n- path: patch.yaml\n".to_owned(), "apps/web/base/patch.yaml:9".to_owned()),
        (format!("patches:\n- patch: |\n{inline}"), format!("{KUSTOMIZATION}:12")),
        (format!("patches:\n{operation}"), format!("{KUSTOMIZATION}:7")),
        ("labels:\n- pairs:\n    team: two words\n".to_owned(), format!("{KUSTOMIZATION}:4")),
    ] {
        let project = app(&[WEB], "engine: flux");
        project.write("apps/web/base/patch.yaml", merge);
        project.write(KUSTOMIZATION, format!("resources: [all.yaml]\n{fields}"));
        assert_eq!(place(&only(&project)), expected, "{fields}");
    }
    let project = app(&[&WEB.replace("Always", "always")], "engine: flux");
    assert_eq!(place(&only(&project)), "apps/web/base/all.yaml:12");
}

#[test]
fn one_line_that_breaks_many_objects_is_one_finding() {
    let maps = ["a", "b", "c"].map(crate::support::config_map);
    let project = app(&maps.each_ref().map(String::as_str), "engine: flux");
    let fields = "resources: [../../apps/web/base]\nlabels:\n- pairs: {version: 1.0+a}\n";
    project.write("stacks/dev/kustomization.yaml", fields);
    let finding = only(&project);
    assert_eq!(place(&finding), "stacks/dev/kustomization.yaml:3");
    assert!(finding["notes"].to_string().contains("ConfigMap/default/c"), "{finding}");
}

#[test]
fn a_value_is_judged_once_it_is_known() {
    let web = WEB.replace("spec:\n  selector", "spec:\n  replicas: ${count}\n  selector");
    for (flux, expected) in [
        ("substituteFrom: [{kind: Secret, name: outside}]", ""),
        ("substitute: {count: '2'}", ""),
        ("substitute: {count: two}", "error invalid-field"),
        ("", "error invalid-field"),
    ] {
        let project = app(&[&web], &format!("engine: flux, flux: {{{flux}}}"));
        assert_eq!(findings(&project).join(", "), expected, "{flux}");
    }
}

#[test]
fn what_set_puts_into_the_engines_objects_is_validated() {
    let project = app(&[WEB], "");
    let config = "environments:\n  dev:\n    stack: stacks/dev\n    engine: flux\n    flux:\n      set:\n        \
                  Kustomization:\n          spec:\n            force: always\n";
    let finding = only(project.write("stackbridge.yaml", config));
    assert_eq!(
        (place(&finding), &finding["severity"]),
        ("stackbridge.yaml:9".into(), &"error".into())
    );
}

#[test]
fn no_message_quotes_a_secrets_value() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: x, namespace: default}\nstringdata:\n  a: hunter2\n\
                  stringData:\n  a b: hunter2\n";
    let project = app(&[secret], "engine: plain");
    for format in ["text", "json", "github", "sarif"] {
        let outcome =
            project.run(&format!("check --format {format}")).exits(1).prints("stringdata");
        assert!(!(outcome.stdout + &outcome.stderr).contains("hunter2"), "{format}");
    }
}

#[test]
fn an_api_that_the_cluster_does_not_serve() {
    let policy = "admissionregistration.k8s.io/v1 MutatingAdmissionPolicy";
    for (kind, version, severity, fix) in [
        ("Deployment", "", "error", "move it to `apps/v1`"),
        ("apps/v1 Deploymnet", "", "error", "did you mean `Deployment`?"),
        ("batch/v2alpha1 CronJob", "", "error", "move it to `batch/v1`"),
        (
            "resource.k8s.io/v1 DeviceClass",
            "kubernetesVersion: '1.31'",
            "error",
            "an earlier version",
        ),
        ("resource.k8s.io/v1beta1 DeviceClass", "", "warning", "move it to `resource.k8s.io/v1`"),
        (policy, "kubernetesVersion: '1.34'", "error", "if the cluster is newer"),
        (policy, "", "warning", "if the cluster is newer"),
        (policy, "kubernetesVersion: '1.40'", "note", "if the cluster is newer"),
    ] {
        let finding = only(&app(&[&named(kind, "")], &format!("engine: plain, {version}")));
        assert_eq!([&finding["id"], &finding["severity"]], ["unserved-api", severity], "{kind}");
        assert!(finding["fix"].as_str().unwrap().contains(fix), "{finding}");
    }
}

/// A CRD whose `spec` has one field, `it`, with this schema.
fn with_schema(schema: &str) -> String {
    let (start, _) = WIDGETS.split_once("            required").unwrap();
    format!("{start}            properties:\n              it: {schema}\n")
}

#[test]
fn what_the_server_accepts_of_a_custom_resource_is_no_fault() {
    let ruled = |fields: &str, rule: &str| {
        format!("{{{fields}, x-kubernetes-validations: [{{rule: \"{rule}\"}}]}}")
    };
    let pair = |field: &str| format!("type: object, properties: {{a: {field}, b: {field}}}");
    let set = "{type: array, items: {type: string}, x-kubernetes-list-type: set}";
    let numbers = "type: array, items: {type: integer}";
    for (schema, value) in [
        (
            ruled("type: object, properties: {namespace: {type: string}}", "has(self.namespace)"),
            "{namespace: a}".into(),
        ),
        (
            ruled(&pair("{type: string, nullable: true}"), "!(has(self.a) && has(self.b))"),
            "{a: null, b: x}".into(),
        ),
        (ruled(&pair(set), "self.a == self.b"), "{a: [p, q], b: [q, p]}".into()),
        (ruled("type: number", "self == 1.0"), "1".into()),
        (ruled("type: string", "self.size() <= 2"), "éé".into()),
        (ruled("type: string", "url(self).getPort() == '443'"), "'https://a.b:443'".into()),
        (ruled("type: integer", &format!("{}self > 0", "1+".repeat(1900))), "1".into()),
        (
            ruled("type: integer", &format!("{}self > 0{}", "(".repeat(1900), ")".repeat(1900))),
            "1".into(),
        ),
        (
            ruled(numbers, "self.all(a, self.all(b, self.all(c, a + b + c > 0)))"),
            format!("{:?}", [1; 2000]),
        ),
        ("{type: string, oneOf: [{format: ipv4}, {format: hostname}]}".into(), "1.2.3.4".into()),
        ("{type: string, not: {format: uuid}}".into(), "a".into()),
        ("{type: string, pattern: '^[a-z&&]+$'}".into(), "a".into()),
        ("{type: integer, format: int32}".into(), "3000000000".into()),
    ] {
        let widget = named("x.test/v1 Widget", &format!("spec: {{it: {value}}}"));
        let project = app(&[&with_schema(&schema), &widget], "engine: flux");
        assert_eq!(findings(&project), [""; 0], "{schema:.200}");
    }
}

#[test]
fn kustomize_makes_a_text_of_a_bare_yes() {
    let finding = only(&app(&[&pod("tty: yes", "")], "engine: plain"));
    assert!(
        finding["message"].as_str().unwrap().ends_with("must be `true` or `false`"),
        "{finding}"
    );
}

#[test]
fn a_finding_points_at_the_patch_that_is_about_its_object() {
    let project = app(&[WEB, &WEB.replace("name: web,", "name: api,")], "engine: plain");
    let start = "resources: [../../apps/web/base]\npatches:\n";
    for name in ["web", "api"] {
        let patch = format!(
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}, namespace: default}}\nspec: {{replica: 2}}\n"
        );
        project.write(&format!("stacks/dev/{name}.yaml"), patch);
    }
    project.write(
        "stacks/dev/kustomization.yaml",
        format!("{start}- path: web.yaml\n- path: api.yaml\n"),
    );
    project.run("check").exits(1).prints("stacks/dev/web.yaml:4").prints("stacks/dev/api.yaml:4");
    for operation in [
        "{op: remove, path: /spec/template/spec/containers/0/image}",
        "{op: replace, path: /spec/selector/matchLabels/app, value: other}",
        "{op: add, path: /spec/template/spec/containers/-, value: {name: web, image: web}}",
    ] {
        let patch = format!("- target: {{name: web}}\n  patch: |\n    - {operation}\n");
        project.write("stacks/dev/kustomization.yaml", format!("{start}{patch}"));
        assert_eq!(place(&only(&project)), "stacks/dev/kustomization.yaml:5", "{operation}");
    }
}

#[test]
fn a_secrets_key_that_may_hold_its_value_is_hidden() {
    let secret = named("v1 Secret", "stringData: {password=hunter2: 12}");
    let outcome = app(&[&secret], "engine: plain").run("check").exits(1).prints("is not a string");
    assert!(!(outcome.stdout + &outcome.stderr).contains("hunter2"));
}

#[test]
fn a_new_fault_in_a_list_is_not_taken_for_an_old_one() {
    let with = |variable: &str| format!("{WEB}        env:\n        - {variable}\n");
    let project = app(&[&with("{name: OLD, value: 1}")], "engine: plain");
    project.commit("first");
    project.run("check --base HEAD").exits(0);
    project.write("apps/web/base/all.yaml", with("{name: NEW, value: 2}"));
    project.run("check --base HEAD").exits(1);
}

#[test]
fn an_openshift_project_brings_its_namespace() {
    let project = object("project.openshift.io/v1 Project", "name: shop", "");
    let web = WEB.replace("namespace: default", "namespace: shop");
    assert_eq!(findings(&app(&[&project, &web], "engine: flux, platform: openshift")), [""; 0]);
}
