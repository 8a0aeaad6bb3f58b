//! Kubernetes' label selectors.

use crate::yaml::Node;

/// Whether the labels that `label` looks up satisfy the selector. An empty one matches everything.
pub(super) fn matches<'a>(selector: &Node, label: impl Fn(&str) -> Option<&'a str>) -> bool {
    let mut expressions = selector["matchExpressions"].items().iter();
    selector["matchLabels"].entries().all(|(key, value)| label(key) == value.text())
        && expressions.all(|term| satisfies(term, label(term["key"].text().unwrap_or_default())))
}

/// Whether a label's value satisfies one of `matchExpressions`.
fn satisfies(expression: &Node, value: Option<&str>) -> bool {
    let listed = value.is_some_and(|value| expression["values"].texts().any(|text| text == value));
    match expression["operator"].text() {
        Some("In") => listed,
        Some("NotIn") => !listed,
        Some("Exists") => value.is_some(),
        Some("DoesNotExist") => value.is_none(),
        _ => false,
    }
}
