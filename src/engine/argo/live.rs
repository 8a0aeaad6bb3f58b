//! An Application or ApplicationSet in a handover: its posture in git, and its state on the cluster.

use serde_json::{Value, json};

use super::read::resources_finalizer;
use super::{FINALIZER, SYNC_WAVE};
use crate::engine::{Nudge, Posture, UNIT_LABEL, Wait};
use crate::k8s::ObjectId;
use crate::k8s::json::{items, remove, set, text};
use crate::lock::handover::{APPLICATION, EngineObject};
use crate::model::OwnerIndex;

const SYNCING: &str = "is in the middle of a sync";
/// The annotation that names an object's Application (util/argo/resource_tracking.go).
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

/// Keeps an Application, or those of a set, from deleting anything, and from syncing if disarmed.
pub fn set_posture(object: &mut Value, posture: Posture) {
    if object["kind"] == APPLICATION.name {
        return on_application(object, posture);
    }
    set(object, &["spec", "syncPolicy", "preserveResourcesOnDeletion"], true);
    // RollingSync syncs even without `automated`, and waits as waves do.
    remove(object, &["spec", "strategy"]);
    // Either of these would keep the change from reaching its Applications.
    remove(object, &["spec", "ignoreApplicationDifferences"]);
    if let Some(policy) = object.pointer_mut("/spec/syncPolicy/applicationsSync") {
        *policy = "create-update".into();
    }
    if let Some(template) = object.pointer_mut("/spec/template") {
        on_application(template, posture);
        posture.mark(template);
    }
    if let Some(generators) = object.pointer_mut("/spec/generators") {
        on_patches(generators, posture);
    }
}

fn on_application(object: &mut Value, posture: Posture) {
    let finalizers = items(&object["metadata"]["finalizers"]);
    let others: Vec<_> = finalizers.filter(|f| !text(f).starts_with(FINALIZER)).cloned().collect();
    if others.is_empty() {
        remove(object, &["metadata", "finalizers"]);
    } else {
        set(object, &["metadata", "finalizers"], others);
    }
    // A child that may not prune stays out of sync, and would hold back the later waves.
    remove(object, &["metadata", "annotations", SYNC_WAVE]);
    if posture == Posture::Disarmed {
        remove(object, &["spec", "syncPolicy", "automated"]);
    } else if let Some(Value::Object(automated)) = object.pointer_mut("/spec/syncPolicy/automated")
    {
        automated.shift_remove("prune");
    }
}

/// Edits each list element's `patch`, which holds what only some units have.
fn on_patches(generator: &mut Value, posture: Posture) {
    match generator {
        Value::Array(items) => items.iter_mut().for_each(|item| on_patches(item, posture)),
        Value::Object(fields) => match fields.get_mut("patch") {
            Some(patch) => on_application(patch, posture),
            None => fields.values_mut().for_each(|field| on_patches(field, posture)),
        },
        _ => {}
    }
}

/// Returns the Application that a live object's tracking id names. The id holds a namespace only if
/// that is not Argo CD's `own`.
pub fn marked_owner(live: &Value, own: &str) -> Option<EngineObject> {
    let (application, _) =
        live["metadata"]["annotations"][TRACKING_ID].as_str()?.split_once(':')?;
    let (namespace, name) = application.split_once('_').unwrap_or((own, application));
    Some(EngineObject { kind: APPLICATION, namespace: namespace.into(), name: name.into() })
}

/// Returns a patch of `metadata` that removes the tracking id.
pub fn unmark() -> Value {
    json!({"annotations": {TRACKING_ID: null}})
}

/// Says why a live Application could still sync or delete something.
pub fn armed(live: &Value) -> Option<String> {
    // The controller adds these itself when the manifests hold delete hooks (controller/hook.go).
    let has_delete_hooks = items(&live["metadata"]["finalizers"]).map(text).any(|name| {
        name.starts_with("pre-delete-finalizer.") || name.starts_with("post-delete-finalizer.")
    });
    if !live["spec"]["syncPolicy"]["automated"].is_null() {
        Some("still syncs automatically".to_owned())
    } else if let Some(name) = resources_finalizer(live) {
        Some(format!("still has the finalizer {name}; if it was added by hand, remove it by hand"))
    } else if has_delete_hooks {
        Some("would run its delete hooks; take them out of the unit's manifests".to_owned())
    } else {
        is_syncing(live).then(|| SYNCING.to_owned())
    }
}

