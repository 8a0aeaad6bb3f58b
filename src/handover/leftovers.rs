//! What an engine leaves on the objects that it managed.
//!
//! The API server keeps a field for as long as any manager owns it. While the old engine's entry
//! is in `managedFields`, a field that is removed from git stays on the cluster. The old engine's
//! tracking mark would let a later object of the same name prune what it never applied.

use serde_json::{Value, json};

use crate::cluster::FIELD_MANAGER;
use crate::config::EngineKind;
use crate::k8s::json::items;
use crate::lock::handover::{APPLICATION, EngineObject, KUSTOMIZATION};

const FLUX_NAME: &str = "kustomize.toolkit.fluxcd.io/name";
const FLUX_NAMESPACE: &str = "kustomize.toolkit.fluxcd.io/namespace";
const ARGO_TRACKING: &str = "argocd.argoproj.io/tracking-id";

/// The names that an engine writes under. It applies under the first unless another is in use.
pub fn managers(engine: EngineKind) -> &'static [&'static str] {
    match engine {
        EngineKind::Flux => &["kustomize-controller"],
        engine if engine.is_argo() => &["argocd-controller"],
        _ => &[FIELD_MANAGER, "kubectl", "kubectl-client-side-apply"],
    }
}

pub fn has_known_manager(engine: EngineKind) -> bool {
    engine.reads_git() || engine == EngineKind::Plain
}

pub fn is_managed_by(live: &Value, engine: EngineKind) -> bool {
    items(&live["metadata"]["managedFields"]).any(|entry| is_entry_of(entry, engine))
}

fn is_entry_of(entry: &Value, engine: EngineKind) -> bool {
    entry["subresource"].is_null() && managers(engine).iter().any(|name| entry["manager"] == *name)
}

/// The object of `engine` that `live` is marked for. The namespace is empty where the mark has none.
pub fn marked_owner(live: &Value, engine: EngineKind) -> Option<EngineObject> {
    let metadata = &live["metadata"];
    let (kind, namespace, name) = if engine == EngineKind::Flux {
        let label = |key| metadata["labels"][key].as_str();
        (KUSTOMIZATION, label(FLUX_NAMESPACE)?, label(FLUX_NAME)?)
    } else if engine.is_argo() {
        let (application, _) = metadata["annotations"][ARGO_TRACKING].as_str()?.split_once(':')?;
        let (namespace, name) = application.split_once('_').unwrap_or(("", application));
        (APPLICATION, namespace, name)
    } else {
        return None;
    };
    Some(EngineObject { kind, namespace: namespace.to_owned(), name: name.to_owned() })
}

/// A merge patch that gives the old engine's fields to the new one and drops the old marks.
/// It changes nothing else, and fails if the object has changed. `None` if nothing is left over.
pub fn patch(live: &Value, old: EngineKind, new: EngineKind) -> Option<Value> {
    let (left, mut kept): (Vec<_>, Vec<_>) =
        items(&live["metadata"]["managedFields"]).cloned().partition(|e| is_entry_of(e, old));
    let is_marked = marked_owner(live, old).is_some();
    if left.is_empty() && !is_marked {
        return None;
    }
    let mut metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"]});
    if !left.is_empty() {
        left.into_iter().for_each(|entry| bequeath(entry, &mut kept, new));
        metadata["managedFields"] = kept.into();
    }
    if is_marked && old == EngineKind::Flux {
        metadata["labels"] = json!({FLUX_NAME: null, FLUX_NAMESPACE: null});
    } else if is_marked {
        metadata["annotations"] = json!({ARGO_TRACKING: null});
    }
    Some(json!({"metadata": metadata}))
}

/// Dropping the entry would leave a field that only it held with no owner to ever remove it.
fn bequeath(entry: Value, kept: &mut Vec<Value>, new: EngineKind) {
    let is_heir = |other: &&mut Value| other["operation"] == "Apply" && is_entry_of(other, new);
    match kept.iter_mut().find(is_heir) {
        Some(heir) if heir["apiVersion"] == entry["apiVersion"] => {
            unite(&mut heir["fieldsV1"], &entry["fieldsV1"]);
        }
        // The paths of one version mean nothing in another.
        Some(_) => {}
        None => kept.push(json!({
            "manager": managers(new).first(),
            "operation": "Apply",
            "apiVersion": entry["apiVersion"],
            "time": entry["time"],
            "fieldsType": entry["fieldsType"],
            "fieldsV1": entry["fieldsV1"],
        })),
    }
}

/// The union of two field sets. An empty map is a member; `.` makes a map with children one too.
fn unite(ours: &mut Value, theirs: &Value) {
    let (Some(ours), Some(theirs)) = (ours.as_object_mut(), theirs.as_object()) else { return };
    if ours.is_empty() != theirs.is_empty() {
        ours.insert(".".to_owned(), json!({}));
    }
    for (key, fields) in theirs {
        match ours.get_mut(key) {
            Some(shared) => unite(shared, fields),
            None => drop(ours.insert(key.clone(), fields.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use EngineKind::{ArgoAppOfApps, Flux};

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "time": "t",
               "fieldsType": "FieldsV1", "fieldsV1": fields})
    }

    fn live(entries: &[Value]) -> Value {
        json!({"metadata": {"resourceVersion": "7", "managedFields": entries}})
    }

    #[test]
    fn the_new_engine_inherits_the_fields_and_other_managers_keep_theirs() {
        let scaler = entry("scaler", "Update", json!({"f:data": {"f:count": {}}}));
        let mut status = entry("kustomize-controller", "Update", json!({"f:status": {}}));
        status["subresource"] = "status".into();
        let mut object = live(&[
            entry("kustomize-controller", "Apply", json!({"f:data": {"f:a": {}}, "f:x": {}})),
            entry("argocd-controller", "Apply", json!({"f:data": {"f:b": {}}, "f:x": {"f:y": {}}})),
            scaler.clone(),
            status.clone(),
        ]);
        object["metadata"]["labels"] = json!({FLUX_NAME: "dev-web", FLUX_NAMESPACE: "flux-system"});
        let united = json!({"f:data": {"f:a": {}, "f:b": {}}, "f:x": {".": {}, "f:y": {}}});
        assert_eq!(
            patch(&object, Flux, ArgoAppOfApps).unwrap(),
            json!({"metadata": {
                "resourceVersion": "7",
                "managedFields": [entry("argocd-controller", "Apply", united), scaler, status],
                "labels": {FLUX_NAME: null, FLUX_NAMESPACE: null},
            }})
        );
    }

    #[test]
    fn an_object_that_the_new_engine_never_applied_is_handed_over_too() {
        let object = live(&[entry("argocd-controller", "Update", json!({"f:data": {}}))]);
        assert_eq!(
            patch(&object, ArgoAppOfApps, Flux).unwrap()["metadata"]["managedFields"],
            json!([entry("kustomize-controller", "Apply", json!({"f:data": {}}))])
        );
        assert_eq!(patch(&object, Flux, ArgoAppOfApps), None);
    }

    #[test]
    fn reads_the_application_from_a_tracking_id() {
        let owner = |id: &str| {
            let object = json!({"metadata": {"annotations": {ARGO_TRACKING: id}}});
            marked_owner(&object, ArgoAppOfApps).map(|owner| owner.to_string())
        };
        assert_eq!(owner("web:/Service:shop/web").unwrap(), "Application//web");
        assert_eq!(owner("team_web:/Service:shop/web").unwrap(), "Application/team/web");
        assert_eq!(owner("nonsense"), None);
    }
}
