//! An object changes its unit. The old unit may prune it after the new one has applied it.

use super::Change;
use crate::diagnostic::Diagnostic;

pub fn find(Change { environment, pair, diff, .. }: &Change) -> Option<Diagnostic> {
    let (from, to) = (diff.moved_from.as_ref()?, pair.unit());
    let message =
        format!("`{}` moves from `{from}` to `{to}`, and may be deleted on the way", diff.id);
    (!diff.orphaned).then(|| {
        Diagnostic::warning(message).fix(format!(
            "merge `stackbridge switch {environment} --start` first, \
             then make this move together with `stackbridge switch {environment} --continue`"
        ))
    })
}
