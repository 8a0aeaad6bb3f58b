//! Refuses the changes that the lock shows could cost live objects, and that no handover covers.

use std::collections::BTreeMap;

use super::Request;
use super::stage::Job;
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::lock::{Lock, LockedEnvironment};
use crate::safety::handover;
use crate::stack::{generated, object_name, overlay_folder, split_lock_key};
use crate::tree::{Edits, RepoPath};
use crate::workspace::Workspace;

/// Fails unless each environment has a folder to itself: its engine applies and prunes all of it.
pub fn check_outputs(workspace: &Workspace, environments: &[Environment]) -> Result<()> {
    for environment in environments {
        if let Some(message) = output_fault(workspace, environment) {
            let keys = ["environments", &environment.name, &environment.engine.family(), "output"];
            return Err(Diagnostic::error(message)
                .at(environment.location.as_ref().and(workspace.config.locate(&keys)))
                .fix("choose a folder of its own as the output"));
        }
    }
    Ok(())
}

fn output_fault(workspace: &Workspace, environment: &Environment) -> Option<String> {
    let Environment { output, stack, .. } = environment;
    if output.is_root() || stack.is_within(output) && environment.settings.manifests.is_none() {
        return Some(format!("the output `{output}` holds the stack `{stack}`"));
    }
    let other = workspace.config.environments.iter().find(|other| {
        (other.name != environment.name || !environment.is_configured())
            && (other.output.is_within(output) || output.is_within(&other.output))
    })?;
    Some(format!("the output `{output}` overlaps that of the environment `{}`", other.name))
}

/// Fails if one unit goes and another comes, which may be one app in a new folder.
pub fn check_swapped_unit(
    job: &Job,
    before: &LockedEnvironment,
    after: &LockedEnvironment,
) -> Result<()> {
    let Some((dropped, added)) = handover::swapped_unit(before, after) else { return Ok(()) };
    let (name, home) = (&job.environment.name, job.workspace.config.home());
    let paths = after.units.get(added).into_iter().flatten().map(|key| {
        let (key, _) = split_lock_key(key);
        let key = key.strip_prefix(home.as_str()).unwrap_or(key);
        serde_json::Value::from(key.trim_start_matches('/')).to_string()
    });
    let paths = paths.collect::<Vec<_>>().join(", ");
    Err(Diagnostic::error(format!("`{name}` drops the unit `{dropped}` and adds `{added}`"))
        .at(job.environment.location.clone())
        .note("if that is one app in a new folder, the engine would delete it and create it anew")
        .fix(format!(
            "keep its name:\n  units:\n    {dropped}:\n      paths: [{paths}]\n\
             or rename it in safe steps with `stackbridge switch {name} --start`,\n\
             or pass `--allow-removal` if `{dropped}` is really gone"
        )))
}

/// Fails if regrouping a stack's overlays for one environment would take objects out of the units of
/// another, which has not been disarmed.
pub fn check_shared_overlays(workspace: &Workspace, lock: &Lock, edits: &Edits) -> Result<()> {
    for (name, regrouped) in lock.environments.iter().filter(|(_, entry)| entry.handover.is_some())
    {
        let folder = overlay_folder(&workspace.config.home(), &regrouped.stack);
        for (other_name, other) in armed_on_stack(lock, &regrouped.stack) {
            let mut units = handover::regroupings(other, regrouped).flat_map(<[_; 2]>::from);
            if units.any(|unit| is_edited(edits, &folder.child(unit))) {
                let message = format!("`{other_name}` deploys the overlays that `{name}` regroups");
                return Err(Diagnostic::error(message)
                    .at(workspace.config.locate(&["environments", other_name]))
                    .note("its engine would delete the objects that leave a unit")
                    .fix(format!(
                        "run `stackbridge generate {other_name}`, and see its first step live"
                    )));
            }
        }
    }
    Ok(())
}

