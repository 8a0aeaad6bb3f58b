//! The ways in which a change can harm a live object, in words, each with the safe way to make it.

use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Location};
use crate::engine;
use crate::k8s::{Grade, ObjectId};
use crate::model::DeployerId;

/// Harm to one object.
#[derive(Clone, Debug)]
pub struct Hazard {
    pub cause: Cause,
    pub grade: Grade,
    pub object: ObjectId,
    /// The unit that has the object after the change, or else the one that had it.
    pub unit: String,
    /// The unit that had it.
    pub from: String,
    /// The engine that applied it.
    pub engine: EngineKind,
    /// What keeps it, if its deployer is written by hand and so has no settings of ours.
    pub keep_advice: Option<String>,
    /// Whether Helm has installed it.
    pub is_in_release: bool,
    pub location: Option<Location>,
}

/// Why an object is harmed. A loss is not certain where we do not know the deployer.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// It leaves the stack, and its unit prunes it.
    Pruned {
        is_certain: bool,
    },
    /// It leaves the stack with its unit, whose removal deletes it.
    UnitRemoved {
        is_certain: bool,
    },
    /// Kubernetes deletes it along with this Namespace or CRD.
    Cascade(ObjectId),
    /// Its cluster leaves the fleet.
    ClusterDropped(String),
    /// The old deployer may build the new files, which lack it, before the new deployer arrives.
    Race,
    /// Its old unit may delete it before its new unit has taken it.
    Moved {
        is_unit_removed: bool,
    },
    /// Its deployer gets another identity, and this old one deletes it on the way out.
    Replaced(DeployerId),
    /// It stays behind on the old cluster. `None` is the engine's own.
    NewDestination {
        from: Option<String>,
        to: Option<String>,
    },
    /// The engine deletes and creates it, for this reason.
    Recreated(String),
    /// This part of a HelmRelease's identity changes.
    Reinstalled(&'static str),
    /// A StatefulSet deletes its last claims.
    ScaledDown,
    /// The API server refuses the update, for this reason.
    Refused(String),
    CrdVersionDropped(String),
}

impl Cause {
    /// Whether something is lost, and not just left as it was.
    pub fn is_loss(&self) -> bool {
        !matches!(self, Self::Refused(_) | Self::CrdVersionDropped(_))
    }

    /// Whether the object is deleted because it has left the stack.
    pub fn is_removal(&self) -> bool {
        matches!(self, Self::Pruned { .. } | Self::UnitRemoved { .. })
    }

    /// Whether the same happens to all of a unit's objects.
    pub(super) fn is_unit_wide(&self) -> bool {
        matches!(self, Self::Replaced(_) | Self::NewDestination { .. } | Self::ClusterDropped(_))
    }

    /// Whether a deployer is deleted with objects that the stack still has.
    pub fn needs_handover(&self) -> bool {
        matches!(self, Self::Replaced(_) | Self::Moved { is_unit_removed: true })
    }

    /// Returns its rank in a report, and its id there. The ids are a promise to users' scripts.
    pub fn id(&self) -> (u8, &'static str) {
        match self {
            Self::Pruned { .. } | Self::UnitRemoved { .. } | Self::ClusterDropped(_) => {
                (0, "pruned")
            }
            Self::Race | Self::ScaledDown | Self::Cascade(_) => (0, "pruned"),
            Self::Recreated(_) | Self::Reinstalled(_) | Self::Replaced(_) => (1, "recreated"),
            Self::NewDestination { .. } => (2, "new-destination"),
            Self::Refused(_) => (3, "immutable-field"),
            Self::CrdVersionDropped(_) => (4, "crd-version-dropped"),
            Self::Moved { .. } => (5, "moved"),
        }
    }
}

impl Hazard {
    /// Whether data may be lost.
    pub fn loses_data(&self) -> bool {
        self.cause.is_loss() && self.grade.is_data()
    }

    /// Whether a reviewer must see it. Taking a workload out of the stack, or having it recreated
    /// by force, is what its author asked for; any other harm is not.
    pub fn is_danger(&self) -> bool {
        let is_asked_for = self.cause.is_removal() || matches!(self.cause, Cause::Recreated(_));
        self.loses_data() || !is_asked_for
    }

    /// Puts it into words, as a warning.
    pub fn diagnostic(&self, environment: &str) -> Diagnostic {
        let mut fix = self.safe_way(environment);
        if self.loses_data() {
            fix += &format!("; if it may be lost, add `{}` to `acceptLoss`", self.object);
        }
        Diagnostic::warning(self.message()).at(self.location.clone()).fix(fix)
    }

