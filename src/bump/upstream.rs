//! Compares a remote base at two versions: where its folder went, and which images it changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::pin::{Kind, Move};
use crate::git::{CommitTree, remote_cache};
use crate::k8s::Object;
use crate::kustomize::{BuildOptions, Kustomization, Renderer};
use crate::registry::Catalog;
use crate::tree::{RepoPath, Tree};

/// Folders whose children are an app's variants, and have the same names in every app.
const VARIANTS: [&str; 5] = ["base", "overlays", "upstream", "installs", "env"];

/// A folder that the new version does not have.
#[derive(Debug)]
pub struct MissingFolder<'a> {
    pub by: &'a Move,
    pub path: RepoPath,
    pub likely: Option<RepoPath>,
}

/// Finds the remote bases whose folder the new version lacks. A repository that cannot be fetched
/// gives nothing here: the build says why.
pub fn missing_folders(moves: &[Move], offline: bool) -> Vec<MissingFolder<'_>> {
    moves.iter().filter_map(|moved| missing(moved, offline)).collect()
}

fn missing(by: &Move, offline: bool) -> Option<MissingFolder<'_>> {
    let (after, path) = fetch(by, &by.to.version, offline)?;
    if !matches!(Kustomization::load(&after, &path), Ok(None)) {
        return None;
    }
    let before =
        fetch(by, &by.pin.version, offline).map(|(tree, _)| folders(&tree)).unwrap_or_default();
    let likely = likeliest(&path, folders(&after).difference(&before)).cloned();
    Some(MissingFolder { by, path, likely })
}

/// Images by `Kind/name/container`. An overlay often changes the namespace.
pub type Images = BTreeMap<String, String>;

/// Collects each container's image.
pub fn images_of(objects: &[Object]) -> Images {
    let all = crate::diff::images(objects).into_iter();
    all.map(|((id, container, _), image)| {
        (format!("{}/{}/{container}", id.kind, id.name), image.to_owned())
    })
    .collect()
}

/// The new image of each container that the remote bases themselves change.
pub fn changed_images(moves: &[Move], offline: bool) -> Images {
    let mut changed = Images::new();
    for by in moves {
        let Some(old) = images_at(by, &by.pin.version, offline) else { continue };
        let mut new = images_at(by, &by.to.version, offline).unwrap_or_default();
        new.retain(|container, image| old.get(container).is_some_and(|old| old != image));
        changed.extend(new);
    }
    changed
}

fn images_at(by: &Move, version: &str, offline: bool) -> Option<Images> {
    let (tree, path) = fetch(by, version, offline)?;
    let options = BuildOptions { offline, ..BuildOptions::default() };
    Some(images_of(&Renderer::new(Arc::new(tree), options).build(&path).ok()?.objects))
}

/// Fetches the repository, and returns it with the base's folder. `None` for any other kind of pin.
fn fetch(by: &Move, version: &str, offline: bool) -> Option<(CommitTree, RepoPath)> {
    let (Kind::Base { path }, Ok(Catalog::Git(url))) = (&by.pin.kind, &by.pin.catalog) else {
        return None;
    };
    Some((remote_cache::fetch(url, Some(version), offline).ok()?, RepoPath::new(path)?))
}

fn folders(tree: &dyn Tree) -> BTreeSet<RepoPath> {
    let files = tree.files_below(&RepoPath::root()).into_iter();
    let kustomizations = files.filter(|file| Kustomization::FILE_NAMES.contains(&file.name()));
    kustomizations.map(|file| file.parent()).collect()
}

/// Picks, of the new folders that still name the app, the one whose path ends most like the old.
fn likeliest<'a>(old: &RepoPath, new: impl Iterator<Item = &'a RepoPath>) -> Option<&'a RepoPath> {
    fn stems(path: &RepoPath) -> impl DoubleEndedIterator<Item = &str> {
        path.segments()
            .map(|name| name.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)))
    }
    let app = stems(old).take_while(|stem| !VARIANTS.contains(stem)).last();
    let candidates = new.filter(|path| app.is_none_or(|app| stems(path).any(|stem| stem == app)));
    candidates.max_by_key(|path| {
        let shared_end = stems(old).rev().zip(stems(path).rev()).take_while(|(a, b)| a == b);
        let distance = strsim::levenshtein(old.as_str(), path.as_str());
        (shared_end.count(), std::cmp::Reverse(distance))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(old: &str, new: &str) -> Option<String> {
        let new: Vec<_> = new.split(' ').map(|path| RepoPath::new(path).unwrap()).collect();
        likeliest(&RepoPath::new(old).unwrap(), new.iter()).map(RepoPath::to_string)
    }

    #[test]
    fn follows_the_app_and_keeps_its_variant() {
        let new = "services/db/overlays/tls services/web/base services/web/overlays/tls";
        assert_eq!(guess("apps/web/overlays/tls", new).unwrap(), "services/web/overlays/tls");
        assert_eq!(guess("mesh-1-16/base", "mesh-1-22/base a/base").unwrap(), "mesh-1-22/base");
    }

    #[test]
    fn another_apps_variant_is_no_suggestion() {
        assert_eq!(guess("apps/web/overlays/tls", "apps/db/overlays/tls"), None);
    }
}
