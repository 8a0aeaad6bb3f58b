//! What comes with a distribution of Kubernetes, and so is in no repository.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Environment, Provided};

/// A distribution of Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    Openshift,
    Eks,
    Gke,
    Aks,
    K3s,
}

/// What a new cluster has with its maker's default settings. Each list has spaces between its words.
struct Contents {
    /// Only this platform has these words in its namespaces and API groups.
    telltales: &'static str,
    namespaces: &'static str,
    api_groups: &'static str,
    objects: &'static str,
}

const OPENSHIFT: Contents = Contents {
    telltales: "openshift operators.coreos.com",
    namespaces: "openshift openshift-apiserver openshift-authentication \
        openshift-cloud-credential-operator openshift-cluster-csi-drivers \
        openshift-cluster-node-tuning-operator openshift-cluster-samples-operator \
        openshift-cluster-storage-operator openshift-cluster-version openshift-config \
        openshift-config-managed openshift-console openshift-console-operator \
        openshift-controller-manager openshift-dns openshift-dns-operator openshift-etcd \
        openshift-host-network openshift-image-registry openshift-infra openshift-ingress \
        openshift-ingress-operator openshift-insights openshift-kube-apiserver \
        openshift-kube-controller-manager openshift-kube-scheduler openshift-machine-api \
        openshift-machine-config-operator openshift-marketplace openshift-monitoring \
        openshift-multus openshift-network-operator openshift-node openshift-oauth-apiserver \
        openshift-operator-lifecycle-manager openshift-operators openshift-ovn-kubernetes \
        openshift-service-ca openshift-user-workload-monitoring",
    api_groups: "apiserver.openshift.io apps.openshift.io authorization.openshift.io \
        autoscaling.openshift.io build.openshift.io cloudcredential.openshift.io \
        config.openshift.io console.openshift.io helm.openshift.io image.openshift.io \
        imageregistry.operator.openshift.io ingress.operator.openshift.io k8s.cni.cncf.io \
        k8s.ovn.org machine.openshift.io machineconfiguration.openshift.io metal3.io \
        monitoring.coreos.com monitoring.openshift.io network.openshift.io \
        network.operator.openshift.io oauth.openshift.io olm.operatorframework.io \
        operator.openshift.io operators.coreos.com performance.openshift.io project.openshift.io \
        quota.openshift.io route.openshift.io samples.operator.openshift.io security.openshift.io \
        snapshot.storage.k8s.io template.openshift.io tuned.openshift.io user.openshift.io",
    objects: "PriorityClass/openshift-user-critical",
};

const EKS: Contents = Contents {
    telltales: "k8s.aws amazonaws.com",
    namespaces: "",
    api_groups: "crd.k8s.amazonaws.com networking.k8s.aws vpcresources.k8s.aws",
    objects: "",
};

const GKE: Contents = Contents {
    telltales: "gke.io gke-managed cloud.google.com monitoring.googleapis.com gmp-",
    namespaces: "gke-managed-cim gke-managed-system gke-managed-volumepopulator gmp-public gmp-system",
    api_groups: "auto.gke.io cloud.google.com hub.gke.io monitoring.googleapis.com \
        networking.gke.io nodemanagement.gke.io snapshot.storage.k8s.io",
    objects: "",
};

const AKS: Contents =
    Contents { telltales: "", namespaces: "", api_groups: "snapshot.storage.k8s.io", objects: "" };

const K3S: Contents = Contents {
    telltales: "cattle.io",
    namespaces: "",
    api_groups: "gateway.networking.k8s.io helm.cattle.io hub.traefik.io k3s.cattle.io \
        traefik.containo.us traefik.io",
    objects: "",
};

impl Platform {
    fn contents(self) -> &'static Contents {
        match self {
            Self::Openshift => &OPENSHIFT,
            Self::Eks => &EKS,
            Self::Gke => &GKE,
            Self::Aks => &AKS,
            Self::K3s => &K3S,
        }
    }

    /// Whether it has a namespace or an API group of this name.
    pub fn has(self, name: &str) -> bool {
        let Contents { namespaces, api_groups, .. } = self.contents();
        namespaces.split_whitespace().chain(api_groups.split_whitespace()).any(|own| own == name)
    }

    /// Whether it makes this object by itself: one in a namespace of its own, or in every namespace.
    pub fn makes(self, kind: &str, namespace: &str, name: &str) -> bool {
        let is_everywhere = matches!(
            (kind, name),
            ("ServiceAccount", "builder" | "deployer") | ("ConfigMap", "openshift-service-ca.crt")
        );
        namespace == "kube-system"
            || self.has(namespace)
            || self == Self::Openshift && is_everywhere
    }

    /// Finds the only platform that has a namespace or an API group of this name.
    pub fn told_by(name: &str) -> Option<Self> {
        <Self as clap::ValueEnum>::value_variants().iter().copied().find(|platform| {
            let mut telltales = platform.contents().telltales.split_whitespace();
            platform.has(name) && telltales.any(|word| name.contains(word))
        })
    }
}

impl Environment {
    /// Returns what comes from outside the stack: what `provided` lists, and what its platform has.
    pub fn provided(&self) -> Provided {
        let mut provided = self.settings.provided.clone();
        if let Some(own) = self.settings.platform.map(Platform::contents) {
            let words = |list: &'static str| list.split_whitespace().map(str::to_owned);
            provided.namespaces.extend(words(own.namespaces));
            provided.api_groups.extend(words(own.api_groups));
            provided.objects.extend(words(own.objects));
        }
        provided
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = clap::ValueEnum::to_possible_value(self);
        f.pad(value.as_ref().map_or("", |value| value.get_name()))
    }
}
