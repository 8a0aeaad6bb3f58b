//! What can happen to a live object, and what an engine then does with it.

use super::SyncPolicy;
use crate::k8s::Object;

/// A change as one live object meets it. `next` is the deployer's policy when it acts.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// The deployer's build no longer has the object.
    LeavesDeployer { next: &'a SyncPolicy },
    /// The deployer itself is deleted.
    DeployerRemoved,
    /// The object is synced to `manifest`, which the API server would take as an update.
    Update { next: &'a SyncPolicy, manifest: &'a Object },
    /// The object is synced to `manifest`, which changes an immutable field.
    ImmutableChange { next: &'a SyncPolicy, manifest: &'a Object },
}

/// What becomes of a live object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Updated,
    /// It stays as it is, because of this setting or mark.
    Kept(String),
    Deleted,
    /// It is deleted and created again, empty.
    Recreated,
    /// The API server refuses the update.
    Refused,
    /// It depends on a deployer that we know nothing of.
    Unknown,
}

impl Fate {
    /// Keeps the object for this reason, if there is one, and else deletes it.
    pub fn deleted_unless(reason: Option<impl Into<String>>) -> Self {
        reason.map_or(Self::Deleted, |reason| Self::Kept(reason.into()))
    }

    /// Whether the object may be lost. What is unknown is never taken to be safe.
    pub fn may_delete(&self) -> bool {
        matches!(self, Self::Deleted | Self::Recreated | Self::Unknown)
    }
}
