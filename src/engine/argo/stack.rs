//! Writes a stack's units for Argo CD: an Application each, by itself or in an ApplicationSet.

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::application_set::{self, WAVE_LABEL};
use super::write::{self, Derived};
use super::{SYNC_WAVE, fleet};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{Context, Deployment, Output};
use crate::model::Unit;

const HEALTH_FILE: &str = "health-check.yaml";

/// Writes an environment's files.
pub fn write(deployment: &Deployment) -> Result<Output> {
    let (context, environment) = (&deployment.context, deployment.context.environment);
    fleet::check_names(deployment)?;
    let waves = deployment.sync_waves();
    let mut objects = Vec::new();
    let mut sets: IndexMap<&str, Vec<(&Unit, Json)>> = IndexMap::new();
    for (index, unit) in deployment.in_order() {
        let (set, wave) =
            (environment.set_of(&unit.settings), waves[index].map(|it| it.to_string()));
        let order = match (set, wave) {
            (None, Some(wave)) => json!({"annotations": {SYNC_WAVE: wave}}),
            (Some(_), Some(wave)) if !environment.has_declared_order() => {
                json!({"labels": {WAVE_LABEL: wave}})
            }
            _ => Json::Null,
        };
        let application = write::application(context, unit, &Derived::of(deployment, unit, order));
        match set {
            Some(name) => sets.entry(name).or_default().push((unit, application)),
            None => objects.push((context.unit_file(unit), application)),
        }
    }
    if sets.is_empty() {
        return write::files(deployment, objects, &[]);
    }

    let steps: Vec<Json> = (0..deployment.graph.waves().len()).map(application_set::step).collect();
    for (name, members) in sets {
        let (units, applications): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let file = set_file(context, name, &units)?;
        objects.push((file, application_set::set(context, name, applications, &steps)));
    }
    // In the foreground, Kubernetes would delete the Applications before the set can order them.
    let mut output = write::files(deployment, objects, &["PrunePropagationPolicy=background"])?;
    if application_set::is_rolling(environment) {
        output.connect.advice.push(
            "Waves need `applicationsetcontroller.enable.progressive.syncs: \"true\"` in \
             argocd-cmd-params-cm. Without it, Argo CD syncs all units at once."
                .to_owned(),
        );
    }
    Ok(output)
}

/// Names the file of a set. Fails unless its units agree on its namespace and its parent.
fn set_file(context: &Context, name: &str, units: &[&Unit]) -> Result<String> {
    let environment = context.environment;
    let place = |unit: &Unit| environment.place_of(&unit.settings);
    if let Some([one, other]) = units.windows(2).find(|pair| place(pair[0]) != place(pair[1])) {
        let message =
            format!("`{}` and `{}` put the set `{name}` in two places", one.name, other.name);
        return Err(Diagnostic::error(message)
            .at(environment.location.clone())
            .fix("give them the same `objectNamespace` and `parent`, or each an `applicationSet` of its own"));
    }
    Ok(units.first().map(|unit| context.set_file(name, unit)).unwrap_or_default())
}

/// Adds a health check for Applications. Argo CD has none, and without one a wave waits for nothing.
pub fn add_health_check(context: &Context, output: &mut Output) -> Result<()> {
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
    Ok(())
}
