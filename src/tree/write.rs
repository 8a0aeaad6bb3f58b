//! Changes the working tree so that either every edit is made or none is.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::journal::{self, temporary_file};
use super::{Edits, RepoPath};
use crate::diagnostic::{Diagnostic, Result};

/// Makes all of the edits below `root`, or none. The caller holds the [`super::WriteTurn`].
///
/// New contents are first written beside their files, so a full disk fails before anything changes.
/// If the process is killed, the next turn undoes its edits.
pub fn write_edits(root: &Path, edits: &Edits) -> Result<()> {
    if edits.is_empty() {
        return Ok(());
    }
    let ordered = in_order(edits);
    let mut transaction = Transaction::new(root);
    let result = journal::begin(root, &ordered).and_then(|()| transaction.make(&ordered));
    if result.is_err() {
        transaction.undo();
    }
    transaction.clean_up(edits, result.is_ok());
    journal::end(root);
    result
}

/// Lists the edits with the lock's last, so that it never records a step that the files lack.
fn in_order(edits: &Edits) -> Vec<(&RepoPath, Option<&[u8]>)> {
    let mut ordered: Vec<_> = edits.iter().map(|(path, new)| (path, new.as_deref())).collect();
    ordered.sort_by_key(|(path, _)| path.name().ends_with(".lock"));
    ordered
}

/// The edits that are under way, and what is needed to undo them.
struct Transaction<'a> {
    root: &'a Path,
    /// The last folder that was found to be real.
    checked: RepoPath,
    made_folders: Vec<PathBuf>,
    temporary: Vec<PathBuf>,
    /// Each changed file, and where its old content is if it had any.
    done: Vec<(PathBuf, Option<PathBuf>)>,
}

impl<'a> Transaction<'a> {
    fn new(root: &'a Path) -> Self {
        let (made_folders, temporary, done) = Default::default();
        Self { root, checked: RepoPath::root(), made_folders, temporary, done }
    }

    fn make(&mut self, edits: &[(&RepoPath, Option<&[u8]>)]) -> Result<()> {
        let mut staged = Vec::new();
        for (number, &(path, content)) in edits.iter().enumerate() {
            let files = self.stage(number, path, content);
            staged.push((path, files.map_err(|error| unwritable(path, error))?));
        }
        for (path, (new, old)) in staged {
            let file = path.under(self.root);
            match (new, &old) {
                (Some(new), _) => fs::rename(new, &file),
                (None, Some(_)) => fs::remove_file(&file),
                (None, None) => continue,
            }
            .map_err(|error| unwritable(path, error))?;
            self.done.push((file, old));
        }
        Ok(())
    }

    /// Creates temporary files with the new content and with the old.
    fn stage(
        &mut self,
        number: usize,
        path: &RepoPath,
        content: Option<&[u8]>,
    ) -> io::Result<(Option<PathBuf>, Option<PathBuf>)> {
        self.make_folder(&path.parent())?;
        let file = path.under(self.root);
        let beside = |side| temporary_file(&file, std::process::id(), number, side);
        let existing = fs::symlink_metadata(&file).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is a folder or a symbolic link"));
        }
        let old = existing.is_some().then(|| beside("old"));
        if let Some(old) = &old {
            self.temporary.push(old.clone());
            fs::hard_link(&file, old).or_else(|_| fs::copy(&file, old).map(drop))?;
        }
        let Some(content) = content else { return Ok((None, old)) };
        let new = beside("new");
        let mut handle = fs::File::create_new(&new)?;
        self.temporary.push(new.clone());
        handle.write_all(content)?;
        existing.map_or(Ok(()), |existing| handle.set_permissions(existing.permissions()))?;
        Ok((Some(new), old))
    }

    /// Creates a folder, unless a link or `.git` is on the way. A link on the way could lead out of
    /// the repository, and `.git` holds programs that git runs.
    fn make_folder(&mut self, folder: &RepoPath) -> io::Result<()> {
        let unchecked: Vec<_> =
            folder.ancestors().take_while(|a| !self.checked.is_within(a)).collect();
        for above in unchecked.into_iter().rev() {
            let place = above.under(self.root);
            match fs::symlink_metadata(&place) {
                _ if above.name().eq_ignore_ascii_case(".git") => {
                    return Err(io::Error::other(format!("`{above}` belongs to git")));
                }
                Ok(found) if found.is_dir() => {}
                Ok(_) => {
                    let message = format!("`{above}` is a file or a symbolic link");
                    return Err(io::Error::other(message));
                }
                Err(_) => {
                    fs::create_dir(&place)?;
                    self.made_folders.push(place);
                }
            }
        }
        self.checked = folder.clone();
        Ok(())
    }

    fn undo(&self) {
        for (file, old) in self.done.iter().rev() {
            let _ = old.as_ref().map_or_else(|| fs::remove_file(file), |old| fs::rename(old, file));
        }
    }

    /// Removes temporary files and emptied folders. `remove_dir` takes only an empty folder, so its
    /// failures are expected.
    fn clean_up(&self, edits: &Edits, succeeded: bool) {
        for file in &self.temporary {
            if !succeeded || file.extension().is_some_and(|extension| extension == "old") {
                let _ = fs::remove_file(file);
            }
        }
        if !succeeded {
            self.made_folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
            return;
        }
        for (path, _) in edits.iter().filter(|(_, content)| content.is_none()) {
            journal::remove_empty_folders(self.root, &path.parent());
        }
    }
}

