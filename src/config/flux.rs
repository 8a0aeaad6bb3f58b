//! An environment's `flux:` settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, MergePatch, Order};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct FluxSettings {
    /// The folder for the generated objects. Default: `stacks/flux/<environment>`.
    pub output: Option<String>,
    /// The entry whose hand-written objects apply the output. Then there is no root.
    pub applied_from: Option<String>,
    /// Further hand-written deployers, each of which lists `<output>/parents/<name>`.
    pub parents: Vec<String>,
    /// Where the order comes from. Default: `inferred`.
    pub order: Order,
    /// The name of the cluster that Flux runs on, where the other engine deploys to it from outside.
    pub runs_on: Option<String>,
    /// The namespace of the generated objects.
    pub namespace: String,
    /// The name of a GitRepository that already follows `branch`, such as the bootstrap's
    /// `flux-system`. Default: one is generated.
    pub source: Option<String>,
    /// The Secret with the credentials for a private repository.
    pub secret_name: Option<String>,
    /// How often drift is corrected. Default: `10m`.
    pub interval: Option<Duration>,
    /// How soon a failure is tried again. Default: `1m`.
    pub retry_interval: Option<Duration>,
    /// How long a unit may take to be ready. Default: `5m`.
    pub timeout: Option<Duration>,
    /// The account that Flux applies the units as.
    pub service_account_name: Option<String>,
    /// Decrypt SOPS files. `{}` uses the controller's cloud identity. Default: off.
    pub sops: Option<Sops>,
    /// The Secret with the kubeconfig of the cluster to deploy to. Default: Flux's own cluster.
    pub kube_config_secret: Option<String>,
    /// Many clusters to deploy to, each with its own kubeconfig Secret.
    pub clusters: Option<Vec<super::fleet::FluxCluster>>,
    /// Values for `${name}` in manifests. Setting any turns substitution on for every object.
    pub substitute: BTreeMap<String, String>,
    /// ConfigMaps and Secrets with more such values.
    pub substitute_from: Vec<SubstituteFrom>,
    /// Fields to merge into the generated objects.
    pub set: FluxPatches,
}

impl Default for FluxSettings {
    fn default() -> Self {
        Self {
            output: None,
            applied_from: None,
            parents: Vec::new(),
            order: Order::default(),
            runs_on: None,
            namespace: "flux-system".to_owned(),
            source: None,
            secret_name: None,
            interval: None,
            retry_interval: None,
            timeout: None,
            service_account_name: None,
            sops: None,
            kube_config_secret: None,
            clusters: None,
            substitute: BTreeMap::new(),
            substitute_from: Vec::new(),
            set: FluxPatches::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Sops {
    /// The Secret with the keys. Default: the controller's own cloud identity.
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubstituteFrom {
    /// The kind of the object that holds the values.
    pub kind: ValuesKind,
    /// The name of that object.
    pub name: String,
    /// Whether Flux goes on if the object is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
pub enum ValuesKind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
pub struct FluxPatches {
    /// For each unit's Kustomization.
    pub kustomization: MergePatch,
    /// For each generated GitRepository.
    pub git_repository: MergePatch,
    /// For the root Kustomization.
    #[serde(rename = "root")]
    pub root: MergePatch,
}
