//! Flux as the installer of a chart: a HelmRelease and its source. Paths in comments are in
//! fluxcd/helm-controller.

use serde_json::{Value as Json, json};

use super::{Flux, live, read, release, write};
use crate::config::{Environment, OnRemoval};
use crate::diagnostic::Result;
use crate::engine::fields::{append, finish};
use crate::engine::native::{
    ChartController, ChartPlace, DECLARED_AS, NativeChart, Upkeep, no_equivalent,
};
use crate::engine::{Context, UNIT_LABEL, Wait};
use crate::helm::Request;
use crate::k8s::Object;
use crate::k8s::json::{items, put};
use crate::lock::charts::{HELM_CHART, HELM_RELEASE, Record};
use crate::lock::handover::{EngineObject, KUSTOMIZATION};
use crate::model::{OwnerIndex, Release, Unit};

/// The labels that name an object's HelmRelease (internal/postrender/origin_labels.go).
const OWNER_NAME: &str = "helm.toolkit.fluxcd.io/name";
const OWNER_NAMESPACE: &str = "helm.toolkit.fluxcd.io/namespace";
/// Helm puts this label on each object, also where the chart does not.
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

impl ChartController for Flux {
    fn declares_chart(&self, object: &Object) -> bool {
        release::is_release(object)
    }

    fn obstacle(&self, object: &Object) -> Option<&'static str> {
        let spec = &object.node["spec"];
        if !spec["kubeConfig"].is_null() {
            return Some("a `kubeConfig`");
        }
        spec["upgrade"]["preserveValues"]
            .is_true()
            .then_some("`preserveValues`, so git may lack some of its values")
    }

    fn particular_fields(&self) -> &'static [&'static str] {
        &[
            "/spec/serviceAccountName",
            "/spec/chart/spec/verify",
            "/spec/test/enable",
            "/spec/upgrade/remediation",
            "/spec/upgrade/force",
            "/spec/driftDetection/ignore",
            "/spec/healthCheckExprs",
        ]
    }

    fn upkeep(&self, object: &Object) -> Upkeep {
        let spec = &object.node["spec"];
        Upkeep {
            creates_namespace: spec["install"]["createNamespace"].is_true(),
            corrects_drift: spec["driftDetection"]["mode"].text() == Some("enabled"),
            is_suspended: spec["suspend"].is_true(),
        }
    }

    fn has_sources(&self) -> bool {
        true
    }

    fn name_for(&self, declared: &Object) -> String {
        declared.name().to_owned()
    }

    /// The release lives in Flux's own namespace, which is sure to exist. It has no remediation, which
    /// would uninstall what a failed install had taken over.
    fn write(&self, context: &Context, _: &Unit, chart: &NativeChart) -> Result<Vec<Json>> {
        let NativeChart { request, upkeep, .. } = chart;
        let is_artifact =
            matches!(&chart.place, ChartPlace::Published(it) if it.is_tag || it.digest.is_some());
        if is_artifact && !chart.values_files.is_empty() {
            return Err(no_equivalent("values files of a chart that a digest or a tag names"));
        }
        let metadata = json!({
            "name": self.name_for(chart.declared),
            "namespace": context.environment.settings.flux.namespace,
            "annotations": {DECLARED_AS: chart.declared.id().to_string()},
        });
        let crds = if request.includes_crds { "CreateReplace" } else { "Skip" };
        let skips_schema = request.skips_schema.then_some(true);
        let mut object = finish(
            json!({
                "apiVersion": "helm.toolkit.fluxcd.io/v2",
                "kind": HELM_RELEASE.name,
                "metadata": metadata,
                "spec": {
                    "interval": "10m",
                    "suspend": upkeep.is_suspended.then_some(true),
                    "dependsOn": Json::from_iter(chart.needs.iter().map(|name| json!({"name": name}))),
                    "releaseName": request.name,
                    "targetNamespace": request.namespace,
                    "storageNamespace": request.namespace,
                    "install": {
                        "crds": crds,
                        "createNamespace": upkeep.creates_namespace.then_some(true),
                        "disableSchemaValidation": skips_schema,
                    },
                    "upgrade": {"crds": crds, "disableSchemaValidation": skips_schema},
                    "driftDetection": {"mode": upkeep.corrects_drift.then_some("enabled")},
                },
            }),
            &[],
        );
        let source = name_chart(context, chart, &mut object).map(|(kind, spec)| {
            let api = "source.toolkit.fluxcd.io/v1";
            finish(
                json!({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}),
                &[],
            )
        });
        if !chart.values.is_null() {
            put(&mut object, "/spec/values", chart.values.clone());
        }
        Ok([object].into_iter().chain(source).collect())
    }

    /// A suspended HelmRelease is not uninstalled (internal/controller/helmrelease_controller.go).
    fn hold(&self) -> Json {
        json!([{"op": "add", "path": "/spec/suspend", "value": true}])
    }

    fn soften(&self, object: &Object) -> Vec<Json> {
        let actions = ["install", "upgrade"].into_iter();
        let remedied =
            actions.filter(|action| !object.node["spec"][*action]["remediation"].is_null());
        remedied
            .map(|action| json!({"op": "remove", "path": format!("/spec/{action}/remediation")}))
            .collect()
    }

    fn add_patch(&self, object: &mut Json, unit: &str, patch: &Json) -> bool {
        let is_its = object["kind"] == KUSTOMIZATION.name
            && object["metadata"]["labels"][UNIT_LABEL] == unit;
        if is_its && !items(&object["spec"]["patches"]).any(|had| had == patch) {
            append(object, &["spec", "patches"], std::slice::from_ref(patch));
        }
        is_its
    }

    fn may_delete(&self, live: &Json) -> Option<String> {
        let policy = read::policy(&live["spec"]);
        (policy.prune || policy.on_removal == OnRemoval::Delete)
            .then(|| "can still delete its objects".to_owned())
    }

    fn unheld(&self, live: &Json) -> Option<String> {
        (live["spec"]["suspend"] != true).then(|| "is not suspended yet".to_owned())
    }

    fn uninstalled(&self, id: &EngineObject, live: &Json) -> Option<Wait> {
        live::unadopted(live, &OwnerIndex::default()).map(|reason| Wait::new(id, reason))
    }

    /// A deleted HelmRelease that is suspended leaves the HelmChart that it has made.
    fn traces(&self, object: &Object, request: &Request) -> (Option<Record>, Option<EngineObject>) {
        let record = Record {
            namespace: Release::of(object).storage_namespace,
            release: request.name.clone(),
        };
        let source = &object.node["spec"]["chart"]["spec"]["sourceRef"];
        let chart = (!source.is_null()).then(|| EngineObject {
            kind: HELM_CHART,
            namespace: source["namespace"].text().unwrap_or(object.namespace()).to_owned(),
            name: format!("{}-{}", object.namespace(), object.name()),
        });
        (Some(record), chart)
    }

    fn field_managers(&self) -> &'static [&'static str] {
        &["helm-controller"]
    }

    fn marks(&self, live: &Json, wanted: &Object, _: &Environment) -> Option<(EngineObject, Json)> {
        let labels = &live["metadata"]["labels"];
        let (namespace, name) =
            (labels[OWNER_NAMESPACE].as_str()?.into(), labels[OWNER_NAME].as_str()?.into());
        let mut unmark = json!({
            "labels": {OWNER_NAME: null, OWNER_NAMESPACE: null},
            "annotations": {"meta.helm.sh/release-name": null, "meta.helm.sh/release-namespace": null},
        });
        if wanted.labels()[MANAGED_BY].is_null() {
            unmark["labels"][MANAGED_BY] = Json::Null;
        }
        Some((EngineObject { kind: HELM_RELEASE, namespace, name }, unmark))
    }
}

