//! Tells a repository's stacks from its apps.

use std::collections::BTreeSet;

use super::survey::Survey;
use crate::diagnostic::{Diagnostic, Result};
use crate::stack::{app_folder, environment_name, valid_name};
use crate::tree::RepoPath;

/// Folders whose children are environments.
pub const ENVIRONMENT_FOLDERS: [&str; 4] = ["stacks", "clusters", "environments", "envs"];
/// Folders in which a kustomization is part of an app, or a test of one.
const APP_FOLDERS: [&str; 9] = [
    "apps",
    "applications",
    "common",
    "contrib",
    "experimental",
    "upstream",
    "base",
    "test",
    "tests",
];
pub const MOST_STACKS: usize = 20;

/// The first of these that finds anything counts: what sits in a folder of environments, what
/// gathers several apps, whatever else nothing lists.
pub fn find(survey: &Survey) -> Result<Vec<RepoPath>> {
    let is_below =
        |folder: &RepoPath, names: &[&str]| folder.segments().any(|s| names.contains(&s));
    let apps_of = |folder: &RepoPath| {
        let listing = survey.kustomizations.get(folder).into_iter();
        let folders = listing.clone().flat_map(|listing| &listing.folders);
        let foreign = folders.filter(|entry| entry.name() != "flux-system");
        let apps: BTreeSet<_> = foreign.map(|e| app_folder(survey.tree, e.as_str())).collect();
        apps.len() + listing.map(|listing| listing.remotes).sum::<usize>()
    };
    let deploys_engine = |folder: &RepoPath| {
        let entries = survey.entries(folder);
        let is_reached = |file: &RepoPath| entries.iter().any(|entry| file.is_within(entry));
        let mut objects = survey.engine_objects.iter();
        objects.any(|(file, object)| crate::engine::deploys(object) && is_reached(file))
    };
    let rules: [&dyn Fn(&RepoPath) -> bool; 3] = [
        &|folder| {
            is_below(folder, &ENVIRONMENT_FOLDERS) && !is_below(&folder.parent(), &APP_FOLDERS)
        },
        &|folder| !is_below(folder, &APP_FOLDERS) && apps_of(folder) > 1,
        &|folder| !is_below(folder, &APP_FOLDERS),
    ];
    let tops = survey.kustomizations.keys().filter(|folder| !survey.listed.contains(folder));
    let tops: Vec<_> =
        tops.filter(|folder| apps_of(folder) > 0 && !deploys_engine(folder)).collect();
    let mut found =
        rules.iter().map(|rule| tops.iter().copied().filter(|f| rule(f)).cloned().collect());
    let stacks: Vec<RepoPath> =
        found.find(|stacks: &Vec<_>| !stacks.is_empty()).unwrap_or_default();
    match stacks.first() {
        Some(first) if stacks.len() > MOST_STACKS => {
            Err(Diagnostic::error(format!("{} folders could be stacks", stacks.len()))
                .fix(format!("name the ones that you deploy, as in `--stack {first}`")))
        }
        _ => Ok(stacks),
    }
}

/// Each stack's folder name, or its whole path where two agree.
pub fn environment_names<'a>(stacks: impl Iterator<Item = &'a RepoPath> + Clone) -> Vec<String> {
    let name = |stack: &RepoPath| {
        let short = environment_name(stack);
        let is_shared =
            stacks.clone().any(|other| other != stack && environment_name(other) == short);
        if is_shared { valid_name(stack.as_str()) } else { short }
    };
    stacks.clone().map(name).collect()
}

/// The folders, beside the stacks, that hold the apps.
pub fn roots<'a>(
    survey: &Survey,
    stacks: impl Iterator<Item = &'a RepoPath>,
) -> BTreeSet<RepoPath> {
    let root = |stack: &RepoPath, entry: &RepoPath| {
        entry.ancestors().take_while(|above| !stack.is_within(above)).last()
    };
    let of_stack = |stack| survey.entries(stack).into_iter().filter_map(move |e| root(stack, &e));
    stacks.flat_map(of_stack).collect()
}
