//! Kustomizations that put every field that kustomize treats specially into every kind, so that
//! comparing them checks each row of the renderer's tables, and each gap in them.

use serde_json::{Value, json};

use crate::support::Project;

/// By group, with `+` for `.k8s.io`. Some are newer than the Kubernetes that kustomize knows.
const KINDS: &str = ":Binding,ComponentStatus,ConfigMap,Endpoints,Event,LimitRange,Namespace,Node,\
    PersistentVolume,PersistentVolumeClaim,Pod,PodTemplate,ReplicationController,ResourceQuota,\
    Secret,Service,ServiceAccount apps:ControllerRevision,DaemonSet,Deployment,ReplicaSet,StatefulSet \
    batch:CronJob,Job policy:Eviction,PodDisruptionBudget,PodSecurityPolicy \
    autoscaling:HorizontalPodAutoscaler,Scale extensions:Deployment,Ingress,NetworkPolicy \
    admissionregistration+:MutatingWebhookConfiguration,ValidatingWebhookConfiguration,\
    ValidatingAdmissionPolicy,ValidatingAdmissionPolicyBinding apiextensions+:CustomResourceDefinition \
    apiregistration+:APIService authentication+:TokenRequest,TokenReview \
    authorization+:LocalSubjectAccessReview,SelfSubjectAccessReview,SelfSubjectRulesReview,SubjectAccessReview \
    certificates+:CertificateSigningRequest coordination+:Lease discovery+:EndpointSlice events+:Event \
    flowcontrol.apiserver+:FlowSchema,PriorityLevelConfiguration node+:RuntimeClass \
    networking+:Ingress,IngressClass,NetworkPolicy scheduling+:PriorityClass \
    rbac.authorization+:ClusterRole,ClusterRoleBinding,Role,RoleBinding \
    storage+:CSIDriver,CSINode,CSIStorageCapacity,StorageClass,VolumeAttachment,VolumeAttributesClass \
    serving.knative.dev:Service example.test:CronJob,Job,StatefulSet,Namespace";

const PODS: &str = "spec template/spec spec/template/spec spec/jobTemplate/spec/template/spec";
const METADATA: &str = "metadata template/metadata spec/template/metadata spec/jobTemplate/metadata \
    spec/jobTemplate/spec/template/metadata";

const NAMES_IN_CONTAINERS: &str = "env/valueFrom/configMapKeyRef/name env/valueFrom/secretKeyRef/name \
    envFrom/configMapRef/name envFrom/secretRef/name";
const NAMES_IN_PODS: &str = "volumes/configMap/name volumes/secret/secretName imagePullSecrets/name \
    volumes/projected/sources/configMap/name volumes/projected/sources/secret/name \
    volumes/persistentVolumeClaim/claimName serviceAccountName priorityClassName";
const OTHER_NAMES: &str = "spec/scaleTargetRef/name spec/configSource/configMap rules/resourceNames \
    spec/tls/secretName imagePullSecrets/name parameters/secretName parameters/adminSecretName \
    parameters/userSecretName parameters/secretRef spec/azureFile/secretName spec/serviceName \
    spec/rules/http/paths/backend/serviceName spec/rules/http/paths/backend/service/name \
    spec/backend/serviceName spec/defaultBackend/service/name spec/service/name roleRef/name \
    webhooks/clientConfig/service/name subjects/name spec/volumeName spec/storageClassName \
    spec/volumeClaimTemplates/spec/storageClassName spec/ingressClassName spec/policyName \
    metadata/annotations/ingress.kubernetes.io~auth-secret \
    metadata/annotations/nginx.ingress.kubernetes.io~auth-secret \
    metadata/annotations/nginx.ingress.kubernetes.io~auth-tls-secret \
    metadata/annotations/nginx.ingress.kubernetes.io~fastcgi-params-configmap";
const NAMED_KINDS: &str = "ConfigMap Secret Service ServiceAccount Role ClusterRole Deployment \
    ReplicaSet StatefulSet ReplicationController PersistentVolume PersistentVolumeClaim StorageClass \
    PriorityClass IngressClass ValidatingAdmissionPolicy";

/// Writes them, and gives their folders.
pub fn write_all(project: &Project) -> Vec<String> {
    let mut folders = Vec::new();
    let mut add = |folder: &str, objects: Vec<Value>, mut kustomization: Value| {
        kustomization["resources"] = json!(["objects.yaml"]);
        let documents: Vec<_> = objects.iter().map(Value::to_string).collect();
        project.write(&format!("{folder}/objects.yaml"), documents.join("\n---\n"));
        project.write(&format!("{folder}/kustomization.yaml"), kustomization.to_string());
        folders.push(folder.to_owned());
    };
    let all_versions = ["v1", "v1beta1", "v2", "v2beta2"];
    add(
        "scopes",
        of_every_kind(&all_versions, &json!({})),
        json!({"namespace": "moved", "namePrefix": "a-"}),
    );
    add("transformers", of_every_kind(&["v1"], &transformed_fields()), transformers());
    let patch = |mut fields: Value| {
        (fields["kind"], fields["metadata"]["name"]) = (json!("Any"), json!("any"));
        json!({"patches": [{"target": {}, "patch": fields.to_string()}]})
    };
    let finalizers = |name| json!({"metadata": {"finalizers": [name]}});
    add("known-types", of_every_kind(&all_versions, &finalizers("old")), patch(finalizers("new")));
    add("merged-lists", of_every_kind(&["v1"], &lists("old")), patch(lists("new")));

    // Each kind is renamed differently, and each is the only one that its referrers can mean.
    let paths = [
        below(&containers(), NAMES_IN_CONTAINERS),
        below(PODS, NAMES_IN_PODS),
        OTHER_NAMES.to_owned(),
    ];
    for kind in NAMED_KINDS.split_whitespace() {
        let mut objects = of_every_kind(&["v1"], &fields(&paths.join(" "), &json!("old")));
        let mut named = objects.iter().find(|object| object["kind"] == kind).unwrap().clone();
        named["metadata"]["name"] = json!("old");
        objects.retain(|object| refers_to_others(object["kind"].as_str().unwrap()));
        objects.push(named);
        let rename =
            json!([{"op": "replace", "path": "/metadata/name", "value": "new"}]).to_string();
        add(
            &format!("naming-{kind}"),
            objects,
            json!({"patches": [{"target": {"name": "old"}, "patch": rename}]}),
        );
    }
    folders
}

