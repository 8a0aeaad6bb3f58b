//! What both Argo CD engines share: the project, the root and each unit's Application.

pub mod app_of_apps;
pub mod application_set;
mod fleet;
mod ignored;
mod paths;

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::fields::finish;
use super::{Deployment, ENVIRONMENT_LABEL, Output, ROOT_FILE, UNIT_LABEL};
use crate::config::{OnRemoval, Revision};
use crate::diagnostic::Result;
use crate::stack::Unit;

const API_VERSION: &str = "argoproj.io/v1alpha1";
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
const GENERATE_PATHS: &str = "argocd.argoproj.io/manifest-generate-paths";
const OWN_CLUSTER: &str = "https://kubernetes.default.svc";
const PROJECT_FILE: &str = "project.yaml";

/// The project, these objects, and the root that applies them with `root_options`.
fn write(
    deployment: &Deployment,
    objects: Vec<(String, Json)>,
    root_options: &[&str],
) -> Result<Output> {
    let mut output = Output::default();
    let mut listed = Vec::new();
    let mut by_hand = vec![ROOT_FILE];
    if deployment.environment.settings.argo.project.is_none() {
        listed.push((PROJECT_FILE.to_owned(), project(deployment)?));
        by_hand.insert(0, PROJECT_FILE);
    }
    listed.extend(objects);
    output.add_listed(listed)?;
    output.add(ROOT_FILE, &root(deployment, root_options)?)?;
    let files: Vec<_> =
        by_hand.iter().map(|f| format!("-f {}", deployment.shell_path(f))).collect();
    output.connect.push(format!("kubectl apply --server-side {}", files.join(" ")));
    Ok(output)
}

/// `order` holds the labels and annotations that give the unit its turn.
fn application(deployment: &Deployment, unit: &Unit, order: &Json) -> Result<Json> {
    let settings = &deployment.environment.settings.argo;
    let ignored = ignored::differences(unit);
    let mut options = vec!["ServerSideApply=true"];
    options.extend((!ignored.is_empty()).then_some("RespectIgnoreDifferences=true"));
    let mut destination = cluster(deployment);
    let needs_default = deployment.without_namespace(unit).next().is_some();
    destination["namespace"] =
        json!(settings.destination.namespace.as_deref().or(needs_default.then_some("default")));

    let mut metadata = metadata(deployment, &unit.object_name);
    metadata["labels"][UNIT_LABEL] = json!(unit.name);
    metadata["annotations"] = json!({GENERATE_PATHS: paths::of(unit)});
    metadata["finalizers"] = json!((unit.on_removal() == OnRemoval::Delete).then_some([FINALIZER]));
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Application",
        "metadata": metadata,
        "spec": {
            "project": project_name(deployment),
            "source": {
                "repoURL": repository_of(deployment, unit)?,
                "targetRevision": unit.origin.revision.as_ref().map_or(deployment.branch, Revision::name),
                "path": unit.path,
            },
            "destination": destination,
            "syncPolicy": sync_policy(unit.prunes(), &options),
            "ignoreDifferences": ignored,
        },
    });
    let order = json!({"metadata": order});
    let patches = order.as_object().into_iter();
    let patches: Vec<_> =
        patches.chain([&*settings.set.application, &unit.settings.set.application]).collect();
    Ok(finish(object, &patches))
}

/// It has no finalizer, so deleting it deletes nothing.
fn root(deployment: &Deployment, options: &[&str]) -> Result<Json> {
    let environment = deployment.environment;
    let settings = &environment.settings.argo;
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Application",
        "metadata": metadata(deployment, environment.root_name()),
        "spec": {
            "project": project_name(deployment),
            "source": {
                "repoURL": deployment.repository()?,
                "targetRevision": deployment.branch,
                "path": environment.output,
            },
            "destination": {"server": OWN_CLUSTER, "namespace": settings.namespace},
            "syncPolicy": sync_policy(true, &[&["ServerSideApply=true"], options].concat()),
        },
    });
    Ok(finish(object, &[&settings.set.root]))
}

/// It allows every kind and namespace: an object that a project stops allowing is never pruned.
fn project(deployment: &Deployment) -> Result<Json> {
    let settings = &deployment.environment.settings.argo;
    let mut repositories = BTreeSet::from([deployment.repository()?]);
    repositories.extend(deployment.units.iter().filter_map(|u| u.origin.repository.as_deref()));
    let mut destinations = vec![cluster(deployment)];
    destinations.iter_mut().for_each(|destination| destination["namespace"] = json!("*"));
    if cluster(deployment)["server"] != OWN_CLUSTER {
        destinations.push(json!({"server": OWN_CLUSTER, "namespace": settings.namespace}));
    }
    let mut metadata = metadata(deployment, project_name(deployment));
    // Deleting an Application needs its project, so the project comes first and goes last.
    metadata["annotations"] = json!({SYNC_WAVE: "-1"});
    metadata["finalizers"] = json!([FINALIZER]);
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "AppProject",
        "metadata": metadata,
        "spec": {
            "sourceRepos": repositories,
            "destinations": fleet::destinations(deployment).unwrap_or(destinations),
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        },
    });
    Ok(finish(object, &[&settings.set.app_project]))
}

/// After its last retry Argo CD waits for a new commit, so the limit is generous.
fn sync_policy(prune: bool, options: &[&str]) -> Json {
    json!({
        "automated": {"prune": prune.then_some(true), "selfHeal": true},
        "syncOptions": options,
        "retry": {"limit": 10, "refresh": true},
    })
}

fn metadata(deployment: &Deployment, name: &str) -> Json {
    let environment = deployment.environment;
    json!({
        "name": name,
        "namespace": environment.settings.argo.namespace,
        "labels": {ENVIRONMENT_LABEL: environment.name},
    })
}

fn cluster(deployment: &Deployment) -> Json {
    let destination = &deployment.environment.settings.argo.destination;
    match &destination.name {
        Some(name) => json!({"name": name}),
        None => json!({"server": destination.server.as_deref().unwrap_or(OWN_CLUSTER)}),
    }
}

fn project_name<'a>(deployment: &Deployment<'a>) -> &'a str {
    let environment = deployment.environment;
    environment.settings.argo.project.as_deref().unwrap_or(environment.root_name())
}

fn repository_of<'a>(deployment: &Deployment<'a>, unit: &'a Unit) -> Result<&'a str> {
    unit.origin.repository.as_deref().map_or_else(|| deployment.repository(), Ok)
}
