//! What may change in a Pod and in a Job's template.

use super::stored::{field, stored};
use super::{at, is_subset, without};
use crate::yaml::Node;

/// What a suspended Job may change in its template.
const SCHEDULING: [&str; 6] = [
    "metadata.annotations",
    "metadata.labels",
    "spec.affinity.nodeAffinity",
    "spec.nodeSelector",
    "spec.schedulingGates",
    "spec.tolerations",
];

/// Whether a Job's template changes by more than the server allows. A Job that is suspended in its
/// manifest is taken never to have started.
pub fn is_template_refused(old: &Node, new: &Node) -> bool {
    let mutable = if at(old, "spec.suspend").is_true() { &SCHEDULING[..] } else { &[] };
    let [old, new] = [old, new].map(|job| at(job, "spec.template").clone());
    let [old, new] =
        [old, new].map(|all| mutable.iter().fold(all, |rest, path| without(&rest, path)));
    stored("", &old) != stored("", &new)
}

/// Whether a Pod's field `spec.<key>` changes by more than the server allows.
pub fn is_field_refused(key: &str, old: &Node, new: &Node) -> bool {
    let (old, new) = (&old["spec"], &new["spec"]);
    let (before, after) = (field(old, key), field(new, key));
    let is_gated = !old["schedulingGates"].items().is_empty();
    match key {
        _ if before == after => false,
        "containers" | "initContainers" => {
            before != stored(key, &with_images_of(&old[key], &new[key]))
        }
        "activeDeadlineSeconds" => {
            let [before, after] = [before, after].map(|node| node.as_scalar()?.as_int());
            before.is_some_and(|before| after.is_none_or(|after| after > before))
        }
        "tolerations" => !is_subset(&without_seconds(&before), &without_seconds(&after)),
        "schedulingGates" => !is_subset(&after, &before),
        "nodeSelector" if is_gated => before.entries().any(|(name, value)| after[name] != *value),
        // A gated Pod's node affinity may be narrowed. Whether a change narrows it is not judged.
        "affinity" if is_gated => {
            stored(key, &without(&before, "nodeAffinity"))
                != stored(key, &without(&after, "nodeAffinity"))
        }
        "enableServiceLinks" => [before, after].iter().any(|on| !on.is_null() && !on.is_true()),
        "serviceAccountName" | "serviceAccount" => service_account(old) != service_account(new),
        // The scheduler and admission fill these in, perhaps with what is now written.
        "nodeName" | "priority" => !before.is_null(),
        _ => true,
    }
}

/// Returns the list `containers` with the images of the list `earlier`.
fn with_images_of(earlier: &Node, containers: &Node) -> Node {
    let mut containers = containers.items().to_vec();
    for (container, earlier) in containers.iter_mut().zip(earlier.items()) {
        if let Some(container) = container.as_map_mut() {
            container.insert("image", earlier["image"].clone());
        }
    }
    containers.into()
}

fn without_seconds(tolerations: &Node) -> Node {
    let tolerations = tolerations.items().iter();
    tolerations.map(|item| without(item, "tolerationSeconds")).collect::<Vec<_>>().into()
}

fn service_account(spec: &Node) -> &str {
    spec["serviceAccountName"].text().or(spec["serviceAccount"].text()).unwrap_or("default")
}
