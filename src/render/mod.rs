//! The objects of an environment, or of any kustomization.

use std::path::Path;

use crate::config::{Environment, EnvironmentSettings};
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::k8s::Object;
use crate::kustomize::{Build, Kustomization};
use crate::stack::{environment_name, no_kustomization};
use crate::tree::RepoPath;
use crate::workspace::{Resolved, Workspace};

/// Returns the objects of every unit or of the `only` one, wave by wave, and an error for each unit
/// that is left out because its deployer's build fails. With `expand`, its releases follow each unit.
pub fn environment(
    resolved: Resolved,
    only: Option<&str>,
    expand: bool,
) -> Result<(Vec<Object>, Vec<Diagnostic>)> {
    let names = resolved.units.iter().map(|unit| unit.name.as_str());
    if let Some(wanted) = only.filter(|wanted| names.clone().all(|name| name != *wanted)) {
        let message = format!("`{}` has no unit `{wanted}`", resolved.environment.name);
        return Err(Diagnostic::error(message).fix(suggest(wanted, names)));
    }
    let mut units: Vec<_> = resolved.units.into_iter().enumerate().collect();
    units.retain(|(_, unit)| only.is_none_or(|wanted| unit.name == wanted));
    units.sort_by_key(|(index, _)| resolved.graph.wave(*index));
    let (mut objects, mut errors) = (Vec::new(), Vec::new());
    let mut in_order = Vec::new();
    for (_, mut unit) in units {
        let releases = std::mem::take(&mut unit.releases);
        in_order.push(unit);
        in_order.extend(releases.into_iter().filter(|_| expand));
    }
    for mut unit in in_order {
        match unit.failure() {
            // Another repository's fault has been warned of, and is not this one's to mend.
            Some(_) if unit.wiring.is_some() && unit.origin.repository.is_some() => {}
            Some(_) => errors.push(
                Diagnostic::error(format!("the {} `{}` is left out", unit.noun(), unit.name))
                    .at(unit.location)
                    .fix("correct the fault that the warning above names"),
            ),
            None => objects.append(&mut unit.objects),
        }
    }
    Ok((objects, errors))
}

/// Builds the folder `target`.
pub fn folder(workspace: &Workspace, target: &str) -> Result<Build> {
    workspace.renderer.build(&kustomization_folder(workspace, target)?)
}

/// Returns an environment that has the folder `target` as its entry, so that its releases are followed.
pub fn folder_as_environment(workspace: &Workspace, target: &str) -> Result<Environment> {
    let (config, path) = (&workspace.config, kustomization_folder(workspace, target)?);
    let entry = Some(path.relative_to(&config.home()));
    let settings = EnvironmentSettings { entry, ..Default::default() };
    Ok(Environment { location: None, ..config.define(&environment_name(&path), &settings)? })
}

/// Finds the folder `target`. If it has no kustomization, the error suggests an environment's name.
fn kustomization_folder(workspace: &Workspace, target: &str) -> Result<RepoPath> {
    let (tree, path) = (&**workspace.tree(), workspace.path(Path::new(target))?);
    if Kustomization::load(tree, &path)?.is_none() {
        let error = no_kustomization(tree, &path);
        let environments = &workspace.config.environments;
        if target.contains('/') || tree.item(&path).is_some() || environments.is_empty() {
            return Err(error);
        }
        return Err(error.fix(suggest(target, environments.iter().map(|env| env.name.as_str()))));
    }
    Ok(path)
}
