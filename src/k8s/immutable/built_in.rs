//! The update rules of Kubernetes' own kinds, from the `Validate*Update` functions in `pkg/apis`.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::stored::{field, quantity};
use super::{Reason, at, immutable, is_subset, pod, without};
use crate::k8s::Object;
use crate::yaml::Node;
use Rule::{Fixed, FixedOnceSet, RefusedIf};

const CLAIM_SIZE: &str = "spec.resources.requests.storage";

/// How a field may change.
#[derive(Clone, Copy)]
enum Rule {
    Fixed,
    /// It may be added, but neither changed nor removed.
    FixedOnceSet,
    /// The function judges it, given the whole object before and after.
    RefusedIf(fn(&Node, &Node) -> bool),
}

/// Returns why the server refuses the update of a built-in object.
pub fn reason(live: &Object, manifest: &Object) -> Option<Reason> {
    let (old, new) = (&live.node, &manifest.node);
    let mut paths = match (manifest.group(), manifest.kind()) {
        ("", "Pod") => refused_in_spec(old, new, pod::is_field_refused),
        ("", "PersistentVolume") => refused_in_spec(old, new, is_volume_field_refused),
        _ => Vec::new(),
    };
    for (path, rule) in rules(manifest) {
        let is_refused = match rule {
            Fixed => differs(old, new, path),
            FixedOnceSet => !field(old, path).is_null() && differs(old, new, path),
            RefusedIf(judge) => judge(old, new),
        };
        if is_refused {
            paths.push((*path).to_owned());
        }
    }
    if paths == [CLAIM_SIZE] {
        return Some(Reason::Shrinks);
    }
    immutable(paths).or_else(|| kept_default(live, manifest).map(Reason::KeptDefault))
}

fn rules(object: &Object) -> &'static [(&'static str, Rule)] {
    match (object.group().trim_end_matches(".k8s.io"), object.kind()) {
        ("", "ConfigMap") => &[
            ("data", RefusedIf(|old, new| is_sealed(old) && differs(old, new, "data"))),
            ("binaryData", RefusedIf(|old, new| is_sealed(old) && differs(old, new, "binaryData"))),
            ("immutable", RefusedIf(is_unsealed)),
        ],
        ("", "Node") => &[("spec.podCIDR", FixedOnceSet), ("spec.providerID", FixedOnceSet)],
        ("", "PersistentVolumeClaim") => &[
            ("spec.accessModes", Fixed),
            ("spec.storageClassName", FixedOnceSet),
            ("spec.volumeMode", Fixed),
            ("spec.volumeName", FixedOnceSet),
            ("spec.selector", Fixed),
            ("spec.dataSource", RefusedIf(|old, new| changes_source(old, new, "spec.dataSource"))),
            (
                "spec.dataSourceRef",
                RefusedIf(|old, new| changes_source(old, new, "spec.dataSourceRef")),
            ),
            ("spec.resources.limits", Fixed),
            (CLAIM_SIZE, RefusedIf(shrinks)),
        ],
        ("", "ResourceQuota") => &[("spec.scopes", RefusedIf(changes_scopes))],
        ("", "Secret") => &[
            ("type", Fixed),
            ("data", RefusedIf(|old, new| is_sealed(old) && secret_data(old) != secret_data(new))),
            ("immutable", RefusedIf(is_unsealed)),
        ],
        ("", "Service") => &[
            ("spec.clusterIP", RefusedIf(changes_cluster_ip)),
            ("spec.ipFamilies", RefusedIf(changes_ip_family)),
            ("spec.loadBalancerClass", RefusedIf(changes_load_balancer_class)),
            ("spec.healthCheckNodePort", RefusedIf(changes_health_check_port)),
        ],
        ("apiextensions", "CustomResourceDefinition") => {
            &[("spec.scope", Fixed), ("spec.names.kind", Fixed)]
        }
        ("apps", "DaemonSet" | "Deployment" | "ReplicaSet") => &[("spec.selector", Fixed)],
        ("apps", "ControllerRevision") => &[("data", Fixed)],
        ("apps", "StatefulSet") => &[
            ("spec.selector", Fixed),
            ("spec.serviceName", Fixed),
            ("spec.podManagementPolicy", Fixed),
            ("spec.volumeClaimTemplates", Fixed),
        ],
        ("batch", "Job") => &[
            ("spec.selector", Fixed),
            ("spec.template", RefusedIf(pod::is_template_refused)),
            ("spec.completions", RefusedIf(changes_completions)),
            ("spec.completionMode", Fixed),
            ("spec.podFailurePolicy", Fixed),
            ("spec.successPolicy", Fixed),
            ("spec.backoffLimitPerIndex", Fixed),
            ("spec.managedBy", Fixed),
        ],
        ("discovery", "EndpointSlice") => &[("addressType", Fixed)],
        ("networking", "IngressClass") => &[("spec.controller", Fixed)],
        ("networking", "IPAddress") => &[("spec.parentRef", Fixed)],
        ("networking", "ServiceCIDR") => &[("spec.cidrs", RefusedIf(changes_cidrs))],
        ("node", "RuntimeClass") => &[("handler", Fixed)],
        ("rbac.authorization", "ClusterRoleBinding" | "RoleBinding") => &[("roleRef", Fixed)],
        ("resource", "ResourceClaim" | "ResourceClaimTemplate") => &[("spec", Fixed)],
        ("resource", "ResourceSlice") => {
            &[("spec.driver", Fixed), ("spec.nodeName", Fixed), ("spec.pool.name", Fixed)]
        }
        ("scheduling", "PriorityClass") => &[("value", Fixed), ("preemptionPolicy", Fixed)],
        ("storage", "CSIDriver") => {
            &[("spec.attachRequired", Fixed), ("spec.volumeLifecycleModes", Fixed)]
        }
        ("storage", "CSIStorageCapacity") => {
            &[("nodeTopology", Fixed), ("storageClassName", Fixed)]
        }
        ("storage", "StorageClass") => &[
            ("provisioner", Fixed),
            ("parameters", Fixed),
            ("reclaimPolicy", Fixed),
            ("volumeBindingMode", Fixed),
        ],
        ("storage", "VolumeAttachment") => &[("spec", Fixed)],
        ("storage", "VolumeAttributesClass") => &[("driverName", Fixed), ("parameters", Fixed)],
        _ => &[],
    }
}

