//! Takes over hand-written Flux and Argo CD objects, so that moving to stackbridge recreates nothing.

mod argo;
mod flux;
mod grouping;
mod order;
mod settings;
mod takeover;

pub use grouping::{groups, match_stacks, stack_the_rest};

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::draft::{Draft, DraftEnvironment};
use crate::config::{EngineKind, check_name};
use crate::diagnostic::{Diagnostic, Location, Result};
use crate::k8s::Object;
use crate::stack::{Unit, app_folder};
use crate::tree::{RepoPath, Tree};
use crate::workspace::{Resolved, Workspace};

/// A hand-written Kustomization or Application, or one element of an ApplicationSet.
#[derive(Clone)]
pub struct Deployer {
    name: String,
    namespace: String,
    file: RepoPath,
    location: Option<Location>,
    repository: Option<String>,
    path: RepoPath,
    /// A branch, tag or commit, and which of them if the object says.
    revision: Option<(Option<&'static str>, String)>,
    depends_on: Vec<String>,
    wave: i64,
    /// The environment's settings that say the same as this object.
    shared: Json,
    /// The same as a patch of the unit's own, for when the other objects disagree.
    unshared: Json,
    /// The unit's settings that do.
    own: Json,
    /// The fields with which it edits its kustomization.
    edits: Vec<String>,
}

/// The objects that deploy one environment.
pub struct Group {
    pub engine: EngineKind,
    folder: RepoPath,
    deployers: Vec<Deployer>,
    /// The ApplicationSet's name.
    set_name: Option<String>,
    /// The ApplicationSet makes Applications that `deployers` does not describe.
    is_partial: bool,
    applications_sync: Option<String>,
    /// The hand-written object that applies the others.
    parent: Option<Deployer>,
}

impl Group {
    pub fn repository(&self) -> Option<String> {
        self.deployers.iter().find_map(|deployer| deployer.repository.clone())
    }
}

pub struct Adoption {
    pub drift: Vec<Diagnostic>,
    pub replaces: Vec<RepoPath>,
    pub takeover: String,
}

pub fn is_deployer(object: &Object) -> bool {
    flux::is_kustomization(object) || argo::is_application(object) || argo::is_set(object)
}

pub fn adopt(
    workspace: &Workspace,
    draft: &Draft,
    resolved: &Resolved,
    group: &Group,
    environment: &mut DraftEnvironment,
) -> Result<Adoption> {
    let tree = &**workspace.tree();
    let mut drift = Vec::new();
    let pairs = pair(workspace, resolved, group, &mut drift);
    let adopted: Vec<&Deployer> = pairs.iter().map(|(_, deployer)| *deployer).collect();
    check_whole(tree, group, &adopted)?;
    drift.extend(takeover::staying(tree, group, &adopted));
    let mut sharing: BTreeMap<&str, Vec<&Deployer>> = BTreeMap::new();
    group.deployers.iter().for_each(|one| sharing.entry(&one.name).or_default().push(one));
    for (name, users) in sharing.iter().filter(|(_, users)| users.len() > 1) {
        drift.push(
            Diagnostic::warning(format!(
                "{} hand-written objects share the name `{name}`",
                users.len()
            ))
            .at(users.last().and_then(|user| user.location.clone()))
            .note("a cluster can hold only one of them, so each unit gets a name of its own"),
        );
    }

    let mut units =
        settings::take_over(workspace, draft, &pairs, &mut environment.settings, &mut drift);
    let is_usable =
        |name: &str| check_name(name).is_ok() && sharing.get(name).is_some_and(|u| u.len() == 1);
    let named = pairs.iter().filter(|(_, deployer)| is_usable(&deployer.name));
    let names: Vec<_> =
        named.map(|(unit, deployer)| (unit.name.as_str(), deployer.name.as_str())).collect();
    let default = format!("{}-", environment.name);
    let prefix = names.iter().find_map(|(unit, name)| name.strip_suffix(unit)).unwrap_or(&default);
    if prefix != default {
        environment.settings["namePrefix"] = json!(prefix);
    }
    for (unit, name) in names.iter().filter(|(unit, name)| name.strip_prefix(prefix) != Some(unit))
    {
        units[unit]["objectName"] = json!(name);
    }
    for (unit, needs) in order::declared(resolved, &pairs, &mut drift) {
        units[unit]["dependsOn"] = json!(needs);
    }

    let takeover = takeover::steps(tree, draft, group, &adopted, environment);
    if let Some(policy) = &group.applications_sync {
        let patch = json!({"spec": {"syncPolicy": {"applicationsSync": policy}}});
        environment.settings["argo"]["set"]["ApplicationSet"] = patch;
    }
    if !units.is_null() {
        environment.settings["units"] = units;
    }
    let replaces: BTreeSet<_> = pairs.iter().map(|(_, deployer)| deployer.file.clone()).collect();
    environment.comments.push(format!("Taken over from the objects in {}.", group.folder));
    Ok(Adoption { drift, replaces: replaces.into_iter().collect(), takeover })
}

/// Each unit with the object that deploys it, by path or else by the app's name.
fn pair<'a>(
    workspace: &Workspace,
    resolved: &'a Resolved,
    group: &'a Group,
    drift: &mut Vec<Diagnostic>,
) -> Vec<(&'a Unit, &'a Deployer)> {
    let tree = &**workspace.tree();
    let app = |path: &'a str| app_folder(tree, path).rsplit('/').next();
    let mut free: Vec<&Unit> = resolved.units.iter().collect();
    let mut take = |is_it: &dyn Fn(&'a String) -> bool| {
        free.iter().position(|unit| unit.entries.iter().any(is_it)).map(|at| free.remove(at))
    };
    let exact = |one: &'a Deployer| (one, take(&|entry| entry == one.path.as_str()));
    let exact: Vec<_> = group.deployers.iter().map(exact).collect();
    let mut pairs = Vec::new();
    for (deployer, unit) in exact {
        let Deployer { path, name, .. } = deployer;
        let similar = unit.or_else(|| {
            // A folder that exists may well be another environment's overlay.
            take(&|entry| tree.item(path).is_none() && app(entry) == app(path.as_str()))
        });
        pairs.extend(similar.map(|unit| (unit, deployer)));
        if unit.is_some() {
            continue;
        }
        let fault =
            if tree.item(path).is_some() { "the stack does not list" } else { "does not exist" };
        let warning = Diagnostic::warning(format!("`{name}` deploys `{path}`, which {fault}"));
        let warning = warning.at(deployer.location.clone());
        drift.push(match similar {
            Some(unit) => warning.note(format!("it will deploy `{}`, as the stack says", unit.entries.join(", "))),
            None => warning.fix("add the folder to the stack, or keep this object by hand: removing it deletes what it deployed"),
        });
    }
    drift.extend(free.into_iter().map(|unit| {
        Diagnostic::warning(format!("no hand-written object deploys the unit `{}`", unit.name))
            .at(unit.location.clone())
            .note("it will be deployed from now on")
    }));
    pairs
}

