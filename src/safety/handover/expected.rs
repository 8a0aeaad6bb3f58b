//! What the cluster looks like once a step is live.

use super::live::{Absence, Live};
use super::releases::ExpectedReleases;
use crate::engine::{self, Wait};
use crate::lock::LockedEnvironment;
use crate::lock::handover::{EngineObject, Handover, Role, Step};
use crate::model::OwnerIndex;

/// The engines' objects that a step has disarmed, created and deleted.
#[derive(Default)]
pub struct Expected {
    disarmed: Vec<EngineObject>,
    absence: Absence,
    old_root: Option<EngineObject>,
    /// Whether the old root still has files to sync.
    keeps_old_files: bool,
    adopted: Vec<EngineObject>,
    owners: OwnerIndex,
    gone: Vec<EngineObject>,
    /// No controller reports on a plain apply, so the workloads themselves have to show it.
    pub needs_workloads: bool,
    pub releases: ExpectedReleases,
}

impl Expected {
    /// Works it out for a step. `new` are the engine's objects for `entry`, the root first.
    pub fn at(
        handover: &Handover,
        entry: &LockedEnvironment,
        new: &[EngineObject],
        owners: OwnerIndex,
    ) -> Self {
        let absence = if handover.is_abort { Absence::Allowed } else { Absence::Unexpected };
        let keeps_old_files = handover.keeps_old_files();
        let old_root = handover.from.root().and(handover.objects.first()).cloned();
        let mut expected = Self { absence, old_root, keeps_old_files, owners, ..Self::default() };
        expected.releases = ExpectedReleases::at(handover);
        // A deployer that held a release is only now suspended.
        if handover.step == Step::Disarm || keeps_old_files && !handover.charts.is_empty() {
            expected.disarmed = below_root(&handover.objects, handover.from.root());
        }
        if handover.has_new_files() {
            expected.adopted = below_root(new, entry.root());
            expected.needs_workloads = handover.step == Step::Adopt
                && !entry.engine.reads_git()
                && engine::has_known_manager(entry.engine);
        }
        if !keeps_old_files {
            expected.gone.clone_from(&handover.objects);
            expected.gone.retain(|old| !(handover.has_new_files() && new.contains(old)));
        }
        expected
    }

    /// Lists the objects to read from the cluster.
    pub fn objects(&self) -> impl Iterator<Item = &EngineObject> {
        let own = self.disarmed.iter().chain(&self.adopted).chain(&self.gone).chain(&self.old_root);
        own.chain(self.releases.objects())
    }

    /// Lists what is not yet so.
    pub fn waits(&self, live: &Live) -> Vec<Wait> {
        let mut waits = live.until_disarmed(&self.disarmed, self.absence);
        if !self.adopted.is_empty() {
            waits.extend(live.until_adopted(&self.adopted, &self.owners));
        }
        waits.extend(self.releases.waits(live, self.absence));
        let root = self.old_root.as_ref();
        let (deployers, supports) = self.gone_in_turns();
        waits.extend(live.until_gone(deployers, &self.adopted, root));
        if waits.is_empty() && self.keeps_old_files {
            waits.extend(root.and_then(|root| live.until_idle(root)));
        }
        if waits.is_empty() {
            waits = self.releases.until_gone(live);
        }
        if waits.is_empty() {
            waits = live.until_gone(supports, &self.adopted, None);
        }
        waits
    }

    /// Splits the old objects into those that go before the releases' objects, and those that go after: a
    /// project stays for as long as any Application names it.
    pub(super) fn gone_in_turns(&self) -> (&[EngineObject], &[EngineObject]) {
        let last_deployer = self.gone.iter().rposition(|it| it.kind.role != Role::Supports);
        let at = last_deployer.filter(|_| self.releases.has_old_objects()).map(|at| at + 1);
        self.gone.split_at(at.unwrap_or(self.gone.len()))
    }
}

/// Returns the objects that deploy units, or generate those that do.
fn below_root(objects: &[EngineObject], root: Option<&str>) -> Vec<EngineObject> {
    let deployers = objects.iter().filter(|object| match object.kind.role {
        Role::Deploys => Some(object.name.as_str()) != root,
        Role::Generates(_) => true,
        Role::Supports => false,
    });
    deployers.cloned().collect()
}
