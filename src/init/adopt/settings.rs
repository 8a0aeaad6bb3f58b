//! The settings that make generated objects say what the hand-written ones said.

use serde_json::{Value as Json, json};

use super::Deployer;
use crate::diagnostic::Diagnostic;
use crate::git::remote_cache::is_commit_hash;
use crate::init::draft::Draft;
use crate::k8s::json;
use crate::stack::Unit;
use crate::workspace::Workspace;

/// Fields of a Flux Kustomization that have an environment's setting of their own.
const FLUX_SETTINGS: [(&str, &str); 6] = [
    ("interval", "/interval"),
    ("retryInterval", "/retryInterval"),
    ("serviceAccountName", "/serviceAccountName"),
    ("substitute", "/postBuild/substitute"),
    ("substituteFrom", "/postBuild/substituteFrom"),
    ("kubeConfigSecret", "/kubeConfig/secretRef/name"),
];

/// Adds what all objects share to `environment`, and returns the rest by unit.
pub fn take_over(
    workspace: &Workspace,
    draft: &Draft,
    pairs: &[(&Unit, &Deployer)],
    environment: &mut Json,
    drift: &mut Vec<Diagnostic>,
) -> Json {
    let Some((_, first)) = pairs.first() else { return Json::Null };
    for (key, value) in first.shared.as_object().into_iter().flatten() {
        environment[key] = value.clone();
    }
    let mut own: Vec<Json> = pairs.iter().map(|(_, deployer)| deployer.own.clone()).collect();
    for (key, pointer) in FLUX_SETTINGS {
        if let Some(value) = take_shared(&mut own, &format!("/set/Kustomization/spec{pointer}")) {
            environment["flux"][key] = value;
        }
    }
    if let Some(value) = take_shared(&mut own, "/set/Application/spec/destination/namespace") {
        environment["argo"]["destination"]["namespace"] = value;
    }
    for (section, kind) in [("flux", "Kustomization"), ("argo", "Application")] {
        if let Some(value) = take_shared(&mut own, &format!("/set/{kind}")) {
            environment[section]["set"][kind] = value;
        }
    }

    for ((_, deployer), own) in pairs.iter().zip(&mut own) {
        if let Some(revision) = revision(workspace, draft, deployer) {
            own["revision"] = revision;
        }
        if deployer.shared != first.shared {
            let mut patches = own["set"].as_object().cloned().unwrap_or_default();
            json::combine(&mut patches, deployer.unshared.as_object().cloned().unwrap_or_default());
            json::set(own, &["set"], patches);
        }
        drift.extend(edits(deployer));
    }
    if own.iter().all(|own| own.get("revision").is_none()) {
        // No source is generated, so none needs credentials.
        take(environment, "/flux/secretName");
    }
    if let Some(revision) = take_shared(&mut own, "/revision") {
        environment["revision"] = revision;
        // That source follows the revision, and the root needs one that follows the branch.
        take(environment, "/flux/source");
    }
    let units =
        pairs.iter().zip(own).filter(|(_, own)| own.as_object().is_some_and(|own| !own.is_empty()));
    let units: Json = units.map(|((unit, _), own)| (unit.name.clone(), own)).collect();
    if units == json!({}) { Json::Null } else { units }
}

fn edits(deployer: &Deployer) -> impl Iterator<Item = Diagnostic> {
    deployer.edits.iter().map(|field| {
        Diagnostic::warning(format!("`{}` changes its manifests with `{field}`", deployer.name))
            .at(deployer.location.clone())
            .note("the field is kept under `set`, but the order, `check` and `diff` do not see what it does")
            .fix("move it into the app's overlay")
    })
}

/// `None` for the configuration's own branch.
fn revision(workspace: &Workspace, draft: &Draft, deployer: &Deployer) -> Option<Json> {
    let (kind, name) = deployer.revision.as_ref().filter(|(_, name)| *name != draft.branch)?;
    let is_tag = || {
        workspace.repo.as_ref().is_some_and(|r| r.commit(&format!("refs/tags/{name}")).is_some())
    };
    let guess = if is_commit_hash(name) {
        "commit"
    } else if is_tag() {
        "tag"
    } else {
        "branch"
    };
    Some(json!({kind.unwrap_or(guess): name}))
}

/// Removes a field if all have it with the same value.
fn take_shared(all: &mut [Json], pointer: &str) -> Option<Json> {
    let value = all.first()?.pointer(pointer)?.clone();
    all.iter().all(|one| one.pointer(pointer) == Some(&value)).then(|| {
        all.iter_mut().for_each(|one| drop(take(one, pointer)));
        value
    })
}

/// [`json::remove`] by a pointer such as `/spec/path`.
pub fn take(value: &mut Json, pointer: &str) -> Json {
    json::remove(value, &pointer.split('/').skip(1).collect::<Vec<_>>())
}

/// Null if nothing is left.
pub fn without_empty(value: Json) -> Json {
    let Json::Object(fields) = value else { return value };
    let kept = fields.into_iter().map(|(key, field)| (key, without_empty(field)));
    let kept: Json = kept.filter(|(_, field)| !field.is_null()).collect();
    if kept == json!({}) { Json::Null } else { kept }
}
