//! Turns a JSON patch into the part of an object that it writes, which then reads like any other.

use crate::yaml::{Map, Node};

/// No version is pinned deeper than this, or further down a list.
const MAX_STEPS: usize = 32;

/// Builds what the operations add and replace. Each value keeps its place in the file.
pub fn written(operations: &[Node]) -> Node {
    let mut object = Node::null().clone();
    for operation in
        operations.iter().filter(|it| matches!(it["op"].text(), Some("add" | "replace")))
    {
        let path: Vec<_> =
            operation["path"].text().unwrap_or_default().split('/').skip(1).collect();
        set(&mut object, &path, &operation["value"]);
    }
    object
}

/// Puts `value` at `path`, and makes what leads there. A number or a `-` is a place in a list.
pub fn set(node: &mut Node, path: &[&str], value: &Node) {
    let Some((step, rest)) = path.split_first().filter(|_| path.len() <= MAX_STEPS) else {
        return *node = value.clone();
    };
    let index = if *step == "-" { Some(node.items().len()) } else { step.parse().ok() };
    if let Some(index) = index.filter(|index| *index <= MAX_STEPS) {
        let mut items = node.items().to_vec();
        items.resize(items.len().max(index + 1), Node::null().clone());
        set(&mut items[index], rest, value);
        *node = items.into();
    } else {
        let mut map: Map = node.as_map().cloned().unwrap_or_default();
        let mut below = node[*step].clone();
        set(&mut below, rest, value);
        map.insert(step, below);
        *node = map.into();
    }
}
