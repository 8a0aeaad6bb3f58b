//! `charts: native`: each controller gets its own objects for a chart. None of this needs helm.

use serde_json::{Value, json};

use crate::support::charts::{chart, namespace, release, repository, source};
use crate::support::{Project, config_map};

pub const URL: &str = "https://charts.example.test";
const ARGO: &str = "argo-app-of-apps";

/// A Helm Application of `shop` 1.0.0 in the namespace `shop`, with these fields under `helm`.
pub fn helm_application(name: &str, helm: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\n\
         spec:\n  project: default\n  syncPolicy: {{automated: {{prune: true, selfHeal: true}}}}\n  \
         destination: {{server: 'https://kubernetes.default.svc', namespace: shop}}\n  \
         source: {{repoURL: '{URL}', chart: shop, targetRevision: 1.0.0, helm: {{{helm}}}}}\n"
    )
}

/// The HelmRelease `web` of `shop` 1.0.0 and its repository, with these further lines in its `spec`.
pub fn helm_release(spec: &str) -> String {
    repository(URL) + &release("shop", "web", &(chart("shop", "1.0.0") + spec))
}

/// An environment `dev` whose one unit has these objects and the namespace `shop`.
pub fn with_objects(engine: &str, settings: &str, objects: &str) -> Project {
    let project = Project::new();
    project.app("apps/web", &(namespace("shop") + objects)).stack("dev", &["apps/web"], "");
    project.configure(engine, settings);
    project
}

fn native(engine: &str, objects: &str) -> Project {
    with_objects(engine, "    charts: native\n", objects)
}

/// Generates, and reads the objects that the controller gets for the unit `web`, by kind and name.
fn generated(project: &Project, folder: &str) -> Value {
    project.run("generate --offline").ok();
    let rendered = project.run(&format!("render stacks/{folder}/dev/rendered/web --format json"));
    let named = rendered.objects().into_values().map(|object| {
        let [kind, name] =
            [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
        (format!("{kind}/{name}"), object)
    });
    named.collect()
}

fn keys(objects: &Value) -> Vec<&String> {
    let mut keys = Vec::from_iter(objects.as_object().unwrap().keys());
    keys.sort();
    keys
}

#[test]
fn a_helm_release_becomes_an_application_beside_the_plain_manifests() {
    let given = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: given, namespace: shop}\n\
                 data: {values.yaml: '{greeting: yes, tier: file}'}\n";
    let spec = "targetNamespace: shop\ninstall: {crds: Skip}\n\
                valuesFrom: [{kind: ConfigMap, name: given}]\nvalues: {tier: own, extra: null}";
    let objects = generated(&native(ARGO, &(helm_release(spec) + given)), "argo");
    assert_eq!(keys(&objects), ["Application/web.shop", "ConfigMap/given", "Namespace/shop"]);
    let application = &objects["Application/web.shop"];
    let (annotations, spec) = (&application["metadata"]["annotations"], &application["spec"]);
    assert_eq!(annotations["argocd.argoproj.io/compare-options"], "ServerSideDiff=true");
    assert_eq!(spec["destination"]["namespace"], "shop");
    let values = "greeting: true\ntier: own\nextra: null\n";
    let helm = json!({"releaseName": "shop-web", "skipCrds": true, "values": values});
    assert_eq!(
        spec["source"],
        json!({"repoURL": URL, "chart": "shop", "targetRevision": "1.0.0", "helm": helm})
    );
}

#[test]
fn an_application_becomes_a_helm_release_and_its_source() {
    let helm =
        "valuesObject: {tier: a, extra: {b: c}}, parameters: [{name: replicaCount, value: '2'}]";
    let objects = generated(&native("flux", &helm_application("web", helm)), "flux");
    assert_eq!(keys(&objects), ["HelmRelease/web", "HelmRepository/web", "Namespace/shop"]);
    assert_eq!(objects["HelmRepository/web"]["spec"]["url"], URL);
    let spec = &objects["HelmRelease/web"]["spec"];
    assert_eq!([&spec["releaseName"], &spec["targetNamespace"]], ["web", "shop"]);
    assert_eq!(spec["values"], json!({"tier": "a", "extra": {"b": "c"}, "replicaCount": 2}));
    assert_eq!(spec["install"], json!({"crds": "CreateReplace"}));
}

