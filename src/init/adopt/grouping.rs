//! Sorts hand-written objects into environments, and finds each environment's stack.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::Group;
use crate::engine::{CONTROLLERS, HandWritten, HandWrittenSet, ReadContext};
use crate::git::repository_key;
use crate::init::new_stacks;
use crate::init::survey::Survey;
use crate::stack::environment_name;
use crate::tree::{Edits, RepoPath};
use crate::workspace::{ENVIRONMENT_FOLDERS, Workspace};

/// Sorts the objects into groups. An ApplicationSet is one environment. So is all that one parent
/// applies, or else one folder.
pub fn groups(workspace: &Workspace, survey: &Survey, repository: Option<&str>) -> Vec<Group> {
    let (sets, singles): (Vec<_>, Vec<_>) =
        read_all(workspace, survey).into_iter().partition(|(_, found)| found.set_name.is_some());
    let all: Vec<HandWritten> =
        singles.iter().flat_map(|(_, found)| found.deployers.clone()).collect();
    let parents: Vec<_> =
        all.iter().filter(|old| all.iter().any(|child| applies(old, child))).collect();

    let mut by_folder: BTreeMap<(String, RepoPath), Group> = BTreeMap::new();
    for (file, mut found) in singles {
        let Some(old) = found.deployers.pop().filter(|old| is_here(survey, old, repository)) else {
            continue;
        };
        if all.iter().any(|child| applies(&old, child)) {
            continue;
        }
        let above = parents.iter().filter(|parent| applies(parent, &old));
        let parent = above.max_by_key(|parent| parent.path().as_str().len()).map(|&p| p.clone());
        let folder = parent.as_ref().map_or_else(|| home_of(file), |parent| parent.path().clone());
        let key = (found.engine.to_string(), folder.clone());
        by_folder.entry(key).or_insert(Group { found, folder, parent }).found.deployers.push(old);
    }
    let sets = sets
        .into_iter()
        .filter(|(_, found)| found.deployers.iter().any(|old| is_here(survey, old, repository)));
    let sets = sets.map(|(file, found)| Group { found, folder: file.parent(), parent: None });
    sets.chain(by_folder.into_values()).collect()
}

/// Has its controller read each object, and returns it with its file.
fn read_all<'a>(workspace: &Workspace, survey: &'a Survey) -> Vec<(&'a RepoPath, HandWrittenSet)> {
    let objects = &survey.engine_objects;
    let sources = objects.iter().filter(|(_, object)| !object.node["spec"]["url"].is_null());
    let mut sources: Vec<(&RepoPath, Json)> =
        sources.rev().map(|(file, o)| (file, json!(o.node))).collect();
    let mut found = Vec::new();
    for (file, object) in objects {
        // Each cluster's folder has a source of the same name, so the nearest is meant.
        sources.sort_by_cached_key(|(other, _)| {
            let shared = other.segments().zip(file.segments()).take_while(|(a, b)| a == b).count();
            std::cmp::Reverse((shared, *other))
        });
        let nearest_first: Vec<&Json> = sources.iter().map(|(_, source)| source).collect();
        let context =
            ReadContext { sources: &nearest_first, is_tag: &|name| workspace.is_tag(name) };
        let controller = CONTROLLERS.iter().find(|c| c.groups().contains(&object.group()));
        found.extend(
            controller
                .and_then(|c| c.adopt(object, &context, &workspace.config.home()))
                .map(|set| (file, set)),
        );
    }
    found
}

/// Whether the object deploys a folder of this repository, which may go by another URL, as a fork
/// or a mirror does.
fn is_here(survey: &Survey, old: &HandWritten, repository: Option<&str>) -> bool {
    match (&old.deployer.source.origin.repository, repository) {
        (Some(theirs), Some(ours)) if repository_key(theirs) == repository_key(ours) => true,
        _ => !old.path().is_root() && survey.kustomizations.contains_key(old.path()),
    }
}

fn applies(parent: &HandWritten, child: &HandWritten) -> bool {
    parent.name() != child.name()
        && !parent.path().is_root()
        && child.file().is_within(parent.path())
}

/// Gives each stack the group that deploys most of its entries, and leaves the other groups.
pub fn match_stacks(
    survey: &Survey,
    stacks: &[RepoPath],
    groups: &mut Vec<Group>,
) -> Vec<(RepoPath, Option<Group>)> {
    let mut matched: Vec<_> = stacks.iter().map(|stack| (stack.clone(), None)).collect();
    let entries: Vec<_> = stacks.iter().map(|stack| survey.entries(stack)).collect();
    loop {
        let open = matched.iter().zip(&entries).enumerate().filter(|(_, ((_, g), _))| g.is_none());
        let scores = open.flat_map(|(s, ((stack, _), entries))| {
            groups.iter().enumerate().map(move |(g, group)| {
                let shared =
                    group.found.deployers.iter().filter(|old| entries.contains(old.path())).count();
                let is_namesake = group.folder.name() == stack.name();
                (shared, is_namesake, std::cmp::Reverse(s), g)
            })
        });
        let Some((1.., _, std::cmp::Reverse(stack), group)) = scores.max() else { return matched };
        matched[stack].1 = Some(groups.remove(group));
    }
}

/// Writes a stack for each group that has none: one that lists what the group deploys.
pub fn stack_the_rest(
    workspace: &Workspace,
    survey: &Survey,
    groups: Vec<Group>,
    matched: &mut Vec<(RepoPath, Option<Group>)>,
    files: &mut Edits,
) {
    for group in groups {
        let paths = group.found.deployers.iter().map(HandWritten::path);
        let paths: BTreeSet<_> =
            paths.filter(|path| survey.kustomizations.contains_key(path)).collect();
        let name = group.found.set_name.clone().unwrap_or_else(|| environment_name(&group.folder));
        let home = workspace.config.home();
        if let Some(stack) =
            new_stacks::add(survey.tree, &home, &name, paths.iter().copied(), files)
        {
            // What the group deploys whole is a unit now, and no environment of its own.
            matched.retain(|(other, adopted)| adopted.is_some() || !paths.contains(other));
            matched.push((stack, Some(group)));
        }
    }
}

/// Returns `clusters/<name>` if the file is below one, else its own folder.
fn home_of(file: &RepoPath) -> RepoPath {
    let mut folders = file.parent().ancestors();
    folders
        .find(|above| ENVIRONMENT_FOLDERS.contains(&above.parent().name()))
        .unwrap_or(file.parent())
}
