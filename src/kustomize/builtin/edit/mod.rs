//! Changes to nodes, with the types and quotes that kustomize leaves behind.

mod json;
mod path;
mod scalars;
mod settle;
mod timestamp;
pub mod twins;

pub use json::{go_float, through_json, through_json_text, to_json};
pub use path::{PathSegment, lookup, split, split_dotted};
pub use scalars::{
    bare, gains_quotes, overwrite, pairs, raw_text, set_field, set_name, set_namespace, set_pairs,
    set_text, string,
};
pub use settle::{check_key, settle};

use super::error::{BuildError, Result, invalid};
use crate::yaml::{Map, Node, Value};

/// The new node, or `None` if nothing changed, so that untouched nodes stay shared.
pub type Edit = Result<Option<Node>>;

/// Edits each item of a list or value of a mapping. `change` also gets the value's key.
pub fn children(node: &Node, mut change: impl FnMut(&str, &Node) -> Edit) -> Edit {
    let mut copy = None;
    for (at, item) in node.items().iter().enumerate() {
        if let Some(new) = change("", item)?
            && let Some(list) = copy.get_or_insert_with(|| node.clone()).as_list_mut()
            && let Some(slot) = list.get_mut(at)
        {
            *slot = new;
        }
    }
    for (at, entry) in node.map_entries().iter().enumerate() {
        if let Some(new) = change(&entry.key, &entry.value)?
            && let Some(map) = copy.get_or_insert_with(|| node.clone()).as_map_mut()
            && let Some(slot) = map.0.get_mut(at)
        {
            slot.value = new;
        }
    }
    Ok(copy)
}

/// Returns a copy of a mapping with one value set.
pub fn with(node: &Node, key: &str, value: Node) -> Node {
    let mut copy = node.clone();
    if let Some(map) = copy.as_map_mut() {
        map.insert(key, value);
    }
    copy
}

/// Returns the mapping for changing. Fails for any other node.
pub fn map_mut(node: &mut Node) -> Result<&mut Map> {
    let found = describe(node);
    node.as_map_mut().ok_or_else(|| mismatch("a mapping", found))
}

/// Returns the mapping at `key`, which is made if it is missing or null.
pub fn child_map<'a>(map: &'a mut Map, key: &str) -> Result<&'a mut Map> {
    if map.get(key).is_none_or(Node::is_null) {
        map.insert(key, Map::default());
    }
    map.get_mut(key).map_or_else(|| Err(mismatch("a mapping", "nothing")), map_mut)
}

/// Returns an object's `metadata`, which is made if it is missing or null.
pub fn metadata_mut(object: &mut Node) -> Result<&mut Map> {
    child_map(map_mut(object)?, "metadata")
}

/// Whether the node is null, or a collection with nothing in it.
pub fn is_empty(node: &Node) -> bool {
    node.text().is_none() && node.items().is_empty() && node.entries().next().is_none()
}

/// Names a node's shape for a message.
pub fn describe(node: &Node) -> &'static str {
    match node.value {
        Value::Scalar(_) => "a single value",
        Value::List(_) => "a list",
        Value::Map(_) => "a mapping",
    }
}

/// Returns the error for a node of the wrong shape.
pub fn expected(wanted: &str, found: &Node) -> BuildError {
    mismatch(wanted, describe(found))
}

fn mismatch(wanted: &str, found: &str) -> BuildError {
    invalid(
        format!("found {found} where {wanted} is needed"),
        "correct the field, or the path that leads to it",
    )
}

/// Refuses to copy a value that earlier copies into itself have blown up.
pub fn check_copy(value: &Node) -> Result<()> {
    const MAX_SIZE: usize = 16 << 20;
    const MAX_DEPTH: usize = 200;
    const NODE_SIZE: usize = 16;
    let mut size = 0;
    value.walk(&mut |node| size += NODE_SIZE + raw_text(node).len());
    if size > MAX_SIZE || value.depth() > MAX_DEPTH {
        return Err(invalid(
            "this copies a value that is too large or too deep",
            "copy a smaller part",
        ));
    }
    Ok(())
}
