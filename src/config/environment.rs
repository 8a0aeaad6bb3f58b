//! An environment: a stack, an engine, a revision and a destination.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::argo::ArgoSettings;
use super::deployers::{K0sSettings, KluctlSettings, KptSettings, TemplateSettings};
use super::flux::FluxSettings;
use super::{KubernetesVersion, Provided, Revision, UnitSettings};
use crate::diagnostic::Location;
use crate::tree::RepoPath;

/// An environment with its paths resolved and its units' settings merged.
#[derive(Clone, Debug)]
pub struct Environment {
    pub name: String,
    pub stack: RepoPath,
    pub engine: EngineKind,
    pub output: RepoPath,
    /// The configuration's folder, which the paths in `settings` start from.
    pub home: RepoPath,
    /// `None` for the working tree.
    pub revision: Option<Revision>,
    /// By unit name. Their `paths` start from the repository's root.
    pub units: BTreeMap<String, UnitSettings>,
    pub settings: EnvironmentSettings,
    /// `None` for an environment that is given on the command line.
    pub location: Option<Location>,
}

impl Environment {
    /// What comes before a unit's name in the name of its object.
    pub fn name_prefix(&self) -> String {
        self.settings.name_prefix.clone().unwrap_or_else(|| format!("{}-", self.name))
    }

    /// The name of the root object, and of the source, project or ApplicationSet.
    pub fn root_name(&self) -> &str {
        self.settings.root_name.as_deref().unwrap_or(&self.name)
    }

    /// Whether the engine builds the units' own kustomizations, and so needs their overlays.
    pub fn builds_kustomizations(&self) -> bool {
        (self.engine.reads_git() || self.engine == EngineKind::Template)
            && self.settings.source == SourceKind::Kustomize
    }

    /// Whether the units go to another cluster than the one that the engine runs in.
    pub fn deploys_remotely(&self) -> bool {
        let destination = &self.settings.argo.destination;
        match self.engine {
            _ if !self.fleet().is_empty() => true,
            EngineKind::Flux => self.settings.flux.kube_config_secret.is_some(),
            engine if engine.is_argo() => {
                let named = destination.name.as_deref().or(destination.server.as_deref());
                named
                    .is_some_and(|n| !["in-cluster", "https://kubernetes.default.svc"].contains(&n))
            }
            _ => false,
        }
    }

    /// The namespace of the engine's own objects, if it has any.
    pub fn engine_namespace(&self) -> Option<&str> {
        match self.engine {
            EngineKind::Flux => Some(&self.settings.flux.namespace),
            engine if engine.is_argo() => Some(&self.settings.argo.namespace),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EnvironmentSettings {
    /// The folder of the kustomization that lists the apps.
    pub stack: String,
    /// What deploys the stack.
    pub engine: EngineKind,
    /// What is deployed. Default: `branch`.
    pub revision: Option<Revision>,
    /// The URL of the repository that holds the stack, if it is not this one.
    pub manifests: Option<String>,
    /// What the engine reads.
    #[serde(default)]
    pub source: SourceKind,
    /// The cluster's Kubernetes version. Default: `"1.34"`.
    #[serde(default)]
    pub kubernetes_version: KubernetesVersion,
    /// What comes from outside the stack.
    #[serde(default)]
    pub provided: Provided,
    /// Objects that may differ between their unit and the stack, each as `Kind/namespace/name`.
    /// Add `#spec.field` to accept one field only.
    #[serde(default)]
    pub accept_differences: Vec<String>,
    /// What comes before a unit's name in the name of its object. Default: `<environment>-`.
    pub name_prefix: Option<String>,
    /// The name of the root object. Default: the environment's name.
    pub root_name: Option<String>,
    #[serde(default)]
    pub flux: FluxSettings,
    #[serde(default)]
    pub argo: ArgoSettings,
    #[serde(default)]
    pub plain: PlainSettings,
    #[serde(default)]
    pub kluctl: KluctlSettings,
    #[serde(default)]
    pub kpt: KptSettings,
    #[serde(default)]
    pub k0s: K0sSettings,
    #[serde(default)]
    pub template: TemplateSettings,
    /// Unit settings for this environment only.
    #[serde(default)]
    pub units: BTreeMap<String, UnitSettings>,
}

impl EnvironmentSettings {
    /// The configured output folder of an engine.
    pub fn output(&self, engine: EngineKind) -> Option<&str> {
        match engine {
            EngineKind::Flux => &self.flux.output,
            EngineKind::ArgoAppOfApps | EngineKind::ArgoApplicationset => &self.argo.output,
            EngineKind::Plain => &self.plain.output,
            EngineKind::Kluctl => &self.kluctl.output,
            EngineKind::Kpt => &self.kpt.output,
            EngineKind::K0s => &self.k0s.output,
            EngineKind::Template => &self.template.output,
        }
        .as_deref()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PlainSettings {
    /// The folder for the rendered YAML. Default: `stacks/plain/<environment>`.
    pub output: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    /// The kustomizations as they are.
    #[default]
    Kustomize,
    /// Hydrated YAML that `generate` writes, a file per object.
    Rendered,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum EngineKind {
    /// A Flux Kustomization per unit
    Flux,
    /// An Argo CD Application per unit, under a root Application
    ArgoAppOfApps,
    /// One Argo CD ApplicationSet
    ArgoApplicationset,
    /// Rendered YAML per unit, in wave order
    #[default]
    Plain,
    /// A Kluctl project, with a barrier after each wave
    Kluctl,
    /// A kpt package per unit, and a script that applies them in order
    Kpt,
    /// Folders for k0s's manifest deployer, for the bootstrap units
    K0s,
    /// Whatever your own minijinja template writes
    Template,
}

impl EngineKind {
    pub fn is_argo(self) -> bool {
        matches!(self, Self::ArgoAppOfApps | Self::ArgoApplicationset)
    }

    /// Whether a controller fetches each unit's folder from git.
    pub fn reads_git(self) -> bool {
        self == Self::Flux || self.is_argo()
    }

    /// The key of the engine's settings, and its default folder below `stacks/`.
    pub fn family(self) -> String {
        if self.is_argo() { "argo".to_owned() } else { self.to_string() }
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = clap::ValueEnum::to_possible_value(self);
        f.pad(value.as_ref().map_or("", |value| value.get_name()))
    }
}
