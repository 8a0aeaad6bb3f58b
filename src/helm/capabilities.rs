//! What a chart is told of the cluster.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::k8s::{Object, kinds};
use crate::yaml::Node;

/// A cluster's version and APIs. The default leaves both to helm.
#[derive(Clone, Default, serde::Serialize)]
pub struct Capabilities {
    pub kube_version: Option<String>,
    /// Whether nobody has said that this is the cluster's version.
    pub is_version_assumed: bool,
    /// Each as `group/version` or `group/version/Kind`.
    pub api_versions: BTreeSet<String>,
    /// The groups that the cluster serves in versions that are not known.
    pub groups: Vec<String>,
    /// Whether the user has listed `api_versions` for this very chart.
    pub is_given: bool,
}

impl Capabilities {
    /// Starts with the APIs of Kubernetes itself. Helm's own list has no kinds.
    pub fn built_in() -> Self {
        static BUILT_IN: LazyLock<Capabilities> = LazyLock::new(|| {
            let mut all = Capabilities::default();
            kinds::served().for_each(|(api_version, kind)| all.add(api_version, kind));
            all
        });
        BUILT_IN.clone()
    }

    /// Adds the APIs that a CRD defines.
    pub fn add_crd(&mut self, crd: &Object) {
        let spec = &crd.node["spec"];
        let Some((group, kind)) = spec["group"].text().zip(spec["names"]["kind"].text()) else {
            return;
        };
        for version in spec["versions"].items().iter().filter(|each| each["served"].is_true()) {
            self.add(&format!("{group}/{}", version["name"].text().unwrap_or_default()), kind);
        }
    }

    /// Takes the `kubeVersion` and `apiVersions` that the user has set for one chart.
    pub fn set_own(&mut self, settings: &Node) {
        if let Some(version) = settings["kubeVersion"].text().filter(|text| !text.is_empty()) {
            (self.kube_version, self.is_version_assumed) = (Some(version.to_owned()), false);
        }
        if !settings["apiVersions"].items().is_empty() {
            self.api_versions = settings["apiVersions"].texts().map(str::to_owned).collect();
            (self.groups, self.is_given) = (Vec::new(), true);
        }
    }

    fn add(&mut self, api_version: &str, kind: &str) {
        self.api_versions.extend([api_version.to_owned(), format!("{api_version}/{kind}")]);
    }

    /// Returns the APIs that matter to a chart which names these. Any other would only keep a cached
    /// result from being used again when some other app gains a CRD.
    pub(super) fn among(&self, named: &BTreeSet<String>) -> BTreeSet<String> {
        let groups: BTreeSet<_> = named.iter().map(|api| group_of(api)).collect();
        let is_named = |api: &&String| {
            self.is_given || group_of(api) == "v1" || groups.contains(group_of(api))
        };
        let provided = named.iter().filter(|api| self.groups.iter().any(|g| g == group_of(api)));
        self.api_versions.iter().filter(is_named).chain(provided).cloned().collect()
    }
}

fn group_of(api: &str) -> &str {
    api.split_once('/').map_or(api, |(group, _)| group)
}
