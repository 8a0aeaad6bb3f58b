//! What the marks on a live object say about whose it is.

use serde_json::{Value, json};

use crate::k8s::json::items;

/// Names the environment. It is set in the request that creates the object, so no interruption
/// can lose it, and an object that somebody else made never has it.
const CREATED_BY: &str = "stackbridge/created-by";

/// The label or annotation that each engine puts on its objects.
const ENGINES: [(&str, &str); 6] = [
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("kluctl.io/discriminator", "Kluctl"),
    ("config.k8s.io/owning-inventory", "kpt"),
    ("k0s.k0sproject.io/stack", "k0s"),
    ("meta.helm.sh/release-name", "Helm"),
];

pub fn is_created_by(live: &Value, environment: &str) -> bool {
    live["metadata"]["annotations"][CREATED_BY] == environment
}

/// Whether this is the empty shell that Kubernetes' aggregation controller creates when it fills
/// in a ClusterRole that has just been deleted.
pub fn is_revived_role(live: &Value) -> bool {
    let mut managers = items(&live["metadata"]["managedFields"]);
    live["kind"] == "ClusterRole"
        && live["aggregationRule"].is_null()
        && live["metadata"]["labels"].is_null()
        && live["metadata"]["annotations"].is_null()
        && managers.all(|owner| owner["manager"] == "clusterrole-aggregation-controller")
}

pub fn is_terminating(live: &Value) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}

/// Builds the request for `body`, in `namespace`, given what is there now.
pub fn request(body: &Value, namespace: &str, live: Option<&Value>, environment: &str) -> Value {
    let mut body = body.clone();
    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        match namespace {
            "" => metadata.shift_remove("namespace"),
            _ => metadata.insert("namespace".to_owned(), namespace.into()),
        };
    }
    // A manifest that was exported from a cluster may bring the mark along.
    if let Some(Value::Object(annotations)) = body.pointer_mut("/metadata/annotations") {
        annotations.shift_remove(CREATED_BY);
    }
    if live.is_none_or(|live| is_created_by(live, environment)) {
        annotate(&mut body, CREATED_BY, environment);
    }
    if let Some(live) = live {
        keep_istio_validator_closed(&mut body, live);
    }
    body
}

/// Keeps the `failurePolicy: Fail` that istiod sets once it can answer. Each run would undo it.
fn keep_istio_validator_closed(body: &mut Value, live: &Value) {
    for webhook in body.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
        let mut installed = items(&live["webhooks"]);
        if webhook["name"].as_str().is_some_and(|name| name.ends_with("validation.istio.io"))
            && installed.any(|w| w["name"] == webhook["name"] && w["failurePolicy"] == "Fail")
        {
            webhook["failurePolicy"] = "Fail".into();
        }
    }
}

pub fn annotate(body: &mut Value, key: &str, value: &str) {
    let Some(Value::Object(metadata)) = body.get_mut("metadata") else { return };
    match metadata.entry("annotations").or_insert(Value::Null) {
        Value::Object(annotations) => drop(annotations.insert(key.to_owned(), value.into())),
        unset @ Value::Null => *unset = json!({key: value}),
        _ => {}
    }
}

/// Names the engine that has taken the object over. A mark that we applied is just a label.
pub fn engine(live: &Value) -> Option<&'static str> {
    let marked = ENGINES.iter().find(|(key, _)| mark(live, key).is_some() && !is_ours(live, key));
    marked.map(|(_, engine)| *engine)
}

/// Whether we are the only field manager of the label or annotation `key`.
fn is_ours(live: &Value, key: &str) -> bool {
    let field = format!("f:{key}");
    let owners = items(&live["metadata"]["managedFields"]).filter(|manager| {
        let metadata = &manager["fieldsV1"]["f:metadata"];
        ["f:labels", "f:annotations"].iter().any(|map| metadata[map].get(&field).is_some())
    });
    owners.map(|owner| owner["manager"].as_str()).eq([Some(crate::cluster::FIELD_MANAGER)])
}

fn mark<'a>(live: &'a Value, key: &str) -> Option<&'a str> {
    ["annotations", "labels"].iter().find_map(|map| live["metadata"][map][key].as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_we_create_is_marked() {
        let body = json!({"metadata": {"name": "a", "annotations": {CREATED_BY: "dev"}}});
        let created = request(&body, "", None, "dev");
        assert!(is_created_by(&created, "dev"));
        assert!(is_created_by(&request(&body, "", Some(&created), "dev"), "dev"));
        assert!(!is_created_by(&request(&body, "", Some(&json!({})), "dev"), "dev"));
        assert!(!is_created_by(&request(&body, "", Some(&created), "prod"), "prod"));
    }

    fn webhooks(istio: &str, other: &str) -> Value {
        json!({"webhooks": [{"name": "rev.validation.istio.io", "failurePolicy": istio},
            {"name": "a.test", "failurePolicy": other}]})
    }

    #[test]
    fn istio_s_validator_is_not_opened_again() {
        let live = webhooks("Fail", "Fail");
        let sent = request(&webhooks("Ignore", "Ignore"), "", Some(&live), "dev");
        assert_eq!(sent, webhooks("Fail", "Ignore"));
    }

    fn marked_by(manager: &str) -> Value {
        let fields = json!({"f:metadata": {"f:annotations": {"f:meta.helm.sh/release-name": {}}}});
        json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "web"},
            "managedFields": [{"manager": manager, "fieldsV1": fields}]}})
    }

    #[test]
    fn an_engine_s_mark_counts_unless_the_manifest_holds_it() {
        assert_eq!(engine(&marked_by("helm")), Some("Helm"));
        assert_eq!(engine(&marked_by("stackbridge")), None);
    }
}
