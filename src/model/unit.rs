//! A unit: what one Flux Kustomization or one Argo CD Application deploys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::{Deployer, DeployerId};
use crate::config::{Environment, Lifecycle, OnRemoval, Revision, UnitSettings};
use crate::diagnostic::{Diagnostic, Location, Result, Severity};
use crate::git::repository_key;
use crate::k8s::{ChartOrigin, Kinds, Object, ObjectId};
use crate::kustomize::Inputs;
use crate::tree::{Files, RepoPath};
use crate::yaml::Node;

/// A part of a stack, with its objects.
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
    /// Whether one of the stack's objects for it may hold data.
    pub may_hold_data: bool,
    /// The kustomize patches with which a controller is to mark the objects that `protect` covers.
    pub keep_patches: Vec<serde_json::Value>,
    /// Whether a controller gets it as YAML from `generate`, since it cannot make the unit's edits.
    pub is_rendered: bool,
    /// Why the engine cannot be given what the unit's settings ask for.
    pub uncarried: Option<Diagnostic>,
    pub deployer: Deployer,
    /// The objects as the deployer applies them.
    pub objects: Vec<Object>,
    /// The objects as the stack has them, if the deployer changes any.
    pub unedited: Option<Vec<Object>>,
    /// Why `objects` may not be what the deployer applies. An error if the deployer's build fails.
    pub caveat: Option<Diagnostic>,
    /// Why `protect` could not mark its objects.
    pub unprotected: Option<Diagnostic>,
    /// `None` unless its deployer is written by hand.
    pub wiring: Option<Wiring>,
    /// A unit for each HelmRelease among its objects, with the chart's objects. They are made ready
    /// with this unit, and so have no place of their own in the order.
    pub releases: Vec<Unit>,
}

/// How a hand-written deployer is tied to the others.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    /// The unit that applies the deployer. An entry has none.
    pub parent: Option<String>,
    /// The deployer as its parent applies it. An entry has one only if it holds its own.
    pub manifest: Option<Object>,
    pub depends_on: Vec<DeployerId>,
    /// The folder of this repository that it builds, if it builds one and nothing else.
    pub folder: Option<RepoPath>,
    /// The files and folders that it takes from there, if it reads no kustomization.
    pub listing: Option<Vec<RepoPath>>,
    /// The cluster that the unit's objects land on. Empty for the entry's.
    pub cluster: String,
    /// Whether it is ready only once the deployers among its objects are.
    pub waits_for_children: bool,
    /// The files and folders that its objects may come from, where those are not known.
    pub unread: Vec<RepoPath>,
    /// Values that bear on its objects in a way that is not worked out: the address of a source that is
    /// not read from there, or a Secret whose variables are part of a name.
    pub unresolved: Vec<Node>,
    /// Whether it fails because its path does not exist.
    pub is_path_missing: bool,
    /// Whether it fails because its chart does not render.
    pub has_failed_chart: bool,
    /// `None` unless the deployer is a HelmRelease.
    pub release: Option<Release>,
}

/// What Helm knows a release by. With any other identity, it is uninstalled and installed anew.
#[derive(Clone, Debug, Default)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub storage_namespace: String,
    /// The chart's name as git gives it, if it does.
    pub chart: Option<String>,
    /// Whether the chart's name is no part of that identity.
    pub may_change_chart: bool,
    /// Whether an edit to the chart is deployed only with a new version.
    pub waits_for_version: bool,
}

impl Release {
    /// Reads the identity that a HelmRelease gives its release (helm-controller
    /// api/v2/helmrelease_types.go).
    pub fn of(manifest: &Object) -> Self {
        let spec = &manifest.node["spec"];
        let [target, storage, name] = ["targetNamespace", "storageNamespace", "releaseName"]
            .map(|key| spec[key].text().filter(|text| !text.is_empty()));
        let usual = target.map_or(manifest.name().into(), |ns| format!("{ns}-{}", manifest.name()));
        Self {
            name: name.map_or(usual, str::to_owned),
            namespace: target.unwrap_or(manifest.namespace()).to_owned(),
            storage_namespace: storage.unwrap_or(manifest.namespace()).to_owned(),
            may_change_chart: spec["upgrade"]["chartNameChangeStrategy"].text()
                == Some("InPlaceUpdate"),
            chart: None,
            waits_for_version: false,
        }
    }
}

/// An environment's units at one moment.
#[derive(Default)]
pub struct Snapshot {
    /// In name order. None is without objects: an engine is given no such unit.
    pub units: Vec<Unit>,
    /// The units that do not build, each with the reason.
    pub broken: BTreeMap<String, Diagnostic>,
}

impl Snapshot {
    /// Lists the units that the engine cannot build, as the stack has them or with its own edits.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &Diagnostic)> {
        let edited = self.units.iter().filter_map(|unit| Some((&unit.name, unit.failure()?)));
        self.broken.iter().chain(edited).map(|(name, error)| (name.as_str(), error))
    }

    /// Fails unless every unit builds as the stack has it.
    pub fn whole(self) -> Result<Self> {
        Diagnostic::fail_on(self.broken.into_values())?;
        Ok(Self { units: self.units, broken: BTreeMap::new() })
    }
}

/// An object and its unit.
#[derive(Clone, Copy)]
pub struct UnitObject<'a> {
    pub unit: &'a Unit,
    pub object: &'a Object,
}

/// Where an engine finds a unit's `path`. The default is `branch` of this repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub repository: Option<String>,
    pub revision: Option<Revision>,
}

impl Origin {
    /// Returns where an environment's units come from, unless one has a revision of its own.
    pub fn of(environment: &Environment) -> Self {
        let repository = environment.settings.manifests.clone();
        Self { repository, revision: environment.revision.clone() }
    }

