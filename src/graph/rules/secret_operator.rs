//! Custom resources from which an operator makes a Secret.

use crate::graph::facts::{Product, Recorder};
use crate::graph::{Strength, Target};
use crate::k8s::Object;

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    let spec = &object.node["spec"];
    let own_name = Some(object.name());
    match (object.group(), object.kind()) {
        (group @ "external-secrets.io", "ExternalSecret") => {
            let reference = &spec["secretStoreRef"];
            let kind = reference["kind"].text().unwrap_or("SecretStore");
            let namespace = if kind == "SecretStore" { out.namespace } else { "" };
            let store = Target::object(group, kind, namespace, reference["name"].text());
            out.need(Strength::Required, "reads from", store);
            out.creates(out.beside("Secret", spec["target"]["name"].text().or(own_name)));
        }
        ("external-secrets.io", "ClusterExternalSecret") => {
            let target = spec["externalSecretSpec"]["target"]["name"].text();
            let name = target.or(spec["externalSecretName"].text()).unwrap_or(object.name());
            out.provides(Product::Everywhere { kind: "Secret".into(), name: name.into() });
        }
        ("bitnami.com", "SealedSecret")
        | ("onepassword.com", "OnePasswordItem")
        | ("kafka.strimzi.io", "KafkaUser") => out.creates(out.beside("Secret", own_name)),
        ("secrets.hashicorp.com", _) => {
            out.creates(out.beside("Secret", spec["destination"]["name"].text()));
        }
        ("postgresql.cnpg.io", "Cluster") => {
            for suffix in ["app", "superuser", "ca", "server", "replication"] {
                out.creates(out.beside("Secret", Some(&format!("{}-{suffix}", object.name()))));
            }
        }
        ("", "Service") => {
            let name = object.annotation("service.beta.openshift.io/serving-cert-secret-name");
            out.creates(out.beside("Secret", name));
        }
        _ => {}
    }
}
