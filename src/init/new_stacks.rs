//! Stacks for a repository that has none.

use std::collections::BTreeSet;

use serde_json::json;

use crate::stack::{Scan, valid_name};
use crate::tree::{Edits, RepoPath, Tree};

/// Adds `stacks/<name>` to `files`, unless that folder is taken or there is nothing to list.
pub fn add<'a>(
    tree: &dyn Tree,
    home: &RepoPath,
    name: &str,
    entries: impl IntoIterator<Item = &'a RepoPath>,
    files: &mut Edits,
) -> Option<RepoPath> {
    let stack = home.child("stacks").child(&valid_name(name));
    let file = stack.child("kustomization.yaml");
    let resources: Vec<_> = entries.into_iter().map(|path| path.relative_to(&stack)).collect();
    if resources.is_empty() || tree.item(&stack).is_some() || files.contains_key(&file) {
        return None;
    }
    let text = crate::yaml::to_string(&json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": resources,
    }));
    files.insert(file, Some(text.ok()?.into_bytes()));
    Some(stack)
}

/// Where each app has an overlay per cluster: a stack per overlay name. An app with no overlay is
/// in each.
pub fn from_overlays(tree: &dyn Tree, home: &RepoPath, files: &mut Edits) -> Vec<RepoPath> {
    let apps = Scan::of(tree, home).apps;
    let is_overlay = |variant: &&RepoPath| variant.parent().name() == "overlays";
    let overlays = apps.iter().flat_map(|app| &app.variants).filter(is_overlay);
    let mut names: BTreeSet<&str> = overlays.map(RepoPath::name).collect();
    if names.is_empty() {
        names.insert("dev");
    }
    if names.len() > super::stacks::MAX_STACKS {
        return Vec::new();
    }
    let stack = |name: &str| {
        let entries = apps.iter().filter_map(|app| match app.variants.as_slice() {
            [base] if base.name() == "base" => Some(base),
            variants => variants.iter().filter(is_overlay).find(|overlay| overlay.name() == name),
        });
        add(tree, home, name, entries, files)
    };
    names.into_iter().filter_map(stack).collect()
}
