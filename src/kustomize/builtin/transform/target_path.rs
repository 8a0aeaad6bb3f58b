//! The `fieldPaths` of a replacement. Unlike a source's path, one may match many fields and make
//! missing ones, and the value in `[name=web]` is a regular expression that may match anywhere.

use super::embedded;
use crate::kustomize::builtin::edit::{self, PathSegment};
use crate::kustomize::builtin::error::{Result, invalid};
use crate::kustomize::builtin::objects::{Pattern, regex};
use crate::yaml::{Entry, Map, Node, Style, Value};

const MAX_PATH_LEN: usize = 200;

type Change<'a> = &'a mut dyn FnMut(&mut Node) -> Result<()>;

/// Sets a field to `value`. A scalar keeps its type and takes only the text.
pub fn assign(field: &mut Node, value: &Node) {
    match &mut field.value {
        Value::Scalar(scalar) => edit::set_text(scalar, edit::raw_text(value)),
        _ => *field = value.clone(),
    }
}

/// Calls `change` on each field and counts them. With `create`, a missing field is made in its shape.
pub fn each(
    node: &mut Node,
    parts: &[String],
    create: Option<&Node>,
    change: Change,
) -> Result<usize> {
    let Some((part, rest)) = parts.split_first() else { return change(node).map(|()| 1) };
    if parts.len() > MAX_PATH_LEN {
        return Err(invalid(format!("this path has more than {MAX_PATH_LEN} steps"), "shorten it"));
    }
    let step = PathSegment::parse(part)?;
    if node.is_null() {
        // What kustomize makes below a null is lost, but counts as found.
        return Ok(usize::from(create.is_some() && !matches!(step, PathSegment::Every)));
    }
    if let PathSegment::Key(key) = step {
        let map = edit::map_mut(node)?;
        if let (None, Some(shape)) = (map.get(key), create) {
            map.insert(key, blank(rest, shape));
        }
        return match map.get_mut(key) {
            // A change inside a string that was reached through a wildcard is lost too.
            Some(Node { value: Value::Scalar(text), .. }) if !rest.is_empty() => {
                each(&mut embedded::parse(&text.text)?, rest, create, change)
            }
            Some(child) => each(child, rest, create, change),
            None => Ok(0),
        };
    }
    let not_a_list = edit::expected("a list", node);
    let items = node.as_list_mut().ok_or(not_a_list)?;
    match step {
        PathSegment::Index(at) => {
            items.extend(create.filter(|_| at == items.len()).map(|shape| blank(rest, shape)));
            let item = items.get_mut(at).ok_or_else(|| {
                invalid(
                    format!("the list has no item {at}"),
                    "correct the index, which counts from 0",
                )
            })?;
            each(item, rest, create, change)
        }
        PathSegment::Where { field, value } => {
            each_where(items, (field, value), rest, create, change)
        }
        PathSegment::Every | PathSegment::Key(_) => {
            items.iter_mut().map(|item| each(item, rest, create, change)).sum()
        }
    }
}

fn each_where(
    items: &mut Vec<Node>,
    (field, value): (&str, &str),
    rest: &[String],
    create: Option<&Node>,
    change: Change,
) -> Result<usize> {
    let is_literal = Pattern::is_simple(value) && !value.contains('.');
    let compiled = (!is_literal).then(|| regex(value, value)).transpose()?;
    let fits = |item: &Node| item_matches(item, field, value, compiled.as_ref());
    if create.is_some() && !items.iter().any(fits) {
        let new = match field {
            "" => edit::bare(value).into(),
            _ => Map(vec![Entry::new(field, edit::bare(value))]).into(),
        };
        if !fits(&new) {
            return Err(invalid(
                format!("no item can be made to match `{value}`"),
                "use a plain value with `create`",
            ));
        }
        items.push(new);
    }
    let rest = if field.is_empty() { &[] } else { rest };
    items.iter_mut().filter(|item| fits(item)).map(|item| each(item, rest, create, change)).sum()
}

/// Whether the item's `field`, or without one the item itself, holds `value` or matches `regex`.
fn item_matches(item: &Node, field: &str, value: &str, regex: Option<&regex::Regex>) -> bool {
    let text = if field.is_empty() { Some(item) } else { item.get(field) }.map(as_written);
    text.is_some_and(|text| {
        regex.map_or_else(|| text.contains(value), |regex| regex.is_match(&text))
    })
}

/// Returns a node's text with its quotes, since the expression sees them.
fn as_written(node: &Node) -> String {
    match node.as_scalar() {
        Some(scalar) if scalar.style == Style::DoubleQuoted => format!("\"{}\"", scalar.text),
        Some(scalar) if scalar.style == Style::SingleQuoted => format!("'{}'", scalar.text),
        Some(scalar) => scalar.text.to_string(),
        None => crate::yaml::to_string(node).unwrap_or_default(),
    }
}

fn blank(rest: &[String], shape: &Node) -> Node {
    match (rest.first().map(|next| PathSegment::parse(next)), &shape.value) {
        (Some(Ok(PathSegment::Index(_) | PathSegment::Where { .. })), _)
        | (None, Value::List(_)) => Vec::new().into(),
        (Some(_), _) | (None, Value::Map(_)) => Map::default().into(),
        (None, Value::Scalar(_)) => edit::bare("").into(),
    }
}
