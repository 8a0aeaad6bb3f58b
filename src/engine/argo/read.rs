//! Reads an Application, or those of an ApplicationSet. Their fields and defaults are in
//! pkg/apis/application/v1alpha1.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value as Json, json};

use super::application_set::TEMPLATE_PATCH;
use super::{FINALIZER, SYNC_WAVE, fleet};
use crate::config::argo::OWN_CLUSTER_NAMES;
use crate::config::{EngineKind, Fields, OnRemoval};
use crate::diagnostic::without_credentials;
use crate::engine::fields::patch;
use crate::engine::{ReadContext, UNIT_LABEL};
use crate::k8s::image_name;
use crate::k8s::json::{self, items, text};
use crate::lock::handover::{APPLICATION, APPLICATION_SET};
use crate::model::{BuildEdits, Deployer, DeployerId, Destination, Origin, SyncPolicy, UnitSource};
use crate::tree::RepoPath;

/// Matches `{{ .key }}`, `{{ key }}`, and the way to write a literal `{{`.
static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"\{\{-?\s*(?:\.?([\w.]+)|"(\{\{)")\s*-?\}\}"#).ok());

/// The fields of `source.kustomize` that go into the kustomization as they are.
const KUSTOMIZATION_FIELDS: [&str; 7] = [
    "namespace",
    "namePrefix",
    "nameSuffix",
    "commonAnnotations",
    "patches",
    "components",
    "replicas",
];

/// Reads an Application, or each one that an ApplicationSet's lists make.
pub fn deployers(object: &Json, context: &ReadContext) -> Vec<Deployer> {
    if object["kind"] == APPLICATION.name {
        return Vec::from_iter(application(object, context));
    }
    let mut deployers = Vec::new();
    let generators = items(&object["spec"]["generators"]);
    for generator in generators.filter(|_| object["kind"] == APPLICATION_SET.name) {
        let (list, fleet) = fleet::split(generator);
        for element in items(&list["list"]["elements"]) {
            let mut element = element.clone();
            if fleet.is_some() {
                patch(&mut element, fleet::any_cluster());
            }
            let Some((_, mut deployer)) = generated(object, &element, context) else { continue };
            if let Some(clusters) = &fleet {
                deployer.destination.clusters.clone_from(clusters);
            }
            deployers.push(deployer);
        }
    }
    deployers
}

/// Makes the Applications of a set's own lists.
pub fn members(set: &Json) -> Vec<Json> {
    let context = ReadContext { sources: &[], is_tag: &|_| false };
    let elements = items(&set["spec"]["generators"]).flat_map(|it| items(&it["list"]["elements"]));
    let mut members = Vec::new();
    for (mut whole, _) in elements.filter_map(|element| generated(set, element, &context)) {
        let namespace = &set["metadata"]["namespace"];
        let head = json!({"apiVersion": set["apiVersion"], "kind": APPLICATION.name});
        patch(&mut whole, head);
        json::put(&mut whole, "/metadata/namespace", namespace.clone());
        members.push(whole);
    }
    members
}

/// Makes the Application for one element of a set's list, and reads it.
pub fn generated(set: &Json, element: &Json, context: &ReadContext) -> Option<(Json, Deployer)> {
    let spec = &set["spec"];
    let mut whole = fill(&spec["template"], element);
    // applicationset/utils/utils.go adds the finalizer, before the patch is applied.
    if spec["syncPolicy"]["preserveResourcesOnDeletion"] != true
        && items(&whole["metadata"]["finalizers"]).next().is_none()
    {
        json::set(&mut whole, &["metadata", "finalizers"], [FINALIZER].as_slice());
    }
    if spec["templatePatch"] == TEMPLATE_PATCH {
        patch(&mut whole, element["patch"].clone());
    }
    let mut deployer = application(&whole, context)?;
    deployer.engine = EngineKind::ArgoApplicationset;
    deployer.id.namespace = text(&set["metadata"]["namespace"]).to_owned();
    deployer.id.parent = Some(text(&set["metadata"]["name"]).to_owned());
    if !spec["templatePatch"].is_null() && spec["templatePatch"] != TEMPLATE_PATCH {
        deployer.source.opaque = Some("a `templatePatch`".to_owned());
    }
    // RollingSync starts each sync itself, with no guard against an empty build
    // (applicationset/progressivesync/progressive_sync.go).
    if spec["strategy"]["type"] == "RollingSync" {
        (deployer.policy.is_suspended, deployer.policy.allows_empty) = (false, true);
        deployer.policy.prune = prunes(&whole["spec"]["syncPolicy"]);
    }
    let mut steps = items(&spec["strategy"]["rollingSync"]["steps"]);
    let step = steps.position(|step| selects(step, &whole["metadata"]["labels"]));
    deployer.wave = i64::try_from(step.unwrap_or_default()).ok()?;
    Some((whole, deployer))
}

/// Reads an Application. Returns `None` if its path leaves the repository.
pub fn application(object: &Json, context: &ReadContext) -> Option<Deployer> {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    let destination = &spec["destination"];
    let cluster = destination["name"].as_str().or(destination["server"].as_str());
    let cluster = cluster.filter(|name| !OWN_CLUSTER_NAMES.contains(name));
    let namespace = destination["namespace"].as_str().filter(|name| !name.is_empty());
    Some(Deployer {
        id: DeployerId {
            kind: APPLICATION.name.to_owned(),
            namespace: text(&metadata["namespace"]).to_owned(),
            name: metadata["name"].as_str()?.to_owned(),
            ..DeployerId::default()
        },
        engine: EngineKind::ArgoAppOfApps,
        unit: text(&metadata["labels"][UNIT_LABEL]).to_owned(),
        source: source(spec, context)?,
        destination: Destination {
            clusters: cluster.map(str::to_owned).into_iter().collect(),
            namespace: namespace.map(str::to_owned),
            creates_namespace: has_option(&spec["syncPolicy"], "CreateNamespace=true"),
        },
        needs: Vec::new(),
        wave: text(&metadata["annotations"][SYNC_WAVE]).parse().unwrap_or_default(),
        policy: policy(object),
    })
}

/// Returns the finalizer with which deleting the Application deletes its objects.
pub fn resources_finalizer(application: &Json) -> Option<&str> {
    items(&application["metadata"]["finalizers"]).map(text).find(|name| name.starts_with(FINALIZER))
}

fn policy(application: &Json) -> SyncPolicy {
    let sync = &application["spec"]["syncPolicy"];
    let automated = &sync["automated"];
    let is_suspended = !automated.is_object() || automated["enabled"] == false;
    let deletes = resources_finalizer(application).is_some()
        && !has_option(sync, "Delete=false")
        && !has_option(sync, "Delete=confirm");
    SyncPolicy {
        prune: !is_suspended && prunes(sync),
        on_removal: if deletes { OnRemoval::Delete } else { OnRemoval::Orphan },
        is_suspended,
        allows_empty: automated["allowEmpty"] == true,
        replace: has_option(sync, "Replace=true"),
        is_server_side: has_option(sync, "ServerSideApply=true"),
        ..SyncPolicy::default()
    }
}

fn prunes(sync_policy: &Json) -> bool {
    sync_policy["automated"]["prune"] == true
        && !has_option(sync_policy, "Prune=false")
        && !has_option(sync_policy, "Prune=confirm")
}

/// Whether a `syncPolicy` lists the option.
pub fn has_option(sync_policy: &Json, option: &str) -> bool {
    items(&sync_policy["syncOptions"]).any(|given| given == option)
}

fn source(spec: &Json, context: &ReadContext) -> Option<UnitSource> {
    let source = &spec["source"];
    let revision = source["targetRevision"].as_str().filter(|name| !matches!(*name, "" | "HEAD"));
    let other_tool = ["chart", "helm", "plugin", "directory"].iter().find(|k| !source[k].is_null());
    let opaque = other_tool.map(|key| format!("`source.{key}`"));
    Some(UnitSource {
        origin: Origin {
            repository: source["repoURL"].as_str().map(without_credentials),
            revision: revision.map(|name| context.revision(name)),
        },
        path: RepoPath::new(text(&source["path"]))?,
        object: None,
        edits: edits(&source["kustomize"]),
        opaque: items(&spec["sources"]).next().map(|_| "`sources`".to_owned()).or(opaque),
        plugin: source["plugin"]["name"].as_str().map(str::to_owned),
    })
}

/// Reads what `source.kustomize` writes into the kustomization (util/kustomize/kustomize.go).
pub fn edits(kustomize: &Json) -> BuildEdits {
    let mut fields = Fields::new();
    for key in KUSTOMIZATION_FIELDS {
        fields.insert(key.to_owned(), kustomize[key].clone());
    }
    for replica in fields.get_mut("replicas").and_then(Json::as_array_mut).into_iter().flatten() {
        if let Ok(count) = text(&replica["count"]).parse::<u32>() {
            replica["count"] = count.into();
        }
    }
    fields.insert("images".into(), items(&kustomize["images"]).map(text).map(image).collect());
    let labels = &kustomize["commonLabels"];
    if kustomize["labelWithoutSelector"] == true && !labels.is_null() {
        let in_templates = kustomize["labelIncludeTemplates"] == true;
        fields
            .insert("labels".into(), json!([{"pairs": labels, "includeTemplates": in_templates}]));
    } else {
        fields.insert("commonLabels".into(), labels.clone());
    }
    fields.retain(|_, value| ![Json::Null, json!(""), json!([]), json!({})].contains(value));
    BuildEdits {
        kustomization: fields,
        ignores_missing_components: kustomize["ignoreMissingComponents"] == true,
        ..BuildEdits::default()
    }
}

/// Parses `[name=]new[:tag][@digest]`, as `kustomize edit set image` does.
pub fn image(setting: &str) -> Json {
    let (old, new) = setting.split_once('=').unzip();
    let reference = new.unwrap_or(setting);
    let (tagged, digest) =
        reference.split_once('@').map_or((reference, None), |(t, d)| (t, Some(d)));
    let name = image_name(tagged);
    json::without_empty(json!({
        "name": old.unwrap_or(name),
        "newName": old.map(|_| name),
        "newTag": tagged.strip_prefix(name).and_then(|rest| rest.strip_prefix(':')),
        "digest": digest,
    }))
}

/// Whether a RollingSync step takes an Application with these labels.
pub fn selects(step: &Json, labels: &Json) -> bool {
    items(&step["matchExpressions"]).all(|expression| {
        let label = &labels[text(&expression["key"])];
        items(&expression["values"]).any(|value| value == label) == (expression["operator"] == "In")
    })
}

/// Fills in each key and text of a template. A placeholder with no value stays.
fn fill(template: &Json, values: &Json) -> Json {
    match template {
        Json::String(text) => fill_text(text, values).into(),
        Json::Array(items) => items.iter().map(|item| fill(item, values)).collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, field)| (fill_text(key, values), fill(field, values)))
            .collect(),
        other => other.clone(),
    }
}

fn fill_text(template: &str, values: &Json) -> String {
    let Some(placeholder) = PLACEHOLDER.as_ref() else { return template.to_owned() };
    let filled = placeholder.replace_all(template, |found: &Captures| {
        let Some(path) = found.get(1) else { return "{{".to_owned() };
        match path.as_str().split('.').fold(values, |value, key| &value[key]) {
            Json::String(text) => text.clone(),
            value @ (Json::Number(_) | Json::Bool(_)) => value.to_string(),
            _ => found[0].to_owned(),
        }
    });
    filled.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_an_image_as_kustomize_edit_does() {
        for (setting, expected) in [
            ("web:2", json!({"name": "web", "newTag": "2"})),
            ("r.test:5000/web@sha256:a", json!({"name": "r.test:5000/web", "digest": "sha256:a"})),
            ("web=r.test:5000/w", json!({"name": "web", "newName": "r.test:5000/w"})),
            ("web=w:2@d", json!({"name": "web", "newName": "w", "newTag": "2", "digest": "d"})),
        ] {
            assert_eq!(image(setting), expected);
        }
    }
}
