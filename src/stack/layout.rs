//! Groups a stack's entries into named units. Nothing is rendered here.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::entry::{Entry, EntryTarget, remote_key, split_lock_key};
use super::flatten::{Flattened, Step, flatten};
use super::names::{app_folder, fresh_names, object_name, valid_name, without_versions};
use crate::config::{Config, Environment, UnitSettings};
use crate::diagnostic::{Diagnostic, Location, Result};
use crate::kustomize::is_remote;
use crate::lock::LockedUnits;
use crate::model::Unit;
use crate::tree::{RepoPath, Tree};

/// A stack's entries, grouped into named units.
#[derive(Debug)]
pub struct Layout {
    pub stack: RepoPath,
    /// The folder of the stack's generated overlays.
    pub overlays: RepoPath,
    /// In name order.
    pub units: Vec<Slot>,
    /// The only files whose content it depends on, apart from the configuration and the lock.
    pub files: Vec<RepoPath>,
    /// The names in the settings that mark a nested stack.
    split_names: BTreeSet<String>,
    pub(super) entries: Vec<Entry>,
    pub(super) steps: Vec<Step>,
}

/// A unit that is not rendered yet.
#[derive(Debug)]
pub struct Slot {
    pub name: String,
    pub object_name: String,
    pub settings: UnitSettings,
    /// The one folder that the unit builds, if the stack can add nothing to it.
    pub plain_folder: Option<RepoPath>,
    pub(super) entries: Vec<usize>,
}

impl Layout {
    /// Reads an environment's stack and names its units.
    pub fn read(
        tree: &dyn Tree,
        config: &Config,
        environment: &Environment,
        locked: &LockedUnits,
    ) -> Result<Self> {
        let stack = &environment.stack;
        let listed_at = config.locate_stack(environment);
        let mut split_names = BTreeSet::new();
        let found = flatten(tree, stack, listed_at.clone(), &mut |folder| {
            let (name, split) = split_setting(tree, environment, folder)?;
            split_names.insert(name.to_owned());
            Some(split)
        })?;
        if found.entries.is_empty() {
            return Err(empty_stack(stack).at(listed_at));
        }

        let mut members: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, name) in name_all(tree, environment, locked, &found.entries).enumerate() {
            members.entry(name).or_default().push(index);
        }
        let prefix = environment.name_prefix();
        let mut units = Vec::new();
        for (name, entries) in members {
            let settings = environment.unit(&name).clone();
            let plain_folder = if let [only] = entries[..]
                && let EntryTarget::Folder(folder) = &found.entries[only].target
                && !found.steps.iter().any(|step| step.entries.contains(&only))
            {
                Some(folder.clone())
            } else {
                None
            };
            let object_name =
                settings.object_name.clone().unwrap_or_else(|| object_name(&prefix, &name));
            units.push(Slot { name, object_name, settings, plain_folder, entries });
        }
        let Flattened { entries, steps, files } = found;
        let overlays = overlay_folder(&environment.home, stack);
        Ok(Self { stack: stack.clone(), overlays, units, files, split_names, entries, steps })
    }

    /// Returns every name that unit settings may have.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.units.iter().map(|slot| &slot.name).chain(&self.split_names).map(String::as_str)
    }

    /// Returns the folders among a unit's entries, and where each is listed.
    pub fn folders_of(&self, slot: &Slot) -> impl Iterator<Item = (&RepoPath, &Location)> {
        let entries = slot.entries.iter().map(|&entry| &self.entries[entry]);
        entries.filter_map(|entry| match &entry.target {
            EntryTarget::Folder(folder) => Some((folder, &entry.location)),
            _ => None,
        })
    }

    /// Returns the folders among all entries.
    pub fn entry_folders(&self) -> BTreeSet<RepoPath> {
        let folders = self.units.iter().flat_map(|slot| self.folders_of(slot));
        folders.map(|(folder, _)| folder.clone()).collect()
    }

    /// Whether the stack only lists things, and does nothing to them.
    pub fn is_plain_list(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the stack may copy a value from one unit's objects into another's.
    pub fn may_copy_between_units(&self) -> bool {
        self.steps.iter().any(|step| {
            let fields = &step.kustomization.fields;
            ["replacements", "vars", "transformers"]
                .iter()
                .any(|key| !fields[key].items().is_empty())
        })
    }

    /// Returns a unit with what the layout knows of it: its names, entries and settings.
    pub fn empty_unit(&self, slot: &Slot) -> Unit {
        Unit {
            name: slot.name.clone(),
            object_name: slot.object_name.clone(),
            entries: self.keys(slot),
            lock_keys: slot.entries.iter().map(|&entry| self.entries[entry].lock_key()).collect(),
            location: slot.entries.first().map(|&entry| self.entries[entry].location.clone()),
            settings: slot.settings.clone(),
            ..Unit::default()
        }
    }

    /// Returns the keys of a unit's entries.
    pub fn keys(&self, slot: &Slot) -> Vec<String> {
        slot.entries.iter().map(|&entry| self.entries[entry].key.clone()).collect()
    }
}

/// Returns the error for a stack without objects. An engine would take an empty stack as the order
/// to delete everything.
pub fn empty_stack(stack: &RepoPath) -> Diagnostic {
    Diagnostic::error(format!("the stack `{stack}` holds no objects"))
        .note("an engine would delete everything that it has deployed")
        .fix("list at least one app under `resources:`")
}

