//! The settings of one unit.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::flux::SubstituteFrom;
use super::placement::SetChoice;
use super::{CommonMetadata, Duration, Fields, IgnoredFields, Image, MergePatch, Patch, Revision};
use crate::k8s::json::{combine, is_empty, without_empty};
use crate::tree::RepoPath;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct UnitSettings {
    /// Units that must be ready first, beyond those that are inferred.
    pub depends_on: Vec<String>,
    /// Units that this one does not wait for, whatever is inferred.
    pub ignore_dependencies: Vec<String>,
    /// The unit waits for those of a lower wave that have the same parent. Default: 0.
    pub wave: Option<i64>,
    /// The stack's entries under these folders or URLs make up this unit.
    pub paths: Vec<String>,
    /// The entry is a stack: make a unit of each of its entries.
    pub split: Option<bool>,
    /// What the unit installs at run time, as an operator or a Helm release does.
    pub provides: Provided,
    /// `false` leaves the unit's charts out of an environment's `inspectCharts`.
    pub inspect_charts: Option<bool>,
    /// `once` creates the objects, then never updates or prunes them.
    pub lifecycle: Option<Lifecycle>,
    /// Whether an object that leaves the unit is deleted. Default: true.
    pub prune: Option<bool>,
    /// What happens to the objects when the whole unit goes. Default: `delete` if none of them
    /// can hold data, else `orphan`.
    pub on_removal: Option<OnRemoval>,
    /// Deploy this unit from another revision than its environment's.
    pub revision: Option<Revision>,
    /// How long Flux and `apply` wait for the unit to be ready.
    pub timeout: Option<Duration>,
    /// The namespace for every object of the unit, as a kustomization's `namespace` sets it.
    pub target_namespace: Option<String>,
    /// The namespace for the objects that name none.
    pub default_namespace: Option<String>,
    /// Patches, which run after those of the unit's own kustomization.
    pub patches: Option<Vec<Patch>>,
    /// Other names, tags or digests for images.
    pub images: Option<Vec<Image>>,
    /// The folders of kustomize components, which run after the unit's own.
    pub components: Option<Vec<String>>,
    /// Labels and annotations for every object.
    pub common_metadata: Option<CommonMetadata>,
    /// Values for `${name}` in the unit's objects.
    pub variables: BTreeMap<String, String>,
    /// ConfigMaps and Secrets with more such values, in the namespace of the unit's Kustomization.
    pub variables_from: Option<Vec<SubstituteFrom>>,
    /// The name of the cluster to deploy to, from the environment's `clusters`.
    pub cluster: Option<String>,
    /// Whether the unit is ready only once its objects are healthy. Default: true.
    pub wait: Option<bool>,
    /// Whether an object is deleted and created again when its update is refused. Default: false.
    pub force: Option<bool>,
    /// Whether objects are applied on the server's side. Default: true.
    pub server_side_apply: Option<bool>,
    /// Fields that the engine does not set back.
    pub ignore_fields: Option<Vec<IgnoredFields>>,
    /// The AppProject of the unit's Application. Default: the environment's.
    pub project: Option<String>,
    /// The namespace of the unit's Flux Kustomization or Argo CD Application.
    pub object_namespace: Option<String>,
    /// Which of the engine's `parents` applies that object.
    pub parent: Option<String>,
    /// Under `argo-applicationset`, the set that makes it, or `false`. Default: the environment's.
    pub application_set: Option<SetChoice>,
    /// The name of the unit's Flux Kustomization or Argo CD Application.
    pub object_name: Option<String>,
    /// Fields to merge into the unit's generated object.
    pub set: UnitPatches,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
pub struct UnitPatches {
    /// For its Flux Kustomization.
    pub kustomization: MergePatch,
    /// For its Argo CD Application.
    pub application: MergePatch,
}

/// Things that exist on the cluster although no manifest holds them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Provided {
    /// The names of Namespaces.
    pub namespaces: Vec<String>,
    /// API groups with all of their kinds, such as `cert-manager.io`.
    pub api_groups: Vec<String>,
    /// Each as `Kind/namespace/name`, or `Kind/name` if it has no namespace.
    pub objects: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Lifecycle {
    /// Keep the objects as the stack has them.
    Managed,
    /// Create the objects, then leave them to someone else.
    Once,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnRemoval {
    Delete,
    #[default]
    Orphan,
}

impl UnitSettings {
    pub fn prunes(&self) -> bool {
        self.lifecycle != Some(Lifecycle::Once) && self.prune != Some(false)
    }

    /// Returns `targetNamespace`. Here and below, an empty text takes back a default.
    pub fn target_namespace(&self) -> Option<&str> {
        self.target_namespace.as_deref().filter(|name| !name.is_empty())
    }

    /// Returns `defaultNamespace`.
    pub fn default_namespace(&self) -> Option<&str> {
        self.default_namespace.as_deref().filter(|name| !name.is_empty())
    }

    /// Returns `cluster`.
    pub fn cluster(&self) -> Option<&str> {
        self.cluster.as_deref().filter(|name| !name.is_empty())
    }

    /// Returns the folders of `components`, from the repository's root.
    pub fn components(&self) -> impl Iterator<Item = RepoPath> {
        self.components.iter().flatten().filter_map(|path| RepoPath::new(path))
    }

    /// Spells the settings that go into the kustomization in `folder`, as kustomize does.
    pub fn kustomization_fields(&self, folder: &RepoPath) -> Fields {
        let components: Vec<_> = self.components().map(|path| path.relative_to(folder)).collect();
        let fields = [
            ("namespace", json!(self.target_namespace())),
            ("patches", json!(self.patches)),
            ("images", json!(self.images)),
            ("components", json!(components)),
        ];
        let given = fields.into_iter().filter(|(_, value)| !is_empty(value));
        given.map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// Whether `${name}` is replaced in the unit's objects.
    pub fn has_variables(&self) -> bool {
        !self.variables.is_empty() || self.variables_from.iter().any(|from| !from.is_empty())
    }

    /// Returns all the settings that change the unit's objects, or null if there are none.
    pub fn edits(&self) -> Json {
        let mut edits = self.kustomization_fields(&RepoPath::root());
        edits.insert("defaultNamespace".into(), json!(self.default_namespace()));
        edits.insert("commonMetadata".into(), json!(self.common_metadata));
        edits.insert("variables".into(), json!(self.variables));
        edits.insert("variablesFrom".into(), json!(self.variables_from));
        edits.retain(|_, value| !is_empty(value));
        without_empty(edits.into())
    }

    /// Drops the settings that change the unit's objects, once those are changed.
    pub fn forget_edits(&mut self) {
        (self.target_namespace, self.default_namespace) = (None, None);
        (self.patches, self.images, self.components) = (None, None, None);
        (self.common_metadata, self.variables_from) = (None, None);
        self.variables.clear();
    }

    /// These settings with more particular ones laid over them. Dependencies, `provides`, `variables`
    /// and `set` add up, and anything else is replaced.
    pub fn overlaid(mut self, over: Self) -> Self {
        self.depends_on.extend(over.depends_on);
        self.ignore_dependencies.extend(over.ignore_dependencies);
        self.provides.namespaces.extend(over.provides.namespaces);
        self.provides.api_groups.extend(over.provides.api_groups);
        self.provides.objects.extend(over.provides.objects);
        self.variables.extend(over.variables);
        combine(&mut self.set.kustomization.0, over.set.kustomization.0);
        combine(&mut self.set.application.0, over.set.application.0);
        Self {
            paths: if over.paths.is_empty() { self.paths } else { over.paths },
            split: over.split.or(self.split),
            inspect_charts: over.inspect_charts.or(self.inspect_charts),
            lifecycle: over.lifecycle.or(self.lifecycle),
            prune: over.prune.or(self.prune),
            on_removal: over.on_removal.or(self.on_removal),
            revision: over.revision.or(self.revision),
            timeout: over.timeout.or(self.timeout),
            wave: over.wave.or(self.wave),
            target_namespace: over.target_namespace.or(self.target_namespace),
            default_namespace: over.default_namespace.or(self.default_namespace),
            patches: over.patches.or(self.patches),
            images: over.images.or(self.images),
            components: over.components.or(self.components),
            common_metadata: over.common_metadata.or(self.common_metadata),
            variables_from: over.variables_from.or(self.variables_from),
            cluster: over.cluster.or(self.cluster),
            wait: over.wait.or(self.wait),
            force: over.force.or(self.force),
            server_side_apply: over.server_side_apply.or(self.server_side_apply),
            ignore_fields: over.ignore_fields.or(self.ignore_fields),
            object_namespace: over.object_namespace.or(self.object_namespace),
            project: over.project.or(self.project),
            parent: over.parent.or(self.parent),
            application_set: over.application_set.or(self.application_set),
            object_name: over.object_name.or(self.object_name),
            ..self
        }
    }
}
