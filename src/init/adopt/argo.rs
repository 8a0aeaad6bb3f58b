//! Reads a hand-written Application, or the elements of a list ApplicationSet.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value as Json, json};

use super::Deployer;
use super::settings::{take, without_empty};
use crate::diagnostic::without_credentials;
use crate::k8s::Object;
use crate::k8s::json;
use crate::tree::RepoPath;
use crate::yaml::Node;

static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{\{-?\s*\.?([\w.]+)\s*-?\}\}").ok());

pub fn is_application(object: &Object) -> bool {
    object.is("argoproj.io", "Application")
}

pub fn is_set(object: &Object) -> bool {
    object.is("argoproj.io", "ApplicationSet")
}

pub fn application(file: &RepoPath, object: &Object) -> Option<Deployer> {
    let whole = serde_json::to_value(&object.node).ok()?;
    let has_finalizer = !object.node["metadata"]["finalizers"].items().is_empty();
    let wave = object.annotation("argocd.argoproj.io/sync-wave").and_then(|wave| wave.parse().ok());
    Some(Deployer { wave: wave.unwrap_or_default(), ..read(file, object, whole, has_finalizer)? })
}

/// Only a list generator with plain `{{ key }}` placeholders can be read without Argo CD.
pub fn elements(file: &RepoPath, set: &Object) -> Vec<Deployer> {
    let spec = &set.node["spec"];
    let has_finalizer = !spec["syncPolicy"]["preserveResourcesOnDeletion"].is_true();
    let steps = spec["strategy"]["rollingSync"]["steps"].items();
    let element = |values: &Node| {
        let whole = fill(serde_json::to_value(&spec["template"]).ok()?, values);
        let is_met = |test: &Node| {
            let label =
                whole["metadata"]["labels"][test["key"].text().unwrap_or_default()].as_str();
            test["values"].texts().any(|value| Some(value) == label)
                == (test["operator"].text() == Some("In"))
        };
        let step =
            steps.iter().position(|step| step["matchExpressions"].items().iter().all(is_met));
        let location =
            set.origin.as_ref().map(|origin| origin.source().locate(values.span.bytes()));
        let wave = i64::try_from(step.unwrap_or_default()).ok()?;
        let is_filled = !whole["spec"]["source"]["path"].as_str()?.contains("{{");
        Some(Deployer { wave, location, ..read(file, set, whole, has_finalizer)? })
            .filter(|_| is_filled)
    };
    let lists = spec["generators"].items().iter().flat_map(|one| one["list"]["elements"].items());
    lists.filter_map(element).collect()
}

fn read(
    file: &RepoPath,
    object: &Object,
    mut whole: Json,
    has_finalizer: bool,
) -> Option<Deployer> {
    let name = whole["metadata"]["name"].as_str()?.to_owned();
    let spec = whole.get_mut("spec").filter(|spec| spec.is_object())?;
    let cluster =
        json!({"server": spec["destination"]["server"], "name": spec["destination"]["name"]});
    let unshared =
        json!({"Application": {"spec": {"project": spec["project"], "destination": cluster}}});
    let mut text = |pointer| take(spec, pointer).as_str().map(str::to_owned);
    let path = RepoPath::new(&text("/source/path")?)?;
    let repository = text("/source/repoURL").as_deref().map(without_credentials);
    let revision =
        text("/source/targetRevision").filter(|name| !matches!(name.as_str(), "" | "HEAD"));
    let shared = json!({"argo": {
        "namespace": Some(object.namespace()).filter(|name| !matches!(*name, "" | "argocd")),
        "project": text("/project"),
        "destination": {
            "server": text("/destination/server").filter(|url| url != "https://kubernetes.default.svc"),
            "name": text("/destination/name"),
        },
    }});

    let is_automated = spec["syncPolicy"]["automated"].is_object();
    let automated = take(spec, "/syncPolicy/automated");
    let mut own = without_empty(json!({
        "prune": (is_automated && automated["prune"] != true).then_some(false),
        "onRemoval": (!has_finalizer).then_some("orphan"),
    }));
    let edits = spec["source"].as_object().into_iter().flatten();
    let edits = edits.map(|(key, _)| format!("spec.source.{key}")).collect();
    let mut rest = without_empty(spec.take());
    if let Some(options) = rest.pointer_mut("/syncPolicy/syncOptions").and_then(Json::as_array_mut)
    {
        options.retain(|option| option != "ServerSideApply=true");
        options.insert(0, json!("ServerSideApply=true"));
    }
    if !is_automated || automated["enabled"] == false {
        json::set(&mut rest, &["syncPolicy", "automated"], Json::Null);
    } else if automated["selfHeal"] != true {
        json::set(&mut rest, &["syncPolicy", "automated", "selfHeal"], Json::Null);
    }
    if !rest.is_null() {
        own["set"] = json!({"Application": {"spec": rest}});
    }
    Some(Deployer {
        name,
        namespace: object.namespace().to_owned(),
        unshared,
        file: file.clone(),
        location: object.origin.clone(),
        repository,
        path,
        revision: revision.map(|name| (None, name)),
        depends_on: Vec::new(),
        wave: 0,
        shared: without_empty(shared),
        own,
        edits,
    })
}

fn fill(template: Json, values: &Node) -> Json {
    let value_of = |found: &Captures| {
        let value = found[1].split('.').fold(values, |node, key| &node[key]);
        value.text().unwrap_or(&found[0]).to_owned()
    };
    match (template, PLACEHOLDER.as_ref()) {
        (Json::String(text), Some(placeholder)) => json!(placeholder.replace_all(&text, value_of)),
        (Json::Array(items), _) => items.into_iter().map(|item| fill(item, values)).collect(),
        (Json::Object(fields), _) => {
            fields.into_iter().map(|(k, v)| (k, fill(v, values))).collect()
        }
        (other, _) => other,
    }
}
