//! The settings of the engines that a person or a pipeline runs: Kluctl, kpt, k0s and templates.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct KluctlSettings {
    /// The folder for the project. Default: `stacks/kluctl/<environment>`.
    pub output: Option<String>,
    /// The kubeconfig context that the target deploys to. Default: the current one.
    pub context: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct KptSettings {
    /// The folder for the packages. Default: `stacks/kpt/<environment>`.
    pub output: Option<String>,
    /// The namespace of the packages' ResourceGroups, which must exist. Default: `kube-system`.
    pub inventory_namespace: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct K0sSettings {
    /// The folder that stands for `/var/lib/k0s/manifests`. Default: `stacks/k0s/<environment>`.
    pub output: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TemplateSettings {
    /// The folder for what the template writes. Default: `stacks/template/<environment>`.
    pub output: Option<String>,
    /// The minijinja template. It may include the `.j2` files in and below its folder.
    pub file: Option<String>,
    /// What the template reads as `values`.
    pub values: serde_json::Map<String, serde_json::Value>,
}
