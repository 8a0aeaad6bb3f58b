//! Says what becomes of the objects of a unit that goes.

use super::Request;
use super::earlier::Earlier;
use crate::config::{Environment, OnRemoval};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::handover::{self, Folder, Homes, Order};
use crate::k8s::ObjectId;
use crate::lock::LockedEnvironment;
use crate::tree::RepoPath;
use crate::workspace::Workspace;

const MOST_LISTED: usize = 20;

pub struct Change<'a> {
    pub before: &'a LockedEnvironment,
    pub after: &'a LockedEnvironment,
    pub homes: &'a Homes,
}

impl Change<'_> {
    /// `old` holds the files of `before`. Fails if an object would be deleted that the stack keeps.
    pub fn notices(
        &self,
        workspace: &Workspace,
        environment: &Environment,
        old: &Folder,
        request: &Request,
    ) -> Result<Vec<Diagnostic>> {
        let earlier = Earlier::new(workspace);
        let objects_at = |path: &RepoPath| {
            Some(earlier.objects(path)?.into_iter().map(|one| one.id).collect::<Vec<_>>())
        };
        let is_forced = request.allow_removal || request.order == Order::Skip;
        let mut notices = Vec::new();
        for unit in self.before.units.keys().filter(|unit| !self.after.units.contains_key(*unit)) {
            let Some((path, fate)) = old.unit(unit) else { continue };
            let objects = objects_at(&path);
            let (kept, lost): (Vec<_>, Vec<_>) =
                objects.iter().flatten().partition(|id| self.homes.get(id).is_some());
            if let (Some(id), OnRemoval::Delete, false) = (kept.first(), fate, is_forced) {
                let name = &environment.name;
                return Err(Diagnostic::error(format!(
                    "`{name}` drops the unit `{unit}`, whose {id} moves to another"
                ))
                .at(environment.location.clone())
                .note("the engine would delete the object along with the unit")
                .fix(format!("move it in safe steps with `stackbridge switch {name} --start`")));
            }
            let is_renamed = match objects {
                Some(_) => lost.is_empty(),
                None => handover::regroupings(self.before, self.after).any(|(old, _)| old == unit),
            };
            if !is_renamed {
                notices.push(notice(&environment.name, unit, fate, &lost));
            }
        }
        Ok(notices)
    }
}

fn notice(environment: &str, unit: &str, fate: OnRemoval, objects: &[&ObjectId]) -> Diagnostic {
    let (severity, fate) = match fate {
        OnRemoval::Delete => (Severity::Warning, "will be deleted"),
        OnRemoval::Orphan => (Severity::Note, "will stay on the cluster, orphaned"),
    };
    let message = format!("`{environment}` drops the unit `{unit}`, and its objects {fate}");
    let mut lines: Vec<_> = objects.iter().take(MOST_LISTED).map(ToString::to_string).collect();
    if objects.len() > MOST_LISTED {
        lines.push(format!("... and {} more", objects.len() - MOST_LISTED));
    }
    let notice = Diagnostic::new(severity, message);
    if lines.is_empty() { notice } else { notice.note(lines.join("\n")) }
}
