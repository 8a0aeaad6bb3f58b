//! The working tree. In a sparse checkout, the files that are left out are read from the last commit:
//! taken for missing, their apps would seem to be deleted.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::Workspace;
use crate::diagnostic::{Diagnostic, Result};
use crate::git::Repo;
use crate::tree::{self, DiskTree, Edits, RevertedTree, Tree};

/// Opens the files of the checkout at `root`.
pub fn open(root: &Path, repo: Option<&Repo>, offline: bool) -> Result<Arc<dyn Tree>> {
    let disk = Arc::new(DiskTree::new(root));
    let mut left_out = repo.map(Repo::left_out).transpose()?.unwrap_or_default();
    left_out.retain(|path| disk.item(path).is_none());
    let head = repo.filter(|_| !left_out.is_empty()).and_then(|it| Some((it, it.commit("HEAD")?)));
    let Some((repo, head)) = head else { return Ok(disk) };
    repo.ensure_files(head, Some(&BTreeSet::new()), offline)?;
    Ok(Arc::new(RevertedTree::new(disk, Arc::new(repo.tree(head)?), left_out)))
}

impl Workspace {
    /// Makes all of the edits in the working tree, or none. The caller holds the [`tree::WriteTurn`].
    pub fn write(&self, edits: &Edits) -> Result<()> {
        let left_out = self.repo.as_ref().map(Repo::left_out).transpose()?.unwrap_or_default();
        if let Some(path) = edits.keys().find(|path| left_out.contains(path)) {
            let folder = path.parent().to_string();
            let folder = shlex::try_quote(&folder).unwrap_or_default();
            return Err(Diagnostic::error(format!("`{path}` is outside the sparse checkout"))
                .note("no file was changed")
                .fix(format!(
                    "run `git sparse-checkout add {folder}`, so that git sees the change"
                )));
        }
        tree::write_edits(&self.root, edits)
    }
}
