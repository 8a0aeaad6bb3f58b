//! A temporary copy of a build's inputs, for files that are not on disk.

use std::path::Path;
use std::{fs, io};

use tempfile::TempDir;

use crate::diagnostic::{Diagnostic, Result};
use crate::kustomize::Inputs;
use crate::kustomize::load::View;
use crate::tree::Tree;

/// Copies a build's inputs into a temporary folder.
pub fn copy(view: View, inputs: &Inputs) -> Result<TempDir> {
    let copy = tempfile::Builder::new().prefix("stackbridge-").tempdir().map_err(failed)?;
    for file in &inputs.files {
        let path = file.under(copy.path());
        fs::create_dir_all(file.parent().under(copy.path())).map_err(failed)?;
        match view.repository.tree.on_disk().filter(|_| !view.extra.contains_key(file)) {
            // Keeps a plugin executable.
            Some(root) => fs::copy(file.under(root), path).map(drop),
            None => fs::write(path, view.bytes(file)?),
        }
        .map_err(failed)?;
    }
    for link in &inputs.links {
        let path = link.under(copy.path());
        if let Some((real, _)) = view.resolve(link)?.filter(|_| !path.exists()) {
            fs::create_dir_all(link.parent().under(copy.path())).map_err(failed)?;
            symlink(&real.under(copy.path()), &path).map_err(failed)?;
        }
    }
    Ok(copy)
}

fn failed(error: io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot copy files for the kustomize program: {error}"))
        .fix("set `TMPDIR` to a folder that you can write")
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}
