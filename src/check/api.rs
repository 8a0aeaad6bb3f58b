//! API versions that the cluster does not serve.

use super::schemas::Definitions;
use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Severity, suggest};
use crate::k8s::Object;
use crate::k8s::kinds::is_built_in;
use crate::schema::recorded::{VERSIONS, kubernetes};

pub(super) fn unserved(subject: &Subject) -> Vec<Finding> {
    let (definitions, mut findings) = (Definitions::of(subject), Vec::new());
    for unit in subject.units {
        for object in unit.with_expansions() {
            let crds = definitions.of_kind(unit.cluster(), object);
            let found = if !crds.is_empty() {
                not_in_crds(subject, object, &crds)
            } else if is_built_in(object) {
                not_in_kubernetes(subject, object)
            } else {
                None
            };
            let found = found.filter(|_| !unit.deployer.may_substitute(object.api_version()));
            findings.extend(found.map(|found| subject.finding(unit, object, found)));
        }
    }
    findings
}

fn not_in_crds(subject: &Subject, object: &Object, crds: &[&Object]) -> Option<Diagnostic> {
    let versions = crds.iter().flat_map(|crd| crd.node["spec"]["versions"].items());
    let served = versions.filter(|version| version["served"].is_true());
    let served: Vec<&str> = served.filter_map(|version| version["name"].text()).collect();
    (!served.is_empty() && !served.contains(&object.version())).then(|| {
        let (id, api) = (subject.id(object), object.api_version());
        Diagnostic::error(format!("{id} is `{api}`, which its CRD does not serve"))
            .fix(format!("move it to `{}`", served.join("` or `")))
    })
}

fn not_in_kubernetes(subject: &Subject, object: &Object) -> Option<Diagnostic> {
    let cluster = subject.environment.settings.kubernetes_version;
    let is_served_in = |minor: u32| kubernetes(minor).name_of(object).is_some();
    let error = || {
        let (id, api) = (subject.id(object), object.api_version());
        Diagnostic::error(format!("{id} is `{api}`, which Kubernetes {cluster} does not serve"))
    };
    if let Some((minor, successor)) = removal(object) {
        let fix = match successor {
            "" => "remove it, and label its namespaces for Pod Security Admission".to_owned(),
            version if version.contains('/') => format!("move it to `{version}`"),
            version => format!("move it to `{}/{version}`", object.group()),
        };
        return (minor <= cluster.minor)
            .then(|| error().note(format!("it was removed in 1.{minor}")).fix(fix));
    }
    if is_served_in(cluster.minor) {
        return None;
    }
    if let Some(first) = VERSIONS.into_iter().find(|&it| it > cluster.minor && is_served_in(it)) {
        let fix = "use an earlier version of it, or correct the environment's `kubernetesVersion`";
        return Some(error().note(format!("it comes with 1.{first}")).fix(fix));
    }
    let served = kubernetes(cluster.minor).served();
    let kinds = served.iter().map(|(_, kind)| *kind);
    let home = served.iter().rfind(|(_, kind)| *kind == object.kind()).map(|(api, _)| *api);
    // A kind that is known, but in no version that is served, is still on its way.
    let is_coming = home.is_none() && subject.kinds.is_namespaced(object).is_some();
    let found = error().fix(match home {
        Some(api) => format!("move it to `{api}`"),
        None if is_coming => {
            "if the cluster is newer, set the environment's `kubernetesVersion`".into()
        }
        None => suggest(object.kind(), kinds),
    });
    let own = &subject.config.written()["environments"][&subject.environment.name];
    let is_in_other_group =
        home.is_some_and(|api| api.rsplit_once('/').unwrap_or_default().0 != object.group());
    Some(if is_in_other_group {
        found
    } else if !VERSIONS.contains(&cluster.minor) {
        let note = format!(
            "this is a guess: stackbridge knows only Kubernetes 1.{} to 1.{}",
            VERSIONS.start(),
            VERSIONS.end()
        );
        found.with_severity(Severity::Note).note(note)
    } else if is_coming && own["kubernetesVersion"].is_null() {
        found.with_severity(Severity::Warning).note("that version is only the default")
    } else if may_be_turned_on(object) {
        found
            .with_severity(Severity::Warning)
            .note("the API server's `--runtime-config` may turn it on")
    } else {
        found
    })
}

/// Whether it is an early version of a kind that is new enough to still have one.
fn may_be_turned_on(object: &Object) -> bool {
    let is_old =
        kubernetes(*VERSIONS.start()).served().iter().any(|(_, kind)| *kind == object.kind());
    !is_old && ["alpha", "beta"].iter().any(|stage| object.version().contains(stage))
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
        ("batch/v2alpha1", "CronJob") => (21, "v1"),
        ("rbac.authorization.k8s.io/v1alpha1", _)
        | ("scheduling.k8s.io/v1alpha1", "PriorityClass") => (23, "v1"),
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