fn differs(old: &Node, new: &Node, path: &str) -> bool {
    field(old, path) != field(new, path)
}

/// Lists the fields of `spec` that `is_refused` holds for, given each key and both objects.
fn refused_in_spec(
    old: &Node,
    new: &Node,
    is_refused: fn(&str, &Node, &Node) -> bool,
) -> Vec<String> {
    let entries = old["spec"].entries().chain(new["spec"].entries());
    let keys: BTreeSet<&str> = entries.map(|(key, _)| key).collect();
    keys.iter().filter(|key| is_refused(key, old, new)).map(|key| format!("spec.{key}")).collect()
}

/// Judges a PersistentVolume's field. All but the listed ones are its source or its mode.
fn is_volume_field_refused(key: &str, old: &Node, new: &Node) -> bool {
    let [before, after] = [old, new].map(|volume| field(&volume["spec"], key));
    match key {
        "accessModes" | "capacity" | "claimRef" | "mountOptions" => false,
        "persistentVolumeReclaimPolicy" | "storageClassName" => false,
        "volumeAttributesClassName" => !before.is_null() && after.is_null(),
        "nodeAffinity" => !before.is_null() && before != after,
        "csi" if before["controllerExpandSecretRef"].is_null() => {
            before != without(&after, "controllerExpandSecretRef")
        }
        _ => before != after,
    }
}

/// Returns the path of a strategy that leaves rolling updates although the server has filled in
/// `rollingUpdate`. No manager owns that default, so an apply does not remove it.
fn kept_default(live: &Object, manifest: &Object) -> Option<&'static str> {
    let (path, other_type, defaulted): (_, _, &[_]) = match (manifest.group(), manifest.kind()) {
        ("apps", "Deployment") => ("spec.strategy", "Recreate", &[None, Some("RollingUpdate")]),
        ("apps", "StatefulSet") => ("spec.updateStrategy", "OnDelete", &[None]),
        _ => return None,
    };
    let (before, after) = (at(&live.node, path), at(&manifest.node, path));
    let has_default = defaulted.contains(&before["type"].text())
        && before["rollingUpdate"].map_entries().is_empty();
    (has_default && after["type"].text() == Some(other_type)).then_some(path)
}

fn is_sealed(object: &Node) -> bool {
    object["immutable"].is_true()
}

