//! The form of each field that Go holds to one (pkg/apis/*/validation/validation.go).

use super::forms::Form::{self, *};
use super::forms::{NATURAL, OPTIONAL_PORT, PORT, POSITIVE};

const ID: Form = Between(0, i32::MAX as i128);
const MODE: Form = Between(0, 0o777);
const PERCENT: Form = Between(1, 100);

/// Lists a type's fields, with spaces between those that share a form.
pub fn of(name: &str) -> &'static [(&'static str, Form)] {
    match name {
        "LabelSelector" => &[("matchLabels", Labels)],
        "LabelSelectorRequirement" => {
            &[("key", LabelKey), ("operator", OneOf("In NotIn Exists DoesNotExist"))]
        }

        "PodSpec" => &[
            ("serviceAccountName nodeName priorityClassName runtimeClassName", Subdomain),
            ("hostname subdomain", DnsLabel),
            ("nodeSelector", Labels),
            ("activeDeadlineSeconds", POSITIVE),
        ],
        "Container" => &[("name", DnsLabel), ("image", Given)],
        "ContainerPort" => {
            &[("name", PortName), ("containerPort", PORT), ("hostPort", OPTIONAL_PORT)]
        }
        "ConfigMapKeySelector" | "SecretKeySelector" => {
            &[("name", Given), ("name", Subdomain), ("key", DataKey)]
        }
        "ConfigMapEnvSource" | "SecretEnvSource" => &[("name", Given), ("name", Subdomain)],
        "ObjectFieldSelector" => &[("apiVersion", OneOf("v1"))],
        "Probe" => &[(
            "initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold",
            NATURAL,
        )],
        "HTTPGetAction" | "TCPSocketAction" => &[("port", PortOrName), ("port", PORT)],
        "GRPCAction" => &[("port", PORT)],
        "ExecAction" => &[("command", Given)],
        "SecurityContext" => &[("runAsUser runAsGroup", ID)],
        "PodSecurityContext" => &[("runAsUser runAsGroup fsGroup supplementalGroups", ID)],
        "Toleration" => &[("key", LabelKey), ("value", LabelValue)],
        "NodeSelectorRequirement" => &[("key", LabelKey)],
        "PodAffinityTerm" => &[("topologyKey", LabelKey), ("namespaces", DnsLabel)],
        "WeightedPodAffinityTerm" | "PreferredSchedulingTerm" => &[("weight", PERCENT)],
        "TopologySpreadConstraint" => &[("maxSkew", POSITIVE)],
        "HostAlias" => &[("ip", Address), ("hostnames", Subdomain)],
        "Volume" => &[("name", DnsLabel)],
        "VolumeMount" => &[("subPath subPathExpr", Relative)],
        "ConfigMapVolumeSource" => &[("name", Given), ("defaultMode", MODE)],
        "SecretVolumeSource" => &[("secretName", Given), ("defaultMode", MODE)],
        "ConfigMapProjection" | "SecretProjection" => &[("name", Given)],
        "ProjectedVolumeSource" | "DownwardAPIVolumeSource" => &[("defaultMode", MODE)],
        "KeyToPath" | "DownwardAPIVolumeFile" => &[("path", Relative), ("mode", MODE)],
        "ServiceAccountTokenProjection" => {
            &[("path", Relative), ("expirationSeconds", Between(600, 1 << 32))]
        }

        "Deployment"
        | "DaemonSet"
        | "StatefulSet"
        | "Job"
        | "CronJob"
        | "Pod"
        | "Service"
        | "Ingress"
        | "PersistentVolumeClaim"
        | "HorizontalPodAutoscaler"
        | "JobTemplateSpec"
        | "PodTemplateSpec" => &[("spec", Given)],
        "DeploymentSpec" | "DaemonSetSpec" | "ReplicaSetSpec" => {
            &[("replicas minReadySeconds revisionHistoryLimit progressDeadlineSeconds", NATURAL)]
        }
        "StatefulSetSpec" => &[("replicas minReadySeconds", NATURAL), ("serviceName", DnsLabel)],
        "RollingUpdateDeployment" => &[("maxSurge maxUnavailable", Share)],
        "RollingUpdateStatefulSetStrategy" => &[("partition", NATURAL)],
        "JobSpec" => &[(
            "parallelism completions backoffLimit activeDeadlineSeconds ttlSecondsAfterFinished",
            NATURAL,
        )],
        "CronJobSpec" => &[
            ("schedule", Schedule),
            ("startingDeadlineSeconds successfulJobsHistoryLimit failedJobsHistoryLimit", NATURAL),
        ],
        "PodDisruptionBudgetSpec" => &[("minAvailable maxUnavailable", Share)],
        "HorizontalPodAutoscalerSpec" => {
            &[("minReplicas", NATURAL), ("maxReplicas targetCPUUtilizationPercentage", POSITIVE)]
        }
        "MetricSpec" => &[("type", OneOf("Resource ContainerResource Pods Object External"))],
        "MetricTarget" => {
            &[("type", OneOf("Utilization Value AverageValue")), ("averageUtilization", POSITIVE)]
        }
        "HPAScalingPolicy" => &[
            ("type", OneOf("Pods Percent")),
            ("value", POSITIVE),
            ("periodSeconds", Between(1, 1800)),
        ],
        "HPAScalingRules" => &[
            ("selectPolicy", OneOf("Max Min Disabled")),
            ("stabilizationWindowSeconds", Between(0, 3600)),
        ],

        "ConfigMap" => &[("data binaryData", Data)],
        "Secret" => &[("data stringData", Data)],
        "PersistentVolumeClaimSpec" => &[("accessModes", Given), ("storageClassName", Subdomain)],
        "PersistentVolumeSpec" => {
            &[("accessModes capacity", Given), ("storageClassName", Subdomain)]
        }
        "StorageClass" => &[("provisioner", Given)],
        "PriorityClass" => &[("value", Between(i32::MIN as i128, 2_000_001_000))],

        "ServiceSpec" => &[("selector", Labels), ("externalIPs", Address)],
        "ServicePort" => &[
            ("name", DnsLabel),
            ("port", PORT),
            ("targetPort", PortOrName),
            ("nodePort", OPTIONAL_PORT),
            ("appProtocol", LabelKey),
        ],
        "IngressSpec" => &[("ingressClassName", Subdomain)],
        "IngressRule" => &[("host", Host)],
        "IngressTLS" => &[("hosts", Host), ("secretName", Subdomain)],
        "IngressServiceBackend" => &[("name", DnsLabel), ("port", Given)],
        "ServiceBackendPort" => &[("name", PortName), ("number", OPTIONAL_PORT)],
        "NetworkPolicyPort" => &[("port", PortOrName), ("port endPort", PORT)],
        "IPBlock" => &[("cidr except", Network)],

        "RoleRef" => &[
            ("apiGroup", OneOf("rbac.authorization.k8s.io")),
            ("kind", OneOf("Role ClusterRole")),
            ("name", Segment),
        ],
        "AggregationRule" => &[("clusterRoleSelectors", Given)],
        "MutatingWebhook" | "ValidatingWebhook" => &[
            ("name", Subdomain),
            ("sideEffects", OneOf("None NoneOnDryRun")),
            ("timeoutSeconds", Between(1, 30)),
        ],
        "RuleWithOperations" => &[
            ("operations apiGroups apiVersions resources", Given),
            ("scope", OneOf("* Cluster Namespaced")),
        ],
        "CustomResourceDefinitionNames" => &[("plural singular shortNames categories", DnsLabel)],
        "CustomResourceColumnDefinition" => {
            &[("type", OneOf("integer number string boolean date"))]
        }
        "ServiceReference" => &[("port", PORT)],
        _ => &[],
    }
}
