//! The objects of an environment, or of any kustomization.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::k8s::Object;
use crate::kustomize::{Build, Kustomization};
use crate::stack::no_kustomization;
use crate::workspace::{Resolved, Workspace};

/// Returns the objects of every unit or of the `only` one, wave by wave, and an error for each unit
/// that is left out because its deployer's build fails.
pub fn environment(
    resolved: Resolved,
    only: Option<&str>,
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
    for (_, mut unit) in units {
        match unit.failure() {
            // Another repository's fault has been warned of, and is not this one's to mend.
            Some(_) if unit.wiring.is_some() && unit.origin.repository.is_some() => {}
            Some(_) => errors.push(
                Diagnostic::error(format!("the unit `{}` is left out", unit.name))
                    .at(unit.location)
                    .fix("correct the fault that the warning above names"),
            ),
            None => objects.append(&mut unit.objects),
        }
    }
    Ok((objects, errors))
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