/// Has the HelmRelease name its chart. Returns the kind and the `spec` of the source that this needs.
fn name_chart(
    context: &Context,
    chart: &NativeChart,
    release: &mut Json,
) -> Option<(&'static str, Json)> {
    let name = release["metadata"]["name"].clone();
    let remote = match &chart.place {
        ChartPlace::Published(remote) => remote,
        ChartPlace::Folder(path) => {
            // Otherwise Flux would hold an edit back until the chart has a new version.
            let source =
                json!({"kind": "GitRepository", "name": write::branch_source(context.environment)});
            put(
                release,
                "/spec/chart/spec",
                json!({"chart": format!("./{path}"), "reconcileStrategy": "Revision", "sourceRef": source}),
            );
            return None;
        }
    };
    if remote.is_tag || remote.digest.is_some() {
        put(release, "/spec/chartRef", json!({"kind": "OCIRepository", "name": name}));
        let spec = json!({
            "interval": "1h",
            "url": format!("{}/{}", remote.repository, remote.name),
            "ref": {"digest": remote.digest, "tag": remote.digest.is_none().then_some(&remote.version)},
            "layerSelector": {"mediaType": CHART_LAYER, "operation": "copy"},
        });
        return Some(("OCIRepository", spec));
    }
    let own = (!chart.values_files.is_empty()).then_some("values.yaml");
    let spec = json!({
        "chart": remote.name,
        "version": Some(&remote.version).filter(|version| !version.is_empty()),
        "valuesFiles": Json::from_iter(own.into_iter().chain(chart.values_files.iter().map(String::as_str))),
        "sourceRef": {"kind": "HelmRepository", "name": name},
    });
    put(release, "/spec/chart/spec", finish(spec, &[]));
    let kind = remote.repository.starts_with("oci://").then_some("oci");
    Some(("HelmRepository", json!({"interval": "1h", "type": kind, "url": remote.repository})))
}