/// Returns `stacks/units/<stack>`, where the name is the stack's path below any `stacks/` folder.
pub fn overlay_folder(home: &RepoPath, stack: &RepoPath) -> RepoPath {
    let path = stack.strip_prefix(home).unwrap_or(stack.as_str());
    let below = format!("/{path}");
    let segments = below.split_once("/stacks/").map_or(path, |(_, rest)| rest).split('/');
    let name = segments.map(valid_name).collect::<Vec<_>>().join(".");
    let name = name.trim_matches('.');
    home.child(&format!("stacks/units/{}", if name.is_empty() { "root" } else { name }))
}

/// Finds a folder's `split` setting, by its path or by the name that it would have as a unit.
fn split_setting<'a>(
    tree: &dyn Tree,
    environment: &'a Environment,
    folder: &RepoPath,
) -> Option<(&'a str, bool)> {
    environment.units.iter().find_map(|(name, unit)| {
        let split = unit.split?;
        let app = app_folder(tree, folder.as_str()).rsplit('/').next()?;
        let is_meant = if unit.paths.is_empty() {
            [app, &without_versions(app)].iter().any(|own| valid_name(own) == *name)
        } else {
            unit.paths.iter().any(|path| path == folder.as_str())
        };
        is_meant.then_some((name.as_str(), split))
    })
}

/// Returns each entry's unit name: from the configuration, else the lock, else its own path.
fn name_all(
    tree: &dyn Tree,
    environment: &Environment,
    locked: &LockedUnits,
    entries: &[Entry],
) -> impl Iterator<Item = String> + use<> {
    let mut names = configured_names(environment, entries);
    keep_locked_names(tree, locked, entries, &mut names);
    let taken: BTreeSet<String> = names.iter().flatten().cloned().collect();
    let unnamed = entries.iter().zip(&names).filter(|(_, name)| name.is_none());
    let unnamed: Vec<&Entry> = unnamed.map(|(entry, _)| entry).collect();
    let mut fresh =
        fresh_names(tree, &unnamed, entries, &taken, environment.is_configured()).into_iter();
    names.into_iter().filter_map(move |name| name.or_else(|| fresh.next()))
}

/// Finds for each entry the unit with the longest of `paths` that holds it, or else holds a stack
/// that leads to it.
fn configured_names(environment: &Environment, entries: &[Entry]) -> Vec<Option<String>> {
    let mut owners: HashMap<String, &str> = HashMap::new();
    for (name, unit) in environment.units.iter().filter(|(_, unit)| unit.split != Some(true)) {
        for path in &unit.paths {
            owners.insert(if is_remote(path) { remote_key(path) } else { path.clone() }, name);
        }
    }
    entries.iter().map(|entry| owner_of(entry, &owners).map(str::to_owned)).collect()
}

fn owner_of<'a>(entry: &Entry, owners: &HashMap<String, &'a str>) -> Option<&'a str> {
    let nested_stacks = entry.stacks.iter().skip(1).rev().map(RepoPath::as_str);
    [entry.key.as_str()].into_iter().chain(nested_stacks).find_map(|key| {
        let folders = key.rmatch_indices('/').filter_map(|(at, _)| key.get(..at));
        [key].into_iter().chain(folders).chain(["."]).find_map(|path| owners.get(path).copied())
    })
}

/// What an entry and a key of the lock must share to match, from the strictest to the loosest.
#[derive(Clone, Copy)]
enum MatchBy {
    Entry,
    AppAndStacks,
    Folder,
    App,
    UnversionedApp,
    AppName,
}

impl MatchBy {
    /// Returns the part of `lock_key` that is compared.
    fn key(self, tree: &dyn Tree, lock_key: &str) -> String {
        let (own, stacks) = split_lock_key(lock_key);
        match self {
            Self::Entry => lock_key.to_owned(),
            Self::AppAndStacks => format!("{} {stacks}", app_folder(tree, own)),
            Self::Folder => own.to_owned(),
            Self::App => app_folder(tree, own).to_owned(),
            Self::UnversionedApp => without_versions(app_folder(tree, own)),
            Self::AppName => {
                without_versions(app_folder(tree, own).rsplit('/').next().unwrap_or_default())
            }
        }
    }
}

/// Matches entries with the lock ever more loosely: the same entry, the same app, the same app but
/// for a version, an app of the same name. A match counts only if it is the only one, both ways.
fn keep_locked_names(
    tree: &dyn Tree,
    locked: &LockedUnits,
    entries: &[Entry],
    names: &mut [Option<String>],
) {
    use MatchBy::{App, AppAndStacks, AppName, Folder, UnversionedApp};
    for by in [MatchBy::Entry, AppAndStacks, Folder, App, UnversionedApp, AppName] {
        let used: BTreeSet<String> = names.iter().flatten().cloned().collect();
        let mut offers: HashMap<String, Vec<&String>> = HashMap::new();
        for (name, keys) in locked.iter().filter(|(name, _)| !used.contains(*name)) {
            // In `app-7` the number is part of the name, not a version.
            if !matches!(by, UnversionedApp | AppName) || without_versions(name) == *name {
                keys.iter().for_each(|key| offers.entry(by.key(tree, key)).or_default().push(name));
            }
        }
        if offers.is_empty() {
            continue;
        }
        let mut claims: HashMap<&String, Vec<usize>> = HashMap::new();
        for (index, entry) in entries.iter().enumerate().filter(|(i, _)| names[*i].is_none()) {
            if let Some([name]) = offers.get(&by.key(tree, &entry.lock_key())).map(Vec::as_slice) {
                claims.entry(name).or_default().push(index);
            }
        }
        for (name, claimants) in claims {
            if let [only] = claimants.as_slice() {
                names[*only] = Some(name.clone());
            }
        }
    }
}
