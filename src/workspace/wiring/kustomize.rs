//! Runs kustomize on a folder as a hand-written deployer has edited it.

use std::sync::Arc;

use serde_json::json;

use crate::diagnostic::{Location, Result};
use crate::engine::follow::{Kustomize, in_repository};
use crate::helm::Capabilities;
use crate::k8s::Object;
use crate::kustomize::{BuildOptions, Inputs, Kustomization, Renderer, Unmatched};
use crate::memo::Memo;
use crate::tree::{Files, RepoPath, Tree};
use crate::workspace::ChangedFiles;
use crate::workspace::edits::edited_kustomization;
use crate::yaml::{self, Node};

/// The runs of kustomize so far, which later passes and other clusters share.
#[derive(Default)]
pub(super) struct Builds(Memo<(RendererId, String), Arc<Built>>);

/// A renderer's address, which tells the trees that a walk reads apart.
type RendererId = usize;

fn id_of(renderer: &Arc<Renderer>) -> RendererId {
    Arc::as_ptr(renderer).addr()
}

/// What one run gives. Its places are in the files as they are written.
pub(super) struct Built {
    pub objects: Result<Vec<Object>>,
    pub inputs: Inputs,
    pub unmatched: Vec<Unmatched>,
}

impl Builds {
    /// Builds the folder, unless an equal run has. With `capabilities`, its `helmCharts` are rendered
    /// for a cluster that has those.
    pub fn run(&self, run: &Kustomize, capabilities: Option<Capabilities>) -> Arc<Built> {
        let edits = &run.edits;
        let what = json!([
            run.path,
            edits.kustomization,
            edits.ignores_missing_components,
            run.scanned,
            run.is_lenient,
            capabilities
        ]);
        let key = (id_of(&run.checkout.renderer), what.to_string());
        if let Some(built) = self.0.get(&key) {
            return built;
        }
        let own = &run.checkout.renderer;
        let with_helm = capabilities.map(|capabilities| {
            let options = BuildOptions { capabilities, ..own.options().clone() };
            own.with_options(BuildOptions { enable_helm: true, may_lack_charts: true, ..options })
        });
        let built = match files_for(run) {
            Ok(Some(files)) => build(run, with_helm.as_ref().unwrap_or(own), &files),
            other => Built {
                objects: other.map(|_| Vec::new()),
                inputs: Inputs::default(),
                unmatched: Vec::new(),
            },
        };
        self.0.keep(key, Arc::new(built))
    }

    /// Returns those runs of `later` that a change leaves alone, as runs of `earlier`.
    pub fn untouched(&self, [earlier, later]: [&Arc<Renderer>; 2], changed: &ChangedFiles) -> Self {
        let kept = Self::default();
        for ((renderer, what), built) in self.0.entries() {
            let is_local = built.inputs.helm_charts.is_empty() && built.inputs.plugin.is_none();
            if renderer == id_of(later)
                && is_local
                && built.objects.is_ok()
                && changed.spares(&built.inputs)
            {
                kept.0.keep((id_of(earlier), what), built);
            }
        }
        kept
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
    let is_tidied = run.is_lenient && run.scanned.is_none();
    if is_tidied || !run.edits.kustomization.is_empty() {
        let (path, mut fields) =
            edited_kustomization(run.checkout.tree(), &run.path, &run.edits, &files)?;
        if is_tidied && tidy(&mut fields) || !run.edits.kustomization.is_empty() {
            files.insert(path, yaml::to_string(&fields)?.into_bytes());
        }
    }
    Ok(Some(files))
}

/// Drops the keys that kustomize does not know, and lets the rest be empty, as Flux does when it writes
/// the file back (pkg kustomize/kustomize_generator.go). Returns whether that changes anything.
fn tidy(fields: &mut Node) -> bool {
    let Some(map) = fields.as_map_mut() else { return false };
    let count = map.0.len();
    map.0.retain(|entry| Kustomization::has_key(&entry.key));
    let is_empty = map.0.iter().all(|entry| matches!(entry.key.as_str(), "apiVersion" | "kind"));
    if is_empty {
        map.insert("resources", Vec::<Node>::new());
    }
    is_empty || map.0.len() < count
}

fn build(run: &Kustomize, renderer: &Renderer, files: &Files) -> Built {
    let tree = &**run.checkout.tree();
    let places = Places {
        tree,
        folder: &run.path,
        edited: files.keys().map(|path| tree.name_of(path)).collect(),
    };
    let mut inputs = renderer.inputs_with(&run.path, files);
    let is_scanned = run.scanned.is_some();
    let written = inputs.files.iter().filter(|path| !is_scanned || !files.contains_key(path));
    inputs.files = written.filter_map(|path| in_repository(tree, path)).collect();
    let remotes = inputs.remotes.iter_mut().map(|remote| &mut remote.location);
    for location in remotes.chain(&mut inputs.helm_charts).chain(&mut inputs.plugin) {
        if let Some(written) = places.written(location) {
            *location = written;
        }
    }

    let mut unmatched = Vec::new();
    let objects = match renderer.build_with(&run.path, files) {
        Ok(mut build) => {
            for entry in build.unmatched {
                if let Some(location) = places.written(&entry.location) {
                    unmatched.push(Unmatched { location, ..entry });
                }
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
