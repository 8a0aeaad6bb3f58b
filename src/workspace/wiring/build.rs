//! Makes a unit of one hand-written deployer.

use std::collections::{BTreeSet, HashSet};

use super::site::{OnCluster, Sources};
use super::{ChartDepth, chart};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::engine;
use crate::engine::follow::{Followed, Part, Query, Site, capabilities, in_repository};
use crate::helm;
use crate::k8s::{Kinds, Object, ObjectId};
use crate::kustomize::{Inputs, NO_DOWNLOAD, NO_PROGRAM, Unmatched, is_remote};
use crate::model::{Deployer, Origin, Unit, Wiring};
use crate::tree::{Item, RepoPath};
use crate::workspace::edits::Surroundings;
use crate::yaml::Node;

/// A unit that has no name yet.
#[derive(Default)]
pub(super) struct Found {
    pub unit: Unit,
    pub unmatched: Vec<Unmatched>,
    /// Each reason why its objects are not all known.
    pub unknown: Vec<Diagnostic>,
}

impl From<Unit> for Found {
    fn from(unit: Unit) -> Self {
        Self { unit, ..Self::default() }
    }
}

/// Follows a deployer that lives on the cluster `home`, and that the unit `parent` applies.
pub(super) fn unit(
    sources: &Sources,
    home: &str,
    manifest: &Object,
    parent: Option<&Unit>,
) -> Found {
    let site = OnCluster { sources, cluster: home };
    let Some(controller) = engine::controller_for(manifest) else { return Found::default() };
    assemble(&site, controller.follow(manifest, &site), Some(manifest), parent)
}

/// Follows the entry itself.
pub(super) fn entry(sources: &Sources) -> Found {
    let site = OnCluster { sources, cluster: "" };
    let root = engine::root(&site, &|part| match part {
        Part::Kustomize(run) => sources.builds.run(run, None).objects.clone().unwrap_or_default(),
        Part::Chart(run) => {
            chart::objects(sources, run, None, &mut Inputs::default()).unwrap_or_default()
        }
        Part::Objects { objects, .. } => objects.clone(),
        Part::Missing(_) => Vec::new(),
    });
    assemble(&site, root, None, None)
}

/// Builds each part, and puts their objects together.
fn assemble(
    site: &OnCluster,
    followed: Followed,
    manifest: Option<&Object>,
    parent: Option<&Unit>,
) -> Found {
    let Followed {
        mut deployer,
        mut depends_on,
        waits_for_children,
        parts,
        unread,
        unresolved,
        release,
    } = followed;
    let has_several_parts = parts.len() > 1;
    for id in depends_on.iter_mut().chain([&mut deployer.id]) {
        site.cluster.clone_into(&mut id.cluster);
    }
    let cluster =
        deployer.destination.clusters.first().map_or(site.cluster, String::as_str).to_owned();
    let mut wiring = Wiring {
        manifest: manifest.cloned(),
        depends_on,
        cluster,
        waits_for_children,
        unresolved,
        release,
        ..Wiring::default()
    };
    let location = manifest.and_then(|manifest| manifest.origin.clone());
    let (path, origin) = (deployer.source.path.clone(), deployer.source.origin.clone());
    let mut found = Found::default();
    let mut unit = Unit { deployer, location, path, origin, ..Unit::default() };
    for part in parts {
        let is_missing = matches!(part, Ok(Part::Missing(_)));
        let is_chart = matches!(part, Ok(Part::Chart(_)));
        if !has_several_parts && let Ok(part) = &part {
            note_folder(part, &unit, &mut wiring);
        }
        match part.and_then(|part| add(part, site, parent, &mut unit, &mut found.unmatched)) {
            Err(error) if error.severity == Severity::Error && site.sources.lacks_values => {
                found.unknown.push(Diagnostic::warning(
                    "not everything builds with the entry's default values",
                ));
            }
            Err(error) if error.severity == Severity::Error => {
                (wiring.is_path_missing, wiring.has_failed_chart) = (is_missing, is_chart);
                unit.caveat = Some(error.at(unit.location.clone()));
            }
            Err(unknown) => found.unknown.push(unknown),
            Ok(()) => {}
        }
    }
    if unit.caveat.is_some() {
        // The engine applies nothing of a unit that fails.
        unit.objects.clear();
    } else if let Some(unknown) = found.unknown.first() {
        (unit.caveat, wiring.unread) = (Some(unknown.clone()), unread);
    }
    if wiring.release.is_some() && !unit.is_unknown() {
        wiring.unresolved = unknown_values(site, &unit, parent);
    }
    if wiring.release.is_none() && unit.is_unknown() && may_hide_deployers(site.sources, &unit) {
        wiring.unread.push(RepoPath::root());
    }
    wiring.unresolved.extend(finish(site, &mut unit));
    if has_several_parts {
        keep_last_copies(&mut unit.objects);
    }
    Found { unit: Unit { wiring: Some(wiring), ..unit }, ..found }
}