fn is_unsealed(old: &Node, new: &Node) -> bool {
    is_sealed(old) && !is_sealed(new)
}

/// Returns a Secret's values in base64, as the server merges them from `data` and `stringData`.
fn secret_data(secret: &Node) -> BTreeMap<&str, String> {
    let mut data = BTreeMap::new();
    for (key, value) in secret["data"].entries() {
        data.insert(key, value.text().unwrap_or_default().split_whitespace().collect());
    }
    for (key, value) in secret["stringData"].entries() {
        data.insert(key, BASE64_STANDARD.encode(value.text().unwrap_or_default()));
    }
    data
}

/// Whether a claim asks for less. A live claim is taken to be bound, and so able to grow.
fn shrinks(old: &Node, new: &Node) -> bool {
    let sizes = quantity(at(old, CLAIM_SIZE)).zip(quantity(at(new, CLAIM_SIZE)));
    sizes.is_some_and(|(before, after)| after < before)
}

/// Whether a claim's source changes at `path`. The server copies either spelling to the other.
fn changes_source(old: &Node, new: &Node, path: &str) -> bool {
    differs(old, new, path) && claim_source(old) != claim_source(new)
}

fn claim_source(claim: &Node) -> Node {
    let reference = field(claim, "spec.dataSourceRef");
    if reference.is_null() { field(claim, "spec.dataSource") } else { reference }
}

fn changes_scopes(old: &Node, new: &Node) -> bool {
    let (before, after) = (at(old, "spec.scopes"), at(new, "spec.scopes"));
    !is_subset(before, after) || !is_subset(after, before)
}

/// Whether a ServiceCIDR does more than gain a range of the other family.
fn changes_cidrs(old: &Node, new: &Node) -> bool {
    !at(new, "spec.cidrs").items().starts_with(at(old, "spec.cidrs").items())
}

/// Whether a Job's `completions` changes. An indexed Job may change it along with `parallelism`.
fn changes_completions(old: &Node, new: &Node) -> bool {
    let count = |job, path| at(job, path).as_scalar()?.as_int();
    let [written, wanted] = [old, new].map(|job| count(job, "spec.completions"));
    let [was_parallel, parallel] = [old, new].map(|job| count(job, "spec.parallelism"));
    // The server sets both to 1 if both are missing, and keeps what it has set.
    let before = written.or(was_parallel.is_none().then_some(1));
    let after = match (wanted, written, was_parallel, parallel) {
        (Some(_), ..) => wanted,
        (None, None, None, _) | (None, _, Some(_), None) => Some(1),
        _ => None,
    };
    let is_indexed = at(new, "spec.completionMode").text() == Some("Indexed");
    before != after && !(is_indexed && after == parallel.or(Some(1)))
}

fn service_type(service: &Node) -> &str {
    at(service, "spec.type").text().unwrap_or("ClusterIP")
}

fn cluster_ip(service: &Node) -> Option<&str> {
    let written = at(service, "spec.clusterIP").text().filter(|address| !address.is_empty());
    written.or(at(service, "spec.clusterIPs").texts().next())
}

fn both_have_an_address(old: &Node, new: &Node) -> bool {
    service_type(old) != "ExternalName" && service_type(new) != "ExternalName"
}

/// Whether a Service needs another address. The server keeps one that is no longer written, and
/// the one that it chose may be the one now written.
fn changes_cluster_ip(old: &Node, new: &Node) -> bool {
    both_have_an_address(old, new)
        && match (cluster_ip(old), cluster_ip(new)) {
            (Some(before), Some(after)) => before != after,
            (Some(before), None) => before == "None" && service_type(new) != "ClusterIP",
            (None, after) => after == Some("None"),
        }
}

/// Whether a Service's first IP family changes.
fn changes_ip_family(old: &Node, new: &Node) -> bool {
    let [before, after] = [old, new].map(|service| at(service, "spec.ipFamilies").texts().next());
    both_have_an_address(old, new) && before.zip(after).is_some() && before != after
}

fn changes_load_balancer_class(old: &Node, new: &Node) -> bool {
    [old, new].map(service_type) == ["LoadBalancer"; 2]
        && differs(old, new, "spec.loadBalancerClass")
}

fn changes_health_check_port(old: &Node, new: &Node) -> bool {
    let [before, after] = [old, new].map(|service| at(service, "spec.healthCheckNodePort"));
    !before.is_null() && !after.is_null() && before != after
}
