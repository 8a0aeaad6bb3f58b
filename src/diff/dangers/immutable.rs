//! An update that the API server refuses.

use super::Change;
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::k8s::immutable::refusal;

pub fn find(Change { pair, diff, crd, .. }: &Change) -> Option<Diagnostic> {
    let (before, after) = pair.both()?;
    if diff.rehash.is_some() || is_run_again(after.object) {
        return None;
    }
    let refusal = refusal(before.object, after.object, *crd)?;
    Some(
        Diagnostic::warning(format!("`{}` {refusal}, which the API server refuses", diff.id))
            .fix("keep the old value, or have the object deleted and created again"),
    )
}

/// Whether it is a Job that asks its engine to create it anew.
fn is_run_again(object: &Object) -> bool {
    let has = |key, word| object.annotation(key).is_some_and(|it| it.to_lowercase().contains(word));
    object.kind() == "Job"
        && (has("kustomize.toolkit.fluxcd.io/force", "enabled")
            || has("argocd.argoproj.io/sync-options", "force=true")
            || has("argocd.argoproj.io/hook", "sync"))
}
