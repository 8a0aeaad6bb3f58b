//! An environment: a stack, an engine, a revision and a destination.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::argo::{ArgoSettings, OWN_CLUSTER_NAMES};
use super::deployers::{K0sSettings, KluctlSettings, KptSettings, TemplateSettings};
use super::entry::{KnownCluster, PluginTool};
use super::flux::FluxSettings;
use super::{
    KindGrades, KubernetesVersion, MergePatch, ObjectName, Platform, Protect, Provided, Revision,
    UnitSettings,
};
use crate::diagnostic::{Diagnostic, Location, Result};
use crate::k8s::ObjectId;
use crate::tree::RepoPath;

/// An environment with its paths resolved and its units' settings merged.
#[derive(Clone, Debug)]
pub struct Environment {
    pub name: String,
    /// The stack's folder, or the entry of a hand-wired environment.
    pub stack: RepoPath,
    pub engine: EngineKind,
    pub output: RepoPath,
    /// The configuration's folder, which the paths in `settings` start from.
    pub home: RepoPath,
    /// `None` for the working tree.
    pub revision: Option<Revision>,
    /// By unit name, with the defaults. Their `paths` and `components` start from the repository's root.
    pub units: BTreeMap<String, UnitSettings>,
    /// The settings of any other unit.
    pub defaults: UnitSettings,
    pub settings: EnvironmentSettings,
    /// The configuration's own grades for kinds.
    pub kinds: KindGrades,
    /// `None` for an environment that is given on the command line.
    pub location: Option<Location>,
}

impl Environment {
    /// Whether it is in the configuration, and not given on the command line.
    pub fn is_configured(&self) -> bool {
        self.location.is_some()
    }

    /// Whether its engine's objects are written by hand, and are read and never generated. Its
    /// `engine` is then known only once they have been read.
    pub fn is_entry(&self) -> bool {
        self.settings.entry.is_some()
    }

    /// Fails for a hand-wired environment, which `command` cannot act on.
    pub fn require_stack(&self, command: &str) -> Result<()> {
        if !self.is_entry() {
            return Ok(());
        }
        Err(Diagnostic::error(format!(
            "`{}` is wired by hand, and {command} needs a stack",
            self.name
        ))
        .at(self.location.clone())
        .fix(format!("run `stackbridge adopt {}`, which gives it one", self.name)))
    }

    /// Returns the settings of the unit of this name.
    pub fn unit(&self, name: &str) -> &UnitSettings {
        self.units.get(name).unwrap_or(&self.defaults)
    }

    /// Lists the settings that its units may have.
    fn all_unit_settings(&self) -> impl Iterator<Item = &UnitSettings> {
        self.units.values().chain([&self.defaults])
    }

    /// Returns the exceptions to `charts: native`, if that is set.
    pub fn native_charts(&self) -> Option<Vec<String>> {
        let names = self.settings.charts_as_written.iter().map(|name| name.0.clone());
        (self.settings.charts == ChartMode::Native)
            .then(|| Vec::from_iter(BTreeSet::from_iter(names)))
    }

    /// Returns the environment with what [`Self::native_charts`] once gave.
    pub fn with_native_charts(mut self, exceptions: Option<Vec<String>>) -> Self {
        self.settings.charts =
            if exceptions.is_some() { ChartMode::Native } else { ChartMode::AsWritten };
        self.settings.charts_as_written =
            exceptions.into_iter().flatten().map(ObjectName).collect();
        self
    }

    /// Whether one unit's objects may depend on another's: on its variables, or a chart's source or values.
    pub fn has_linked_units(&self) -> bool {
        self.has_variables_from() || self.settings.charts == ChartMode::Native
    }

    /// Whether a unit reads variables from objects.
    pub fn has_variables_from(&self) -> bool {
        self.all_unit_settings().any(|unit| unit.variables_from.iter().any(|from| !from.is_empty()))
    }

    /// Whether the settings may tell apart two objects that are one in the stack: by their namespace,
    /// their cluster or a variable.
    pub fn tells_units_apart(&self) -> bool {
        self.adopted_engines().next().is_some()
            || self
                .all_unit_settings()
                .any(|unit| unit.cluster().is_some() || !unit.edits().is_null())
    }

