//! What kustomize knows of Kubernetes' kinds. It stopped at Kubernetes 1.21, and so must we.

use super::Gvk;

/// Whether kustomize knows the type as cluster-scoped. Any kind that is not listed counts as
/// namespaced, ClusterIssuer for example.
pub fn is_cluster_scoped(gvk: &Gvk) -> bool {
    let group = match gvk.kind.as_str() {
        "Namespace" | "Node" | "NodeProxyOptions" | "PersistentVolume" | "ComponentStatus" => {
            return gvk.group.is_empty() && gvk.version == "v1";
        }
        "PodSecurityPolicy" => return gvk.group == "policy" && gvk.version == "v1beta1",
        "FlowSchema" | "PriorityLevelConfiguration" => {
            return gvk.group == "flowcontrol.apiserver.k8s.io" && gvk.version == "v1beta1";
        }
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            "admissionregistration"
        }
        "CustomResourceDefinition" => "apiextensions",
        "APIService" => "apiregistration",
        "CertificateSigningRequest" => "certificates",
        "IngressClass" => "networking",
        "RuntimeClass" => "node",
        "ClusterRole" | "ClusterRoleBinding" => "rbac.authorization",
        "PriorityClass" => "scheduling",
        "CSIDriver" | "CSINode" | "StorageClass" | "VolumeAttachment" => "storage",
        _ => return false,
    };
    gvk.group.strip_suffix(".k8s.io") == Some(group)
        && matches!(gvk.version.as_str(), "v1" | "v1beta1")
}

/// The kinds that kustomize's legacy order puts first.
pub const FIRST_KINDS: &[&str] = &[
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
/// The kinds that kustomize's legacy order puts last.
pub const LAST_KINDS: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// Sorts the kinds in `first` before all others, and those in `last` after them.
pub fn rank(kind: &str, first: &[&str], last: &[&str]) -> usize {
    match last.iter().rposition(|known| *known == kind) {
        Some(at) => first.len() + 1 + at,
        None => first.iter().rposition(|known| *known == kind).unwrap_or(first.len()),
    }
}
