//! Follows hand-written deployers to the units that they apply, to any depth.
//!
//! `walk` goes from each unit to the deployers among its objects, `site` answers what a controller
//! asks on the way, `build` runs kustomize for it, `naming` names the units, and `order` turns their
//! wiring into edges. `entries` finds where to start.

mod build;
mod entries;
mod naming;
mod order;
mod site;
mod walk;

pub use entries::ENVIRONMENT_FOLDERS;

use std::collections::{BTreeMap, BTreeSet};

use super::{Resolved, Workspace};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::CONTROLLERS;
use crate::k8s::{Kinds, Object};
use crate::kustomize::Unmatched;
use crate::model::{Unit, objects_of};
use crate::tree::RepoPath;
use site::Sources;

/// The units that hand-written deployers apply.
pub struct Wired<'a> {
    /// By cluster, and then by name. A unit that fails, or is not known, says so in its caveat.
    pub units: Vec<Unit>,
    pub unmatched: Vec<Unmatched>,
    /// What is not known, each cause once.
    pub unknown: Vec<Diagnostic>,
    sources: Sources<'a>,
}

impl Workspace {
    /// Follows an environment's entry.
    #[tracing::instrument(skip_all)]
    pub fn wire<'a>(&'a self, environment: &'a Environment) -> Result<Wired<'a>> {
        walk::until_settled(Sources::new(self, environment), None)
    }

    /// Follows the hand-written deployers among the objects of a stack's units.
    pub fn wire_below<'a>(
        &'a self,
        environment: &'a Environment,
        units: &[Unit],
    ) -> Result<Wired<'a>> {
        walk::until_settled(Sources::new(self, environment), Some(units))
    }

    /// Resolves everything that an environment deploys: its entry, or its stack and whatever the
    /// hand-written deployers in that apply.
    pub fn resolve_all(&self, environment: &Environment) -> Result<Resolved> {
        let (mut resolved, wired) = if environment.is_entry() {
            let wired = self.wire(environment)?;
            let root = wired.units.iter().find(|unit| unit.parent().is_none());
            let engine = root.map(|root| root.deployer.engine).unwrap_or_default();
            (Resolved::empty(Environment { engine, ..environment.clone() }), wired)
        } else {
            let resolved = self.resolve(environment)?;
            if !has_deployers(&resolved.units) {
                return Ok(resolved);
            }
            let wired = self.wire_below(environment, &resolved.units)?;
            (resolved, wired)
        };
        let Wired { mut units, mut unmatched, unknown, .. } = wired;
        resolved.units.append(&mut units);
        resolved.unmatched.append(&mut unmatched);
        resolved.kinds = Kinds::of(objects_of(&resolved.units));
        resolved.graph =
            order::graph(environment, &resolved.units, &resolved.kinds, &resolved.graph);
        Ok(Resolved { unknown, ..resolved })
    }
}

impl Wired<'_> {
    /// Whether a unit's objects have a deployer among them.
    pub fn is_needed_for(units: &[Unit]) -> bool {
        has_deployers(units)
    }

    /// Lists the files of this repository that the units read, and those that the unknown ones may.
    pub fn files(&self) -> BTreeSet<RepoPath> {
        self.units.iter().flat_map(|unit| self.files_of(unit)).collect()
    }

    /// Like [`Self::files`], for one unit.
    pub fn files_of(&self, unit: &Unit) -> BTreeSet<RepoPath> {
        let tree = self.sources.workspace.tree();
        let mut files = unit.inputs.files.clone();
        for path in
            unit.wiring.iter().flat_map(|wiring| &wiring.unread).filter(|path| !path.is_root())
        {
            files.extend(tree.files_below(path));
        }
        files
    }

    /// Builds an earlier unit's deployer from today's files. Returns `None` if it would stall, or
    /// if that is not known.
    pub fn rebuild(&self, earlier: &Unit) -> Option<Vec<Object>> {
        let home = &earlier.deployer.id.cluster;
        let unit = build::unit(&self.sources, home, earlier.manifest()?).unit;
        (!unit.is_unknown()).then_some(unit.objects)
    }

    /// Infers the edges, each with its reason, by the names of its unit and its dependency.
    pub fn edges(&self) -> BTreeMap<(String, String), String> {
        let kinds = Kinds::of(objects_of(&self.units));
        let graph =
            order::graph(self.sources.environment, &self.units, &kinds, &Default::default());
        let mut edges = BTreeMap::new();
        for edge in
            graph.edges().iter().filter(|edge| edge.is_kept() && edge.cause.rule != "parent")
        {
            let [unit, dependency] =
                [edge.unit, edge.dependency].map(|at| self.units[at].name.clone());
            edges.insert((unit, dependency), edge.cause.reason.clone());
        }
        edges
    }
}

fn has_deployers(units: &[Unit]) -> bool {
    objects_of(units).any(|object| CONTROLLERS.iter().any(|engine| engine.is_deployer(object)))
}
