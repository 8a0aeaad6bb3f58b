//! Reads a hand-written Flux Kustomization.

use serde_json::{Value as Json, json};

use super::Deployer;
use super::settings::{take, without_empty};
use crate::init::survey::Survey;
use crate::k8s::Object;
use crate::tree::RepoPath;

const EDITS: [&str; 6] =
    ["targetNamespace", "patches", "images", "components", "namePrefix", "nameSuffix"];

pub fn is_kustomization(object: &Object) -> bool {
    object.is("kustomize.toolkit.fluxcd.io", "Kustomization")
}

pub fn kustomization(survey: &Survey, file: &RepoPath, object: &Object) -> Option<Deployer> {
    let written = &object.node["spec"];
    let source_ref = &written["sourceRef"];
    source_ref["kind"].text().filter(|kind| *kind == "GitRepository")?;
    let source_name = source_ref["name"].text()?;
    // Each cluster's folder has a source of the same name, so the nearest is meant.
    let nearness = |other: &RepoPath| {
        other.segments().zip(file.segments()).take_while(|(a, b)| a == b).count()
    };
    let sources = survey
        .engine_objects
        .iter()
        .filter(|(_, o)| o.kind() == "GitRepository" && o.name() == source_name);
    let source =
        sources.max_by_key(|(other, _)| nearness(other)).map(|(_, source)| &source.node["spec"]);
    let revision = source.and_then(|source| {
        let named = |kind| Some((Some(kind), source["ref"][kind].text()?.to_owned()));
        ["commit", "tag", "branch"].into_iter().find_map(named)
    });

    let mut spec = serde_json::to_value(written).ok()?;
    let shared = json!({"flux": {
        "namespace": Some(object.namespace()).filter(|name| !matches!(*name, "" | "flux-system")),
        "source": source_name,
        "secretName": source.and_then(|source| source["secretRef"]["name"].text()),
    }});
    let own = json!({
        "prune": (take(&mut spec, "/prune") != true).then_some(false),
        "timeout": take(&mut spec, "/timeout"),
        "onRemoval": match take(&mut spec, "/deletionPolicy").as_str() {
            Some("Orphan") => Some("orphan"),
            Some("Delete") => Some("delete"),
            _ => None,
        },
    });
    let is_foreign =
        |item: &Json| item["namespace"].as_str().is_some_and(|other| other != object.namespace());
    let needs = take(&mut spec, "/dependsOn");
    let needs = needs.as_array().into_iter().flatten().filter(|item| !is_foreign(item));
    for known in ["/path", "/sourceRef/kind", "/sourceRef/name", "/wait"] {
        take(&mut spec, known);
    }
    let mut own = without_empty(own);
    let mut rest = without_empty(spec);
    // Flux ignores `healthChecks` under `wait`.
    if rest.get("healthChecks").is_some() && !written["wait"].is_true() {
        rest["wait"] = Json::Null;
    }
    if !rest.is_null() {
        own["set"] = json!({"Kustomization": {"spec": rest}});
    }
    Some(Deployer {
        name: object.name().to_owned(),
        namespace: object.namespace().to_owned(),
        unshared: json!({"Kustomization": {"spec": {"sourceRef": {"name": source_name}}}}),
        file: file.clone(),
        location: object.origin.clone(),
        repository: source
            .and_then(|source| source["url"].text())
            .map(crate::diagnostic::without_credentials),
        path: RepoPath::new(written["path"].text().unwrap_or_default().trim_start_matches('/'))?,
        revision,
        depends_on: needs.filter_map(|item| item["name"].as_str().map(str::to_owned)).collect(),
        wave: 0,
        shared: without_empty(shared),
        own,
        edits: EDITS
            .iter()
            .filter(|key| written.get(key).is_some())
            .map(|key| format!("spec.{key}"))
            .collect(),
    })
}
