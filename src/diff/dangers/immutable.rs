//! An update that the API server refuses.

use super::{Change, quoted};
use crate::diagnostic::Diagnostic;
use crate::diff::fields::FieldChange;
use crate::k8s::Object;
use crate::k8s::kinds::is_built_in;
use crate::yaml::Node;

/// Values that the server fills in, so that writing one down changes nothing.
const DEFAULTS: [(&str, &str); 11] = [
    ("apiGroup", "rbac.authorization.k8s.io"),
    ("apiVersion", "v1"),
    ("attachRequired", "true"),
    ("completionMode", "NonIndexed"),
    ("kind", "PersistentVolumeClaim"),
    ("podManagementPolicy", "OrderedReady"),
    ("preemptionPolicy", "PreemptLowerPriority"),
    ("reclaimPolicy", "Delete"),
    ("type", "Opaque"),
    ("volumeBindingMode", "Immediate"),
    ("volumeMode", "Filesystem"),
];

const CLAIM_SIZE: &str = "spec.resources.requests.storage";

pub fn find(Change { pair, diff, .. }: &Change) -> Option<Diagnostic> {
    let (before, after) = pair.both().filter(|(_, after)| is_built_in(after.object))?;
    if diff.rehash.is_some() || is_run_again(after.object) {
        return None;
    }
    let is_refused = |path: &&str| {
        diff.fields.iter().any(|field| field.path.is_within(path) && is_real(path, field))
    };
    let refused: Vec<&str> =
        fixed_fields(before.object).iter().copied().filter(is_refused).collect();
    let what = match refused[..] {
        [] => return None,
        [CLAIM_SIZE] => "shrinks".to_owned(),
        _ => format!("changes the immutable {}", quoted(refused)),
    };
    Some(
        Diagnostic::warning(format!("`{}` {what}, which the API server refuses", diff.id))
            .fix("keep the old value, or have the object deleted and created again"),
    )
}

fn fixed_fields(object: &Object) -> &'static [&'static str] {
    let is_sealed = object.node["immutable"].is_true();
    match object.kind() {
        "Deployment" | "DaemonSet" | "ReplicaSet" => &["spec.selector"],
        "StatefulSet" => &[
            "spec.selector",
            "spec.serviceName",
            "spec.podManagementPolicy",
            "spec.volumeClaimTemplates",
        ],
        "Job" => {
            &["spec.selector", "spec.template", "spec.completionMode", "spec.podFailurePolicy"]
        }
        "RoleBinding" | "ClusterRoleBinding" => &["roleRef"],
        "Service" => &["spec.clusterIP"],
        "PersistentVolumeClaim" => &[
            "spec.accessModes",
            "spec.storageClassName",
            "spec.volumeMode",
            "spec.selector",
            "spec.dataSource",
            CLAIM_SIZE,
        ],
        "PersistentVolume" => {
            &["spec.csi", "spec.hostPath", "spec.local", "spec.nfs", "spec.volumeMode"]
        }
        "ConfigMap" if is_sealed => &["data", "binaryData", "immutable"],
        "Secret" if is_sealed => &["type", "data", "stringData", "immutable"],
        "Secret" => &["type"],
        "StorageClass" => &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
        "PriorityClass" => &["value", "preemptionPolicy"],
        "IngressClass" => &["spec.controller"],
        "RuntimeClass" => &["handler"],
        "CSIDriver" => &["spec.attachRequired", "spec.volumeLifecycleModes"],
        "CustomResourceDefinition" => &["spec.scope", "spec.names.kind"],
        _ => &[],
    }
}

/// Whether the server would see `field`, below the fixed field `path`, as a change it must refuse.
fn is_real(path: &str, field: &FieldChange) -> bool {
    let [before, after] = [&field.before, &field.after].map(|it| it.as_ref().and_then(Node::text));
    let key = field.path.last_key().unwrap_or_default();
    let sizes = before.and_then(quantity).zip(after.and_then(quantity));
    match (before, after, sizes) {
        (.., Some((before, after))) if path == CLAIM_SIZE => after < before,
        (.., Some((before, after))) if key == "storage" => after != before,
        // The server keeps an address that is no longer written, and it may be the one now written.
        _ if path == "spec.clusterIP" => after.is_some_and(|it| before.is_some() || it == "None"),
        (None, Some(written), _) | (Some(written), None, _) => !DEFAULTS.contains(&(key, written)),
        _ => true,
    }
}

/// Whether it is a Job that asks its engine to create it anew.
fn is_run_again(object: &Object) -> bool {
    let has = |key, word| object.annotation(key).is_some_and(|it| it.to_lowercase().contains(word));
    object.kind() == "Job"
        && (has("kustomize.toolkit.fluxcd.io/force", "enabled")
            || has("argocd.argoproj.io/sync-options", "force=true")
            || has("argocd.argoproj.io/hook", "sync"))
}

fn quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text.strip_prefix(number)?;
    let power = ["", "K", "M", "G", "T", "P", "E"]
        .iter()
        .position(|it| *it == unit.trim_end_matches('i').replace('k', "K"))?;
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    Some(number.parse::<f64>().ok()? * base.powi(power as i32))
}