/// Says why a live ApplicationSet could still sync its Applications, or give them a finalizer.
pub fn armed_set(live: &Value) -> Option<String> {
    let spec = &live["spec"];
    let is_armed = spec["syncPolicy"]["preserveResourcesOnDeletion"] != true
        || spec["strategy"]["type"] == "RollingSync"
        || !spec["template"]["spec"]["syncPolicy"]["automated"].is_null();
    is_armed.then(|| "still syncs its Applications".to_owned())
}

/// Whether a sync is under way. One runs to its end although its Application is deleted.
pub fn is_syncing(live: &Value) -> bool {
    !live["operation"].is_null()
        || matches!(text(&live["status"]["operationState"]["phase"]), "Running" | "Terminating")
}

/// Says why a live Application has not synced its spec, or holds another unit's object.
pub fn unadopted(id: &EngineObject, live: &Value, owners: &OwnerIndex) -> Option<Wait> {
    if let Some(reason) = unsynced(live, owners) {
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
            nudge: Some((id.clone(), Nudge::Patch(json!({"operation": operation})))),
            ..Wait::new(id, "needs one sync to mark its objects, which has been asked for")
        }
    })
}

fn unsynced(live: &Value, owners: &OwnerIndex) -> Option<String> {
    let status = &live["status"];
    let compared = &status["sync"]["comparedTo"]["source"];
    let is_current = ["repoURL", "path", "targetRevision"]
        .iter()
        .all(|key| compared[key] == live["spec"]["source"][key]);
    let resources = items(&status["resources"]).filter(|resource| resource["hook"] != true);
    let resources: Vec<&Value> = resources.collect();
    // What has left git waits for the last step, which turns pruning on.
    let behind =
        resources.iter().find(|r| r["status"] == "OutOfSync" && r["requiresPruning"] != true);
    let health = text(&status["health"]["status"]);

    if let Some(error) = items(&status["conditions"]).find(|c| text(&c["type"]).ends_with("Error"))
    {
        Some(format!("has an error: {}", text(&error["message"])))
    } else if is_syncing(live) {
        Some(SYNCING.to_owned())
    } else if !is_current || status["sync"]["status"] == "Unknown" {
        Some("has not been compared with git yet".to_owned())
    } else if let Some(resource) = behind {
        let has_tried =
            status["operationState"]["operation"]["sync"]["autoHealAttemptsCount"].is_number();
        let hint = if has_tried {
            "; if only its CRD's defaults differ, turn on Argo CD's server-side diff"
        } else {
            ""
        };
        Some(format!("has not synced {}{hint}", resource_id(resource)))
    } else if !matches!(health, "Healthy" | "Suspended") {
        Some(format!("is not healthy: {health}"))
    } else {
        owners.stray(
            text(&live["metadata"]["labels"][UNIT_LABEL]),
            resources.into_iter().map(resource_id),
        )
    }
}

fn resource_id(resource: &Value) -> ObjectId {
    let [group, kind, namespace, name] =
        ["group", "kind", "namespace", "name"].map(|key| text(&resource[key]));
    ObjectId::new(group, kind, namespace, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_application_from_a_tracking_id() {
        let owner = |id: &str| {
            let object = json!({"metadata": {"annotations": {TRACKING_ID: id}}});
            marked_owner(&object, "argocd").map(|owner| owner.to_string())
        };
        assert_eq!(owner("web:/Service:shop/web").unwrap(), "Application/argocd/web");
        assert_eq!(owner("team_web:/Service:shop/web").unwrap(), "Application/team/web");
        assert_eq!(owner("nonsense"), None);
    }
}
