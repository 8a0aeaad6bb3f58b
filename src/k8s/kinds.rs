//! What is known about a kind without asking a cluster: its scope and its resource name.

use compact_str::{CompactString, format_compact};
use rustc_hash::FxHashMap;

use crate::k8s::{Object, ObjectId};

/// The kinds that Kubernetes serves, and those that some CRDs define.
#[derive(Clone, Debug, Default)]
pub struct Kinds {
    /// By kind. Few kinds exist in more than one group.
    defined: FxHashMap<CompactString, FxHashMap<CompactString, Definition>>,
}

#[derive(Clone, Debug)]
struct Definition {
    namespaced: bool,
    plural: CompactString,
    crd: Object,
}

impl Kinds {
    /// The built-in kinds, plus those that the CRDs among `objects` define.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut kinds = Self::default();
        kinds.add(objects);
        kinds
    }

    /// Learns the kinds that the CRDs among `objects` define.
    pub fn add<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        for crd in objects.into_iter().filter(|object| is_crd(object)) {
            let spec = &crd.node["spec"];
            let (Some(group), Some(kind)) = (spec["group"].text(), spec["names"]["kind"].text())
            else {
                continue;
            };
            let definition = Definition {
                namespaced: spec["scope"].text() != Some("Cluster"),
                plural: spec["names"]["plural"].text().map_or_else(|| plural(kind), Into::into),
                crd: crd.clone(),
            };
            self.defined.entry(kind.into()).or_default().insert(group.into(), definition);
        }
    }

    /// `None` for a kind that nothing here defines.
    pub fn is_namespaced(&self, object: &Object) -> Option<bool> {
        let (group, kind) = (object.group(), object.kind());
        if let Some((namespaced, cluster)) = built_in(group) {
            let listed = |kinds: &[&str]| kinds.contains(&kind);
            return (listed(namespaced) || listed(cluster)).then(|| listed(namespaced));
        }
        match self.definition(object) {
            Some(definition) => Some(definition.namespaced),
            None => is_well_known_cluster_kind(group, kind).then_some(false),
        }
    }

    /// The identity that the cluster sees: kustomize stamps a namespace on cluster-scoped custom
    /// resources too, and the API server drops it.
    pub fn id(&self, object: &Object) -> ObjectId {
        ObjectId::new(object.group(), object.kind(), self.namespace(object), object.name())
    }

    /// Empty for a cluster-scoped kind, whatever the object says.
    pub fn namespace<'a>(&self, object: &'a Object) -> &'a str {
        if self.is_namespaced(object) == Some(false) { "" } else { object.namespace() }
    }

    /// The name of the object's resource in URLs and in webhook rules, such as `ingresses`.
    pub fn resource(&self, object: &Object) -> CompactString {
        self.definition(object).map_or_else(|| plural(object.kind()), |known| known.plural.clone())
    }

    /// Returns the CRD that defines the object's kind, if it is one of those that were given.
    pub fn crd(&self, object: &Object) -> Option<&Object> {
        self.definition(object).map(|definition| &definition.crd)
    }

    /// Whether one of the CRDs that were given defines the kind.
    pub fn defines(&self, group: &str, kind: &str) -> bool {
        self.defined.get(kind).is_some_and(|groups| groups.contains_key(group))
    }

    fn definition(&self, object: &Object) -> Option<&Definition> {
        self.defined.get(object.kind())?.get(object.group())
    }
}

pub fn is_crd(object: &Object) -> bool {
    object.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// Whether Kubernetes itself serves, or once served, the object's API group.
pub fn is_built_in(object: &Object) -> bool {
    built_in(object.group()).is_some()
}

/// Whether the object may hold data, if nothing is assumed of any custom resource. Generated files
/// depend on this, so unlike [`super::Grade`] it never learns of a kind.
pub fn holds_data(object: &Object) -> bool {
    !is_built_in(object)
        || is_crd(object)
        || matches!(
            object.kind(),
            "Namespace" | "PersistentVolumeClaim" | "PersistentVolume" | "StatefulSet"
        )
}

/// The convention that every built-in kind and nearly every CRD follows.
fn plural(kind: &str) -> CompactString {
    let lower = CompactString::from_str_to_lowercase(kind);
    match lower.strip_suffix('y') {
        _ if lower == "endpoints" => lower,
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format_compact!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|end| lower.ends_with(end)) => lower + "es",
        _ => lower + "s",
    }
}

