//! A unit: what one Flux Kustomization or one Argo CD Application deploys.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::config::{Environment, Lifecycle, OnRemoval, Revision, UnitSettings};
use crate::diagnostic::Location;
use crate::k8s::Kinds;
use crate::k8s::{Object, ObjectId};
use crate::kustomize::Inputs;
use crate::tree::{Files, RepoPath};

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub name: String,
    /// The name of the engine's object for this unit.
    pub object_name: String,
    /// The stack's entries that it holds, as `paths` would name them.
    pub entries: Vec<String>,
    /// The same, as the lock records them.
    pub lock_keys: BTreeSet<String>,
    /// Where the stack lists the first of them.
    pub location: Option<Location>,
    pub settings: UnitSettings,
    /// The folder that the engine builds.
    pub path: RepoPath,
    pub origin: Origin,
    /// The generated overlay at `path`. Empty if `path` is the stack's entry itself.
    pub overlay: Files,
    /// What building the unit reads.
    pub inputs: Inputs,
    /// The files that the overlay holds copies of.
    pub originals: BTreeSet<RepoPath>,
    /// Why the kustomize program rendered it, if the built-in renderer was tried first.
    pub fallback: Option<String>,
    pub objects: Vec<Object>,
}

/// Where an engine finds a unit's `path`. The default is `branch` of this repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub repository: Option<String>,
    pub revision: Option<Revision>,
}

impl Origin {
    pub fn of(environment: &Environment) -> Self {
        let repository = environment.settings.manifests.clone();
        Self { repository, revision: environment.revision.clone() }
    }
}

impl Unit {
    pub fn is_once(&self) -> bool {
        self.settings.lifecycle == Some(Lifecycle::Once)
    }

    /// Whether an object that leaves the unit is deleted.
    pub fn prunes(&self) -> bool {
        self.settings.prunes()
    }

    /// What happens to the objects when the whole unit goes.
    pub fn on_removal(&self) -> OnRemoval {
        match self.settings.on_removal {
            _ if self.is_once() => OnRemoval::Orphan,
            Some(chosen) => chosen,
            None if !self.prunes() || self.objects.iter().any(crate::k8s::kinds::holds_data) => {
                OnRemoval::Orphan
            }
            None => OnRemoval::Delete,
        }
    }
}

/// The identity that the cluster sees, for each object of each unit.
pub fn object_ids(units: &[Unit], kinds: &Kinds) -> Vec<Vec<ObjectId>> {
    let of = |unit: &Unit| unit.objects.iter().map(|object| kinds.id(object)).collect();
    units.par_iter().map(of).collect()
}
