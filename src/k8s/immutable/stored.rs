//! One form for all the spellings of a built-in field that the server stores alike.

use super::at;
use crate::yaml::{Entry, Map, Node, Scalar, Value};

/// Values that a field has when it is not written, so that writing one down changes nothing.
const DEFAULTS: &[(&str, &str)] = &[
    ("allocationMode", "ExactCount"),
    ("apiGroup", "rbac.authorization.k8s.io"),
    ("apiVersion", "v1"),
    ("attachRequired", "true"),
    ("completionMode", "NonIndexed"),
    ("count", "1"),
    ("defaultMode", "420"),
    ("dnsPolicy", "ClusterFirst"),
    ("expirationSeconds", "3600"),
    ("failureThreshold", "3"),
    ("hostIPC", "false"),
    ("hostNetwork", "false"),
    ("hostPID", "false"),
    ("initialDelaySeconds", "0"),
    ("iscsiInterface", "default"),
    ("keyring", "/etc/ceph/keyring"),
    ("kind", "PersistentVolumeClaim"),
    ("periodSeconds", "10"),
    ("phase", "Pending"),
    ("podManagementPolicy", "OrderedReady"),
    ("pool", "rbd"),
    ("preemptionPolicy", "PreemptLowerPriority"),
    ("protocol", "TCP"),
    ("readOnly", "false"),
    ("reclaimPolicy", "Delete"),
    ("restartPolicy", "Always"),
    ("schedulerName", "default-scheduler"),
    ("scheme", "HTTP"),
    ("status", "True"),
    ("stdin", "false"),
    ("successThreshold", "1"),
    ("terminationGracePeriodSeconds", "30"),
    ("terminationMessagePath", "/dev/termination-log"),
    ("terminationMessagePolicy", "File"),
    ("timeoutSeconds", "1"),
    ("tty", "false"),
    ("type", "Opaque"),
    ("user", "admin"),
    ("volumeBindingMode", "Immediate"),
    ("volumeMode", "Filesystem"),
];

/// Mappings whose keys are the user's own, and so have no defaults.
const FREE_FORM: &[&str] = &[
    "annotations",
    "binaryData",
    "data",
    "labels",
    "matchLabels",
    "nodeSelector",
    "options",
    "parameters",
    "volumeAttributes",
];

/// Returns the field at a dotted path, in the form of [`stored`].
pub fn field(object: &Node, path: &str) -> Node {
    stored(path.rsplit('.').next().unwrap_or(path), at(object, path))
}

/// Returns the value of the field `key` with no defaults and nothing empty, and with quantities as
/// plain numbers. It is null if nothing is left.
pub fn stored(key: &str, node: &Node) -> Node {
    match &node.value {
        Value::Scalar(scalar) if is_default(key, scalar) => Node::NULL,
        Value::Scalar(_) if key == "sizeLimit" => number(node),
        Value::Scalar(_) => node.clone(),
        Value::List(items) if items.is_empty() => Node::NULL,
        Value::List(_) if key == "volumeLifecycleModes" && node.texts().eq(["Persistent"]) => {
            Node::NULL
        }
        Value::List(items) => items.iter().map(|item| stored("", item)).collect::<Vec<_>>().into(),
        Value::Map(map) if map.0.is_empty() => Node::NULL,
        Value::Map(_) if FREE_FORM.contains(&key) => node.clone(),
        Value::Map(_) => stored_map(key, node),
    }
}

fn stored_map(key: &str, node: &Node) -> Node {
    let has_quantities = matches!(key, "requests" | "limits");
    let mut entries = Vec::new();
    for (name, value) in node.entries() {
        let value = match name {
            _ if has_quantities => number(value),
            "imagePullPolicy" if value.text() == node["image"].text().map(pull_policy) => continue,
            _ => stored(name, value),
        };
        if !value.is_null() {
            entries.push(Entry::new(name, value));
        }
    }
    if entries.is_empty() { Node::NULL } else { Map(entries).into() }
}

fn is_default(key: &str, scalar: &Scalar) -> bool {
    // An empty class means "no class", where a missing one means the cluster's default.
    if scalar.text.is_empty() {
        return key != "storageClassName";
    }
    let default = DEFAULTS.iter().find(|(name, _)| *name == key);
    default.is_some_and(|(_, text)| scalar.text == *text || *scalar == Scalar::plain(*text))
}

/// Returns the pull policy that a container with this image gets.
fn pull_policy(image: &str) -> &'static str {
    let is_bare = crate::k8s::image_name(image) == image;
    let is_latest = image.split('@').next().is_some_and(|named| named.ends_with(":latest"));
    if is_bare || is_latest { "Always" } else { "IfNotPresent" }
}

fn number(node: &Node) -> Node {
    quantity(node).map_or_else(|| node.clone(), |amount| Scalar::plain(amount.to_string()).into())
}

/// Returns a quantity such as `1.5Gi`, `100m` or `1e3` in thousandths, the server's precision.
pub fn quantity(node: &Node) -> Option<f64> {
    let text = node.text()?;
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = text.strip_prefix(digits)?;
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().zip(-3..);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..);
    let mut factors = (decimal.map(|(name, power)| (name, 1000_f64.powi(power))))
        .chain(binary.map(|(name, power)| (name, 1024_f64.powi(power))));
    let (_, factor) = factors.find(|(name, _)| **name == unit)?;
    Some((digits.parse::<f64>().ok()? * factor * 1000.0).round())
}
