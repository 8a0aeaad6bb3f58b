//! Values as Helm merges and addresses them.

use crate::yaml::{Entry, Map, Node, Scalar};

/// Lays `over` on `base`. Maps merge, and anything else replaces, a null too.
pub fn merge(base: &mut Node, over: &Node) {
    let Some(map) = base.as_map_mut().filter(|_| over.as_map().is_some()) else {
        *base = over.clone();
        return;
    };
    for entry in over.map_entries() {
        match map.get_mut(&entry.key) {
            Some(value) => merge(value, &entry.value),
            None => map.0.push(entry.clone()),
        }
    }
}

/// Returns the values as Helm reads them from a file, where a bare `yes` or `off` is a boolean.
pub fn with_old_booleans(values: &Node) -> Node {
    if let Some(flag) = values.as_scalar().and_then(Scalar::as_old_bool) {
        return Scalar::plain(flag.to_string()).into();
    }
    let mut copy = values.clone();
    for item in copy.as_list_mut().into_iter().flatten() {
        *item = with_old_booleans(item);
    }
    for entry in copy.as_map_mut().into_iter().flat_map(|map| &mut map.0) {
        entry.value = with_old_booleans(&entry.value);
    }
    copy
}

/// Splits the path of a `--set` into its keys, up to the first list.
pub fn keys(path: &str) -> Vec<String> {
    let (mut keys, mut key, mut characters) = (Vec::new(), String::new(), path.chars());
    while let Some(character) = characters.next().filter(|character| *character != '[') {
        match character {
            '.' => keys.push(std::mem::take(&mut key)),
            '\\' => key.extend(characters.next()),
            other => key.push(other),
        }
    }
    keys.push(key);
    keys
}

/// Returns values that hold nothing but `value`, under these keys.
pub fn nested(keys: &[String], value: Node) -> Node {
    const MAX_DEPTH: usize = 30;
    let keys = keys.iter().take(MAX_DEPTH).rev();
    keys.fold(value, |inner, key| Map(vec![Entry::new(key, inner)]).into())
}

/// Finds what is under these keys. A list's key is an index.
pub fn at<'a>(values: &'a Node, keys: &[String]) -> Option<&'a Node> {
    keys.iter().try_fold(values, |node, key| match node.as_list() {
        Some(items) => items.get(key.parse::<usize>().ok()?),
        None => node.get(key),
    })
}
