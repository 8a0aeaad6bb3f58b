//! What a hand-written Application or ApplicationSet applies (reposerver/repository/repository.go).

use serde_json::{Value as Json, json};

use super::directory::{self, Selection};
use super::expand::{GeneratorInputs, RegisteredCluster, expand};
use super::{SYNC_WAVE, read};
use crate::config::argo::OWN_CLUSTER_NAMES;
use crate::config::{EngineKind, OnRemoval, PluginTool};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::ReadContext;
use crate::engine::fields::patch;
use crate::engine::follow::{
    Checkout, Followed, Kustomize, Part, Query, Site, id_of, path_leaves_source,
};
use crate::k8s::Object;
use crate::k8s::json::{items, text};
use crate::kustomize::Kustomization;
use crate::lock::handover::{APPLICATION, APPLICATION_SET};
use crate::model::{Deployer, Origin, SyncPolicy};
use crate::tree::{Item, RepoPath};
use crate::yaml;

const CLUSTER_LABEL: &str = "argocd.argoproj.io/secret-type";

pub fn is_deployer(object: &Object) -> bool {
    [APPLICATION, APPLICATION_SET].iter().any(|kind| object.is(kind.group, kind.name))
}

/// Follows an Application or an ApplicationSet.
pub fn object(object: &Object, site: &dyn Site) -> Followed {
    let json = json!(object.node);
    if object.kind() == APPLICATION_SET.name {
        return set(object, &json, site);
    }
    let context = ReadContext { sources: &[], is_tag: &|name| site.is_tag(name) };
    let Some(deployer) = read::application(&json, &context) else {
        return Followed::new(bare(object), vec![Err(path_leaves_source())]);
    };
    let mut followed = Followed { waits_for_children: true, ..Followed::new(deployer, Vec::new()) };
    followed.deployer.source.opaque = None;
    let destination = &mut followed.deployer.destination.clusters;
    *destination = destination.iter().filter_map(|name| cluster_name(name, site)).collect();
    let sources = sources(&json["spec"]);
    // The first source that has a path stands for the unit, so it is looked at last.
    for source in sources.iter().rev().filter(|it| !it["path"].is_null() || !it["chart"].is_null())
    {
        let part = part(source, &context, site, &mut followed);
        followed.parts.insert(0, part);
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

fn bare(object: &Object) -> Deployer {
    Deployer { id: id_of(object), engine: EngineKind::ArgoAppOfApps, ..Deployer::default() }
}

/// Lists the sources. What a hydrator commits is made from its dry source.
fn sources(spec: &Json) -> Vec<Json> {
    match (&spec["sourceHydrator"]["drySource"], spec["sources"].as_array()) {
        (Json::Null, Some(sources)) if !sources.is_empty() => sources.clone(),
        (Json::Null, _) => vec![spec["source"].clone()],
        (dry, _) => vec![dry.clone()],
    }
}

fn part(
    source: &Json,
    context: &ReadContext,
    site: &dyn Site,
    followed: &mut Followed,
) -> Result<Part> {
    if !source["chart"].is_null() {
        return Err(unread_chart());
    }
    let checkout =
        checkout(text(&source["repoURL"]), text(&source["targetRevision"]), context, site)?;
    let path = RepoPath::new(text(&source["path"])).ok_or_else(path_leaves_source)?;
    let path = checkout.locate(&path)?;
    let deployer = &mut followed.deployer;
    (deployer.source.origin, deployer.source.path) = (checkout.origin.clone(), path.clone());
    let tree = &**checkout.tree();
    if !matches!(tree.resolve(&path)?, Some((_, Item::Folder))) {
        return Ok(Part::Missing(path));
    }
    followed.unread.extend((checkout.origin == Origin::default()).then(|| path.clone()));

    let mut source = source.clone();
    for name in
        [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", deployer.id.name)]
    {
        let Some(file) = tree.source(&path.child(&name))? else { continue };
        patch(
            &mut source,
            yaml::parse(&file)?
                .first()
                .filter(|it| !it.is_null())
                .map_or(json!({}), |it| json!(it)),
        );
    }
    // util/app/discovery/discovery.go. A block counts only if it sets something.
    let has = |key: &str| source[key].as_object().is_some_and(|block| block.values().any(is_set));
    let has_kustomization =
        Kustomization::FILE_NAMES.iter().any(|name| tree.item(&path.child(name)).is_some());
    let tool = match site.environment().settings.plugins.get(text(&source["plugin"]["name"])) {
        Some(tool) => Some(*tool),
        None if source["plugin"].is_object() => return Err(unread_plugin(&source["plugin"])),
        None if has("helm") => Some(PluginTool::Helm),
        None if has("directory") => None,
        None if has("kustomize") || has_kustomization => Some(PluginTool::Kustomize),
        None => tree.item(&path.child("Chart.yaml")).map(|_| PluginTool::Helm),
    };
    match tool {
        Some(PluginTool::Helm) => Err(unread_chart()),
        Some(PluginTool::Kustomize) => {
            let edits = read::edits(&source["kustomize"]);
            Ok(Part::Kustomize(Box::new(Kustomize { checkout, path, edits, scanned: None })))
        }
        None => directory::read(tree, &path, &Selection::of(&source["directory"])),
    }
}

fn is_set(value: &Json) -> bool {
    ![Json::Null, json!(false), json!(""), json!([]), json!({})].contains(value)
}

fn checkout(url: &str, revision: &str, context: &ReadContext, site: &dyn Site) -> Result<Checkout> {
    let revision = revision.strip_prefix("refs/heads/").unwrap_or(revision);
    let revision = (!matches!(revision, "" | "HEAD")).then(|| context.revision(revision));
    site.alias(url).map_or_else(|| site.checkout(url, revision.as_ref()), Ok)
}

fn unread_chart() -> Diagnostic {
    Diagnostic::warning("Helm charts are not read")
}

fn unread_plugin(plugin: &Json) -> Diagnostic {
    let Some(name) = plugin["name"].as_str() else {
        return Diagnostic::warning("a plugin that Argo CD discovers is not run");
    };
    Diagnostic::warning(format!("the plugin `{name}` is not run")).fix(format!(
        "if it only runs kustomize, give the environment `plugins: {{{name}: kustomize}}`"
    ))
}

/// Lists the clusters of the configuration, and then those of the Secrets in git.
fn clusters(site: &dyn Site) -> Vec<RegisteredCluster> {
    let mut clusters = Vec::new();
    for known in site.environment().settings.clusters.iter().flatten().cloned() {
        let mut labels = known.labels;
        labels.insert(CLUSTER_LABEL.to_owned(), "cluster".to_owned());
        let (name, server, annotations) = (known.name, known.server, known.annotations);
        clusters.push(RegisteredCluster {
            name,
            server,
            labels,
            annotations,
            ..Default::default()
        });
    }
    for secret in site.find(Query::LabelledSecrets(CLUSTER_LABEL)) {
        let cluster = RegisteredCluster::from_secret(&secret);
        clusters.extend(cluster.filter(|new| clusters.iter().all(|old| old.name != new.name)));
    }
    clusters
}

/// Gives a cluster one name, whether it was named or given by its server. Argo CD's own has none.
fn cluster_name(given: &str, site: &dyn Site) -> Option<String> {
    match clusters(site)
        .into_iter()
        .find(|cluster| cluster.name == given || cluster.server == given)
    {
        Some(cluster) if OWN_CLUSTER_NAMES.contains(&cluster.server.as_str()) => None,
        known => Some(known.map_or_else(|| given.to_owned(), |cluster| cluster.name)),
    }
}

/// A set applies its Applications, and deletes one that it no longer generates.
fn set(object: &Object, json: &Json, site: &dyn Site) -> Followed {
    let keeps = matches!(
        text(&json["spec"]["syncPolicy"]["applicationsSync"]),
        "create-only" | "create-update"
    );
    let policy = SyncPolicy {
        prune: !keeps,
        on_removal: OnRemoval::Delete,
        allows_empty: true,
        ..SyncPolicy::default()
    };
    let deployer = Deployer { policy, engine: EngineKind::ArgoApplicationset, ..bare(object) };
    let context = ReadContext { sources: &[], is_tag: &|name| site.is_tag(name) };
    let inputs = GeneratorInputs {
        clusters: &clusters(site),
        repository: &|url, revision| Ok(checkout(url, revision, &context, site)?.tree().clone()),
    };
    let mut parts = Vec::new();
    match expand(json, &inputs) {
        Err(error) => parts.push(Err(error)),
        Ok(expansion) => {
            let applications = expansion.applications.iter();
            let placed = applications
                .map(|app| Object { origin: object.origin.clone(), ..Object::from(app) });
            parts.push(Ok(Part::Objects(placed.collect(), Vec::new())));
            let unknown = expansion
                .unknown
                .iter()
                .map(|why| format!("an ApplicationSet is not fully expanded: {why}"));
            parts.extend(unknown.map(|message| Err(Diagnostic::warning(message))));
            if expansion.reads_clusters && site.environment().settings.clusters.is_none() {
                parts.push(Err(Diagnostic::warning(
                    "a cluster generator may find clusters that are not in git",
                )
                .fix("list them under the environment's `clusters`, or write `clusters: []`")));
            }
        }
    }
    Followed {
        waits_for_children: true,
        unread: vec![RepoPath::root()],
        ..Followed::new(deployer, parts)
    }
}
