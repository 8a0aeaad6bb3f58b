//! Goes from each unit to the deployers among its objects.
//!
//! A deployer may read an object that a later one applies, such as its source or its variables. So
//! the walk is repeated until each question gets the answer that it got before.

use std::collections::HashSet;

use rayon::prelude::*;

use super::build::{self, Found};
use super::site::{OnCluster, Sources};
use super::{Wired, naming};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine;
use crate::k8s::Object;
use crate::model::Unit;
use crate::tree::RepoPath;

const MAX_PASSES: usize = 8;
const MAX_DEPTH: usize = 20;
const MAX_UNITS: usize = 25_000;
/// How often one folder may be built on the way from the entry to a unit.
const MAX_REPEATS: usize = 3;

/// A unit, and the one that applies its deployer.
pub(super) struct Node {
    pub found: Found,
    pub parent: Option<usize>,
}

/// Walks from the entry, or else from a stack's units.
pub(super) fn until_settled<'a>(
    mut sources: Sources<'a>,
    stack: Option<&[Unit]>,
) -> Result<Wired<'a>> {
    for _ in 0..MAX_PASSES {
        let roots = match stack {
            Some(units) => units.iter().cloned().map(Found::from).collect(),
            None => vec![root(&mut sources)],
        };
        let nodes = descend(&mut sources, roots)?;
        if sources.is_settled() {
            return Ok(naming::finish(nodes, sources));
        }
    }
    Err(Diagnostic::error(format!(
        "the deployers still change each other's inputs after {MAX_PASSES} passes"
    ))
    .fix("look for a ConfigMap of variables that is itself built from those variables"))
}

/// Builds the entry. If it holds the deployer that applies it, as a bootstrap's folder does, that
/// one's edits count, and its branch is the one that the working tree stands for.
fn root(sources: &mut Sources) -> Found {
    let bare = build::entry(sources);
    sources.learn(&bare.unit);
    let own = deployers(&bare.unit).find(|object| applies(object, &sources.environment.stack));
    if let Some(object) = own.or_else(|| deployers(&bare.unit).next())
        && let Some(controller) = engine::controller_for(object)
        && let Some(branch) =
            controller.branch(object, &OnCluster { sources, cluster: "" }, own.is_some())
    {
        sources.branches = vec![branch];
    }
    match own.map(|own| build::unit(sources, "", own, None)) {
        Some(found) if found.unknown.is_empty() => found,
        _ => bare,
    }
}

fn deployers(unit: &Unit) -> impl Iterator<Item = &Object> {
    unit.objects.iter().filter(|object| engine::is_deployer(object))
}

/// Whether the deployer's path is this folder.
fn applies(deployer: &Object, folder: &RepoPath) -> bool {
    let spec = &deployer.node["spec"];
    let path = spec["path"].text().or(spec["source"]["path"].text());
    path.and_then(|path| RepoPath::new(path.trim_start_matches('/'))).as_ref() == Some(folder)
}

/// Follows each deployer once, level by level.
fn descend(sources: &mut Sources, roots: Vec<Found>) -> Result<Vec<Node>> {
    let own = roots.iter().filter_map(|root| root.unit.manifest());
    let mut seen: HashSet<_> = own.map(|manifest| (String::new(), manifest.id())).collect();
    let mut nodes: Vec<_> = roots.into_iter().map(|found| Node { found, parent: None }).collect();
    let mut level_start = 0;
    while level_start < nodes.len() {
        let mut children = Vec::new();
        for (parent, node) in nodes.iter().enumerate().skip(level_start) {
            let (unit, earlier) = (&node.found.unit, children.len());
            sources.learn(unit);
            for deployer in unit.objects.iter().filter(|object| sources.depth.follows(object)) {
                if seen.insert((unit.cluster().to_owned(), deployer.id())) {
                    children.push((parent, deployer));
                }
            }
            if children.len() > earlier {
                check_limits(&nodes, parent, nodes.len() + children.len())?;
            }
        }
        let level: Vec<_> = children
            .into_par_iter()
            .map(|(parent, deployer)| child(sources, &nodes, parent, deployer))
            .collect();
        level_start = nodes.len();
        nodes.extend(level);
    }
    Ok(nodes)
}

/// Follows a deployer that the unit `parent` applies.
fn child(sources: &Sources, nodes: &[Node], parent: usize, deployer: &Object) -> Node {
    let above = &nodes[parent].found.unit;
    let mut found = build::unit(sources, above.cluster(), deployer, Some(above));
    if let Some(controller) = engine::of(above.deployer.engine).controller() {
        found.unit.deployer.wave = controller.wave(above.manifest(), deployer);
    }
    Node { found, parent: Some(parent) }
}

/// Fails if the unit `at`, which holds further deployers, is part of a loop or of an explosion.
fn check_limits(nodes: &[Node], at: usize, count: usize) -> Result<()> {
    let line = std::iter::successors(Some(at), |at| nodes[*at].parent);
    let line: Vec<_> = line.map(|at| &nodes[at].found.unit).collect();
    let unit = &nodes[at].found.unit;
    let repeats =
        line.iter().filter(|other| other.path == unit.path && other.origin == unit.origin);
    let message = if !unit.path.is_root() && repeats.count() > MAX_REPEATS {
        let path = &unit.path;
        format!("`{path}` deploys itself under new names, more than {MAX_REPEATS} times over")
    } else if line.len() > MAX_DEPTH {
        format!("deployers apply further deployers to a depth of more than {MAX_DEPTH}")
    } else if count > MAX_UNITS {
        format!("there are more than {MAX_UNITS} deployers")
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(message)
        .at(unit.location.clone())
        .fix("look for a deployer whose path holds that deployer, or one of its parents"))
}
