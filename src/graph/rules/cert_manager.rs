//! Issuers before Certificates, and Certificates before the users of their Secret or CA.

use crate::graph::Strength::{Preferred, Required};
use crate::graph::Target;
use crate::graph::facts::{Product, Recorder};
use crate::k8s::{Object, kinds};

const GROUP: &str = "cert-manager.io";

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    let spec = &object.node["spec"];
    match (object.group(), object.kind()) {
        (GROUP, "Certificate") => {
            let reference = &spec["issuerRef"];
            let group = reference["group"].text().filter(|group| !group.is_empty());
            let kind = reference["kind"].text().unwrap_or("Issuer");
            // External issuers follow the same naming: AWSPCAClusterIssuer, StepClusterIssuer.
            let namespace = if kind.contains("Cluster") { "" } else { out.namespace };
            let issuer =
                Target::object(group.unwrap_or(GROUP), kind, namespace, reference["name"].text());
            out.need(Required, "is issued by", issuer);
            out.creates(out.beside("Secret", spec["secretName"].text()));
        }
        (GROUP, "Issuer") => {
            out.need(Required, "signs with", out.beside("Secret", spec["ca"]["secretName"].text()));
        }
        (GROUP, "ClusterIssuer") => {
            // Weak, because a flag of the controller can choose another namespace.
            let key = Target::object("", "Secret", "cert-manager", spec["ca"]["secretName"].text());
            out.need(Preferred, "signs with", key);
        }
        ("trust.cert-manager.io", "Bundle") => {
            for (field, kind) in [("configMap", "ConfigMap"), ("secret", "Secret")] {
                if !spec["target"][field].is_null() {
                    let name = object.name().into();
                    out.provides(Product::Everywhere { kind: kind.into(), name });
                }
            }
        }
        ("networking.k8s.io", "Ingress") => ingress(object, out),
        _ => {}
    }
    // A CRD must not wait for its operator's Certificate: the operator needs the CRD to start.
    if let Some(source) = object.annotation("cert-manager.io/inject-ca-from")
        && let Some((namespace, name)) = source.split_once('/')
        && !kinds::is_crd(object)
    {
        let certificate = Target::object(GROUP, "Certificate", namespace, Some(name));
        out.need(Preferred, "takes its CA from", certificate);
    }
}

fn ingress(object: &Object, out: &mut Recorder) {
    let local = object.annotation("cert-manager.io/issuer");
    let global = object.annotation("cert-manager.io/cluster-issuer");
    let issuer = Target::object(GROUP, "Issuer", out.namespace, local)
        .or_else(|| Target::object(GROUP, "ClusterIssuer", "", global));
    if issuer.is_some() {
        out.need(Preferred, "gets its certificate from", issuer);
        for tls in object.node["spec"]["tls"].items() {
            out.creates(out.beside("Secret", tls["secretName"].text()));
        }
    }
}
