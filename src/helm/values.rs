//! Values as Helm merges and addresses them.

use globset::GlobBuilder;

use crate::tree::RepoPath;
use crate::yaml::{Entry, Map, Node};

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

/// Returns those of the files whose path is the pattern or matches it. Only `**` crosses a `/`.
pub fn matching(pattern: &RepoPath, files: impl Iterator<Item = RepoPath>) -> Vec<RepoPath> {
    const MAX_LENGTH: usize = 1000;
    let glob = GlobBuilder::new(pattern.as_str()).literal_separator(true).build().ok();
    let glob =
        glob.filter(|_| pattern.as_str().len() <= MAX_LENGTH).map(|glob| glob.compile_matcher());
    files
        .filter(|file| {
            file == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(file.as_str()))
        })
        .collect()
}
