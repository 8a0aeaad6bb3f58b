//! Takes over hand-written Flux and Argo CD objects, so that moving to stackbridge recreates nothing.

mod grouping;
mod order;
mod settings;
mod takeover;

pub use grouping::{groups, match_stacks, stack_the_rest};

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::draft::{Draft, DraftEnvironment};
use crate::config::{Fields, check_name};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::{HandWritten, HandWrittenSet};
use crate::k8s::json::combine;
use crate::model::Unit;
use crate::stack::app_folder;
use crate::tree::{RepoPath, Tree};
use crate::workspace::{Resolved, Workspace};

/// The hand-written objects that deploy one environment.
pub struct Group {
    pub found: HandWrittenSet,
    folder: RepoPath,
    /// The hand-written object that applies the others.
    parent: Option<HandWritten>,
}

impl Group {
    /// Returns the URL that the objects read from.
    pub fn repository(&self) -> Option<String> {
        self.found.deployers.iter().find_map(|old| old.deployer.source.origin.repository.clone())
    }
}

/// A unit, and the hand-written object that deploys it now.
type Pair<'a> = (&'a Unit, &'a HandWritten);

/// What taking over a group involves.
pub struct Adoption {
    pub drift: Vec<Diagnostic>,
    pub replaces: Vec<RepoPath>,
    pub takeover: String,
}

/// Gives a unit that is named after its environment, as `apps/staging` is, the name of its deployer. So
/// it has the same name in each environment, which `promote` needs.
pub fn rename_namesake(
    units: &[Unit],
    group: &Group,
    draft: &Draft,
    environment: &mut DraftEnvironment,
) {
    let Some(unit) = units.iter().find(|unit| unit.name == environment.name) else { return };
    let old = group.found.deployers.iter().find(|old| unit.entries == [old.path().to_string()]);
    let is_free = |name: &str| check_name(name).is_ok() && units.iter().all(|it| it.name != name);
    if let Some(old) = old.filter(|old| is_free(old.name())) {
        environment.settings["units"][old.name()]["paths"] =
            json!([old.path().relative_to(&draft.home)]);
    }
}

/// Adds the order that the group declares, and returns where that contradicts the manifests.
pub fn keep_order(
    tree: &dyn Tree,
    resolved: &Resolved,
    group: &Group,
    environment: &mut DraftEnvironment,
) -> Vec<Diagnostic> {
    let (pairs, mut drift) = (pair(tree, &resolved.units, group, &mut Vec::new()), Vec::new());
    for (unit, needs) in order::declared(resolved, &pairs, &mut drift) {
        environment.settings["units"][unit]["dependsOn"] = json!(needs);
    }
    drift
}

/// Adds the settings that make the environment's generated objects like the group's.
pub fn adopt(
    workspace: &Workspace,
    draft: &Draft,
    outlines: &[Unit],
    group: &Group,
    environment: &mut DraftEnvironment,
) -> Result<Adoption> {
    let tree = &**workspace.tree();
    let mut drift = Vec::new();
    let pairs = pair(tree, outlines, group, &mut drift);
    let adopted: Vec<&HandWritten> = pairs.iter().map(|(_, old)| *old).collect();
    check_whole(tree, group, &adopted)?;
    drift.extend(takeover::staying(tree, group, &adopted));
    let mut sharing: BTreeMap<&str, Vec<&HandWritten>> = BTreeMap::new();
    for old in &group.found.deployers {
        sharing.entry(old.name()).or_default().push(old);
    }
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

    let mut units = settings::take_over(draft, &pairs, &mut environment.settings);
    let mut names: Vec<_> =
        pairs.iter().map(|(unit, old)| (unit.name.as_str(), old.name())).collect();
    names.retain(|(_, name)| {
        check_name(name).is_ok() && sharing.get(name).is_some_and(|u| u.len() == 1)
    });
    let default = format!("{}-", environment.name);
    let prefixes: Vec<_> =
        names.iter().filter_map(|(unit, name)| name.strip_suffix(unit)).collect();
    let uses = |prefix: &str| prefixes.iter().filter(|other| **other == prefix).count();
    // One name that happens to end in its unit's says nothing of the others.
    let prefix =
        prefixes.iter().copied().find(|it| uses(it) * 2 >= names.len()).unwrap_or(&default);
    if prefix != default {
        environment.settings["namePrefix"] = json!(prefix);
    }
    for (unit, name) in names.iter().filter(|(unit, name)| name.strip_prefix(prefix) != Some(unit))
    {
        units[unit]["objectName"] = json!(name);
    }

    let takeover = takeover::steps(tree, draft, group, &adopted, environment);
    if let (Json::Object(settings), Json::Object(more)) =
        (&mut environment.settings, &group.found.settings)
    {
        combine(settings, more.clone());
    }
    if let (Json::Object(settings), false) = (&mut environment.settings, units.is_null()) {
        let renamed = settings.shift_remove("units").unwrap_or(json!({}));
        settings.insert("units".to_owned(), renamed);
        combine(settings, Fields::from_iter([("units".to_owned(), units)]));
    }
    let replaces: BTreeSet<_> = adopted.iter().map(|old| old.file()).collect();
    environment.comments.push(format!("Taken over from the objects in {}.", group.folder));
    Ok(Adoption { drift, replaces: replaces.into_iter().collect(), takeover })
}

