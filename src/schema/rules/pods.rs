//! Rules between the fields of pods, and of the workloads that run them.

use super::forms::Form;
use super::{is_given, one_of, unique, word};
use crate::schema::fault::Faults;
use crate::schema::spelling::quantity;
use crate::yaml::Node;

/// The fields of a pod that a container may read, besides a label or an annotation.
const READABLE: &str = "metadata.name metadata.namespace metadata.uid metadata.labels metadata.annotations \
    spec.nodeName spec.host spec.serviceAccountName status.hostIP status.hostIPs status.podIP status.podIPs";

/// Runs the rules of the type with this name.
pub fn run(name: &str, node: &Node, faults: &mut Faults) {
    match name {
        "Pod" => faults.below("spec", |faults| mounts(&node["spec"], &[], faults)),
        "DeploymentSpec" | "StatefulSetSpec" | "DaemonSetSpec" | "ReplicaSetSpec" => {
            workload(node, faults)
        }
        "JobSpec" => template(node, &["Never", "OnFailure"], faults),
        "DeploymentStrategy"
            if node["type"].text() == Some("Recreate") && is_given(&node["rollingUpdate"]) =>
        {
            faults.refuse_at("rollingUpdate", "may not be set with `type: Recreate`");
        }
        "RollingUpdateDeployment"
            if ["maxSurge", "maxUnavailable"].iter().all(|key| is_zero(&node[*key])) =>
        {
            faults.refuse_at("maxUnavailable", "may not be 0 if `maxSurge` is 0");
        }
        "DaemonSetUpdateStrategy" if node["type"].text() != Some("OnDelete") => {
            faults.below("rollingUpdate", |faults| {
                for key in ["maxSurge", "maxUnavailable"] {
                    faults.below(key, |faults| {
                        Form::Share.check(&node["rollingUpdate"][key], faults)
                    });
                }
            });
        }
        "PodSpec" => {
            let mut names = Vec::new();
            unique(node, "containers", "name", &mut names, faults);
            unique(node, "initContainers", "name", &mut names, faults);
            unique(node, "volumes", "name", &mut Vec::new(), faults);
        }
        "Container" => container(node, faults),
        "EnvVar" => one_of(node, "value valueFrom", false, faults),
        "EnvVarSource" => one_of(
            node,
            "fieldRef resourceFieldRef configMapKeyRef secretKeyRef fileKeyRef",
            true,
            faults,
        ),
        "EnvFromSource" => one_of(node, "configMapRef secretRef", true, faults),
        "Probe" => one_of(node, "exec httpGet tcpSocket grpc", true, faults),
        "LifecycleHandler" => one_of(node, "exec httpGet tcpSocket sleep", true, faults),
        "Volume"
            if node
                .entries()
                .filter(|(key, it)| *key != "name" && it.as_map().is_some())
                .count()
                > 1 =>
        {
            faults.refuse("must have only one source");
        }
        "ObjectFieldSelector" => {
            let path =
                word(&node["fieldPath"], faults).map(|it| it.split('[').next().unwrap_or(it));
            if path.is_some_and(|path| !READABLE.split_whitespace().any(|known| known == path)) {
                faults.refuse_at("fieldPath", "is not a field that a pod can read");
            }
        }
        "ResourceFieldSelector" => {
            let resource = word(&node["resource"], faults);
            if resource.is_some_and(|it| !it.starts_with("limits.") && !it.starts_with("requests."))
            {
                faults.refuse_at("resource", "must name one of the `limits` or `requests`");
            }
        }
        "SecurityContext"
            if node["privileged"].is_true()
                && node["allowPrivilegeEscalation"].text() == Some("false") =>
        {
            faults.refuse_at(
                "allowPrivilegeEscalation",
                "may not be false for a privileged container",
            );
        }
        "Toleration"
            if word(&node["operator"], faults) == Some("Exists")
                && word(&node["value"], faults).is_some() =>
        {
            faults.refuse_at("value", "may not be set with `operator: Exists`");
        }
        "Toleration"
            if !is_given(&node["key"])
                && !faults.has_open(node)
                && node["operator"].text() != Some("Exists") =>
        {
            faults.refuse_at("operator", "must be `Exists` if there is no `key`");
        }
        "LabelSelectorRequirement" | "NodeSelectorRequirement" => {
            match word(&node["operator"], faults) {
                Some("In" | "NotIn") if !is_given(&node["values"]) => faults.require("values"),
                Some("Exists" | "DoesNotExist") if is_given(&node["values"]) => {
                    faults.refuse_at("values", "may not be set with this operator");
                }
                _ => {}
            }
        }
        "ResourceRequirements" => resources(node, faults),
        _ => {}
    }
}

