//! The settings of one unit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, MergePatch, Revision};
use crate::k8s::json::combine;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct UnitSettings {
    /// Units that must be ready first, beyond those that are inferred.
    pub depends_on: Vec<String>,
    /// Units that this one does not wait for, whatever is inferred.
    pub ignore_dependencies: Vec<String>,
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
    /// The name of the unit's Flux Kustomization or Argo CD Application.
    pub object_name: Option<String>,
    /// Fields to merge into the unit's generated object.
    pub set: UnitPatches,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
pub struct UnitPatches {
    pub kustomization: MergePatch,
    pub application: MergePatch,
}

/// Things that exist on the cluster although no manifest holds them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Provided {
    pub namespaces: Vec<String>,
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

    /// These settings with an environment's laid over them. Lists add up, but for `paths`.
    pub fn overlaid(mut self, over: Self) -> Self {
        self.depends_on.extend(over.depends_on);
        self.ignore_dependencies.extend(over.ignore_dependencies);
        self.provides.namespaces.extend(over.provides.namespaces);
        self.provides.api_groups.extend(over.provides.api_groups);
        self.provides.objects.extend(over.provides.objects);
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
            object_name: over.object_name.or(self.object_name),
            ..self
        }
    }
}
