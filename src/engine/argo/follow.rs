//! What a hand-written Application applies (reposerver/repository/repository.go).

use serde_json::{Value as Json, json};

use super::chart::{self, Application, Place};
use super::directory::{self, Selection};
use super::follow_set::{self, server};
use super::{SYNC_WAVE, read};
use crate::config::{EngineKind, PluginTool};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::ReadContext;
use crate::engine::fields::patch;
use crate::engine::follow::{Checkout, Followed, Kustomize, Part, Site, id_of, path_leaves_source};
use crate::k8s::Object;
use crate::k8s::json::{items, text};
use crate::kustomize::Kustomization;
use crate::lock::handover::{APPLICATION, APPLICATION_SET};
use crate::model::{Deployer, Origin};
use crate::tree::{Item, RepoPath, Tree};
use crate::yaml;

/// Whether the object is an Application or an ApplicationSet.
pub fn is_deployer(object: &Object) -> bool {
    [APPLICATION, APPLICATION_SET].iter().any(|kind| object.is(kind.group, kind.name))
}

/// Follows an Application or an ApplicationSet.
pub fn object(object: &Object, site: &dyn Site) -> Followed {
    if object.kind() == APPLICATION_SET.name {
        return follow_set::follow(object, site);
    }
    let json = json!(object.node);
    let context = ReadContext { sources: &[], is_tag: &|name| site.is_tag(name) };
    let Some(deployer) = read::application(&json, &context) else {
        let engine = EngineKind::ArgoAppOfApps;
        let deployer = Deployer { id: id_of(object), engine, ..Deployer::default() };
        return Followed::new(deployer, vec![Err(path_leaves_source())]);
    };
    let mut followed = Followed { waits_for_children: true, ..Followed::new(deployer, Vec::new()) };
    followed.deployer.source.opaque = None;
    let destination = &mut followed.deployer.destination.clusters;
    *destination = destination.iter().filter_map(|name| server(name, site)).collect();
    let sources = sources(&json["spec"]);
    let application = Application { object, sources: &sources, site };
    // The first source that has a path stands for the unit, so it is looked at last.
    for source in sources.iter().rev() {
        // Among several, a source with neither a path nor a chart only lends its files.
        let is_rendered = ["path", "chart"].iter().any(|key| !text(&source[key]).is_empty());
        if is_rendered || sources.len() == 1 && source["path"].is_string() {
            let part = part(source, &application, &mut followed);
            followed.parts.insert(0, part);
        }
    }
    for file in sources.iter().flat_map(|source| items(&source["helm"]["valueFiles"])) {
        let shared = text(file).strip_prefix('$').and_then(|rest| rest.split_once('/'));
        followed.unread.extend(shared.and_then(|(_, path)| RepoPath::new(path)));
    }
    followed
}

/// Returns the `targetRevision` of the Application's first source.
pub fn branch(object: &Object) -> Option<String> {
    let name = sources(&json!(object.node["spec"])).first()?["targetRevision"].as_str()?.to_owned();
    (!matches!(name.as_str(), "" | "HEAD")).then_some(name)
}

/// Returns the sync wave. That does nothing under a set, which has the steps of a RollingSync instead.
pub fn wave(parent: Option<&Object>, deployer: &Object) -> i64 {
    let Some(set) = parent.filter(|parent| parent.kind() == APPLICATION_SET.name) else {
        return deployer
            .annotation(SYNC_WAVE)
            .and_then(|wave| wave.parse().ok())
            .unwrap_or_default();
    };
    let strategy = json!(set.node["spec"]["strategy"]);
    let mut steps =
        items(&strategy["rollingSync"]["steps"]).filter(|_| strategy["type"] == "RollingSync");
    let step = steps.position(|step| read::selects(step, &json!(deployer.labels())));
    step.and_then(|step| i64::try_from(step).ok()).unwrap_or_default()
}

/// Lists the sources. What a hydrator commits is made from its dry source.
fn sources(spec: &Json) -> Vec<Json> {
    match (&spec["sourceHydrator"]["drySource"], spec["sources"].as_array()) {
        (Json::Null, Some(sources)) if !sources.is_empty() => sources.clone(),
        (Json::Null, _) => vec![spec["source"].clone()],
        (dry, _) => vec![dry.clone()],
    }
}

