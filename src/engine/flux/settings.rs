//! Between a Kustomization's fields and the settings that mean the same under every engine.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::follow::clamped;
use super::{FOLDER, read};
use crate::config::flux::SubstituteFrom;
use crate::config::{CommonMetadata, Duration, Fields, IgnoredFields, Image, Patch};
use crate::engine::taking::{Taking, shorten_paths, tidied};
use crate::engine::{Context, Folders};
use crate::k8s::json::{self, is_empty, items, take, text, without_empty};
use crate::model::Unit;
use crate::stack::valid_name;
use crate::tree::RepoPath;

/// The fields that no shared `set` may hold.
pub const OWN_FIELDS: &[&str] = &[
    "/metadata/annotations/stackbridge~1folder",
    "/spec/path",
    "/spec/sourceRef/kind",
    "/spec/sourceRef/name",
    "/spec/dependsOn",
    "/spec/prune",
    "/spec/deletionPolicy",
    "/spec/suspend",
    "/spec/timeout",
    "/spec/kubeConfig",
];

/// The fields that say how it syncs, and that have no setting.
pub const PARTICULAR_FIELDS: &[&str] = &[
    "/spec/dependsOn",
    "/spec/healthChecks",
    "/spec/healthCheckExprs",
    "/spec/serviceAccountName",
    "/spec/force",
    "/spec/ignore",
];

/// The fields that mean nothing if they are empty or false.
const OPTIONAL: [&str; 14] = [
    "/spec/wait",
    "/spec/force",
    "/spec/suspend",
    "/spec/dependsOn",
    "/spec/targetNamespace",
    "/spec/patches",
    "/spec/images",
    "/spec/components",
    "/spec/commonMetadata",
    "/spec/healthChecks",
    "/spec/ignore",
    "/spec/postBuild/substitute",
    "/spec/postBuild/substituteFrom",
    "/spec/postBuild",
];

/// Returns the fields that the unit's settings give its Kustomization, as a merge patch.
pub fn fields(context: &Context, unit: &Unit) -> Fields {
    let (environment, settings) = (context.environment, &unit.settings);
    let mut spec = settings.kustomization_fields(&context.source_of(unit).1);
    let target = spec.shift_remove("namespace");
    let cluster = environment.remote_cluster(settings).and_then(|it| environment.known_cluster(it));
    let ignored = settings.ignore_fields.iter().flatten().map(|fields| {
        let mut target = json!(fields);
        json!({"paths": take(&mut target, "/paths"), "target": target})
    });
    let others = json!({
        "targetNamespace": target,
        "commonMetadata": settings.common_metadata,
        "postBuild": {
            "substitute": settings.variables,
            "substituteFrom": settings.variables_from.as_ref().filter(|from| !from.is_empty()),
        },
        "kubeConfig": {"secretRef": {"name": cluster.map(|known| &known.kube_config_secret)}},
        "wait": settings.wait.filter(|waits| *waits),
        "force": settings.force.filter(|forces| *forces),
        "ignore": Some(Json::from_iter(ignored)).filter(|list| !is_empty(list)),
    });
    spec.extend(without_empty(others).as_object().cloned().unwrap_or_default());
    for (key, setting) in [("wait", settings.wait), ("force", settings.force)] {
        spec.extend((setting == Some(false)).then(|| (key.to_owned(), Json::Null)));
    }
    Fields::from_iter([("spec".to_owned(), spec.into())])
}