/// Lists each kind that every supported Kubernetes serves, with its API version.
pub fn served() -> impl Iterator<Item = (&'static str, &'static str)> {
    const API_VERSIONS: &str = "v1 apps/v1 admissionregistration.k8s.io/v1 apiextensions.k8s.io/v1 \
        apiregistration.k8s.io/v1 autoscaling/v1 autoscaling/v2 batch/v1 certificates.k8s.io/v1 \
        coordination.k8s.io/v1 discovery.k8s.io/v1 events.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1 \
        networking.k8s.io/v1 node.k8s.io/v1 policy/v1 rbac.authorization.k8s.io/v1 \
        scheduling.k8s.io/v1 storage.k8s.io/v1";
    const NOT_IN_THESE: &str = "PodSecurityPolicy MutatingAdmissionPolicy LeaseCandidate \
        MutatingAdmissionPolicyBinding PodCertificateRequest ClusterTrustBundle";
    API_VERSIONS.split_whitespace().flat_map(|api_version| {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let (namespaced, cluster) = built_in(group).unwrap_or_default();
        let kinds = namespaced.iter().chain(cluster).copied();
        kinds
            .filter(|kind| !NOT_IN_THESE.split_whitespace().any(|other| other == *kind))
            .map(move |kind| (api_version, kind))
    })
}

type Names = &'static [&'static str];

/// A built-in group's namespaced kinds and its cluster-scoped ones.
fn built_in(group: &str) -> Option<(Names, Names)> {
    Some(match group {
        "" => (
            &[
                "ConfigMap",
                "Service",
                "ServiceAccount",
                "Secret",
                "PersistentVolumeClaim",
                "Pod",
                "Endpoints",
                "Event",
                "LimitRange",
                "PodTemplate",
                "ReplicationController",
                "ResourceQuota",
            ],
            &["Namespace", "Node", "PersistentVolume"],
        ),
        "apps" => {
            (&["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision"], &[])
        }
        "admissionregistration.k8s.io" => (
            &[],
            &[
                "MutatingWebhookConfiguration",
                "ValidatingWebhookConfiguration",
                "MutatingAdmissionPolicy",
                "MutatingAdmissionPolicyBinding",
                "ValidatingAdmissionPolicy",
                "ValidatingAdmissionPolicyBinding",
            ],
        ),
        "apiextensions.k8s.io" => (&[], &["CustomResourceDefinition"]),
        "apiregistration.k8s.io" => (&[], &["APIService"]),
        "autoscaling" => (&["HorizontalPodAutoscaler"], &[]),
        "batch" => (&["Job", "CronJob"], &[]),
        "certificates.k8s.io" => {
            (&["PodCertificateRequest"], &["CertificateSigningRequest", "ClusterTrustBundle"])
        }
        "coordination.k8s.io" => (&["Lease", "LeaseCandidate"], &[]),
        "discovery.k8s.io" => (&["EndpointSlice"], &[]),
        "events.k8s.io" => (&["Event"], &[]),
        "extensions" => (
            &["Deployment", "DaemonSet", "ReplicaSet", "Ingress", "NetworkPolicy"],
            &["PodSecurityPolicy"],
        ),
        "flowcontrol.apiserver.k8s.io" => (&[], &["FlowSchema", "PriorityLevelConfiguration"]),
        "networking.k8s.io" => {
            (&["Ingress", "NetworkPolicy"], &["IngressClass", "IPAddress", "ServiceCIDR"])
        }
        "node.k8s.io" => (&[], &["RuntimeClass"]),
        "policy" => (&["PodDisruptionBudget"], &["PodSecurityPolicy"]),
        "rbac.authorization.k8s.io" => {
            (&["Role", "RoleBinding"], &["ClusterRole", "ClusterRoleBinding"])
        }
        "resource.k8s.io" => (
            &["ResourceClaim", "ResourceClaimTemplate"],
            &["DeviceClass", "DeviceTaintRule", "ResourceSlice"],
        ),
        "scheduling.k8s.io" => (&[], &["PriorityClass"]),
        "storage.k8s.io" => (
            &["CSIStorageCapacity"],
            &["StorageClass", "CSIDriver", "CSINode", "VolumeAttachment", "VolumeAttributesClass"],
        ),
        _ => return None,
    })
}

