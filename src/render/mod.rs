//! The objects of an environment, or of any kustomization.

use std::path::Path;

use crate::diagnostic::{Result, suggest};
use crate::k8s::Object;
use crate::kustomize::{Build, Kustomization};
use crate::stack::no_kustomization;
use crate::workspace::{Resolved, Workspace};

/// Returns every unit's objects, wave by wave.
pub fn environment(resolved: Resolved) -> Vec<Object> {
    let mut units: Vec<_> = resolved.units.into_iter().enumerate().collect();
    units.sort_by_key(|(index, _)| resolved.graph.wave(*index));
    units.into_iter().flat_map(|(_, unit)| unit.objects).collect()
}

/// Builds the folder `target`. If there is none, the error suggests an environment's name.
pub fn folder(workspace: &Workspace, target: &str) -> Result<Build> {
    let (tree, path) = (&**workspace.tree(), workspace.path(Path::new(target))?);
    if Kustomization::load(tree, &path)?.is_none() {
        let error = no_kustomization(tree, &path);
        let environments = &workspace.config.environments;
        if target.contains('/') || tree.item(&path).is_some() || environments.is_empty() {
            return Err(error);
        }
        return Err(error.fix(suggest(target, environments.iter().map(|env| env.name.as_str()))));
    }
    workspace.renderer.build(&path)
}