#[test]
fn a_registry_is_spelt_as_each_controller_wants_it() {
    let artifact =
        source("OCIRepository", "shop", "url: 'oci://r.test/charts/shop', ref: {semver: 1.x}");
    let by_reference = "chartRef: {kind: OCIRepository, name: shop, namespace: flux-system}";
    let objects =
        generated(&native(ARGO, &(artifact + &release("shop", "web", by_reference))), "argo");
    let source = &objects["Application/web.shop"]["spec"]["source"];
    assert_eq!(
        [&source["repoURL"], &source["chart"], &source["targetRevision"]],
        ["r.test/charts", "shop", "1.x"]
    );

    let objects = generated(
        &native("flux", &helm_application("web", "").replace(URL, "r.test/charts")),
        "flux",
    );
    let spec = &objects["HelmRepository/web"]["spec"];
    assert_eq!([&spec["type"], &spec["url"]], ["oci", "oci://r.test/charts"]);
}

#[test]
fn releases_keep_their_order_within_a_unit_and_between_units() {
    let after = |other: &str| format!("{}dependsOn: [{{name: {other}}}]", chart("shop", "1.0.0"));
    let project = native(ARGO, &(helm_release("") + &release("shop", "second", &after("web"))));
    project.app("apps/late", &release("shop", "third", &after("second")));
    project.stack("dev", &["apps/late", "apps/web"], "");
    let wave = |object: &Value| {
        let wave = object["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"].as_str();
        wave.map_or(0, |text| text.parse().unwrap())
    };
    let objects = generated(&project, "argo");
    assert_eq!(
        ["web", "second"].map(|it| wave(&objects[format!("Application/{it}.shop")])),
        [0, 1]
    );
    let [web, late] =
        ["web", "late"].map(|it| project.yaml(&format!("stacks/argo/dev/units/{it}.yaml")));
    assert!(wave(&web) < wave(&late));
}

#[test]
fn what_has_no_equivalent_is_refused_by_name_or_stays() {
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: shop}\n\
                  stringData: {values.yaml: 'password: hunter2'}\n";
    for (spec, cause) in [
        ("valuesFrom: [{kind: Secret, name: s}]", "values from a Secret"),
        ("postRenderers: [{kustomize: {images: [{name: web, newTag: '2'}]}}]", "a post-renderer"),
        ("upgrade: {preserveValues: true}", "`preserveValues`"),
    ] {
        let project = native(ARGO, &(helm_release(spec) + secret));
        let said = project.refuses("generate --offline").says(cause);
        assert!(
            !said.says("`HelmRelease/shop/web` under `chartsAsWritten`").stderr.contains("hunter2")
        );
        project
            .configure(ARGO, "    charts: native\n    chartsAsWritten: [HelmRelease/shop/web]\n");
        project.run("generate --offline").ok();
        assert!(!project.has("stacks/argo/dev/rendered"));
    }
}

#[test]
fn an_engines_own_charts_and_other_units_stay_as_they_are() {
    let project = with_objects("flux", "", &(helm_release("") + "---\n" + &config_map("a")));
    project.run("generate --offline").ok();
    project.commit("Deploy").configure("flux", "    charts: native\n").commit("Say native");
    project.run("generate --offline").ok();
    assert_eq!(project.git(&["diff", "--name-only"]), "stackbridge.lock");
    assert!(!project.read("stackbridge.lock").contains("handover"));
}

#[test]
fn bump_and_promote_move_the_declared_version_and_regenerate() {
    for (engine, declared) in [(ARGO, helm_release("")), ("flux", helm_application("web", ""))] {
        let prod = format!("  prod: {{stack: stacks/prod, engine: {engine}, charts: native}}\n");
        let project = with_objects(engine, &format!("    charts: native\n{prod}"), "");
        for name in ["dev", "prod"] {
            let folder = format!("apps/web/overlays/{name}");
            project.app(&folder, &(namespace("shop") + &declared)).stack(name, &[&folder], "");
        }
        project.git(&["clean", "-qf", "apps/web/kustomization.yaml", "apps/web/objects.yaml"]);
        project.run("generate --offline").ok();
        project.commit("Deploy");
        let count = |version| project.git(&["grep", "-lF", version]).lines().count();
        project.run("bump --offline --write --only shop --to 1.1.0").ok();
        assert_eq!(count("1.1.0"), 4);
        project.replace("apps/web/overlays/dev/objects.yaml", "1.1.0", "1.2.0");
        project.run("generate --offline").ok();
        project.commit("Bump").run("promote dev prod --offline --write").ok();
        assert_eq!(count("1.2.0"), 4);
        project.run("generate --check --offline").ok();
    }
}
