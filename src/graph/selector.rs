//! Kubernetes' label selectors.

use crate::yaml::Node;

/// Whether the labels that `label` looks up satisfy the selector. An empty one matches everything.
pub(super) fn matches<'a>(selector: &Node, label: impl Fn(&str) -> Option<&'a str>) -> bool {
    let satisfied = |expression: &Node| {
        let value = label(expression["key"].text().unwrap_or_default());
        let listed = value.is_some_and(|value| expression["values"].texts().any(|v| v == value));
        match expression["operator"].text() {
            Some("In") => listed,
            Some("NotIn") => !listed,
            Some("Exists") => value.is_some(),
            Some("DoesNotExist") => value.is_none(),
            _ => false,
        }
    };
    selector["matchLabels"].entries().all(|(key, value)| label(key) == value.text())
        && selector["matchExpressions"].items().iter().all(satisfied)
}
