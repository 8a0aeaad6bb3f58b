//! What an engine leaves on the objects that it managed.
//!
//! The API server keeps a field for as long as any manager owns it. While the old engine's entry
//! is in `managedFields`, a field that is removed from git stays on the cluster. The old engine's
//! tracking mark would let a later object of the same name prune what it never applied.

use serde_json::{Value, json};

use crate::config::EngineKind;
use crate::engine;
use crate::k8s::json::{combine, items};

/// Whether the engine owns a field of the live object.
pub fn is_managed_by(live: &Value, engine: EngineKind) -> bool {
    items(&live["metadata"]["managedFields"]).any(|entry| is_entry_of(entry, managers(engine)))
}

fn is_entry_of(entry: &Value, managers: &[&str]) -> bool {
    entry["subresource"].is_null() && managers.iter().any(|name| entry["manager"] == *name)
}

/// Returns the field managers that an engine applies a unit under.
pub fn managers(kind: EngineKind) -> &'static [&'static str] {
    engine::of(kind).facts().field_managers
}

/// Makes a merge patch that gives the old engine's fields to the new one and also does `unmark`.
/// It fails if the object has changed. Returns `None` if nothing is left over.
pub fn patch(live: &Value, old: &[&str], new: &[&str], unmark: Option<Value>) -> Option<Value> {
    let (left, mut kept): (Vec<_>, Vec<_>) =
        items(&live["metadata"]["managedFields"]).cloned().partition(|e| is_entry_of(e, old));
    if left.is_empty() && unmark.is_none() {
        return None;
    }
    let mut metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"]});
    if !left.is_empty() {
        left.into_iter().for_each(|entry| transfer_fields(entry, &mut kept, new));
        metadata["managedFields"] = kept.into();
    }
    if let (Value::Object(metadata), Some(Value::Object(unmark))) = (&mut metadata, unmark) {
        combine(metadata, unmark);
    }
    Some(json!({"metadata": metadata}))
}

/// Gives an entry's fields to the new engine. Dropping the entry would leave a field that only it
/// held with no owner to ever remove it.
fn transfer_fields(entry: Value, kept: &mut Vec<Value>, new: &[&str]) {
    match kept.iter_mut().find(|other| other["operation"] == "Apply" && is_entry_of(other, new)) {
        Some(heir) if heir["apiVersion"] == entry["apiVersion"] => {
            unite(&mut heir["fieldsV1"], &entry["fieldsV1"]);
        }
        // The paths of one version mean nothing in another.
        Some(_) => {}
        None => kept.push(json!({
            "manager": new.first(),
            "operation": "Apply",
            "apiVersion": entry["apiVersion"],
            "time": entry["time"],
            "fieldsType": entry["fieldsType"],
            "fieldsV1": entry["fieldsV1"],
        })),
    }
}

/// Makes the union of two field sets. An empty map is a member; `.` makes a map with children one too.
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

    const FLUX_NAME: &str = "kustomize.toolkit.fluxcd.io/name";
    const FLUX_NAMESPACE: &str = "kustomize.toolkit.fluxcd.io/namespace";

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
            patch(
                &object,
                managers(Flux),
                managers(ArgoAppOfApps),
                engine::of(Flux).controller().map(|c| c.unmark())
            )
            .unwrap(),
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
            patch(&object, managers(ArgoAppOfApps), managers(Flux), None).unwrap()["metadata"]["managedFields"],
            json!([entry("kustomize-controller", "Apply", json!({"f:data": {}}))])
        );
        assert_eq!(patch(&object, managers(Flux), managers(ArgoAppOfApps), None), None);
    }
}
