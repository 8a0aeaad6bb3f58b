//! Takes over hand-written Flux and Argo CD objects, so that moving to stackbridge recreates nothing.

mod argo;
mod flux;
mod grouping;
mod order;
mod settings;

pub use grouping::{groups, match_stacks, stack_the_rest};

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::draft::{Draft, DraftEnvironment};
use crate::config::{EngineKind, check_name};
use crate::diagnostic::{Diagnostic, Location};
use crate::object::Object;
use crate::stack::{Unit, app_folder};
use crate::tree::RepoPath;
use crate::workspace::{Resolved, Workspace};

/// A hand-written Kustomization or Application, or one element of an ApplicationSet.
#[derive(Clone)]
pub struct Deployer {
    name: String,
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
) -> Adoption {
    let mut drift = Vec::new();
    let pairs = pair(workspace, resolved, group, &mut drift);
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

    let takeover = takeover(draft, group, environment);
    if !units.is_null() {
        environment.settings["units"] = units;
    }
    let replaces: BTreeSet<_> = pairs.iter().map(|(_, deployer)| deployer.file.clone()).collect();
    environment.comments.push(format!("Taken over from the objects in {}.", group.folder));
    Adoption { drift, replaces: replaces.into_iter().collect(), takeover }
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
        let similar = unit.or_else(|| take(&|entry| app(entry) == app(path.as_str())));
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

/// Whatever applies the hand-written objects must find the generated ones in their place, or it
/// prunes them, and their workloads with them. Returns the steps for the user.
fn takeover(draft: &Draft, group: &Group, environment: &mut DraftEnvironment) -> String {
    let settings = &mut environment.settings;
    if let (Some(parent), EngineKind::ArgoAppOfApps) = (&group.parent, group.engine) {
        settings["rootName"] = json!(parent.name);
        return format!(
            "Push the generated files, then run the commands that `generate` prints: they point `{}` at the new folder.\n\
             Only then delete the hand-written objects, and `{}` from {}.",
            parent.name, parent.name, parent.file
        );
    }
    if let Some(name) = &group.set_name {
        settings["rootName"] = json!(name);
    }
    let mut output =
        draft.home.child(&format!("stacks/{}/{}", group.engine.family(), environment.name));
    if group.engine == EngineKind::Flux && group.parent.is_some() {
        output = group.folder.child("stackbridge");
        settings["flux"]["output"] = json!(output.relative_to(&draft.home));
        return format!(
            "Delete the hand-written objects in the commit that adds {output}. If a kustomization.yaml lists\n\
             them, list that folder in their place. Flux already applies it, so skip the command that `generate` prints."
        );
    }
    format!(
        "If an engine applies the hand-written objects, make it apply {output} in the same commit that deletes\n\
         them, and do not apply root.yaml. If they were applied by hand, run the commands that `generate` prints."
    )
}
