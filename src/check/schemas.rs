//! The CRDs that custom resources are held to.

use rustc_hash::FxHashMap;

use super::Subject;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::kinds::is_crd;
use crate::k8s::{Kinds, Object};
use crate::tree::Tree;
use crate::yaml;

/// Reads the CRDs in the folders of `check.schemas`. Fails for a folder that has none.
pub(super) fn configured(config: &Config, tree: &dyn Tree) -> Result<Kinds> {
    let mut kinds = Kinds::default();
    for written in &config.settings.check.schemas {
        let keys = ["check", "schemas", written];
        let (folder, mut objects) = (config.path_of(written, &keys)?, Vec::new());
        for file in tree.files_below(&folder) {
            let is_manifest = [".yaml", ".yml", ".json"].iter().any(|it| file.name().ends_with(it));
            let Some(source) = is_manifest.then(|| tree.source(&file)).transpose()?.flatten()
            else {
                continue;
            };
            for document in yaml::parse(&source)? {
                // `kubectl get crds` prints a List.
                let nodes = document["items"].items().iter().chain([&document]);
                objects.extend(nodes.map(|node| Object::written(node.clone(), &source)));
            }
        }
        if !objects.iter().any(is_crd) {
            return Err(Diagnostic::error(format!("there is no CRD in the folder `{folder}`"))
                .at(config.locate(&keys))
                .fix("correct the path, or save `kubectl get crds -o yaml` in a file there"));
        }
        kinds.add(&objects);
    }
    Ok(kinds)
}

/// The CRDs of an environment, by cluster, group and kind.
pub(super) struct Definitions<'a> {
    deployed: FxHashMap<(&'a str, &'a str, &'a str), Vec<&'a Object>>,
    configured: &'a Kinds,
}

impl<'a> Definitions<'a> {
    pub fn of(subject: &Subject<'a>) -> Self {
        let mut deployed: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for unit in subject.units.iter().flat_map(|unit| unit.releases.iter().chain([unit])) {
            for crd in unit.objects.iter().filter(|object| is_crd(object)) {
                let spec = &crd.node["spec"];
                if let Some((group, kind)) = spec["group"].text().zip(spec["names"]["kind"].text())
                {
                    deployed.entry((unit.cluster(), group, kind)).or_default().push(crd);
                }
            }
        }
        Self { deployed, configured: subject.schemas }
    }

    /// Lists the CRDs of the object's kind. If two units bring one, either may be on the cluster.
    pub fn of_kind(&self, cluster: &'a str, object: &'a Object) -> Vec<&'a Object> {
        let deployed = self.deployed.get(&(cluster, object.group(), object.kind()));
        deployed.cloned().unwrap_or_else(|| Vec::from_iter(self.configured.crd(object)))
    }
}
