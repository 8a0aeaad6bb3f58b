//! Where an environment's deployers live, what applies them, and which cluster each deploys to.

use schemars::JsonSchema;
use serde::Deserialize;

use super::entry::KnownCluster;
use super::{EngineKind, Environment, EnvironmentSettings, UnitSettings};
use crate::tree::RepoPath;

/// Where the order of the units comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// From their objects, and from `dependsOn` and `wave`.
    #[default]
    Inferred,
    /// From `dependsOn` and `wave` alone.
    Declared,
}

/// The ApplicationSet that makes a unit's Application.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the name of an ApplicationSet, or `false`")]
pub enum SetChoice {
    Named(String),
    /// `false` for an Application that no set makes.
    IsInSet(bool),
}

/// The settings that `flux:` and `argo:` both have.
#[derive(Clone, Copy, Default)]
pub struct Placement<'a> {
    pub applied_from: Option<&'a str>,
    pub parents: &'a [String],
    pub is_flat: bool,
    pub order: Order,
    pub runs_on: Option<&'a str>,
}

impl EnvironmentSettings {
    /// Returns where an engine's deployers live. Any engine but a controller has none.
    pub fn placement(&self, engine: EngineKind) -> Placement<'_> {
        let Self { flux, argo, .. } = self;
        match engine {
            EngineKind::Flux => Placement {
                applied_from: flux.applied_from.as_deref(),
                parents: &flux.parents,
                is_flat: false,
                order: flux.order,
                runs_on: flux.runs_on.as_deref(),
            },
            engine if engine.is_argo() => Placement {
                applied_from: argo.applied_from.as_deref(),
                parents: &argo.parents,
                is_flat: argo.flat,
                order: argo.order,
                runs_on: argo.runs_on.as_deref(),
            },
            _ => Placement::default(),
        }
    }
}

impl Environment {
    /// Returns where its own engine's deployers live.
    pub fn placement(&self) -> Placement<'_> {
        self.settings.placement(self.engine)
    }

    /// Whether hand-written objects apply its deployers, so that it has no root of its own.
    pub fn is_rootless(&self) -> bool {
        self.placement().applied_from.is_some()
    }

    /// Whether its units wait only for what the settings declare.
    pub fn has_declared_order(&self) -> bool {
        self.placement().order == Order::Declared
    }

    /// Lists the engines whose output hand-written objects apply, in use or not.
    pub fn adopted_engines(&self) -> impl Iterator<Item = EngineKind> {
        let controllers = [EngineKind::Flux, EngineKind::ArgoAppOfApps].into_iter();
        controllers.filter(|engine| self.settings.placement(*engine).applied_from.is_some())
    }

    /// Returns the hand-wired environment that applies the output of `engine`, if one does.
    pub fn entry_of(&self, engine: EngineKind) -> Option<Self> {
        let entry = self.settings.placement(engine).applied_from?;
        let stack: RepoPath = self.home.join(entry)?;
        let settings =
            EnvironmentSettings { entry: Some(entry.to_owned()), ..self.settings.clone() };
        Some(Self { stack, settings, ..self.clone() })
    }

    /// Returns the hand-wired environment that may hold the ConfigMaps of its `variablesFrom`.
    pub fn entry_with_variables(&self) -> Option<Self> {
        self.entry_of(EngineKind::Flux).filter(|_| self.has_variables_from())
    }

    /// Returns the namespace of the unit's deployer. Argo CD reads Applications only from its own,
    /// unless it is set up for more.
    pub fn object_namespace<'a>(&'a self, unit: &'a UnitSettings) -> &'a str {
        let is_free = !self.object_namespace_needs_setting() || self.settings.argo.any_namespace;
        let own = unit.object_namespace.as_deref().filter(|name| is_free && !name.is_empty());
        own.or(self.engine_namespace()).unwrap_or(&self.settings.flux.namespace)
    }

    /// Whether `objectNamespace` counts only with the engine's `anyNamespace`.
    pub fn object_namespace_needs_setting(&self) -> bool {
        self.engine.is_argo()
    }

    /// Returns the hand-written deployer that applies the unit's, if that is not the one which applies
    /// the output itself.
    pub fn parent_of<'a>(&self, unit: &'a UnitSettings) -> Option<&'a str> {
        unit.parent.as_deref().filter(|name| self.placement().parents.iter().any(|p| p == name))
    }

    /// Returns the name of the ApplicationSet that makes the unit's Application, if one does.
    pub fn set_of<'a>(&'a self, unit: &'a UnitSettings) -> Option<&'a str> {
        match &unit.application_set {
            _ if self.engine != EngineKind::ArgoApplicationset => None,
            Some(SetChoice::Named(name)) => Some(name),
            Some(SetChoice::IsInSet(false)) => None,
            Some(SetChoice::IsInSet(true)) | None => Some(self.root_name()),
        }
    }

    /// Describes what is unusual about the place of the unit's deployer. A change to that deletes the
    /// deployer, so the lock records it.
    pub fn place_of(&self, unit: &UnitSettings) -> Option<String> {
        let usual = UnitSettings::default();
        let namespace = self.engine_namespace().map(|_| self.object_namespace(unit));
        let mut words = Vec::new();
        if namespace != self.engine_namespace() {
            words.extend(namespace.map(|name| format!("namespace {name}")));
        }
        words.extend(self.parent_of(unit).map(|name| format!("parent {name}")));
        if self.set_of(unit) != self.set_of(&usual) {
            words.push(self.set_of(unit).map_or("no set".to_owned(), |name| format!("set {name}")));
        }
        (!words.is_empty()).then(|| words.join(", "))
    }

    /// Returns the unit's `cluster`, unless that is the one that the engine runs on.
    pub fn remote_cluster<'a>(&self, unit: &'a UnitSettings) -> Option<&'a str> {
        unit.cluster().filter(|name| Some(*name) != self.placement().runs_on)
    }

    /// Whether the unit is for another cluster, and the engine is told of no way to sign in there.
    /// Argo CD keeps its own list of clusters.
    pub fn lacks_credentials(&self, unit: &UnitSettings) -> bool {
        let cluster = self.remote_cluster(unit).and_then(|name| self.known_cluster(name));
        self.engine == EngineKind::Flux && cluster.is_some_and(|it| it.kube_config_secret.is_none())
    }

    /// Finds a cluster by its name, its URL or its kubeconfig Secret.
    pub fn known_cluster(&self, word: &str) -> Option<&KnownCluster> {
        self.settings.clusters.iter().flatten().find(|cluster| {
            let mut others = cluster.server.iter().chain(&cluster.kube_config_secret);
            cluster.name == word || others.any(|other| other == word)
        })
    }
}
