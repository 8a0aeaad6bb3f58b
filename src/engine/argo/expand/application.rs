//! Makes one Application of a template and a row (applicationset/controllers/template/template.go).

use serde_json::{Value as Json, json};

use super::super::FINALIZER;
use super::parameters::Row;
use super::patch;
use super::shape::{APPLICATION, conform, is_zero};
use super::stop::{Outcome, Stop};
use super::templates::Renderer;
use super::value::Value;
use crate::k8s::json::{put, text};
use crate::schema::spelling::{is_label_key, is_label_value, is_subdomain};

/// The options that do not keep a source's `kustomize` from being dropped as empty.
const KUSTOMIZE_MODIFIERS: [&str; 5] = [
    "forceCommonLabels",
    "forceCommonAnnotations",
    "commonAnnotationsEnvsubst",
    "labelWithoutSelector",
    "labelIncludeTemplates",
];

/// Returns a generator's own template, with what it leaves empty taken from the set's
/// (applicationset/generators/generator_spec_processor.go).
pub fn template(own: &Json, shared: &Json) -> Outcome<Json> {
    let mut template = conform(own, &APPLICATION, "template")?;
    fill(&mut template, &conform(shared, &APPLICATION, "template")?);
    Ok(template)
}

/// Fills in what is empty, at every depth of maps. Lists and `valuesObject` stay whole.
fn fill(own: &mut Json, shared: &Json) {
    match (own, shared) {
        (Json::Object(fields), Json::Object(defaults)) => {
            for (key, default) in defaults {
                let field = fields.entry(key).or_insert(Json::Null);
                if key != "valuesObject" || field.is_null() {
                    fill(field, default);
                }
            }
        }
        (own, _) if is_zero(own) => *own = shared.clone(),
        _ => {}
    }
}

/// Builds the Application for one row. For an empty row the template is not rendered, and gets no
/// finalizer either (applicationset/utils/utils.go).
pub fn build(set: &Json, template: &Json, row: Row, renderer: &Renderer) -> Outcome<Json> {
    let parameters = Value::map(row);
    let mut application;
    if parameters.is_true() {
        application = conform(&renderer.json(template, &parameters)?, &APPLICATION, "template")?;
        let preserves = set["spec"]["syncPolicy"]["preserveResourcesOnDeletion"] == true;
        if !preserves && application["metadata"]["finalizers"].is_null() {
            put(&mut application, "/metadata/finalizers", json!([FINALIZER]));
        }
    } else {
        renderer.budget.keep(Value::from(template).size())?;
        application = template.clone();
    }
    if let Some(patch) = set["spec"]["templatePatch"].as_str() {
        let rendered = renderer.text(patch, &parameters)?;
        application = patch::apply(application, &rendered, &renderer.budget)
            .map_err(|stop| stop.note("in the result of `templatePatch`"))?;
    }
    let (mut metadata, mut spec) = (application["metadata"].take(), application["spec"].take());
    match text(&set["metadata"]["namespace"]) {
        "" => remove_if(&mut metadata, "namespace", |_| true),
        namespace => put(&mut metadata, "/namespace", namespace),
    }
    check_metadata(&metadata)?;
    normalize(&mut spec);
    Ok(json!({
    "apiVersion": "argoproj.io/v1alpha1",
    "kind": "Application",
    "metadata": metadata,
    "spec": spec,
    }))
}

/// Names the default project, and drops the blocks that say nothing (util/argo/argo.go). Argo CD
/// leaves the entries of `sources` as they are.
fn normalize(spec: &mut Json) {
    if is_zero(&spec["project"]) {
        put(spec, "/project", "default");
    }
    remove_if(spec, "syncPolicy", is_zero);
    if spec["sources"].is_null()
        && let Some(source) = spec.get_mut("source")
    {
        remove_if(source, "helm", is_zero);
        remove_if(source, "directory", is_zero);
        remove_if(source, "kustomize", has_only_modifiers);
    }
}

fn has_only_modifiers(kustomize: &Json) -> bool {
    let mut fields = kustomize.as_object().into_iter().flatten();
    fields.all(|(key, _)| KUSTOMIZE_MODIFIERS.contains(&key.as_str()))
}

fn remove_if(object: &mut Json, key: &str, is_unwanted: fn(&Json) -> bool) {
    if let Some(fields) = object.as_object_mut()
        && fields.get(key).is_some_and(is_unwanted)
    {
        fields.shift_remove(key);
    }
}

/// Fails if Kubernetes would refuse the Application for its name or a label.
fn check_metadata(metadata: &Json) -> Outcome<()> {
    let name = text(&metadata["name"]);
    if !is_subdomain(name) {
        let fix = if name.contains("{{") || name.contains("<no value>") {
            "use only parameters that the generator yields, spelled as `goTemplate` requires"
        } else {
            "use lower-case letters, digits, `-` and `.`, as the normalized parameters do"
        };
        return Err(Stop::failed(format!("`{name}` is not a valid name for an Application"), fix));
    }
    for (key, value) in metadata["labels"].as_object().into_iter().flatten() {
        if !is_label_key(key) || !is_label_value(text(value)) {
            return Err(Stop::failed(
                format!("the Application `{name}` has the invalid label `{key}: {}`", text(value)),
                "use at most 63 letters, digits, `-`, `_` and `.`, or an annotation",
            ));
        }
    }
    Ok(())
}
