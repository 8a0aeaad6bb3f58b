//! Flux's sources, values and credentials before the releases that use them.

use crate::graph::Strength::{Eventual, Optional, Required};
use crate::graph::Target;
use crate::graph::facts::Recorder;
use crate::k8s::Object;
use crate::yaml::Node;

const SOURCE: &str = "source.toolkit.fluxcd.io";

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    let spec = &object.node["spec"];
    // No controller reconciles a suspended object, or a HelmRepository of the type `oci`.
    if spec["suspend"].is_true() || spec["type"].text() == Some("oci") {
        out.at_most(Eventual);
    }
    match (object.group(), object.kind()) {
        ("helm.toolkit.fluxcd.io", "HelmRelease") => {
            source(&spec["chart"]["spec"]["sourceRef"], out);
            source(&spec["chartRef"], out);
            values(&spec["valuesFrom"], out);
            dependencies(object, out);
            let namespace = Target::object("", "Namespace", "", spec["targetNamespace"].text());
            match spec["install"]["createNamespace"].is_true() {
                // The release goes to another cluster.
                _ if !spec["kubeConfig"].is_null() => {}
                true => out.creates(namespace),
                false => out.need(Required, "installs into", namespace),
            }
        }
        ("kustomize.toolkit.fluxcd.io", "Kustomization") => {
            source(&spec["sourceRef"], out);
            values(&spec["postBuild"]["substituteFrom"], out);
            dependencies(object, out);
        }
        (SOURCE, _) => {
            source(&spec["sourceRef"], out);
            let secret = out.beside("Secret", spec["secretRef"]["name"].text());
            out.need(Required, "logs in with", secret);
        }
        ("source.extensions.fluxcd.io", "ArtifactGenerator") => {
            for artifact in spec["artifacts"].items() {
                let name = artifact["name"].text();
                out.creates(Target::object(SOURCE, "ExternalArtifact", out.namespace, name));
            }
        }
        _ => {}
    }
}

fn source(reference: &Node, out: &mut Recorder) {
    let kind = reference["kind"].text().unwrap_or_default();
    out.need(Required, "pulls from", resolve(SOURCE, kind, reference, out.namespace));
}

fn values(references: &Node, out: &mut Recorder) {
    for reference in references.items() {
        let strength = if reference["optional"].is_true() { Optional } else { Required };
        let kind = reference["kind"].text().unwrap_or_default();
        out.need(strength, "reads", out.beside(kind, reference["name"].text()));
    }
}

fn dependencies(object: &Object, out: &mut Recorder) {
    for reference in object.node["spec"]["dependsOn"].items() {
        let other = resolve(object.group(), object.kind(), reference, out.namespace);
        out.need(Required, "depends on", other);
    }
}

fn resolve(group: &str, kind: &str, reference: &Node, namespace: &str) -> Option<Target> {
    let namespace = reference["namespace"].text().unwrap_or(namespace);
    Target::object(group, kind, namespace, reference["name"].text())
}