/// Leaves out kinds that only make kustomize slow.
fn refers_to_others(kind: &str) -> bool {
    !["Review", "Token", "CSI", "Event", "Flow", "Level", "Attach", "Endpoint"]
        .iter()
        .any(|word| kind.contains(word))
}

fn of_every_kind(versions: &[&str], fields: &Value) -> Vec<Value> {
    let mut objects = Vec::new();
    for (group, kinds) in KINDS.split_whitespace().filter_map(|line| line.split_once(':')) {
        for (kind, version) in
            kinds.split(',').flat_map(|kind| versions.iter().map(move |version| (kind, version)))
        {
            let mut object = fields.clone();
            object["apiVersion"] = json!(
                format!("{}/{version}", group.replace('+', ".k8s.io")).trim_start_matches('/')
            );
            (object["kind"], object["metadata"]["name"]) = (json!(kind), json!("x"));
            objects.push(object);
        }
    }
    objects
}

/// Every path in `inner` below every path in `outer`.
fn below(outer: &str, inner: &str) -> String {
    let joined = |outer| inner.split_whitespace().map(move |inner| format!("{outer}/{inner} "));
    outer.split_whitespace().flat_map(joined).collect()
}

fn containers() -> String {
    below(PODS, "containers initContainers")
}

fn fields(paths: &str, value: &Value) -> Value {
    let mut object = json!({});
    set(&mut object, paths, value);
    object
}

/// `~` stands for a slash in a key. A field spec passes through a list, so few need to be one.
fn set(object: &mut Value, paths: &str, value: &Value) {
    for path in paths.split_whitespace() {
        let field = path.split('/').fold(&mut *object, |node, key| match node {
            Value::Array(items) => &mut items[0][key],
            _ if key == "subjects" => {
                &mut node.as_object_mut().unwrap().entry(key).or_insert(json!([{}]))[0]
            }
            _ => &mut node[key.replace('~', "/")],
        });
        *field = value.clone();
    }
}

fn transformed_fields() -> Value {
    let with_vars = [
        below(&containers(), "args command env/value volumeMounts/mountPath"),
        below(PODS, "volumes/nfs/server"),
        below(METADATA, "labels/var annotations/var"),
        below("spec", "nfs/server rules/host tls/hosts tls/secretName ports/port ports/targetPort"),
        below(
            "spec/volumeClaimTemplates/spec spec/jobTemplate/spec/template/volumes",
            "nfs/server",
        ),
    ];
    let affinities = below(
        "affinity/podAffinity affinity/podAntiAffinity",
        "preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm requiredDuringSchedulingIgnoredDuringExecution",
    );
    let selectors = [
        below(
            &below("spec/template/spec", &(affinities + "topologySpreadConstraints")),
            "labelSelector",
        ),
        below("spec spec/ingress/from spec/egress/to", "podSelector"),
        below("spec spec/jobTemplate/spec", "selector"),
    ];
    let mut object = fields(&with_vars.join(" "), &json!("$(VAR)"));
    set(&mut object, &below(&selectors.join(" "), "matchLabels"), &json!({}));
    set(
        &mut object,
        &(below(&containers(), "image") + &below(PODS, "volumes/image/reference")),
        &json!("web"),
    );
    set(&mut object, "spec/conversion/webhook/clientConfig/service/namespace", &json!("old"));
    object
}

fn transformers() -> Value {
    json!({
        "namespace": "moved",
        "commonLabels": {"common": "1"},
        "labels": [{"pairs": {"own": "1"}}, {"pairs": {"template": "1"}, "includeTemplates": true}],
        "commonAnnotations": {"note": "1"},
        "images": [{"name": "web", "newTag": "2"}],
        "replicas": [{"name": "x", "count": 2}],
        "vars": [{"name": "VAR", "objref": {"apiVersion": "v1", "kind": "Secret", "name": "x"}}],
    })
}

/// Each list has an item that only `side` has, and one whose every key is the same on both sides.
fn lists(side: &str) -> Value {
    let keys = "name uid type ip mountPath devicePath containerPort port topologyKey";
    let list = json!([fields(keys, &json!("both")), fields(keys, &json!(side))]);
    let mut object = fields(&below(METADATA, "ownerReferences"), &list);
    let in_pods = "containers initContainers ephemeralContainers hostAliases imagePullSecrets \
        topologySpreadConstraints volumes tolerations";
    set(&mut object, &below(PODS, in_pods), &list);
    let in_containers = below(
        "containers initContainers ephemeralContainers",
        "env ports volumeMounts volumeDevices envFrom",
    );
    set(&mut object, &below(PODS, &in_containers), &list);
    set(&mut object, "conditions secrets webhooks spec/ports spec/drivers", &list);
    set(&mut object, "status/conditions status/podIPs status/addresses", &list);
    let claim = "volumes/ephemeral/volumeClaimTemplate/metadata/finalizers";
    set(
        &mut object,
        &(below(METADATA, "finalizers") + &below(PODS, claim) + "spec/podCIDRs"),
        &json!([side]),
    );
    object
}
