//! The files that should exist, and the edits that lead there from the files that do.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::stack::generated::{self, Owner};
use crate::tree::{Edits, Files, Item, RepoPath, Tree};

/// The files that should exist, and the folders to clear of any others.
#[derive(Default)]
pub struct Wanted {
    files: Files,
    /// The folders in which an owner's files go unless they are wanted.
    swept: BTreeSet<(RepoPath, Owner)>,
    spared: BTreeSet<RepoPath>,
}

impl Wanted {
    /// Wants these files. Fails if one is already wanted with other content.
    pub fn add_all(&mut self, files: impl IntoIterator<Item = (RepoPath, Vec<u8>)>) -> Result<()> {
        files.into_iter().try_for_each(|(path, content)| self.add(path, content))
    }

    /// Wants this file, unless another is wanted or spared in its place.
    pub fn add_if_absent(&mut self, path: RepoPath, content: Vec<u8>) {
        if !self.is_spared(&path) {
            self.files.entry(path).or_insert(content);
        }
    }

    fn add(&mut self, path: RepoPath, content: Vec<u8>) -> Result<()> {
        match self.files.entry(path) {
            Entry::Vacant(place) => drop(place.insert(content)),
            Entry::Occupied(taken) if *taken.get() == content => {}
            Entry::Occupied(taken) => {
                if let Some(clash) = clash_of_stacks(taken.key(), taken.get(), &content) {
                    return Err(clash);
                }
                let message = format!("two environments want different files at `{}`", taken.key());
                return Err(Diagnostic::error(message)
                    .note("the environments of one stack share its overlays")
                    .fix("group the stack's entries in the same way in each, or give each its own stack"));
            }
        }
        Ok(())
    }

    /// Has the owner's files below `folder` removed, unless they are wanted.
    pub fn sweep(&mut self, folder: &RepoPath, owner: Owner) {
        self.swept.insert((folder.clone(), owner));
    }

    /// Has nothing below `folder` removed.
    pub fn spare(&mut self, folder: RepoPath) {
        self.spared.insert(folder);
    }

    /// Works out the edits. Fails if one would overwrite a file that is not ours.
    pub fn edits(mut self, tree: &dyn Tree) -> Result<Edits> {
        let mut ours = Files::new();
        for (folder, owner) in &self.swept {
            ours.extend(owned_files(tree, folder, owner));
        }
        let stale =
            ours.keys().filter(|path| !self.files.contains_key(path) && !self.is_spared(path));
        let mut edits: Edits = stale.map(|path| (path.clone(), None)).collect();

        self.files
            .retain(|path, new| !ours.get(path).is_some_and(|old| generated::is_same(old, new)));
        let taken = self
            .files
            .iter()
            .filter(|(path, _)| !ours.contains_key(path) && tree.item(path).is_some());
        Diagnostic::fail_on(taken.map(|(path, new)| not_ours(tree, path, new)))?;
        edits.extend(self.files.into_iter().map(|(path, content)| (path, Some(content))));
        Ok(edits)
    }

    fn is_spared(&self, path: &RepoPath) -> bool {
        path.ancestors().any(|above| self.spared.contains(&above))
    }
}

/// Reads the files below `folder` that have the owner's header, or that such a file claims.
fn owned_files(tree: &dyn Tree, folder: &RepoPath, owner: &Owner) -> Files {
    let paths = tree.files_below(folder).into_par_iter();
    let all: Files =
        paths.filter_map(|path| Some((path.clone(), tree.bytes(&path).ok()?))).collect();
    let mut ours = BTreeSet::new();
    for (path, content) in &all {
        if generated::owner(content).as_ref() == Some(owner) {
            ours.insert(path.clone());
            ours.extend(generated::copies(content).map(|name| path.parent().child(name)));
        }
    }
    all.into_iter().filter(|(path, _)| ours.contains(path)).collect()
}

/// Returns the error for one path that holds the overlays of two stacks. That happens when the
/// stacks' paths come to the same name, as `a/stacks/dev` and `b/stacks/dev` do.
fn clash_of_stacks(path: &RepoPath, first: &[u8], second: &[u8]) -> Option<Diagnostic> {
    match (generated::owner(first)?, generated::owner(second)?) {
        (Owner::Stack(first), Owner::Stack(second)) if first != second => Some(
            Diagnostic::error(format!("the stacks `{first}` and `{second}` both have an overlay at `{path}`"))
                .note("the overlays' folder is named after the ASCII letters and digits of the stack's path below `stacks/`")
                .fix(format!("rename the folder of `{second}`, or delete the overlay if nothing deploys `{first}` any more")),
        ),
        _ => None,
    }
}

fn not_ours(tree: &dyn Tree, path: &RepoPath, new: &[u8]) -> Diagnostic {
    let is_file = tree.item(path) == Some(Item::File);
    let content = is_file.then(|| tree.bytes(path).ok()).flatten().unwrap_or_default();
    if let Some(clash) = clash_of_stacks(path, &content, new) {
        return clash;
    }
    let message = match generated::owner(&content) {
        Some(owner) => format!("`{path}` was generated for {owner}"),
        None => format!("`{path}` was not generated by stackbridge"),
    };
    Diagnostic::error(message)
        .at(Source::new(path.as_str(), "").locate(0..0))
        .note("it would be overwritten")
        .fix("move or delete it, or choose another `output`")
}
