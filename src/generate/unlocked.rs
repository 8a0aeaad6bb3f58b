//! Guards an environment that the lock does not know, by the files that were committed for it.

use std::collections::BTreeSet;

use super::environment::Planned;
use super::stage::Job;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::GeneratedFiles;

/// Fails if one deployer goes and another comes, which with no lock may be a rename. Files that
/// were never committed cannot be live, so a first try may be repeated freely.
pub fn check(job: &Job, planned: &Planned) -> Result<()> {
    let Job { workspace, environment, request, .. } = *job;
    let listing = environment.output.child("kustomization.yaml");
    if request.allow_removal || !workspace.repo.as_ref().is_some_and(|repo| repo.tracks(&listing)) {
        return Ok(());
    }
    let old = names(&job.files_of(&planned.entry)?);
    let new = names(&GeneratedFiles::read_for(&planned.entry, planned.texts.clone())?);
    let (Some(dropped), Some(added)) = (old.difference(&new).next(), new.difference(&old).next())
    else {
        return Ok(());
    };
    let fix = if environment.is_configured() {
        "restore the lock from git"
    } else {
        "undo the change and run `stackbridge init`, after which renames are staged"
    };
    Err(Diagnostic::error(format!("{added} would replace {dropped} in `{}`", environment.output))
        .at(environment.location.clone())
        .note("with no lock this may be a rename, and the engine would delete the old workloads")
        .fix(format!("{fix}; or pass `--allow-removal` if they may go")))
}

fn names(files: &GeneratedFiles) -> BTreeSet<String> {
    files.deployers(&|_| false).iter().map(|deployer| deployer.id.to_string()).collect()
}
