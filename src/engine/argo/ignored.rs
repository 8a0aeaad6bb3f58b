//! The fields that the cluster fills in, which would keep an Application out of sync for ever.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use crate::k8s::Object;
use crate::model::Unit;
use crate::yaml::Node;

const INJECTORS: [&str; 4] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
];

/// Returns the items of `ignoreDifferences`.
pub fn differences(unit: &Unit) -> Vec<Json> {
    if unit.is_once() {
        return every_payload(unit);
    }
    let mut objects: Vec<&Object> =
        unit.built().iter().filter(|o| !filled_in(o).1.is_empty()).collect();
    objects.sort_by_cached_key(|object| object.id());
    objects.into_iter().map(item).collect()
}

fn item(object: &Object) -> Json {
    let (syntax, fields) = filled_in(object);
    json!({"group": object.group(), "kind": object.kind(), "name": object.name(), syntax: fields})
}

/// Whether something will fill in the `caBundle` of `config`.
fn is_injected(object: &Object, config: &Node) -> bool {
    // `Cg==` is a line end, which old scaffolding leaves where the certificate will go.
    INJECTORS.iter().any(|key| object.annotation(key).is_some())
        || matches!(config["caBundle"].text(), Some("" | "Cg=="))
}

fn pointer(applies: bool, field: &'static str) -> (&'static str, Vec<&'static str>) {
    ("jsonPointers", Vec::from_iter(applies.then_some(field)))
}

/// Returns the fields that the cluster fills in, and the key that says how they are written.
fn filled_in(object: &Object) -> (&'static str, Vec<&'static str>) {
    let node = &object.node;
    match (object.group(), object.kind()) {
        ("rbac.authorization.k8s.io", "ClusterRole") => {
            pointer(!node["aggregationRule"].is_null(), "/rules")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            let config = &node["spec"]["conversion"]["webhook"]["clientConfig"];
            let field = "/spec/conversion/webhook/clientConfig/caBundle";
            pointer(!config.is_null() && is_injected(object, config), field)
        }
        ("apiregistration.k8s.io", "APIService") => {
            pointer(is_injected(object, &node["spec"]), "/spec/caBundle")
        }
        ("admissionregistration.k8s.io", _) => {
            let hooks = node["webhooks"].items();
            let has_ca = hooks.iter().any(|hook| is_injected(object, &hook["clientConfig"]));
            // istiod closes its validator once it is ready to answer.
            let is_closed_later = hooks.iter().any(|hook| {
                hook["name"].text().is_some_and(|name| name.ends_with("validation.istio.io"))
                    && hook["failurePolicy"].text() == Some("Ignore")
            });
            let fields = [
                has_ca.then_some(".webhooks[]?.clientConfig.caBundle"),
                is_closed_later.then_some(".webhooks[]?.failurePolicy"),
            ];
            ("jqPathExpressions", fields.into_iter().flatten().collect())
        }
        _ => pointer(false, ""),
    }
}

/// Ignores all but the metadata. Argo CD cannot create an object and leave it, and this comes close.
fn every_payload(unit: &Unit) -> Vec<Json> {
    let mut payloads: BTreeMap<(&str, &str), BTreeSet<String>> = BTreeMap::new();
    for object in unit.built() {
        let keys = object.node.entries().map(|(key, _)| key);
        let keys = keys.filter(|key| !["apiVersion", "kind", "metadata"].contains(key));
        // The API server stores a Secret's `stringData` as `data`.
        let keys = keys.flat_map(|key| [key, if key == "stringData" { "data" } else { key }]);
        let pointers = keys.map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
        payloads.entry((object.group(), object.kind())).or_default().extend(pointers);
    }
    payloads.retain(|_, pointers| !pointers.is_empty());
    let items = payloads.into_iter().map(|((group, kind), pointers)| {
        let group = (!group.is_empty()).then_some(group);
        json!({"group": group, "kind": kind, "jsonPointers": pointers})
    });
    items.collect()
}
