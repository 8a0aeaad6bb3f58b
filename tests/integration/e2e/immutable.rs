//! The updates that `diff` calls refused, put to a real API server.

use serde_json::json;

use crate::diff::{dangers, object, platform, set};
use crate::support::cluster::Cluster;

const POD: &str = "{metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: c, image: one}]}}";
const CLAIM: &str = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}";
const VOLUME: &str = "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}";
const AFFINITY: &str = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: In, values: [here]}]}]}}";
const REQUESTS: &str = "{devices: {requests: [{name: a, exactly: {deviceClassName: one}}]}}";

/// A CRD with a rule of each form. `FIXED` stands for `self == oldSelf`, and `RULES` for the key.
const WIDGETS: &str = "spec:
  group: a.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        RULES: [{rule: self.spec.top == oldSelf.spec.top}]
        properties:
          status: {type: object, properties: {id: {type: string, FIXED}}}
          spec:
            type: object
            RULES:
            - rule: self.named == oldSelf.named && (oldSelf.a__dash__b == self.a__dash__b)
            - rule: self.free == oldSelf.free || self.top == 'top'
            properties:
              top: {type: string}
              named: {type: string}
              a-b: {type: string}
              free: {type: string}
              plain: {type: string, FIXED}
              optional: {type: string, FIXED}
              reversed: {type: integer, RULES: [{rule: oldSelf==self}]}
              grows: {type: integer, RULES: [{rule: self >= oldSelf}]}
              mode: {type: string, default: fast, FIXED}
              nested: {type: object, properties: {deep: {type: string, FIXED}, loose: {type: string}}}
              whole: {type: object, FIXED, properties: {x: {type: string}, z: {type: string, default: zed}}}
              ordered: {type: array, maxItems: 9, FIXED, items: {type: integer}}
              tags: {type: array, maxItems: 9, x-kubernetes-list-type: set, FIXED, items: {type: integer}}
              byKey: {type: object, maxProperties: 9, additionalProperties: {type: integer, FIXED}}
              disks:
                type: array
                maxItems: 9
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, size: {type: integer, default: 5, FIXED}}";

/// What the rows rely on: Pods need their account, and a claim grows only if its class allows it.
const SET_UP: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: wide}, provisioner: a.test/p, allowVolumeExpansion: true}
";

