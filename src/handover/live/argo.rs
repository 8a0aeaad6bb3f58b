//! Why a live Application or ApplicationSet is not where a step needs it. `None` if it is.

use serde_json::{Value, json};

use super::{Homes, Wait};
use crate::handover::posture::FINALIZER_PREFIX;
use crate::k8s::ObjectId;
use crate::k8s::json::{items, text};
use crate::lock::handover::EngineObject;

const SYNCING: &str = "is in the middle of a sync";

pub fn armed(live: &Value) -> Option<String> {
    let finalizer = |start: &str| {
        items(&live["metadata"]["finalizers"]).map(text).find(|name| name.starts_with(start))
    };
    if !live["spec"]["syncPolicy"]["automated"].is_null() {
        Some("still syncs automatically".to_owned())
    } else if let Some(name) = finalizer(FINALIZER_PREFIX) {
        Some(format!("still has the finalizer {name}; if it was added by hand, remove it by hand"))
    } else if finalizer("pre-delete-finalizer.").or(finalizer("post-delete-finalizer.")).is_some() {
        Some("would run its delete hooks; take them out of the unit's manifests".to_owned())
    } else {
        is_syncing(live).then(|| SYNCING.to_owned())
    }
}

pub fn armed_set(live: &Value) -> Option<String> {
    let spec = &live["spec"];
    let is_armed = spec["syncPolicy"]["preserveResourcesOnDeletion"] != true
        || spec["strategy"]["type"] == "RollingSync"
        || !spec["template"]["spec"]["syncPolicy"]["automated"].is_null();
    is_armed.then(|| "still syncs its Applications".to_owned())
}

fn is_syncing(live: &Value) -> bool {
    !live["operation"].is_null()
        || matches!(text(&live["status"]["operationState"]["phase"]), "Running" | "Terminating")
}

pub fn unadopted(id: &EngineObject, live: &Value, homes: &Homes) -> Option<Wait> {
    if let Some(reason) = unsynced(live, homes) {
        return Some(Wait::new(id, reason));
    }
    // An object with an `app.kubernetes.io/instance` label counts as synced without a tracking
    // mark. An Application of such objects never syncs, and so would never prune them.
    items(&live["status"]["history"]).next().is_none().then(|| {
        let options = &live["spec"]["syncPolicy"]["syncOptions"];
        let options: Vec<_> = items(options).filter(|o| *o != "ApplyOutOfSyncOnly=true").collect();
        let operation =
            json!({"initiatedBy": {"username": "stackbridge"}, "sync": {"syncOptions": options}});
        Wait {
            nudge: Some((id.clone(), json!({"operation": operation}))),
            ..Wait::new(id, "needs one sync to mark its objects, which has been asked for")
        }
    })
}

fn unsynced(live: &Value, homes: &Homes) -> Option<String> {
    let status = &live["status"];
    let is_error = |condition: &&Value| text(&condition["type"]).ends_with("Error");
    let compared = &status["sync"]["comparedTo"]["source"];
    let is_current = ["repoURL", "path", "targetRevision"]
        .iter()
        .all(|key| compared[key] == live["spec"]["source"][key]);
    let resources = || items(&status["resources"]).filter(|resource| resource["hook"] != true);
    // What has left git waits for the last step, which turns pruning on.
    let is_behind = |r: &&Value| r["status"] == "OutOfSync" && r["requiresPruning"] != true;
    let health = text(&status["health"]["status"]);

    if let Some(error) = items(&status["conditions"]).find(is_error) {
        Some(format!("has an error: {}", text(&error["message"])))
    } else if is_syncing(live) {
        Some(SYNCING.to_owned())
    } else if !is_current || status["sync"]["status"] == "Unknown" {
        Some("has not been compared with git yet".to_owned())
    } else if let Some(resource) = resources().find(is_behind) {
        Some(format!("has not synced {}", resource_id(resource)))
    } else if !matches!(health, "Healthy" | "Suspended") {
        Some(format!("is not healthy: {health}"))
    } else {
        homes.stray(live, resources().map(resource_id))
    }
}

fn resource_id(resource: &Value) -> ObjectId {
    let field = |key: &str| text(&resource[key]);
    ObjectId::new(field("group"), field("kind"), field("namespace"), field("name"))
}
