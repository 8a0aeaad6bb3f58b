//! A Kustomization in a handover: its posture in git, and its state on the cluster.

use serde_json::{Value, json};

use super::read;
use crate::config::OnRemoval;
use crate::engine::{Posture, UNIT_LABEL};
use crate::k8s::ObjectId;
use crate::k8s::json::{items, set, text};
use crate::lock::handover::{EngineObject, KUSTOMIZATION};
use crate::model::OwnerIndex;

/// The labels that name an object's Kustomization (pkg ssa/manager.go, `SetOwnerLabels`).
const OWNER_NAME: &str = "kustomize.toolkit.fluxcd.io/name";
const OWNER_NAMESPACE: &str = "kustomize.toolkit.fluxcd.io/namespace";

/// Keeps a Kustomization from deleting anything, and suspends it if it is to be disarmed.
pub fn set_posture(object: &mut Value, posture: Posture) {
    set(object, &["spec", "prune"], false);
    set(object, &["spec", "deletionPolicy"], "Orphan");
    if posture == Posture::Disarmed {
        set(object, &["spec", "suspend"], true);
    }
}

/// Says why a live Kustomization could still sync or delete something.
pub fn armed(live: &Value) -> Option<String> {
    let policy = read::policy(&live["spec"]);
    if policy.prune || policy.on_removal == OnRemoval::Delete {
        Some("can still delete its objects".to_owned())
    } else {
        (!policy.is_suspended).then(|| "is not suspended yet".to_owned())
    }
}

/// Returns the Kustomization that a live object's labels name.
pub fn marked_owner(live: &Value) -> Option<EngineObject> {
    let labels = &live["metadata"]["labels"];
    let (namespace, name) = (labels[OWNER_NAMESPACE].as_str()?, labels[OWNER_NAME].as_str()?);
    Some(EngineObject { kind: KUSTOMIZATION, namespace: namespace.into(), name: name.into() })
}

/// Returns a patch of `metadata` that removes those labels.
pub fn unmark() -> Value {
    json!({"labels": {OWNER_NAME: null, OWNER_NAMESPACE: null}})
}

/// Says why a live Kustomization has not applied its current spec, or holds another unit's object.
pub fn unadopted(live: &Value, owners: &OwnerIndex) -> Option<String> {
    let status = &live["status"];
    let ready = items(&status["conditions"]).find(|condition| condition["type"] == "Ready");
    let is_current = status["observedGeneration"] == live["metadata"]["generation"];
    match ready {
        _ if live["spec"]["suspend"] == true => Some("is suspended".to_owned()),
        Some(ready) if ready["status"] != "True" => {
            Some(format!("is not ready: {}", text(&ready["message"])))
        }
        Some(_) if is_current => {
            let inventory = items(&status["inventory"]["entries"]);
            let held = inventory.filter_map(|entry| inventory_id(text(&entry["id"])));
            owners.stray(text(&live["metadata"]["labels"][UNIT_LABEL]), held)
        }
        _ => Some("has not been reconciled yet".to_owned()),
    }
}

/// Parses `<namespace>_<name>_<group>_<kind>`, where `__` stands for a colon in an RBAC name
/// (internal/inventory/inventory.go).
fn inventory_id(id: &str) -> Option<ObjectId> {
    let (namespace, rest) = id.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    Some(ObjectId::new(group, kind, namespace, &name.replace("__", ":")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_inventory_ids() {
        assert_eq!(
            inventory_id("shop_web__Service"),
            Some(ObjectId::new("", "Service", "shop", "web"))
        );
        assert_eq!(
            inventory_id("_a__b_rbac.authorization.k8s.io_ClusterRole"),
            Some(ObjectId::new("rbac.authorization.k8s.io", "ClusterRole", "", "a:b"))
        );
        assert_eq!(inventory_id("web"), None);
    }
}
