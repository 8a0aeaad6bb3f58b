//! A CRD stops serving a version.

use super::{Change, quoted};
use crate::diagnostic::Diagnostic;
use crate::k8s::kinds::is_crd;

pub fn find(Change { pair, diff, .. }: &Change) -> Option<Diagnostic> {
    let (before, after) = pair.both().filter(|(_, after)| is_crd(after.object))?;
    let [before, after] = [before, after].map(|it| it.object.node["spec"]["versions"].items());
    let dropped = before.iter().filter(|old| {
        let new = after.iter().find(|new| new["name"] == old["name"]);
        new.is_none_or(|new| old["served"].is_true() && !new["served"].is_true())
    });
    let names = quoted(dropped.filter_map(|version| version["name"].text()));
    (!names.is_empty()).then(|| {
        Diagnostic::warning(format!("`{}` drops version {names}", diff.id)).fix(
            "move its users and stored objects to another version first: \
             the API server refuses to lose one that `status.storedVersions` lists",
        )
    })
}
