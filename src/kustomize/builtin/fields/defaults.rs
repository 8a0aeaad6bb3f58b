//! The fields that kustomize knows without being told. The gaps are its own: it does not follow
//! a ConfigMap's name into a ReplicationController, for example.

use super::config::{Purpose, SpecUse};
use super::spec::{FieldSpec, filter};

type Specs = Vec<FieldSpec>;

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Returns kustomize's default field specs.
pub fn all() -> Vec<(SpecUse, Specs)> {
    let by_purpose = [
        (Purpose::Prefix, at("*", "metadata/name")),
        (Purpose::Suffix, at("*", "metadata/name")),
        (Purpose::Namespace, namespaces()),
        (Purpose::CommonLabels, [selectors(), template_labels()].concat()),
        (Purpose::TemplateLabels, template_labels()),
        (Purpose::Annotations, templates("annotations", "StatefulSet")),
        (Purpose::Vars, vars()),
        (Purpose::Images, images()),
        (
            Purpose::Replicas,
            made("Deployment ReplicationController ReplicaSet StatefulSet", "spec/replicas"),
        ),
    ];
    let by_purpose = by_purpose.into_iter().map(|(purpose, specs)| (SpecUse::By(purpose), specs));
    by_purpose
        .chain(
            references().into_iter().map(|(kinds, specs)| (SpecUse::Naming(filter(&kinds)), specs)),
        )
        .collect()
}

/// Returns every one of `paths` in every one of `kinds`. Both are lists with spaces between the
/// items.
fn at(kinds: &str, paths: &str) -> Specs {
    kinds
        .split(' ')
        .flat_map(|kind| paths.split(' ').map(move |path| FieldSpec::of(kind, path)))
        .collect()
}

/// Like `at`, for fields that are created when they are missing.
fn made(kinds: &str, paths: &str) -> Specs {
    at(kinds, paths).into_iter().map(FieldSpec::creating).collect()
}

/// Like `at`, for paths that start at the pod's spec.
fn in_pods(kinds: &str, paths: &str) -> Specs {
    let mut specs = Specs::new();
    for kind in kinds.split(' ') {
        let pod = match kind {
            "Pod" | "/v1/Pod" => "spec",
            "PodTemplate" => "template/spec",
            "CronJob" => "spec/jobTemplate/spec/template/spec",
            _ => "spec/template/spec",
        };
        specs.extend(paths.split(' ').map(|path| FieldSpec::of(kind, &format!("{pod}/{path}"))));
    }
    specs
}

/// Like `at`, for paths that start at a container.
fn in_containers(kinds: &str, paths: &str) -> Specs {
    let pairs = paths.split(' ').map(|path| format!("containers/{path} initContainers/{path}"));
    pairs.flat_map(|both| in_pods(kinds, &both)).collect()
}

fn namespaces() -> Specs {
    [
        made("Namespace", "metadata/name"),
        made("apiregistration.k8s.io//APIService", "spec/service/namespace"),
        at(
            "apiextensions.k8s.io//CustomResourceDefinition",
            "spec/conversion/webhook/clientConfig/service/namespace",
        ),
    ]
    .concat()
}

/// The object's own labels or annotations, and those of its templates.
fn templates(field: &str, stateful_set: &str) -> Specs {
    let workloads = format!(
        "/v1/ReplicationController Deployment ReplicaSet DaemonSet {stateful_set} batch//Job"
    );
    [
        made("*", &format!("metadata/{field}")),
        made(&workloads, &format!("spec/template/metadata/{field}")),
        made("batch//CronJob", &format!("spec/jobTemplate/metadata/{field}")),
        made("batch//CronJob", &format!("spec/jobTemplate/spec/template/metadata/{field}")),
    ]
    .concat()
}

fn template_labels() -> Specs {
    let claims = made("apps//StatefulSet", "spec/volumeClaimTemplates[]/metadata/labels");
    [templates("labels", "apps//StatefulSet"), claims].concat()
}

/// Returns the selector of a scheduling rule at `path` in a pod's spec.
fn scheduling(path: &str) -> Specs {
    in_pods("apps//Deployment apps//StatefulSet", &format!("{path}/labelSelector/matchLabels"))
}

fn affinity(rule: &str) -> Specs {
    let terms = [
        "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm",
        "requiredDuringSchedulingIgnoredDuringExecution",
    ];
    terms.iter().flat_map(|term| scheduling(&format!("affinity/{rule}/{term}"))).collect()
}

fn policy(path: &str) -> Specs {
    at("networking.k8s.io//NetworkPolicy", &format!("{path}/podSelector/matchLabels"))
}

fn selectors() -> Specs {
    [
        made("/v1/Service /v1/ReplicationController", "spec/selector"),
        made("Deployment ReplicaSet DaemonSet apps//StatefulSet", "spec/selector/matchLabels"),
        at("batch//Job policy//PodDisruptionBudget", "spec/selector/matchLabels"),
        at("batch//CronJob", "spec/jobTemplate/spec/selector/matchLabels"),
        affinity("podAffinity"),
        affinity("podAntiAffinity"),
        scheduling("topologySpreadConstraints"),
        policy("spec"),
        policy("spec/ingress/from"),
        policy("spec/egress/to"),
    ]
    .concat()
}

fn images() -> Specs {
    let paths = ["containers[]/image", "initContainers[]/image", "volumes[]/image/reference"];
    ["spec", "spec/template/spec"]
        .into_iter()
        .flat_map(|spec| paths.map(|path| FieldSpec::of("*", &format!("{spec}/{path}")).creating()))
        .collect()
}

