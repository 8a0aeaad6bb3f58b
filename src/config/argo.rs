//! An environment's `argo:` settings, which both Argo CD engines read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{MergePatch, Order};

/// The URL and the name by which Argo CD knows the cluster that it runs in.
pub const OWN_CLUSTER_NAMES: [&str; 2] = ["https://kubernetes.default.svc", "in-cluster"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ArgoSettings {
    /// The folder for the generated objects. Default: `stacks/argo/<environment>`.
    pub output: Option<String>,
    /// The entry whose hand-written objects apply the output. Then there is no root.
    pub applied_from: Option<String>,
    /// Further hand-written deployers, each of which lists `<output>/parents/<name>`.
    pub parents: Vec<String>,
    /// Where the order comes from. Default: `inferred`.
    pub order: Order,
    /// The name of the cluster that Argo CD runs on, where the other engine deploys to it from outside.
    pub runs_on: Option<String>,
    /// Whether the output is a directory that Argo CD reads file by file, with no kustomization.
    pub flat: bool,
    /// Whether Argo CD takes Applications from any namespace, so that `objectNamespace` counts.
    pub any_namespace: bool,
    /// The namespace that Argo CD runs in.
    pub namespace: String,
    /// The name of an AppProject that already exists. Default: one is generated.
    pub project: Option<String>,
    /// Where the units go. Default: Argo CD's own cluster.
    pub destination: Destination,
    /// Many clusters for an ApplicationSet to deploy to.
    pub clusters: Option<super::fleet::ArgoClusters>,
    /// Whether an ApplicationSet syncs wave by wave.
    pub rolling_sync: bool,
    /// Fields to merge into the generated objects.
    pub set: ArgoPatches,
    /// Fields to merge into one ApplicationSet, by its name.
    pub sets: BTreeMap<String, MergePatch>,
}

impl Default for ArgoSettings {
    fn default() -> Self {
        Self {
            output: None,
            applied_from: None,
            parents: Vec::new(),
            order: Order::default(),
            runs_on: None,
            flat: false,
            any_namespace: false,
            namespace: "argocd".to_owned(),
            project: None,
            destination: Destination::default(),
            clusters: None,
            rolling_sync: true,
            set: ArgoPatches::default(),
            sets: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Destination {
    /// The cluster's URL. Set this or `name`.
    pub server: Option<String>,
    /// The cluster's name in Argo CD.
    pub name: Option<String>,
    /// The namespace for objects that have none. Default: `default`.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
pub struct ArgoPatches {
    /// For each unit's Application.
    pub application: MergePatch,
    /// For each ApplicationSet.
    pub application_set: MergePatch,
    /// For the generated AppProject.
    pub app_project: MergePatch,
    /// For the root Application.
    #[serde(rename = "root")]
    pub root: MergePatch,
}
