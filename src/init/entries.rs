//! What the hand-written objects deploy today, which a proposal must neither change nor deploy twice.

use std::collections::HashSet;

use serde_json::json;

use super::adopt::Group;
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result, Severity, listed};
use crate::engine::{self, HandWritten};
use crate::k8s::{Kinds, Object};
use crate::model::{Unit, objects_of};
use crate::safety::proof;
use crate::tree::RepoPath;
use crate::workspace::{ChartDepth, Resolved, Workspace};
use crate::yaml;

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
pub fn check_kept(
    workspace: &Workspace,
    entries: &[Entry],
    group: &Group,
    resolved: &Resolved,
) -> Result<()> {
    for old in &group.found.deployers {
        let Some(is) = resolved.units.iter().find(|unit| unit.object_name == old.name()) else {
            continue;
        };
        if let Some(error) = difference(workspace, entries, old, (is, &resolved.kinds)) {
            return Err(error.at(old.location.clone()));
        }
    }
    Ok(())
}

/// Says why `generated` would not do what a hand-written deployer does on its cluster today.
fn difference(
    workspace: &Workspace,
    entries: &[Entry],
    old: &HandWritten,
    (generated, kinds): (&Unit, &Kinds),
) -> Option<Diagnostic> {
    let (name, file) = (old.name(), [old.file()]);
    let units = entries.iter().flat_map(|entry| &entry.units);
    if let Some(parent) = units.clone().find(|unit| may_apply(unit, &file)) {
        return Some(Diagnostic::error(format!(
            "what `{}` makes of `{name}` is not known",
            parent.name
        )));
    }
    let from_file = units.filter(|unit| is_written_in(unit, &file));
    let mut edited = entries.iter().flat_map(|entry| {
        entry.units.iter().filter(|it| is_written_in(it, &file) && entry.edits(it))
    });
    if let Some(edited) = edited.next() {
        let (parent, name) = (edited.parent().unwrap_or_default(), &edited.name);
        return Some(Diagnostic::error(format!("`{parent}` edits `{name}` when it applies it")));
    }
    let live = from_file.filter(|unit| unit.object_name == name && !unit.deployer.policy.is_set);
    match Vec::from_iter(live).as_slice() {
        [] => Some(Diagnostic::error(format!("nothing applies `{name}` today"))),
        [was] => unit_difference(workspace, was, generated, kinds),
        _ => Some(Diagnostic::error(format!("`{name}` is applied to more than one cluster"))),
    }
}

/// Holds one deployer to the proof. One that fails deploys nothing that could differ.
fn unit_difference(
    workspace: &Workspace,
    was: &Unit,
    is: &Unit,
    kinds: &Kinds,
) -> Option<Diagnostic> {
    let name = &was.object_name;
    let mut overrides = engine::of(was.deployer.engine).override_files(&was.deployer).into_iter();
    if let Some(file) = overrides.find(|file| workspace.tree().item(file).is_some()) {
        return Some(Diagnostic::error(format!("`{file}` overrides the source of `{name}`")));
    }
    match &was.caveat {
        Some(_) if was.failure().is_some() => None,
        Some(cause) => Some(
            Diagnostic::error(format!("what `{name}` deploys is not known")).note(&cause.message),
        ),
        None => Some(proof::compare(&was.objects, &is.objects, kinds).first()?.diagnostic(name)),
    }
}

/// Finds the one object that a cluster gets from a written deployer, if it has the same `spec`. That
/// has the namespace, and the name, that a kustomization gives it.
pub fn as_applied<'a>(entries: &'a [Entry], written: &Object) -> Option<&'a Object> {
    let mut found = Vec::new();
    for entry in entries {
        let same = entry.units.iter().filter(|unit| unit.location == written.origin);
        let same = same.filter(|unit| unit.deployer.id.kind == written.kind());
        found.extend(same.filter_map(|unit| unit.manifest().filter(|_| !entry.edits(unit))));
    }
    found.pop().filter(|_| found.is_empty())
}

impl Entry {
    /// Whether a deployer reaches the cluster in another form than a generated one could. One that a
    /// set makes has the set's place, and is not compared.
    fn edits(&self, unit: &Unit) -> bool {
        let Some((applied, origin)) = unit.manifest().zip(unit.location.as_ref()) else {
            return false;
        };
        let mut documents = yaml::parse(origin.source()).unwrap_or_default().into_iter();
        let node = documents.find(|node| node.span.bytes().contains(&origin.bytes().start));
        let Some(written) = node.map(|node| Object::new(node, None)) else { return false };
        let is_moved = ![applied.namespace(), ""].contains(&written.namespace());
        // A root takes the place of an entry that no deployer in git applies, and of its kustomization.
        let is_replaced = unit.deployer_file().is_some_and(|file| file.is_within(&self.path))
            && self
                .units
                .iter()
                .any(|it| it.manifest().is_none() && unit.parent() == Some(&it.name));
        written.kind() == applied.kind()
            && (is_moved
                || written.name() != applied.name() && !is_replaced
                || written.node["spec"] != applied.node["spec"]
                || written.node["metadata"]["finalizers"] != applied.node["metadata"]["finalizers"])
    }

    /// Names the deployers that are not written in the `replaced` files, and says how to take them over.
    pub fn staying_note(&self, environment: &str, replaced: &[RepoPath]) -> Option<Diagnostic> {
        let is_set = |name: Option<&str>| {
            self.units.iter().any(|it| it.deployer.policy.is_set && Some(&*it.name) == name)
        };
        let written =
            self.units.iter().filter(|unit| unit.parent().is_some() && !is_set(unit.parent()));
        let names: Vec<_> =
            written.filter(|it| !is_written_in(it, replaced)).map(|it| &it.object_name).collect();
        let message = format!("`{environment}` is wired by hand, with {}", listed(&names));
        let fix = format!(
            "`stackbridge adopt {environment}` takes them over in place, each with its namespace and its `dependsOn`"
        );
        (!names.is_empty()).then(|| Diagnostic::new(Severity::Note, message).fix(fix))
    }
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
