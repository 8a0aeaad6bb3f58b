//! A HelmRelease is rendered as helm-controller installs it.

use serde_json::json;

use super::{NOWHERE, one_release};
use crate::support::charts::{chart, public, release, repository, shop, shop_folder, values_for};
use crate::support::{Outcome, Project, program};

fn holder(kind: &str, name: &str, data: &str) -> String {
    let key = if kind == "Secret" { "stringData" } else { "data" };
    format!(
        "---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, namespace: shop}}\n{key}: {data}\n"
    )
}

#[test]
#[ignore = "needs helm"]
fn either_helm_gives_the_objects_of_an_install() {
    for helm in ["helm", "helm3"] {
        let project = one_release("values: {replicaCount: 3, extra: {a: null, b: two}}")
            .with_variable("STACKBRIDGE_HELM", program(helm).display());
        let objects = project.expanded();
        let made =
            objects.keys().filter(|id| !id.starts_with("Helm") && !id.starts_with("Namespace"));
        let expected = [
            "ConfigMap/shop/migration",
            "ConfigMap/shop/settings",
            "CustomResourceDefinition/widgets.shop.test",
            "Deployment/shop/web",
            "PersistentVolumeClaim/shop/data",
            "Secret/shop/session",
        ];
        assert_eq!(Vec::from_iter(made), expected);
        assert_eq!(objects["Deployment/shop/web"]["spec"]["replicas"], 3);
        assert_eq!(objects["Secret/shop/session"]["stringData"]["salt"], "volatile");
        let data = &objects["ConfigMap/shop/settings"]["data"];
        assert_eq!(
            [&data["extra"], &data["minor"], &data["apis"]],
            [r#"{"b":"two"}"#, "34", "true false false"]
        );
        assert!(!project.with_vendored("render").ok().stdout.contains("kind: Deployment"));
    }
}

#[test]
#[ignore = "needs helm"]
fn the_release_is_named_and_placed_as_flux_does_it() {
    let long = "a".repeat(60);
    for (spec, expected) in [
        ("targetNamespace: other", "other/other-web".to_owned()),
        ("targetNamespace: other\nreleaseName: own", "other/own".to_owned()),
        (&format!("releaseName: {long}"), format!("shop/{}-11ee391211c6", &long[..40])),
    ] {
        let id = format!("ConfigMap/{}/settings", expected.split('/').next().unwrap());
        assert_eq!(one_release(spec).expanded()[&id]["data"]["release"], expected);
    }
}

#[test]
#[ignore = "needs helm"]
fn values_are_laid_on_in_flux_s_order_and_stay_off_the_command_line() {
    let project = one_release(
        "valuesFrom:
- {kind: ConfigMap, name: first}
- {kind: ConfigMap, name: absent, optional: true}
- {kind: ConfigMap, name: first, valuesKey: absent, optional: true}
- {kind: Secret, name: second, valuesKey: own.yaml}
- {kind: Secret, name: second, valuesKey: word, targetPath: password}
- {kind: Secret, name: second, valuesKey: count, targetPath: replicaCount}
- {kind: ConfigMap, name: first, valuesKey: list, targetPath: extra.e}
values: {extra: {c: inline}}",
    );
    let first =
        r#"{values.yaml: "{greeting: yes, extra: {b: first, c: first, d: first}}", list: "{x,y}"}"#;
    let second = r#"{own.yaml: "extra: {d: second}", word: hunter22, count: "4711"}"#;
    project.write(
        "clusters/prod/values.yaml",
        holder("ConfigMap", "first", first) + &holder("Secret", "second", second),
    );
    let objects = project.expanded();
    let data = &objects["ConfigMap/shop/settings"]["data"];
    assert_eq!(data["extra"], r#"{"a":"one","b":"first","c":"inline","d":"second","e":["x","y"]}"#);
    assert_eq!(data["greeting"], "true");
    assert_eq!(objects["Secret/shop/session"]["stringData"]["salt"], "hunter22");
    assert_eq!(objects["Deployment/shop/web"]["spec"]["replicas"], 4711);
    let arguments = project.helm_runs().concat();
    assert!(
        arguments.contains("extra.e")
            && !arguments.contains("hunter22")
            && !arguments.contains("4711")
    );
}

#[test]
#[ignore = "needs helm"]
fn post_renderers_and_policies_are_followed() {
    let objects = one_release(
        "install: {crds: Skip}
test: {enable: true}
commonMetadata: {labels: {team: a}}
postRenderers:
- kustomize:
    images: [{name: web, newTag: '2'}]
    patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /immutable, value: true}'}]
- kustomize: {images: [{name: web, newName: renamed}]}",
    )
    .expanded();
    let web = &objects["Deployment/shop/web"];
    assert_eq!(web["spec"]["template"]["spec"]["containers"][0]["image"], "renamed:2");
    assert_eq!(
        [&web["metadata"]["labels"]["team"], &web["spec"]["template"]["metadata"]["labels"]],
        [&json!("a"), &json!({"tier": "web"})]
    );
    assert_eq!(objects["ConfigMap/shop/settings"]["immutable"], true);
    assert!(objects["ConfigMap/shop/probe"]["immutable"].is_null());
    assert!(!objects.contains_key("CustomResourceDefinition/widgets.shop.test"));
}

#[test]
#[ignore = "needs helm"]
fn a_chart_in_git_gets_its_values_files_its_dependencies_and_the_commit() {
    let spec = "chart:
  spec:
    chart: ./charts/outer
    reconcileStrategy: Revision
    valuesFiles: [settings/a.yaml, settings/b.yaml]
    sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}";
    let project = Project::wired(&release("shop", "web", spec)).with_helm();
    let dependencies = format!("[{{name: shop, version: 1.x, repository: '{NOWHERE}'}}]");
    let own = "{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, \
        data: {version: '{{ .Chart.Version }}', values: '{{ omit .Values `shop` | toJson }}'}}";
    project
        .write(
            "charts/outer/Chart.yaml",
            format!(
                "{{apiVersion: v2, name: outer, version: 2.0.0, dependencies: {dependencies}}}"
            ),
        )
        .write("charts/outer/Chart.lock", "dependencies: [{name: shop, version: 1.0.0}]")
        .write("charts/outer/values.yaml", "replaced: true")
        .write("charts/outer/templates/own.yaml", own)
        .write("settings/a.yaml", "a: {b: 1, c: off}")
        .write("settings/b.yaml", "a: {b: 2}\nshop: {tier: inner}")
        .vendor(&shop("1.0.0", &[]))
        .vendor(&shop("1.1.0", &[]))
        .commit("Add the chart");
    let objects = project.expanded();
    let version = format!("2.0.0+{}.1", &project.git(&["rev-parse", "HEAD"])[..12]);
    assert_eq!(
        objects["ConfigMap/shop/own"]["data"],
        json!({"version": version, "values": r#"{"a":{"b":2,"c":false}}"#})
    );
    let web = &objects["Deployment/shop/web"];
    assert_eq!(
        [
            &web["metadata"]["labels"]["helm.sh/chart"],
            &web["spec"]["selector"]["matchLabels"]["tier"]
        ],
        ["shop-1.0.0", "inner"]
    );
    assert_eq!(project.git(&["status", "--porcelain", "charts"]), "");
}

#[test]
#[ignore = "needs helm"]
fn a_chart_sees_the_crds_of_other_charts() {
    let project = one_release("");
    let crd = std::fs::read_to_string(shop_folder().join("crds/widgets.yaml")).unwrap();
    project
        .vendor(&shop("2.0.0", &[("crds/widgets.yaml", &crd.replace("shop.test", "watch.test"))]));
    project.write(
        "clusters/prod/all.yaml",
        repository(NOWHERE) + &release("other", "db", &chart("shop", "2.x")),
    );
    assert_eq!(project.expanded()["ConfigMap/shop/settings"]["data"]["apis"], "true true false");
}

#[test]
#[ignore = "needs helm and the public charts"]
fn public_charts_give_as_many_objects_as_helm_prints_and_no_false_finding() {
    for packed in public() {
        let values = values_for(&packed.name, true);
        let spec = format!("{}values: {values}", chart(&packed.name, &packed.version));
        let project = one_release("");
        project.vendor(&packed).write("values.yaml", values.to_string());
        project.write("clusters/prod/web.yaml", release("shop", "web", &spec));
        let arguments = format!(
            "template web vendor/{} -n shop -f values.yaml --include-crds --skip-tests \
             --skip-schema-validation --kube-version 1.34.0",
            packed.file()
        );
        let printed = Outcome::of(project.command(program("helm")).args(arguments.split(' '))).ok();
        let kinds = printed.stdout.lines().filter(|line| line.starts_with("kind: ")).count();
        assert_eq!(project.expanded().len(), kinds + 3, "{}", packed.name);
        let mut findings = project.with_vendored("check --format json").ok().findings();
        findings.retain(|finding| !finding.starts_with("note chart-schema"));
        assert_eq!(findings, [""; 0], "{}", packed.name);
    }
}
