//! Rules between the fields of Services, Ingresses, network policies and webhooks.

use super::forms::Form;
use super::{is_given, one_of, unique, word};
use crate::schema::fault::Faults;
use crate::yaml::Node;

/// Runs the rules of the type with this name.
pub fn run(name: &str, node: &Node, faults: &mut Faults) {
    match name {
        "ServiceSpec" => service(node, faults),
        "IngressSpec" if !is_given(&node["rules"]) && !is_given(&node["defaultBackend"]) => {
            faults.require("rules")
        }
        "IngressBackend" => one_of(node, "service resource", true, faults),
        "ServiceBackendPort" if node["number"].text() == Some("0") => {
            one_of(node, "name", true, faults)
        }
        "ServiceBackendPort" => one_of(node, "name number", true, faults),
        "HTTPIngressPath" => match word(&node["path"], faults) {
            Some(path) if !path.starts_with('/') => faults.refuse_at("path", "must start with `/`"),
            _ if !is_given(&node["path"])
                && matches!(node["pathType"].text(), Some("Exact" | "Prefix")) =>
            {
                faults.require("path")
            }
            _ => {}
        },
        "NetworkPolicyPeer" => {
            let has_selector =
                is_given(&node["podSelector"]) || is_given(&node["namespaceSelector"]);
            if has_selector == is_given(&node["ipBlock"]) {
                faults.refuse("must have either an `ipBlock` or selectors");
            }
        }
        "NetworkPolicySpec" if node["policyTypes"].items().len() > 2 => {
            faults.refuse_at("policyTypes", "must have at most 2 items");
        }
        "MutatingWebhook" | "ValidatingWebhook" => {
            if word(&node["name"], faults).is_some_and(|name| name.split('.').count() < 3) {
                faults.refuse_at("name", "must be a domain with at least three parts");
            }
            let versions = &node["admissionReviewVersions"];
            if is_given(versions)
                && !faults.has_open(versions)
                && !versions.texts().any(|it| matches!(it, "v1" | "v1beta1"))
            {
                faults.refuse_at("admissionReviewVersions", "must list `v1` or `v1beta1`");
            }
        }
        "WebhookClientConfig" => {
            one_of(node, "url service", true, faults);
            if word(&node["service"]["path"], faults).is_some_and(|path| !path.starts_with('/')) {
                faults.below("service", |faults| faults.refuse_at("path", "must start with `/`"));
            }
        }
        _ => {}
    }
}

fn service(spec: &Node, faults: &mut Faults) {
    if faults.is_open(&spec["type"]) {
        return;
    }
    let (kind, address) = (word(&spec["type"], faults).unwrap_or("ClusterIP"), &spec["clusterIP"]);
    let is_headless =
        address.text() == Some("None") || spec["clusterIPs"].texts().next() == Some("None");
    if kind == "ExternalName" {
        faults.below("externalName", |faults| Form::Given.check(&spec["externalName"], faults));
    } else if !is_headless && !faults.is_open(address) && !is_given(&spec["ports"]) {
        faults.require("ports");
    }
    if !is_headless {
        faults.below("clusterIP", |faults| Form::Address.check(address, faults));
    } else if matches!(kind, "NodePort" | "LoadBalancer") {
        faults.refuse_at("clusterIP", format!("may not be `None` for a `{kind}`"));
    }
    if kind == "ClusterIP"
        && is_given(&spec["externalTrafficPolicy"])
        && !is_given(&spec["externalIPs"])
    {
        faults.refuse_at("externalTrafficPolicy", "may not be set for a `ClusterIP`");
    }
    unique(spec, "ports", "name", &mut Vec::new(), faults);
    let ports = spec["ports"].items();
    for (index, port) in ports.iter().enumerate().filter(|(_, port)| port.as_map().is_some()) {
        faults.below("ports", |faults| {
            faults.below(index, |faults| {
                if ports.len() > 1 && !is_given(&port["name"]) {
                    faults.require("name");
                }
                if kind == "ClusterIP"
                    && word(&port["nodePort"], faults).is_some_and(|it| it != "0")
                {
                    faults.refuse_at("nodePort", "may not be set for a `ClusterIP`");
                }
            });
        });
    }
}
