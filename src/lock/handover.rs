//! The lock's record of a handover, and the order of its steps.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::LockedEnvironment;
use super::charts::{CHART_KINDS, ChartMoves};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Handover {
    /// The step that the generated files are at.
    pub step: Step,
    pub route: Route,
    /// The handover undoes an earlier one, whose objects may never have reached the cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_abort: bool,
    /// The environment as it was.
    pub from: Box<LockedEnvironment>,
    /// The engine's objects as they were, the root first. Their files go before they do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<EngineObject>,
    #[serde(default, skip_serializing_if = "ChartMoves::is_empty")]
    pub charts: ChartMoves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// The old objects stop syncing, and deleting them no longer deletes anything else.
    Disarm,
    /// The new objects sync, with pruning off.
    Adopt,
    /// The old objects go.
    Remove,
    /// The new objects prune. The lock keeps no record of this step.
    Arm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    /// Two engines with a folder each.
    SideBySide,
    /// The root stays, and swaps the old objects for the new in one sync.
    InPlace,
    /// The old and the new objects would share names or files, so the old ones go first.
    RemoveFirst,
    /// No controller holds the objects yet.
    FromPlain,
}

impl Route {
    pub fn between(from: &LockedEnvironment, to: &LockedEnvironment) -> Self {
        let share_files = from.output.is_within(&to.output) || to.output.is_within(&from.output);
        if !from.engine.reads_git() {
            Self::FromPlain
        } else if from.has_root_of(to) {
            Self::InPlace
        } else if from.engine.family() == to.engine.family() || share_files {
            Self::RemoveFirst
        } else {
            Self::SideBySide
        }
    }

    pub fn steps(self) -> &'static [Step] {
        use Step::{Adopt, Arm, Disarm, Remove};
        match self {
            Self::SideBySide => &[Disarm, Adopt, Remove, Arm],
            Self::InPlace => &[Disarm, Adopt, Arm],
            Self::RemoveFirst => &[Disarm, Remove, Adopt, Arm],
            Self::FromPlain => &[Adopt, Arm],
        }
    }

    pub fn after(self, step: Step) -> Step {
        self.steps().iter().copied().skip_while(|each| *each != step).nth(1).unwrap_or(Step::Arm)
    }
}

impl Handover {
    /// Counted from 1.
    pub fn position(&self) -> usize {
        self.route.steps().iter().take_while(|step| **step != self.step).count() + 1
    }

    fn has_reached(&self, step: Step) -> bool {
        self.route.steps().iter().take(self.position()).any(|each| *each == step)
    }

    /// Whether the old objects' files are in the repository.
    pub fn keeps_old_files(&self) -> bool {
        self.step == Step::Disarm || (self.route == Route::SideBySide && self.step == Step::Adopt)
    }

    /// Whether the new objects' files are.
    pub fn has_new_files(&self) -> bool {
        self.has_reached(Step::Adopt)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Disarm => "disarm",
            Self::Adopt => "adopt",
            Self::Remove => "remove",
            Self::Arm => "arm",
        })
    }
}

/// One of the objects that we generate for Flux or Argo CD. In the lock: `Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct EngineObject {
    pub kind: &'static EngineObjectKind,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct EngineObjectKind {
    pub name: &'static str,
    pub group: &'static str,
    pub role: Role,
}

/// What an engine's object is for.
#[derive(Debug, PartialEq, Eq)]
pub enum Role {
    /// It applies workloads.
    Deploys,
    /// It makes objects of this kind, and owns them.
    Generates(&'static EngineObjectKind),
    /// The others need it, as they do a source or a project.
    Supports,
}

pub const KUSTOMIZATION: &EngineObjectKind = &EngineObjectKind {
    name: "Kustomization",
    group: "kustomize.toolkit.fluxcd.io",
    role: Role::Deploys,
};
pub const APPLICATION: &EngineObjectKind =
    &EngineObjectKind { name: "Application", group: "argoproj.io", role: Role::Deploys };
pub const APPLICATION_SET: &EngineObjectKind = &EngineObjectKind {
    name: "ApplicationSet",
    group: "argoproj.io",
    role: Role::Generates(APPLICATION),
};

/// In the order to delete them: Argo CD cannot finish with an Application whose project is gone.
pub const KINDS: [&EngineObjectKind; 5] = [
    KUSTOMIZATION,
    APPLICATION_SET,
    APPLICATION,
    &EngineObjectKind {
        name: "GitRepository",
        group: "source.toolkit.fluxcd.io",
        role: Role::Supports,
    },
    &EngineObjectKind { name: "AppProject", group: "argoproj.io", role: Role::Supports },
];

fn all_kinds() -> impl Iterator<Item = &'static EngineObjectKind> {
    KINDS.into_iter().chain(CHART_KINDS)
}

impl EngineObject {
    /// `None` for a manifest of any other kind.
    pub fn of(manifest: &serde_json::Value) -> Option<Self> {
        let (group, _) = manifest["apiVersion"].as_str()?.split_once('/')?;
        let kind = all_kinds().find(|kind| manifest["kind"] == kind.name && group == kind.group)?;
        let text = |key: &str| manifest["metadata"][key].as_str().map(str::to_owned);
        Some(Self { kind, namespace: text("namespace")?, name: text("name")? })
    }
}

impl fmt::Display for EngineObject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind.name, self.namespace, self.name)
    }
}

impl From<EngineObject> for String {
    fn from(object: EngineObject) -> Self {
        object.to_string()
    }
}

impl TryFrom<String> for EngineObject {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<_> = text.split('/').collect();
        if let [kind, namespace, name] = parts[..]
            && let Some(kind) = all_kinds().find(|known| known.name == kind)
        {
            return Ok(Self { kind, namespace: namespace.to_owned(), name: name.to_owned() });
        }
        Err(format!("`{text}` is not a Flux or Argo CD object's `Kind/namespace/name`"))
    }
}
