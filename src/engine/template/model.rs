//! What a template reads. docs/reference/templates.md describes it, and it only ever grows.

use serde_json::{Value as Json, json};

use crate::config::{Revision, SourceKind};
use crate::diagnostic::Result;
use crate::engine::{Deployment, standalone};
use crate::model::Unit;

/// Builds the values that the template is rendered with.
pub fn of(deployment: &Deployment) -> Result<Json> {
    let environment = deployment.context.environment;
    let name = |index: usize| deployment.units.get(index).map(|unit| &unit.name);
    let units =
        deployment.in_order().into_iter().map(|(index, unit)| of_unit(deployment, index, unit));
    let edges = deployment.graph.edges().iter().filter(|edge| edge.is_kept());
    let edges =
        edges.map(|edge| json!({"unit": name(edge.unit), "dependency": name(edge.dependency)}));
    let waves =
        deployment.graph.waves().into_iter().map(|wave| Vec::from_iter(wave.into_iter().map(name)));
    Ok(json!({
        "environment": {"name": environment.name, "stack": environment.stack, "output": environment.output},
        "repository": deployment.context.repository,
        "branch": deployment.context.branch,
        "values": environment.settings.template.values,
        "units": units.collect::<Result<Vec<_>>>()?,
        "edges": edges.collect::<Vec<_>>(),
        "waves": waves.collect::<Vec<_>>(),
    }))
}

fn of_unit(deployment: &Deployment, index: usize, unit: &Unit) -> Result<Json> {
    let needs = deployment
        .needs(index)
        .map(|other| json!({"name": other.name, "objectName": other.object_name}));
    let objects = unit.objects.iter().map(|object| {
        let namespace = deployment.kinds.namespace(object);
        json!({"apiVersion": object.api_version(), "kind": object.kind(), "namespace": namespace, "name": object.name()})
    });
    let mut model = json!({
        "name": unit.name,
        "objectName": unit.object_name,
        "wave": deployment.graph.wave(index),
        "needs": needs.collect::<Vec<_>>(),
        "once": unit.is_once(),
        "prune": unit.prunes(),
        "onRemoval": unit.on_removal(),
        "timeout": unit.settings.timeout,
        "objects": objects.collect::<Vec<_>>(),
    });
    if deployment.context.environment.settings.source == SourceKind::Rendered {
        model["yaml"] = standalone::yaml(deployment, unit, None)?.into();
    } else {
        model["path"] = json!(unit.path);
        model["repository"] =
            json!(unit.origin.repository.as_deref().or(deployment.context.repository));
        model["revision"] =
            unit.origin.revision.as_ref().map_or(deployment.context.branch, Revision::name).into();
    }
    Ok(model)
}
