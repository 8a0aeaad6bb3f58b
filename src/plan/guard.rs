//! Refuses the changes that would make an engine delete live objects.

use std::collections::BTreeMap;

use super::Request;
use crate::config::Environment;
use crate::config::lock::LockedEnvironment;
use crate::diagnostic::{Diagnostic, Result};
use crate::workspace::Workspace;

/// Each environment needs a folder to itself, since its engine applies and prunes the whole of it.
pub fn check_outputs(workspace: &Workspace, environments: &[Environment]) -> Result<()> {
    for environment in environments {
        let output = &environment.output;
        let keys = ["environments", &environment.name, &environment.engine.family(), "output"];
        let at = environment.location.as_ref().and(workspace.config.locate(&keys));
        let refuse = |message: String| {
            Err(Diagnostic::error(message)
                .at(at.clone())
                .fix("choose a folder of its own as the output"))
        };
        if output.is_root()
            || environment.stack.is_within(output) && environment.settings.manifests.is_none()
        {
            return refuse(format!(
                "the output `{output}` holds the stack `{}`",
                environment.stack
            ));
        }
        let is_other =
            |other: &&Environment| other.name != environment.name || environment.location.is_none();
        let mut others = workspace.config.environments.iter().filter(is_other);
        if let Some(other) =
            others.find(|o| o.output.is_within(output) || output.is_within(&o.output))
        {
            return refuse(format!(
                "the output `{output}` overlaps that of the environment `{}`",
                other.name
            ));
        }
    }
    Ok(())
}

pub fn check_change(
    workspace: &Workspace,
    environment: &Environment,
    before: &LockedEnvironment,
    after: &LockedEnvironment,
    request: &Request,
) -> Result<()> {
    let refuse = |what: String| {
        Err(Diagnostic::error(format!("`{}` would change {what}", environment.name))
            .at(environment.location.clone())
            .note("the engine would delete its old objects, and the workloads with them")
            .fix("undo the change"))
    };
    for (what, old, new) in [
        ("engine", before.engine.to_string(), after.engine.to_string()),
        ("output", before.output.to_string(), after.output.to_string()),
        ("root name", before.root_name.clone(), after.root_name.clone()),
        ("name prefix", before.name_prefix.clone(), after.name_prefix.clone()),
        (
            "namespace",
            before.namespace.clone().unwrap_or_default(),
            after.namespace.clone().unwrap_or_default(),
        ),
    ] {
        if old != new {
            return refuse(format!("its {what} from `{old}` to `{new}`"));
        }
    }
    let owners: BTreeMap<&String, &String> = before
        .units
        .iter()
        .flat_map(|(name, keys)| keys.iter().map(move |key| (key, name)))
        .collect();
    for (name, keys) in &after.units {
        if before.units.contains_key(name)
            && before.object_names.get(name) != after.object_names.get(name)
        {
            return refuse(format!("the object name of `{name}`"));
        }
        let stays = |key: &&String| before.units.get(name).is_some_and(|old| old.contains(key));
        if let Some(old) = keys.iter().filter(|key| !stays(key)).find_map(|key| owners.get(key)) {
            return refuse(format!("the unit `{old}` into `{name}`"));
        }
    }

    let dropped = before.units.keys().find(|name| !after.units.contains_key(*name));
    let added = after.units.iter().find(|(name, _)| !before.units.contains_key(*name));
    match (dropped, added) {
        (Some(dropped), Some((added, keys))) if !request.allow_removal => {
            let home = workspace.config.home();
            let from_home = |key: &'_ String| {
                let key = key.strip_prefix(home.as_str()).unwrap_or(key);
                serde_json::Value::from(key.trim_start_matches('/')).to_string()
            };
            let paths = keys.iter().map(from_home).collect::<Vec<_>>().join(", ");
            Err(Diagnostic::error(format!("`{}` drops the unit `{dropped}` and adds `{added}`", environment.name))
                .at(environment.location.clone())
                .note("if that is one app in a new folder, the engine would delete it and create it anew")
                .fix(format!(
                    "keep its name:\n  units:\n    {dropped}:\n      paths: [{paths}]\nor pass `--allow-removal` if `{dropped}` is really gone"
                )))
        }
        _ => Ok(()),
    }
}

pub fn check_removed_environment(
    workspace: &Workspace,
    name: &str,
    request: &Request,
) -> Result<()> {
    if request.allow_removal {
        return Ok(());
    }
    Err(Diagnostic::error(format!(
        "the environment `{name}` is in the lock but no longer configured"
    ))
    .at(workspace.config.locate(&["environments"]))
    .note("removing its files could make its engine delete what it deployed")
    .fix("put it back, or pass `--allow-removal` if its cluster is gone"))
}
