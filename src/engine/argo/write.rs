//! Writes what both Argo CD engines share: the project, the root and each unit's Application.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::settings::SERVER_SIDE;
use super::{FINALIZER, SYNC_WAVE, checks, fleet, ignored, native, paths, settings as portable};
use crate::config::argo::OWN_CLUSTER_NAMES;
use crate::config::{Environment, OnRemoval, Revision};
use crate::diagnostic::Result;
use crate::engine::fields::{append, finish, merge};
use crate::engine::{Context, Deployment, ENVIRONMENT_LABEL, Output, ROOT_FILE, UNIT_LABEL};
use crate::kustomize::Inputs;
use crate::model::Unit;

pub const API_VERSION: &str = "argoproj.io/v1alpha1";
pub const GENERATE_PATHS: &str = "argocd.argoproj.io/manifest-generate-paths";
/// Has the API server work out the diff. Without it, an object whose CRD adds a default inside a list is
/// out of sync for ever (controller/state.go).
pub const SERVER_SIDE_DIFF: (&str, &str) =
    ("argocd.argoproj.io/compare-options", "ServerSideDiff=true");
const OWN_CLUSTER: &str = OWN_CLUSTER_NAMES[0];
const PROJECT_FILE: &str = "project.yaml";

/// The parts of an Application that follow from its unit's objects and from the graph.
#[derive(Default)]
pub struct Derived {
    /// The labels and annotations that give the unit its turn.
    order: Json,
    ignored_differences: Vec<Json>,
    generate_paths: Option<String>,
    needs_default_namespace: bool,
}

impl Derived {
    /// Works them out for a unit.
    pub fn of(deployment: &Deployment, unit: &Unit, order: Json) -> Self {
        // An object that was written by hand gets no field that it did not have.
        if deployment.context.environment.is_rootless() && !unit.is_once() {
            return Self { order, ..Self::default() };
        }
        let (_, path) = deployment.context.source_of(unit);
        let inputs =
            if deployment.context.is_rendered(unit) { &Inputs::default() } else { &unit.inputs };
        Self {
            order,
            ignored_differences: ignored::differences(unit),
            generate_paths: paths::of(&path, inputs, deployment.submodules),
            needs_default_namespace: unit.built().iter().any(|o| deployment.lacks_namespace(o)),
        }
    }
}

/// Writes the project, these objects, and the root that applies them with `root_options`.
pub fn files(
    deployment: &Deployment,
    objects: Vec<(String, Json)>,
    root_options: &[&str],
) -> Result<Output> {
    let context = &deployment.context;
    let mut output = Output::default();
    let mut listed = Vec::new();
    let mut by_hand = vec![ROOT_FILE];
    if context.environment.settings.argo.project.is_none() {
        listed.push((PROJECT_FILE.to_owned(), project(context, deployment.units)?));
        by_hand.insert(0, PROJECT_FILE);
        output.warnings.extend(checks::replaced_project(context.environment));
    }
    listed.extend(objects);
    output.add_listed(context, listed)?;
    if context.environment.is_rootless() {
        return Ok(output);
    }
    output.add(ROOT_FILE, &root(context, root_options)?)?;
    output.connect.commands.push(context.apply_command(&by_hand));
    Ok(output)
}

/// Builds a unit's Application. If the repository's URL is not known, the root fails to be built.
pub fn application(context: &Context, unit: &Unit, derived: &Derived) -> Json {
    let settings = &context.environment.settings.argo;
    let (origin, path) = context.source_of(unit);
    let mut ignored = derived.ignored_differences.clone();
    ignored.extend(portable::ignored_differences(unit));
    let mut options = vec![SERVER_SIDE];
    options.extend((!ignored.is_empty()).then_some("RespectIgnoreDifferences=true"));
    let mut destination = cluster(context);
    let default = derived.needs_default_namespace.then_some("default");
    destination["namespace"] = json!(settings.destination.namespace.as_deref().or(default));

    let mut metadata = metadata(context, &unit.object_name);
    metadata["namespace"] = json!(context.environment.object_namespace(&unit.settings));
    metadata["labels"][UNIT_LABEL] = json!(unit.name);
    metadata["annotations"] = json!({GENERATE_PATHS: derived.generate_paths});
    if diffs_on_server(context.environment) {
        metadata["annotations"][SERVER_SIDE_DIFF.0] = SERVER_SIDE_DIFF.1.into();
    }
    metadata["finalizers"] = json!((unit.on_removal() == OnRemoval::Delete).then_some([FINALIZER]));
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Application",
        "metadata": metadata,
        "spec": {
            "project": project_name(context),
            "source": {
                "repoURL": origin.repository.as_deref().or(context.repository),
                "targetRevision": origin.revision.as_ref().map_or(context.branch, Revision::name),
                "path": path,
            },
            "destination": destination,
            "syncPolicy": sync_policy(context, unit.prunes(), &options),
            "ignoreDifferences": ignored,
        },
    });
    let order = json!({"metadata": derived.order});
    let patches = order.as_object().filter(|_| !derived.order.is_null()).into_iter();
    let patches: Vec<_> = patches.chain([&*settings.set.application]).collect();
    let mut object = finish(object, &patches);
    portable::add_fields(context, unit, &mut object);
    merge(&mut object, &unit.settings.set.application);
    append(&mut object, &["spec", "source", "kustomize", "patches"], &unit.keep_patches);
    object
}

