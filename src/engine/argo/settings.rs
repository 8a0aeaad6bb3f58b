//! Between an Application's fields and the settings that mean the same under every engine.

use serde_json::{Value as Json, json};

use super::write::GENERATE_PATHS;
use super::{SYNC_WAVE, read};
use crate::config::argo::OWN_CLUSTER_NAMES;
use crate::config::{Fields, IgnoredFields, Image, OnRemoval, Patch};
use crate::engine::taking::{Taking, shorten_paths, tidied};
use crate::engine::{Context, Folders};
use crate::k8s::json::{self, items, put, take, text, without_empty};
use crate::lock::handover::APPLICATION_SET;
use crate::model::Unit;
use crate::stack::valid_name;
use crate::tree::RepoPath;

pub const SERVER_SIDE: &str = "ServerSideApply=true";
const OPTIONS: &str = "/spec/syncPolicy/syncOptions";

/// The fields that no shared `set` may hold.
pub const OWN_FIELDS: &[&str] = &[
    "/metadata/annotations/argocd.argoproj.io~1sync-wave",
    "/metadata/finalizers",
    "/spec/source/path",
    "/spec/ignoreDifferences",
    "/spec/syncPolicy/automated/prune",
];

/// The fields that say how it syncs, and that have no setting.
pub const PARTICULAR_FIELDS: &[&str] = &[
    "/spec/ignoreDifferences",
    "/spec/syncPolicy/syncOptions",
    "/spec/syncPolicy/managedNamespaceMetadata",
];

/// The fields that mean nothing if they are empty or false.
const OPTIONAL: [&str; 12] = [
    "/metadata/labels",
    "/spec/source/kustomize/patches",
    "/spec/source/kustomize/images",
    "/spec/source/kustomize/components",
    "/spec/source/kustomize",
    "/spec/destination/namespace",
    "/spec/ignoreDifferences",
    "/spec/syncPolicy/automated/prune",
    "/spec/syncPolicy/automated/selfHeal",
    "/spec/syncPolicy/automated/allowEmpty",
    OPTIONS,
    "/spec/syncPolicy",
];

/// The fields of a set that only say which Applications it makes.
const GENERATING: [&str; 6] = [
    "/spec/generators",
    "/spec/template",
    "/spec/templatePatch",
    "/spec/goTemplate",
    "/spec/goTemplateOptions",
    "/spec/applyNestedSelectors",
];

/// Gives an Application the fields that its unit's settings ask for.
pub fn add_fields(context: &Context, unit: &Unit, application: &mut Json) {
    let (environment, settings) = (context.environment, &unit.settings);
    let mut kustomize = settings.kustomization_fields(&context.source_of(unit).1);
    if let Some(images) = kustomize.get_mut("images") {
        *images = settings.images.iter().flatten().map(image_setting).collect();
    }
    for (key, value) in kustomize {
        put(application, &format!("/spec/source/kustomize/{key}"), value);
    }
    if let Some(known) =
        environment.remote_cluster(settings).and_then(|it| environment.known_cluster(it))
    {
        take(application, "/spec/destination/server");
        take(application, "/spec/destination/name");
        match &known.server {
            Some(server) => put(application, "/spec/destination/server", server.as_str()),
            None => put(application, "/spec/destination/name", known.name.as_str()),
        }
    }
    if let Some(project) = &settings.project {
        put(application, "/spec/project", project.as_str());
    }
    if let Some(namespace) = settings.default_namespace() {
        put(application, "/spec/destination/namespace", namespace);
    }
    if let Some(is_server_side) = settings.server_side_apply {
        let others = take(application, OPTIONS);
        let others = items(&others).map(text).filter(|option| *option != SERVER_SIDE);
        let options: Vec<_> =
            is_server_side.then_some(SERVER_SIDE).into_iter().chain(others).collect();
        if !options.is_empty() {
            put(application, OPTIONS, options);
        }
    }
}

/// Returns the items of `ignoreDifferences` that the unit's `ignoreFields` ask for.
pub fn ignored_differences(unit: &Unit) -> impl Iterator<Item = Json> {
    unit.settings
        .ignore_fields
        .iter()
        .flatten()
        .map(|fields| renamed(&json!(fields), "paths", "jsonPointers"))
}

fn renamed(object: &Json, old: &str, new: &str) -> Json {
    let mut object = object.clone();
    let value = json::remove(&mut object, &[old]);
    json::set(&mut object, &[new], value);
    object
}

