//! Argo CD app-of-apps: a root Application whose children are applied wave by wave.

use serde_json::json;

use super::SYNC_WAVE;
use super::write::{self, Derived};
use crate::diagnostic::Result;
use crate::engine::deployment::unit_file;
use crate::engine::{Deployment, Output};

const HEALTH_FILE: &str = "health-check.yaml";

/// Writes an environment's files.
pub fn write(deployment: &Deployment) -> Result<Output> {
    let context = &deployment.context;
    let children = deployment.in_order().into_iter().map(|(index, unit)| {
        let order = json!({"annotations": {SYNC_WAVE: deployment.graph.wave(index).to_string()}});
        (unit_file(unit), write::application(context, unit, &Derived::of(deployment, unit, order)))
    });
    let mut output = write::files(deployment, children.collect(), &[])?;

    // Argo CD has no health check for Applications, and without one a wave waits for nothing.
    let namespace = &context.environment.settings.argo.namespace;
    let script = include_str!("health.lua").replace("\r\n", "\n");
    let patch = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "argocd-cm", "namespace": namespace},
        "data": {"resource.customizations.health.argoproj.io_Application": script},
    });
    output.add(HEALTH_FILE, &patch)?;
    let file = context.shell_path(HEALTH_FILE);
    let command = format!("kubectl -n {namespace} patch configmap argocd-cm --patch-file {file}");
    output.connect.commands.insert(0, command);
    let advice = "Waves order the first sync. Later commits reach each Application on its own.";
    output.connect.advice.push(advice.to_owned());
    Ok(output)
}
