//! Applies a rendered `templatePatch`, which is a strategic merge patch
//! (applicationset/controllers/template/patch.go).

use serde_json::{Map, Value as Json};

use super::formats::read_yaml;
use super::limits::Budget;
use super::shape::{APPLICATION, conform};
use super::stop::{Outcome, Stop};
use crate::k8s::json::{items, put};

/// The starts of the keys that direct a strategic merge.
const DIRECTIVES: [&str; 4] =
    ["$patch", "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"];

/// Returns the patched Application, whose project is never changed.
pub fn apply(mut application: Json, text: &str, budget: &Budget) -> Outcome<Json> {
    let patch = read(text, budget)?;
    conform(&patch, &APPLICATION, "templatePatch")?;
    check_directives(&patch)?;
    let project = application["spec"]["project"].clone();
    let finalizers = application["metadata"]["finalizers"].clone();
    if let (Some(fields), Some(changes)) = (application.as_object_mut(), patch.as_object()) {
        merge(fields, changes, false)?;
    }
    // No other list of an Application is merged.
    if let Some(added) = patch["metadata"]["finalizers"].as_array() {
        let earlier: Vec<_> = items(&finalizers).cloned().collect();
        budget.spend((earlier.len() + added.len()).saturating_pow(2))?;
        put(&mut application, "/metadata/finalizers", merge_lists(&earlier, added));
    }
    put(&mut application, "/spec/project", project);
    conform(&application, &APPLICATION, "templatePatch")
}

/// Reads the patch, which must be JSON if it starts with a brace (applicationset/utils/utils.go).
fn read(text: &str, budget: &Budget) -> Outcome<Json> {
    if !text.trim_start().starts_with('{') {
        return read_yaml(text, budget);
    }
    serde_json::from_str(text).map_err(|error| {
        Stop::failed(
            format!("invalid JSON: {error}"),
            "write JSON, or YAML that does not start with `{`",
        )
    })
}

fn check_directives(patch: &Json) -> Outcome<()> {
    for (key, value) in patch.as_object().into_iter().flatten() {
        if let Some(directive) = DIRECTIVES.iter().find(|start| key.starts_with(**start)) {
            return Err(Stop::Unknown(format!("the directive `{directive}` in `templatePatch`")));
        }
        check_directives(value)?;
    }
    items(patch).try_for_each(check_directives)
}

/// Merges maps, and replaces all else. Inside `valuesObject`, which `is_opaque`, Go has no type to
/// tell it how to merge two collections, and gives up.
fn merge(
    fields: &mut Map<String, Json>,
    patch: &Map<String, Json>,
    is_opaque: bool,
) -> Outcome<()> {
    for (key, change) in patch {
        match (fields.get_mut(key), change) {
            (_, Json::Null) => drop(fields.shift_remove(key)),
            (Some(Json::Object(_)), Json::Object(_)) | (Some(Json::Array(_)), Json::Array(_))
                if is_opaque =>
            {
                return Err(Stop::failed(
                    format!("Argo CD cannot merge `{key}` inside `valuesObject`"),
                    format!("set `{key}` in only one of `template` and `templatePatch`"),
                ));
            }
            (Some(Json::Object(inner)), Json::Object(changes)) => {
                merge(inner, changes, key == "valuesObject")?;
            }
            _ => drop(fields.insert(key.clone(), without_nulls(change))),
        }
    }
    Ok(())
}

fn without_nulls(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(without_nulls).collect(),
        Json::Object(fields) => {
            let kept = fields.iter().filter(|(_, field)| !field.is_null());
            kept.map(|(key, field)| (key.clone(), without_nulls(field))).collect()
        }
        other => other.clone(),
    }
}

/// Unites two lists in the patch's order. An item that only the earlier list has comes before one
/// of the patch only if it did so in that list.
fn merge_lists(earlier: &[Json], patch: &[Json]) -> Vec<Json> {
    let mut others =
        earlier.iter().enumerate().filter(|(_, item)| !patch.contains(item)).peekable();
    let mut merged = Vec::new();
    for item in patch {
        let place = earlier.iter().position(|known| known == item).unwrap_or(0);
        while let Some((_, other)) = others.next_if(|(at, _)| *at < place) {
            merged.push(other.clone());
        }
        if !merged.contains(item) {
            merged.push(item.clone());
        }
    }
    merged.extend(others.map(|(_, other)| other.clone()));
    merged
}
