//! Our objects and verdicts for charts, beside what helm-controller and Argo CD really do.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::rig::{Controllers, isolated, serve as serve_git};
use crate::e2e::charts::changes;
use crate::support::charts::{
    self, Packed, by_id, chart, namespace, release, repository, serve, shop, shop_folder, source,
};
use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, Project, program};

/// No pod ever runs here, and the schema of one public chart is on a public host.
const NO_WAITING: &str =
    "install: {disableWait: true, disableHooks: true, disableSchemaValidation: true}
upgrade: {disableWait: true}
uninstall: {disableWait: true, disableHooks: true}
";

fn flux() -> (Cluster, Controllers) {
    let (cluster, mut controllers) = (Cluster::with_controllers(), Controllers::none());
    controllers.start_flux(&cluster);
    controllers.start_helm(&cluster);
    (cluster, controllers)
}

fn items(cluster: &Cluster, what: &str) -> Vec<Value> {
    cluster.get(what).map_or(Vec::new(), |list| list["items"].as_array().unwrap().clone())
}

/// Waits until helm-controller has done what it will with each release. Returns the failed ones.
fn settle(cluster: &Cluster) -> Vec<String> {
    let mut failed = Vec::new();
    eventually("the releases are settled", || {
        failed.clear();
        items(cluster, "helmreleases -A").iter().all(|release| {
            let conditions =
                release["status"]["conditions"].as_array().cloned().unwrap_or_default();
            let has = |kind: &str| {
                conditions.iter().any(|c| {
                    c["type"] == kind
                        && c["status"] == "True"
                        && c["observedGeneration"] == release["metadata"]["generation"]
                })
            };
            failed.extend(
                has("Stalled")
                    .then(|| release["metadata"]["namespace"].as_str().unwrap().to_owned()),
            );
            release["metadata"]["deletionTimestamp"].is_null()
                && (release["spec"]["suspend"] == true || has("Ready") || has("Stalled"))
        })
    });
    failed
}

/// Returns what we say the chart of one release or Application makes.
fn rendered(project: &Project, own: &str) -> BTreeMap<String, Value> {
    project.write("clusters/prod/own.yaml", own);
    let outcome = project.run("render --expand --entry clusters/prod --format json");
    assert_eq!(outcome.stderr, "");
    let mut objects = outcome.objects();
    objects.retain(|_, object| {
        let (group, kind) = (object["apiVersion"].as_str().unwrap(), &object["kind"]);
        !group.contains("fluxcd")
            && !group.contains("argoproj")
            && kind != "Namespace"
            && object["metadata"]["name"] != "given"
    });
    objects
}

/// Whether the two are equal, but where ours has the placeholder for a random value.
fn agrees(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, value)| b.get(key).is_some_and(|other| agrees(value, other)))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b))
        }
        _ => ours == theirs || ours == "volatile",
    }
}