/// Notes which folder of the working tree a deployer builds, and which of its files.
fn note_folder(part: &Part, unit: &Unit, wiring: &mut Wiring) {
    match part {
        _ if unit.origin != Origin::default() => {}
        Part::Kustomize(run) => {
            // In an artifact the folder has another path, which any of its files tells.
            let tree = &**run.checkout.tree();
            let mut files =
                tree.children(&run.path).into_iter().filter(|(_, it)| *it == Item::File);
            wiring.folder = match files.next() {
                Some((file, _)) => in_repository(tree, &file).map(|file| file.parent()),
                None => in_repository(tree, &run.path),
            };
            if let Some((folder, scanned)) = wiring.folder.as_ref().zip(run.scanned.as_ref()) {
                let names = scanned.iter().filter_map(|path| path.strip_prefix(&run.path));
                wiring.listing = Some(names.map(|name| folder.child(name)).collect());
            }
        }
        Part::Objects { objects, .. } if !unit.deployer.policy.is_set => {
            let files = objects.iter().filter_map(|it| RepoPath::new(&it.origin.as_ref()?.file()));
            wiring.folder = Some(unit.path.clone());
            wiring.listing = Some(BTreeSet::from_iter(files).into_iter().collect());
        }
        _ => {}
    }
}

/// Lists the values of a release that hold a variable with no known value, and what may give it one.
fn unknown_values(site: &OnCluster, release: &Unit, parent: Option<&Unit>) -> Vec<Node> {
    let words = release.chart().filter(|chart| chart.is_guess).into_iter();
    let words = words.flat_map(|chart| &chart.given_words).filter(|word| word.contains("${"));
    let mut values: Vec<Node> = words.map(|word| word.as_str().into()).collect();
    if let Some(parent) = parent.filter(|_| !values.is_empty()) {
        let home = OnCluster { sources: site.sources, cluster: &parent.deployer.id.cluster };
        values.extend(givers(&parent.deployer, holders(&home, &parent.deployer)));
    }
    values
}

/// Whether a file of a unit that is not known names a controller, so that it may lead anywhere.
fn may_hide_deployers(sources: &Sources, unit: &Unit) -> bool {
    let tree = sources.workspace.tree();
    let mut texts = unit.inputs.files.iter().filter_map(|file| tree.source(file).ok()?);
    unit.objects.is_empty() && texts.any(|source| engine::names_controller(&source.text))
}

/// Keeps the last of the objects that have one identity (argo-cd controller/state.go).
fn keep_last_copies(objects: &mut Vec<Object>) {
    let mut seen = HashSet::new();
    objects.reverse();
    objects.retain(|object| object.name().is_empty() || seen.insert(object.id()));
    objects.reverse();
}

