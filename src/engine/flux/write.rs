//! Writes the sources, the units' Kustomizations and the root.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::{PRUNE, SSA, fleet, settings as portable};
use crate::config::{Duration, Environment, OnRemoval, Revision};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::fields::{append, finish};
use crate::engine::{Context, Deployment, ENVIRONMENT_LABEL, Output, ROOT_FILE, UNIT_LABEL};
use crate::git::GitUrl;
use crate::k8s::Object;
use crate::model::{Origin, Unit};
use crate::stack::object_name;
use crate::tree::RepoPath;

const API_VERSION: &str = "kustomize.toolkit.fluxcd.io/v1";
const SOURCE_FILE: &str = "source.yaml";

/// Writes an environment's files.
pub fn files(deployment: &Deployment) -> Result<Output> {
    let context = &deployment.context;
    let settings = &context.environment.settings.flux;
    let mut sources = BTreeMap::new();
    let mut output = Output::default();
    let ordered = deployment.in_order();
    for &(_, unit) in &ordered {
        let (origin, _) = context.source_of(unit);
        if origin != Origin::default() {
            sources.insert(source_name(context, unit, &origin), origin);
        }
        let homeless = unit.objects.iter().filter(|object| deployment.lacks_namespace(object));
        output.warnings.extend(homeless.map(|object| no_namespace(unit, object)));
    }

    let mut listed = Vec::new();
    let mut by_hand = vec![ROOT_FILE];
    if settings.source.is_none() {
        let name = context.environment.root_name();
        listed.push((SOURCE_FILE.to_owned(), source(context, name, &Origin::default())?));
        by_hand.insert(0, SOURCE_FILE);
    }
    for (name, origin) in sources {
        listed.push((format!("sources/{name}.yaml"), source(context, &name, &origin)?));
    }
    listed.par_extend(ordered.into_par_iter().map(|(index, unit)| {
        let needs = deployment.needs(index).map(|other| {
            let namespace = context.environment.object_namespace(&other.settings);
            json!({"name": other.object_name, "namespace": foreign(context, unit, namespace)})
        });
        (context.unit_file(unit), kustomization(context, unit, needs.collect()))
    }));
    output.add_listed(context, fleet::spread(deployment, listed)?)?;
    if context.environment.is_rootless() {
        return Ok(output);
    }
    output.add(ROOT_FILE, &root(context))?;

    output.connect.commands.push(context.apply_command(&by_hand));
    if settings.source.is_some() {
        let advice =
            "If `flux bootstrap` already applies a folder above this one, skip the command.";
        output.connect.advice.push(advice.to_owned());
    }
    Ok(output)
}

/// Builds a unit's source and its Kustomization, with no `dependsOn`. The URL is not checked.
pub fn unordered(context: &Context, unit: &Unit) -> (Json, Json) {
    let (origin, _) = context.source_of(unit);
    let url = origin.repository.as_deref().unwrap_or_default();
    let is_generated =
        origin != Origin::default() || context.environment.settings.flux.source.is_none();
    let name = source_name(context, unit, &origin);
    let source = is_generated.then(|| git_repository(context, &name, url, &origin));
    (source.unwrap_or_default(), kustomization(context, unit, Vec::new()))
}

/// Flux has no default namespace (pkg ssa/errors/errors.go, "namespace not specified").
fn no_namespace(unit: &Unit, object: &Object) -> Diagnostic {
    Diagnostic::warning(format!("{} has no namespace, and Flux has no default", object.id()))
        .at(object.origin.clone())
        .note(format!("Flux will not apply the unit `{}`", unit.name))
        .fix("set `namespace:` in the app's kustomization")
}

/// Names a unit's source. Flux orders updates only among Kustomizations that share a source, so
/// units share one if they can. No name holds a version: a new revision changes only the source.
fn source_name(context: &Context, unit: &Unit, origin: &Origin) -> String {
    let environment = context.environment;
    if *origin == Origin::default() {
        branch_source(environment).to_owned()
    } else if *origin == Origin::of(environment) {
        object_name(environment.root_name(), "-revision")
    } else {
        object_name(&unit.object_name, "-own-revision")
    }
}

/// Names the source that follows our own branch.
pub fn branch_source(environment: &Environment) -> &str {
    environment.settings.flux.source.as_deref().unwrap_or(environment.root_name())
}

/// Builds a GitRepository. Flux takes no `git@host:path` and no local path (source-controller
/// api/v1/gitrepository_types.go).
pub fn source(context: &Context, name: &str, origin: &Origin) -> Result<Json> {
    let given = origin.repository.as_deref().map_or_else(|| context.repository(), Ok)?;
    let url = GitUrl::new(given).to_http_or_ssh().ok_or_else(|| {
        Diagnostic::error(format!("Flux cannot read the repository `{given}`"))
            .at(context.environment.location.clone())
            .fix("give its `https://` or `ssh://` URL as `repository:`, or with `--repo-url`")
    })?;
    Ok(git_repository(context, name, &url, origin))
}

