//! What `check` says of a chart's values and objects.

use super::{NOWHERE, one_release};
use crate::support::charts::{chart, namespace, release, repository, shop};
use crate::support::{Project, program};
use crate::wired::kustomization;

const CHECK: &str = "check --format json";

#[test]
#[ignore = "needs helm"]
fn a_faulty_value_is_reported_at_its_own_line() {
    for (values, finding, words) in [
        ("tier: a\nreplicaCount: two", "error chart-failure 11", "got string, want integer"),
        (
            "persistence:\n  name: a\n  enabld: true",
            "error chart-failure 12",
            "did you mean `enabled`?",
        ),
        ("tier: a\npersistence:\n  name: ''", "error chart-failure 12", "the claim needs a name"),
        ("password: Hunter22", "error chart-failure 10", "does not match pattern"),
        ("tier: a\nreplicas: 2", "warning chart-values 11", "did you mean `replicaCount`?"),
        ("existingSecret: login", "warning missing-object 2", "nothing provides Secret/shop/login"),
        ("persistence: {name: Data}", "error invalid-name 2", "the chart `shop` makes it"),
    ] {
        for helm in ["helm", "helm3"] {
            let lines: String = values.lines().map(|line| format!("  {line}\n")).collect();
            let project = one_release(&format!("values:\n{lines}"))
                .with_variable("STACKBRIDGE_HELM", program(helm).display());
            let outcome = project.with_vendored(CHECK).prints(words);
            let (what, line) = finding.rsplit_once(' ').unwrap();
            assert_eq!(
                outcome.findings(),
                [format!("{what} clusters/prod/web.yaml:{line}")],
                "{values}"
            );
            assert!(!outcome.stdout.contains("Hunter22"));
        }
    }
}

#[test]
#[ignore = "needs helm"]
fn the_line_may_be_in_a_patch_or_a_generated_config_map() {
    let project = Project::wired(
        &(repository(NOWHERE) + &namespace("shop") + &kustomization("web", "apps/web", "")),
    )
    .with_helm();
    let spec = chart("shop", "1.0.0")
        + "values: {replicaCount: 1}\nvaluesFrom: [{kind: ConfigMap, name: values}]";
    let listing = "resources: [release.yaml]
configMapGenerator: [{name: values, namespace: shop, files: [values.yaml], options: {disableNameSuffixHash: true}}]
patches:
- patch: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: web, namespace: shop}
    spec:
      values:
        replicaCount: two
";
    project
        .write("apps/web/release.yaml", release("shop", "web", &spec))
        .vendor(&shop("1.0.0", &[]));
    project
        .write("apps/web/kustomization.yaml", listing)
        .write("apps/web/values.yaml", "persistence:\n  sise: 1\n");
    let mut findings = project.with_vendored(CHECK).exits(1).findings();
    findings.sort();
    assert_eq!(
        findings,
        [
            "error chart-failure apps/web/kustomization.yaml:10",
            "error chart-failure apps/web/values.yaml:2"
        ]
    );
}

#[test]
#[ignore = "needs helm"]
fn what_only_the_cluster_knows_is_no_error() {
    let fails_unless = |test: &str| {
        format!("{{{{ if not ({test}) }}}}{{{{ fail \"install it first\" }}}}{{{{ end }}}}")
    };
    for (spec, template) in [
        ("valuesFrom: [{kind: Secret, name: on-the-cluster}]", String::new()),
        (
            "valuesFrom: [{kind: Secret, name: maybe, optional: true}]",
            fails_unless(".Values.password"),
        ),
        ("", fails_unless(r#"lookup "v1" "Secret" "a" "b""#)),
        ("", fails_unless(r#".Capabilities.APIVersions.Has "watch.test/v1""#)),
    ] {
        let project = one_release(spec);
        project.vendor(&shop("1.0.0", &[("templates/guard.yaml", &template)]));
        let findings = project.with_vendored(CHECK).ok().findings();
        assert_eq!(findings, ["note unknown-objects clusters/prod/web.yaml:2"], "{spec}{template}");
    }

    let variables =
        "postBuild: {substituteFrom: [{kind: Secret, name: on-the-cluster, optional: true}]}";
    let project = one_release("");
    project.write("clusters/prod/web.yaml", kustomization("web", "apps/web", variables));
    project.app(
        "apps/web",
        &release("shop", "web", &(chart("shop", "1.0.0") + "values: {replicaCount: '${COUNT}'}")),
    );
    project.with_vendored("check").ok().says("no findings");
}

#[test]
#[ignore = "needs helm"]
fn the_sample_s_chart_is_sound() {
    let project = Project::sample().with_helm();
    project.run("check").ok().says("no findings");
    project.replace("contrib/mailpit/base/release.yaml", "enabled: true", "enabled: false");
    let dangers = project.run("diff --base HEAD --format json").ok().dangers();
    assert_eq!(dangers, ["pruned PersistentVolumeClaim/shop/mailpit"]);
}

#[test]
#[ignore = "needs helm"]
fn a_value_that_the_chart_reads_in_any_way_is_no_warning() {
    let templates = [
        ("templates/_own.tpl", "{{ define `own` }}{{ .viaHelper }}{{ end }}"),
        (
            "templates/own.yaml",
            "# {{ include `own` .Values }} {{ index .Values `two words` }} {{ .Values.plain }}",
        ),
    ];
    let project = one_release(
        "values: {viaHelper: a, two words: b, plain: c, x-anchors: d, inValue: e, greeting: '{{ .Values.inValue }}'}",
    );
    project.vendor(&shop("1.0.0", &templates)).with_vendored("check").ok().says("no findings");
}
