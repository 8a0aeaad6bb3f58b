//! What the hand-written objects deploy today, which a proposal must neither change nor deploy twice.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::adopt::Group;
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{self, HandWritten};
use crate::k8s::{Object, ObjectId};
use crate::model::{Unit, objects_of};
use crate::tree::RepoPath;
use crate::workspace::{ChartDepth, Resolved, Workspace};
use crate::yaml::{self, Node};

/// An entry, and the units that it leads to.
pub struct Entry {
    pub path: RepoPath,
    pub engine: EngineKind,
    units: Vec<Unit>,
}

/// Finds and follows the entries of this repository, which has that URL besides its remotes'.
pub fn find(workspace: &Workspace, repository: Option<&str>) -> Result<Vec<Entry>> {
    let config = yaml::to_string(&json!({"version": 1, "repository": repository}))?;
    let workspace = workspace
        .with_edits([(workspace.config.path.clone(), Some(config.into_bytes()))].into())?;
    let mut entries = Vec::new();
    for environment in workspace.find_entries()? {
        let wired = workspace.wire(&environment, ChartDepth::Wiring)?;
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

    /// Whether all that it deploys comes from the deployers in these files, but for the engine itself.
    pub fn is_replaced_by(&self, files: &[RepoPath]) -> bool {
        self.units.iter().filter(|unit| !is_written_in(unit, files)).all(|unit| {
            let is_on_the_way = self.units.iter().any(|child| child.parent() == Some(&unit.name));
            is_on_the_way && unit.objects.iter().all(engine::is_own_object)
        })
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
        let Some(is) = resolved.units.iter().find(|unit| unit.object_name == old.name()) else {
            continue;
        };
        if let Some(reason) = difference(entries, old, is) {
            return Err(Diagnostic::error(reason).at(old.location.clone()));
        }
    }
    Ok(())
}

/// Says why `generated` would not do what a hand-written deployer does on its cluster today.
fn difference(entries: &[Entry], old: &HandWritten, generated: &Unit) -> Option<String> {
    let (name, file) = (old.name(), [old.file()]);
    let units = entries.iter().flat_map(|entry| &entry.units);
    if let Some(parent) = units.clone().find(|unit| may_apply(unit, &file)) {
        return Some(format!("what `{}` makes of `{name}` is not known", parent.name));
    }
    let from_file = units.filter(|unit| is_written_in(unit, &file));
    if let Some(edited) = from_file.clone().find(|unit| is_edited(unit)) {
        let (parent, name) = (edited.parent().unwrap_or_default(), &edited.name);
        return Some(format!("`{parent}` edits `{name}` when it applies it"));
    }
    let live = from_file.filter(|unit| unit.object_name == name && !unit.deployer.policy.is_set);
    match Vec::from_iter(live).as_slice() {
        [] => Some(format!("nothing applies `{name}` today")),
        [was] if was.is_unknown() || objects_by_id(was) == objects_by_id(generated) => None,
        [_] => Some(format!("a generated `{name}` would not deploy the same objects")),
        _ => Some(format!("`{name}` is applied to more than one cluster")),
    }
}

/// Whether its deployer reaches the cluster with another name, namespace or spec than its file has.
/// One that a set makes has the set's place, and is not compared.
fn is_edited(unit: &Unit) -> bool {
    let Some((applied, origin)) = unit.manifest().zip(unit.location.as_ref()) else { return false };
    let mut documents = yaml::parse(origin.source()).unwrap_or_default().into_iter();
    let node = documents.find(|node| node.span.bytes().contains(&origin.bytes().start));
    let Some(written) = node.map(|node| Object::new(node, None)) else { return false };
    let is_moved = ![applied.namespace(), ""].contains(&written.namespace());
    written.kind() == applied.kind()
        && (is_moved
            || written.name() != applied.name()
            || written.node["spec"] != applied.node["spec"]
            || written.node["metadata"]["finalizers"] != applied.node["metadata"]["finalizers"])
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
