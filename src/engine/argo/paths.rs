//! The `manifest-generate-paths` annotation, which spares Argo CD a build on unrelated commits.

use std::collections::BTreeSet;

use crate::stack::Unit;
use crate::tree::RepoPath;

/// `None` where no list can be complete: a missing path gives stale manifests that show as Synced.
pub fn of(unit: &Unit) -> Option<String> {
    let inputs = &unit.inputs;
    if inputs.remotes.iter().any(|remote| remote.moving) {
        return None;
    }
    let all: BTreeSet<&RepoPath> = inputs
        .folders
        .iter()
        .chain(&inputs.files)
        .chain(&inputs.links)
        .chain([&unit.path])
        .collect();
    let is_covered = |path: &RepoPath| path.ancestors().skip(1).any(|above| all.contains(&above));
    let outermost: Vec<_> = all.iter().filter(|path| !is_covered(path)).collect();
    let is_literal =
        |path: &RepoPath| !path.is_root() && !path.as_str().contains([';', '*', '?', '[', '\\']);
    let texts = outermost.into_iter().map(|path| is_literal(path).then(|| format!("/{path}")));
    Some(texts.collect::<Option<Vec<_>>>()?.join(";"))
}