/// For kinds whose CRD an operator or a chart installs, so that no manifest shows their scope.
fn is_well_known_cluster_kind(group: &str, kind: &str) -> bool {
    let kinds: Names = match group {
        "cert-manager.io" => &["ClusterIssuer"],
        "trust.cert-manager.io" => &["Bundle"],
        "external-secrets.io" => {
            &["ClusterSecretStore", "ClusterExternalSecret", "ClusterPushSecret"]
        }
        "gateway.networking.k8s.io" => &["GatewayClass"],
        "snapshot.storage.k8s.io" => &["VolumeSnapshotClass", "VolumeSnapshotContent"],
        "kyverno.io" => &["ClusterPolicy", "ClusterCleanupPolicy"],
        "templates.gatekeeper.sh" => &["ConstraintTemplate"],
        "constraints.gatekeeper.sh" => return true,
        "cilium.io" => &["CiliumClusterwideNetworkPolicy", "CiliumLoadBalancerIPPool"],
        "karpenter.sh" => &["NodePool", "NodeClaim"],
        "karpenter.k8s.aws" => &["EC2NodeClass"],
        "keda.sh" => &["ClusterTriggerAuthentication"],
        "argoproj.io" => &["ClusterWorkflowTemplate", "ClusterAnalysisTemplate"],
        "pkg.crossplane.io" => &["Provider", "Configuration", "Function"],
        "apiextensions.crossplane.io" => &["Composition", "CompositeResourceDefinition"],
        "postgresql.cnpg.io" => &["ClusterImageCatalog"],
        "security.openshift.io" => &["SecurityContextConstraints"],
        _ => &[],
    };
    kinds.contains(&kind)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::yaml::Node;

    fn object(api_version: &str, kind: &str) -> Object {
        let metadata = json!({"name": "x", "namespace": "web"});
        let json = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        Object::new(Node::from(&json), None)
    }

    #[test]
    fn takes_scope_from_the_crd_of_the_same_group() {
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "spec": {"group": "a.test", "scope": "Cluster", "names": {"kind": "Mouse", "plural": "mice"}},
        });
        let kinds = Kinds::of([&Object::new(Node::from(&crd), None)]);
        assert_eq!(kinds.id(&object("a.test/v1", "Mouse")).to_string(), "Mouse/x");
        assert_eq!(kinds.resource(&object("a.test/v1", "Mouse")), "mice");
        assert_eq!(kinds.is_namespaced(&object("b.test/v1", "Mouse")), None);
        assert_eq!(kinds.id(&object("v1", "Secret")).to_string(), "Secret/web/x");
        assert_eq!(kinds.id(&object("cert-manager.io/v1", "ClusterIssuer")).namespace, "");
    }

    #[test]
    fn names_resources_as_kubernetes_does() {
        let names = ["Ingress", "NetworkPolicy", "Gateway", "Endpoints", "Pod"].map(plural);
        assert_eq!(names, ["ingresses", "networkpolicies", "gateways", "endpoints", "pods"]);
    }

    #[test]
    fn a_custom_resource_may_hold_data() {
        assert!(holds_data(&object("gateway.networking.k8s.io/v1", "Gateway")));
        assert!(holds_data(&object("apps/v1", "StatefulSet")));
        assert!(!holds_data(&object("apps/v1", "Deployment")));
    }
}
