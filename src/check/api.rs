//! API versions that the cluster does not serve.

use rustc_hash::FxHashMap;

use super::{Finding, Subject};
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::k8s::kinds;
use crate::yaml::Node;

pub(super) fn unserved(subject: &Subject) -> Vec<Finding> {
    let crds = subject.objects().filter(|object| kinds::is_crd(object));
    let specs: FxHashMap<_, &Node> = crds
        .map(|crd| &crd.node["spec"])
        .map(|spec| ((spec["group"].text(), spec["names"]["kind"].text()), spec))
        .collect();
    subject.each_object(|_, object| match specs.get(&(Some(object.group()), Some(object.kind()))) {
        Some(spec) => not_in_crd(subject, object, spec),
        None => removed(subject, object),
    })
}

fn not_in_crd(subject: &Subject, object: &Object, spec: &Node) -> Option<Diagnostic> {
    let versions = spec["versions"].items().iter().filter(|version| version["served"].is_true());
    let served: Vec<&str> = versions.filter_map(|version| version["name"].text()).collect();
    (!served.is_empty() && !served.contains(&object.version())).then(|| {
        let (id, api) = (subject.id(object), object.api_version());
        Diagnostic::error(format!("{id} is `{api}`, which its CRD does not serve"))
            .fix(format!("move it to `{}`", served.join("` or `")))
    })
}

fn removed(subject: &Subject, object: &Object) -> Option<Diagnostic> {
    let cluster = subject.environment.settings.kubernetes_version;
    let (minor, successor) = removal(object).filter(|(minor, _)| *minor <= cluster.minor)?;
    let (id, api) = (subject.id(object), object.api_version());
    let fix = match successor {
        "" => "remove it, and label its namespaces for Pod Security Admission".to_owned(),
        version if version.contains('/') => format!("move it to `{version}`"),
        version => format!("move it to `{}/{version}`", object.group()),
    };
    let message = format!("{id} is `{api}`, which Kubernetes {cluster} does not serve");
    Some(Diagnostic::error(message).note(format!("it was removed in 1.{minor}")).fix(fix))
}

/// The first release without the object's API version, and the version to use instead.
fn removal(object: &Object) -> Option<(u32, &'static str)> {
    Some(match (object.api_version(), object.kind()) {
        ("extensions/v1beta1", "Ingress") => (22, "networking.k8s.io/v1"),
        ("extensions/v1beta1", "NetworkPolicy") => (16, "networking.k8s.io/v1"),
        ("extensions/v1beta1", "PodSecurityPolicy") => (16, ""),
        ("extensions/v1beta1" | "apps/v1beta1" | "apps/v1beta2", _) => (16, "apps/v1"),
        (
            "admissionregistration.k8s.io/v1beta1",
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
        )
        | ("networking.k8s.io/v1beta1", "Ingress" | "IngressClass")
        | (
            "storage.k8s.io/v1beta1",
            "CSIDriver" | "CSINode" | "StorageClass" | "VolumeAttachment",
        )
        | ("certificates.k8s.io/v1beta1", "CertificateSigningRequest")
        | ("coordination.k8s.io/v1beta1", "Lease")
        | (
            "apiextensions.k8s.io/v1beta1"
            | "apiregistration.k8s.io/v1beta1"
            | "rbac.authorization.k8s.io/v1beta1"
            | "scheduling.k8s.io/v1beta1",
            _,
        ) => (22, "v1"),
        ("policy/v1beta1", "PodSecurityPolicy") => (25, ""),
        (
            "batch/v1beta1"
            | "discovery.k8s.io/v1beta1"
            | "events.k8s.io/v1beta1"
            | "node.k8s.io/v1beta1"
            | "policy/v1beta1",
            _,
        ) => (25, "v1"),
        ("autoscaling/v2beta1", _) => (25, "v2"),
        ("autoscaling/v2beta2", _) => (26, "v2"),
        ("flowcontrol.apiserver.k8s.io/v1beta1", _) => (26, "v1"),
        ("storage.k8s.io/v1beta1", "CSIStorageCapacity") => (27, "v1"),
        ("flowcontrol.apiserver.k8s.io/v1beta2", _) => (29, "v1"),
        ("flowcontrol.apiserver.k8s.io/v1beta3", _) => (32, "v1"),
        _ => return None,
    })
}
