//! Paths to fields, such as `spec.containers.[name=web].image`.

use super::{expected, raw_text};
use crate::kustomize::builtin::error::{Result, invalid};
use crate::yaml::Node;

/// Splits a path at `separator`. A backslash keeps the separator that follows it.
pub fn split(path: &str, separator: char) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for part in path.strip_prefix(separator).unwrap_or(path).split(separator) {
        match parts.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => {
                last.pop();
                last.push(separator);
                last.push_str(part);
            }
            None => parts.push(part.to_owned()),
        }
    }
    parts
}

/// Splits a path at its dots. Brackets keep their dots too: `[a.b]` is the key `a.b`, and
/// `[name=a.b]` picks an item.
pub fn split_dotted(path: &str) -> Vec<String> {
    let mut parts = split(path, '.').into_iter();
    let mut joined = Vec::new();
    while let Some(mut part) = parts.next() {
        if part.starts_with('[') && !part.ends_with(']') {
            while let Some(next) = (!part.ends_with(']')).then(|| parts.next()).flatten() {
                part = format!("{part}.{next}");
            }
            if !part.contains('=') {
                part = part.trim_matches(['[', ']']).to_owned();
            }
        }
        joined.push(part);
    }
    joined
}

/// One segment of a path.
#[derive(Clone, Copy)]
pub enum PathSegment<'a> {
    Key(&'a str),
    Index(usize),
    Every,
    /// The items whose field has this value. Without a field, the items that are this value.
    Where {
        field: &'a str,
        value: &'a str,
    },
}

impl<'a> PathSegment<'a> {
    /// Parses a key, an index, `*` or `[field=value]`.
    pub fn parse(part: &'a str) -> Result<Self> {
        if let Some(condition) = part.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let (field, value) = condition.split_once('=').ok_or_else(|| {
                invalid(
                    format!("`{part}` picks no item of a list"),
                    "write `[field=value]`, or a number without brackets",
                )
            })?;
            return Ok(Self::Where { field, value });
        }
        Ok(match part {
            "*" => Self::Every,
            _ => part.parse().map_or(Self::Key(part), Self::Index),
        })
    }
}

/// Finds the one field at a path without wildcards.
pub fn lookup<'a>(root: &'a Node, parts: &[String]) -> Result<Option<&'a Node>> {
    let mut node = root;
    for part in parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()) {
        let items = || node.as_list().ok_or_else(|| expected("a list", node));
        let next = match PathSegment::parse(part)? {
            PathSegment::Every => return Err(invalid("`*` cannot be used here", "name one item")),
            _ if node.is_null() => None,
            PathSegment::Key("-") => items()?.last(),
            PathSegment::Key(key) => {
                node.as_map().ok_or_else(|| expected("a mapping", node))?.get(key)
            }
            PathSegment::Index(at) => items()?.get(at),
            PathSegment::Where { field: "", value } => {
                items()?.iter().find(|item| raw_text(item) == value)
            }
            PathSegment::Where { field, value } => items()?
                .iter()
                .find(|item| item.get(field).is_some_and(|found| raw_text(found) == value)),
        };
        let Some(next) = next else { return Ok(None) };
        node = next;
    }
    Ok(Some(node))
}
