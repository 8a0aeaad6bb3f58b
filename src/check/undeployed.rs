//! An app that sits beside deployed ones, and that nothing in the repository names.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Source};
use crate::kustomize::Kustomization;
use crate::tree::{Item, RepoPath, Tree};

/// The folders that hold parts or variants of apps, which need not all be in use.
const PARTS: &str = "base bases overlays components patches clusters environments envs templates";

/// Reports each such app. It says nothing while a unit fails, or may read any folder.
pub(super) fn apps(subject: &Subject) -> Vec<Finding> {
    if !subject.environment.is_entry() {
        return Vec::new();
    }
    let mut used = BTreeSet::new();
    for unit in subject.units {
        if unit.failure().is_some() || unit.unread().iter().any(RepoPath::is_root) {
            return Vec::new();
        }
        used.extend(unit.inputs.files.iter().chain(unit.unread()).flat_map(RepoPath::ancestors));
    }
    let mut candidates = candidates(subject.tree, &used);
    if !candidates.is_empty() {
        let named: Vec<_> = yaml_files(subject, &RepoPath::root())
            .par_iter()
            .flat_map_iter(|file| named_by(subject.tree, file, &candidates))
            .collect();
        candidates.retain(|folder, _| !named.contains(folder));
    }
    let findings = candidates.into_iter().map(|(folder, file)| {
        Diagnostic::warning(format!("nothing deploys `{folder}`, unlike the folders beside it"))
            .at(Source::new(file.as_str(), "").locate(0..0))
            .fix("list it where its neighbours are listed, or delete it")
    });
    findings.map(Finding::from).collect()
}

/// Finds each unused folder that has a YAML file at the place where two used neighbours have one.
fn candidates(tree: &dyn Tree, used: &BTreeSet<RepoPath>) -> BTreeMap<RepoPath, RepoPath> {
    let mut shapes: BTreeMap<(RepoPath, &str), usize> = BTreeMap::new();
    for file in used.iter().filter(|path| matches!(path.name(), "kustomization.yaml" | "ks.yaml")) {
        *shapes.entry((file.parent().parent(), file.name())).or_default() += 1;
    }
    // The folders beside a `base` are its overlays.
    shapes.retain(|(parent, _), count| {
        *count > 1 && !is_part(parent) && tree.item(&parent.child("base")).is_none()
    });
    let mut found = BTreeMap::new();
    for (parent, name) in shapes.keys() {
        for (folder, item) in tree.children(parent) {
            let file = folder.child(name);
            if item == Item::Folder
                && !used.contains(&folder)
                && !is_part(&folder)
                && tree.item(&file).is_some()
            {
                found.insert(folder, file);
            }
        }
    }
    found
}

fn is_part(folder: &RepoPath) -> bool {
    PARTS.split(' ').any(|name| name == folder.name())
}

fn yaml_files(subject: &Subject, folder: &RepoPath) -> Vec<RepoPath> {
    let mut files = Vec::new();
    for (path, item) in subject.tree.children(folder) {
        match item {
            Item::Folder if !path.name().starts_with('.') && !subject.is_ignored(&path) => {
                files.extend(yaml_files(subject, &path));
            }
            Item::File if path.name().ends_with(".yaml") || path.name().ends_with(".yml") => {
                files.push(path)
            }
            _ => {}
        }
    }
    files
}

/// Lists the candidates that a file outside them names: by their path, by a pattern for their
/// neighbours, or in a kustomization.
fn named_by(
    tree: &dyn Tree,
    file: &RepoPath,
    candidates: &BTreeMap<RepoPath, RepoPath>,
) -> Vec<RepoPath> {
    let Ok(Some(source)) = tree.source(file) else { return Vec::new() };
    let mut listed = Vec::new();
    if Kustomization::FILE_NAMES.contains(&file.name())
        && let Ok(Some(kustomization)) = Kustomization::load(tree, &file.parent())
    {
        let entries =
            ["resources", "components"].iter().flat_map(|key| kustomization.fields[*key].texts());
        listed.extend(entries.filter_map(|entry| file.parent().join(entry)));
    }
    let named = candidates.keys().filter(|folder| !file.is_within(folder)).filter(|folder| {
        source.text.contains(folder.as_str())
            || source.text.contains(&format!("{}/*", folder.parent()))
            || listed.iter().any(|entry| entry.is_within(folder))
    });
    named.cloned().collect()
}
