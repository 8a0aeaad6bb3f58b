//! When kustomize adds a label or an annotation to several fields of one object, they all hold the
//! very same value. Whatever later changes one of them, a patch for example, changes the others.

use rustc_hash::FxHashMap;

use super::{Edit, children};
use crate::yaml::{Marks, Node, Scalar, Value};

/// Gives each changed scalar's value to its twins.
pub fn align(node: &Node) -> Edit {
    let mut latest = FxHashMap::default();
    find_changes(node, &mut latest);
    if latest.is_empty() { Ok(None) } else { spread(node, &latest) }
}

/// Finds the latest value of each group of twins. A patch is applied in the order of its keys, and
/// the last write wins.
fn find_changes<'a>(node: &'a Node, latest: &mut FxHashMap<u16, &'a Scalar>) {
    match &node.value {
        Value::Scalar(scalar) if scalar.marks.twin != 0 && scalar.marks.is_ahead => {
            latest.insert(scalar.marks.twin, scalar);
        }
        Value::Scalar(_) => {}
        Value::List(items) => items.iter().for_each(|item| find_changes(item, latest)),
        Value::Map(_) => {
            let mut entries: Vec<_> = node.entries().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            entries.into_iter().for_each(|(_, value)| find_changes(value, latest));
        }
    }
}

fn spread(node: &Node, latest: &FxHashMap<u16, &Scalar>) -> Edit {
    match node.as_scalar() {
        Some(scalar) => Ok(latest.get(&scalar.marks.twin).map(|&new| {
            Scalar { marks: Marks { is_ahead: false, ..new.marks }, ..new.clone() }.into()
        })),
        None => children(node, |_, child| spread(child, latest)),
    }
}

/// Returns a copy in which no scalar has a twin.
pub fn separate(node: &Node) -> Edit {
    match node.as_scalar() {
        Some(scalar) if scalar.marks.twin == 0 => Ok(None),
        Some(scalar) => {
            Ok(Some(Scalar { marks: Marks { twin: 0, ..scalar.marks }, ..scalar.clone() }.into()))
        }
        None => children(node, |_, child| separate(child)),
    }
}
