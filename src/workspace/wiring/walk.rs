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
use crate::engine::{self, CONTROLLERS};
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
            Some(units) => {
                units.iter().map(|unit| Found { unit: unit.clone(), ..Found::default() }).collect()
            }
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
    let entry = &sources.environment.stack;
    let own = deployers(&bare.unit).find(|object| {
        let spec = &object.node["spec"];
        let path = spec["path"].text().or(spec["source"]["path"].text());
        path.and_then(|path| RepoPath::new(path.trim_start_matches('/'))).as_ref() == Some(entry)
    });
    let site = OnCluster { sources, cluster: "" };
    let named = own.or_else(|| deployers(&bare.unit).next()).and_then(|object| {
        CONTROLLERS.iter().find(|engine| engine.is_deployer(object))?.branch(
            object,
            &site,
            own.is_some(),
        )
    });
    if let Some(branch) = named {
        sources.branches = vec![branch];
    }
    match own.map(|own| build::unit(sources, "", own)) {
        Some(found) if found.unknown.is_empty() => found,
        _ => bare,
    }
}

fn deployers(unit: &Unit) -> impl Iterator<Item = &Object> {
    unit.objects.iter().filter(|object| CONTROLLERS.iter().any(|engine| engine.is_deployer(object)))
}

/// Follows each deployer once, level by level.
fn descend(sources: &mut Sources, roots: Vec<Found>) -> Result<Vec<Node>> {
    let mut seen: HashSet<_> =
        roots.iter().filter_map(|root| Some((String::new(), root.unit.manifest()?.id()))).collect();
    let mut nodes: Vec<_> = roots.into_iter().map(|found| Node { found, parent: None }).collect();
    let mut start = 0;
    while start < nodes.len() {
        let mut next = Vec::new();
        for (at, node) in nodes.iter().enumerate().skip(start) {
            let unit = &node.found.unit;
            sources.learn(unit);
            let new = deployers(unit)
                .filter(|object| seen.insert((unit.cluster().to_owned(), object.id())));
            let count = next.len();
            next.extend(new.map(|object| (at, unit.cluster(), object)));
            if next.len() > count {
                check_limits(&nodes, at, nodes.len() + next.len())?;
            }
        }
        let level = next.into_par_iter().map(|(parent, cluster, object)| {
            let (mut found, above) =
                (build::unit(sources, cluster, object), &nodes[parent].found.unit);
            let controller = engine::of(above.deployer.engine).controller();
            found.unit.deployer.wave = controller.map_or(0, |it| it.wave(above.manifest(), object));
            Node { found, parent: Some(parent) }
        });
        let level: Vec<_> = level.collect();
        start = nodes.len();
        nodes.extend(level);
    }
    Ok(nodes)
}

/// Fails if the unit `at`, which holds further deployers, is part of a loop or of an explosion.
fn check_limits(nodes: &[Node], at: usize, count: usize) -> Result<()> {
    let chain =
        std::iter::successors(Some(at), |at| nodes[*at].parent).map(|at| &nodes[at].found.unit);
    let unit = &nodes[at].found.unit;
    let is_repeat = |other: &&Unit| {
        !unit.path.is_root() && (&other.path, &other.origin) == (&unit.path, &unit.origin)
    };
    let message = if chain.clone().filter(is_repeat).count() > MAX_REPEATS {
        format!(
            "`{}` deploys itself under new names, more than {MAX_REPEATS} times over",
            unit.path
        )
    } else if chain.count() > MAX_DEPTH {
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
