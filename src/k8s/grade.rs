//! What it costs to lose an object.

use super::Object;
use super::kinds::is_built_in;

/// The cost of an object's deletion, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// Nothing stops while it is gone.
    Harmless,
    /// Something stops until it is back.
    Disruptive,
    /// Other objects go with it, and they may hold data.
    TakesData,
    HoldsData,
}

/// The custom resources that are known not to hold data, by API group. A group that starts with a
/// dot stands for those below it, and `*` for each kind that has no earlier row.
const CUSTOM_RESOURCES: &[(&str, &str, Grade)] = {
    use Grade::{Disruptive, Harmless, TakesData};
    &[
        ("helm.toolkit.fluxcd.io", "HelmRelease", TakesData),
        ("kustomize.toolkit.fluxcd.io", "Kustomization", TakesData),
        ("fluxcd.controlplane.io", "ResourceSet FluxInstance ResourceSetInputProvider", TakesData),
        ("argoproj.io", "Application ApplicationSet ArgoCD", TakesData),
        ("helm.cattle.io", "HelmChart", TakesData),
        ("apiextensions.crossplane.io", "CompositeResourceDefinition", TakesData),
        ("pkg.crossplane.io", "Provider Configuration", TakesData),
        ("cluster.x-k8s.io", "*", TakesData),
        ("karpenter.sh", "NodePool", TakesData),
        ("kubeflow.org", "Profile", TakesData),
        (
            "monitoring.coreos.com",
            "ServiceMonitor PodMonitor PrometheusRule Probe ScrapeConfig",
            Harmless,
        ),
        ("monitoring.coreos.com", "AlertmanagerConfig", Disruptive),
        ("operator.victoriametrics.com", "VMServiceScrape VMPodScrape VMRule VMProbe", Harmless),
        ("grafana.integreatly.org", "GrafanaDashboard GrafanaFolder GrafanaDatasource", Harmless),
        ("autoscaling.k8s.io", "VerticalPodAutoscaler", Harmless),
        ("keda.sh", "ScaledObject", Harmless),
        ("keda.sh", "*", Disruptive),
        ("notification.toolkit.fluxcd.io", "*", Harmless),
        ("image.toolkit.fluxcd.io", "*", Harmless),
        ("source.toolkit.fluxcd.io", "*", Disruptive),
        ("argoproj.io", "AppProject Rollout AnalysisTemplate ClusterAnalysisTemplate", Disruptive),
        ("argoproj.io", "WorkflowTemplate ClusterWorkflowTemplate CronWorkflow", Disruptive),
        ("cert-manager.io", "*", Disruptive),
        ("trust.cert-manager.io", "*", Disruptive),
        ("external-secrets.io", "ExternalSecret ClusterExternalSecret", Disruptive),
        ("external-secrets.io", "SecretStore ClusterSecretStore", Disruptive),
        ("bitnami.com", "SealedSecret", Disruptive),
        ("secrets-store.csi.x-k8s.io", "*", Disruptive),
        ("gateway.networking.k8s.io", "*", Disruptive),
        ("gateway.envoyproxy.io", "*", Disruptive),
        ("networking.istio.io", "*", Disruptive),
        ("security.istio.io", "*", Disruptive),
        ("telemetry.istio.io", "*", Harmless),
        ("traefik.io", "*", Disruptive),
        ("traefik.containo.us", "*", Disruptive),
        ("route.openshift.io", "*", Disruptive),
        ("security.openshift.io", "*", Disruptive),
        ("cilium.io", "*", Disruptive),
        ("metallb.io", "*", Disruptive),
        ("kyverno.io", "*", Disruptive),
        (".gatekeeper.sh", "*", Disruptive),
        ("serving.knative.dev", "*", Disruptive),
        ("kubeflow.org", "PodDefault", Disruptive),
        ("snapshot.storage.k8s.io", "VolumeSnapshotClass", Disruptive),
        ("postgresql.cnpg.io", "Pooler ImageCatalog ClusterImageCatalog", Disruptive),
        ("kafka.strimzi.io", "KafkaUser KafkaBridge", Disruptive),
    ]
};

