//! Refuses the changes that could cost live objects and that no handover covers.

use super::Request;
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::handover;
use crate::lock::{Lock, LockedEnvironment};
use crate::stack::generated;
use crate::stack::{overlay_folder, split_lock_key};
use crate::tree::{Edits, RepoPath};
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

pub fn check_swapped_unit(
    workspace: &Workspace,
    environment: &Environment,
    before: &LockedEnvironment,
    after: &LockedEnvironment,
    request: &Request,
) -> Result<()> {
    match handover::swapped_unit(before, after) {
        Some((dropped, added)) if !request.allow_removal => {
            let keys = after.units.get(added).into_iter().flatten();
            let home = workspace.config.home();
            let from_home = |key: &'_ String| {
                let (key, _) = split_lock_key(key);
                let key = key.strip_prefix(home.as_str()).unwrap_or(key);
                serde_json::Value::from(key.trim_start_matches('/')).to_string()
            };
            let paths = keys.map(from_home).collect::<Vec<_>>().join(", ");
            Err(Diagnostic::error(format!("`{}` drops the unit `{dropped}` and adds `{added}`", environment.name))
                .at(environment.location.clone())
                .note("if that is one app in a new folder, the engine would delete it and create it anew")
                .fix(format!(
                    "keep its name:\n  units:\n    {dropped}:\n      paths: [{paths}]\nor rename it in safe steps with `stackbridge switch {} --start`,\nor pass `--allow-removal` if `{dropped}` is really gone",
                    environment.name
                )))
        }
        _ => Ok(()),
    }
}

/// The environments of a stack share its overlays. Regrouping them for one would take objects out
/// of the units of another, which has not been disarmed.
pub fn check_shared_overlays(workspace: &Workspace, lock: &Lock, edits: &Edits) -> Result<()> {
    let home = workspace.config.home();
    let moving = lock.environments.iter().filter(|(_, one)| one.handover.is_some());
    for (name, regrouped) in moving {
        let folder = overlay_folder(&home, &regrouped.stack);
        let is_edited = |unit: &str| edits.keys().any(|path| path.is_within(&folder.child(unit)));
        let is_at_risk = |other: &LockedEnvironment| {
            other.stack == regrouped.stack
                && other.engine.reads_git()
                && other.handover.is_none()
                && handover::regroupings(other, regrouped)
                    .any(|(old, new)| is_edited(old) || is_edited(new))
        };
        if let Some((other, _)) = lock.environments.iter().find(|(_, one)| is_at_risk(one)) {
            return Err(Diagnostic::error(format!(
                "`{other}` deploys the overlays that `{name}` regroups"
            ))
            .at(workspace.config.locate(&["environments", other]))
            .note("its engine would delete the objects that leave a unit")
            .fix(format!("run `stackbridge generate {other}`, and see its first step live")));
        }
    }
    Ok(())
}

/// An overlay must not lose an entry that an environment which is not being generated has in it.
pub fn check_bystanders(
    workspace: &Workspace,
    request: &Request,
    lock: &Lock,
    edits: &Edits,
) -> Result<()> {
    let is_asked = |name: &str| request.environments.iter().any(|one| one.name == name);
    let asked = lock.environments.iter().filter(|(name, _)| is_asked(name));
    for (name, one) in asked {
        let folder = overlay_folder(&workspace.config.home(), &one.stack);
        let others = lock.environments.iter().filter(|(name, other)| {
            !is_asked(name)
                && other.stack == one.stack
                && other.engine.reads_git()
                && other.handover.is_none()
        });
        for (other_name, other) in others {
            let loses = |unit: &String, keys: &[String]| {
                let overlay = folder.child(unit);
                one.units
                    .get(unit)
                    .is_some_and(|new| keys.len() > 1 && keys.iter().any(|key| !new.contains(key)))
                    && edits.keys().any(|path| path.is_within(&overlay))
            };
            if let Some((unit, _)) = other.units.iter().find(|(unit, keys)| loses(unit, keys)) {
                return Err(Diagnostic::error(format!(
                    "`{name}` would take an entry out of the unit `{unit}` of `{other_name}`"
                ))
                .at(workspace.config.locate(&["environments", other_name]))
                .note("the environments of one stack share its overlays")
                .fix(format!(
                    "generate both together, and give `{unit}` the same `paths` in each"
                )));
            }
        }
    }
    Ok(())
}

/// A file that git ignores never reaches the engine. Patterns that catch one of ours are aimed at
/// secrets, so only such files are looked up.
pub fn ignored_files(workspace: &Workspace, edits: &Edits) -> Vec<Diagnostic> {
    let Some(repo) = &workspace.repo else { return Vec::new() };
    let written = edits.iter().filter_map(|(path, new)| Some((path, new.as_ref()?)));
    let suspects = written
        .filter(|(path, new)| path.as_str().contains("secret") || generated::may_hold_secret(new));
    let is_lost = |path: &RepoPath| {
        repo.ignores(path) && !repo.ignores(&path.parent().child("kustomization.yaml"))
    };
    let warning = |(path, _)| {
        Diagnostic::warning(format!("git ignores `{path}`, which the engine needs"))
            .fix("commit it with `git add -f`, or make an exception in `.gitignore`")
    };
    suspects.filter(|(path, _)| is_lost(path)).map(warning).collect()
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
