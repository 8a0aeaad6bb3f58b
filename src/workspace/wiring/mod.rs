//! Follows hand-written deployers to the units that they apply, to any depth.
//!
//! `walk` goes from each unit to the deployers among its objects, `site` answers what a controller
//! asks on the way, `build` makes a unit of the answer with `kustomize` or `chart`, `naming` names
//! the units, and `order` turns their wiring into edges. `entries` finds where to start, and `compare`
//! puts two versions side by side. A HelmRelease is followed like a deployer, to a unit of its own.

mod build;
mod chart;
mod compare;
mod declared;
mod entries;
mod kustomize;
mod naming;
mod order;
mod site;
mod unmatched;
mod walk;

pub use compare::add as compare_wired;
pub use declared::DeclaredChart;
pub use entries::ENVIRONMENT_FOLDERS;

use std::collections::{BTreeMap, BTreeSet};

use super::{ChangedFiles, Resolved, Workspace};
use crate::config::{EngineKind, Environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine;
use crate::graph::{Graph, is_subscription};
use crate::k8s::{Kinds, Object};
use crate::kustomize::Unmatched;
use crate::model::{Unit, expanded, objects_of};
use crate::tree::RepoPath;
use site::{OnCluster, Sources};

/// Which charts are rendered. Any other is unknown, or if it is a release, not followed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChartDepth {
    /// Those of this repository whose templates hold deployers.
    Wiring,
    /// Those whose objects an engine applies itself.
    Applied,
    /// Those of HelmReleases too.
    Releases,
}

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
    pub fn wire<'a>(
        &'a self,
        environment: &'a Environment,
        depth: ChartDepth,
    ) -> Result<Wired<'a>> {
        walk::until_settled(Sources::new(self, environment, depth), None)
    }

    /// Follows an entry as it was before a change. `later` is the result after the change, and lends
    /// the builds that it has left alone.
    #[tracing::instrument(skip_all)]
    pub fn wire_before<'a>(
        &'a self,
        environment: &'a Environment,
        later: &Wired,
        changed: &ChangedFiles,
    ) -> Result<Wired<'a>> {
        let mut sources = Sources::new(self, environment, later.sources.depth);
        // The configuration has the options of each build.
        if !changed.is_any_within(&self.config.path) {
            let renderers = [&sources, &later.sources].map(|it| &it.working_tree.renderer);
            sources.builds = later.sources.builds.untouched(renderers, changed);
        }
        walk::until_settled(sources, None)
    }

    /// Follows the hand-written deployers among the objects of a stack's units.
    pub fn wire_below<'a>(
        &'a self,
        environment: &'a Environment,
        units: &[Unit],
        depth: ChartDepth,
    ) -> Result<Wired<'a>> {
        walk::until_settled(Sources::new(self, environment, depth), Some(units))
    }

    /// Resolves everything that an environment deploys: its entry, or its stack and whatever the
    /// hand-written deployers in that apply.
    pub fn resolve_all(&self, environment: &Environment, depth: ChartDepth) -> Result<Resolved> {
        let (mut resolved, wired) = if environment.is_entry() {
            let wired = self.wire(environment, depth)?;
            (Resolved::empty(Environment { engine: wired.engine(), ..environment.clone() }), wired)
        } else {
            let mut resolved = self.resolve(environment)?;
            if !Wired::is_needed_for(&resolved.units, depth) {
                let Resolved { units, kinds, graph: generated, .. } = &resolved;
                if environment.has_declared_order() || objects_of(units).any(is_subscription) {
                    let graph = order::graph(environment, units, kinds, generated);
                    resolved.unwritten = order::unwritten(units, &graph, generated);
                    resolved.graph = graph;
                }
                return Ok(resolved);
            }
            let wired = self.wire_below(environment, &resolved.units, depth)?;
            (resolved, wired)
        };
        let Wired { units, mut unmatched, unknown, .. } = wired;
        resolved.units = with_releases(resolved.units.into_iter().chain(units));
        resolved.unmatched.append(&mut unmatched);
        resolved.kinds = Kinds::of(expanded(&resolved.units));
        let graph = order::graph(environment, &resolved.units, &resolved.kinds, &resolved.graph);
        let unwritten = order::unwritten(&resolved.units, &graph, &resolved.graph);
        Ok(Resolved { graph, unwritten, unknown, ..resolved })
    }
}