fn git_repository(context: &Context, name: &str, url: &str, origin: &Origin) -> Json {
    let settings = &context.environment.settings.flux;
    let branch = Revision::Branch(context.branch.to_owned());
    let object = json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "GitRepository",
        "metadata": metadata(context, name, None),
        "spec": {
            "interval": "1m",
            "url": url,
            "ref": origin.revision.as_ref().unwrap_or(&branch),
            "secretRef": {"name": settings.secret_name},
        },
    });
    finish(object, &[&settings.set.git_repository])
}

fn kustomization(context: &Context, unit: &Unit, needs: Vec<Json>) -> Json {
    let settings = &context.environment.settings.flux;
    let (origin, path) = context.source_of(unit);
    let timeout = unit.settings.timeout.as_ref().or(settings.timeout.as_ref());
    // An object that was written by hand keeps Flux's own defaults.
    let usual = |duration| (!context.environment.is_rootless()).then_some(duration);
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Kustomization",
        "metadata": metadata(context, &unit.object_name, Some(unit)),
        "spec": {
            "dependsOn": needs,
            "sourceRef": {
                "kind": "GitRepository",
                "name": source_name(context, unit, &origin),
                "namespace": foreign(context, unit, &settings.namespace),
            },
            "path": flux_path(&path),
            // Left out, the last two would follow `interval`, and a failure would sit that long.
            "interval": or(settings.interval.as_ref(), "10m"),
            "retryInterval": settings.retry_interval.as_ref().map(Duration::text).or(usual("1m")),
            "timeout": timeout.map(Duration::text).or(usual("5m")),
            "wait": true,
            "prune": unit.prunes(),
            "deletionPolicy": match unit.on_removal() {
                OnRemoval::Orphan => Some("Orphan"),
                OnRemoval::Delete => (!unit.prunes()).then_some("Delete"),
            },
            "commonMetadata": unit.is_once().then(|| json!({"annotations": {
                SSA: "IfNotPresent",
                PRUNE: "disabled",
            }})),
            "serviceAccountName": settings.service_account_name,
            "kubeConfig": {"secretRef": {"name": settings.kube_config_secret}},
            "decryption": settings.sops.as_ref().map(|sops| {
                json!({"provider": "sops", "secretRef": {"name": sops.secret_name}})
            }),
            "postBuild": {
                "substitute": settings.substitute,
                "substituteFrom": settings.substitute_from,
            },
        },
    });
    let (own, set) = (portable::fields(context, unit), &unit.settings.set);
    let mut object = finish(object, &[&settings.set.kustomization, &own, &set.kustomization]);
    append(&mut object, &["spec", "patches"], &unit.keep_patches);
    object
}

/// Returns a namespace for the unit's Kustomization to name, unless it is that one's own.
fn foreign<'a>(context: &Context, unit: &Unit, namespace: &'a str) -> Option<&'a str> {
    (namespace != context.environment.object_namespace(&unit.settings)).then_some(namespace)
}

/// Builds the root Kustomization. It does not wait, so a sick unit cannot hold back the commit that
/// cures it, and deleting it deletes nothing.
fn root(context: &Context) -> Json {
    let environment = context.environment;
    let settings = &environment.settings.flux;
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "Kustomization",
        "metadata": metadata(context, environment.root_name(), None),
        "spec": {
            "sourceRef": {"kind": "GitRepository", "name": branch_source(environment)},
            "path": flux_path(&environment.output),
            "interval": or(settings.interval.as_ref(), "10m"),
            "retryInterval": or(settings.retry_interval.as_ref(), "1m"),
            "timeout": or(settings.timeout.as_ref(), "5m"),
            "prune": true,
            "deletionPolicy": "Orphan",
        },
    });
    finish(object, &[&settings.set.root])
}

fn metadata(context: &Context, name: &str, unit: Option<&Unit>) -> Json {
    let environment = context.environment;
    let own = unit.map(|unit| environment.object_namespace(&unit.settings));
    json!({
        "name": name,
        "namespace": own.unwrap_or(&environment.settings.flux.namespace),
        "labels": {ENVIRONMENT_LABEL: environment.name, UNIT_LABEL: unit.map(|unit| &unit.name)},
    })
}

fn or<'a>(duration: Option<&'a Duration>, default: &'a str) -> &'a str {
    duration.map_or(default, Duration::text)
}

fn flux_path(path: &RepoPath) -> String {
    format!("./{}", path.as_str())
}
