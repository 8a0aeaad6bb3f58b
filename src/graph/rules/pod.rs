//! What a pod cannot start without: its ServiceAccount, ConfigMaps, Secrets and claims.

use crate::graph::Strength;
use crate::graph::facts::Recorder;
use crate::k8s::Object;
use crate::yaml::Node;

/// Returns the `metadata` and `spec` of the pods that an object runs. Custom resources count if
/// they keep a template where a Deployment does, as Argo Rollouts and Knative do.
pub fn pod_template(object: &Object) -> Option<&Node> {
    let spec = &object.node["spec"];
    let template = match (object.group(), object.kind()) {
        ("", "Pod") => &object.node,
        ("batch", "CronJob") => &spec["jobTemplate"]["spec"]["template"],
        _ => &spec["template"],
    };
    template["spec"]["containers"].as_list().map(|_| template)
}

/// Says how much a workload depends on what its pods need. One that starts no pod now is ready at once.
pub(in crate::graph) fn pod_strength(object: &Object) -> Strength {
    let spec = &object.node["spec"];
    let starts_none = object.is("batch", "CronJob")
        || spec["suspend"].is_true()
        || spec["replicas"].text() == Some("0");
    if starts_none { Strength::Eventual } else { Strength::Required }
}

pub(super) fn describe(object: &Object, out: &mut Recorder) {
    let Some(template) = pod_template(object) else { return };
    let spec = &template["spec"];
    let account = spec["serviceAccountName"].text().or(spec["serviceAccount"].text());
    out.at_most(pod_strength(object));
    out.need(Strength::Required, "runs as", out.beside("ServiceAccount", account));

    for volume in spec["volumes"].items() {
        refer(out, "mounts", "ConfigMap", &volume["configMap"], "name");
        refer(out, "mounts", "Secret", &volume["secret"], "secretName");
        let claim = &volume["persistentVolumeClaim"];
        refer(out, "mounts", "PersistentVolumeClaim", claim, "claimName");
        for source in volume["projected"]["sources"].items() {
            refer(out, "mounts", "ConfigMap", &source["configMap"], "name");
            refer(out, "mounts", "Secret", &source["secret"], "name");
        }
    }
    for container in spec["initContainers"].items().iter().chain(spec["containers"].items()) {
        for source in container["envFrom"].items() {
            refer(out, "reads", "ConfigMap", &source["configMapRef"], "name");
            refer(out, "reads", "Secret", &source["secretRef"], "name");
        }
        for variable in container["env"].items() {
            refer(out, "reads", "ConfigMap", &variable["valueFrom"]["configMapKeyRef"], "name");
            refer(out, "reads", "Secret", &variable["valueFrom"]["secretKeyRef"], "name");
        }
    }
    // Without a pull secret the kubelet still tries, with the node's credentials.
    for secret in spec["imagePullSecrets"].items() {
        out.need(Strength::Preferred, "pulls with", out.beside("Secret", secret["name"].text()));
    }
}

fn refer(out: &mut Recorder, verb: &'static str, kind: &str, reference: &Node, name_field: &str) {
    let strength =
        if reference["optional"].is_true() { Strength::Optional } else { Strength::Required };
    out.need(strength, verb, out.beside(kind, reference[name_field].text()));
}
