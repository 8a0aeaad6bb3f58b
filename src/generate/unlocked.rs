//! Guards an environment that the lock does not know, by the files that were committed for it.

use std::collections::BTreeSet;

use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::handover::Folder;
use crate::workspace::Workspace;

/// Files that were never committed cannot be live, so a first try may be repeated freely.
pub fn is_committed(workspace: &Workspace, environment: &Environment) -> bool {
    let listing = environment.output.child("kustomization.yaml");
    workspace.repo.as_ref().is_some_and(|repo| repo.tracks(&listing))
}

pub fn check(environment: &Environment, old: &Folder, new: &Folder) -> Result<()> {
    let (old, new): (BTreeSet<_>, BTreeSet<_>) = (old.deployers(), new.deployers());
    let (Some(dropped), Some(added)) = (old.difference(&new).next(), new.difference(&old).next())
    else {
        return Ok(());
    };
    let fix = match environment.location {
        Some(_) => "restore the lock from git",
        None => "undo the change and run `stackbridge init`, after which renames are staged",
    };
    Err(Diagnostic::error(format!("{added} would replace {dropped} in `{}`", environment.output))
        .at(environment.location.clone())
        .note("with no lock this may be a rename, and the engine would delete the old workloads")
        .fix(format!("{fix}; or pass `--allow-removal` if they may go")))
}