/// Pairs each unit with the object that deploys it, by path or else by the app's name.
fn pair<'a>(
    tree: &dyn Tree,
    units: &'a [Unit],
    group: &'a Group,
    drift: &mut Vec<Diagnostic>,
) -> Vec<Pair<'a>> {
    let mut free: Vec<&Unit> = units.iter().collect();
    let mut exact = Vec::new();
    for old in &group.found.deployers {
        exact.push((old, take_unit(&mut free, |entry| entry == old.path().as_str())));
    }
    let mut pairs = Vec::new();
    for (old, unit) in exact {
        if let Some(unit) = unit {
            pairs.push((unit, old));
            continue;
        }
        let (name, path) = (old.name(), old.path());
        // A folder that exists may well be another environment's overlay.
        let exists = tree.item(path).is_some();
        let similar = take_unit(&mut free, |entry| {
            !exists && app_name(tree, entry) == app_name(tree, path.as_str())
        });
        pairs.extend(similar.map(|unit| (unit, old)));
        let fault = if exists { "the stack does not list" } else { "does not exist" };
        let warning = Diagnostic::warning(format!("`{name}` deploys `{path}`, which {fault}"));
        let warning = warning.at(old.location.clone());
        drift.push(match similar {
            Some(unit) => warning
                .note(format!("it will deploy `{}`, as the stack says", unit.entries.join(", "))),
            None => warning.fix(
                "add the folder to the stack, or keep this object by hand: removing \
                it deletes what it deployed",
            ),
        });
    }
    drift.extend(free.into_iter().map(|unit| {
        Diagnostic::warning(format!("no hand-written object deploys the unit `{}`", unit.name))
            .at(unit.location.clone())
            .note("it will be deployed from now on")
    }));
    pairs
}

/// Removes the first unit that has a matching entry, and returns it.
fn take_unit<'a>(units: &mut Vec<&'a Unit>, matches: impl Fn(&str) -> bool) -> Option<&'a Unit> {
    let at = units.iter().position(|unit| unit.entries.iter().any(|entry| matches(entry)))?;
    Some(units.remove(at))
}

fn app_name<'a>(tree: &dyn Tree, path: &'a str) -> Option<&'a str> {
    app_folder(tree, path).rsplit('/').next()
}

/// Refuses a group whose takeover would delete something, or leave it with two owners.
fn check_whole(tree: &dyn Tree, group: &Group, adopted: &[&HandWritten]) -> Result<()> {
    let Some(first) = adopted.first() else { return Ok(()) };
    let namespace = &first.deployer.id.namespace;
    if let Some(other) = adopted.iter().find(|other| other.deployer.id.namespace != *namespace) {
        let message = format!("`{}` is in another namespace than `{}`", other.name(), first.name());
        return Err(Diagnostic::error(message)
            .at(other.location.clone())
            .note("`init` keeps an environment's objects in one namespace, and moving one would recreate it"));
    }
    let Some(set) = &group.found.set_name else { return Ok(()) };
    let mut existing = group.found.deployers.iter().filter(|old| tree.item(old.path()).is_some());
    if group.found.is_partial
        || existing.any(|old| !adopted.iter().any(|taken| std::ptr::eq(*taken, old)))
    {
        return Err(Diagnostic::error(format!(
            "the ApplicationSet `{set}` makes Applications that cannot be taken over"
        ))
        .at(first.location.clone())
        .note("the generated set would replace it, and Argo CD would delete those"));
    }
    Ok(())
}
