//! `replicas`.

use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{Result, invalid};
use crate::kustomize::builtin::fields::{Create, FieldSpec};
use crate::kustomize::builtin::objects::ResMap;
use crate::kustomize::builtin::setting::Setting;
use crate::yaml::Scalar;

/// Sets the replica count of the objects that `entry` names.
pub fn apply(set: &mut ResMap, entry: Setting, specs: &[FieldSpec]) -> Result<()> {
    let name = entry.text("name");
    let count = Scalar::plain(entry.integer("count").to_string());
    let mut is_found = false;
    for spec in specs {
        let named = set.find(Some(name), |resource| {
            resource.aliases().any(|alias| {
                alias.name == name && spec.gvk.selects_as(&resource.id.gvk, alias.kind)
            })
        });
        for at in named {
            is_found = true;
            set.edit(at, |resource| match spec.gvk.selects(&resource.id.gvk) {
                true => spec.edit(&resource.node, Create::Scalar, &mut |field| {
                    edit::overwrite(field, count.clone())
                }),
                false => Ok(None),
            })?;
        }
    }
    if !is_found {
        let fix = "name a Deployment, StatefulSet, ReplicaSet or ReplicationController; patch other kinds";
        return Err(invalid(format!("nothing named `{name}` has replicas"), fix));
    }
    Ok(())
}
