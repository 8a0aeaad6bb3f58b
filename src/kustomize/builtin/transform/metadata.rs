//! Labels and annotations.

use std::collections::BTreeMap;

use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{Result, unsupported};
use crate::kustomize::builtin::fields::{Create, FieldSpec};
use crate::kustomize::builtin::objects::ResMap;
use crate::yaml::Node;

/// Adds labels or annotations to the fields that `specs` list.
pub fn apply(set: &mut ResMap, pairs: &BTreeMap<&str, &str>, specs: &[FieldSpec]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    for at in 0..set.end() {
        set.update(at, |resource| {
            let applicable = || specs.iter().filter(|spec| spec.gvk.selects(&resource.id.gvk));
            // Most objects get them in one place, and then later changes need not look for twins.
            let is_single = applicable().map(|spec| spec.path.starts_with("metadata/")).eq([true]);
            let first_twin = (!is_single).then_some(resource.last_twin.saturating_add(1));
            for spec in applicable() {
                spec.apply(&mut resource.node, Create::Mapping, &mut |field| {
                    if field.is_null() {
                        Ok(None)
                    } else {
                        with_pairs(field, pairs, first_twin).map(Some)
                    }
                })?;
            }
            if !is_single {
                resource.last_twin = u16::try_from(usize::from(resource.last_twin) + pairs.len())
                    .map_err(|_| unsupported("an object with this many labels"))?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn with_pairs(field: &Node, pairs: &BTreeMap<&str, &str>, first_twin: Option<u16>) -> Result<Node> {
    let mut field = field.clone();
    let map = edit::map_mut(&mut field)?;
    let mut twins = first_twin.into_iter().flat_map(|first| first..=u16::MAX);
    for (key, text) in pairs {
        let mut value = edit::string(text);
        value.marks.twin = twins.next().unwrap_or(0);
        edit::set_field(map, key, value);
    }
    Ok(field)
}
