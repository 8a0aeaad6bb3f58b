//! The settings of an environment whose Flux or Argo CD objects are written by hand.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Config, EnvironmentSettings};
use crate::diagnostic::{Diagnostic, Result};
use crate::tree::RepoPath;
use crate::yaml::Node;

/// The keys that mean something only where stackbridge writes the engine's objects.
const STACK_KEYS: &str = "stack engine revision manifests source acceptDifferences protect \
    namePrefix rootName flux argo plain kluctl kpt k0s template";

/// The program that an Argo CD plugin runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PluginTool {
    Kustomize,
    Helm,
}

/// A cluster as its Secret in Argo CD describes it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnownCluster {
    pub name: String,
    pub server: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

impl Config {
    /// Fails unless the environment has either an `entry`, or a `stack` and an `engine`.
    pub(super) fn check_keys(&self, name: &str, written: &Node) -> Result<()> {
        if written["entry"].is_null() {
            let missing = ["stack", "engine"].into_iter().find(|key| written[*key].is_null());
            return missing.map_or(Ok(()), |key| {
                Err(Diagnostic::error(format!("the environment `{name}` has no `{key}`"))
                    .at(self.locate(&["environments", name]))
                    .fix("give it a `stack` and an `engine`, or the `entry` of hand-written objects"))
            });
        }
        STACK_KEYS.split_whitespace().find(|key| !written[*key].is_null()).map_or(Ok(()), |key| {
            Err(Diagnostic::error(format!("`{key}` does nothing beside `entry`"))
                .at(self.locate(&["environments", name, key]))
                .fix("remove it: the hand-written objects say that themselves"))
        })
    }

    /// Makes the environment of this entry the only one. It has the name and the settings of a
    /// configured one with that entry, if there is one, and else is called `name`.
    pub fn keep_only_entry(&mut self, entry: &RepoPath, name: &str) -> Result<()> {
        self.environments.retain(|other| other.is_entry() && other.stack == *entry);
        self.environments.truncate(1);
        if self.environments.is_empty() {
            let entry = Some(entry.relative_to(&self.home()));
            let mut environment = self.define(name, &EnvironmentSettings { entry, ..Default::default() })?;
            environment.location = None;
            self.environments.push(environment);
        }
        Ok(())
    }

    /// Fails unless the configuration or the command line has an environment of this name.
    pub fn require_environment(&self, name: &str) -> Result<()> {
        if self.settings.environments.contains_key(name) { Ok(()) } else { self.environment(name).map(drop) }
    }
}
