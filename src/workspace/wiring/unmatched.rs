//! The patches and image overrides that do nothing under any hand-written deployer.

use std::collections::{BTreeMap, HashSet};

use crate::kustomize::{Kustomization, Unmatched};
use crate::model::Unit;
use crate::tree::{RepoPath, Tree};
use crate::yaml::{self, Node};

/// Keeps the entries that match nothing in every unit that reads their file.
pub(super) fn everywhere(
    entries: Vec<(&String, Unmatched)>,
    units: &[Unit],
    tree: &dyn Tree,
) -> Vec<Unmatched> {
    let mut by_place: BTreeMap<_, (Unmatched, HashSet<&String>)> = BTreeMap::new();
    for (unit, entry) in entries {
        let place = (entry.location.file(), entry.location.bytes().start);
        by_place.entry(place).or_insert((entry, HashSet::new())).1.insert(unit);
    }
    let mut everywhere = Vec::new();
    for ((file, _), (entry, failing)) in by_place {
        let file = RepoPath::new(&file).unwrap_or_default();
        let mut readers = units.iter().filter(|unit| unit.inputs.files.contains(&file)).peekable();
        if readers.peek().is_some()
            && readers.all(|unit| failing.contains(&unit.name))
            && !lists_placeholder(tree, &file.parent())
        {
            everywhere.push(entry);
        }
    }
    everywhere
}

/// Whether the folder's kustomization lists a file with no objects. Something else is to fill that in,
/// as `flux bootstrap` does, and the patches are for what it will hold.
fn lists_placeholder(tree: &dyn Tree, folder: &RepoPath) -> bool {
    let Ok(Some(kustomization)) = Kustomization::load(tree, folder) else { return false };
    let mut files =
        kustomization.fields["resources"].texts().filter_map(|entry| folder.join(entry));
    files.any(|file| {
        let documents = tree.source(&file).ok().flatten().and_then(|text| yaml::parse(&text).ok());
        documents.is_some_and(|documents| documents.iter().all(Node::is_null))
    })
}