impl Grade {
    /// Grades an object. A custom resource is taken to hold data unless it is known not to, which
    /// covers the databases, queues, volumes and cloud resources of any operator.
    pub fn of(object: &Object) -> Self {
        if is_built_in(object) {
            return built_in(object);
        }
        let known = CUSTOM_RESOURCES.iter().find(|(group, kinds, _)| {
            (*group == object.group() || group.starts_with('.') && object.group().ends_with(group))
                && kinds.split(' ').any(|kind| kind == "*" || kind == object.kind())
        });
        match known {
            Some((.., Self::TakesData)) if leaves_its_objects(object) => Self::Disruptive,
            Some((.., grade)) => *grade,
            None => Self::HoldsData,
        }
    }

    /// Whether data may be lost with the object.
    pub fn is_data(self) -> bool {
        self >= Self::TakesData
    }
}

fn built_in(object: &Object) -> Grade {
    match object.kind() {
        "PersistentVolumeClaim" | "PersistentVolume" | "StatefulSet" => Grade::HoldsData,
        // What fills an empty Secret at run time may not be able to make the same value again.
        "Secret" if is_empty_secret(object) => Grade::HoldsData,
        "Namespace" | "CustomResourceDefinition" => Grade::TakesData,
        "Job" | "PodDisruptionBudget" | "HorizontalPodAutoscaler" | "Event" | "Lease" => {
            Grade::Harmless
        }
        _ => Grade::Disruptive,
    }
}

fn is_empty_secret(secret: &Object) -> bool {
    secret.node["data"].entries().chain(secret.node["stringData"].entries()).next().is_none()
}

/// Whether an object that deploys others is set up to leave them when it is deleted.
fn leaves_its_objects(object: &Object) -> bool {
    let spec = &object.node["spec"];
    let mut finalizers = object.node["metadata"]["finalizers"].texts();
    match (object.kind(), spec["deletionPolicy"].text()) {
        ("HelmRelease" | "Kustomization", _) if spec["suspend"].is_true() => true,
        ("Kustomization", None | Some("MirrorPrune")) => !spec["prune"].is_true(),
        ("Kustomization", Some(policy)) => policy == "Orphan",
        ("Application", _) => !finalizers.any(|name| name.starts_with("resources-finalizer.")),
        ("ApplicationSet", _) => {
            spec["syncPolicy"]["preserveResourcesOnDeletion"].is_true()
                && spec["template"]["metadata"]["finalizers"].items().is_empty()
                && spec["templatePatch"].is_null()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Grade::{Disruptive, Harmless, HoldsData, TakesData};
    use super::*;

    #[test]
    fn grades_by_kind_and_by_what_the_object_is_set_to_do() {
        let flux = "kustomize.toolkit.fluxcd.io/v1";
        for (api_version, kind, rest, grade) in [
            ("v1", "PersistentVolumeClaim", json!({}), HoldsData),
            ("v1", "Secret", json!({}), HoldsData),
            ("v1", "Secret", json!({"data": {"a": ""}}), Disruptive),
            ("v1", "Namespace", json!({}), TakesData),
            ("apps/v1", "Deployment", json!({}), Disruptive),
            ("batch/v1", "Job", json!({}), Harmless),
            ("postgresql.cnpg.io/v1", "Cluster", json!({}), HoldsData),
            ("unheard-of.test/v1", "Job", json!({}), HoldsData),
            ("monitoring.coreos.com/v1", "ServiceMonitor", json!({}), Harmless),
            ("monitoring.coreos.com/v1", "Prometheus", json!({}), HoldsData),
            ("constraints.gatekeeper.sh/v1", "Any", json!({}), Disruptive),
            ("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({}), TakesData),
            (
                "helm.toolkit.fluxcd.io/v2",
                "HelmRelease",
                json!({"spec": {"suspend": true}}),
                Disruptive,
            ),
            (flux, "Kustomization", json!({"spec": {"prune": true}}), TakesData),
            (flux, "Kustomization", json!({"spec": {"prune": false}}), Disruptive),
            (flux, "Kustomization", json!({"spec": {"deletionPolicy": "Delete"}}), TakesData),
            ("argoproj.io/v1alpha1", "Application", json!({}), Disruptive),
        ] {
            let mut json = rest;
            (json["apiVersion"], json["kind"]) = (api_version.into(), kind.into());
            assert_eq!(Grade::of(&Object::from(&json)), grade, "{json}");
        }
    }
}