/// Refuses a group whose takeover would delete something, or leave it with two owners.
fn check_whole(tree: &dyn Tree, group: &Group, adopted: &[&Deployer]) -> Result<()> {
    let Some(first) = adopted.first() else { return Ok(()) };
    if let Some(other) = adopted.iter().find(|other| other.namespace != first.namespace) {
        let message = format!("`{}` is in another namespace than `{}`", other.name, first.name);
        return Err(Diagnostic::error(message)
            .at(other.location.clone())
            .note("an environment keeps its objects in one namespace, and moving one would recreate it")
            .fix("give each namespace a stack of its own, then run `init` again"));
    }
    let Some(set) = &group.set_name else { return Ok(()) };
    let is_left = |one: &&Deployer| {
        tree.item(&one.path).is_some() && !adopted.iter().any(|taken| std::ptr::eq(*taken, *one))
    };
    if group.is_partial || group.deployers.iter().any(|one| is_left(&one)) {
        return Err(Diagnostic::error(format!("the ApplicationSet `{set}` makes Applications that cannot be taken over"))
            .at(first.location.clone())
            .note("the generated set would replace it, and Argo CD would delete those")
            .fix("keep only `list` elements for the stack's entries in it, with no `templatePatch`, then run `init` again"));
    }
    Ok(())
}