/// Works out what one source gives, and notes in `followed` where that lies.
fn part(source: &Json, application: &Application, followed: &mut Followed) -> Result<Part> {
    let site = application.site;
    if let Some(chart) = chart::published(source, site) {
        return application.run(source, Place::Published(chart), &followed.deployer);
    }
    let path = RepoPath::new(text(&source["path"])).ok_or_else(path_leaves_source)?;
    let checkout = checkout(text(&source["repoURL"]), text(&source["targetRevision"]), site);
    // A repository that is not read may be a mirror of this one.
    if checkout.is_err() && !path.is_root() {
        followed.unread.push(path.clone());
    }
    let checkout = checkout?;
    let path = checkout.locate(&path)?;
    let deployer = &mut followed.deployer;
    (deployer.source.origin, deployer.source.path) = (checkout.origin.clone(), path.clone());
    let tree = &**checkout.tree();
    if !matches!(tree.resolve(&path)?, Some((_, Item::Folder))) {
        return Ok(Part::Missing(path));
    }
    let source = with_overrides(source, tree, &path, &deployer.id.name)?;
    let tool = tool(&source, tree, &path, site);
    if checkout.origin == Origin::default() {
        followed.unread.push(path.clone());
        followed.unread.extend(value_files(&source, &path));
        // A plugin most often runs kustomize, which reads other folders too.
        if tool.is_err() {
            followed.unread.extend(checkout.renderer.inputs(&path).files);
        }
    }
    match tool? {
        Some(PluginTool::Helm) => {
            application.run(&source, Place::Folder(checkout, path), &followed.deployer)
        }
        Some(PluginTool::Kustomize) => {
            let edits = read::edits(&source["kustomize"]);
            Ok(Part::Kustomize(Box::new(Kustomize {
                checkout,
                path,
                edits,
                scanned: None,
                is_lenient: false,
            })))
        }
        None => directory::read(tree, &path, &Selection::of(&source["directory"])),
    }
}

/// Lists the files that a chart in `folder` takes values from. A path may start at the repository's root.
fn value_files(source: &Json, folder: &RepoPath) -> Vec<RepoPath> {
    let mut files = Vec::new();
    for file in items(&source["helm"]["valueFiles"]).map(text) {
        files.extend(file.strip_prefix('/').map_or_else(|| folder.join(file), RepoPath::new));
    }
    files
}

/// Names the files with which a folder overrides the source of an Application of this name.
pub fn override_files(folder: &RepoPath, app: &str) -> [RepoPath; 2] {
    [".argocd-source.yaml", &format!(".argocd-source-{app}.yaml")].map(|name| folder.child(name))
}

/// Merges the folder's `.argocd-source` files into the source (`mergeSourceParameters`).
fn with_overrides(source: &Json, tree: &dyn Tree, folder: &RepoPath, app: &str) -> Result<Json> {
    let mut source = source.clone();
    for path in override_files(folder, app) {
        if let Some(file) = tree.source(&path)?
            && let Some(overrides) = yaml::parse(&file)?.first().filter(|node| !node.is_null())
        {
            patch(&mut source, json!(overrides));
        }
    }
    Ok(source)
}

/// Returns the program that renders the source, or `None` for plain manifests
/// (util/app/discovery/discovery.go).
fn tool(
    source: &Json,
    tree: &dyn Tree,
    folder: &RepoPath,
    site: &dyn Site,
) -> Result<Option<PluginTool>> {
    let has_file = |name: &str| tree.item(&folder.child(name)).is_some();
    Ok(match site.environment().settings.plugins.get(text(&source["plugin"]["name"])) {
        Some(tool) => Some(*tool),
        None if source["plugin"].is_object() => return Err(unread_plugin(&source["plugin"])),
        None if sets_anything(&source["helm"]) => Some(PluginTool::Helm),
        None if sets_anything(&source["directory"]) => None,
        None if sets_anything(&source["kustomize"]) => Some(PluginTool::Kustomize),
        None if Kustomization::FILE_NAMES.into_iter().any(has_file) => Some(PluginTool::Kustomize),
        None => has_file("Chart.yaml").then_some(PluginTool::Helm),
    })
}

/// Whether a block has a field that is not its zero value. One with none counts as absent.
fn sets_anything(block: &Json) -> bool {
    let zeros = [Json::Null, json!(false), json!(""), json!([]), json!({})];
    block.as_object().is_some_and(|fields| fields.values().any(|value| !zeros.contains(value)))
}

/// Opens a repository at a `targetRevision`.
pub fn checkout(url: &str, revision: &str, site: &dyn Site) -> Result<Checkout> {
    if let Some(checkout) = site.alias(url) {
        return Ok(checkout);
    }
    let context = ReadContext { sources: &[], is_tag: &|name| site.is_tag(name) };
    let name = revision.strip_prefix("refs/heads/").unwrap_or(revision);
    let revision = (!matches!(name, "" | "HEAD")).then(|| context.revision(name));
    site.checkout(url, revision.as_ref())
}

fn unread_plugin(plugin: &Json) -> Diagnostic {
    let Some(name) = plugin["name"].as_str() else {
        return Diagnostic::warning("a plugin that Argo CD discovers is not run");
    };
    Diagnostic::warning(format!("the plugin `{name}` is not run")).fix(format!(
        "if it only runs kustomize, give the environment `plugins: {{{name}: kustomize}}`"
    ))
}
