//! Tells a repository's stacks from its apps.

use std::collections::BTreeSet;

use super::survey::Survey;
use crate::diagnostic::{Diagnostic, Result};
use crate::stack::app_folder;
use crate::tree::RepoPath;
use crate::workspace::ENVIRONMENT_FOLDERS;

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
pub const MAX_STACKS: usize = 20;

/// Finds the stacks. The first of these that finds anything counts: what sits in a folder of
/// environments, what gathers several apps, whatever else nothing lists.
pub fn find(survey: &Survey) -> Result<Vec<RepoPath>> {
    let mut candidates: [Vec<RepoPath>; 3] = Default::default();
    let [in_environments, gathering, others] = &mut candidates;
    for folder in survey.kustomizations.keys().filter(|folder| !survey.listed.contains(folder)) {
        let apps = count_apps(survey, folder);
        if apps == 0 || deploys_engine_objects(survey, folder) {
            continue;
        }
        if is_below(folder, &ENVIRONMENT_FOLDERS) && !is_below(&folder.parent(), &APP_FOLDERS) {
            in_environments.push(folder.clone());
        } else if !is_below(folder, &APP_FOLDERS) {
            if apps > 1 { &mut *gathering } else { &mut *others }.push(folder.clone());
        }
    }
    let stacks = candidates.into_iter().find(|stacks| !stacks.is_empty()).unwrap_or_default();
    match stacks.first() {
        Some(first) if stacks.len() > MAX_STACKS => {
            Err(Diagnostic::error(format!("{} folders could be stacks", stacks.len()))
                .fix(format!("name the ones that you deploy, as in `--stack {first}`")))
        }
        _ => Ok(stacks),
    }
}

fn is_below(folder: &RepoPath, names: &[&str]) -> bool {
    folder.segments().any(|segment| names.contains(&segment))
}

fn count_apps(survey: &Survey, folder: &RepoPath) -> usize {
    let Some(listing) = survey.kustomizations.get(folder) else { return 0 };
    let foreign = listing.folders.iter().filter(|entry| entry.name() != "flux-system");
    let apps: BTreeSet<_> = foreign.map(|entry| app_folder(survey.tree, entry.as_str())).collect();
    apps.len() + listing.remotes
}

fn deploys_engine_objects(survey: &Survey, folder: &RepoPath) -> bool {
    let entries = survey.entries(folder);
    survey.engine_objects.iter().any(|(file, object)| {
        crate::engine::deploys(object) && entries.iter().any(|entry| file.is_within(entry))
    })
}

/// Returns the folders, beside the stacks, that hold the apps.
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
