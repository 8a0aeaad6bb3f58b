//! Guesses where a remote base went when its folder is gone at the new version.

use std::collections::BTreeSet;

use super::pin::{Kind, Move};
use crate::git::remote_cache;
use crate::kustomize::Kustomization;
use crate::registry::Catalog;
use crate::tree::{RepoPath, Tree};

/// What follows one of these is a variant of an app, and has the same name in every app.
const VARIANTS: [&str; 5] = ["base", "overlays", "upstream", "installs", "env"];

/// A folder that the new version does not have.
#[derive(Debug)]
pub struct Lost<'a> {
    pub by: &'a Move,
    pub path: RepoPath,
    pub likely: Option<RepoPath>,
}

/// A repository that cannot be fetched gives nothing here: the build says why.
pub fn lost_folders(moves: &[Move], offline: bool) -> Vec<Lost<'_>> {
    moves.iter().filter_map(|it| lost(it, offline)).collect()
}

fn lost(by: &Move, offline: bool) -> Option<Lost<'_>> {
    let (Kind::Base { path }, Ok(Catalog::Git(url))) = (&by.pin.kind, &by.pin.catalog) else {
        return None;
    };
    let fetch = |version: &str| remote_cache::fetch(url, Some(version), offline).ok();
    let (path, after) = (RepoPath::new(path)?, fetch(&by.to.version)?);
    if !matches!(Kustomization::load(&after, &path), Ok(None)) {
        return None;
    }
    let before = fetch(&by.pin.version).map(|tree| folders(&tree)).unwrap_or_default();
    let likely = likeliest(&path, folders(&after).difference(&before)).cloned();
    Some(Lost { by, path, likely })
}

fn folders(tree: &dyn Tree) -> BTreeSet<RepoPath> {
    let files = tree.files_below(&RepoPath::root()).into_iter();
    let kustomizations = files.filter(|file| Kustomization::FILE_NAMES.contains(&file.name()));
    kustomizations.map(|file| file.parent()).collect()
}

/// Of the new folders that still name the app, the one whose path ends most like the old.
fn likeliest<'a>(old: &RepoPath, new: impl Iterator<Item = &'a RepoPath>) -> Option<&'a RepoPath> {
    fn stems(path: &RepoPath) -> impl DoubleEndedIterator<Item = &str> {
        path.segments()
            .map(|it| it.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)))
    }
    let app = stems(old).take_while(|stem| !VARIANTS.contains(stem)).last();
    let score = |path: &RepoPath| {
        let shared_end = stems(old).rev().zip(stems(path).rev()).take_while(|(a, b)| a == b);
        let distance = strsim::levenshtein(old.as_str(), path.as_str());
        (shared_end.count(), std::cmp::Reverse(distance))
    };
    let candidates = new.filter(|path| app.is_none_or(|app| stems(path).any(|stem| stem == app)));
    candidates.max_by_key(|path| score(path))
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