    /// Returns the same stack with no engine to edit it, as `apply` installs it.
    pub fn without_engine(&self) -> Self {
        Self { engine: EngineKind::Plain, ..self.clone() }
    }

    /// Whether its files are written by the user's own template.
    pub fn uses_template(&self) -> bool {
        self.engine == EngineKind::Template
    }

    /// Whether a controller reads YAML that `generate` has rendered.
    pub fn is_hydrated(&self) -> bool {
        self.engine.reads_git() && self.settings.source == SourceKind::Rendered
    }

    /// Whether the settings may make a deployer read more than its unit's own files.
    pub fn may_edit_builds(&self) -> bool {
        let EnvironmentSettings { flux, argo, .. } = &self.settings;
        let shared = [&flux.set.kustomization, &argo.set.application, &argo.set.application_set];
        let own = self.all_unit_settings().flat_map(|u| [&u.set.kustomization, &u.set.application]);
        !flux.substitute_from.is_empty() || own.chain(shared).any(|patch| !patch.is_empty())
    }

    /// Whether `set` puts fields of the user's own into the engine's objects.
    pub fn sets_fields(&self) -> bool {
        let EnvironmentSettings { flux, argo, .. } = &self.settings;
        let others =
            [&flux.set.git_repository, &flux.set.root, &argo.set.app_project, &argo.set.root];
        self.may_edit_builds() || others.iter().any(|patch| !patch.is_empty())
    }

