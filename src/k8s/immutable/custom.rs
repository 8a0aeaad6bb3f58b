//! A CRD's transition rules that say a field stays as it is. Any other CEL is not judged.

use std::collections::BTreeSet;

use super::at;
use crate::k8s::Object;
use crate::yaml::{Map, Node};

/// Lists the fields of a custom resource that change although its schema fixes them.
pub fn refused_fields(live: &Object, manifest: &Object, crd: &Object) -> Vec<String> {
    let is_converted = live.version() != manifest.version()
        && at(&crd.node, "spec.conversion.strategy").text() == Some("Webhook");
    let mut versions = at(&crd.node, "spec.versions").items().iter();
    let version = versions.find(|version| version["name"].text() == Some(manifest.version()));
    let Some(version) = version.filter(|_| !is_converted) else { return Vec::new() };

    let schema = at(version, "schema.openAPIV3Schema");
    let [mut old, mut new] = [live, manifest].map(|object| with_defaults(schema, &object.node));
    // An apply does not reach a status that is a subresource.
    if version["subresources"].get("status").is_some() {
        [old, new] = [old, new].map(|object| super::without(&object, "status"));
    }
    let mut paths = BTreeSet::new();
    collect(schema, &old, &new, "", &mut paths);
    paths.into_iter().collect()
}

/// Adds the refused fields at and below `path`. The server runs a transition rule only on a value
/// that exists on both sides, and pairs up the items of no list but one of type `map`.
fn collect(schema: &Node, old: &Node, new: &Node, path: &str, paths: &mut BTreeSet<String>) {
    if schema.is_null() || old.is_null() || new.is_null() || old == new {
        return;
    }
    for validation in schema["x-kubernetes-validations"].items() {
        for keys in fixed_fields(validation["rule"].text().unwrap_or_default()).unwrap_or_default()
        {
            let [before, after] =
                [old, new].map(|node| keys.iter().fold(node, |node, key| &node[key.as_str()]));
            let inner = keys.iter().fold(schema, |schema, key| field_schema(schema, key));
            let full = keys.iter().fold(path.to_owned(), |path, key| join(&path, key));
            if !full.is_empty() && !is_equal(inner, before, after) {
                paths.insert(full);
            }
        }
    }
    for (key, value) in new.entries() {
        // A key that the schema does not name is the user's data.
        let name = if schema["properties"].get(key).is_some() { key } else { "*" };
        collect(field_schema(schema, key), &old[key], value, &join(path, name), paths);
    }
    if schema["x-kubernetes-list-type"].text() == Some("map") {
        let keys = &schema["x-kubernetes-list-map-keys"];
        for item in new.items() {
            let is_same = |other: &&Node| keys.texts().all(|key| other[key] == item[key]);
            if let Some(earlier) = old.items().iter().find(is_same) {
                collect(&schema["items"], earlier, item, &format!("{path}[]"), paths);
            }
        }
    }
}

fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

fn field_schema<'a>(schema: &'a Node, key: &str) -> &'a Node {
    schema["properties"].get(key).unwrap_or(&schema["additionalProperties"])
}

/// Returns the keys below `self` of each field that a rule fixes, if the rule is nothing but
/// comparisons such as `self.a == oldSelf.a` joined by `&&`.
fn fixed_fields(rule: &str) -> Option<Vec<Vec<String>>> {
    let rule: String = rule.split_whitespace().collect();
    rule.split("&&").map(fixed_field).collect()
}

fn fixed_field(comparison: &str) -> Option<Vec<String>> {
    let (left, right) = comparison.trim_matches(['(', ')']).split_once("==")?;
    let (new, old) = if left.starts_with("self") { (left, right) } else { (right, left) };
    let path = new.strip_prefix("self")?;
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    (is_plain && old.strip_prefix("oldSelf")? == path)
        .then(|| path.split('.').skip(1).map(unescape).collect())
}

/// Returns the property that a CEL name stands for, such as `a-b` for `a__dash__b`.
fn unescape(name: &str) -> String {
    let name = name.replace("__dash__", "-").replace("__dot__", ".").replace("__slash__", "/");
    let keyword = name.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    keyword.unwrap_or(&name).replace("__underscores__", "__")
}

/// Compares as CEL does: the order of a list of type `set` or `map` does not count.
fn is_equal(schema: &Node, old: &Node, new: &Node) -> bool {
    if let (Some(old), Some(new)) = (old.as_list(), new.as_list()) {
        let is_same = |old, new| is_equal(&schema["items"], old, new);
        return old.len() == new.len()
            && match schema["x-kubernetes-list-type"].text() {
                Some("set" | "map") => {
                    old.iter().all(|old| new.iter().any(|new| is_same(old, new)))
                }
                _ => old.iter().zip(new).all(|(old, new)| is_same(old, new)),
            };
    }
    if old.as_map().is_none() || new.as_map().is_none() {
        return old == new;
    }
    let mut keys = old.entries().chain(new.entries()).map(|(key, _)| key);
    keys.all(|key| is_equal(field_schema(schema, key), &old[key], &new[key]))
}

/// Returns `node` with the schema's defaults filled in at every depth.
fn with_defaults(schema: &Node, node: &Node) -> Node {
    if let Some(items) = node.as_list() {
        let items = items.iter().map(|item| with_defaults(&schema["items"], item));
        return items.collect::<Vec<_>>().into();
    }
    let Some(mut map): Option<Map> = node.as_map().cloned() else { return node.clone() };
    for (key, property) in schema["properties"].entries() {
        let is_set =
            node.get(key).is_some_and(|value| !value.is_null() || property["nullable"].is_true());
        if let Some(default) = property.get("default").filter(|_| !is_set) {
            map.insert(key, default.clone());
        }
    }
    for entry in &mut map.0 {
        entry.value = with_defaults(field_schema(schema, &entry.key), &entry.value);
    }
    map.into()
}