/// Adds a part's objects and files to the unit.
fn add(
    part: Part,
    site: &OnCluster,
    parent: Option<&Unit>,
    unit: &mut Unit,
    unmatched: &mut Vec<Unmatched>,
) -> Result<()> {
    let sources = site.sources;
    match part {
        Part::Missing(path) => {
            let fix = "correct the deployer's path: until then, the engine applies nothing of it";
            return Err(Diagnostic::error(format!("the path `{path}` does not exist")).fix(fix));
        }
        Part::Objects { objects, files } => {
            unit.objects.extend(objects);
            unit.inputs.files.extend(files);
        }
        Part::Chart(run) => {
            unit.objects.extend(chart::objects(sources, &run, parent, &mut unit.inputs)?);
        }
        Part::Kustomize(run) => {
            let runs_plugins = engine::of(unit.deployer.engine).facts().runs_plugins;
            let mut built = sources.builds.run(&run, None);
            if runs_plugins && !built.inputs.helm_charts.is_empty() {
                if sources.depth == ChartDepth::Wiring && built.objects.is_err() {
                    unit.inputs.extend(&built.inputs);
                    return Err(chart::not_asked_for());
                }
                let crds =
                    site.crds(unit.deployer.destination.clusters.first().map(String::as_str));
                built = sources.builds.run(&run, Some(capabilities(sources.environment, &crds)));
            }
            unit.inputs.extend(&built.inputs);
            unmatched.extend(built.unmatched.iter().cloned());
            match &built.objects {
                Ok(objects) => unit.objects.extend_from_slice(objects),
                Err(error) => return Err(unknown_or_error(error, &built.inputs, runs_plugins)),
            }
        }
    }
    Ok(())
}

/// Turns a build's error into "not known" if the engine may well not meet it.
fn unknown_or_error(error: &Diagnostic, inputs: &Inputs, runs_plugins: bool) -> Diagnostic {
    if helm::is_unknown(error) {
        return error.clone();
    }
    let is_fetch = error.location.as_ref().is_some_and(|at| {
        let mut remotes = inputs.remotes.iter().map(|remote| remote.location.to_string());
        !is_remote(&at.file()) && remotes.any(|place| place == at.to_string())
    });
    let what = if is_fetch {
        "a remote base or file is not read"
    } else if error.message == NO_DOWNLOAD {
        "a chart that only the kustomize program can fetch is not read"
    } else if runs_plugins && inputs.plugin.is_some() {
        "a kustomize plugin is not run"
    } else if error.message == NO_PROGRAM {
        NO_PROGRAM
    } else {
        return error.clone();
    };
    error.fix.iter().fold(Diagnostic::warning(what), Diagnostic::fix)
}

/// Makes the deployer's edits that come after the build. If a name is left with a variable in it,
/// returns what may give that its value.
fn finish(site: &OnCluster, unit: &mut Unit) -> Vec<Node> {
    if unit.deployer.source.edits.substitution.is_some() {
        unit.unedited = Some(unit.objects.clone());
    }
    let holders = holders(site, &unit.deployer);
    let surroundings = Surroundings { kinds: Kinds::of(&unit.objects), holders };
    surroundings.finish(&unit.deployer, &mut unit.objects);

    let mut names = unit.objects.iter().flat_map(|object| [object.namespace(), object.name()]);
    if !names.any(|name| unit.deployer.may_substitute(name)) {
        return Vec::new();
    }
    givers(&unit.deployer, surroundings.holders)
}

/// Finds the ConfigMaps and Secrets that a deployer's variables come from.
fn holders(site: &OnCluster, deployer: &Deployer) -> Vec<Object> {
    let references = deployer.source.edits.substitution.iter().flat_map(|values| &values.from);
    let ids = references.map(|from| ObjectId::new("", &from.kind, &from.namespace, &from.name));
    ids.flat_map(|id| site.find(Query::Named(id))).collect()
}

/// Lists what may give a variable a value that is not read: the Secrets, and the name of each source.
fn givers(deployer: &Deployer, holders: Vec<Object>) -> Vec<Node> {
    let secrets = holders.into_iter().filter(|holder| holder.kind() == "Secret");
    let mut givers: Vec<_> = secrets.map(|secret| secret.node).collect();
    for from in deployer.source.edits.substitution.iter().flat_map(|values| &values.from) {
        givers.push(from.name.as_str().into());
    }
    givers
}
