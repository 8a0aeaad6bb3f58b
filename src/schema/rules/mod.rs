//! What Kubernetes checks in Go, by the type that it checks. These are the commonest rules, and not all.

mod crds;
mod fields;
mod forms;
mod networks;
mod pods;
mod resources;

use super::fault::Faults;
use crate::yaml::Node;

/// Fields that a schema calls required, and that Go defaults or does without.
const NOT_REQUIRED: &str = "RoleRef.apiGroup StatefulSetSpec.serviceName HTTPHeader.value Sysctl.value \
    PreferredSchedulingTerm.preference PriorityClass.value LimitRangeSpec.limits SleepAction.seconds \
    CustomResourceDefinitionVersion.served CustomResourceDefinitionVersion.storage CSIDriver.spec \
    NetworkPolicySpec.podSelector EndpointSlice.endpoints ProjectedVolumeSource.sources \
    PodFailurePolicy.rules PodFailurePolicyOnPodConditionsPattern.status ResourceFieldSelector.divisor \
    TokenRequest.audience PersistentVolumeClaimVolumeSource.claimName";

/// Runs the rules of the type with this definition.
pub fn run(definition: &str, node: &Node, schema: &Node, faults: &mut Faults) {
    let name = definition.rsplit('.').next().unwrap_or(definition);
    if name == "JSONSchemaProps" {
        return;
    }
    for key in schema["required"].texts().filter(|key| !is_given(&node[*key])) {
        let mut exceptions = NOT_REQUIRED.split_whitespace().filter_map(|it| it.split_once('.'));
        if !exceptions.any(|exception| exception == (name, key)) {
            faults.require(key);
        }
    }
    for (keys, form) in fields::of(name) {
        for key in keys.split(' ') {
            faults.below(key, |faults| form.check(&node[key], faults));
        }
    }
    for between_fields in [crds::run, pods::run, networks::run, resources::run] {
        between_fields(name, node, faults);
    }
}

/// Whether a field is set to more than Go's zero value. A number and a mapping always are.
fn is_given(node: &Node) -> bool {
    !node.is_null()
        && node.text() != Some("")
        && node.as_list().is_none_or(|items| !items.is_empty())
}

/// Returns a field's text, if it is given and known.
fn word<'a>(node: &'a Node, faults: &Faults) -> Option<&'a str> {
    node.text().filter(|text| !text.is_empty() && !faults.is_open(node))
}

/// Refuses a mapping that has more than one of these fields, or with `is_needed`, none.
fn one_of(node: &Node, keys: &str, is_needed: bool, faults: &mut Faults) {
    let count = keys.split(' ').filter(|key| is_given(&node[*key])).count();
    if count > 1 || is_needed && count == 0 {
        let amount = if is_needed { "exactly" } else { "at most" };
        faults.refuse(format!("must have {amount} one of `{}`", keys.replace(' ', "`, `")));
    }
}

/// Refuses each item of a list that has the same text under `key` as an earlier one.
fn unique<'a>(node: &'a Node, list: &str, key: &str, seen: &mut Vec<&'a str>, faults: &mut Faults) {
    for (index, item) in node[list].items().iter().enumerate() {
        let Some(text) = word(&item[key], faults) else { continue };
        if seen.contains(&text) {
            let problem = format!("has the same `{key}` as another item");
            faults.below(list, |faults| faults.below(index, |faults| faults.refuse(problem)));
        }
        seen.push(text);
    }
}
