//! What a hand-written ApplicationSet applies, and the clusters that Argo CD knows.

use serde_json::json;

use super::expand::{Expansion, GeneratorInputs, RegisteredCluster, expand};
use super::follow::checkout;
use crate::config::EngineKind;
use crate::config::argo::OWN_CLUSTER_NAMES;
use crate::diagnostic::{Diagnostic, Result, redact_urls};
use crate::engine::follow::{Followed, Part, Query, Site, id_of};
use crate::k8s::Object;
use crate::model::{Deployer, SyncPolicy};
use crate::tree::RepoPath;

const CLUSTER_LABEL: &str = "argocd.argoproj.io/secret-type";

/// Follows a set. It applies its Applications, and deletes one that it no longer generates.
pub fn follow(set: &Object, site: &dyn Site) -> Followed {
    let mode = set.node["spec"]["syncPolicy"]["applicationsSync"].text();
    let prune = !matches!(mode, Some("create-only" | "create-update"));
    let policy = SyncPolicy { prune, is_set: true, ..SyncPolicy::pruning() };
    let engine = EngineKind::ArgoApplicationset;
    let deployer = Deployer { id: id_of(set), engine, policy, ..Deployer::default() };
    let inputs = GeneratorInputs {
        clusters: &clusters(site),
        repository: &|url, revision| Ok(checkout(url, revision, site)?.tree().clone()),
    };
    let parts = match expand(&json!(set.node), &inputs) {
        Ok(expansion) => parts(set, &expansion, site),
        Err(error) => vec![Err(error)],
    };
    Followed {
        waits_for_children: true,
        unread: vec![RepoPath::root()],
        ..Followed::new(deployer, parts)
    }
}

/// Lists the Applications, and then each reason why there may be more.
fn parts(set: &Object, expansion: &Expansion, site: &dyn Site) -> Vec<Result<Part>> {
    let mut objects = Vec::new();
    for application in &expansion.applications {
        objects.push(Object { origin: set.origin.clone(), ..Object::from(application) });
    }
    let mut parts = vec![Ok(Part::Objects { objects, files: Vec::new() })];
    for why in &expansion.unknown {
        let message = format!("an ApplicationSet is not fully expanded: {why}");
        parts.push(Err(Diagnostic::warning(message)));
    }
    if expansion.reads_clusters && site.environment().settings.clusters.is_none() {
        let unknown =
            Diagnostic::warning("a cluster generator may find clusters that are not in git")
                .fix("list them under the environment's `clusters`, or write `clusters: []`");
        parts.push(Err(unknown));
    }
    parts
}

/// Lists the clusters of the configuration, and then those of the Secrets in git.
fn clusters(site: &dyn Site) -> Vec<RegisteredCluster> {
    let mut clusters = Vec::new();
    for known in site.environment().settings.clusters.iter().flatten().cloned() {
        let mut labels = known.labels;
        labels.insert(CLUSTER_LABEL.to_owned(), "cluster".to_owned());
        let server = known.server.unwrap_or_else(|| known.name.clone());
        let (name, annotations) = (known.name, known.annotations);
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

/// Identifies a destination by its server, where its name is known. Argo CD's own cluster has none.
pub fn server(given: &str, site: &dyn Site) -> Option<String> {
    let named = clusters(site).into_iter().find(|cluster| cluster.name == given);
    let server = named.map_or_else(|| given.to_owned(), |cluster| cluster.server);
    (!OWN_CLUSTER_NAMES.contains(&server.as_str())).then(|| redact_urls(&server))
}
