//! Sorts hand-written objects into environments, and finds each environment's stack.

use std::collections::{BTreeMap, BTreeSet};

use super::{Deployer, Group, argo, flux};
use crate::config::EngineKind;
use crate::git::repository_key;
use crate::init::new_stacks;
use crate::init::stacks::ENVIRONMENT_FOLDERS;
use crate::init::survey::Survey;
use crate::stack::environment_name;
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;

/// An ApplicationSet is one environment. So is all that one parent applies, or else one folder.
pub fn groups(survey: &Survey, repository: Option<&str>) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut singles = Vec::new();
    for (file, object) in &survey.engine_objects {
        if argo::is_set(object) {
            let (engine, set_name) =
                (EngineKind::ArgoApplicationset, Some(object.name().to_owned()));
            let deployers = argo::elements(file, object);
            let spec = &object.node["spec"];
            let lists =
                spec["generators"].items().iter().map(|one| one["list"]["elements"].as_list());
            let listed: Option<usize> = lists.map(|elements| elements.map(<[_]>::len)).sum();
            groups.push(Group {
                is_partial: listed != Some(deployers.len()) || !spec["templatePatch"].is_null(),
                applications_sync: spec["syncPolicy"]["applicationsSync"].text().map(str::to_owned),
                engine,
                folder: file.parent(),
                deployers,
                set_name,
                parent: None,
            });
        } else if argo::is_application(object) {
            singles.extend(argo::application(file, object).map(|d| (EngineKind::ArgoAppOfApps, d)));
        } else if flux::is_kustomization(object) {
            singles
                .extend(flux::kustomization(survey, file, object).map(|d| (EngineKind::Flux, d)));
        }
    }
    // The same repository may go by another URL, as a fork or a mirror does.
    let is_here = |one: &Deployer| match (&one.repository, repository) {
        (Some(theirs), Some(ours)) if repository_key(theirs) == repository_key(ours) => true,
        _ => !one.path.is_root() && survey.kustomizations.contains_key(&one.path),
    };
    let applies = |parent: &Deployer, child: &Deployer| {
        parent.name != child.name && !parent.path.is_root() && child.file.is_within(&parent.path)
    };
    let is_parent = |one: &Deployer| singles.iter().any(|(_, child)| applies(one, child));
    let parents: Vec<&Deployer> =
        singles.iter().map(|(_, one)| one).filter(|one| is_parent(one)).collect();
    let mut by_folder: BTreeMap<(String, RepoPath), Group> = BTreeMap::new();
    for (engine, deployer) in singles.iter().filter(|(_, one)| !is_parent(one) && is_here(one)) {
        let above = parents.iter().filter(|parent| applies(parent, deployer));
        let parent = above.max_by_key(|parent| parent.path.as_str().len()).map(|&p| p.clone());
        let folder = parent.as_ref().map_or_else(|| home_of(&deployer.file), |p| p.path.clone());
        let new = Group {
            engine: *engine,
            folder: folder.clone(),
            deployers: Vec::new(),
            set_name: None,
            is_partial: false,
            applications_sync: None,
            parent,
        };
        by_folder
            .entry((engine.to_string(), folder))
            .or_insert(new)
            .deployers
            .push(deployer.clone());
    }
    groups.retain(|group| group.deployers.iter().any(is_here));
    groups.extend(by_folder.into_values());
    groups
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
                    group.deployers.iter().filter(|one| entries.contains(&one.path)).count();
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
        let paths = group.deployers.iter().map(|deployer| &deployer.path);
        let paths: BTreeSet<_> =
            paths.filter(|path| survey.kustomizations.contains_key(path)).collect();
        let name = group.set_name.clone().unwrap_or_else(|| environment_name(&group.folder));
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

/// `clusters/<name>` if the file is below one, else its own folder.
fn home_of(file: &RepoPath) -> RepoPath {
    let mut folders = file.parent().ancestors();
    folders
        .find(|above| ENVIRONMENT_FOLDERS.contains(&above.parent().name()))
        .unwrap_or(file.parent())
}
