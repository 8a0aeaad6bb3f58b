//! Which file each of a controller's objects goes in, and the kustomizations that list those.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value as Json;

use super::{Context, NO_ROOT_FILE, Output, fields};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::Unit;
use crate::yaml;

/// How a unit's file ends in a flat output, which it shares with files that people write.
pub(super) const FLAT_ENDING: &str = ".generated.yaml";
const LISTING: &str = "kustomization.yaml";

/// Names the folder, below the output, that one of the engine's `parents` lists.
pub fn parent_folder(parent: &str) -> String {
    format!("parents/{parent}")
}

/// Returns the kustomizations that hand-written parents list, with nothing in them. They stay when
/// an environment leaves the engine, since a parent that lacks one no longer builds.
pub fn empty_listings(
    environment: &Environment,
    engine: EngineKind,
) -> Result<BTreeMap<String, String>> {
    let text = yaml::to_string(&fields::kustomization(&[] as &[&str]))?;
    let folders = listed_folders(environment, engine).into_iter();
    Ok(folders.map(|folder| (format!("{folder}{LISTING}"), text.clone())).collect())
}

/// Lists the folders that have a kustomization, as the starts of their files' names.
fn listed_folders(environment: &Environment, engine: EngineKind) -> Vec<String> {
    let placement = environment.settings.placement(engine);
    let parents = placement.parents.iter().map(|name| format!("{}/", parent_folder(name)));
    parents.chain([String::new()]).filter(|_| !placement.is_flat).collect()
}

impl Context<'_> {
    /// Names the file of a unit's deployer.
    pub(super) fn unit_file(&self, unit: &Unit) -> String {
        if self.environment.placement().is_flat {
            return format!("{}{FLAT_ENDING}", unit.name);
        }
        self.below_parent(unit, &format!("units/{}.yaml", unit.name))
    }

    /// Names the file of the ApplicationSet that has this name and this unit.
    pub(super) fn set_file(&self, name: &str, member: &Unit) -> String {
        let is_usual =
            name == self.environment.root_name() && !self.environment.placement().is_flat;
        let start = if is_usual { String::new() } else { format!("{name}.") };
        self.below_parent(member, &format!("{start}applicationset.yaml"))
    }

    fn below_parent(&self, unit: &Unit, file: &str) -> String {
        let parent = self.environment.parent_of(&unit.settings);
        parent.map_or_else(|| file.to_owned(), |name| format!("{}/{file}", parent_folder(name)))
    }
}

impl Output {
    /// Adds the objects, and the kustomizations that list them in this order.
    pub(super) fn add_listed(
        &mut self,
        context: &Context,
        objects: Vec<(String, Json)>,
    ) -> Result<()> {
        let environment = context.environment;
        check_placement(environment)?;
        let mut left: Vec<&str> = objects.iter().map(|(name, _)| name.as_str()).collect();
        for folder in listed_folders(environment, environment.engine) {
            let own = left.extract_if(.., |name| name.starts_with(&folder));
            let own: Vec<_> = own.filter_map(|name| name.strip_prefix(&folder)).collect();
            self.add(&format!("{folder}{LISTING}"), &fields::kustomization(&own))?;
        }
        if environment.is_rootless() {
            let text = "# Hand-written objects apply these files, so there is no root.\n";
            self.files.insert(NO_ROOT_FILE.to_owned(), text.to_owned());
        }
        let texts = objects.into_par_iter().map(|(name, json)| Ok((name, yaml::to_string(&json)?)));
        self.files.extend(texts.collect::<Result<Vec<_>>>()?);
        Ok(())
    }
}

/// Fails on settings with which nothing would apply some of the objects.
fn check_placement(environment: &Environment) -> Result<()> {
    let placement = environment.placement();
    let message = if placement.is_flat && !placement.parents.is_empty() {
        "a `flat` output has no folders for `parents`"
    } else if !environment.is_rootless() && (placement.is_flat || !placement.parents.is_empty()) {
        "`flat` and `parents` mean nothing without `appliedFrom`"
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(message).at(environment.location.clone()).fix("remove that setting"))
}
