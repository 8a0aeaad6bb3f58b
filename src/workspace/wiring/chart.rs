//! Renders the chart of a hand-written deployer, and post-renders it as its engine would.

use std::sync::Arc;

use serde_json::json;

use super::ChartDepth;
use super::site::Sources;
use crate::config::Fields;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::engine;
use crate::engine::follow::{ChartRun, PostRender, in_repository};
use crate::helm::{self, ChartSource, Request};
use crate::k8s::Object;
use crate::kustomize::{Inputs, Kustomization, is_remote};
use crate::model::Unit;
use crate::tree::{Files, RepoPath, Tree};

/// Where a post-renderer is built. No file of the repository is read there.
const POST_RENDER_FOLDER: &str = ".post-renderer";

/// Returns the chart's objects, and adds the files that it reads to `inputs`. The unit `parent` holds
/// the deployer.
pub(super) fn objects(
    sources: &Sources,
    run: &ChartRun,
    parent: Option<&Unit>,
    inputs: &mut Inputs,
) -> Result<Vec<Object>> {
    let names = run.values_files.iter().map(|file| &file.name).filter(|name| !is_remote(name));
    inputs.files.extend(names.filter_map(|name| RepoPath::new(name)));
    if sources.depth == ChartDepth::Wiring && !holds_deployers(&run.request.chart) {
        return Err(not_asked_for());
    }
    render(sources, run, parent, inputs)
}

/// Like [`objects`], however deep the walk goes.
pub(super) fn render(
    sources: &Sources,
    run: &ChartRun,
    parent: Option<&Unit>,
    inputs: &mut Inputs,
) -> Result<Vec<Object>> {
    let charts = &sources.workspace.renderer.options().charts;
    let chart = charts.open(&run.request.chart)?;
    if let ChartSource::Folder { tree, .. } = &run.request.chart {
        inputs.files.extend(chart.inputs.iter().filter_map(|file| in_repository(&**tree, file)));
    }
    let may_hold_variables =
        parent.is_some_and(|parent| parent.deployer.source.edits.substitution.is_some());
    let request = Request { may_hold_variables, ..run.request.clone() };
    let rendering = charts.render(&request, &|| user_files(sources, run, parent))?;
    post_render(sources, &run.post_render, rendering.objects(&request))
}

/// Says that the command has no need of the chart's objects.
pub(super) fn not_asked_for() -> Diagnostic {
    helm::unknown("this command does not look inside charts")
}

fn holds_deployers(chart: &ChartSource) -> bool {
    matches!(chart, ChartSource::Folder { tree, path, .. } if makes_deployers(&**tree, path))
}

/// Whether a template of the chart in this folder holds a deployer, by the look of it.
pub(super) fn makes_deployers(tree: &dyn Tree, chart: &RepoPath) -> bool {
    let templates = tree.files_below(&chart.child("templates"));
    let mut texts = templates.iter().filter_map(|file| tree.source(file).ok()?);
    texts.any(|source| {
        let kinds = source.text.lines().filter_map(|line| line.strip_prefix("kind:"));
        engine::names_controller(&source.text)
            && kinds
                .into_iter()
                .any(|kind| engine::is_deployer_kind(kind.trim().trim_matches(['"', '\''])))
    })
}

/// Lists the files that may hold the values, the one that is laid on last at the end.
fn user_files(sources: &Sources, run: &ChartRun, parent: Option<&Unit>) -> Vec<Arc<Source>> {
    let tree = sources.workspace.tree();
    let mut read = Vec::from_iter(parent.iter().flat_map(|parent| parent.inputs.files.clone()));
    for file in run.values_files.iter().filter_map(|file| RepoPath::new(&file.name)) {
        // A generated ConfigMap is written in the files that its kustomization reads.
        if Kustomization::FILE_NAMES.contains(&file.name()) {
            read.extend(sources.workspace.renderer.inputs(&file.parent()).files);
        }
    }
    let read = read.iter();
    let read = read.filter(|file| [".yaml", ".yml"].iter().any(|end| file.name().ends_with(end)));
    let mut files: Vec<_> = read.filter_map(|file| tree.source(file).ok()?).collect();
    if let ChartSource::Folder { tree, path, .. } = &run.request.chart {
        files.splice(..0, tree.source(&path.child("values.yaml")).into_iter().flatten());
    }
    files.extend_from_slice(&run.values_files);
    let places = [run.request.location.as_ref(), parent.and_then(|unit| unit.location.as_ref())];
    files.extend(places.into_iter().flatten().map(|place| Arc::clone(place.source())));
    files
}

fn post_render(sources: &Sources, steps: &PostRender, objects: Vec<Object>) -> Result<Vec<Object>> {
    let (mut kept, mut edited): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| {
        object.is_in_crds_folder() || object.is_helm_hook() && !steps.includes_hooks
    });
    for fields in &steps.kustomizations {
        edited = kustomize(sources, fields, &edited).map_err(|cause| {
            Diagnostic::error("a post-renderer of the release fails")
                .note(&cause.message)
                .fix("correct its patches: until then, nothing of the chart is installed")
        })?;
    }
    for object in &mut edited {
        object.mark_all(&steps.common_metadata);
    }
    kept.append(&mut edited);
    Ok(kept)
}

/// Builds a kustomization that has these fields, and lists these objects.
fn kustomize(sources: &Sources, fields: &Fields, objects: &[Object]) -> Result<Vec<Object>> {
    let Some(first) = objects.first() else { return Ok(Vec::new()) };
    let (folder, mut fields) = (RepoPath::root().child(POST_RENDER_FOLDER), fields.clone());
    fields.insert("resources".to_owned(), json!(["chart.yaml"]));
    let documents: Vec<_> = objects.iter().map(|object| json!(object.node).to_string()).collect();
    let files = Files::from([
        (folder.child(Kustomization::FILE_NAMES[0]), json!(fields).to_string().into_bytes()),
        (folder.child("chart.yaml"), documents.join("\n---\n").into_bytes()),
    ]);
    let built = sources.workspace.renderer.build_with(&folder, &files)?.objects;
    Ok(built.into_iter().map(|object| Object { node: object.node, ..first.clone() }).collect())
}