/// Moves the unit of each release into the unit that holds its HelmRelease.
fn with_releases(units: impl Iterator<Item = Unit>) -> Vec<Unit> {
    let (releases, mut units): (Vec<_>, Vec<_>) = units.partition(|unit| unit.release().is_some());
    let mut by_parent: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for release in releases {
        by_parent.entry(release.shown_name().to_owned()).or_default().push(release);
    }
    for unit in &mut units {
        unit.releases = by_parent.remove(&unit.name).unwrap_or_default();
    }
    units
}

impl ChartDepth {
    /// Whether the object is followed to a unit of its own.
    fn follows(self, object: &Object) -> bool {
        engine::is_deployer(object) || self == Self::Releases && engine::is_release(object)
    }
}

impl Wired<'_> {
    /// Whether the units' objects have one among them that is followed.
    pub fn is_needed_for(units: &[Unit], depth: ChartDepth) -> bool {
        objects_of(units).any(|object| depth.follows(object))
    }

    /// Returns the unit of the entry itself.
    pub fn root(&self) -> Option<&Unit> {
        self.units.iter().find(|unit| unit.parent().is_none())
    }

    /// Returns the folder that an earlier root, which applied its own deployer, now points itself at.
    pub fn new_path_of(&self, root: &Unit) -> Option<RepoPath> {
        let same = self.units.iter().find(|unit| unit.deployer.id == root.deployer.id)?;
        let is_moved = root.manifest().is_some() && same.path != root.path && !same.is_unknown();
        (is_moved && same.origin == root.origin).then(|| same.path.clone())
    }

    /// Gives its root the identity of the other's, if git holds the deployer of only one of them. The
    /// cluster has one deployer for the entry either way.
    pub fn share_root_with(&mut self, other: &Self) {
        let own = self.units.iter_mut().find(|unit| unit.parent().is_none());
        if let Some((own, other)) = own.zip(other.root())
            && own.manifest().is_some() != other.manifest().is_some()
        {
            own.deployer.id = other.deployer.id.clone();
        }
    }

    /// Returns the engine that applies the entry.
    pub fn engine(&self) -> EngineKind {
        self.root().map(|root| root.deployer.engine).unwrap_or_default()
    }

    /// Returns the branch that a unit's deployer follows, if git says.
    pub fn branch_of(&self, unit: &Unit) -> Option<String> {
        let (object, cluster) = (unit.manifest()?, &unit.deployer.id.cluster);
        let (controller, site) =
            (engine::controller_for(object)?, OnCluster { sources: &self.sources, cluster });
        controller.branch(object, &site, true).or_else(|| controller.branch(object, &site, false))
    }

    /// Lists the errors of the units that do not build.
    pub fn failures(&self) -> impl Iterator<Item = Diagnostic> {
        self.units.iter().filter_map(|unit| unit.failure().cloned())
    }

    /// Lists the files of this repository that the units read, and those that the unknown ones may.
    pub fn files(&self) -> BTreeSet<RepoPath> {
        self.units.iter().flat_map(|unit| self.files_of(unit)).collect()
    }

    /// Like [`Self::files`], for one unit.
    pub fn files_of(&self, unit: &Unit) -> BTreeSet<RepoPath> {
        let tree = self.sources.workspace.tree();
        let mut files = unit.inputs.files.clone();
        // A listed file may be a link, and then its target is read.
        let listed = unit.listing().into_iter().flatten();
        files.extend(listed.filter_map(|file| Some(tree.resolve(file).ok()??.0)));
        for path in unit.unread().iter().filter(|path| !path.is_root()) {
            files.extend(tree.files_below(path));
        }
        files
    }

    /// Builds an earlier unit's deployer from today's files. Returns `None` if it would stall, or
    /// if that is not known.
    pub fn rebuild(&self, earlier: &Unit) -> Option<Vec<Object>> {
        let home = &earlier.deployer.id.cluster;
        let unit = build::unit(&self.sources, home, earlier.manifest()?, None).unit;
        (!unit.is_unknown()).then_some(unit.objects)
    }

    /// Returns the reason for each edge, by the names of its unit and its dependency.
    pub fn edges(&self) -> BTreeMap<(String, String), String> {
        let units = with_releases(self.units.iter().cloned());
        let kinds = Kinds::of(expanded(&units));
        let graph = order::graph(self.sources.environment, &units, &kinds, &Graph::default());
        let mut edges = BTreeMap::new();
        for edge in graph.edges().iter().filter(|edge| edge.is_kept() && !edge.is_to_parent()) {
            let (unit, dependency) = (&units[edge.unit], &units[edge.dependency]);
            edges.insert((unit.name.clone(), dependency.name.clone()), edge.cause.reason.clone());
        }
        edges
    }
}
