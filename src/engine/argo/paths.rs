//! The `manifest-generate-paths` annotation, which spares Argo CD a build on unrelated commits.

use std::collections::BTreeSet;

use crate::kustomize::Inputs;
use crate::tree::RepoPath;

/// Lists what building `folder` reads. Returns `None` where no list can be complete: a missing path
/// gives stale manifests that show as Synced (reposerver/repository/repository.go). A commit that
/// moves a submodule changes only that one's own path.
pub fn of(folder: &RepoPath, inputs: &Inputs, submodules: &[RepoPath]) -> Option<String> {
    if inputs.remotes.iter().any(|remote| remote.moving) {
        return None;
    }
    let read = inputs.folders.iter().chain(&inputs.files).chain(&inputs.links).chain([folder]);
    let all: BTreeSet<&RepoPath> =
        read.map(|path| submodules.iter().find(|it| path.is_within(it)).unwrap_or(path)).collect();
    let is_covered = |path: &RepoPath| path.ancestors().skip(1).any(|above| all.contains(&above));
    let outermost: Vec<_> = all.iter().filter(|path| !is_covered(path)).collect();
    let texts = outermost.into_iter().map(|path| is_literal(path).then(|| format!("/{path}")));
    Some(texts.collect::<Option<Vec<_>>>()?.join(";"))
}

fn is_literal(path: &RepoPath) -> bool {
    !path.is_root() && !path.as_str().contains([';', '*', '?', '[', '\\'])
}