/// Holds our objects to the manifest and the hooks that Helm has recorded, and `crds/` to the cluster.
fn assert_installed(cluster: &Cluster, namespace: &str, mut ours: BTreeMap<String, Value>) {
    let name = cluster.get(&format!("-n {namespace} helmrelease/web")).unwrap()["status"]["history"][0]["name"].as_str().unwrap().to_owned();
    let mut count = 0;
    for part in ["manifest", "hooks"] {
        let text = Outcome::of(
            cluster.command(program("helm")).args(["get", part, &name, "-n", namespace]),
        )
        .ok()
        .stdout;
        // kubectl reads YAML as the API server does.
        let listed = cluster.kubectl_with("annotate --local -o json unused-", &text).stdout;
        for mut theirs in
            serde_json::Deserializer::from_str(&listed).into_iter::<Value>().map(Result::unwrap)
        {
            if theirs["metadata"]["annotations"]["helm.sh/hook"]
                .as_str()
                .is_some_and(|hook| hook.starts_with("test"))
            {
                continue;
            }
            let own = |object: &&mut Value| {
                object["kind"] == theirs["kind"]
                    && object["metadata"]["name"] == theirs["metadata"]["name"]
            };
            let id = ours.iter_mut().find_map(|(id, object)| own(&object).then(|| id.clone()));
            let mut object = ours
                .remove(&id.unwrap_or_else(|| panic!("{namespace}: we lack {theirs}")))
                .unwrap();
            if theirs["metadata"]["namespace"].is_null() {
                let filled = object["metadata"].as_object_mut().unwrap().remove("namespace");
                assert!(filled.is_none_or(|filled| filled == namespace));
            }
            [&mut object, &mut theirs].into_iter().for_each(drop_tracking);
            assert!(agrees(&object, &theirs), "{namespace}:\n{object}\n{theirs}");
            count += 1;
        }
    }
    for (id, crd) in &ours {
        let live = cluster.get(id).unwrap_or_else(|| panic!("{namespace}: {id} is not installed"));
        assert_eq!(
            [&crd["kind"], &crd["spec"]["names"]["kind"]],
            [&json!("CustomResourceDefinition"), &live["spec"]["names"]["kind"]]
        );
    }
    println!("{namespace}: {count} objects are equal, and {} CRDs of crds/ exist", ours.len());
}

/// Removes the engines' own marks, and what the API server keeps of a write.
fn drop_tracking(object: &mut Value) {
    object.as_object_mut().unwrap().remove("status");
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| {
        !["generation", "resourceVersion", "managedFields"].contains(&key.as_str())
    });
    for map in ["labels", "annotations"] {
        let mut marks =
            metadata.remove(map).and_then(|marks| marks.as_object().cloned()).unwrap_or_default();
        marks.retain(|key, _| {
            !key.starts_with("helm.toolkit.fluxcd.io/") && key != "argocd.argoproj.io/tracking-id"
        });
        metadata.insert(map.to_owned(), marks.into());
    }
}

#[test]
#[ignore = "needs Flux's controllers and the public charts"]
fn public_charts_equal_what_helm_controller_installs() {
    isolated(|| {
        let ((cluster, _controllers), server) = (flux(), serve(charts::public()));
        let project = Project::wired(&repository(&server.url())).with_helm();
        cluster.apply(&repository(&server.url()));
        for Packed { name, version, .. } in charts::public() {
            let url = format!("url: 'oci://{}/charts/{name}'", server.host());
            let layer = "layerSelector: {mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip, operation: copy}";
            let artifact = source(
                "OCIRepository",
                &name,
                &format!("{url}, insecure: true, ref: {{tag: {version}}}, {layer}"),
            );
            let by_ref = format!(
                "chartRef: {{kind: OCIRepository, name: {name}, namespace: flux-system}}\n"
            );
            for (way, sources, lines) in
                [("http", String::new(), chart(&name, &version)), ("oci", artifact, by_ref)]
            {
                let place = format!("{way}-{name}");
                let spec = format!(
                    "{lines}{NO_WAITING}releaseName: {way}\nvalues: {}",
                    charts::values_for(&name, true)
                );
                let objects = namespace(&place) + &sources + &release(&place, "web", &spec);
                cluster.apply(&objects);
                assert_eq!(settle(&cluster), [""; 0]);
                assert_installed(&cluster, &place, rendered(&project, &objects));
                cluster.kubectl(&format!("-n {place} delete helmrelease web")).ok();
            }
        }
    });
}

