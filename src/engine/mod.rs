//! One file per engine: units and their graph in, files out. No I/O.

mod argo;
mod fields;
mod flux;
mod flux_fleet;
mod k0s;
mod kluctl;
mod kpt;
mod plain;
pub mod rendered;
mod standalone;
mod template;

pub use template::Templates;

pub use standalone::is_kept;

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::Graph;
use crate::k8s::Kinds;
use crate::k8s::Object;
use crate::stack::Unit;
use crate::yaml;

pub const ENVIRONMENT_LABEL: &str = "stackbridge/environment";
pub const UNIT_LABEL: &str = "stackbridge/unit";
const CLUSTER_LABEL: &str = "stackbridge/cluster";
/// The file with the object that is applied once by hand.
pub const ROOT_FILE: &str = "root.yaml";
/// The root, and what it needs first. An environment has only some of them.
pub const BY_HAND_FILES: [&str; 4] =
    ["health-check.yaml", "source.yaml", "project.yaml", ROOT_FILE];

/// All that an engine is told.
pub struct Deployment<'a> {
    pub environment: &'a Environment,
    pub repository: Option<&'a str>,
    pub branch: &'a str,
    pub units: &'a [Unit],
    pub graph: &'a Graph,
    pub kinds: &'a Kinds,
    /// Empty but for the `template` engine.
    pub templates: &'a Templates,
}

#[derive(Debug, Default)]
pub struct Output {
    /// Texts by their path in the environment's folder. The header is added later.
    pub files: BTreeMap<String, String>,
    /// The commands that connect a cluster, once, from the repository's root.
    pub connect: Vec<String>,
    /// What to know before connecting.
    pub advice: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

pub fn write(deployment: &Deployment) -> Result<Output> {
    match deployment.environment.engine {
        EngineKind::Flux => flux::write(deployment),
        EngineKind::ArgoAppOfApps => argo::app_of_apps::write(deployment),
        EngineKind::ArgoApplicationset => argo::application_set::write(deployment),
        EngineKind::Plain => plain::write(deployment),
        EngineKind::Kluctl => kluctl::write(deployment),
        EngineKind::Kpt => kpt::write(deployment),
        EngineKind::K0s => k0s::write(deployment),
        EngineKind::Template => template::write(deployment),
    }
}

/// The `once` units and all that they need, wave by wave.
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

impl<'a> Deployment<'a> {
    /// Units with their indexes, wave by wave.
    fn in_order(&self) -> Vec<(usize, &'a Unit)> {
        let mut units: Vec<_> = self.units.iter().enumerate().collect();
        units.sort_by_key(|(index, _)| self.graph.wave(*index));
        units
    }

    fn repository(&self) -> Result<&'a str> {
        self.repository.ok_or_else(|| {
            let fix = match self.environment.location {
                Some(_) => {
                    "set `repository:` in stackbridge.yaml, or add a git remote named `origin`"
                }
                None => "pass `--repo-url URL`, or add a git remote named `origin`",
            };
            Diagnostic::error("the repository's URL is not known")
                .at(self.environment.location.clone())
                .note("the engine needs it to read the manifests")
                .fix(fix)
        })
    }

    /// The objects that belong in a namespace and name none.
    fn without_namespace(&self, unit: &'a Unit) -> impl Iterator<Item = &'a Object> + use<'a> {
        let kinds = self.kinds;
        let is_namespaced = move |object: &Object| kinds.is_namespaced(object) == Some(true);
        unit.objects.iter().filter(move |o| o.namespace().is_empty() && is_namespaced(o))
    }

    /// A file of the environment's folder, as a word for a shell.
    fn shell_path(&self, name: &str) -> String {
        let path = self.environment.output.child(name).to_string();
        shlex::try_quote(&path).unwrap_or_default().into_owned()
    }
}

impl Output {
    fn add(&mut self, name: &str, object: &Json) -> Result<()> {
        self.files.insert(name.to_owned(), yaml::to_string(object)?);
        Ok(())
    }

    /// Adds the objects, and the kustomization that lists them in this order.
    fn add_listed(&mut self, objects: Vec<(String, Json)>) -> Result<()> {
        use rayon::prelude::*;
        let names: Vec<&String> = objects.iter().map(|(name, _)| name).collect();
        self.add("kustomization.yaml", &fields::kustomization(&names))?;
        let text = |(name, object): (String, Json)| Ok((name, yaml::to_string(&object)?));
        self.files.extend(objects.into_par_iter().map(text).collect::<Result<Vec<_>>>()?);
        Ok(())
    }
}

/// An object's name for one cluster or shard. No other name has a dot, so no two can be equal.
fn fleet_name(deployment: &Deployment, object: &str, member: &str) -> Result<String> {
    let name = format!("{object}.{member}");
    if name.len() <= 63 {
        return Ok(name);
    }
    Err(Diagnostic::error(format!("the name `{name}` is longer than 63 characters"))
        .at(deployment.environment.location.clone())
        .note("the engine puts it in a label on every object")
        .fix(
            "shorten the cluster's name, the environment's `namePrefix` or the unit's `objectName`",
        ))
}

fn unit_file(unit: &Unit) -> String {
    format!("units/{}.yaml", unit.name)
}
