//! Merges and checks the settings of an environment's units.

use std::collections::BTreeMap;

use super::placement::SetChoice;
use super::{Config, EnvironmentSettings, UnitSettings, check_name};
use crate::diagnostic::{Diagnostic, Location, Result, suggest};
use crate::kustomize::is_remote;
use crate::tree::RepoPath;

/// Finds keys below one unit's settings.
type Locate<'a> = &'a dyn Fn(&[&str]) -> Option<Location>;

impl Config {
    /// Lays each unit's settings for all environments, and then its own, over the defaults. The
    /// stack's paths start from `top`.
    pub(super) fn units_of(
        &self,
        environment: &str,
        settings: &EnvironmentSettings,
        top: &RepoPath,
    ) -> Result<BTreeMap<String, UnitSettings>> {
        let mut units = BTreeMap::new();
        for (name, given) in self.settings.units.iter().chain(&settings.units) {
            let below = units.remove(name).unwrap_or_else(|| settings.defaults.clone());
            units.insert(name.clone(), below.overlaid(given.clone()));
        }
        for (name, unit) in &mut units {
            let at = |keys: &[&str]| self.locate_unit(environment, name, keys);
            check_name(name).map_err(|error| error.at(at(&[])))?;
            settle(unit, settings, top, &at)?;
        }
        Ok(units)
    }

    /// Checks the environment's `defaults`, and resolves their paths.
    pub(super) fn defaults_of(
        &self,
        environment: &str,
        settings: &EnvironmentSettings,
        top: &RepoPath,
    ) -> Result<UnitSettings> {
        let at = |keys: &[&str]| {
            self.locate(&[&["environments", environment, "defaults"], keys].concat())
        };
        let mut defaults = settings.defaults.clone();
        let own = [
            ("paths", !defaults.paths.is_empty()),
            ("split", defaults.split.is_some()),
            ("objectName", defaults.object_name.is_some()),
        ];
        if let Some((key, _)) = own.iter().find(|(_, is_set)| *is_set) {
            let error = Diagnostic::error(format!("`{key}` cannot be the same for every unit"));
            return Err(error.at(at(&[key])).fix("move it to its unit, under `units`"));
        }
        settle(&mut defaults, settings, top, &at)?;
        Ok(defaults)
    }
}

/// Checks a unit's names, and spells its paths from the repository's root.
fn settle(
    unit: &mut UnitSettings,
    environment: &EnvironmentSettings,
    top: &RepoPath,
    at: Locate,
) -> Result<()> {
    let set = match &unit.application_set {
        Some(SetChoice::Named(name)) => Some(name),
        _ => None,
    };
    for (key, name) in [("objectName", unit.object_name.as_ref()), ("applicationSet", set)] {
        let mut labels = name.iter().flat_map(|name| name.split('.'));
        labels.try_for_each(check_name).map_err(|error| error.at(at(&[key])))?;
    }
    for (key, name) in [("objectNamespace", &unit.object_namespace), ("parent", &unit.parent)] {
        let name = name.as_deref().filter(|name| !name.is_empty());
        name.map_or(Ok(()), check_name).map_err(|error| error.at(at(&[key])))?;
    }
    let parents = environment.flux.parents.iter().chain(&environment.argo.parents);
    check_listed(unit.parent.as_deref(), "parents", parents).map_err(|e| e.at(at(&["parent"])))?;
    let clusters = environment.clusters.iter().flatten().map(|cluster| &cluster.name);
    check_listed(unit.cluster(), "clusters", clusters).map_err(|e| e.at(at(&["cluster"])))?;

    let paths = unit.paths.iter_mut().filter(|path| !is_remote(path)).map(|path| ("paths", path));
    let components = unit.components.iter_mut().flatten().map(|path| ("components", path));
    for (key, path) in paths.chain(components) {
        let joined = top.join(path).filter(|_| !is_remote(path)).ok_or_else(|| {
            Diagnostic::error(format!("`{path}` is outside the repository"))
                .at(at(&[key, path]))
                .fix("give the folder's path from this file's folder")
        })?;
        *path = joined.to_string();
    }
    Ok(())
}

/// Fails if a name is given, and is not in the list under `key`.
fn check_listed<'a>(
    name: Option<&str>,
    key: &str,
    listed: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let listed: Vec<&str> = listed.map(String::as_str).collect();
    match name.filter(|name| !name.is_empty() && !listed.contains(name)) {
        None => Ok(()),
        Some(name) => {
            let error =
                Diagnostic::error(format!("`{name}` is not among the environment's `{key}`"));
            Err(error.fix(if listed.is_empty() {
                "list it there".into()
            } else {
                suggest(name, listed)
            }))
        }
    }
}
