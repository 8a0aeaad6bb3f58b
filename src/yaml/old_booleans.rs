//! YAML 1.1's booleans, as Helm, Argo CD and kubectl read a file.

use super::{Entry, KeyStyle, Node, Scalar, Value};

/// Returns the node with each bare `yes`, `off` and their like as a boolean. As a key, one becomes the
/// text `true` or `false`. What has none stays shared.
pub fn with_old_booleans(node: &Node) -> Node {
    let mut copy = node.clone();
    retype(&mut copy);
    copy
}

fn retype(node: &mut Node) {
    if !has_any(node) {
        return;
    }
    if let Some(flag) = node.as_scalar().and_then(Scalar::as_old_bool) {
        node.value = Value::Scalar(Scalar::plain(flag.to_string()));
    }
    node.as_list_mut().into_iter().flatten().for_each(retype);
    for entry in node.as_map_mut().into_iter().flat_map(|map| &mut map.0) {
        if let Some(flag) = key_as_boolean(entry) {
            entry.key = flag.to_string().into();
        }
        retype(&mut entry.value);
    }
}

fn has_any(node: &Node) -> bool {
    match &node.value {
        Value::Scalar(scalar) => scalar.as_old_bool() != scalar.as_bool(),
        Value::List(items) => items.iter().any(has_any),
        Value::Map(map) => {
            map.0.iter().any(|entry| key_as_boolean(entry).is_some() || has_any(&entry.value))
        }
    }
}

fn key_as_boolean(entry: &Entry) -> Option<bool> {
    let is_bare = entry.key_style == KeyStyle::Plain && entry.key.len() <= "off".len();
    is_bare.then(|| Scalar::plain(entry.key.clone()).as_old_bool())?
}
