//! Setting scalars. A new value keeps the quotes of the one it replaces, so a number that lands on
//! a quoted string becomes a string.

use std::collections::BTreeMap;

use super::{Edit, expected, timestamp};
use crate::yaml::{Entry, Kind, Map, Marks, Node, Scalar, Style, Value};

/// Creates text that stays a string.
pub fn string(text: &str) -> Scalar {
    let style = if text.contains('\n') { Style::Block } else { Style::Plain };
    Scalar { style, marks: Marks { is_no_date: true, ..Marks::NONE }, ..Scalar::string(text) }
}

/// Creates text that takes its type from its spelling, unless it ends up in quotes.
pub fn bare(text: &str) -> Scalar {
    let marks = Marks { is_untyped: true, ..Marks::NONE };
    Scalar { style: Style::Plain, marks, ..Scalar::string(text) }
}

/// Whether some YAML version reads the text, without quotes, as anything but a string.
pub fn is_ambiguous(text: &str) -> bool {
    Kind::of(text) != Kind::String
        || (text.len() <= 3 && Scalar::plain(text).as_old_bool().is_some())
}

/// Returns the text as written, even of a null. It is empty for a collection.
pub fn raw_text(node: &Node) -> &str {
    node.as_scalar().map_or("", |scalar| &scalar.text)
}

/// Puts `new` in the place of `old`, which must be a scalar.
pub fn overwrite(old: &Node, new: Scalar) -> Edit {
    let old_scalar = old.as_scalar().ok_or_else(|| expected("a single value", old))?;
    Ok(Some(Node { value: Value::Scalar(in_place_of(old_scalar, new)), span: old.span }))
}

fn in_place_of(old: &Scalar, new: Scalar) -> Scalar {
    let is_no_date = new.marks.is_no_date || new.style != Style::Plain;
    let marks = Marks { is_untyped: new.marks.is_untyped, is_no_date, is_ahead: true, ..old.marks };
    Scalar { style: old.style, marks, ..new }
}

/// Changes only the text: the type stays, even if the text no longer fits it.
pub fn set_text(scalar: &mut Scalar, text: &str) {
    scalar.marks.is_no_date |=
        !scalar.marks.is_untyped && timestamp::normalize(&scalar.text).is_none();
    scalar.marks.is_ahead = true;
    scalar.text = text.into();
}

/// Whether kustomize puts it in quotes on setting a field to it, even to the value that it had.
pub fn gains_quotes(scalar: &Scalar) -> bool {
    scalar.kind == Kind::String
        && scalar.style == Style::Plain
        && !scalar.text.is_empty()
        && is_ambiguous(&scalar.text)
}

/// Sets a key to a scalar, with the quotes that kustomize would give it.
pub fn set_field(map: &mut Map, key: &str, mut new: Scalar) {
    if let Some(old) = map.get(key).and_then(Node::as_scalar) {
        new = in_place_of(old, new);
    } else if gains_quotes(&new) {
        new.style = Style::DoubleQuoted;
    }
    map.insert(key, new);
}

/// Sets `metadata.name`.
pub fn set_name(metadata: &mut Map, name: &str) {
    set_field(metadata, "name", bare(name));
}

/// Sets `metadata.namespace`, or removes it if `namespace` is empty.
pub fn set_namespace(metadata: &mut Map, namespace: &str) {
    match namespace {
        "" => drop(metadata.remove("namespace")),
        _ => set_field(metadata, "namespace", bare(namespace)),
    }
}

/// Reads labels or annotations as kustomize does: `null` is the text "null".
pub fn pairs(node: &Node) -> BTreeMap<&str, &str> {
    node.entries().map(|(key, value)| (key, raw_text(value))).collect()
}

/// Replaces a mapping with strings, or removes it if there are none.
pub fn set_pairs(map: &mut Map, key: &str, pairs: BTreeMap<&str, &str>) {
    if pairs.is_empty() {
        map.remove(key);
        return;
    }
    let entries = pairs.into_iter().map(|(key, text)| {
        Entry::new(key, if is_ambiguous(text) { Scalar::string(text) } else { string(text) })
    });
    map.insert(key, Map(entries.collect()));
}
