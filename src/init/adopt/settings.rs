//! The settings that make generated objects say what the hand-written ones said.

use serde_json::{Value as Json, json};

use super::Pair;
use crate::engine;
use crate::init::draft::Draft;
use crate::k8s::json::{self, take};

/// The settings that go under `defaults` if all objects agree on them.
const DEFAULTS: [&str; 6] =
    ["defaultNamespace", "variables", "variablesFrom", "wait", "serverSideApply", "onRemoval"];

/// Adds what all objects share to `environment`, and returns the rest by unit.
pub fn take_over(draft: &Draft, pairs: &[Pair], environment: &mut Json) -> Json {
    let Some((_, first)) = pairs.first() else { return Json::Null };
    let Some(controller) = engine::of(first.deployer.engine).controller() else {
        return Json::Null;
    };
    for (key, value) in first.shared.as_object().into_iter().flatten() {
        environment[key] = value.clone();
    }
    let mut all: Vec<Json> = pairs.iter().map(|(_, old)| old.own.clone()).collect();
    for (in_unit, in_environment) in controller.shared_settings() {
        if let Some(value) = take_shared(&mut all, in_unit) {
            json::put(environment, in_environment, value);
        }
    }

    for key in DEFAULTS {
        if let Some(value) = take_shared(&mut all, &format!("/{key}")) {
            json::set(environment, &["defaults", key], value);
        }
    }

    for ((_, old), own) in pairs.iter().zip(&mut all) {
        let revision = old.deployer.source.origin.revision.as_ref();
        if let Some(revision) = revision.filter(|revision| revision.name() != draft.branch) {
            own["revision"] = json!(revision);
        }
        if old.shared != first.shared {
            let mut patches = own["set"].as_object().cloned().unwrap_or_default();
            json::combine(&mut patches, old.unshared.as_object().cloned().unwrap_or_default());
            json::set(own, &["set"], patches);
        }
    }
    if let Some(revision) = take_shared(&mut all, "/revision") {
        environment["revision"] = revision;
    }
    controller.settle_revisions(environment, all.iter().any(|own| own.get("revision").is_some()));
    let units =
        pairs.iter().zip(all).filter(|(_, own)| own.as_object().is_some_and(|own| !own.is_empty()));
    let units: Json = units.map(|((unit, _), own)| (unit.name.clone(), own)).collect();
    if units == json!({}) { Json::Null } else { units }
}

/// Removes a field if all have it with the same value.
fn take_shared(all: &mut [Json], pointer: &str) -> Option<Json> {
    let value = all.first()?.pointer(pointer)?.clone();
    all.iter().all(|own| own.pointer(pointer) == Some(&value)).then(|| {
        all.iter_mut().for_each(|own| drop(take(own, pointer)));
        value
    })
}
