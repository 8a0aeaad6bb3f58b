//! Priority, runtime, storage, ingress and gateway classes before their users.

use super::{pod_strength, pod_template};
use crate::graph::Strength::{self, Preferred, Required};
use crate::graph::Target;
use crate::graph::facts::Recorder;
use crate::k8s::Object;
use crate::yaml::Node;

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    if let Some(pod) = pod_template(object).map(|template| &template["spec"]) {
        out.at_most(pod_strength(object));
        uses(out, Required, "scheduling.k8s.io", "PriorityClass", &pod["priorityClassName"]);
        uses(out, Required, "node.k8s.io", "RuntimeClass", &pod["runtimeClassName"]);
    }
    let spec = &object.node["spec"];
    match (object.group(), object.kind()) {
        ("", "PersistentVolumeClaim") => {
            uses(out, Required, "storage.k8s.io", "StorageClass", &spec["storageClassName"]);
            uses(out, Required, "", "PersistentVolume", &spec["volumeName"]);
        }
        ("apps", "StatefulSet") => {
            for claim in spec["volumeClaimTemplates"].items() {
                let class = &claim["spec"]["storageClassName"];
                uses(out, Required, "storage.k8s.io", "StorageClass", class);
            }
        }
        ("networking.k8s.io", "Ingress") => {
            uses(out, Preferred, "networking.k8s.io", "IngressClass", &spec["ingressClassName"]);
        }
        (group @ "gateway.networking.k8s.io", "Gateway") => {
            uses(out, Preferred, group, "GatewayClass", &spec["gatewayClassName"]);
        }
        _ => {}
    }
}

fn uses(out: &mut Recorder, strength: Strength, group: &str, kind: &str, name: &Node) {
    out.need(strength, "uses", Target::object(group, kind, "", name.text()));
}
