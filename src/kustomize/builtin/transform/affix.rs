//! `namePrefix` and `nameSuffix`.

use compact_str::CompactString;

use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::Result;
use crate::kustomize::builtin::fields::{Create, FieldSpec};
use crate::kustomize::builtin::objects::{ResMap, Resource};

/// Puts `prefix` before the fields that `specs` list.
pub fn prefix(set: &mut ResMap, prefix: &str, specs: &[FieldSpec]) -> Result<()> {
    apply(set, (prefix, ""), specs, |resource| &mut resource.history.prefixes)
}

/// Puts `suffix` after the fields that `specs` list.
pub fn suffix(set: &mut ResMap, suffix: &str, specs: &[FieldSpec]) -> Result<()> {
    apply(set, ("", suffix), specs, |resource| &mut resource.history.suffixes)
}

fn apply(
    set: &mut ResMap,
    (before, after): (&str, &str),
    specs: &[FieldSpec],
    record: fn(&mut Resource) -> &mut Vec<CompactString>,
) -> Result<()> {
    if before.is_empty() && after.is_empty() {
        return Ok(());
    }
    for at in set.find(None, |resource| !keeps_its_name(resource)) {
        set.update(at, |resource| {
            for spec in specs {
                if !spec.gvk.selects_as(&resource.id.gvk, resource.original().kind) {
                    continue;
                }
                if &*spec.path == "metadata/name" {
                    record(resource).push([before, after].concat().into());
                    resource.remember_id();
                }
                if spec.gvk.selects(&resource.id.gvk) {
                    spec.apply(&mut resource.node, Create::Scalar, &mut |field| {
                        let text = [before, edit::raw_text(field), after].concat();
                        edit::overwrite(field, edit::bare(&text))
                    })?;
                    resource.refresh()?;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn keeps_its_name(resource: &Resource) -> bool {
    match resource.original().kind {
        "CustomResourceDefinition" | "Namespace" => true,
        "APIService" => resource.id.gvk.group == "apiregistration.k8s.io",
        _ => false,
    }
}