fn vars() -> Specs {
    [
        in_containers(
            "Pod CronJob DaemonSet Deployment Job ReplicaSet StatefulSet",
            "args command env/value volumeMounts/mountPath",
        ),
        in_pods("Pod DaemonSet Deployment Job ReplicaSet", "volumes/nfs/server"),
        at("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server"),
        at("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
        at("PersistentVolume", "spec/nfs/server"),
        at("Deployment", "spec/template/metadata/annotations"),
        at("Ingress", "spec/rules/host spec/tls/hosts spec/tls/secretName"),
        at("Service", "spec/ports/port spec/ports/targetPort"),
        at("*", "metadata/labels metadata/annotations"),
    ]
    .concat()
}

fn references() -> Vec<(String, Specs)> {
    const RUNNERS: &str = "Pod StatefulSet Deployment ReplicationController CronJob Job DaemonSet";
    let bindings = format!("{RBAC}//RoleBinding {RBAC}//ClusterRoleBinding");
    let scaled = ["Deployment", "ReplicationController", "ReplicaSet", "StatefulSet"]
        .map(|kind| (kind.to_owned(), at("HorizontalPodAutoscaler", "spec/scaleTargetRef/name")));
    let others = [
        ("/v1/ConfigMap".into(), config_map_references()),
        ("/v1/Secret".into(), secret_references()),
        ("/v1/Service".into(), service_references()),
        (format!("{RBAC}//Role"), at(&format!("{RBAC}//RoleBinding"), "roleRef/name")),
        (format!("{RBAC}//ClusterRole"), at(&bindings, "roleRef/name")),
        (
            "/v1/ServiceAccount".into(),
            [at(&bindings, "subjects"), in_pods(RUNNERS, "serviceAccountName")].concat(),
        ),
        (
            "/v1/PersistentVolumeClaim".into(),
            in_pods(RUNNERS, "volumes/persistentVolumeClaim/claimName"),
        ),
        (
            "/v1/PersistentVolume".into(),
            [
                at("PersistentVolumeClaim", "spec/volumeName"),
                at("ClusterRole", "rules/resourceNames"),
            ]
            .concat(),
        ),
        (
            "storage.k8s.io/v1/StorageClass".into(),
            [
                at("PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
                at("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
            ]
            .concat(),
        ),
        ("scheduling.k8s.io/v1/PriorityClass".into(), in_pods(RUNNERS, "priorityClassName")),
        // No object has this group, so kustomize never follows an IngressClass's name.
        ("networking.k8s.io/v1/v1/IngressClass".into(), at("Ingress", "spec/ingressClassName")),
        (
            format!("{ADMISSION}//ValidatingAdmissionPolicy"),
            at(&format!("{ADMISSION}//ValidatingAdmissionPolicyBinding"), "spec/policyName"),
        ),
    ];
    scaled.into_iter().chain(others).collect()
}

const CONSUMERS: &str =
    "/v1/Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";

fn ingress_annotation(key: &str) -> Specs {
    at("Ingress", &format!("metadata/annotations/{}", key.replace('/', "\\/")))
}

fn config_map_references() -> Specs {
    [
        in_pods(CONSUMERS, "volumes/configMap/name volumes/projected/sources/configMap/name"),
        in_containers(CONSUMERS, "env/valueFrom/configMapKeyRef/name envFrom/configMapRef/name"),
        at("Node", "spec/configSource/configMap"),
        at("Role ClusterRole", "rules/resourceNames"),
        ingress_annotation("nginx.ingress.kubernetes.io/fastcgi-params-configmap"),
    ]
    .concat()
}

fn secret_references() -> Specs {
    [
        in_pods(CONSUMERS, "volumes/secret/secretName volumes/projected/sources/secret/name imagePullSecrets/name"),
        in_containers(CONSUMERS, "env/valueFrom/secretKeyRef/name envFrom/secretRef/name"),
        in_pods("serving.knative.dev/v1/Service", "containers/env/valueFrom/secretKeyRef/name"),
        at("Ingress", "spec/tls/secretName"),
        ingress_annotation("ingress.kubernetes.io/auth-secret"),
        ingress_annotation("nginx.ingress.kubernetes.io/auth-secret"),
        ingress_annotation("nginx.ingress.kubernetes.io/auth-tls-secret"),
        at("ServiceAccount", "imagePullSecrets/name"),
        at("StorageClass", "parameters/secretName parameters/adminSecretName parameters/userSecretName parameters/secretRef"),
        at("Role ClusterRole", "rules/resourceNames"),
        at("PersistentVolume", "spec/azureFile/secretName"),
    ]
    .concat()
}

fn service_references() -> Specs {
    let webhooks = format!(
        "{ADMISSION}//ValidatingWebhookConfiguration {ADMISSION}//MutatingWebhookConfiguration"
    );
    [
        at("apps//StatefulSet", "spec/serviceName"),
        at("Ingress", "spec/rules/http/paths/backend/serviceName spec/backend/serviceName"),
        at(
            "Ingress",
            "spec/rules/http/paths/backend/service/name spec/defaultBackend/service/name",
        ),
        at("apiregistration.k8s.io//APIService", "spec/service/name"),
        at(&webhooks, "webhooks/clientConfig/service"),
    ]
    .concat()
}
