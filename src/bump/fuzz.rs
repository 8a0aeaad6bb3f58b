//! The fuzz targets for finding, comparing and rewriting versions.

use super::find::{Context, find};
use super::pin::{Move, Target};
use super::version::{Family, Version, commit_in};
use crate::tree::{EditedTree, Edits, RepoPath};

/// Moves every pin of a file. The edit may be refused, but one that is made must hold the version.
pub fn pins(text: &str) {
    for name in ["kustomization.yaml", "Chart.yaml", "app.yaml"] {
        let path = RepoPath::root().child(name);
        let tree = EditedTree::alone(Edits::from([(path.clone(), Some(text.into()))]));
        let pins = find(&tree, &[path], &Context::default()).pins.into_iter();
        let free = pins.filter(|pin| pin.catalog.is_ok() && !pin.slots.is_empty());
        let moves: Vec<_> = free.map(|pin| Move { pin, to: Target::of("987.6") }).collect();
        for edited in super::edit::edits(&moves).into_iter().flatten().filter_map(|(_, new)| new) {
            assert!(String::from_utf8_lossy(&edited).contains("987.6"));
        }
    }
}

/// The first three lines are versions, which must have one order whichever way they are compared.
pub fn versions(text: &str) {
    for line in text.lines() {
        let _ = (Family::of(line), commit_in(line));
    }
    let versions: Vec<_> = text.lines().take(3).filter_map(Version::parse).collect();
    for a in &versions {
        for b in &versions {
            let _ = (a.is_major_step_from(b), a.is_in(&semver::VersionReq::STAR));
            assert_eq!(a.compare(b), b.compare(a).reverse());
            for c in versions.iter().filter(|c| a.compare(b).is_le() && b.compare(c).is_le()) {
                assert!(a.compare(c).is_le());
            }
        }
    }
}
