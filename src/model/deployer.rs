//! A Flux Kustomization or HelmRelease, or an Argo CD Application, in one form for all.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Origin;
use crate::config::{EngineKind, Environment, Fields, OnRemoval, PluginTool};
use crate::tree::RepoPath;

/// What applies one unit. It is read from an engine's object, whether we generated that or a person
/// wrote it. An engine with no such objects declares one from the unit's settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployer {
    pub id: DeployerId,
    pub engine: EngineKind,
    /// The unit that its label names. Empty for a root and for a hand-written object.
    pub unit: String,
    pub source: UnitSource,
    pub destination: Destination,
    /// The names of the deployers that it waits for.
    pub needs: Vec<String>,
    /// Its turn, where the engine counts waves.
    pub wave: i64,
    pub policy: SyncPolicy,
}

/// A deployer's identity. To an engine, another identity is a deletion and a creation.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeployerId {
    pub kind: String,
    pub namespace: String,
    /// A fleet has a copy on each cluster, and its name ends in `.*` to stand for them all.
    pub name: String,
    /// The ApplicationSet that generates it, and takes it along when it goes.
    pub parent: Option<String>,
    /// The cluster that it lives on, if another deployer has put it on one that is not the entry's.
    pub cluster: String,
}

/// What a deployer builds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnitSource {
    pub origin: Origin,
    pub path: RepoPath,
    /// The object that holds the origin, if it is not the deployer itself: a Flux GitRepository.
    pub object: Option<String>,
    pub edits: BuildEdits,
    /// What keeps us from building it as the engine does, such as a plugin.
    pub opaque: Option<String>,
    /// The name of that plugin.
    pub plugin: Option<String>,
}

/// What a deployer's own fields do to a build.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BuildEdits {
    /// Fields that the engine writes into the kustomization file, spelled as kustomize spells them.
    pub kustomization: Fields,
    /// Whether a component that does not exist is skipped.
    pub ignores_missing_components: bool,
    /// The `labels` and `annotations` that each object gets after the build.
    pub common_metadata: Fields,
    pub substitution: Option<Substitution>,
    /// Whether the engine decrypts SOPS files.
    pub decrypts: bool,
}

/// Where the values for `${name}` come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Substitution {
    pub values: BTreeMap<String, String>,
    /// A later one wins over an earlier one, and `values` win over all.
    pub from: Vec<ValuesRef>,
    /// The configured values for what `from` holds outside git.
    pub given: BTreeMap<String, String>,
}

/// A ConfigMap or Secret that holds variables.
#[derive(Clone, Debug, PartialEq)]
pub struct ValuesRef {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub is_optional: bool,
}

/// Where a deployer's objects go.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Destination {
    /// Empty for the engine's own cluster.
    pub clusters: BTreeSet<String>,
    /// The namespace for objects that name none.
    pub namespace: Option<String>,
    /// Whether the engine creates that namespace.
    pub creates_namespace: bool,
}

/// The settings that decide what a deployer deletes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SyncPolicy {
    /// Whether an object that leaves the build is deleted.
    pub prune: bool,
    /// What happens to the objects when the deployer goes.
    pub on_removal: OnRemoval,
    /// Whether each object that may hold data is marked to be kept.
    pub keeps_data: bool,
    /// Whether objects are created, and then never updated or deleted.
    pub is_once: bool,
    /// Whether it has stopped syncing by itself.
    pub is_suspended: bool,
    /// Whether it syncs a build that has no objects.
    pub allows_empty: bool,
    /// Whether an object is deleted and created again when the API server refuses its update.
    pub force: bool,
    /// Whether objects are replaced whole, and not patched.
    pub replace: bool,
    pub is_server_side: bool,
    /// Whether it is an ApplicationSet or a ResourceSet, whose controller has rules of its own.
    pub is_set: bool,
    /// Whether it is a HelmRelease, whose objects Helm itself installs and deletes.
    pub is_release: bool,
    /// Whether an upgrade leaves the CRDs of a chart's `crds/` as they are.
    pub skips_crd_updates: bool,
}

impl SyncPolicy {
    /// Returns the policy of a deployer that deletes whatever it no longer applies.
    pub fn pruning() -> Self {
        Self { prune: true, on_removal: OnRemoval::Delete, allows_empty: true, ..Self::default() }
    }
}

impl Deployer {
    /// Completes one of our own deployers with what only the environment's settings say.
    pub fn within(mut self, environment: &Environment, branch: &str) -> Self {
        let (source, settings) = (&mut self.source, &environment.settings);
        source.origin = std::mem::take(&mut source.origin).within(environment, branch);
        if let Some(substitution) = &mut source.edits.substitution {
            substitution.given.clone_from(&settings.variables);
        }
        let tool = source.plugin.as_ref().and_then(|name| settings.plugins.get(name));
        if tool == Some(&PluginTool::Kustomize) && source.edits == BuildEdits::default() {
            source.opaque = None;
        }
        self
    }

    /// Whether it stands for a copy on each cluster of a fleet.
    pub fn is_fleet(&self) -> bool {
        self.id.name.ends_with(".*")
    }

    /// Returns the namespace that objects without one are moved to. `default` is no move: that is
    /// where they are taken to go anyway.
    pub fn default_namespace(&self) -> Option<&str> {
        self.destination.namespace.as_deref().filter(|name| *name != "default")
    }

    /// Whether the two make the same objects from the same files.
    pub fn builds_like(&self, other: &Self) -> bool {
        self.source == other.source && self.default_namespace() == other.default_namespace()
    }

    /// Whether the two are the same but for their place in the order.
    pub fn equals_unordered(&self, other: &Self) -> bool {
        (&self.id, self.engine, &self.unit) == (&other.id, other.engine, &other.unit)
            && self.builds_like(other)
            && self.destination.clusters == other.destination.clusters
            && self.policy == other.policy
    }

    /// Whether the text holds a variable that the engine will replace, with a value that we lack.
    pub fn may_substitute(&self, text: &str) -> bool {
        self.source.edits.substitution.is_some() && text.contains("${")
    }

    /// Whether it reads variables from objects, which may be in any unit.
    pub fn reads_other_units(&self) -> bool {
        self.source.edits.substitution.as_ref().is_some_and(|values| !values.from.is_empty())
    }
}

impl fmt::Display for DeployerId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind, self.namespace, self.name)
    }
}
