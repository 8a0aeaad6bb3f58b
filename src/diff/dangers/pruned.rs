//! An object that holds data would be deleted.

use super::Change;
use crate::diagnostic::Diagnostic;
use crate::diff::report::Status;

pub fn find(Change { diff, .. }: &Change) -> Option<Diagnostic> {
    if diff.status != Status::Removed || diff.orphaned {
        return None;
    }
    let loss = match (diff.id.group.as_str(), diff.id.kind.as_str()) {
        ("", "Namespace") => "with everything in it",
        ("", "PersistentVolumeClaim" | "PersistentVolume") => "and its data may go with it",
        ("apps", "StatefulSet") => "and its pods with it",
        ("apiextensions.k8s.io", "CustomResourceDefinition") => "with every object of its kind",
        _ => return None,
    };
    Some(
        Diagnostic::warning(format!("`{}` would be deleted, {loss}", diff.id))
            .fix("put it back, or save what it holds before you merge"),
    )
}