/// An API version, a kind, the rest of a manifest, and edits of it, each as old and new text.
type Case = (&'static str, &'static str, String, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
fn workloads() -> Vec<Case> {
    let workload = |more: &str| format!("spec: {{selector: {{matchLabels: {{a: b}}}}, template: {POD}{more}}}");
    let claims = format!(", serviceName: s, volumeClaimTemplates: [{{metadata: {{name: v}}, spec: {CLAIM}}}]");
    let template = POD.replace("containers", "restartPolicy: Never, containers").replace("one", "one, resources: {limits: {cpu: 500m}}");
    let job = |more: &str| format!("spec: {{{more}backoffLimit: 1, template: {template}}}");
    let pod = |more: &str| format!("spec: {{{more}containers: [{{name: c, image: 'one:1'}}]}}");
    vec![
        ("apps/v1", "Deployment", workload(""), &[
            ("{a: b}", "{c: d}"), ("one", "two"), ("{a: b}", "{a: b}, matchExpressions: []"),
            ("selector", "strategy: {type: Recreate}, selector"), ("selector", "strategy: {type: Recreate, rollingUpdate: null}, selector"),
        ]),
        ("apps/v1", "Deployment", workload(", strategy: {type: RollingUpdate}"), &[("RollingUpdate", "Recreate")]),
        ("apps/v1", "Deployment", workload(", strategy: {rollingUpdate: {maxSurge: 1}}"), &[("rollingUpdate: {maxSurge: 1}", "type: Recreate")]),
        ("apps/v1", "Deployment", workload(", strategy: {type: Recreate}"), &[("Recreate", "RollingUpdate"), ("one", "two")]),
        ("apps/v1", "DaemonSet", workload(""), &[("{a: b}", "{c: d}"), ("selector", "updateStrategy: {type: OnDelete}, selector")]),
        ("apps/v1", "ReplicaSet", workload(""), &[("{a: b}", "{c: d}"), ("one", "two")]),
        ("apps/v1", "ControllerRevision", "revision: 1\ndata: {a: one}".into(), &[("one", "two"), ("1", "2")]),
        ("apps/v1", "StatefulSet", workload(&claims), &[
            ("{a: b}", "{c: d}"), ("one", "two"), ("serviceName: s", "serviceName: t"), ("2Gi", "3Gi"), ("2Gi", "2048Mi"),
            ("serviceName", "podManagementPolicy: Parallel, serviceName"),
            ("serviceName", "podManagementPolicy: OrderedReady, serviceName"),
            ("serviceName", "revisionHistoryLimit: 3, minReadySeconds: 3, serviceName"),
            ("serviceName", "updateStrategy: {type: OnDelete}, serviceName"),
            ("accessModes", "volumeMode: Filesystem, accessModes"), ("accessModes", "storageClassName: '', accessModes"),
            ("{name: v}", "{name: v, labels: {a: b}}"), ("{name: v}", "{name: v, creationTimestamp: null}, status: {phase: Pending}"),
            ("{metadata: {name: v}", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: v}"),
        ]),
        ("apps/v1", "StatefulSet", workload(", updateStrategy: {type: RollingUpdate}"), &[("RollingUpdate", "OnDelete")]),
        ("batch/v1", "Job", job(""), &[
            ("one", "two"), ("Limit: 1", "Limit: 2"), ("500m", "0.5"), ("500m", "1"), ("c: d", "c: e"),
            ("back", "completions: 1, back"), ("back", "completions: 2, back"), ("back", "parallelism: 2, back"),
            ("back", "completionMode: NonIndexed, back"), ("back", "completionMode: Indexed, completions: 1, back"),
            ("back", "managedBy: a.test/b, back"), ("back", "suspend: true, ttlSecondsAfterFinished: 9, back"),
            ("back", "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, back"),
            ("restart", "nodeSelector: {a: b}, restart"),
            ("restart", "dnsPolicy: ClusterFirst, terminationGracePeriodSeconds: 30, securityContext: {}, hostNetwork: false, restart"),
            ("image", "imagePullPolicy: Always, terminationMessagePolicy: File, env: [], image"), ("image", "imagePullPolicy: IfNotPresent, image"),
        ]),
        ("batch/v1", "Job", job("completions: 1, "), &[("completions: 1, ", "")]),
        ("batch/v1", "Job", job("parallelism: 2, "), &[("parallelism: 2, ", ""), ("2", "3"), ("2", "2, completions: 1")]),
        ("batch/v1", "Job", job("completionMode: Indexed, completions: 2, parallelism: 2, "), &[
            ("2, parallelism: 2", "3, parallelism: 3"), ("completions: 2", "completions: 3"),
            ("back", "backoffLimitPerIndex: 1, back"), ("back", "successPolicy: {rules: [{succeededCount: 1}]}, back"),
        ]),
        ("batch/v1", "Job", job("suspend: true, "), &[
            ("one", "two"), ("500m", "1"), ("c: d", "c: e"), ("labels", "annotations: {a: b}, labels"),
            ("restart", "nodeSelector: {a: b}, tolerations: [{operator: Exists}], schedulingGates: [{name: a}], restart"),
        ]),
        ("batch/v1", "CronJob", format!("spec: {{schedule: '@daily', jobTemplate: {{{}}}}}", job("")), &[("one", "two")]),
        ("v1", "Pod", pod(""), &[
            ("one:1", "two"), ("image", "args: [a], image"), ("image", "imagePullPolicy: IfNotPresent, image"),
            ("image", "resources: {limits: {cpu: 1}}, image"), ("[{", "[{name: d, image: two}, {"),
            ("cont", "activeDeadlineSeconds: 9, cont"), ("cont", "tolerations: [{key: a, operator: Exists}], cont"),
            ("cont", "nodeSelector: {a: b}, cont"), ("cont", "schedulingGates: [{name: a}], cont"),
            ("cont", "restartPolicy: Always, enableServiceLinks: true, serviceAccountName: default, cont"),
            ("cont", "restartPolicy: Never, cont"), ("cont", "enableServiceLinks: false, cont"),
        ]),
        ("v1", "Pod", pod("activeDeadlineSeconds: 8, initContainers: [{name: i, image: 'init:1', imagePullPolicy: IfNotPresent}], "), &[
            ("8", "7"), ("8", "9"), ("activeDeadlineSeconds: 8, ", ""), ("init:1", "init:latest"),
        ]),
        ("v1", "Pod", pod("tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 8}], "), &[("key: a", "key: b"), ("8", "9")]),
        ("v1", "Pod", pod("schedulingGates: [{name: a}], nodeSelector: {a: b}, "), &[
            ("[{name: a}]", "[]"), ("a: b", "a: b, c: d"), ("a: b", "a: c"),
        ]),
    ]
}

#[rustfmt::skip]
fn storage() -> Vec<Case> {
    let claim = |more: &str| format!("spec: {}", CLAIM.replacen('{', &format!("{{{more}, "), 1));
    let volume = |more: &str| format!("spec: {{{VOLUME}, {more}}}");
    vec![
        ("v1", "PersistentVolumeClaim", format!("spec: {CLAIM}"), &[
            ("2Gi", "1Gi"), ("2Gi", "2048Mi"), ("Once", "Many"), ("access", "volumeMode: Block, access"),
            ("access", "volumeName: a, access"), ("access", "storageClassName: a, access"),
            ("access", "selector: {matchLabels: {a: b}}, access"), ("requests", "limits: {storage: 9Gi}, requests"),
        ]),
        ("v1", "PersistentVolumeClaim", claim("storageClassName: wide, volumeName: one"), &[
            ("2Gi", "3Gi"), ("2Gi", "2G"), ("wide", "other"), ("storageClassName: wide, ", ""), ("one", "two"), ("volumeName: one, ", ""),
        ]),
        ("v1", "PersistentVolumeClaim", claim("storageClassName: ''"), &[("''", "wide")]),
        ("v1", "PersistentVolumeClaim", claim("dataSource: {kind: PersistentVolumeClaim, name: one}"), &[("one", "two"), ("Source", "SourceRef")]),
        ("v1", "PersistentVolumeClaim", claim("dataSourceRef: {kind: PersistentVolumeClaim, name: one}"), &[("one", "two")]),
        ("v1", "PersistentVolume", volume("hostPath: {path: /a}"), &[
            ("/a", "/b"), ("1Gi", "2Gi"), ("Once", "Many"), ("/a", "/a, type: ''"), ("host", "volumeMode: Block, host"),
            ("host", "persistentVolumeReclaimPolicy: Delete, storageClassName: a, host"),
            ("host", "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: Exists}]}]}}, host"),
        ]),
        ("v1", "PersistentVolume", volume(&format!("local: {{path: /a}}, {AFFINITY}")), &[("here", "there")]),
        ("v1", "PersistentVolume", volume("iscsi: {targetPortal: '192.0.2.1:3260', iqn: 'iqn.2001-04.test.a:b', lun: 0}"), &[
            ("2.1", "2.2"), ("lun", "iscsiInterface: default, readOnly: false, lun"),
        ]),
        ("v1", "PersistentVolume", volume("volumeAttributesClassName: gold, csi: {driver: a.test, volumeHandle: one}"), &[
            ("one", "two"), ("driver", "controllerExpandSecretRef: {name: a, namespace: a}, driver"),
            ("gold", "silver"), ("volumeAttributesClassName: gold, ", ""),
        ]),
        ("storage.k8s.io/v1", "StorageClass", "provisioner: a.test/p\nparameters: {a: one}".into(), &[
            ("a: one", "a: two"), ("/p", "/q"), ("a: one", "a: one, type: Opaque"), ("param", "allowVolumeExpansion: true\nparam"),
            ("param", "reclaimPolicy: Retain\nparam"), ("param", "volumeBindingMode: WaitForFirstConsumer\nparam"),
            ("param", "reclaimPolicy: Delete\nvolumeBindingMode: Immediate\nparam"),
        ]),
        ("storage.k8s.io/v1", "CSIDriver", "spec: {podInfoOnMount: true}".into(), &[
            ("true", "false"), ("pod", "attachRequired: false, pod"), ("pod", "volumeLifecycleModes: [Ephemeral], pod"),
            ("pod", "attachRequired: true, volumeLifecycleModes: [Persistent], pod"),
        ]),
        ("storage.k8s.io/v1", "CSIStorageCapacity", "storageClassName: one\ncapacity: 1Gi\nnodeTopology: {matchLabels: {k: here}}".into(), &[
            ("one", "two"), ("1Gi", "2Gi"), ("here", "there"),
        ]),
        ("storage.k8s.io/v1", "VolumeAttachment", "spec: {attacher: a.test, nodeName: one, source: {persistentVolumeName: a}}".into(), &[("one", "two")]),
        ("storage.k8s.io/v1", "VolumeAttributesClass", "driverName: a.test\nparameters: {a: one}".into(), &[("one", "two"), ("a.test", "b.test")]),
    ]
}

#[rustfmt::skip]
fn others() -> Vec<Case> {
    let service = |more: &str| format!("spec: {{{more}ports: [{{port: 80}}]}}");
    let crd = "spec: {group: a.test, scope: Namespaced, names: {kind: KNAME, plural: NAME}, versions: \
               [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}";
    let widget = "status: {id: s1}\nspec: {top: top, named: n1, a-b: h1, free: f1, plain: p1, reversed: 1, grows: 1, \
                  nested: {deep: d1, loose: l1}, whole: {x: x1}, ordered: [1, 2], tags: [3, 4], byKey: {k: 6}, \
                  disks: [{name: a, size: 7}, {name: b}]}";
    vec![
        ("v1", "Service", service(""), &[
            ("ports", "clusterIP: None, ports"), ("80", "81"), ("ports", "type: LoadBalancer, loadBalancerClass: a.test/b, ports"),
            ("ports", "type: ExternalName, externalName: a.test, ports"), ("ports", "clusterIP: '', ports"),
        ]),
        ("v1", "Service", service("clusterIP: None, "), &[
            ("clusterIP: None, ", ""), ("clusterIP: None", "type: LoadBalancer"), ("clusterIP: None", "type: NodePort"),
            ("None", "10.96.0.20"), ("clusterIP: None", "type: ExternalName, externalName: a.test"),
        ]),
        ("v1", "Service", service("clusterIP: 10.96.0.21, "), &[("21", "22")]),
        ("v1", "Service", service("clusterIP: 10.96.0.23, "), &[("clusterIP: 10.96.0.23, ", "")]),
        ("v1", "Service", service("type: ExternalName, externalName: a.test, "), &[("type: ExternalName, externalName: a.test", "clusterIP: None")]),
        ("v1", "Service", service("clusterIP: None, ipFamilies: [IPv4], "), &[("v4", "v6")]),
        ("v1", "Service", service("type: LoadBalancer, "), &[("ports", "loadBalancerClass: a.test/b, ports"), ("LoadBalancer", "ClusterIP")]),
        ("v1", "Service", service("type: LoadBalancer, loadBalancerClass: a.test/b, "), &[
            ("/b", "/c"), ("loadBalancerClass: a.test/b, ", ""), ("type: LoadBalancer, loadBalancerClass: a.test/b, ", ""),
        ]),
        ("v1", "Service", service("type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30001, "), &[("30001", "30002")]),
        ("v1", "ConfigMap", "immutable: true\ndata: {a: one}".into(), &[
            ("one", "two"), ("true", "false"), ("immutable: true\n", ""), ("one", "one, b: ''"), ("data", "binaryData: {b: b25l}\ndata"),
        ]),
        ("v1", "ConfigMap", "data: {a: one}".into(), &[("one}", "two}\nimmutable: true")]),
        ("v1", "Secret", "stringData: {a: one}".into(), &[
            ("one", "two"), ("stringData", "type: a.test/b\nstringData"), ("stringData", "type: Opaque\nstringData"),
        ]),
        ("v1", "Secret", "immutable: true\nstringData: {a: one}".into(), &[("one", "two"), ("true", "false"), ("stringData: {a: one}", "data: {a: b25l}")]),
        ("v1", "ResourceQuota", "spec: {hard: {pods: '900'}, scopes: [BestEffort, Terminating]}".into(), &[
            ("900", "901"), ("Best", "NotBest"), ("BestEffort, Terminating", "Terminating, BestEffort"),
        ]),
        ("v1", "Node", "spec: {providerID: one}".into(), &[("one", "two"), ("one", "one, podCIDR: 10.1.0.0/24")]),
        ("v1", "Node", "spec: {podCIDR: 10.1.0.0/24}".into(), &[("10.1", "10.2")]),
        ("rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {kind: ClusterRole, name: view}".into(), &[
            ("view", "edit"), ("{kind", "{apiGroup: rbac.authorization.k8s.io, kind"),
        ]),
        ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "roleRef: {kind: ClusterRole, name: view}".into(), &[("view", "edit")]),
        ("scheduling.k8s.io/v1", "PriorityClass", "value: 1".into(), &[("1", "2"), ("1", "1\npreemptionPolicy: Never")]),
        ("discovery.k8s.io/v1", "EndpointSlice", "addressType: IPv4\nendpoints: []".into(), &[("v4", "v6")]),
        ("networking.k8s.io/v1", "IngressClass", "spec: {controller: a.test/one}".into(), &[("one", "two")]),
        ("networking.k8s.io/v1", "IPAddress", "spec: {parentRef: {resource: things, name: one}}".into(), &[("one", "two")]),
        ("networking.k8s.io/v1", "ServiceCIDR", "spec: {cidrs: [10.97.0.0/24]}".into(), &[("97", "98"), ("24", "24, 'fd00::/112'")]),
        ("node.k8s.io/v1", "RuntimeClass", "handler: one".into(), &[("one", "two")]),
        ("policy/v1", "PodDisruptionBudget", "spec: {selector: {matchLabels: {a: one}}}".into(), &[("one", "two")]),
        ("resource.k8s.io/v1", "ResourceClaim", format!("spec: {REQUESTS}"), &[("one", "two"), ("one", "one, allocationMode: ExactCount, count: 1")]),
        ("resource.k8s.io/v1", "ResourceClaimTemplate", format!("spec: {{spec: {REQUESTS}}}"), &[("one", "two")]),
        ("resource.k8s.io/v1", "ResourceSlice", "spec: {driver: a.test, nodeName: here, pool: {name: one, generation: 1, resourceSliceCount: 1}}".into(), &[
            ("a.test", "b.test"), ("here", "there"), ("one", "two"), ("1", "2"),
        ]),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition", crd.into(), &[
            ("name: v1", "name: v2"), ("Namespaced", "Cluster"), ("kind: K", "kind: L"), ("plural", "categories: [a], plural"),
        ]),
        ("a.test/v1", "Widget", widget.into(), &[
            ("top: top", "top: t2"), ("n1", "n2"), ("h1", "h2"), ("f1", "f2"), ("p1", "p2"), ("s1", "s2"), ("named: n1, ", ""),
            ("plain: p1, ", ""), ("plain", "optional: a, plain"), ("reversed: 1", "reversed: 2"), ("grows: 1", "grows: 2"),
            ("plain", "mode: fast, plain"), ("plain", "mode: slow, plain"), ("d1", "d2"), ("l1", "l2"),
            ("x1", "x2"), ("x1", "x1, z: zed"), ("x1", "x1, z: other"), ("1, 2", "2, 1"), ("3, 4", "4, 3"), ("3, 4", "3, 5"),
            ("k: 6", "k: 7"), ("k: 6", "j: 7"), ("size: 7", "size: 8"), (", size: 7", ""), ("name: a, size: 7", "name: c, size: 8"),
            ("name: b", "name: b, size: 5"), ("name: b", "name: b, size: 6"),
            ("{name: a, size: 7}, {name: b}", "{name: b}, {name: a, size: 7}"),
        ]),
    ]
}

