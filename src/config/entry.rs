//! The settings of an environment whose Flux or Argo CD objects are written by hand.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Config, Environment, EnvironmentSettings};
use crate::diagnostic::{Diagnostic, Result};
use crate::tree::RepoPath;
use crate::yaml::Node;

/// The keys that mean something only where stackbridge writes the engine's objects.
const STACK_KEYS: &str = "stack engine revision manifests source acceptDifferences protect \
    inspectCharts charts chartsAsWritten namePrefix rootName defaults flux argo plain kluctl kpt k0s template";

/// The program that an Argo CD plugin runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PluginTool {
    Kustomize,
    Helm,
}

/// A cluster, as each engine knows it.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KnownCluster {
    /// The name that a unit's `cluster` and Argo CD know it by.
    pub name: String,
    /// Its URL in Argo CD. Default: Argo CD knows it by its name.
    pub server: Option<String>,
    /// The Secret from which Flux takes its kubeconfig.
    pub kube_config_secret: Option<String>,
    /// The labels of its Secret in Argo CD, which selectors match.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The annotations of that Secret, which templates can read.
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

impl Config {
    /// Fails unless the environment has either an `entry`, or a `stack` and an `engine`.
    pub(super) fn check_keys(&self, name: &str, written: &Node) -> Result<()> {
        if written["entry"].is_null() {
            if let Some(key) = ["stack", "engine"].into_iter().find(|key| written[*key].is_null()) {
                let fix =
                    "give it a `stack` and an `engine`, or the `entry` of hand-written objects";
                return Err(Diagnostic::error(format!("the environment `{name}` has no `{key}`"))
                    .at(self.locate(&["environments", name]))
                    .fix(fix));
            }
        } else if let Some(key) = STACK_KEYS.split_whitespace().find(|key| !written[*key].is_null())
        {
            return Err(Diagnostic::error(format!("`{key}` does nothing beside `entry`"))
                .at(self.locate(&["environments", name, key]))
                .fix("remove it: the hand-written objects say that themselves"));
        }
        Ok(())
    }

    /// Makes the environments of these entries the only ones. Each has the name and the settings of
    /// a configured one with that entry, if there is one, and else the name that is given.
    pub fn keep_only_entries(&mut self, entries: &[(RepoPath, String)]) -> Result<()> {
        let configured = std::mem::take(&mut self.environments);
        for (path, name) in entries {
            let entry = Some(path.relative_to(&self.home()));
            let settings = EnvironmentSettings { entry, ..Default::default() };
            let same = configured.iter().find(|other| other.is_entry() && other.stack == *path);
            let environment = match same {
                Some(configured) => configured.clone(),
                None => Environment { location: None, ..self.define(name, &settings)? },
            };
            self.environments.push(environment);
        }
        Ok(())
    }

    /// Fails unless the configuration or the command line has an environment of this name.
    pub fn require_environment(&self, name: &str) -> Result<()> {
        if self.settings.environments.contains_key(name) {
            Ok(())
        } else {
            self.environment(name).map(drop)
        }
    }
}
