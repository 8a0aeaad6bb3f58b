//! The deployer that is taken to apply an entry, whose own object need not be in git.

use super::argo::directory::{self, Selection};
use super::flux::follow::{Ignored, folder};
use super::follow::{ChartRun, Followed, Part, PostRender, Site, capabilities};
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Dependencies, Lacking, Request, Values};
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::model::{BuildEdits, Deployer, DeployerId, SyncPolicy, UnitSource};
use crate::tree::{Item, RepoPath, Tree};
use crate::yaml::Node;

/// Works out what the entry holds. `build` gives a part's objects, by which the engine is told.
pub fn root(site: &dyn Site, build: &dyn Fn(&Part) -> Vec<Object>) -> Followed {
    let (name, entry) = (&site.environment().name, &site.environment().stack);
    let part = part(site, entry);
    let objects = part.as_ref().map(build).unwrap_or_default();
    let is_argo =
        are_for_argo(&objects) || objects.is_empty() && matches!(part, Ok(Part::Chart(_)));
    // Its spec is not known, so it is taken to prune, and to be able to decrypt.
    let edits = BuildEdits { decrypts: !is_argo, ..BuildEdits::default() };
    let deployer = Deployer {
        id: DeployerId { kind: "Entry".to_owned(), name: name.clone(), ..DeployerId::default() },
        engine: if is_argo { EngineKind::ArgoAppOfApps } else { EngineKind::Flux },
        source: UnitSource { path: entry.clone(), edits, ..UnitSource::default() },
        policy: SyncPolicy::pruning(),
        ..Deployer::default()
    };
    let mut parts = vec![part];
    if let Some(example) = cluster_values(&**site.working_tree().tree(), entry).first() {
        let message =
            format!("the chart `{entry}` is read with its default values, and no cluster's");
        let fix = format!("give a cluster's values file as the entry, such as `{example}`");
        parts.push(Err(Diagnostic::warning(message).fix(fix)));
    }
    Followed { unread: vec![RepoPath::root()], ..Followed::new(deployer, parts) }
}

/// Lists the `values-<cluster>.yaml` files of a folder, if that is a chart.
pub fn cluster_values(tree: &dyn Tree, folder: &RepoPath) -> Vec<RepoPath> {
    let files = chart_folder(tree, folder).map(|_| tree.children(folder)).unwrap_or_default();
    let paths = files.into_iter().map(|(path, _)| path);
    paths
        .filter(|path| path.name().starts_with("values-") && path.name().ends_with(".yaml"))
        .collect()
}

fn part(site: &dyn Site, entry: &RepoPath) -> Result<Part> {
    let checkout = site.working_tree();
    let tree = &**checkout.tree();
    if let Some(folder) = chart_folder(tree, entry) {
        return chart(site, entry, folder);
    }
    if matches!(tree.resolve(entry)?, Some((_, Item::File))) {
        let objects = directory::objects_in(tree, entry)?;
        return Ok(Part::Objects { objects, files: vec![entry.clone()] });
    }
    // The engine is not known yet, so Flux's patterns do not hide the entry's kustomization.
    let mut ignored = Ignored::default();
    if Kustomization::load(tree, entry)?.is_none() {
        ignored = Ignored::of(Node::null());
        // Argo CD passes over files that would fail a Kustomization.
        if let Ok(Part::Objects { objects, files }) =
            directory::read(tree, entry, &Selection::everything())
            && are_for_argo(&objects)
        {
            return Ok(without_children(entry, objects, files));
        }
    }
    folder(checkout.clone(), entry, BuildEdits::default(), ignored)
}

/// Returns the chart that an entry stands for, if it is a chart's folder or one of its values files.
fn chart_folder(tree: &dyn Tree, entry: &RepoPath) -> Option<RepoPath> {
    let is_file = tree.item(entry) == Some(Item::File);
    let folder = if is_file { entry.parent() } else { entry.clone() };
    let is_chart = match is_file {
        true => entry.name().starts_with("values"),
        false => matches!(Kustomization::load(tree, entry), Ok(None)),
    };
    (is_chart && tree.item(&folder.child("Chart.yaml")).is_some()).then_some(folder)
}

/// Renders the entry's chart as a root Application in the usual namespace would.
fn chart(site: &dyn Site, entry: &RepoPath, folder: RepoPath) -> Result<Part> {
    let (checkout, environment) = (site.working_tree(), site.environment());
    let values_files = Vec::from_iter(checkout.tree().source(entry)?);
    let metadata = checkout.tree().source(&folder.child("Chart.yaml"))?;
    let request = Request {
        values: values_files.iter().cloned().map(Values::file).collect(),
        capabilities: capabilities(environment, &site.crds(None)),
        includes_crds: true,
        skips_tests: true,
        lacking: values_files.is_empty().then_some(Lacking {
            what: "the values of a cluster",
            fix: "give that cluster's values file, or its root Application, as the entry",
        }),
        location: values_files.first().or(metadata.as_ref()).map(|file| file.locate(0..0)),
        ..Request::new(
            checkout.chart(folder, Dependencies::Built),
            &environment.name,
            &environment.settings.argo.namespace,
        )
    };
    Ok(ChartRun { request, values_files, post_render: PostRender::default() }.into())
}

/// Leaves out each subfolder that an Application of the entry applies, as a root does its children.
fn without_children(entry: &RepoPath, mut objects: Vec<Object>, mut files: Vec<RepoPath>) -> Part {
    let mut applied = Vec::new();
    for object in objects.iter().filter(|object| super::is_deployer(object)) {
        let path = object.node["spec"]["source"]["path"].text().and_then(RepoPath::new);
        applied
            .extend(path.filter(|path| path.is_within(entry) && !file_of(object).is_within(path)));
    }
    let is_own = |file: &RepoPath| !applied.iter().any(|folder| file.is_within(folder));
    objects.retain(|object| is_own(&file_of(object)));
    files.retain(is_own);
    Part::Objects { objects, files }
}

fn file_of(object: &Object) -> RepoPath {
    object.origin.as_ref().and_then(|at| RepoPath::new(&at.file())).unwrap_or_default()
}

/// Whether there is an Application or a set among the objects, and nothing of Flux's.
fn are_for_argo(objects: &[Object]) -> bool {
    objects.iter().any(|object| object.group() == "argoproj.io" && super::is_deployer(object))
        && !objects.iter().any(|object| object.group().ends_with(".toolkit.fluxcd.io"))
}