    fn message(&self) -> String {
        let Self { object, unit, from, .. } = self;
        let loss = self.loss();
        let what = match &self.cause {
            Cause::Pruned { is_certain } | Cause::UnitRemoved { is_certain } => {
                format!("{} be deleted{loss}", if *is_certain { "would" } else { "may" })
            }
            Cause::Cascade(holder) => format!("would be deleted along with `{holder}`"),
            Cause::ClusterDropped(selector) if selector.contains('=') => {
                format!("may be deleted from a cluster that matches `{selector}`{loss}")
            }
            Cause::ClusterDropped(cluster) => format!("would be deleted from `{cluster}`{loss}"),
            Cause::Race => {
                format!("may be deleted{loss}: `{from}` can build this commit with its old spec")
            }
            Cause::Moved { .. } => {
                format!("moves from `{from}` to `{unit}`, and may be deleted on the way")
            }
            Cause::Replaced(old) if self.is_in_release => {
                format!("would be deleted when {old} is uninstalled and installed anew{loss}")
            }
            Cause::Replaced(old) => format!("would be deleted along with {old}, which is replaced"),
            Cause::NewDestination { from, to } => {
                let [from, to] = [from, to].map(|cluster| match cluster {
                    Some(name) => format!("`{name}`"),
                    None => "the engine's own cluster".to_owned(),
                });
                format!("would be left behind on {from}, and created anew on {to}")
            }
            Cause::Recreated(reason) => {
                format!("{reason}, so it would be deleted and created again")
            }
            Cause::Reinstalled(what) => {
                format!(
                    "changes its {what}, so its release would be uninstalled and installed anew"
                )
            }
            Cause::ScaledDown => "is scaled down, which deletes its last claims".to_owned(),
            Cause::Refused(reason) => format!("{reason}, which the API server refuses"),
            Cause::CrdVersionDropped(versions) => format!("drops version {versions}"),
        };
        format!("`{object}` {what}")
    }

    /// Says what goes with the object, to follow "deleted".
    fn loss(&self) -> &'static str {
        match (self.grade, self.object.group.as_str(), self.object.kind.as_str()) {
            (Grade::Harmless | Grade::Disruptive, ..) => "",
            (_, "", "Namespace") => ", with everything in it",
            (_, "apps", "StatefulSet") => ", and its pods with it",
            (_, _, "CustomResourceDefinition") => ", with every object of its kind",
            (_, _, "HelmRelease") => ", and its release uninstalled",
            (Grade::TakesData, ..) => ", with what it has deployed",
            (Grade::HoldsData, ..) => ", and its data may go with it",
        }
    }

    /// Gives the commits that make the change without the harm.
    fn safe_way(&self, environment: &str) -> String {
        let first = |setting: &str| {
            format!(
                "merge `{setting}` for `{}` first, see it live, then make this change",
                self.from
            )
        };
        let switch = format!("stackbridge switch {environment}");
        let is_deleted = self.cause.is_removal()
            || matches!(self.cause, Cause::Moved { .. } | Cause::Replaced(_) | Cause::Race);
        if let Some(advice) = self.keep_advice.as_ref().filter(|_| is_deleted) {
            return format!("first merge {advice}, see that live, then make this change");
        }
        match &self.cause {
            cause if cause.is_removal() && !engine::of(self.engine).facts().has_keep_marks => {
                "put it back, or save what it holds before you merge".to_owned()
            }
            Cause::Pruned { .. } => format!("put it back, or {}", first("prune: false")),
            Cause::UnitRemoved { .. } | Cause::ClusterDropped(_) => {
                format!("put it back, or {}", first("onRemoval: orphan"))
            }
            Cause::Cascade(holder) => format!("keep `{holder}` until its data has been moved"),
            Cause::Race => format!(
                "leave the folder that `{}` builds now as it is until the new spec is live, or {}",
                self.from,
                first("prune: false")
            ),
            Cause::Moved { .. } => format!(
                "merge `{switch} --start` first, then make this move together with `{switch} --continue`"
            ),
            Cause::Replaced(_) => format!(
                "merge each step of the handover by itself, and see it live before `{switch} --continue`"
            ),
            Cause::NewDestination { .. } => {
                "add an environment for the new cluster, move the data, then remove this one".into()
            }
            Cause::Recreated(_) if self.is_in_release => {
                "stay with the chart and values that it had, or save what it holds first".to_owned()
            }
            Cause::Recreated(_) => "keep the old value, or merge the removal of `force` or \
                 `Force=true` first and see it live"
                .to_owned(),
            Cause::Reinstalled(what) => format!(
                "keep its {what}, or first have the chart mark its claims and CRDs \
                 `helm.sh/resource-policy: keep`, and see that live"
            ),
            Cause::ScaledDown => "merge `whenScaled: Retain` first, and see it live".to_owned(),
            Cause::Refused(_) => {
                "keep the old value, or have the object deleted and created again".to_owned()
            }
            Cause::CrdVersionDropped(_) => "move its users and stored objects to another version \
                 first: the API server refuses to lose one that `status.storedVersions` lists"
                .to_owned(),
        }
    }
}