/// Whether the environment has asked for something that brings objects which were written for Flux. Any
/// other keeps the Applications that it has.
fn diffs_on_server(environment: &Environment) -> bool {
    !environment.is_rootless()
        && (environment.native_charts().is_some() || environment.adopted_engines().next().is_some())
}

/// Builds the root Application. It has no finalizer, so deleting it deletes nothing.
fn root(context: &Context, options: &[&str]) -> Result<Json> {
    let environment = context.environment;
    let settings = &environment.settings.argo;
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Application",
        "metadata": metadata(context, environment.root_name()),
        "spec": {
            "project": project_name(context),
            "source": {
                "repoURL": context.repository()?,
                "targetRevision": context.branch,
                "path": environment.output,
            },
            "destination": {"server": OWN_CLUSTER, "namespace": settings.namespace},
            "syncPolicy": sync_policy(context, true, &[&[SERVER_SIDE], options].concat()),
        },
    });
    Ok(finish(object, &[&settings.set.root]))
}

/// Builds the AppProject. It allows every kind and namespace: an object that a project stops
/// allowing is never pruned (controller/state.go).
fn project(context: &Context, units: &[Unit]) -> Result<Json> {
    let settings = &context.environment.settings.argo;
    let mut repositories = BTreeSet::from([context.repository()?.to_owned()]);
    repositories.extend(units.iter().filter_map(|unit| context.source_of(unit).0.repository));
    let charts = native::charts_of(units).map(|chart| &chart.node["spec"]["source"]["repoURL"]);
    repositories.extend(charts.filter_map(|url| url.text().map(str::to_owned)));
    let mut destinations = vec![cluster(context)];
    destinations.iter_mut().for_each(|destination| destination["namespace"] = json!("*"));
    if cluster(context)["server"] != OWN_CLUSTER {
        destinations.push(json!({"server": OWN_CLUSTER, "namespace": settings.namespace}));
    }
    let environment = context.environment;
    let clusters = units.iter().filter_map(|unit| environment.remote_cluster(&unit.settings));
    for known in
        BTreeSet::from_iter(clusters).into_iter().filter_map(|it| environment.known_cluster(it))
    {
        let name = known.server.is_none().then_some(&known.name);
        destinations.push(json!({"server": known.server, "name": name, "namespace": "*"}));
    }
    let namespaces = units.iter().map(|unit| environment.object_namespace(&unit.settings));
    let namespaces: BTreeSet<_> = namespaces.filter(|name| *name != settings.namespace).collect();
    let mut metadata = metadata(context, project_name(context));
    // Deleting an Application needs its project, so the project comes first and goes last.
    metadata["annotations"] = json!({SYNC_WAVE: "-1"});
    metadata["finalizers"] = json!([FINALIZER]);
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "AppProject",
        "metadata": metadata,
        "spec": {
            "sourceRepos": repositories,
            "sourceNamespaces": namespaces,
            "destinations": fleet::destinations(context).unwrap_or(destinations),
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        },
    });
    Ok(finish(object, &[&settings.set.app_project]))
}

/// Builds a `syncPolicy`. After its last retry Argo CD waits for a new commit, so the limit is
/// generous (controller/appcontroller.go, `autoSync`).
fn sync_policy(context: &Context, prune: bool, options: &[&str]) -> Json {
    json!({
        "automated": {"prune": prune.then_some(true), "selfHeal": true},
        "syncOptions": options,
        "retry": (!context.environment.is_rootless()).then(|| json!({"limit": 10, "refresh": true})),
    })
}

/// Builds the `metadata` that each of our objects starts from.
pub fn metadata(context: &Context, name: &str) -> Json {
    let environment = context.environment;
    json!({
        "name": name,
        "namespace": environment.settings.argo.namespace,
        "labels": {ENVIRONMENT_LABEL: environment.name},
    })
}

fn cluster(context: &Context) -> Json {
    let destination = &context.environment.settings.argo.destination;
    match &destination.name {
        Some(name) => json!({"name": name}),
        None => json!({"server": destination.server.as_deref().unwrap_or(OWN_CLUSTER)}),
    }
}

/// Names the environment's AppProject.
pub fn project_name<'a>(context: &Context<'a>) -> &'a str {
    let environment = context.environment;
    environment.settings.argo.project.as_deref().unwrap_or(environment.root_name())
}