/// Spells an image as `kustomize edit set image` takes it.
fn image_setting(image: &Image) -> String {
    let parts = [("=", &image.new_name), (":", &image.new_tag), ("@", &image.digest)];
    let parts = parts.iter().filter_map(|(sign, part)| Some(format!("{sign}{}", part.as_ref()?)));
    [image.name.clone()].into_iter().chain(parts).collect()
}

/// Undoes [`add_fields`] but for the cluster, and takes the fields that say what it deletes too.
pub fn take_settings(object: &mut Json, folders: Folders) -> Fields {
    let is_pruning = object["spec"]["syncPolicy"]["automated"]["prune"] == true;
    let has_finalizer = read::resources_finalizer(object).is_some();
    let is_server_side = read::has_option(&object["spec"]["syncPolicy"], SERVER_SIDE);
    let mut taking = Taking { object, settings: Fields::new() };
    taking.field::<String>("targetNamespace", "/spec/source/kustomize/namespace");
    taking.field::<String>("defaultNamespace", "/spec/destination/namespace");
    taking.field::<Vec<Patch>>("patches", "/spec/source/kustomize/patches");
    taking.converted::<Vec<Image>>("images", "/spec/source/kustomize/images", |images| {
        Some(items(images).map(text).map(read::image).collect())
    });
    if taking.object["spec"]["source"]["kustomize"]["ignoreMissingComponents"] != true {
        taking.components("/spec/source/kustomize/components", folders);
    }
    taking.converted::<Vec<IgnoredFields>>("ignoreFields", "/spec/ignoreDifferences", |rules| {
        Some(items(rules).map(|rule| renamed(rule, "jsonPointers", "paths")).collect())
    });
    taking.set("serverSideApply", is_server_side);
    taking.set("prune", is_pruning);
    taking
        .set("onRemoval", json!(if has_finalizer { OnRemoval::Delete } else { OnRemoval::Orphan }));
    taking.settings
}

/// Returns the environment's settings that say what these fields do.
pub fn environment_settings(object: &Json) -> Json {
    let namespace = text(&object["metadata"]["namespace"]);
    let name = object["spec"]["destination"]["name"].as_str();
    without_empty(json!({"argo": {
        "namespace": Some(namespace).filter(|name| !matches!(*name, "" | "argocd")),
        "project": object["spec"]["project"].as_str().unwrap_or("default"),
        "destination": {"name": name.filter(|name| OWN_CLUSTER_NAMES.contains(name))},
    }}))
}

/// Drops each default of pkg/apis/application/v1alpha1. `directory` only says which files are read.
pub fn canonical(object: &Json) -> Json {
    let mut object = tidied(object, &OPTIONAL);
    if object["kind"] == APPLICATION_SET.name {
        for pointer in GENERATING {
            take(&mut object, pointer);
        }
        // This only gives each Application a finalizer, and those are compared by themselves.
        put(&mut object, "/spec/syncPolicy/preserveResourcesOnDeletion", true);
        return object;
    }
    take(&mut object, "/spec/source/directory");
    shorten_paths(&mut object, "/spec/source/kustomize/components");
    if let Some(path) = object.pointer_mut("/spec/source/path") {
        *path = RepoPath::new(text(path)).map_or(path.clone(), |clean| json!(clean));
    }
    if let Some(Json::Array(options)) = object.pointer_mut(OPTIONS) {
        options.sort_by_key(ToString::to_string);
    }
    if object["metadata"]["annotations"][SYNC_WAVE] == "0" {
        json::remove(&mut object, &["metadata", "annotations", SYNC_WAVE]);
    }
    object
}

/// Names the fields with which an Application is more than one folder's.
pub fn obstacle(object: &Json) -> Option<&'static str> {
    let spec = &object["spec"];
    if items(&spec["sources"]).next().is_some() {
        Some("it has `sources`")
    } else if !spec["sourceHydrator"].is_null() {
        Some("it has a `sourceHydrator`")
    } else {
        None
    }
}

/// Describes the cluster of its destination.
pub fn cluster(object: &Json) -> Json {
    let destination = &object["spec"]["destination"];
    match destination["name"].as_str() {
        Some(name) => json!({"name": name}),
        None => {
            let server = text(&destination["server"]);
            json!({"name": valid_name(server.rsplit("://").next().unwrap_or(server)), "server": server})
        }
    }
}

/// Whether an Application has a setting that makes it read plain files, or watch only some paths.
pub fn reads_only_own_files(object: &Json) -> bool {
    let directory = tidied(&object["spec"]["source"], &["/directory/recurse", "/directory"]);
    !directory["directory"].is_null()
        || !object["metadata"]["annotations"][GENERATE_PATHS].is_null()
}