/// Undoes [`fields`], and takes the fields that say what it deletes too.
pub fn take_settings(object: &mut Json, folders: Folders) -> Fields {
    let policy = read::policy(&object["spec"]);
    let mut taking = Taking { object, settings: Fields::new() };
    taking.field::<String>("targetNamespace", "/spec/targetNamespace");
    taking.field::<Vec<Patch>>("patches", "/spec/patches");
    taking.field::<Vec<Image>>("images", "/spec/images");
    if taking.object["spec"]["ignoreMissingComponents"] != true {
        taking.components("/spec/components", folders);
    }
    taking.field::<CommonMetadata>("commonMetadata", "/spec/commonMetadata");
    taking.field::<BTreeMap<String, String>>("variables", "/spec/postBuild/substitute");
    taking.field::<Vec<SubstituteFrom>>("variablesFrom", "/spec/postBuild/substituteFrom");
    taking.converted::<Vec<IgnoredFields>>("ignoreFields", "/spec/ignore", |rules| {
        let rules = items(rules).map(|rule| {
            let mut fields = rule["target"].clone();
            json::set(&mut fields, &["paths"], rule["paths"].clone());
            fields
        });
        Some(rules.collect())
    });
    taking.field::<Duration>("timeout", "/spec/timeout");
    for key in ["prune", "wait", "force"] {
        let is_on = take(taking.object, &format!("/spec/{key}")) == true;
        taking.set(key, is_on);
    }
    taking.set("onRemoval", json!(policy.on_removal));
    if taking.object["spec"]["deletionPolicy"] != "WaitForTermination" {
        take(taking.object, "/spec/deletionPolicy");
    }
    taking.settings
}

/// Returns the environment's settings that say what these fields do.
pub fn environment_settings(object: &Json) -> Json {
    let (spec, source) = (&object["spec"], &object["spec"]["sourceRef"]);
    let namespace = source["namespace"].as_str().unwrap_or(text(&object["metadata"]["namespace"]));
    let duration = |key: &str| spec[key].as_str().filter(|text| text.parse::<Duration>().is_ok());
    let name =
        if source["kind"] == "GitRepository" { text(&source["name"]) } else { "flux-system" };
    without_empty(json!({"flux": {
        "namespace": Some(namespace).filter(|name| !matches!(*name, "" | "flux-system")),
        "source": name,
        "interval": duration("interval"),
        "retryInterval": duration("retryInterval"),
        "serviceAccountName": spec["serviceAccountName"],
    }}))
}

/// Spells out or drops each default of api/v1/kustomization_types.go.
pub fn canonical(object: &Json) -> Json {
    let mut object = tidied(object, &OPTIONAL);
    json::remove(&mut object, &["metadata", "annotations", FOLDER]);
    shorten_paths(&mut object, "/spec/components");
    let own = object["metadata"]["namespace"].clone();
    let Some(spec) = object.get_mut("spec").filter(|spec| spec.is_object()) else { return object };
    spec["path"] = format!("./{}", clamped(text(&spec["path"]))).into();
    if matches!(spec["deletionPolicy"].as_str(), None | Some("MirrorPrune")) {
        spec["deletionPolicy"] = if spec["prune"] == true { "Delete" } else { "Orphan" }.into();
    }
    if spec["sourceRef"]["namespace"] == own {
        take(spec, "/sourceRef/namespace");
    }
    if let Some(Json::Array(needs)) = spec.get_mut("dependsOn") {
        for need in needs.iter_mut().filter(|need| need["namespace"] == own) {
            take(need, "/namespace");
        }
        needs.sort_by_cached_key(|need| format!("{}/{}", need["namespace"], need["name"]));
    }
    object
}

/// Names the folder too, if the source is an artifact in which it has another path.
pub fn wanted(object: &Json, folder: &RepoPath) -> Json {
    let mut object = canonical(object);
    let spec = &object["spec"];
    if spec["sourceRef"]["kind"] != "GitRepository"
        || clamped(text(&spec["path"])) != folder.as_str()
    {
        json::set(&mut object, &["metadata", "annotations", FOLDER], folder.as_str());
    }
    object
}

/// Describes the cluster of its kubeconfig. Each namespace may have another under one Secret's name.
pub fn cluster(object: &Json) -> Json {
    let config = &object["spec"]["kubeConfig"];
    let (secret, namespace) =
        (&config["secretRef"]["name"], text(&object["metadata"]["namespace"]));
    let name = secret.as_str().unwrap_or(text(&config["configMapRef"]["name"]));
    let namespace = if namespace == "flux-system" { "" } else { namespace };
    let name = valid_name(&format!("{namespace}-{}", name.trim_end_matches("-kubeconfig")));
    without_empty(json!({"name": name, "kubeConfigSecret": secret}))
}
