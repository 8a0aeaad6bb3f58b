//! Fills in the templates of an ApplicationSet or a ResourceSet with the values that the same file has.
//!
//! A field that is one placeholder becomes the value's own node, so a pin leads to where that is written.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::yaml::{Node, Scalar, Value};

/// `{{key}}`, `{{ .key }}` or `<< inputs.key >>`, each perhaps through `quote`.
static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?:\{\{\s*\.?|<<\s*inputs\.)([\w.-]+)\s*(?:\|\s*quote\s*)?(?:\}\}|>>)").ok()
});

/// The values of one element or input, by the name that a placeholder gives them.
pub type Scope<'a> = BTreeMap<String, &'a Node>;

/// Lists each list element and each `values` of an ApplicationSet's generators.
pub fn of_generators(generators: &Node) -> Vec<Scope<'_>> {
    let mut scopes = Vec::new();
    generators.walk(&mut |node| {
        scopes.extend(node["list"]["elements"].items().iter().map(|element| scope("", element)));
        scopes.extend(
            node.get("values").filter(|it| it.as_map().is_some()).map(|it| scope("values.", it)),
        );
    });
    scopes
}

/// Names the scalars of a mapping, and those of the mappings in it.
pub fn scope<'a>(prefix: &str, mapping: &'a Node) -> Scope<'a> {
    let mut values = Scope::new();
    for (key, value) in mapping.entries() {
        values.extend(value.text().map(|_| (format!("{prefix}{key}"), value)));
        values.extend(scope(&format!("{prefix}{key}."), value));
    }
    values
}

/// Fills the template once for each scope. What one lacks comes from the others, if they agree, since
/// generators are merged and multiplied.
pub fn instances(template: &Node, scopes: &[Scope]) -> Vec<Node> {
    let mut agreed = BTreeMap::new();
    for (key, value) in scopes.iter().flatten() {
        let known = agreed.entry(key.as_str()).or_insert(Some(*value));
        *known = known.filter(|known| known == value);
    }
    let empty = [Scope::new()];
    let instance = |scope: &Scope| {
        let mut node = template.clone();
        fill(&mut node, &|key| scope.get(key).copied().or_else(|| *agreed.get(key)?));
        node
    };
    if scopes.is_empty() { &empty } else { scopes }.iter().map(instance).collect()
}

fn fill<'a>(node: &mut Node, value_of: &dyn Fn(&str) -> Option<&'a Node>) {
    node.as_list_mut().into_iter().flatten().for_each(|item| fill(item, value_of));
    for entry in node.as_map_mut().into_iter().flat_map(|map| &mut map.0) {
        fill(&mut entry.value, value_of);
    }
    // A block of YAML stays as it is written, so that its own pins keep their place.
    let text = node.text().filter(|text| !text.contains('\n'));
    let Some((text, pattern)) = text.zip(PLACEHOLDER.as_ref()) else { return };
    let Some(first) = pattern.captures(text) else { return };
    if let Some(value) = value_of(&first[1]).filter(|_| first[0].len() == text.len()) {
        return *node = value.clone();
    }
    let filled = pattern.replace_all(text, |found: &Captures| {
        value_of(&found[1]).and_then(Node::text).unwrap_or(&found[0]).to_owned()
    });
    node.value = Value::Scalar(Scalar::string(filled.into_owned()));
}
