//! An Argo CD ApplicationSet: a list of units, synced wave by wave.
//!
//! Each unit's Application is made whole first. What they all share becomes the template, and the
//! rest goes into each list element, where no text is ever evaluated.

use serde_json::{Map, Value as Json, json};

use super::fleet;
use super::write::{self, API_VERSION};
use crate::config::Environment;
use crate::engine::Context;
use crate::engine::fields::{finish, merge};
use crate::k8s::json::{put, take};

/// Lays each element's `patch` over the template.
pub const TEMPLATE_PATCH: &str = r#"{{ dig "patch" (dict) . | toJson }}"#;
pub const WAVE_LABEL: &str = "stackbridge/wave";

/// An element's key, the field that it fills, and whether it does so even if all units agree. A
/// cluster generator brings `name`, `server` and `project`, so those keys are not used.
const VARIABLES: [(&str, &str, bool); 8] = [
    ("app", "/metadata/name", true),
    ("unit", "/metadata/labels/stackbridge~1unit", true),
    ("wave", "/metadata/labels/stackbridge~1wave", true),
    ("path", "/spec/source/path", true),
    ("inputs", "/metadata/annotations/argocd.argoproj.io~1manifest-generate-paths", false),
    ("repository", "/spec/source/repoURL", false),
    ("revision", "/spec/source/targetRevision", false),
    ("appProject", "/spec/project", false),
];

/// Whether the environment's sets sync by the waves that we work out.
pub fn is_rolling(environment: &Environment) -> bool {
    environment.settings.argo.rolling_sync && !environment.has_declared_order()
}

/// Builds the step of a RollingSync that takes one wave.
pub fn step(wave: usize) -> Json {
    let values = [wave.to_string()];
    json!({"matchExpressions": [{"key": WAVE_LABEL, "operator": "In", "values": values}]})
}

/// Builds the ApplicationSet that generates these Applications.
pub fn set(context: &Context, name: &str, mut applications: Vec<Json>, steps: &[Json]) -> Json {
    let environment = context.environment;
    let settings = &environment.settings.argo;
    let mut metadata = write::metadata(context, name);
    for whole in &mut applications {
        // An Application lands in its set's namespace.
        metadata["namespace"] = take(whole, "/metadata/namespace");
        *whole = json!({"metadata": whole["metadata"].take(), "spec": whole["spec"].take()});
    }
    let (mut template, elements) = factor(applications);
    // The set's schema asks for a destination, although each element may have one of its own.
    if template["spec"]["destination"].is_null() {
        put(&mut template, "/spec/destination", Map::new());
    }
    let has_patches = elements.iter().any(|element| element.contains_key("patch"));
    let mut set = finish(
        json!({
            "apiVersion": API_VERSION,
            "kind": "ApplicationSet",
            "metadata": metadata,
            "spec": {
                "goTemplate": true,
                "goTemplateOptions": ["missingkey=error"],
                // Only a unit with `onRemoval: delete` gets a finalizer, and from its own element.
                "syncPolicy": {"preserveResourcesOnDeletion": true},
                "strategy": is_rolling(environment).then(|| {
                    json!({"type": "RollingSync", "rollingSync": {"steps": steps}})
                }),
            },
        }),
        &[],
    );
    set["spec"]["generators"] = json!([{"list": {"elements": elements}}]);
    set["spec"]["template"] = template;
    if has_patches {
        set["spec"]["templatePatch"] = json!(TEMPLATE_PATCH);
    }
    fleet::spread(context, &mut set);
    merge(&mut set, &settings.set.application_set);
    if let Some(own) = settings.sets.get(name) {
        merge(&mut set, own);
    }
    set
}

/// Splits the Applications into a template and an element for each.
fn factor(mut applications: Vec<Json>) -> (Json, Vec<Map<String, Json>>) {
    let mut elements = vec![Map::new(); applications.len()];
    let mut used = Vec::new();
    for (key, pointer, is_always_used) in VARIABLES {
        let values = applications.iter().map(|app| app.pointer(pointer).filter(|v| v.is_string()));
        let Some(values) = values.collect::<Option<Vec<_>>>() else { continue };
        if !is_always_used && values.iter().all(|value| Some(value) == values.first()) {
            continue;
        }
        for (application, element) in applications.iter_mut().zip(&mut elements) {
            element.extend(application.pointer_mut(pointer).map(|v| (key.to_owned(), v.take())));
        }
        used.push((key, pointer));
    }

    let mut template = applications.first().cloned().unwrap_or_default();
    applications.iter().for_each(|application| keep_shared(&mut template, application));
    for (application, element) in applications.into_iter().zip(&mut elements) {
        element.extend(beyond(application, &template).map(|patch| ("patch".to_owned(), patch)));
    }
    let mut template = literal(template);
    for (key, pointer) in used {
        if let Some(field) = template.pointer_mut(pointer) {
            *field = json!(format!("{{{{ .{key} }}}}"));
        }
    }
    (template, elements)
}

fn keep_shared(shared: &mut Json, other: &Json) {
    let Json::Object(fields) = shared else { return };
    fields.retain(|key, value| match (&*value, other.get(key)) {
        (Json::Object(inner), Some(theirs @ Json::Object(_))) if !inner.is_empty() => {
            keep_shared(value, theirs);
            *value != json!({})
        }
        (ours, theirs) => Some(ours) == theirs,
    });
}

/// Returns what `whole` has that `shared` has not.
fn beyond(whole: Json, shared: &Json) -> Option<Json> {
    let Json::Object(fields) = whole else { return None };
    let mut rest = Map::new();
    for (key, value) in fields {
        match shared.get(&key) {
            Some(theirs) => rest.extend(beyond(value, theirs).map(|extra| (key, extra))),
            None => drop(rest.insert(key, value)),
        }
    }
    (!rest.is_empty()).then_some(Json::Object(rest))
}

/// Escapes each text, so that it is the same once Go's templates have been over it.
fn literal(value: Json) -> Json {
    match value {
        Json::String(text) => Json::String(escape(text)),
        Json::Array(items) => items.into_iter().map(literal).collect(),
        Json::Object(fields) => fields.into_iter().map(|(k, v)| (escape(k), literal(v))).collect(),
        other => other,
    }
}

fn escape(text: String) -> String {
    text.replace("{{", r#"{{ "{{" }}"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_text_is_escaped_and_an_elements_text_is_not() {
        let application = |name, note| json!({"metadata": {"name": name, "annotations": {"all": "{{x}}", "own": note}}});
        let (template, elements) = factor(vec![application("a", "{{y}}"), application("b", "z")]);
        let shared = json!({"name": "{{ .app }}", "annotations": {"all": r#"{{ "{{" }}x}}"#}});
        assert_eq!(template["metadata"], shared);
        assert_eq!(elements[0]["patch"], json!({"metadata": {"annotations": {"own": "{{y}}"}}}));
    }
}
