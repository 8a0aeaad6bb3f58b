//! Why a live Kustomization is not where a step needs it. `None` if it is.

use serde_json::Value;

use super::Homes;
use crate::k8s::ObjectId;
use crate::k8s::json::{items, text};

pub fn armed(live: &Value) -> Option<String> {
    let spec = &live["spec"];
    let deletes = matches!(text(&spec["deletionPolicy"]), "Delete" | "WaitForTermination");
    if spec["prune"] == true || deletes {
        Some("can still delete its objects".to_owned())
    } else {
        (spec["suspend"] != true).then(|| "is not suspended yet".to_owned())
    }
}

pub fn unadopted(live: &Value, homes: &Homes) -> Option<String> {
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
            homes.stray(live, held)
        }
        _ => Some("has not been reconciled yet".to_owned()),
    }
}

/// From `<namespace>_<name>_<group>_<kind>`, where `__` stands for a colon in an RBAC name.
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