fn is_zero(node: &Node) -> bool {
    matches!(node.text(), Some("0" | "0%"))
}

fn workload(spec: &Node, faults: &mut Faults) {
    let (selector, labels) = (&spec["selector"], &spec["template"]["metadata"]["labels"]);
    let mut wanted = selector["matchLabels"].entries();
    let is_other = |(key, value): (&str, &Node)| {
        labels
            .get(key)
            .is_none_or(|it| it.text().unwrap_or_default() != value.text().unwrap_or_default())
    };
    if selector.as_map().is_some() && !faults.has_open(selector) && !faults.has_open(labels) {
        if selector["matchLabels"].map_entries().is_empty()
            && !is_given(&selector["matchExpressions"])
        {
            faults.refuse_at("selector", "may not be empty");
        } else if wanted.any(is_other) {
            faults.refuse_at("selector", "does not match the labels of the `template`");
        }
    }
    template(spec, &["Always"], faults);
}

/// Checks a workload's pod, which may have only these restart policies.
fn template(spec: &Node, policies: &[&str], faults: &mut Faults) {
    let pod = &spec["template"]["spec"];
    if pod.as_map().is_none() {
        return;
    }
    faults.below("template", |faults| {
        faults.below("spec", |faults| {
            let policy = &pod["restartPolicy"];
            if !faults.is_open(policy)
                && !policies.contains(&word(policy, faults).unwrap_or("Always"))
            {
                faults.refuse_at("restartPolicy", format!("must be `{}`", policies.join("` or `")));
            }
            mounts(pod, spec["volumeClaimTemplates"].items(), faults);
        });
    });
}

/// Refuses each mount that names no volume, and none of a StatefulSet's `claims`. Those take the place
/// of a volume with their name, which then needs no claim of its own.
fn mounts(pod: &Node, claims: &[Node], faults: &mut Faults) {
    for (index, volume) in pod["volumes"].items().iter().enumerate() {
        let claim = &volume["persistentVolumeClaim"];
        let is_replaced = claims.iter().any(|it| it["metadata"]["name"] == volume["name"]);
        if claim.as_map().is_some() && !is_given(&claim["claimName"]) && !is_replaced {
            let depth = faults.path.len();
            faults.path.extend(["volumes".into(), index.into(), "persistentVolumeClaim".into()]);
            faults.require("claimName");
            faults.path.truncate(depth);
        }
    }
    let volumes = pod["volumes"].items().iter().map(|volume| &volume["name"]);
    let names: Vec<_> =
        volumes.chain(claims.iter().map(|claim| &claim["metadata"]["name"])).collect();
    if faults.is_open(&pod["volumes"]) || names.iter().any(|name| faults.is_open(name)) {
        return;
    }
    for list in ["initContainers", "containers"] {
        for (at, container) in pod[list].items().iter().enumerate() {
            for (index, mount) in container["volumeMounts"].items().iter().enumerate() {
                if word(&mount["name"], faults).is_some() && !names.contains(&&mount["name"]) {
                    let depth = faults.path.len();
                    faults.path.extend([
                        list.into(),
                        at.into(),
                        "volumeMounts".into(),
                        index.into(),
                    ]);
                    faults.refuse_at("name", "names no volume of the pod");
                    faults.path.truncate(depth);
                }
            }
        }
    }
}

fn container(node: &Node, faults: &mut Faults) {
    unique(node, "ports", "name", &mut Vec::new(), faults);
    unique(node, "volumeMounts", "mountPath", &mut Vec::new(), faults);
    for probe in ["livenessProbe", "startupProbe"] {
        let threshold = node[probe]["successThreshold"].as_scalar().and_then(|it| it.as_int());
        if threshold.is_some_and(|count| count > 1) {
            faults.below(probe, |faults| faults.refuse_at("successThreshold", "must be 1"));
        }
    }
}

fn resources(node: &Node, faults: &mut Faults) {
    for list in ["limits", "requests"] {
        for (name, value) in node[list].entries().filter(|(name, _)| !(faults.is_unknown)(name)) {
            let [amount, limit] =
                [value, &node["limits"][name]].map(|it| word(it, faults).and_then(quantity));
            let is_known = matches!(name, "cpu" | "memory" | "ephemeral-storage")
                || name.contains('/')
                || name.starts_with("hugepages-");
            let problem = match amount {
                _ if !is_known => "is not a resource of a container",
                Some(amount) if amount < 0.0 => "may not be negative",
                // The margin is for the rounding of `1000m` beside `1`.
                Some(amount) if limit.is_some_and(|limit| amount > limit * (1.0 + 1e-12)) => {
                    "is more than its limit"
                }
                _ => continue,
            };
            faults.below(list, |faults| faults.refuse_at(name, problem));
        }
    }
}
