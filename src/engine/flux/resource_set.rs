//! What a ResourceSet of the Flux Operator makes (flux-operator, internal/builder/resourceset.go).

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value as Json, json};

use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::engine::argo::expand::render_go_template;
use crate::engine::follow::{Followed, Part, Query, Site, id_of};
use crate::k8s::Object;
use crate::model::{Deployer, SyncPolicy};
use crate::yaml::{self, Node};

const GROUP: &str = "fluxcd.controlplane.io";
const RECONCILE: &str = "fluxcd.controlplane.io/reconcile";

/// Matches the function `inputs` where an action calls it.
static INPUTS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(^|[\s(|=])inputs\b").ok());

pub fn is_resource_set(object: &Object) -> bool {
    object.is(GROUP, "ResourceSet")
}

/// Renders the set for each of its inputs that is in git.
pub fn follow(set: &Object, site: &dyn Site) -> Followed {
    let policy = SyncPolicy { is_set: true, ..SyncPolicy::pruning() };
    let mut deployer =
        Deployer { id: id_of(set), engine: EngineKind::Flux, policy, ..Deployer::default() };
    let spec = &set.node["spec"];
    deployer.source.edits.common_metadata =
        json!(spec["commonMetadata"]).as_object().cloned().unwrap_or_default();
    let part = inputs(set, site).and_then(|inputs| objects(set, &inputs));
    let part = part.map(|objects| Part::Objects { objects, files: Vec::new() });
    Followed { waits_for_children: spec["wait"].is_true(), ..Followed::new(deployer, vec![part]) }
}

/// Lists the set's own inputs, and then those of its `Static` providers.
fn inputs(set: &Object, site: &dyn Site) -> Result<Vec<Json>> {
    let spec = &set.node["spec"];
    if !spec["steps"].is_null()
        || spec["inputStrategy"]["name"].text().is_some_and(|name| name != "Flatten")
    {
        return Err(Diagnostic::warning(
            "a ResourceSet with `steps` or an `inputStrategy` is not rendered",
        ));
    }
    let mut inputs: Vec<Json> = spec["inputs"].items().iter().map(|input| json!(input)).collect();
    for reference in spec["inputsFrom"].items() {
        let mut providers = site.find(Query::Kind("ResourceSetInputProvider")).into_iter();
        let provider = providers.find(|provider| {
            Some(provider.name()) == reference["name"].text()
                && provider.namespace() == set.namespace()
                && provider.node["spec"]["type"].text() == Some("Static")
        });
        let provider = provider
            .ok_or_else(|| Diagnostic::warning("a ResourceSet has inputs that are not in git"))?;
        inputs.push(json!(provider.node["spec"]["defaultValues"]));
    }
    if inputs.is_empty() && spec["inputsFrom"].items().is_empty() {
        inputs.push(json!({}));
    }
    Ok(inputs)
}

/// Renders each template for each input. Of two objects with one identity, the first counts.
fn objects(set: &Object, inputs: &[Json]) -> Result<Vec<Object>> {
    let spec = &set.node["spec"];
    let mut templates = Diagnostic::collect(spec["resources"].items().iter().map(plain_yaml))?;
    templates.extend(spec["resourcesTemplate"].text().map(str::to_owned));
    let mut objects = Vec::new();
    for template in templates.iter().map(|template| with_usual_delimiters(template)) {
        for input in inputs {
            let text = render_go_template(&template, &json!({"inputs": input}))?;
            let nodes = yaml::parse(&Source::new("", text)).map_err(|error| {
                Diagnostic::warning("a ResourceSet's template does not give YAML here")
                    .note(&error.message)
            })?;
            objects.extend(nodes.into_iter().map(|node| Object::new(node, set.origin.clone())));
        }
    }
    let mut seen = HashSet::new();
    objects.retain(|object| {
        !object.kind().is_empty()
            && object.annotation(RECONCILE) != Some("disabled")
            && seen.insert(object.id())
    });
    Ok(objects)
}

/// Writes an item of `resources` out as YAML, as the operator does. An action alone then has no quotes.
fn plain_yaml(resource: &Node) -> Result<String> {
    yaml::to_string(&json!(resource))
}

/// Rewrites `<< inputs.a >>` as `{{ $.inputs.a }}`, and keeps any `{{` as text.
fn with_usual_delimiters(template: &str) -> String {
    let escape = |text: &str| text.replace("{{", r#"{{ "{{" }}"#);
    let (mut rewritten, mut rest) = (String::new(), template);
    while let Some((before, opened)) = rest.split_once("<<")
        && let Some((action, after)) = opened.split_once(">>")
        && let Some(inputs) = INPUTS.as_ref()
    {
        rewritten.extend([
            &escape(before),
            "{{",
            &inputs.replace_all(action, "${1}$$.inputs"),
            "}}",
        ]);
        rest = after;
    }
    rewritten + &escape(rest)
}
