//! Reads from the cluster whether a step has taken effect.

use rayon::prelude::*;
use serde_json::Value;

use super::leftovers;
use crate::cluster::{Cluster, Resource};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Nudge, Wait};
use crate::k8s::Object;
use crate::lock::charts::Record;
use crate::lock::handover::{EngineObject, Role};
use crate::model::Unit;
use crate::safety::handover::{Expected, Live};

/// Lists what is not yet as expected, and nudges each object that nothing else would move.
pub fn waits(cluster: &Cluster, expected: &Expected) -> Result<Vec<Wait>> {
    let live = read(cluster, expected.objects())?;
    let waits = expected.waits(&live);
    if waits.is_empty() {
        expected
            .releases
            .stale_records(&live)
            .into_iter()
            .try_for_each(|it| forget(cluster, it))?;
    }
    for (object, nudge) in waits.iter().filter_map(|wait| wait.nudge.as_ref()) {
        let Some(resource) = resource_of(cluster, object)? else { continue };
        let EngineObject { namespace, name, .. } = object;
        match nudge {
            Nudge::Patch(patch) => {
                cluster.patch(&resource, namespace, name, patch).map_err(|failure| {
                    Diagnostic::error(format!("cannot ask {object} to sync: {failure}"))
                        .fix(format!("have someone run `argocd app sync {name}`"))
                })?;
            }
            Nudge::Delete(live) => cluster.delete(&resource, live).map_err(|failure| {
                Diagnostic::error(format!("cannot delete {object}: {failure}"))
                    .fix("have someone run the step's `kubectl delete` again")
            })?,
        }
    }
    Ok(waits)
}

/// Deletes Helm's history of a release, and none of its objects.
fn forget(cluster: &Cluster, record: &Record) -> Result<()> {
    let Some(secrets) = cluster.resource("v1", "Secret")? else { return Ok(()) };
    for secret in cluster.list(&secrets, &record.namespace, &record.selector())? {
        cluster.delete(&secrets, &secret).map_err(|failure| {
            Diagnostic::error(format!(
                "cannot delete the record of the release `{}`: {failure}",
                record.release
            ))
            .fix("have someone run the step's `kubectl delete secret`")
        })?;
    }
    Ok(())
}

/// Lists the objects that a plain apply has not reached.
pub fn unapplied(
    cluster: &Cluster,
    environment: &Environment,
    units: &[Unit],
) -> Result<Vec<Wait>> {
    // `apply` does not send an object that is right already, so only its inventory shows that it
    // has run. Someone who applies the files with kubectl may not be allowed to read that.
    let installed = std::sync::LazyLock::new(|| {
        crate::apply::installed_units(cluster, &environment.name).unwrap_or_default()
    });
    let objects = units.par_iter().flat_map(|u| u.objects.par_iter().map(move |o| (u, o)));
    let waits = objects.map(|(unit, object)| {
        let is_applied = workload(cluster, object)?.is_some_and(|(_, live)| {
            unit.is_once()
                || leftovers::is_managed_by(&live, environment.engine)
                || installed.contains(&unit.name)
        });
        Ok((!is_applied).then(|| Wait::new(object.id(), "has not been applied")))
    });
    Ok(waits.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Reads every object of these objects' kinds in their namespaces, and a set's Applications.
fn read<'a>(cluster: &Cluster, objects: impl Iterator<Item = &'a EngineObject>) -> Result<Live> {
    let mut lists = Vec::new();
    for object in objects {
        let generated =
            if let Role::Generates(kind) = object.kind.role { Some(kind) } else { None };
        for kind in generated.into_iter().chain([object.kind]) {
            let list =
                EngineObject { kind, namespace: object.namespace.clone(), name: String::new() };
            if !lists.contains(&list) {
                lists.push(list);
            }
        }
    }
    let mut live = Live::default();
    for list in lists {
        let Some(resource) = resource_of(cluster, &list)? else { continue };
        let found = cluster.list(&resource, &list.namespace, "")?.into_iter();
        live.0.extend(found.filter_map(|object| Some((EngineObject::of(&object)?, object))));
    }
    Ok(live)
}

/// Finds the API resource of an engine's object. Returns `None` if the cluster does not serve it.
pub(super) fn resource_of(cluster: &Cluster, object: &EngineObject) -> Result<Option<Resource>> {
    Ok(cluster.preferred_resource(object.kind.group, object.kind.name)?)
}

/// Reads one of the stack's objects as the cluster has it.
pub(super) fn workload(cluster: &Cluster, object: &Object) -> Result<Option<(Resource, Value)>> {
    let Some(resource) = cluster.resource(object.api_version(), object.kind())? else {
        return Ok(None);
    };
    let namespace = Some(object.namespace()).filter(|name| !name.is_empty()).unwrap_or("default");
    Ok(cluster.get(&resource, namespace, object.name())?.map(|live| (resource, live)))
}
