//! The lock's record of the Helm releases that a handover gives to another controller.

use serde::{Deserialize, Serialize};

use super::handover::{EngineObject, EngineObjectKind, Role};
use crate::k8s::ObjectId;

const SOURCES: &str = "source.toolkit.fluxcd.io";

pub const HELM_RELEASE: &EngineObjectKind =
    &EngineObjectKind { name: "HelmRelease", group: "helm.toolkit.fluxcd.io", role: Role::Deploys };
pub const HELM_CHART: &EngineObjectKind =
    &EngineObjectKind { name: "HelmChart", group: SOURCES, role: Role::Supports };

/// The kinds with which Flux installs a chart, in the order to delete them.
pub const CHART_KINDS: [&EngineObjectKind; 4] = [
    HELM_RELEASE,
    HELM_CHART,
    &EngineObjectKind { name: "HelmRepository", group: SOURCES, role: Role::Supports },
    &EngineObjectKind { name: "OCIRepository", group: SOURCES, role: Role::Supports },
];

/// What installs the moved releases before a handover, and what does after it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ChartMoves {
    pub from: Installers,
    pub to: Installers,
}

/// One side's objects that the other side does not have. An engine that gets the charts' own objects
/// has none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Installers {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<Installer>,
    /// The charts' sources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<EngineObject>,
}

/// A HelmRelease or a Helm Application.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Installer {
    pub object: EngineObject,
    /// The unit that applies it.
    pub unit: String,
    /// Whether it is the unit's only object of its kind, so that a patch need not know its name.
    pub is_alone: bool,
    /// Where Helm keeps its history, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
}

/// The Secrets in which Helm lists what a release has installed, and would delete.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub namespace: String,
    pub release: String,
}

impl Record {
    /// Returns the labels of those Secrets (helm pkg/storage/driver/secrets.go).
    pub fn selector(&self) -> String {
        format!("owner=helm,name={}", self.release)
    }
}

impl ChartMoves {
    /// Whether no release moves.
    pub fn is_empty(&self) -> bool {
        self.from.releases.is_empty() && self.to.releases.is_empty()
    }

    /// Returns the moves that undo these.
    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone() }
    }
}

impl Installers {
    /// Lists the objects in the order to delete them.
    pub fn objects(&self) -> impl Iterator<Item = &EngineObject> {
        self.releases.iter().map(|release| &release.object).chain(&self.sources)
    }
}

impl EngineObject {
    /// Returns its identity as an object of a unit.
    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.kind.group, self.kind.name, &self.namespace, &self.name)
    }
}
