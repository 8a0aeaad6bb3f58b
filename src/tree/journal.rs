//! The record of a write that is under way, from which the next run undoes one that was killed.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{DiskTree, Item, RepoPath, Tree};
use crate::diagnostic::{Diagnostic, Result};

const PREFIX: &str = ".stackbridge-";
const FILE_NAME: &str = ".stackbridge-journal";

/// The files that one process changes, in the order that numbers their temporary files.
#[derive(Default, Deserialize, Serialize)]
struct Journal {
    process: u32,
    files: Vec<FileChange>,
}

/// The digests of a file before and after. `None` stands for no file.
#[derive(Deserialize, Serialize)]
struct FileChange {
    path: RepoPath,
    old: Option<String>,
    new: Option<String>,
}

/// Returns the place beside `file` for its `old` or `new` content while a process changes it.
pub fn temporary_file(file: &Path, process: u32, number: usize, side: &str) -> PathBuf {
    file.with_file_name(format!("{PREFIX}{process}-{number}.{side}"))
}

/// Records the edits that this process is about to make.
pub fn begin(root: &Path, edits: &[(&RepoPath, Option<&[u8]>)]) -> Result<()> {
    let tree = DiskTree::new(root);
    let mut journal = Journal { process: std::process::id(), files: Vec::new() };
    for &(path, content) in edits {
        let (old, new) = (digest_of_file(&tree, path), content.map(digest));
        journal.files.push(FileChange { path: path.clone(), old, new });
    }
    let file = fs::File::create_new(root.join(FILE_NAME));
    match file.and_then(|mut file| file.write_all(&serde_json::to_vec(&journal)?)) {
        Err(error) if !is_read_only(&error) => {
            Err(super::write::unwritable(&RepoPath::root().child(FILE_NAME), error))
        }
        // The output folder may be writable where the root is not.
        _ => Ok(()),
    }
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

/// Removes the record.
pub fn end(root: &Path) {
    let _ = fs::remove_file(root.join(FILE_NAME));
}

/// Puts back the files of a run that was killed halfway, and removes its temporary files.
pub fn recover(root: &Path) -> Result<()> {
    let tree = DiskTree::new(root);
    let record = read_file(&tree, &RepoPath::root().child(FILE_NAME)).unwrap_or_default();
    // A run that was killed while it wrote the record has changed nothing.
    let mut journal: Journal = serde_json::from_slice(&record).unwrap_or_default();
    if !journal.files.iter().all(|change| is_writable_place(&tree, &change.path)) {
        journal.files.clear();
    }
    undo(root, &tree, &journal)?;
    let folders: BTreeSet<_> = journal.files.iter().map(|change| change.path.parent()).collect();
    for folder in folders.iter().chain([&RepoPath::root()]) {
        for (path, _) in tree.children(folder).iter().filter(|(path, _)| is_temporary(path)) {
            let _ = fs::remove_file(path.under(root));
        }
        remove_empty_folders(root, folder);
    }
    end(root);
    Ok(())
}

/// Restores the changed files, unless all were changed or someone has edited one since.
fn undo(root: &Path, tree: &DiskTree, journal: &Journal) -> Result<()> {
    let (mut changed, mut is_complete) = (Vec::new(), true);
    for (number, change) in journal.files.iter().enumerate() {
        match digest_of_file(tree, &change.path) {
            now if now == change.old => is_complete &= now == change.new,
            now if now == change.new => changed.push((number, change)),
            _ => return Ok(()),
        }
    }
    if is_complete {
        return Ok(());
    }
    for (number, FileChange { path, old, .. }) in changed.into_iter().rev() {
        let file = path.under(root);
        let restored = match old {
            Some(_) => fs::rename(temporary_file(&file, journal.process, number, "old"), &file),
            None => fs::remove_file(&file),
        };
        restored.map_err(|error| {
            Diagnostic::error(format!("cannot undo an interrupted run's edit of `{path}`: {error}"))
                .fix(format!("restore the generated files from git, and delete `{FILE_NAME}`"))
        })?;
    }
    Ok(())
}

/// Removes `folder` and those above it for as long as they are empty.
pub fn remove_empty_folders(root: &Path, folder: &RepoPath) {
    let mut folders = folder.ancestors().filter(|folder| !folder.is_root());
    let _ = folders.try_for_each(|folder| fs::remove_dir(folder.under(root)));
}

/// Whether no link and no `.git` is on the way. A record may have come with the repository.
fn is_writable_place(tree: &DiskTree, path: &RepoPath) -> bool {
    path.ancestors().all(|above| {
        !above.name().eq_ignore_ascii_case(".git")
            && !matches!(tree.item(&above), Some(Item::Link { .. }))
    })
}

fn is_temporary(path: &RepoPath) -> bool {
    let parts = path.name().strip_prefix(PREFIX).and_then(|rest| rest.split_once('.'));
    parts.is_some_and(|(numbers, side)| {
        matches!(side, "old" | "new") && numbers.chars().all(|c| c.is_ascii_digit() || c == '-')
    })
}

fn read_file(tree: &DiskTree, path: &RepoPath) -> Option<Vec<u8>> {
    tree.item(path).filter(|item| *item == Item::File).and_then(|_| tree.bytes(path).ok())
}

fn digest_of_file(tree: &DiskTree, path: &RepoPath) -> Option<String> {
    read_file(tree, path).as_deref().map(digest)
}

fn digest(content: &[u8]) -> String {
    Sha256::digest(content).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}
