//! An object as it is sent to the API server.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::hooks::Hook;
use crate::diagnostic::{Diagnostic, Location, Result};
use crate::k8s::kinds;
use crate::k8s::{Object, ObjectId};

/// For a namespaced object that names none, whatever the kubeconfig prefers.
const DEFAULT_NAMESPACE: &str = "default";

#[derive(Clone)]
pub struct Manifest {
    pub id: ObjectId,
    pub api_version: String,
    pub stage: Stage,
    pub hook: Option<Hook>,
    pub origin: Option<Location>,
    pub body: Value,
}

/// The order inside a unit. Removal goes backwards.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// Namespaces and CRDs, which take other objects along when they are deleted.
    Containers,
    /// Before their bindings, which only a cluster's administrator may create first.
    Roles,
    Configuration,
    Workloads,
    /// Custom resources of other units' CRDs. A workload may need one, such as its Certificate.
    CustomResources,
    /// Late, since they refuse what they intercept until their workload runs.
    Webhooks,
    /// After the unit's webhooks, which may have to fill them in.
    OwnCustomResources,
}

impl Manifest {
    /// Prepares `object` for the server. `namespaced` is `None` while the kind's CRD is unknown.
    /// `own` has the unit's CRDs.
    pub fn new(object: &Object, namespaced: Option<bool>, own: &[&Object]) -> Result<Self> {
        let mut body = serde_json::to_value(&object.node).map_err(|error| {
            Diagnostic::error(format!("{} is not JSON: {error}", object.id()))
                .at(object.origin.clone())
        })?;
        if object.is("", "Secret") {
            encode_string_data(&mut body);
        }
        leave_to_controllers(object, &mut body);
        let mut id = object.id();
        id.namespace = namespace(&id, namespaced.unwrap_or(!id.namespace.is_empty())).into();
        Ok(Self {
            id,
            api_version: object.api_version().to_owned(),
            stage: stage(object, own),
            hook: Hook::of(object)?,
            origin: object.origin.clone(),
            body,
        })
    }

    /// Hides this object's values in `message`, if it is a Secret. The API server quotes
    /// what it refuses.
    pub fn redact(&self, message: &str) -> String {
        if self.id.kind != "Secret" {
            return message.to_owned();
        }
        let fields = ["data", "stringData"].map(|key| self.body[key].as_object());
        let mut secrets = Vec::new();
        for value in fields.into_iter().flatten().flat_map(|field| field.values()) {
            match value.as_str() {
                Some(text) => secrets.push(text),
                // The server prints such a value in a spelling of its own.
                None if value.is_null() => {}
                None => return "every value of a Secret must be a string".to_owned(),
            }
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.iter().fold(message.to_owned(), |text, secret| text.replace(secret, "<hidden>"))
    }
}

/// Returns the namespace that an object lands in.
pub fn namespace(id: &ObjectId, namespaced: bool) -> &str {
    match id.namespace.as_str() {
        _ if !namespaced => "",
        "" => DEFAULT_NAMESPACE,
        written => written,
    }
}

fn stage(object: &Object, own: &[&Object]) -> Stage {
    match object.kind() {
        _ if own.iter().any(|crd| defines(crd, object)) => Stage::OwnCustomResources,
        _ if !kinds::is_built_in(object) => Stage::CustomResources,
        "Namespace" | "CustomResourceDefinition" => Stage::Containers,
        "Role" | "ClusterRole" => Stage::Roles,
        "Deployment"
        | "StatefulSet"
        | "DaemonSet"
        | "ReplicaSet"
        | "ReplicationController"
        | "Pod"
        | "Job"
        | "CronJob"
        | "Ingress" => Stage::Workloads,
        "APIService" => Stage::Webhooks,
        _ if object.group() == "admissionregistration.k8s.io" => Stage::Webhooks,
        _ => Stage::Configuration,
    }
}

fn defines(crd: &Object, object: &Object) -> bool {
    let spec = &crd.node["spec"];
    spec["group"].text() == Some(object.group())
        && spec["names"]["kind"].text() == Some(object.kind())
}

/// Moves `stringData` into `data`: server-side apply cannot remove a key that was set through it.
fn encode_string_data(secret: &mut Value) {
    let Some(fields) = secret.as_object_mut() else { return };
    let Some(Value::Object(plain)) = fields.get("stringData") else { return };
    let mut data = fields.get("data").and_then(Value::as_object).cloned().unwrap_or_default();
    for (key, value) in plain {
        let Some(text) = value.as_str().or(value.is_null().then_some("")) else { return };
        data.insert(key.clone(), BASE64_STANDARD.encode(text).into());
    }
    fields.shift_remove("stringData");
    fields.insert("data".to_owned(), data.into());
}

/// Drops placeholders that a controller fills in, which every run would otherwise put back.
fn leave_to_controllers(object: &Object, body: &mut Value) {
    match object.kind() {
        _ if !kinds::is_built_in(object) => {}
        "ClusterRole" if !object.node["aggregationRule"].is_null() => {
            body.as_object_mut().and_then(|fields| fields.shift_remove("rules"));
        }
        "CustomResourceDefinition" => {
            drop_empty_ca_bundle(body.pointer_mut("/spec/conversion/webhook/clientConfig"));
        }
        "APIService" => drop_empty_ca_bundle(body.get_mut("spec")),
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            let webhooks = body.get_mut("webhooks").and_then(Value::as_array_mut);
            for webhook in webhooks.into_iter().flatten() {
                drop_empty_ca_bundle(webhook.get_mut("clientConfig"));
            }
        }
        _ => {}
    }
}

fn drop_empty_ca_bundle(holder: Option<&mut Value>) {
    let Some(Value::Object(fields)) = holder else { return };
    let bundle = fields.get("caBundle").and_then(Value::as_str).unwrap_or_default();
    if BASE64_STANDARD.decode(bundle).is_ok_and(|bytes| bytes.trim_ascii().is_empty()) {
        fields.shift_remove("caBundle");
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    pub fn manifest(json: Value) -> Manifest {
        Manifest::new(&Object::new((&json).into(), None), None, &[]).unwrap()
    }

    #[test]
    fn a_secret_is_sent_as_data_and_kept_out_of_messages() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret",
            "data": {"a": "b2xk", "b": "not base64"}, "stringData": {"a": "new"}});
        let secret = manifest(secret);
        assert_eq!(secret.body["data"], json!({"a": "bmV3", "b": "not base64"}));
        assert_eq!(secret.body.get("stringData"), None);
        assert_eq!(secret.redact("bad: bmV3, not base64"), "bad: <hidden>, <hidden>");

        let number = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"pin": 1234}});
        assert!(!manifest(number).redact("got Value:1234").contains("1234"));
    }

    #[test]
    fn only_a_placeholder_ca_is_left_out() {
        let webhooks = manifest(json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "webhooks": [{"clientConfig": {"caBundle": "Cg=="}}, {"clientConfig": {"caBundle": "Y2E="}}],
        }));
        let expected = json!([{"clientConfig": {}}, {"clientConfig": {"caBundle": "Y2E="}}]);
        assert_eq!(webhooks.body["webhooks"], expected);
    }
}
