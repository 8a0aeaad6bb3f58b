//! What a step needs of the Helm releases that it moves, judged from the cluster.

use super::live::{ABSENT, Absence, Live};
use crate::engine::{Nudge, Wait, installer_of};
use crate::lock::charts::{ChartMoves, Installer, Record};
use crate::lock::handover::{EngineObject, Handover, Role, Step};

/// The releases of one step.
#[derive(Default)]
pub struct ExpectedReleases {
    moves: ChartMoves,
    is_disarming: bool,
    are_installed: bool,
    /// Whether the old objects have left git.
    pub(super) are_gone: bool,
    /// The new objects that get their own settings for deleting at this step, and not at the last.
    pub armed: Vec<EngineObject>,
}

impl ExpectedReleases {
    /// Works it out for a step.
    pub fn at(handover: &Handover) -> Self {
        Self {
            moves: handover.charts.clone(),
            is_disarming: handover.step == Step::Disarm,
            are_installed: handover.has_new_files(),
            are_gone: !handover.keeps_old_files(),
            armed: Vec::new(),
        }
    }

    /// Whether any release leaves an object of the old controller.
    pub fn has_old_objects(&self) -> bool {
        !self.moves.from.releases.is_empty()
    }

    /// Lists the objects to read from the cluster.
    pub fn objects(&self) -> impl Iterator<Item = &EngineObject> {
        self.moves.from.objects().chain(self.moves.to.releases.iter().map(|it| &it.object))
    }

    /// Lists what must change until the old objects are held, and the new ones have installed.
    pub fn waits(&self, live: &Live, absence: Absence) -> Vec<Wait> {
        let mut waits = Vec::new();
        for Installer { object, .. } in self.moves.from.releases.iter().filter(|_| !self.are_gone) {
            let reason = match live.get(object) {
                Some(found) => installer_of(object.kind).unheld(found),
                None => (absence == Absence::Unexpected).then(|| ABSENT.to_owned()),
            };
            waits.extend(reason.map(|reason| Wait::new(object, reason)));
        }
        for Installer { object, .. } in self.moves.to.releases.iter().filter(|_| self.are_installed)
        {
            waits.extend(match live.get(object) {
                Some(found)
                    if self.armed.contains(object)
                        && installer_of(object.kind).may_delete(found).is_none() =>
                {
                    Some(Wait::new(object, "is not at this step yet"))
                }
                Some(found) => installer_of(object.kind).uninstalled(object, found),
                None => Some(Wait::new(object, ABSENT)),
            });
        }
        waits
    }

    /// Lists the old objects that are still there. Nothing applies them any more, so each that can
    /// delete nothing is deleted.
    pub fn until_gone(&self, live: &Live) -> Vec<Wait> {
        let mut waits = Vec::new();
        for object in self.moves.from.objects().filter(|_| self.are_gone) {
            let Some(found) = live.get(object) else { continue };
            let is_release = object.kind.role != Role::Supports;
            waits.push(match installer_of(object.kind).unheld(found).filter(|_| is_release) {
                Some(reason) => {
                    Wait::new(object, format!("{reason}, so deleting it would delete its release"))
                }
                None => Wait {
                    nudge: Some((object.clone(), Nudge::Delete(found.clone()))),
                    ..Wait::new(object, "has left git, and is being deleted")
                },
            });
        }
        waits
    }

    /// Lists the records that no HelmRelease owns. A later one would upgrade from such a record, and
    /// delete whatever only that lists.
    pub fn stale_records(&self, live: &Live) -> Vec<&Record> {
        let old = self.moves.from.releases.iter().filter(|_| self.are_gone);
        let new = self.moves.to.releases.iter().filter(|_| self.is_disarming);
        let ownerless = old.chain(new).filter(|release| live.get(&release.object).is_none());
        ownerless.filter_map(|release| release.record.as_ref()).collect()
    }
}
