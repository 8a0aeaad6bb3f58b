//! What an engine is told, and what it writes.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Templates, rendered};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::git::Repo;
use crate::graph::Graph;
use crate::k8s::{Kinds, Object};
use crate::model::{Deployer, DeployerId, Origin, SyncPolicy, Unit, UnitSource};
use crate::tree::RepoPath;
use crate::yaml;

/// The longest value of a label.
const MAX_LABEL_LENGTH: usize = 63;

/// An environment and its repository: all that one unit's deployer depends on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub environment: &'a Environment,
    pub repository: Option<&'a str>,
    pub branch: &'a str,
    /// The clone, which tells a tag from a branch.
    pub repo: Option<&'a Repo>,
}

/// An environment's units and their order.
pub struct Deployment<'a> {
    pub context: Context<'a>,
    pub units: &'a [Unit],
    pub graph: &'a Graph,
    pub kinds: &'a Kinds,
    /// The folders that are git submodules.
    pub submodules: &'a [RepoPath],
    /// Empty but for the `template` engine.
    pub templates: &'a Templates,
}

/// An environment's files, and what to tell the user.
#[derive(Debug, Default)]
pub struct Output {
    /// Texts by their path in the environment's folder. The header is added later.
    pub files: BTreeMap<String, String>,
    pub connect: Connect,
    pub warnings: Vec<Diagnostic>,
}

/// How to connect a cluster to an engine's files.
#[derive(Clone, Debug, Default)]
pub struct Connect {
    /// The commands to run, once, from the repository's root.
    pub commands: Vec<String>,
    /// What to know before running them.
    pub advice: Vec<String>,
}

/// Returns the `once` units and all that they need, wave by wave.
pub fn bootstrap_units(units: &[Unit], graph: &Graph) -> Vec<usize> {
    let mut is_needed: Vec<bool> = units.iter().map(Unit::is_once).collect();
    let in_order = graph.waves().concat();
    for &unit in in_order.iter().rev() {
        if is_needed[unit] {
            graph.needs(unit).iter().for_each(|&other| is_needed[other] = true);
        }
    }
    in_order.into_iter().filter(|&unit| is_needed[unit]).collect()
}

impl<'a> Context<'a> {
    /// Whether a controller reads the unit as YAML that `generate` has rendered.
    pub fn is_rendered(&self, unit: &Unit) -> bool {
        self.environment.is_hydrated() || unit.is_rendered
    }

    /// Returns where the engine finds a unit. Hydrated YAML is in this repository's output.
    pub fn source_of(&self, unit: &Unit) -> (Origin, RepoPath) {
        if self.is_rendered(unit) {
            (Origin::default(), self.environment.output.child(&rendered::folder_name(unit)))
        } else {
            (unit.origin.clone(), unit.path.clone())
        }
    }

    /// Declares a deployer that does just what the unit's settings say.
    pub(super) fn deployer_from_settings(&self, unit: &Unit) -> Deployer {
        let engine = self.environment.engine;
        let (origin, path) = self.source_of(unit);
        Deployer {
            id: DeployerId {
                kind: engine.to_string(),
                name: unit.name.clone(),
                ..Default::default()
            },
            engine,
            unit: unit.name.clone(),
            source: UnitSource { origin, path, ..UnitSource::default() },
            policy: SyncPolicy {
                prune: unit.prunes(),
                on_removal: unit.on_removal(),
                is_once: unit.is_once(),
                allows_empty: true,
                ..SyncPolicy::default()
            },
            ..Deployer::default()
        }
    }

    /// Finishes a controller's declaration, given what it `read` back from the unit's object.
    pub(super) fn declared(&self, unit: &Unit, read: Option<Deployer>) -> Deployer {
        let Some(mut deployer) = read else {
            let mut deployer = self.deployer_from_settings(unit);
            deployer.source.opaque = Some("an object that `set` has made unreadable".to_owned());
            return deployer;
        };
        deployer.unit.clone_from(&unit.name);
        deployer.within(self.environment, self.branch)
    }

    pub(super) fn repository(&self) -> Result<&'a str> {
        self.repository.ok_or_else(|| {
            let fix = if self.environment.is_configured() {
                "set `repository:` in stackbridge.yaml, or add a git remote named `origin`"
            } else {
                "pass `--repo-url URL`, or add a git remote named `origin`"
            };
            Diagnostic::error("the repository's URL is not known")
                .at(self.environment.location.clone())
                .note("the engine needs it to read the manifests")
                .fix(fix)
        })
    }

    /// Spells a file of the environment's folder as a word for a shell.
    pub(super) fn shell_path(&self, name: &str) -> String {
        let path = self.environment.output.child(name).to_string();
        shlex::try_quote(&path).unwrap_or_default().into_owned()
    }

    /// Spells the command that applies these files of the environment's folder.
    pub(super) fn apply_command(&self, files: &[&str]) -> String {
        let files: Vec<_> = files.iter().map(|f| format!("-f {}", self.shell_path(f))).collect();
        format!("kubectl apply --server-side {}", files.join(" "))
    }

    /// Names an object for one cluster or shard. No other name has a dot, so no two can be equal.
    pub(super) fn fleet_name(&self, object: &str, member: &str) -> Result<String> {
        let name = format!("{object}.{member}");
        if name.len() <= MAX_LABEL_LENGTH {
            return Ok(name);
        }
        Err(Diagnostic::error(format!("the name `{name}` is longer than 63 characters"))
            .at(self.environment.location.clone())
            .note("the engine puts it in a label on every object")
            .fix("shorten the cluster's name, the environment's `namePrefix` or the unit's `objectName`"))
    }
}

impl<'a> Deployment<'a> {
    /// Returns the units with their indexes, wave by wave.
    pub(super) fn in_order(&self) -> Vec<(usize, &'a Unit)> {
        let mut units: Vec<_> = self.units.iter().enumerate().collect();
        units.sort_by_key(|(index, _)| self.graph.wave(*index));
        units
    }

    /// Returns the units that the one at `index` waits for.
    pub(super) fn needs(&self, index: usize) -> impl Iterator<Item = &'a Unit> + use<'a> {
        let units = self.units;
        self.graph.needs(index).iter().filter_map(move |&other| units.get(other))
    }

    /// Returns each unit's sync wave. In a declared order, one that nothing gives a wave has none.
    pub(super) fn sync_waves(&self) -> Vec<Option<i64>> {
        let mut waves = vec![None; self.units.len()];
        for (index, unit) in self.in_order() {
            waves[index] = if self.context.environment.has_declared_order() {
                let needs = self.graph.needs(index).iter();
                let least =
                    needs.map(|&other| waves[other].unwrap_or(0_i64).saturating_add(1)).max();
                least
                    .filter(|least| *least > unit.settings.wave.unwrap_or(0))
                    .or(unit.settings.wave)
            } else {
                i64::try_from(self.graph.wave(index)).ok()
            };
        }
        waves
    }

    /// Whether the object belongs in a namespace and names none.
    pub(super) fn lacks_namespace(&self, object: &Object) -> bool {
        object.namespace().is_empty() && self.kinds.is_namespaced(object) == Some(true)
    }
}

impl Output {
    pub(super) fn add(&mut self, name: &str, object: &Json) -> Result<()> {
        self.files.insert(name.to_owned(), yaml::to_string(object)?);
        Ok(())
    }
}