    /// Returns what `set` merges into a controller's deployer for a unit: for all units, and its own.
    pub fn patches_for<'a>(
        &'a self,
        engine: EngineKind,
        unit: &'a UnitSettings,
    ) -> [&'a MergePatch; 2] {
        match engine {
            EngineKind::Flux => [&self.settings.flux.set.kustomization, &unit.set.kustomization],
            _ => [&self.settings.argo.set.application, &unit.set.application],
        }
    }

    /// Whether `acceptDifferences` covers a field of the object, or with an empty `field`, all of it.
    pub fn accepts_difference(&self, id: &ObjectId, field: &str) -> bool {
        let id = id.to_string();
        self.settings.accept_differences.iter().any(|item| match item.split_once('#') {
            None => *item == id,
            Some((object, start)) => {
                let rest = field.strip_prefix(start).filter(|_| object == id);
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            }
        })
    }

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
        (self.engine.reads_git() || self.uses_template())
            && self.settings.source == SourceKind::Kustomize
    }

    /// Whether the units go to another cluster than the one that the engine runs in.
    pub fn deploys_remotely(&self) -> bool {
        !self.clusters(self.engine).is_empty()
    }

    /// Returns the clusters that `engine` deploys to with these settings, or their selector. None
    /// are named for the engine's own cluster.
    pub fn clusters(&self, engine: EngineKind) -> Vec<String> {
        let fleet = self.fleet();
        let destination = &self.settings.argo.destination;
        let single = match engine {
            _ if !fleet.is_empty() => return fleet,
            EngineKind::Flux => self.settings.flux.kube_config_secret.as_ref(),
            engine if engine.is_argo() => {
                let named = destination.name.as_ref().or(destination.server.as_ref());
                named.filter(|name| !OWN_CLUSTER_NAMES.contains(&name.as_str()))
            }
            _ => None,
        };
        let runs_on = self.settings.placement(engine).runs_on;
        let own = self.all_unit_settings().filter_map(UnitSettings::cluster);
        let own = own.filter(|name| engine.reads_git() && Some(*name) != runs_on);
        let all: BTreeSet<&str> = own.chain(single.map(String::as_str)).collect();
        all.into_iter().map(str::to_owned).collect()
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

/// Keeps an editor from offering a default that only stands in for a missing key.
fn without_default(schema: &mut schemars::Schema) {
    schema.remove("default");
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("oneOf" = [{"required": ["stack", "engine"]}, {"required": ["entry"]}]))]
pub struct EnvironmentSettings {
    /// The folder of the kustomization that lists the apps.
    #[serde(default)]
    pub stack: String,
    /// What deploys the stack. Default: none, so a `stack` needs it.
    #[serde(default)]
    #[schemars(transform = without_default)]
    pub engine: EngineKind,
    /// In place of `stack` and `engine`: the folder or file that a cluster is pointed at, whose Flux
    /// or Argo CD objects are written by hand.
    pub entry: Option<String>,
    /// Values for the `${name}` of hand-written Kustomizations that come from outside git.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// Other addresses of this repository, each with the folder that it holds.
    #[serde(default)]
    pub sources: BTreeMap<String, String>,
    /// Argo CD plugins that only run `kustomize` or `helm`, by name.
    #[serde(default)]
    pub plugins: BTreeMap<String, PluginTool>,
    /// The clusters that cluster generators find, and that a unit's `cluster` names.
    pub clusters: Option<Vec<KnownCluster>>,
    /// What is deployed. A commit needs its full hash. Default: the top-level `branch`.
    pub revision: Option<Revision>,
    /// The URL of the repository that holds the stack, if it is not this one.
    pub manifests: Option<String>,
    /// What the engine reads: the kustomizations, or hydrated YAML in git. Default: `kustomize`.
    #[serde(default)]
    pub source: SourceKind,
    /// The cluster's Kubernetes version, for `check` and for charts. Default: `"1.34"`.
    #[serde(default)]
    pub kubernetes_version: KubernetesVersion,
    /// The cluster's distribution, whose namespaces and APIs need no declaration. With it, `generate`
    /// also has the users of an operator's APIs wait for its OLM Subscription.
    pub platform: Option<Platform>,
    /// Whether `generate` takes the order from the charts' objects too, and fails if it cannot have
    /// a chart. Default: false.
    #[serde(default)]
    pub inspect_charts: bool,
    /// `native` has the environment's own engine deploy each chart. Default: `asWritten`.
    #[serde(default)]
    pub charts: ChartMode,
    /// The HelmReleases and Applications that stay as they are written, each as `Kind/namespace/name`.
    #[serde(default)]
    pub charts_as_written: Vec<ObjectName>,
    /// What comes from outside the stack.
    #[serde(default)]
    pub provided: Provided,
    /// Objects that may differ between their unit and the stack, or between two engines, each as
    /// `Kind/namespace/name`. Add `#spec.field` to accept one field only.
    #[serde(default)]
    pub accept_differences: Vec<String>,
    /// Which objects get their engine's marks against pruning and deletion. Default: `none`.
    #[serde(default)]
    pub protect: Protect,
    /// Objects whose loss is meant, each as `Kind/namespace/name`. They stop nothing, and `protect`
    /// leaves them out.
    #[serde(default)]
    pub accept_loss: Vec<ObjectName>,
    /// What comes before a unit's name in the name of its object. Default: `<environment>-`.
    pub name_prefix: Option<String>,
    /// The name of the root object. Default: the environment's name.
    pub root_name: Option<String>,
    /// Settings for the engine `flux`.
    #[serde(default)]
    pub flux: FluxSettings,
    /// Settings for both Argo CD engines.
    #[serde(default)]
    pub argo: ArgoSettings,
    /// Settings for the engine `plain`.
    #[serde(default)]
    pub plain: PlainSettings,
    /// Settings for the engine `kluctl`.
    #[serde(default)]
    pub kluctl: KluctlSettings,
    /// Settings for the engine `kpt`.
    #[serde(default)]
    pub kpt: KptSettings,
    /// Settings for the engine `k0s`.
    #[serde(default)]
    pub k0s: K0sSettings,
    /// Settings for the engine `template`.
    #[serde(default)]
    pub template: TemplateSettings,
    /// Settings for each of its units. A unit's own come before them.
    #[serde(default)]
    pub defaults: UnitSettings,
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

/// Which controller installs a chart.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "camelCase")]
#[value(rename_all = "camelCase")]
pub enum ChartMode {
    /// The one whose object declares it
    #[default]
    AsWritten,
    /// The environment's own engine
    Native,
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
    /// Judges the changes to a stack that no environment has. It must be an engine that prunes every
    /// kind: `plain` leaves CRDs and Namespaces behind, and so would hide their loss under any other.
    pub const ASSUMED: Self = Self::Flux;

    /// Picks the engine for a new environment. One that reads git needs the repository's URL.
    pub fn suggested(repository: Option<&str>) -> Self {
        if repository.is_some() { Self::Flux } else { Self::Plain }
    }

    pub(super) fn is_argo(self) -> bool {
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
