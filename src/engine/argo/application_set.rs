//! An Argo CD ApplicationSet: a list of units, synced wave by wave.
//!
//! Each unit's Application is made whole first. What they all share becomes the template, and the
//! rest goes into each list element, where no text is ever evaluated.

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json, json};

use super::{API_VERSION, application, metadata};
use crate::diagnostic::Result;
use crate::engine::fields::finish;
use crate::engine::{Deployment, Output};

const WAVE_LABEL: &str = "stackbridge/wave";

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

pub fn write(deployment: &Deployment) -> Result<Output> {
    let environment = deployment.environment;
    let settings = &environment.settings.argo;
    let mut waves = BTreeSet::new();
    let mut applications = Vec::new();
    for (index, unit) in deployment.in_order() {
        let wave = deployment.graph.wave(index);
        waves.insert(wave);
        let order = json!({"labels": {WAVE_LABEL: wave.to_string()}});
        let mut whole = application(deployment, unit, &order)?;
        // An Application lands in its set's namespace.
        whole["metadata"].as_object_mut().map(|metadata| metadata.shift_remove("namespace"));
        applications
            .push(json!({"metadata": whole["metadata"].take(), "spec": whole["spec"].take()}));
    }
    let (template, elements) = factor(applications);

    let step = |wave: &usize| json!({"matchExpressions": [{"key": WAVE_LABEL, "operator": "In", "values": [wave.to_string()]}]});
    let steps: Vec<Json> = waves.iter().map(step).collect();
    let has_patches = elements.iter().any(|element| element.contains_key("patch"));
    let mut set = finish(
        json!({
            "apiVersion": API_VERSION,
            "kind": "ApplicationSet",
            "metadata": metadata(deployment, environment.root_name()),
            "spec": {
                "goTemplate": true,
                "goTemplateOptions": ["missingkey=error"],
                // Only a unit with `onRemoval: delete` gets a finalizer, and from its own element.
                "syncPolicy": {"preserveResourcesOnDeletion": true},
                "strategy": settings.rolling_sync.then(|| {
                    json!({"type": "RollingSync", "rollingSync": {"steps": steps}})
                }),
            },
        }),
        &[],
    );
    set["spec"]["generators"] = json!([{"list": {"elements": elements}}]);
    set["spec"]["template"] = template;
    if has_patches {
        set["spec"]["templatePatch"] = json!(r#"{{ dig "patch" (dict) . | toJson }}"#);
    }
    super::fleet::spread(deployment, &mut set)?;
    crate::engine::fields::merge(&mut set, &settings.set.application_set);

    // In the foreground, Kubernetes would delete the Applications before the set can order them.
    let objects = vec![("applicationset.yaml".to_owned(), set)];
    let mut output = super::write(deployment, objects, &["PrunePropagationPolicy=background"])?;
    if settings.rolling_sync {
        output.advice.push(
            "Waves need `applicationsetcontroller.enable.progressive.syncs: \"true\"` in \
             argocd-cmd-params-cm. Without it, Argo CD syncs all units at once."
                .to_owned(),
        );
    }
    Ok(output)
}

/// The template, and an element for each Application.
fn factor(mut applications: Vec<Json>) -> (Json, Vec<Map<String, Json>>) {
    let mut elements = vec![Map::new(); applications.len()];
    let mut used = Vec::new();
    for (key, pointer, is_always_used) in VARIABLES {
        let values = applications.iter().map(|one| one.pointer(pointer).filter(|v| v.is_string()));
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

/// What `whole` has that `shared` has not.
fn beyond(whole: Json, shared: &Json) -> Option<Json> {
    let Json::Object(fields) = whole else { return None };
    let extra = |(key, value): (String, Json)| match shared.get(&key) {
        Some(theirs) => Some((key, beyond(value, theirs)?)),
        None => Some((key, value)),
    };
    let rest: Map<String, Json> = fields.into_iter().filter_map(extra).collect();
    (!rest.is_empty()).then_some(Json::Object(rest))
}

/// The same text once Go's templates have been over it.
fn literal(value: Json) -> Json {
    let escape = |text: String| text.replace("{{", r#"{{ "{{" }}"#);
    match value {
        Json::String(text) => Json::String(escape(text)),
        Json::Array(items) => items.into_iter().map(literal).collect(),
        Json::Object(fields) => fields.into_iter().map(|(k, v)| (escape(k), literal(v))).collect(),
        other => other,
    }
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
