//! Flux on many clusters: each unit's Kustomization once per cluster, all on the hub.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{CLUSTER_LABEL, Deployment, fleet_name};
use crate::config::fleet::FluxCluster;
use crate::diagnostic::Result;

const SHARD_LABEL: &str = "sharding.fluxcd.io/key";

/// Takes the listed files of one cluster, and gives those of the fleet. `branch_source` makes a
/// source of that name for `branch`, where the environment uses one that is not generated.
pub fn spread(
    deployment: &Deployment,
    listed: Vec<(String, Json)>,
    branch_source: impl Fn(&str) -> Result<Json>,
) -> Result<Vec<(String, Json)>> {
    let Some(clusters) = &deployment.environment.settings.flux.clusters else { return Ok(listed) };
    let (units, mut files): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|(_, object)| object["kind"] == "Kustomization");
    let mut shard_sources = BTreeMap::new();
    let mut copies = Vec::new();
    for cluster in clusters {
        for (file, unit) in &units {
            let mut copy = on_cluster(deployment, unit, cluster)?;
            // A shard's controllers see only objects with its label, sources included.
            if let Some(shard) = &cluster.shard {
                let shared = text(&unit["spec"]["sourceRef"]["name"]);
                let name = fleet_name(deployment, shared, shard)?;
                let generated = files.iter().find(|(_, one)| one["metadata"]["name"] == shared);
                let mut source =
                    generated.map_or_else(|| branch_source(shared), |one| Ok(one.1.clone()))?;
                let label = json!({SHARD_LABEL: shard});
                patch(&mut source, json!({"metadata": {"name": name, "labels": label}}));
                patch(
                    &mut copy,
                    json!({"metadata": {"labels": label}, "spec": {"sourceRef": {"name": name}}}),
                );
                shard_sources.insert(format!("sources/{name}.yaml"), source);
            }
            copies.push((
                format!("clusters/{}/{}", cluster.name, file.trim_start_matches("units/")),
                copy,
            ));
        }
    }
    files.extend(shard_sources.into_iter().chain(copies));
    Ok(files)
}

fn on_cluster(deployment: &Deployment, unit: &Json, cluster: &FluxCluster) -> Result<Json> {
    let mut copy = unit.clone();
    let ours = |name: &str| deployment.units.iter().any(|unit| unit.object_name == name);
    let needs = copy.pointer_mut("/spec/dependsOn").and_then(Json::as_array_mut);
    for need in needs.into_iter().flatten().filter(|need| ours(text(&need["name"]))) {
        need["name"] = fleet_name(deployment, text(&need["name"]), &cluster.name)?.into();
    }
    let name = fleet_name(deployment, text(&unit["metadata"]["name"]), &cluster.name)?;
    let secret = cluster
        .kube_config_secret
        .clone()
        .unwrap_or_else(|| format!("{}-kubeconfig", cluster.name));
    patch(
        &mut copy,
        json!({
            "metadata": {"name": name, "labels": {CLUSTER_LABEL: cluster.name}},
            "spec": {"kubeConfig": {"secretRef": {"name": secret}}},
        }),
    );
    Ok(copy)
}

fn patch(object: &mut Json, fields: Json) {
    fields.as_object().into_iter().for_each(|fields| super::fields::merge(object, fields));
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}
