//! The generated objects pass the API server's strict validation against each engine's own CRDs.

use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, Project, program};

const FLEETS: &str = "\
environments:
  hub:
    stack: stacks/dev
    engine: flux
    flux: {sops: {secretName: age}, substitute: {a: b}, clusters: [{name: eu}, {name: us, shard: two}]}
    units: {redis: {lifecycle: once}}
  selected: {stack: stacks/dev, engine: argo-applicationset, argo: {clusters: {selector: {env: dev}}}}
  listed: {stack: stacks/dev, engine: argo-applicationset, argo: {clusters: {names: [eu, us]}}}
";

impl Cluster {
    /// Installs the CRDs among `yaml`'s documents.
    pub fn define(&self, yaml: &str) {
        let crds =
            yaml.split("\n---").filter(|one| one.contains("\nkind: CustomResourceDefinition"));
        self.apply(&crds.collect::<Vec<_>>().join("\n---"));
        // kubectl fails, and does not wait, while a CRD has no conditions yet.
        eventually("the CRDs are established", || {
            self.kubectl("wait crd --all --for condition=Established").code == Some(0)
        });
    }

    /// Has the server check the objects strictly, and counts them.
    #[track_caller]
    pub fn validate(&self, yaml: &str) -> usize {
        let check = "apply --server-side --dry-run=server --validate=strict -o name";
        self.kubectl_with(check, yaml).ok().stdout.lines().count()
    }
}

/// The sample and three fleets, and the objects generated below `folder`.
fn generated(folder: &str) -> Vec<String> {
    let project = Project::sample();
    project.replace("stackbridge.yaml", "environments:\n", FLEETS).run("generate").ok();
    let files = project.files().into_iter();
    let objects =
        files.filter(|(path, _)| path.starts_with(folder) && !path.ends_with("kustomization.yaml"));
    objects.map(|(_, text)| String::from_utf8(text).unwrap()).collect()
}

fn assert_valid(cluster: &Cluster, objects: &[String]) {
    let all = objects.join("---\n");
    assert_eq!(cluster.validate(&all), objects.len());
    let misspelt = all.replace("\nspec:\n", "\nspec:\n  unknown: true\n");
    cluster
        .kubectl_with("apply --server-side --dry-run=server", &misspelt)
        .exits(1)
        .says("unknown");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and flux"]
fn flux_objects_are_valid() {
    let cluster = Cluster::start();
    let export = ["install", "--export", "--components=source-controller,kustomize-controller"];
    cluster.define(&Outcome::of(cluster.command(program("flux")).args(export)).ok().stdout);
    cluster.kubectl("create namespace flux-system").ok();
    assert_valid(&cluster, &generated("stacks/flux/"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and Argo CD's CRDs"]
fn objects_are_valid_under_argo_crds() {
    let folder =
        std::env::var("STACKBRIDGE_ARGO_CRDS").expect("STACKBRIDGE_ARGO_CRDS names a folder");
    let cluster = Cluster::start();
    let files = std::fs::read_dir(folder).unwrap();
    let crds: Vec<_> =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    cluster.define(&crds.join("\n---\n"));
    cluster.kubectl("create namespace argocd").ok();
    assert_valid(&cluster, &generated("stacks/argo/"));
}