#[test]
#[ignore = "needs Flux's controllers"]
fn values_and_post_renderers_equal_what_helm_controller_installs() {
    isolated(|| {
        let (cluster, _controllers) = flux();
        let server = serve(vec![shop("1.0.0", &[("other.yaml", "greeting: off\nextra: {z: 1}")])]);
        let project = Project::new().with_helm();
        let git = serve_git(project.root());
        let url = format!("{}/platform", git.url());
        let sources = repository(&server.url())
            + &source("GitRepository", "git", &format!("url: '{url}', ref: {{branch: main}}"));
        project.git(&["remote", "set-url", "origin", &url]);
        project.copy_in(&shop_folder(), "charts/shop");
        project
            .write("clusters/prod/all.yaml", &sources)
            .write("own.yaml", "tier: own")
            .commit("Add the chart");
        cluster.apply(&sources);

        let published = chart("shop", "1.x");
        let target = |path: &str| {
            format!("{{kind: ConfigMap, name: given, valuesKey: word, targetPath: {path}}}")
        };
        let in_git = "chart: {spec: {chart: charts/shop, reconcileStrategy: Revision, valuesFiles: [charts/shop/values.yaml, \
            own.yaml], sourceRef: {kind: GitRepository, name: git, namespace: flux-system}}}";
        let rows = [
            format!(
                "{published}valuesFrom: [{{kind: ConfigMap, name: given}}]\nvalues: {{extra: {{a: null, c: 12345678}}}}"
            ),
            format!(
                "{published}valuesFrom: [{}, {}]\nvalues: {{greeting: b, extra: {{b: b}}}}",
                target("extra.b"),
                target("greeting")
            ),
            format!(
                "{published}valuesFrom: [{{kind: ConfigMap, name: given}}, {}]\nvalues: {{extra: {{b: b}}}}",
                target("extra.b")
            ),
            format!("{published}valuesFrom: [{}, {}]", target("'extra.l[1]'"), target("extra.b")),
            published
                .replace("chart: shop,", "chart: shop, valuesFiles: [values.yaml, other.yaml],"),
            format!("{published}releaseName: {}", "a".repeat(53)),
            format!(
                "{published}commonMetadata: {{labels: {{a: b}}}}\npostRenderers: [{{kustomize: {{images: [{{name: web, newTag: '2'}}], \
                 patches: [{{target: {{kind: ConfigMap}}, patch: '- {{op: add, path: /immutable, value: true}}'}}]}}}}]"
            ),
            in_git.to_owned(),
        ];
        for (at, lines) in rows.iter().enumerate() {
            let place = format!("row-{at}");
            let given = format!(
                "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: given, namespace: {place}}}, \
                 data: {{values.yaml: '{{greeting: yes, extra: {{b: file}}}}', word: '12345678'}}}}\n"
            );
            let objects = namespace(&place)
                + &given
                + &release(&place, "web", &format!("{NO_WAITING}{lines}"));
            cluster.apply(&objects);
            assert_eq!(settle(&cluster), [""; 0]);
            assert_installed(&cluster, &place, rendered(&project, &objects));
        }
    });
}

#[test]
#[ignore = "needs Flux's controllers"]
fn a_release_loses_exactly_what_the_verdict_says() {
    isolated(|| {
        let ((cluster, _controllers), server) = (flux(), serve(changes::versions()));
        let [before, after] = [false, true].map(|is_after| changes::releases(is_after, NO_WAITING));
        for objects in
            [repository(&server.url()) + &before.replace("suspend: true", ""), before.clone()]
        {
            cluster.apply(&objects);
            assert_eq!(settle(&cluster), [""; 0]);
        }
        let identities = || {
            let mut objects =
                by_id(items(&cluster, "persistentvolumeclaims,customresourcedefinitions -A"));
            objects.retain(|_, object| object["metadata"]["deletionTimestamp"].is_null());
            BTreeMap::from_iter(
                objects.into_iter().map(|(id, object)| (id, object["metadata"]["uid"].clone())),
            )
        };
        let was = identities();
        cluster.apply(&after);
        for name in ["removed", "removed-kept", "removed-suspended"] {
            cluster.kubectl(&format!("-n {name} delete helmrelease web")).ok();
        }
        let (failed, is) = (settle(&cluster), identities());
        let lost =
            was.iter().filter(|(id, uid)| is.get(*id) != Some(uid)).map(|(id, _)| id.as_str());
        let dangers = changes::expected();
        let mut foreseen: Vec<_> =
            dangers.iter().map(|danger| danger.split_once(' ').unwrap().1).collect();
        foreseen.retain(|id| was.contains_key(*id));
        foreseen.sort();
        assert_eq!(Vec::from_iter(lost), foreseen);
        assert!(failed.contains(&"reselected".to_owned()), "{failed:?}");
    });
}

