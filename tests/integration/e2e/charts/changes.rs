//! What `diff` says a change does to a release's objects. `live::charts` plays the same rows.

use super::{NOWHERE, one_release};
use crate::support::Project;
use crate::support::charts::{
    Packed, chart, namespace, release, repository, serve, shop, shop_folder,
};
use crate::support::forges::GitHub;
use crate::wired::kustomization;

const KEEP: &str = "values: {persistence: {annotations: {helm.sh/resource-policy: keep}}}";
const KEEP_AND_OFF: &str =
    "values: {persistence: {enabled: false, annotations: {helm.sh/resource-policy: keep}}}";
const GONE: &str = "gone";

/// Each row has a namespace of its name, the release's lines before and after, and its dangers, in
/// which `_` is that namespace. The first line may be the chart's version.
const ROWS: &[(&str, &str, &str, &[&str])] = &[
    ("scaled", "", "values: {replicaCount: 2}", &[]),
    (
        "turned-off",
        "",
        "values: {persistence: {enabled: false}}",
        &["pruned PersistentVolumeClaim/_/data"],
    ),
    ("kept", KEEP, KEEP_AND_OFF, &[]),
    ("kept-too-late", "", KEEP_AND_OFF, &["pruned PersistentVolumeClaim/_/data"]),
    ("upgraded", "", "2.0.0", &["pruned PersistentVolumeClaim/_/data"]),
    (
        "removed",
        "values: {definesGadgets: true}",
        GONE,
        &["pruned CustomResourceDefinition/gadgets._.test", "pruned PersistentVolumeClaim/_/data"],
    ),
    ("removed-kept", KEEP, GONE, &[]),
    ("removed-suspended", "suspend: true", GONE, &[]),
    (
        "renamed",
        "",
        "releaseName: other",
        &["recreated HelmRelease/_/web", "recreated PersistentVolumeClaim/_/data"],
    ),
    ("reselected", "", "values: {tier: other}", &["immutable-field Deployment/_/web"]),
    (
        "hooked",
        "",
        "values: {persistence: {annotations: {helm.sh/hook: pre-upgrade}}}",
        &["recreated PersistentVolumeClaim/_/data"],
    ),
    (
        "crd-moved",
        "values: {definesGadgets: true}",
        "3.0.0",
        &["recreated CustomResourceDefinition/gadgets._.test"],
    ),
];

/// The second version renames the claim, and the third has a CRD in `crds/` that was a template.
pub fn versions() -> Vec<Packed> {
    let read = |path| std::fs::read_to_string(shop_folder().join(path)).unwrap();
    let values = read("values.yaml").replace("name: data", "name: storage");
    let crd = read("crds/widgets.yaml")
        .replace("idget", "adget")
        .replace("Wad", "Gad")
        .replace("wad", "gad");
    let crd = crd.replace("shop.test", "crd-moved.test");
    vec![
        shop("1.0.0", &[]),
        shop("2.0.0", &[("values.yaml", &values)]),
        shop("3.0.0", &[("crds/gadgets.yaml", &crd)]),
    ]
}

/// The objects of all rows, before or after the change. Each release also has the lines `shared`.
pub fn releases(is_after: bool, shared: &str) -> String {
    let mut text = String::new();
    for (name, before, after, _) in ROWS {
        let lines = if is_after { *after } else { *before };
        let (version, lines) = if lines.ends_with(".0.0") { (lines, "") } else { ("1.0.0", lines) };
        text += &namespace(name);
        if lines != GONE {
            text += &release(name, "web", &format!("{}{shared}{lines}", chart("shop", version)));
        }
    }
    text
}

pub fn expected() -> Vec<String> {
    let rows = ROWS
        .iter()
        .flat_map(|(name, .., dangers)| dangers.iter().map(|text| text.replace('_', name)));
    let mut all: Vec<_> = rows.collect();
    all.sort();
    all
}

