//! Clears an engine's field managers and tracking marks from the stack's live objects.

use rayon::prelude::*;
use serde_json::Value;

use super::leftovers;
use super::observe::{resource_of, workload};
use crate::cluster::{Cluster, Failure};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::k8s::json::text;
use crate::stack::Unit;

/// A controller may write to the object between our read and our patch.
const ATTEMPTS: usize = 5;
const CONFLICT: Option<u16> = Some(409);

/// Returns how many objects changed. It is safe to repeat.
pub fn clean_up(
    cluster: &Cluster,
    environment: &Environment,
    units: &[Unit],
    old: EngineKind,
) -> Result<usize> {
    let objects: Vec<_> = units.iter().flat_map(|unit| &unit.objects).collect();
    let clean = |object| clean(cluster, environment, object, old);
    let changed = Diagnostic::collect(objects.into_par_iter().map(clean).collect::<Vec<_>>())?;
    Ok(changed.into_iter().filter(|changed| *changed).count())
}

fn clean(
    cluster: &Cluster,
    environment: &Environment,
    object: &Object,
    old: EngineKind,
) -> Result<bool> {
    let mut attempt = 1;
    loop {
        let Some((resource, live)) = workload(cluster, environment, object)? else {
            return Ok(false);
        };
        let Some(patch) = leftovers::patch(&live, old, environment.engine) else {
            return Ok(false);
        };
        if has_living_owner(cluster, environment, &live, old)? {
            return Ok(false);
        }
        match cluster.patch(&resource, text(&live["metadata"]["namespace"]), object.name(), &patch)
        {
            Ok(_) => return Ok(true),
            Err(Failure { status: CONFLICT, .. }) if attempt < ATTEMPTS => attempt += 1,
            Err(failure) => {
                return Err(Diagnostic::error(format!(
                    "cannot clean up {}: {failure}",
                    object.id()
                ))
                .fix("run the command again, as someone who may patch the stack's objects"));
            }
        }
    }
}

/// The old engine may still apply the object for someone else, as with a shared Namespace.
fn has_living_owner(
    cluster: &Cluster,
    environment: &Environment,
    live: &Value,
    old: EngineKind,
) -> Result<bool> {
    let Some(owner) = leftovers::marked_owner(live, old) else { return Ok(false) };
    let Some(resource) = resource_of(cluster, &owner)? else { return Ok(false) };
    let is_beside_argo = owner.namespace.is_empty();
    let namespace =
        if is_beside_argo { &environment.settings.argo.namespace } else { &owner.namespace };
    Ok(cluster.get(&resource, namespace, &owner.name)?.is_some())
}
