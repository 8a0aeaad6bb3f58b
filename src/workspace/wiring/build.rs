//! Makes a unit of one hand-written deployer.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use serde_json::json;

use super::site::{OnCluster, Sources, lock};
use crate::diagnostic::{Diagnostic, Location, Result, Severity};
use crate::engine::follow::{Followed, Kustomize, Part, Query, Site};
use crate::engine::{self, CONTROLLERS};
use crate::k8s::{Kinds, Object, ObjectId};
use crate::kustomize::{Inputs, Kustomization, NO_PROGRAM, Unmatched, is_remote};
use crate::model::{Unit, Wiring};
use crate::tree::{Files, RepoPath, Tree};
use crate::workspace::edits::{Surroundings, edited_kustomization};
use crate::yaml::{self, Node};

/// The runs of kustomize so far, which later passes and other clusters share.
#[derive(Default)]
pub(super) struct Builds(Mutex<FxHashMap<String, Arc<Built>>>);

struct Built {
    objects: Result<Vec<Object>>,
    inputs: Inputs,
    unmatched: Vec<Unmatched>,
}

/// A unit that has no name yet.
#[derive(Default)]
pub(super) struct Found {
    pub unit: Unit,
    pub unmatched: Vec<Unmatched>,
    /// Each reason why its objects are not all known.
    pub unknown: Vec<Diagnostic>,
}

/// Follows a deployer that lives on the cluster `home`.
pub(super) fn unit(sources: &Sources, home: &str, manifest: &Object) -> Found {
    let site = OnCluster { sources, cluster: home };
    let controller = CONTROLLERS.into_iter().find(|engine| engine.is_deployer(manifest));
    let Some(controller) = controller else { return Found::default() };
    assemble(&site, controller.follow(manifest, &site), Some(manifest))
}

/// Follows the entry itself.
pub(super) fn entry(sources: &Sources) -> Found {
    let site = OnCluster { sources, cluster: "" };
    let root = engine::root(&site, &|part| match part {
        Part::Kustomize(run) => sources.builds.run(run).objects.clone().unwrap_or_default(),
        Part::Objects(objects, _) => objects.clone(),
        Part::Missing(_) => Vec::new(),
    });
    assemble(&site, root, None)
}

