//! Finishing touches for generated objects.

use serde_json::{Value as Json, json};

use crate::config::Fields;
use crate::k8s::json;

/// Returns `object` without the fields that say nothing, and then with the user's own fields.
pub fn finish(mut object: Json, patches: &[&Fields]) -> Json {
    drop_empty(&mut object);
    patches.iter().for_each(|patch| merge(&mut object, patch));
    object
}

/// Builds a kustomization that lists these files.
pub fn kustomization(resources: &[impl serde::Serialize]) -> Json {
    json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": resources,
    })
}

fn drop_empty(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(drop_empty),
        Json::Object(fields) => fields.retain(|_, field| {
            drop_empty(field);
            match field {
                Json::Null => false,
                Json::Array(items) => !items.is_empty(),
                Json::Object(fields) => !fields.is_empty(),
                _ => true,
            }
        }),
        _ => {}
    }
}

/// Adds items to the end of the list at `path`, after any that `set` has put there.
pub fn append(object: &mut Json, path: &[&str], more: &[Json]) {
    if !more.is_empty() {
        let list = path.iter().fold(&*object, |value, key| &value[key]);
        let list: Vec<Json> = json::items(list).chain(more).cloned().collect();
        json::set(object, path, list);
    }
}

/// Like [`merge`], for a patch that is written in the code.
pub fn patch(target: &mut Json, fields: Json) {
    if let Json::Object(fields) = fields {
        merge(target, &fields);
    }
}

/// Applies a merge patch, as in RFC 7386.
pub fn merge(target: &mut Json, patch: &Fields) {
    if patch.is_empty() && !target.is_null() {
        return;
    }
    if !target.is_object() {
        *target = json!({});
    }
    let Json::Object(fields) = target else { return };
    for (key, value) in patch {
        match value {
            Json::Null => drop(fields.shift_remove(key)),
            Json::Object(inner) => merge(fields.entry(key).or_insert(Json::Null), inner),
            other => drop(fields.insert(key.clone(), other.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_fields_go_and_the_users_fields_stay_as_written() {
        let object =
            json!({"spec": {"wait": true, "prune": false, "dependsOn": [], "a": {"b": null}}});
        let patch = json!({"spec": {"wait": null, "automated": {}, "force": true}});
        assert_eq!(
            finish(object, &[patch.as_object().unwrap()]),
            json!({"spec": {"prune": false, "automated": {}, "force": true}})
        );
    }
}
