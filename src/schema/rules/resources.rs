//! Rules between the fields of metadata, data, claims, autoscalers and RBAC.

use super::forms::Form;
use super::{is_given, one_of, word};
use crate::k8s::sops::decode;
use crate::schema::fault::{Class, Faults, Step};
use crate::schema::spelling::quantity;
use crate::yaml::Node;

const MAX_ANNOTATIONS: usize = 256 << 10;
const MAX_DATA: usize = 1 << 20;
const RBAC: &str = "rbac.authorization.k8s.io";

/// Runs the rules of the type with this name.
pub fn run(name: &str, node: &Node, faults: &mut Faults) {
    match name {
        "Quantity" if node.text().and_then(quantity).is_none() => {
            faults.refuse("must be a quantity, such as `500m` or `1Gi`");
        }
        "ObjectMeta" => metadata(node, faults),
        "ConfigMap" if size(&node["data"]) > MAX_DATA => {
            faults.refuse_at("data", "must have at most 1 MiB")
        }
        "Secret" => secret(node, faults),
        "Namespace" => pod_security(&node["metadata"]["labels"], faults),
        "PersistentVolumeClaimSpec" => {
            let storage = &node["resources"]["requests"]["storage"];
            let is_none = word(storage, faults).and_then(quantity).is_some_and(|size| size <= 0.0);
            if !faults.has_open(&node["resources"]) && (!is_given(storage) || is_none) {
                faults.refuse_at("resources", "must request some `storage`");
            }
        }
        "PodDisruptionBudgetSpec" => one_of(node, "minAvailable maxUnavailable", false, faults),
        "HorizontalPodAutoscalerSpec" => {
            let [least, most] =
                ["minReplicas", "maxReplicas"].map(|key| node[key].as_scalar()?.as_int());
            if least.zip(most).is_some_and(|(least, most)| least > most) {
                faults.refuse_at("maxReplicas", "is less than `minReplicas`");
            }
            // Even then, a metric must exist that does not come from the pods.
            let mut kinds = node["metrics"].items().iter().map(|metric| metric["type"].text());
            let can_wake = kinds.any(|kind| matches!(kind, Some("Object" | "External")));
            if least == Some(0) {
                let class = if can_wake { Class::Gated } else { Class::Invalid };
                let fix = "use 1, or an `Object` or `External` metric with the feature gate `HPAScaleToZero`";
                faults.below("minReplicas", |faults| faults.add(class, "is 0", fix));
            }
        }
        "MetricSpec" => {
            one_of(node, "resource containerResource pods object external", true, faults)
        }
        "MetricTarget"
            if !["value", "averageValue", "averageUtilization"]
                .iter()
                .any(|key| is_given(&node[*key])) =>
        {
            faults.refuse("must have a `value`, an `averageValue` or an `averageUtilization`");
        }
        "PolicyRule" if is_given(&node["nonResourceURLs"]) => {
            one_of(node, "nonResourceURLs resources", true, faults)
        }
        "PolicyRule" => {
            ["apiGroups", "resources"]
                .into_iter()
                .filter(|key| !is_given(&node[*key]))
                .for_each(|key| faults.require(key));
        }
        "RoleBinding" | "ClusterRoleBinding" => binding(node, name == "ClusterRoleBinding", faults),
        _ => {}
    }
}

fn size(map: &Node) -> usize {
    map.entries().map(|(_, value)| value.text().map_or(0, str::len)).sum()
}

/// Only an object's own metadata is checked, and that of its pods.
fn metadata(node: &Node, faults: &mut Faults) {
    if !matches!(faults.path.iter().rev().nth(1), None | Some(Step::Key(_)))
        || faults.path.iter().rev().nth(1) == Some(&"jobTemplate".into())
    {
        return;
    }
    faults.below("labels", |faults| Form::Labels.check(&node["labels"], faults));
    faults.below("annotations", |faults| Form::Annotations.check(&node["annotations"], faults));
    if size(&node["annotations"]) > MAX_ANNOTATIONS {
        faults.refuse_at("annotations", "must have at most 256 KiB");
    }
}

/// Checks the labels that Pod Security Admission reads, which is on by default.
fn pod_security(labels: &Node, faults: &mut Faults) {
    for mode in ["enforce", "audit", "warn"] {
        let key = format!("pod-security.kubernetes.io/{mode}");
        faults.path.extend(["metadata".into(), "labels".into()]);
        let levels = Form::OneOf("privileged baseline restricted");
        faults.below(&*key, |faults| levels.check(&labels[&*key], faults));
        faults.path.truncate(faults.path.len() - 2);
    }
}

fn secret(node: &Node, faults: &mut Faults) {
    let needed: &[&str] = match node["type"].text() {
        Some("kubernetes.io/tls") => &["tls.crt", "tls.key"],
        Some("kubernetes.io/dockerconfigjson") => &[".dockerconfigjson"],
        Some("kubernetes.io/ssh-auth") => &["ssh-privatekey"],
        _ => &[],
    };
    let is_absent =
        |key: &&&str| ["data", "stringData"].iter().all(|map| node[*map].get(key).is_none());
    if let Some(key) = needed.iter().find(is_absent).filter(|_| !faults.has_open(node)) {
        faults.refuse_at("type", format!("needs the key `{key}`"));
    }
    let sizes =
        node["data"].entries().filter_map(|(_, value)| decode(value.text()?).map(|it| it.len()));
    if sizes.sum::<usize>() + size(&node["stringData"]) > MAX_DATA {
        faults.refuse_at("data", "must have at most 1 MiB");
    }
}

fn binding(node: &Node, is_cluster_wide: bool, faults: &mut Faults) {
    if is_cluster_wide && node["roleRef"]["kind"].text() == Some("Role") {
        faults.below("roleRef", |faults| faults.refuse_at("kind", "must be `ClusterRole`"));
    }
    for (index, subject) in node["subjects"].items().iter().enumerate() {
        faults.path.extend(["subjects".into(), index.into()]);
        faults.below("kind", |faults| {
            Form::OneOf("ServiceAccount User Group").check(&subject["kind"], faults)
        });
        if subject["kind"].text() != Some("ServiceAccount") {
            faults
                .below("apiGroup", |faults| Form::OneOf(RBAC).check(&subject["apiGroup"], faults));
        } else if word(&subject["apiGroup"], faults).is_some() {
            faults.refuse_at("apiGroup", "must be empty for a ServiceAccount");
        } else if is_cluster_wide && !is_given(&subject["namespace"]) {
            faults.require("namespace");
        } else {
            faults.below("name", |faults| Form::Subdomain.check(&subject["name"], faults));
        }
        faults.path.truncate(faults.path.len() - 2);
    }
}