fn assemble(site: &OnCluster, followed: Followed, manifest: Option<&Object>) -> Found {
    let Followed { mut deployer, mut depends_on, waits_for_children, parts, unread } = followed;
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
        ..Wiring::default()
    };
    let location = manifest.and_then(|manifest| manifest.origin.clone());
    let (path, origin) = (deployer.source.path.clone(), deployer.source.origin.clone());
    let mut found = Found::default();
    let mut unit = Unit { deployer, location, path, origin, ..Unit::default() };
    for part in parts {
        wiring.is_path_missing |= matches!(part, Ok(Part::Missing(_)));
        match part.and_then(|part| add(part, site.sources, &mut unit, &mut found.unmatched)) {
            Err(error) if error.severity == Severity::Error => {
                unit.caveat = Some(error.at(unit.location.clone()))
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
    finish(site, &mut unit);
    Found { unit: Unit { wiring: Some(wiring), ..unit }, ..found }
}

fn add(
    part: Part,
    sources: &Sources,
    unit: &mut Unit,
    unmatched: &mut Vec<Unmatched>,
) -> Result<()> {
    let is_here = unit.origin == Default::default();
    match part {
        Part::Missing(path) => {
            let fix = "correct the deployer's path: until then, the engine applies nothing of it";
            return Err(Diagnostic::error(format!("the path `{path}` does not exist")).fix(fix));
        }
        Part::Objects(objects, files) => {
            unit.objects.extend(objects);
            unit.inputs.files.extend(files.into_iter().filter(|_| is_here));
        }
        Part::Kustomize(run) => {
            let built = sources.builds.run(&run);
            unit.inputs.extend(&built.inputs);
            unmatched.extend(built.unmatched.iter().cloned());
            let builds_more = engine::of(unit.deployer.engine).facts().runs_plugins;
            unit.objects.extend(
                built.objects.clone().map_err(|error| excuse(error, &built.inputs, builds_more))?,
            );
        }
    }
    Ok(())
}

/// Turns a build's error into "not known" if the engine may well not meet it.
fn excuse(error: Diagnostic, inputs: &Inputs, runs_plugins: bool) -> Diagnostic {
    let place = error.location.as_ref().map(ToString::to_string);
    let is_at = |location: &Location| place == Some(location.to_string());
    let is_in_remote = error.location.as_ref().is_some_and(|at| is_remote(&at.file()));
    let what = if inputs.remotes.iter().any(|remote| is_at(&remote.location)) && !is_in_remote {
        "a remote base or file is not read"
    } else if runs_plugins && !inputs.helm_charts.is_empty() {
        "`helmCharts` are not rendered"
    } else if runs_plugins && inputs.plugin.is_some() {
        "a kustomize plugin is not run"
    } else if error.message == NO_PROGRAM && inputs.helm_charts.is_empty() {
        NO_PROGRAM
    } else {
        return error;
    };
    error.fix.iter().fold(Diagnostic::warning(what), Diagnostic::fix)
}

/// Makes the deployer's edits that come after the build.
fn finish(site: &OnCluster, unit: &mut Unit) {
    let mut holders = Vec::new();
    if let Some(substitution) = &unit.deployer.source.edits.substitution {
        unit.unedited = Some(unit.objects.clone());
        for from in &substitution.from {
            holders.extend(site.find(Query::Named(ObjectId::new(
                "",
                &from.kind,
                &from.namespace,
                &from.name,
            ))));
        }
    }
    let surroundings = Surroundings { kinds: Kinds::of(&unit.objects), holders };
    surroundings.finish(&unit.deployer, &mut unit.objects);
}

impl Builds {
    fn run(&self, run: &Kustomize) -> Arc<Built> {
        let (renderer, edits) = (Arc::as_ptr(&run.checkout.renderer), &run.edits);
        let what =
            json!([run.path, edits.kustomization, edits.ignores_missing_components, run.scanned]);
        let key = format!("{renderer:p} {what}");
        if let Some(built) = lock(&self.0).get(&key) {
            return Arc::clone(built);
        }
        let built = match files_for(run) {
            Ok(Some(files)) => build(run, &files),
            other => Built {
                objects: other.map(|_| Vec::new()),
                inputs: Inputs::default(),
                unmatched: Vec::new(),
            },
        };
        Arc::clone(lock(&self.0).entry(key).or_insert(Arc::new(built)))
    }
}

/// Writes the kustomization file that the engine would. Returns `None` if there is nothing to build.
fn files_for(run: &Kustomize) -> Result<Option<Files>> {
    let mut files = Files::new();
    if let Some(scanned) = &run.scanned {
        if scanned.is_empty() && !run.edits.kustomization.contains_key("components") {
            return Ok(None);
        }
        let names: Vec<_> =
            scanned.iter().map(|path| format!("./{}", path.relative_to(&run.path))).collect();
        let text = yaml::to_string(&json!({"resources": names}))?;
        files.insert(run.path.child(Kustomization::FILE_NAMES[0]), text.into_bytes());
    }
    if !run.edits.kustomization.is_empty() {
        let (path, fields) =
            edited_kustomization(run.checkout.tree(), &run.path, &run.edits, &files)?;
        files.insert(path, yaml::to_string(&fields)?.into_bytes());
    }
    Ok(Some(files))
}

fn build(run: &Kustomize, files: &Files) -> Built {
    let (renderer, tree) = (&run.checkout.renderer, &**run.checkout.tree());
    let places = Places {
        tree,
        folder: &run.path,
        edited: files.keys().map(|path| tree.name_of(path)).collect(),
    };
    let mut inputs = renderer.inputs_with(&run.path, files);
    let in_repository = |path: &RepoPath| Some(tree.name_of(path)).filter(|name| !is_remote(name));
    let real =
        inputs.files.iter().filter(|path| run.scanned.is_none() || !files.contains_key(path));
    inputs.files = real.filter_map(|path| RepoPath::new(&in_repository(path)?)).collect();
    inputs.remotes.iter_mut().for_each(|remote| places.mend(&mut remote.location));
    inputs.helm_charts.iter_mut().chain(&mut inputs.plugin).for_each(|at| places.mend(at));

    let mut unmatched = Vec::new();
    let objects = match renderer.build_with(&run.path, files) {
        Ok(mut build) => {
            for entry in build.unmatched {
                unmatched.extend(
                    places.written(&entry.location).map(|location| Unmatched { location, ..entry }),
                );
            }
            for object in &mut build.objects {
                object.origin = object.origin.as_ref().and_then(|at| places.written(at));
            }
            Ok(build.objects)
        }
        Err(error) => Err(error.relocate(|at| places.written(at))),
    };
    Built { objects, inputs, unmatched }
}

/// Leads from places in a kustomization that the engine has edited back to the file as it is written.
struct Places<'a> {
    tree: &'a dyn Tree,
    folder: &'a RepoPath,
    edited: Vec<String>,
}

impl Places<'_> {
    /// Returns `None` for a place in what the engine has added.
    fn written(&self, at: &Location) -> Option<Location> {
        if !self.edited.contains(&at.source().name) {
            return Some(at.clone());
        }
        let file = Kustomization::load(self.tree, self.folder).ok()??;
        let edited = yaml::parse(at.source()).ok()?.pop()?;
        Some(file.locate(counterpart(&edited, &file.fields, at.bytes().start)?))
    }

    fn mend(&self, at: &mut Location) {
        *at = self.written(at).unwrap_or_else(|| at.clone());
    }
}

/// Finds the node of `written` that has the keys of the innermost node of `edited` around `offset`.
fn counterpart<'a>(edited: &Node, written: &'a Node, offset: usize) -> Option<&'a Node> {
    let holds = |node: &Node| node.span.bytes().contains(&offset);
    if let Some((key, value)) = edited.entries().find(|(_, value)| holds(value)) {
        return counterpart(value, written.get(key)?, offset);
    }
    match edited.items().iter().position(holds) {
        Some(at) => counterpart(&edited.items()[at], written.items().get(at)?, offset),
        None => Some(written),
    }
}
