//! What the hand-written objects deploy today, which a proposal must neither change nor deploy twice.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::adopt::Group;
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, ObjectId};
use crate::model::{Unit, objects_of};
use crate::tree::RepoPath;
use crate::workspace::{Resolved, Workspace};
use crate::yaml::Node;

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
        let wired = workspace.wire(&environment)?;
        let (path, engine) = (environment.stack.clone(), wired.engine());
        entries.push(Entry { path, engine, units: wired.units });
    }
    Ok(entries)
}

impl Entry {
    /// Whether the folder is the entry, or is built for one of its units.
    pub fn deploys(&self, folder: &RepoPath) -> bool {
        self.path == *folder
            || self.units.iter().any(|unit| {
                unit.inputs.files.iter().any(|file| file.parent() == *folder)
                    || unit.unread().contains(folder)
            })
    }

    /// Whether it builds the stack, or applies a deployer that the stack would take over. Any other
    /// stack may be for another cluster.
    pub fn overlaps(&self, stack: &RepoPath, group: Option<&Group>) -> bool {
        let files = files_of(group);
        self.deploys(stack)
            || self.units.iter().any(|unit| is_written_in(unit, &files) || may_apply(unit, &files))
    }

    /// Whether all that it deploys comes from the deployers in these files, or lies on the way to them.
    pub fn is_replaced_by(&self, files: &[RepoPath]) -> bool {
        let parents: BTreeSet<_> = self.units.iter().filter_map(Unit::parent).collect();
        let mut leaves = self.units.iter().filter(|unit| !parents.contains(unit.name.as_str()));
        leaves.all(|unit| unit.parent().is_none() || is_written_in(unit, files))
    }
}

fn is_written_in(unit: &Unit, files: &[RepoPath]) -> bool {
    unit.deployer_file().is_some_and(|file| files.contains(&file))
}

/// Whether the unit reads one of the files, and its objects are not known.
fn may_apply(unit: &Unit, files: &[RepoPath]) -> bool {
    unit.is_unknown() && files.iter().any(|file| unit.inputs.files.contains(file))
}

/// Fails unless each generated unit deploys just what the hand-written deployer of its name does.
pub fn check_kept(entries: &[Entry], group: &Group, resolved: &Resolved) -> Result<()> {
    for old in &group.found.deployers {
        let (name, file) = (old.name(), [old.file()]);
        let Some(is) = resolved.units.iter().find(|unit| unit.object_name == name) else {
            continue;
        };
        let wired = entries.iter().flat_map(|entry| &entry.units);
        if let Some(parent) = wired.clone().find(|unit| may_apply(unit, &file)) {
            let message = format!("what `{}` makes of `{name}` is not known", parent.name);
            return Err(Diagnostic::error(message).at(parent.location.clone()));
        }
        for was in wired.filter(|unit| unit.object_name == name && is_written_in(unit, &file)) {
            let is_patched = was.deployer.source.edits != old.deployer.source.edits
                || was.deployer.policy != old.deployer.policy;
            let message = if is_patched {
                format!(
                    "`{}` patches `{name}` when it applies it",
                    was.parent().unwrap_or_default()
                )
            } else if !was.is_unknown() && objects_by_id(was) != objects_by_id(is) {
                format!("a generated `{name}` would not deploy the same objects")
            } else {
                continue;
            };
            return Err(Diagnostic::error(message).at(old.location.clone()));
        }
    }
    Ok(())
}

/// Indexes a unit's objects. The namespace `default` is left out, since only one side spells it.
fn objects_by_id(unit: &Unit) -> HashMap<ObjectId, Node> {
    let mut objects = HashMap::new();
    for mut object in unit.objects.iter().cloned() {
        if object.namespace() == "default"
            && let Some(metadata) = object.metadata_mut()
        {
            metadata.remove("namespace");
        }
        objects.insert(object.id(), object.node);
    }
    objects
}

/// Fails if a generated unit has an object that a deployer which stays written by hand applies too.
pub fn check_sole_owner(
    entries: &[Entry],
    group: Option<&Group>,
    resolved: &Resolved,
) -> Result<()> {
    let replaced = files_of(group);
    let ids: HashSet<_> = objects_of(&resolved.units).map(Object::id).collect();
    for entry in entries.iter().filter(|entry| entry.overlaps(&resolved.environment.stack, group)) {
        for owner in entry.units.iter().filter(|unit| !is_written_in(unit, &replaced)) {
            if let Some(id) = owner.objects.iter().map(Object::id).find(|id| ids.contains(id)) {
                let message = format!("{id} is deployed by `{}` already", owner.name);
                return Err(Diagnostic::error(message).at(owner.location.clone()));
            }
        }
    }
    Ok(())
}

/// Lists the files of a group's deployers.
fn files_of(group: Option<&Group>) -> Vec<RepoPath> {
    group.iter().flat_map(|group| &group.found.deployers).map(|old| old.file()).collect()
}