    /// Spells an origin that was read from an engine's object as the environment's settings do.
    /// Any URL but that of its `manifests` stands for this repository, as a mirror's does.
    pub fn within(self, environment: &Environment, branch: &str) -> Self {
        let key = self.repository.as_deref().map(repository_key);
        let manifests = environment.settings.manifests.clone();
        let repository = manifests.filter(|url| Some(repository_key(url)) == key);
        let revision = self.revision.filter(|revision| {
            repository.is_some() || !matches!(revision, Revision::Branch(name) if name == branch)
        });
        Self { repository, revision }
    }
}

impl Unit {
    /// Returns the objects as the stack has them, before the deployer's own edits.
    pub fn built(&self) -> &[Object] {
        self.unedited.as_ref().unwrap_or(&self.objects)
    }

    /// Returns its own objects, and then those that its releases put on the same cluster.
    pub fn with_expansions(&self) -> impl Iterator<Item = &Object> {
        let releases = self.releases.iter().filter(|release| release.cluster() == self.cluster());
        self.objects.iter().chain(releases.flat_map(|release| &release.objects))
    }

    /// Returns what Helm knows it by, if its deployer is a HelmRelease.
    pub fn release(&self) -> Option<&Release> {
        self.wiring.as_ref()?.release.as_ref()
    }

    /// Says what a message calls it.
    pub fn noun(&self) -> &'static str {
        if self.release().is_some() { "release" } else { "unit" }
    }

    /// Returns the first chart that has made one of its own objects.
    pub fn chart(&self) -> Option<&ChartOrigin> {
        self.objects.iter().find_map(|object| object.chart.as_deref())
    }

    /// Names the unit that users know its objects by. A release goes by the unit that holds it.
    pub fn shown_name(&self) -> &str {
        self.release().and(self.parent()).unwrap_or(&self.name)
    }

    /// Returns the error of the deployer's own build, if that fails.
    pub fn failure(&self) -> Option<&Diagnostic> {
        self.caveat.as_ref().filter(|caveat| caveat.severity == Severity::Error)
    }

    /// Whether it may have objects besides `objects`, or others in their place.
    pub fn is_unknown(&self) -> bool {
        self.caveat.is_some()
    }

    /// Whether its objects are all that it deploys, and come from values that are all known.
    pub fn is_certain(&self) -> bool {
        !self.is_unknown() && !self.chart().is_some_and(|chart| chart.is_guess)
    }

    /// Names the cluster that its objects land on, where units of one environment differ in that.
    pub fn cluster(&self) -> &str {
        match &self.wiring {
            Some(wiring) => &wiring.cluster,
            None => self.settings.cluster().unwrap_or_default(),
        }
    }

    /// Names the unit that applies its hand-written deployer.
    pub fn parent(&self) -> Option<&str> {
        self.wiring.as_ref()?.parent.as_deref()
    }

    /// Returns its hand-written deployer as an object.
    pub fn manifest(&self) -> Option<&Object> {
        self.wiring.as_ref()?.manifest.as_ref()
    }

    /// Returns the folder of this repository that its hand-written deployer builds.
    pub fn folder(&self) -> Option<&RepoPath> {
        self.wiring.as_ref()?.folder.as_ref()
    }

    /// Lists what that deployer takes from its folder, if it reads no kustomization.
    pub fn listing(&self) -> Option<&[RepoPath]> {
        self.wiring.as_ref()?.listing.as_deref()
    }

    /// Returns the file in which its hand-written deployer is written.
    pub fn deployer_file(&self) -> Option<RepoPath> {
        RepoPath::new(&self.location.as_ref()?.file())
    }

    /// Lists what the `dependsOn` of its hand-written deployer names.
    pub fn depends_on(&self) -> &[DeployerId] {
        self.wiring.as_ref().map_or(&[], |wiring| &wiring.depends_on)
    }

    /// Lists the files and folders that its objects may come from, where those are not known.
    pub fn unread(&self) -> &[RepoPath] {
        self.wiring.as_ref().map_or(&[], |wiring| &wiring.unread)
    }

    /// Whether its objects are created, and then left to someone else.
    pub fn is_once(&self) -> bool {
        self.settings.lifecycle == Some(Lifecycle::Once)
    }

    /// Whether an object that leaves the unit is deleted.
    pub fn prunes(&self) -> bool {
        self.settings.prunes()
    }

    /// Returns what the settings ask for the objects when the whole unit goes.
    pub fn on_removal(&self) -> OnRemoval {
        match self.settings.on_removal {
            _ if self.is_once() => OnRemoval::Orphan,
            Some(chosen) => chosen,
            None if !self.prunes() || self.may_hold_data => OnRemoval::Orphan,
            None => OnRemoval::Delete,
        }
    }
}

/// Returns the identity that the cluster sees, for each object of each unit.
pub fn object_ids(units: &[Unit], kinds: &Kinds) -> Vec<Vec<ObjectId>> {
    units.par_iter().map(|unit| unit.objects.iter().map(|o| kinds.id(o)).collect()).collect()
}

/// Returns the objects of all the units.
pub fn objects_of(units: &[Unit]) -> impl Iterator<Item = &Object> {
    units.iter().flat_map(|unit| &unit.objects)
}

/// Returns the objects of all the units and of their releases.
pub fn expanded(units: &[Unit]) -> impl Iterator<Item = &Object> {
    units.iter().flat_map(Unit::with_expansions)
}

/// Returns each unit's index by its name.
pub fn index_by_name(units: &[Unit]) -> HashMap<&str, usize> {
    units.iter().enumerate().map(|(index, unit)| (unit.name.as_str(), index)).collect()
}