/// Returns the error for a write that failed and was undone.
pub fn unwritable(path: &RepoPath, error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write `{path}`: {error}"))
        .note("no file was changed")
        .fix("check the free space, the permissions, and that no link is in the way")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::{DiskTree, Tree, WriteTurn};

    fn edits(list: &[(&str, Option<&str>)]) -> Edits {
        let edit = |(path, text): &(&str, Option<&str>)| {
            (RepoPath::new(path).unwrap(), text.map(|text| text.as_bytes().to_vec()))
        };
        list.iter().map(edit).collect()
    }

    #[test]
    fn a_failure_leaves_every_file_as_it_was() {
        let root = tempfile::tempdir().unwrap();
        write_edits(root.path(), &edits(&[("a/kept", Some("1")), ("z", Some("2"))])).unwrap();
        let doomed = edits(&[("a/kept", Some("3")), ("b/new", Some("4")), ("z/below", Some("5"))]);
        assert!(write_edits(root.path(), &doomed).is_err());
        let files = DiskTree::new(root.path()).files_below(&RepoPath::root());
        assert_eq!(files.iter().map(RepoPath::as_str).collect::<Vec<_>>(), ["a/kept", "z"]);
        assert_eq!(fs::read_to_string(root.path().join("a/kept")).unwrap(), "1");
        assert!(!root.path().join("b").exists());
    }

    /// Leaves what a run leaves that is killed after `renames` of its four edits.
    fn killed_after(renames: usize) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let before = [("a.lock", Some("1")), ("b/kept", Some("1")), ("c/gone", Some("1"))];
        write_edits(root.path(), &edits(&before)).unwrap();
        let edits = edits(&[
            ("a.lock", Some("2")),
            ("b/kept", Some("2")),
            ("c/gone", None),
            ("d/e/new", Some("2")),
        ]);
        let (ordered, mut transaction) = (in_order(&edits), Transaction::new(root.path()));
        journal::begin(root.path(), &ordered).unwrap();
        transaction.make(&ordered[..renames]).unwrap();
        for (number, (path, content)) in ordered.into_iter().enumerate().skip(renames) {
            transaction.stage(number, path, content).unwrap();
        }
        root
    }

    /// Takes a turn, and returns each file as `path=content`.
    fn recovered(root: &Path) -> Vec<String> {
        let _turn = WriteTurn::take(root, || {}).unwrap();
        let files = DiskTree::new(root).files_below(&RepoPath::root());
        let text = |path: &RepoPath| fs::read_to_string(path.under(root)).unwrap();
        files.iter().map(|path| format!("{path}={}", text(path))).collect()
    }

    #[test]
    fn a_run_that_is_killed_between_two_renames_is_undone() {
        for renames in 0..4 {
            let root = killed_after(renames);
            assert_eq!(fs::read_to_string(root.path().join("a.lock")).unwrap(), "1");
            assert_eq!(recovered(root.path()), ["a.lock=1", "b/kept=1", "c/gone=1"]);
            assert!(!root.path().join("d").exists());
        }
    }

    #[test]
    fn a_run_that_is_killed_after_its_last_rename_stands() {
        assert_eq!(recovered(killed_after(4).path()), ["a.lock=2", "b/kept=2", "d/e/new=2"]);
    }

    #[test]
    fn files_that_were_edited_since_a_kill_are_left_alone() {
        let root = killed_after(2);
        fs::write(root.path().join("b/kept"), "mine").unwrap();
        assert_eq!(recovered(root.path()), ["a.lock=1", "b/kept=mine"]);
    }

    #[test]
    fn a_folder_goes_with_its_last_file() {
        let root = tempfile::tempdir().unwrap();
        write_edits(root.path(), &edits(&[("a/b/file", Some("1"))])).unwrap();
        write_edits(root.path(), &edits(&[("a/b/file", None)])).unwrap();
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }
}