#[test]
#[ignore = "needs Argo CD's controllers and the public charts"]
fn public_charts_equal_what_argo_cd_installs() {
    isolated(|| {
        let (cluster, mut controllers) = (Cluster::start(), Controllers::none());
        controllers.start_argo(&cluster);
        let (server, project) = (serve(charts::public()), Project::new().with_helm());
        let registry = format!("{}/charts", server.host());
        cluster.apply(&json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": "charts", "namespace": "argocd", "labels": {"argocd.argoproj.io/secret-type": "repository"}},
            "stringData": {"url": registry, "type": "helm", "name": "charts", "enableOCI": "true", "insecureOCIForceHttp": "true"},
        }).to_string());
        for Packed { name, version, .. } in charts::public() {
            for (way, url) in [("http", server.url()), ("oci", registry.clone())] {
                let place = format!("{way}-{name}");
                let helm = json!({
                    "releaseName": way, "valuesObject": charts::values_for(&name, false), "skipSchemaValidation": true,
                    "parameters": [{"name": "podAnnotations.note", "value": "$ARGOCD_APP_NAME, $$1"}],
                });
                let application = json!({
                    "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
                    "metadata": {"name": place, "namespace": "argocd"},
                    "spec": {
                        "project": "default",
                        "source": {"repoURL": url, "chart": name, "targetRevision": version, "helm": helm},
                        "destination": {"server": "https://kubernetes.default.svc", "namespace": place},
                        "syncPolicy": {"automated": {}, "syncOptions": ["CreateNamespace=true", "ServerSideApply=true"]},
                    },
                });
                cluster.apply(&application.to_string());
                assert_synced(&cluster, &place, rendered(&project, &application.to_string()));
                cluster.kubectl(&format!("-n argocd delete application {place}")).ok();
                // An Application of CRDs that are all there counts as synced, and applies nothing.
                cluster.kubectl("delete crd -l !app.kubernetes.io/part-of").ok();
            }
        }
    });
}

/// Applies our objects in Argo CD's name, as a dry run. Any field that we lack, add or have otherwise
/// then shows as a difference from what is live.
fn assert_synced(cluster: &Cluster, name: &str, ours: BTreeMap<String, Value>) {
    let mut status = Value::Null;
    eventually(&format!("{name} is synced"), || {
        status = cluster.get(&format!("-n argocd application/{name}")).unwrap()["status"].clone();
        status["operationState"]["phase"] == "Succeeded"
    });
    let synced = status["operationState"]["syncResult"]["resources"].as_array().unwrap().iter();
    let synced = synced
        .filter(|each| each["kind"] != "Namespace")
        .map(|each| format!("{} {}", each["kind"], each["name"]));
    let named = ours.values().map(|each| format!("{} {}", each["kind"], each["metadata"]["name"]));
    assert_eq!(std::collections::BTreeSet::from_iter(named), synced.collect(), "{name}");

    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(ours.values())})
        .to_string();
    let trial = "apply --server-side --dry-run=server --field-manager=argocd-controller -o json";
    let [tried, live] = [trial, "get -o json"].map(|line| {
        let mut objects = cluster.kubectl_with(line, &list).objects();
        objects.values_mut().for_each(drop_tracking);
        objects
    });
    for (id, object) in &live {
        assert_eq!(&tried[id], object, "{name}: {id}");
    }
    println!("{name}: {} objects are equal", live.len());
}
