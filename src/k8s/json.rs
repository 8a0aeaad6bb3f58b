//! Reading and editing objects that are plain JSON.

use serde_json::{Map, Value};

/// Nothing unless `list` is a list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Empty unless `value` is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Sets the field at `path`, and makes the maps on the way to it.
pub fn set(object: &mut Value, path: &[&str], value: impl Into<Value>) {
    let Some((key, rest)) = path.split_first() else { return *object = value.into() };
    if !object.is_object() {
        *object = Map::new().into();
    }
    if let Some(fields) = object.as_object_mut() {
        set(fields.entry(*key).or_insert(Value::Null), rest, value);
    }
}

/// Removes the field at `path`, and each map on the way that this leaves empty: Argo CD strips an
/// empty block from the live object, and then reports it as out of sync. Null if there was none.
pub fn remove(object: &mut Value, path: &[&str]) -> Value {
    let (Some((key, rest)), Some(fields)) = (path.split_first(), object.as_object_mut()) else {
        return Value::Null;
    };
    if rest.is_empty() {
        return fields.shift_remove(*key).unwrap_or_default();
    }
    let Some(field) = fields.get_mut(*key) else { return Value::Null };
    let removed = remove(field, rest);
    if field.as_object().is_some_and(Map::is_empty) {
        fields.shift_remove(*key);
    }
    removed
}

/// Lays `more` over `fields` at every depth. Unlike applying a merge patch, this keeps each `null`,
/// so it makes one patch of two.
pub fn combine(fields: &mut Map<String, Value>, more: Map<String, Value>) {
    for (key, value) in more {
        match (fields.get_mut(&key), value) {
            (Some(Value::Object(earlier)), Value::Object(later)) => combine(earlier, later),
            (_, value) => drop(fields.insert(key, value)),
        }
    }
}

/// Like [`set`], by a pointer such as `/spec/path`.
pub fn put(object: &mut Value, pointer: &str, value: impl Into<Value>) {
    set(object, &pointer.split('/').skip(1).collect::<Vec<_>>(), value);
}

/// Like [`remove`], by a pointer such as `/spec/path`.
pub fn take(object: &mut Value, pointer: &str) -> Value {
    remove(object, &pointer.split('/').skip(1).collect::<Vec<_>>())
}

/// Drops each null and each map that is then empty. Returns null if nothing is left.
pub fn without_empty(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let kept = fields.into_iter().map(|(key, field)| (key, without_empty(field)));
    let kept: Map<_, _> = kept.filter(|(_, field)| !field.is_null()).collect();
    if kept.is_empty() { Value::Null } else { kept.into() }
}

/// Whether the value is null, or a text, a list or a map with nothing in it.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Returns the merge patch (RFC 7386) that turns one map into another.
pub fn patch_between(from: &Value, to: &Value) -> Map<String, Value> {
    let mut patch = Map::new();
    for (key, wanted) in to.as_object().into_iter().flatten() {
        match (&from[key], wanted) {
            (had, _) if had == wanted => {}
            (had @ Value::Object(_), Value::Object(_)) => {
                patch.insert(key.clone(), patch_between(had, wanted).into());
            }
            _ => drop(patch.insert(key.clone(), wanted.clone())),
        }
    }
    for (key, _) in from.as_object().into_iter().flatten().filter(|(key, _)| to.get(key).is_none())
    {
        patch.insert(key.clone(), Value::Null);
    }
    patch
}
