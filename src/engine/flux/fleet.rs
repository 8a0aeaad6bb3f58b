//! Flux on many clusters: each unit's Kustomization once per cluster, all on the hub.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::write;
use crate::config::Environment;
use crate::config::fleet::FluxCluster;
use crate::diagnostic::Result;
use crate::engine::Deployment;
use crate::engine::fields::patch;
use crate::k8s::json::text;
use crate::model::{Deployer, Origin};

const CLUSTER_LABEL: &str = "stackbridge/cluster";
const SHARD_LABEL: &str = "sharding.fluxcd.io/key";

/// Turns the listed files of one cluster into those of the fleet, if the environment is one.
pub fn spread(deployment: &Deployment, listed: Vec<(String, Json)>) -> Result<Vec<(String, Json)>> {
    let context = &deployment.context;
    let Some(clusters) = &context.environment.settings.flux.clusters else { return Ok(listed) };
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
                let name = context.fleet_name(shared, shard)?;
                let mut source = match files.iter().find(|(_, o)| o["metadata"]["name"] == shared) {
                    Some((_, generated)) => generated.clone(),
                    None => write::source(context, shared, &Origin::default())?,
                };
                let label = json!({SHARD_LABEL: shard});
                patch(&mut source, json!({"metadata": {"name": name, "labels": label}}));
                patch(
                    &mut copy,
                    json!({"metadata": {"labels": label}, "spec": {"sourceRef": {"name": name}}}),
                );
                shard_sources.insert(format!("sources/{name}.yaml"), source);
            }
            let file = file.trim_start_matches("units/");
            copies.push((format!("clusters/{}/{file}", cluster.name), copy));
        }
    }
    files.extend(shard_sources.into_iter().chain(copies));
    Ok(files)
}

fn on_cluster(deployment: &Deployment, unit: &Json, cluster: &FluxCluster) -> Result<Json> {
    let context = &deployment.context;
    let mut copy = unit.clone();
    let needs = copy.pointer_mut("/spec/dependsOn").and_then(Json::as_array_mut);
    for need in needs.into_iter().flatten() {
        if deployment.units.iter().any(|unit| need["name"] == unit.object_name) {
            need["name"] = context.fleet_name(text(&need["name"]), &cluster.name)?.into();
        }
    }
    let name = context.fleet_name(text(&unit["metadata"]["name"]), &cluster.name)?;
    let secret = cluster.kube_config_secret.clone();
    let secret = secret.unwrap_or_else(|| format!("{}-kubeconfig", cluster.name));
    patch(
        &mut copy,
        json!({
            "metadata": {"name": name, "labels": {CLUSTER_LABEL: cluster.name}},
            "spec": {"kubeConfig": {"secretRef": {"name": secret}}},
        }),
    );
    Ok(copy)
}

/// Makes a unit's deployer stand for its copies on all the fleet's clusters.
pub fn widen(environment: &Environment, deployer: &mut Deployer) {
    if environment.settings.flux.clusters.is_some() {
        deployer.id.name.push_str(".*");
        deployer.destination.clusters = environment.fleet().into_iter().collect();
    }
}

/// Gives one cluster's copy the names that all copies share, if its `labels` say that it is one.
pub fn fold(labels: &Json, deployer: &mut Deployer) {
    let Some(cluster) = labels[CLUSTER_LABEL].as_str() else { return };
    for name in deployer.needs.iter_mut().chain([&mut deployer.id.name]) {
        replace_member(name, cluster, ".*");
    }
    if let Some((source, shard)) = deployer.source.object.as_mut().zip(labels[SHARD_LABEL].as_str())
    {
        replace_member(source, shard, "");
    }
    deployer.destination.clusters = [cluster.to_owned()].into();
}

fn replace_member(name: &mut String, member: &str, ending: &str) {
    if let Some(stem) = name.strip_suffix(&format!(".{member}")) {
        *name = format!("{stem}{ending}");
    }
}
