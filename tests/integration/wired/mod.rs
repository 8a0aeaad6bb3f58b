//! Repositories whose Flux and Argo CD objects are written by hand.

mod argo;
mod changes;
mod charts;
mod findings;
mod fix;
mod flux;
mod setup;

use serde_json::{Value, json};

use crate::support::Project;

pub const URL: &str = "https://git.example.test/acme/platform.git";
pub const CLAIM: &str = "---\napiVersion: v1\nkind: PersistentVolumeClaim\n\
    metadata: {name: data, namespace: default}\n";
const NAMESPACE: &str = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n";
/// Lines of a `spec` that give each child Kustomization a `nameSuffix`.
const SUFFIX_PATCH: &str = "patches:\n- target: {kind: Kustomization}\n  \
    patch: '- {op: add, path: /spec/nameSuffix, value: -x}'";

/// A pruning Kustomization of this repository. `rest` is further lines of its `spec`.
pub fn kustomization(name: &str, path: &str, rest: &str) -> String {
    let rest: String = rest.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
         metadata: {{name: {name}, namespace: flux-system}}\n\
         spec:\n  interval: 1h\n  path: ./{path}\n  prune: true\n  \
         sourceRef: {{kind: GitRepository, name: flux-system}}\n{rest}"
    )
}

/// The same, for a source of another kind and name.
fn with_source(kustomization: &str, kind: &str, name: &str) -> String {
    kustomization.replace("GitRepository, name: flux-system", &format!("{kind}, name: {name}"))
}

fn source(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: {kind}\n\
         metadata: {{name: {name}, namespace: flux-system}}\nspec: {spec}\n"
    )
}

/// A pruning Application of this repository. `source` is further fields of its source.
pub fn application(name: &str, path: &str, source: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\n\
         metadata: {{name: '{name}', namespace: argocd}}\n\
         spec:\n  project: default\n  syncPolicy: {{automated: {{prune: true}}}}\n  \
         destination: {{server: 'https://kubernetes.default.svc', namespace: default}}\n  \
         source: {{repoURL: '{URL}', path: '{path}', {source}}}\n"
    )
}

/// A set that makes a pruning Application of each folder of `apps`.
pub fn set_of_folders() -> String {
    format!(
        "---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {{name: all, namespace: argocd}}
spec:
  generators: [{{git: {{repoURL: '{URL}', revision: HEAD, directories: [{{path: 'apps/*'}}]}}}}]
  template:
    metadata: {{name: '{{{{path.basename}}}}'}}
    spec:
      project: default
      syncPolicy: {{automated: {{prune: true}}}}
      destination: {{server: 'https://kubernetes.default.svc', namespace: default}}
      source: {{repoURL: '{URL}', path: '{{{{path}}}}'}}
"
    )
}

fn map(name: &str, data: &str) -> String {
    format!("---\n{}data: {data}\n", crate::support::config_map(name))
}

impl Project {
    /// A repository whose entry `clusters/prod` holds these objects.
    pub fn wired(objects: &str) -> Self {
        let project = Self::new();
        project.write("clusters/prod/all.yaml", objects);
        project
    }

    /// Configures the entry as the environment `prod`, with further keys in flow style.
    fn configure_entry(&self, keys: &str) -> &Self {
        let environment = format!("prod: {{entry: clusters/prod, {keys}}}");
        self.write("stackbridge.yaml", format!("version: 1\nenvironments:\n  {environment}\n"))
    }

    fn on_entry(&self, line: &str) -> crate::support::Outcome {
        self.run(&format!("{line} --offline --entry clusters/prod"))
    }

    /// The rendered objects of a kind, by `namespace/name`.
    #[track_caller]
    fn rendered(&self, kind: &str) -> Value {
        let text = self.on_entry("render").ok().stdout;
        let mut found = json!({});
        for object in serde_saphyr::from_multiple::<Value>(&text).unwrap() {
            let [namespace, name] =
                ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap_or(""));
            if object["kind"] == kind {
                found[format!("{namespace}/{name}")] = object.clone();
            }
        }
        found
    }

    /// The rendered ConfigMaps, as `namespace/name`.
    #[track_caller]
    fn maps(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.rendered("ConfigMap").as_object().unwrap().keys().cloned().collect();
        names.sort();
        names
    }

    /// Each finding as its severity and id.
    fn findings(&self) -> Vec<String> {
        let report = self.on_entry("check --format json").json();
        let findings = report["findings"].as_array().unwrap().iter();
        findings.map(|it| format!("{} {}", it["severity"], it["id"]).replace('"', "")).collect()
    }
}
