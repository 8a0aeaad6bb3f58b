//! What the hand-written objects deploy today, which a proposal must neither change nor deploy twice.

use std::collections::{BTreeSet, HashMap};

use super::adopt::Group;
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::model::Unit;
use crate::tree::RepoPath;
use crate::workspace::{Resolved, Workspace};

/// An entry, and the units that it leads to.
pub struct Entry {
    pub path: RepoPath,
    pub engine: EngineKind,
    units: Vec<Unit>,
}

/// Finds and follows the repository's entries.
pub fn find(workspace: &Workspace) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for environment in workspace.find_entries()? {
        let units = workspace.wire(&environment)?.units;
        let root = units.iter().find(|unit| unit.parent().is_none());
        let engine = root.map(|root| root.deployer.engine).unwrap_or_default();
        entries.push(Entry { path: environment.stack.clone(), engine, units });
    }
    Ok(entries)
}

impl Entry {
    /// Whether the folder is the entry, or is built for one of its units.
    pub fn deploys(&self, folder: &RepoPath) -> bool {
        self.path == *folder
            || self.units.iter().any(|unit| {
                let mut unread = unit.wiring.iter().flat_map(|wiring| &wiring.unread);
                unit.inputs.files.iter().any(|file| file.parent() == *folder)
                    || unread.any(|path| path == folder)
            })
    }

    /// Whether it applies a deployer that is written in one of these files.
    pub fn applies_any(&self, files: &[RepoPath]) -> bool {
        self.units.iter().filter_map(file_of).any(|file| files.contains(&file))
    }

    /// Whether all that it deploys comes from the deployers in these files, or lies on the way to them.
    pub fn is_replaced_by(&self, files: &[RepoPath]) -> bool {
        let parents: BTreeSet<_> = self.units.iter().filter_map(Unit::parent).collect();
        let mut leaves = self.units.iter().filter(|unit| !parents.contains(unit.name.as_str()));
        leaves.all(|unit| {
            unit.parent().is_none() || file_of(unit).is_some_and(|file| files.contains(&file))
        })
    }
}

fn file_of(unit: &Unit) -> Option<RepoPath> {
    RepoPath::new(&unit.location.as_ref()?.file())
}

/// Fails unless each generated unit deploys just what the hand-written deployer of its name does.
pub fn check_kept(entries: &[Entry], group: &Group, resolved: &Resolved) -> Result<()> {
    let wired: Vec<&Unit> = entries.iter().flat_map(|entry| &entry.units).collect();
    for old in &group.found.deployers {
        let is_old =
            |unit: &&&Unit| file_of(unit) == Some(old.file()) && unit.object_name == old.name();
        let new = resolved.units.iter().find(|unit| unit.object_name == old.name());
        for (was, is) in wired.iter().filter(is_old).filter_map(|was| Some((was, new?))) {
            if was.deployer.source.edits != old.deployer.source.edits
                || was.deployer.policy != old.deployer.policy
            {
                let parent = was.parent().unwrap_or_default();
                return Err(Diagnostic::error(format!(
                    "`{parent}` patches `{}` when it applies it",
                    old.name()
                ))
                .at(old.location.clone()));
            }
            if !was.is_unknown() && !have_same_objects(was, is) {
                let message =
                    format!("a generated `{}` would not deploy the same objects", old.name());
                return Err(Diagnostic::error(message).at(old.location.clone()));
            }
        }
    }
    Ok(())
}

/// An engine's default namespace is written out on one side only.
fn have_same_objects(was: &Unit, is: &Unit) -> bool {
    let by_name = |unit: &Unit| -> HashMap<_, _> {
        let objects = unit.objects.iter().cloned().map(|mut object| {
            let is_default = object.namespace() == "default";
            object
                .metadata_mut()
                .filter(|_| is_default)
                .map(|metadata| metadata.remove("namespace"));
            (object.id(), object.node)
        });
        objects.collect()
    };
    by_name(was) == by_name(is)
}

/// Fails if a unit that takes nothing over has an object that an entry deploys already.
pub fn check_sole_owner(
    entries: &[Entry],
    group: Option<&Group>,
    resolved: &Resolved,
) -> Result<()> {
    let taken: Vec<_> = group.iter().flat_map(|group| &group.found.deployers).collect();
    let files: Vec<_> = taken.iter().map(|old| old.file()).collect();
    // A stack that takes nothing over may be for another cluster, unless an entry builds the stack itself.
    let rivals = entries
        .iter()
        .filter(|entry| entry.applies_any(&files) || entry.deploys(&resolved.environment.stack));
    for entry in rivals {
        let staying = entry
            .units
            .iter()
            .filter(|unit| file_of(unit).is_none_or(|file| !files.contains(&file)));
        let owners: HashMap<_, _> =
            staying.flat_map(|unit| unit.objects.iter().map(move |it| (it.id(), unit))).collect();
        let mut ids = resolved.units.iter().flat_map(|unit| &unit.objects).map(Object::id);
        if let Some((id, owner)) = ids.find_map(|id| owners.get_key_value(&id)) {
            return Err(Diagnostic::error(format!("{id} is deployed by `{}` already", owner.name))
                .at(owner.location.clone()));
        }
    }
    Ok(())
}