/// One edit of one object.
struct Update {
    kind: &'static str,
    name: String,
    before: String,
    after: String,
}

fn updates() -> Vec<Update> {
    let mut updates = Vec::new();
    for (api_version, kind, rest, edits) in [workloads(), storage(), others()].concat() {
        for (old, new) in edits {
            assert!(rest.contains(old), "{rest} lacks {old}");
            let plural = format!("case{}s", updates.len());
            let name = match kind {
                "CustomResourceDefinition" => format!("{plural}.a.test"),
                "IPAddress" => "192.0.2.1".to_owned(),
                _ => plural.clone(),
            };
            let [before, after] = [rest.clone(), rest.replacen(old, new, 1)]
                .map(|rest| object(api_version, kind, &name, &rest.replace("NAME", &plural)));
            updates.push(Update { kind, name, before, after });
        }
    }
    updates
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn an_update_is_a_danger_exactly_when_the_api_server_refuses_it() {
    let schema = WIDGETS.replace("FIXED", "RULES: [{rule: self == oldSelf}]");
    let schema = schema.replace("RULES", "x-kubernetes-validations");
    let crd =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.a.test", &schema);
    let updates = updates();
    let before: String = updates.iter().map(|update| update.before.as_str()).collect();
    let after: String = updates.iter().map(|update| update.after.as_str()).collect();
    let project = platform(&format!("{crd}{before}"));
    set(&project, "a", &format!("{crd}{after}"));
    let found = dangers(&project);

    let cluster = Cluster::start();
    cluster.apply(&format!("{SET_UP}{crd}"));
    cluster.kubectl("wait --for condition=Established crd/widgets.a.test").ok();
    // Each new manifest is valid by itself, so only the update can be at fault.
    cluster.kubectl_with("apply --server-side --dry-run=server", &after).ok();
    cluster.apply(&before);
    for claim in updates.iter().filter(|update| update.kind == "PersistentVolumeClaim") {
        let bound = json!({"phase": "Bound", "capacity": {"storage": "2Gi"}});
        cluster.set_status(&format!("pvc/{}", claim.name), bound);
    }
    let outcome = cluster.kubectl_with("apply --server-side --force-conflicts -o name", &after);
    let mut disputed = String::new();
    for Update { kind, name, before, after } in &updates {
        let is_taken = outcome.stdout.contains(&format!("/{name}\n"));
        if is_taken == found.iter().any(|danger| danger.ends_with(&format!(" {kind}/{name}"))) {
            disputed += &format!("\nthe server takes it: {is_taken}\n{before}{after}");
        }
    }
    assert!(disputed.is_empty(), "{}\nof {} rows:{disputed}", outcome.stderr, updates.len());
}
