//! The working tree. In a sparse checkout, the files that are left out are read from the last commit:
//! taken for missing, their apps would seem to be deleted.

use std::path::Path;
use std::sync::Arc;

use super::Workspace;
use crate::diagnostic::{Diagnostic, Result};
use crate::git::Repo;
use crate::tree::{self, DiskTree, Edits, RepoPath, RevertedTree, Tree};

/// Opens the files of the checkout at `root`.
pub fn open(root: &Path, repo: Option<&Repo>, offline: bool) -> Result<Arc<dyn Tree>> {
    let disk = Arc::new(DiskTree::new(root));
    let mut left_out = repo.map(Repo::left_out).transpose()?.unwrap_or_default();
    left_out.retain(|path| disk.item(path).is_none());
    let head = repo.filter(|_| !left_out.is_empty()).and_then(|it| Some((it, it.commit("HEAD")?)));
    let Some((repo, head)) = head else { return Ok(disk) };
    if let Some(path) = repo.staged_since(head)?.intersection(&left_out).next() {
        return Err(
            outside(path).note("a change to it is staged, which only a checkout would show")
        );
    }
    // What a partial clone leaves out may be huge and of no concern, so only manifests are fetched.
    let wanted = left_out.iter().filter(|path| !offline && may_be_read(path)).cloned().collect();
    repo.ensure_files(head, Some(&wanted), offline)?;
    Ok(Arc::new(RevertedTree::new(disk, Arc::new(repo.tree(head)?), left_out)))
}

impl Workspace {
    /// Makes all of the edits in the working tree, or none. The caller holds the [`tree::WriteTurn`].
    pub fn write(&self, edits: &Edits) -> Result<()> {
        if let Some(repo) = &self.repo
            && let Some(path) = repo.find_left_out(edits.keys())?
        {
            return Err(outside(path).note("git would not see the change, so no file was changed"));
        }
        tree::write_edits(&self.root, edits)
    }
}

fn may_be_read(path: &RepoPath) -> bool {
    let ending = path.name().rsplit('.').next().unwrap_or_default();
    matches!(ending, "yaml" | "yml" | "json" | "env" | "tpl" | "lock" | "Kustomization")
}

fn outside(path: &RepoPath) -> Diagnostic {
    let folder = path.parent().to_string();
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    Diagnostic::error(format!("`{path}` is outside the sparse checkout"))
        .fix(format!("run `git sparse-checkout add {folder}`"))
}