#[test]
#[ignore = "needs helm"]
fn each_change_to_a_release_gets_its_verdict() {
    let project = Project::wired(&(repository(NOWHERE) + &releases(false, ""))).with_helm();
    for chart in versions() {
        project.vendor(&chart);
    }
    project
        .commit("Install")
        .write("clusters/prod/all.yaml", repository(NOWHERE) + &releases(true, ""));
    let outcome = project.with_vendored("diff --base HEAD --format json --fail-on danger").exits(1);
    assert_eq!(outcome.dangers(), expected());
}

#[test]
#[ignore = "needs helm"]
fn a_new_version_shows_without_its_labels_and_random_fields() {
    let project = one_release("");
    let values = std::fs::read_to_string(shop_folder().join("values.yaml")).unwrap();
    project.commit("Install").git(&["rm", "-q", "vendor/shop-1.0.0.tgz"]);
    project.vendor(&shop("1.1.0", &[("values.yaml", &values.replace("hello", "hi"))]));
    project.replace("clusters/prod/web.yaml", "1.0.0", "1.1.0");
    let diff = project.with_vendored("diff --base HEAD").ok().prints("chart shop 1.0.0 → 1.1.0");
    let text = diff.prints("ConfigMap/shop/settings  (chart shop)").prints("2 changed").stdout;
    assert!(!text.contains("Deployment") && !text.contains("Secret"), "{text}");
}

#[test]
#[ignore = "needs helm"]
fn values_in_another_unit_run_helm_for_their_release_alone_and_stay_secret() {
    let values = "{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: shop}, \
        stringData: {values.yaml: 'password: hunter22'}}";
    let spec = chart("shop", "1.0.0");
    let project = Project::new().with_logged_helm();
    project
        .app("apps/sources", &(repository(NOWHERE) + &namespace("shop") + &namespace("other")))
        .app("apps/values", values)
        .app(
            "apps/web",
            &release("shop", "web", &format!("{spec}valuesFrom: [{{kind: Secret, name: values}}]")),
        )
        .app("apps/other", &release("other", "other", &spec))
        .stack("dev", &["apps/sources", "apps/values", "apps/web", "apps/other"], "")
        .vendor(&shop("1.0.0", &[]))
        .configure("flux", "build: {chartFolder: vendor}\n");
    project.run("generate").ok();
    project.commit("Generate").run("check").ok();
    project.helm_runs();
    project.replace("apps/values/objects.yaml", "hunter22", "swordfish");
    let diff =
        project.run("diff --base HEAD --full").ok().prints("web in dev").prints("connect:<hidden>");
    assert!(!diff.stdout.contains("hunter22") && !diff.stdout.contains("swordfish"));
    let runs = project.helm_runs();
    assert!(!runs.is_empty() && runs.iter().all(|run| run.contains("-- web ")), "{runs:?}");
}

#[test]
#[ignore = "needs helm"]
fn an_edit_to_a_chart_in_git_is_seen_and_needs_a_new_version() {
    let project = Project::sample().with_helm();
    project.replace("contrib/mailpit/chart/templates/service.yaml", "8025", "80");
    project.run("diff --base HEAD").ok().prints("Service/shop/mailpit").says("keeps its version");
    project.replace("contrib/mailpit/chart/Chart.yaml", "1.0.0", "1.0.1");
    assert_eq!(project.run("diff --base HEAD").ok().stderr, "");
}

#[test]
#[ignore = "needs helm"]
fn a_version_that_is_not_at_hand_is_not_compared() {
    let project = one_release("");
    project.commit("Install").replace("clusters/prod/web.yaml", "1.0.0", "9.0.0");
    let diff = project
        .with_vendored("diff --base HEAD --fail-on danger")
        .ok()
        .prints("not fully compared");
    let diff = diff.says("the chart `shop 9.0.0` cannot be had");
    assert!(!diff.stdout.contains("PersistentVolumeClaim"), "{}", diff.stdout);
}