/// Fails if an overlay would lose an entry that an environment which is not being generated has in it.
pub fn check_bystanders(
    workspace: &Workspace,
    request: &Request,
    lock: &Lock,
    edits: &Edits,
) -> Result<()> {
    for (name, asked) in lock.environments.iter().filter(|(name, _)| request.asks_for(name)) {
        let folder = overlay_folder(&workspace.config.home(), &asked.stack);
        for (other_name, other) in
            armed_on_stack(lock, &asked.stack).filter(|(n, _)| !request.asks_for(n))
        {
            let losing = other.units.iter().find(|(unit, keys)| {
                let new = asked.units.get(*unit);
                new.is_some_and(|new| keys.len() > 1 && keys.iter().any(|key| !new.contains(key)))
                    && is_edited(edits, &folder.child(unit))
            });
            if let Some((unit, _)) = losing {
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

/// Lists the environments in which a controller deploys `stack`, with no handover to hold it back.
fn armed_on_stack<'a>(
    lock: &'a Lock,
    stack: &RepoPath,
) -> impl Iterator<Item = (&'a String, &'a LockedEnvironment)> {
    let all = lock.environments.iter();
    all.filter(move |(_, e)| e.stack == *stack && e.engine.reads_git() && e.handover.is_none())
}

fn is_edited(edits: &Edits, folder: &RepoPath) -> bool {
    edits.keys().any(|path| path.is_within(folder))
}

/// Warns of two environments that give one name to deployers for other clusters. Those sit on a hub,
/// and if it is the same hub, two roots fight over them.
pub fn shared_names(workspace: &Workspace, request: &Request, lock: &Lock) -> Vec<Diagnostic> {
    let mut owners: BTreeMap<_, &Environment> = BTreeMap::new();
    let mut warnings = Vec::new();
    for environment in workspace.config.environments.iter().filter(|env| env.fleet().is_empty()) {
        let Some(entry) = lock.environments.get(&environment.name) else { continue };
        let mut clash = None;
        for unit in entry.units.keys().filter(|_| entry.engine.reads_git()) {
            let name = entry.object_names.get(unit).cloned();
            let name = name.unwrap_or_else(|| object_name(&entry.name_prefix, unit));
            let key = (entry.engine.family(), &entry.namespace, name.clone());
            let first = *owners.entry(key).or_insert(environment);
            if first.name != environment.name
                && (first.deploys_remotely() || environment.deploys_remotely())
            {
                clash.get_or_insert((&first.name, name));
            }
        }
        let Some((first, name)) = clash else { continue };
        if request.asks_for(first) || request.asks_for(&environment.name) {
            let message = format!(
                "`{first}` and `{}` both write a deployer named `{name}`",
                environment.name
            );
            warnings.push(
                Diagnostic::warning(message)
                    .at(environment.location.clone())
                    .note("on one hub, each root would keep pointing it at its own cluster")
                    .fix("give each environment its own `namePrefix`, unless they run on different hubs"),
            );
        }
    }
    warnings
}

/// Warns of each new file that git ignores, which would never reach the engine. Patterns that catch
/// one of ours are aimed at secrets, so only such files are looked up.
pub fn ignored_files(workspace: &Workspace, edits: &Edits) -> Vec<Diagnostic> {
    let Some(repo) = &workspace.repo else { return Vec::new() };
    let mut warnings = Vec::new();
    for (path, new) in edits.iter().filter_map(|(path, new)| Some((path, new.as_ref()?))) {
        if (path.as_str().contains("secret") || generated::may_hold_secret(new))
            && repo.ignores(path)
            && !repo.ignores(&path.parent().child("kustomization.yaml"))
        {
            warnings.push(
                Diagnostic::warning(format!("git ignores `{path}`, which the engine needs"))
                    .fix("commit it with `git add -f`, or make an exception in `.gitignore`"),
            );
        }
    }
    warnings
}

/// Returns the error for an environment that only the lock has.
pub fn removed_environment(workspace: &Workspace, name: &str) -> Diagnostic {
    Diagnostic::error(format!("the environment `{name}` is in the lock but no longer configured"))
        .at(workspace.config.locate(&["environments"]))
        .note("removing its files could make its engine delete what it deployed")
        .fix("put it back, or pass `--allow-removal` if its cluster is gone")
}
