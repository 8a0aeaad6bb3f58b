//! The lists that a strategic-merge patch merges item by item, from the OpenAPI document of
//! Kubernetes 1.21.2, which kustomize bundles. Any other list is replaced whole, and so is every
//! list of a type that came later.

use crate::yaml::Node;

/// What a strategic merge knows of a field.
#[derive(Clone, Copy)]
pub enum Schema {
    Unknown,
    /// Only the fields that lead to a merged list.
    Fields(Fields),
    /// The keys that identify an item, and the item's fields. A list of scalars has no keys.
    Merged(&'static [&'static str], Fields),
}

type Fields = &'static [(&'static str, Schema)];

use Schema::{Fields as Of, Merged};

const fn by(keys: &'static [&'static str]) -> Schema {
    Merged(keys, &[])
}

const METADATA: (&str, Schema) =
    ("metadata", Of(&[("finalizers", by(&[])), ("ownerReferences", by(&["uid"]))]));
const CONDITIONS: (&str, Schema) = ("conditions", by(&["type"]));
const STATUS: (&str, Schema) = ("status", Of(&[CONDITIONS]));

const ENV: (&str, Schema) = ("env", by(&["name"]));
const MOUNTS: (&str, Schema) = ("volumeMounts", by(&["mountPath"]));
const DEVICES: (&str, Schema) = ("volumeDevices", by(&["devicePath"]));
const CONTAINERS: Schema =
    Merged(&["name"], &[ENV, MOUNTS, DEVICES, ("ports", by(&["containerPort", "protocol"]))]);
const POD_SPEC: (&str, Schema) = (
    "spec",
    Of(&[
        ("containers", CONTAINERS),
        ("initContainers", CONTAINERS),
        ("ephemeralContainers", Merged(&["name"], &[ENV, MOUNTS, DEVICES])),
        ("hostAliases", by(&["ip"])),
        ("imagePullSecrets", by(&["name"])),
        ("topologySpreadConstraints", by(&["topologyKey", "whenUnsatisfiable"])),
        (
            "volumes",
            Merged(&["name"], &[("ephemeral", Of(&[("volumeClaimTemplate", Of(&[METADATA]))]))]),
        ),
    ]),
);
const TEMPLATE: (&str, Schema) = ("template", Of(&[METADATA, POD_SPEC]));
const WORKLOAD_SPEC: (&str, Schema) = ("spec", Of(&[TEMPLATE]));

impl Schema {
    /// Returns the schema of the field `key`.
    pub fn field(self, key: &str) -> Self {
        let Of(fields) = self else { return Self::Unknown };
        fields.iter().find(|(known, _)| *known == key).map_or(Self::Unknown, |(_, schema)| *schema)
    }

    /// Returns the schema of a mapping with an `apiVersion` and a `kind`, even one inside a custom
    /// resource.
    pub fn of(node: &Node) -> Option<Self> {
        let (api_version, kind) = (node["apiVersion"].text()?, node["kind"].text()?);
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let group = group.strip_suffix(".k8s.io").map_or(Group::Old(group), Group::K8s);
        let is_known = versions(group, kind).contains(&version);
        is_known.then_some(Of(match kind {
            "Deployment"
            | "ReplicaSet"
            | "DaemonSet"
            | "StatefulSet"
            | "Job"
            | "ReplicationController" => &[METADATA, WORKLOAD_SPEC, STATUS],
            "CronJob" => {
                &[METADATA, ("spec", Of(&[("jobTemplate", Of(&[METADATA, WORKLOAD_SPEC]))]))]
            }
            "Pod" => &[
                METADATA,
                POD_SPEC,
                ("status", Of(&[CONDITIONS, ("podIPs", Merged(&["ip"], &[]))])),
            ],
            "PodTemplate" => &[METADATA, TEMPLATE],
            "Service" => {
                &[METADATA, ("spec", Of(&[("ports", Merged(&["port", "protocol"], &[]))])), STATUS]
            }
            "ServiceAccount" => &[METADATA, ("secrets", Merged(&["name"], &[]))],
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
                &[METADATA, ("webhooks", Merged(&["name"], &[]))]
            }
            "Node" => &[
                METADATA,
                ("spec", Of(&[("podCIDRs", Merged(&[], &[]))])),
                ("status", Of(&[CONDITIONS, ("addresses", Merged(&["type"], &[]))])),
            ],
            "CSINode" => &[METADATA, ("spec", Of(&[("drivers", Merged(&["name"], &[]))]))],
            "ComponentStatus" => &[METADATA, CONDITIONS],
            "APIService" | "PodDisruptionBudget" | "PersistentVolumeClaim" | "Namespace" => {
                &[METADATA, STATUS]
            }
            _ => &[METADATA],
        }))
    }
}

#[derive(Clone, Copy)]
enum Group<'a> {
    Old(&'a str),
    /// Without its `.k8s.io`.
    K8s(&'a str),
}

fn versions(group: Group, kind: &str) -> &'static [&'static str] {
    use Group::{K8s, Old};
    match (group, kind) {
        (
            Old(""),
            "Binding" | "ComponentStatus" | "ConfigMap" | "Endpoints" | "Event" | "LimitRange",
        )
        | (Old(""), "Namespace" | "Node" | "PersistentVolume" | "PersistentVolumeClaim" | "Pod")
        | (Old(""), "PodTemplate" | "ReplicationController" | "ResourceQuota" | "Secret")
        | (Old(""), "Service" | "ServiceAccount")
        | (
            Old("apps"),
            "ControllerRevision" | "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet",
        )
        | (Old("autoscaling"), "Scale")
        | (Old("batch"), "Job")
        | (K8s("authentication"), "TokenRequest")
        | (K8s("networking"), "NetworkPolicy") => &["v1"],
        (Old("batch"), "CronJob")
        | (Old("policy"), "PodDisruptionBudget")
        | (
            K8s("admissionregistration"),
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
        )
        | (K8s("apiextensions"), "CustomResourceDefinition")
        | (K8s("apiregistration"), "APIService")
        | (K8s("authentication"), "TokenReview")
        | (K8s("authorization"), "LocalSubjectAccessReview" | "SubjectAccessReview")
        | (K8s("authorization"), "SelfSubjectAccessReview" | "SelfSubjectRulesReview")
        | (K8s("certificates"), "CertificateSigningRequest")
        | (K8s("coordination"), "Lease")
        | (K8s("discovery"), "EndpointSlice")
        | (K8s("events"), "Event")
        | (K8s("networking"), "Ingress" | "IngressClass")
        | (K8s("node"), "RuntimeClass")
        | (
            K8s("rbac.authorization"),
            "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding",
        )
        | (K8s("scheduling"), "PriorityClass")
        | (K8s("storage"), "CSIDriver" | "CSINode" | "StorageClass" | "VolumeAttachment") => {
            &["v1", "v1beta1"]
        }
        (Old("extensions"), "Ingress")
        | (Old("policy"), "Eviction" | "PodSecurityPolicy")
        | (K8s("flowcontrol.apiserver"), "FlowSchema" | "PriorityLevelConfiguration")
        | (K8s("storage"), "CSIStorageCapacity") => &["v1beta1"],
        (Old("autoscaling"), "HorizontalPodAutoscaler") => &["v1", "v2beta1", "v2beta2"],
        _ => &[],
    }
}