#[test]
#[ignore = "needs helm"]
fn a_bump_s_pull_request_carries_the_chart_s_diff_and_is_a_draft_if_it_deletes_a_claim() {
    let (server, github) = (serve(versions()[..2].to_vec()), GitHub::start());
    let project = Project::new().with_helm();
    let objects = repository(&server.url()) + &release("shop", "web", &chart("shop", "1.0.0"));
    project.app("apps/web", &objects).stack("dev", &["apps/web"], "").configure("flux", "");
    project.run("generate").ok();
    project.commit("Generate");
    github.host(project).run("bump --pr").ok();
    let pull = &github.state().pulls[0];
    for text in
        ["chart shop 1.0.0 → 2.0.0", "PersistentVolumeClaim/shop/storage", "would be deleted"]
    {
        assert!(pull.body.contains(text), "{}", pull.body);
    }
    assert!(pull.draft);
}

#[track_caller]
fn dangers(project: &Project) -> Vec<String> {
    project.with_vendored("diff --base HEAD --format json").ok().dangers()
}

#[test]
#[ignore = "needs helm"]
fn neither_suspension_nor_an_unchanged_hook_hides_a_loss() {
    let hook = "values: {tier: web, persistence: {annotations: {helm.sh/hook: pre-upgrade}}}";
    for (before, old, new, danger) in [
        ("suspend: true", "true", "true\n  values: {persistence: {enabled: false}}", "pruned"),
        ("suspend: true", "suspend: true", "releaseName: other", "recreated"),
        (hook, "tier: web", "replicaCount: 2", "recreated"),
    ] {
        let project = one_release(before);
        project.commit("Install").replace("clusters/prod/web.yaml", old, new);
        assert!(
            dangers(&project).contains(&format!("{danger} PersistentVolumeClaim/shop/data")),
            "{new}"
        );
    }
}

#[test]
#[ignore = "needs helm"]
fn a_release_whose_values_are_a_guess_is_never_called_safe() {
    let variables = "postBuild: {substituteFrom: [{kind: Secret, name: on-the-cluster}]}";
    let off = "values: {persistence: {enabled: false}, greeting: '${WORD:=a}'}";
    let project = one_release("");
    project.write("clusters/prod/web.yaml", kustomization("web", "apps/web", variables));
    project
        .app("apps/web", &release("shop", "web", &(chart("shop", "1.0.0") + off)))
        .commit("Install");
    project.replace("apps/web/objects.yaml", ":=a", ":=b");
    project.with_vendored("diff --base HEAD").ok().says("`helmrelease/web` may have changed");
    assert_eq!(dangers(project.app("apps/web", "")), ["pruned HelmRelease/shop/web"]);

    let project = one_release(
        "values: {persistence: {enabled: false}}\nvaluesFrom: [{kind: Secret, name: a, optional: true}]",
    );
    assert_eq!(
        dangers(project.commit("Install").write("clusters/prod/web.yaml", "")),
        ["pruned HelmRelease/shop/web"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_random_name_is_no_immutable_field_and_an_escaped_secret_stays_hidden() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: 'run-{{ randAlpha 9 | lower }}'}, \
        spec: {template: {spec: {containers: [{name: a, image: 'a:{{ .Values.replicaCount }}'}]}}}}";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: shop}, \
        stringData: {values.yaml: 'greeting: first<&>secret'}}";
    let project = one_release("values: {replicaCount: 1}\nvaluesFrom: [{kind: Secret, name: a}]");
    project
        .vendor(&shop("1.0.0", &[("templates/job.yaml", job)]))
        .write("clusters/prod/secret.yaml", secret);
    project.commit("Install").replace("clusters/prod/web.yaml", "Count: 1", "Count: 2");
    project.replace("clusters/prod/secret.yaml", "first", "second");
    let diff =
        project.with_vendored("diff --base HEAD --fail-on danger").ok().prints("data.greeting");
    assert!(!diff.stdout.contains("first") && !diff.stdout.contains("second"), "{}", diff.stdout);
}
