//! One environment on many clusters.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{EngineKind, Environment, EnvironmentSettings, check_name};
use crate::diagnostic::{Diagnostic, Location, Result};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FluxCluster {
    /// A name of your choice, which ends the names of the cluster's Kustomizations.
    pub name: String,
    /// The Secret with its kubeconfig. Default: `<name>-kubeconfig`, as Cluster API writes it.
    pub kube_config_secret: Option<String>,
    /// The value of `sharding.fluxcd.io/key` that its controllers select. Default: no shard.
    pub shard: Option<String>,
}

/// Clusters that are registered in Argo CD.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ArgoClusters {
    /// Every cluster whose Secret has these labels.
    Selector(BTreeMap<String, String>),
    /// These clusters, by their names in Argo CD.
    Names(Vec<String>),
}

impl Environment {
    /// The clusters' names, or the one selector. Empty unless the environment is a fleet.
    pub fn fleet(&self) -> Vec<String> {
        let members: BTreeSet<String> = match (self.engine, &self.settings.argo.clusters) {
            (EngineKind::Flux, _) => {
                self.settings.flux.clusters.iter().flatten().map(|c| c.name.clone()).collect()
            }
            (EngineKind::ArgoApplicationset, Some(ArgoClusters::Names(names))) => {
                names.iter().cloned().collect()
            }
            (EngineKind::ArgoApplicationset, Some(ArgoClusters::Selector(labels))) => {
                let pairs: Vec<_> = labels.iter().map(|(k, v)| format!("{k}={v}")).collect();
                BTreeSet::from([pairs.join(",")])
            }
            _ => BTreeSet::new(),
        };
        members.into_iter().collect()
    }
}

/// `at` finds keys below the environment.
pub(super) fn check(
    settings: &EnvironmentSettings,
    at: &dyn Fn(&[&str]) -> Option<Location>,
) -> Result<()> {
    let is_fleet = settings.flux.clusters.is_some() || settings.argo.clusters.is_some();
    let mut units = settings.units.values().chain([&settings.defaults]);
    if is_fleet && units.any(|unit| unit.cluster().is_some()) {
        return Err(Diagnostic::error("a fleet deploys every unit to every cluster")
            .at(at(&["units"]))
            .fix("remove each unit's `cluster`, or the engine's `clusters`"));
    }
    for (key, parents) in [("flux", &settings.flux.parents), ("argo", &settings.argo.parents)] {
        let mut names = parents.iter();
        names.try_for_each(|name| check_name(name)).map_err(|e| e.at(at(&[key, "parents"])))?;
    }
    check_flux(settings).map_err(|error| error.at(at(&["flux", "clusters"])))?;
    check_argo(settings).map_err(|error| error.at(at(&["argo", "clusters"])))
}

fn check_flux(settings: &EnvironmentSettings) -> Result<()> {
    let Some(clusters) = &settings.flux.clusters else { return Ok(()) };
    if settings.flux.kube_config_secret.is_some() {
        return Err(Diagnostic::error("both `clusters` and `kubeConfigSecret` are set")
            .fix("move `kubeConfigSecret` into its cluster's entry"));
    }
    let mut words = clusters.iter().flat_map(|cluster| cluster.shard.iter().chain([&cluster.name]));
    words.try_for_each(|word| check_name(word))?;
    check_distinct(clusters.iter().map(|cluster| cluster.name.clone()).collect())
}

fn check_argo(settings: &EnvironmentSettings) -> Result<()> {
    let Some(clusters) = &settings.argo.clusters else { return Ok(()) };
    let destination = &settings.argo.destination;
    if settings.engine == EngineKind::ArgoAppOfApps {
        return Err(Diagnostic::error("an app-of-apps deploys to one cluster")
            .fix("set `engine: argo-applicationset`, or make an environment for each cluster"));
    }
    if destination.server.is_some() || destination.name.is_some() {
        return Err(Diagnostic::error("both `clusters` and a `destination` cluster are set")
            .fix("keep only the destination's `namespace`"));
    }
    match clusters {
        ArgoClusters::Selector(labels) if labels.is_empty() => {
            Err(Diagnostic::error("an empty selector would deploy to every cluster")
                .fix("give a label; `argocd.argoproj.io/secret-type: cluster` selects all that are registered"))
        }
        ArgoClusters::Selector(_) => Ok(()),
        ArgoClusters::Names(names) => check_distinct(names.iter().map(|n| normalized(n)).collect()),
    }
}

/// A cluster's name as Argo CD spells it inside other names.
pub fn normalized(name: &str) -> String {
    let kept = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    name.to_ascii_lowercase().replace(|c| !kept(c), "-").trim_matches(['-', '.']).to_owned()
}

fn check_distinct(names: Vec<String>) -> Result<()> {
    let mut seen = BTreeSet::new();
    match names.iter().find(|name| name.is_empty() || !seen.insert(*name)) {
        Some(name) => {
            Err(Diagnostic::error(format!("the cluster name `{name}` is repeated or empty"))
                .fix("list each cluster once"))
        }
        None if names.is_empty() => Err(Diagnostic::error("the list of clusters is empty")
            .note("the engine would remove the stack from every cluster")
            .fix("list a cluster, or remove the environment")),
        None => Ok(()),
    }
}
