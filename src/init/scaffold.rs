//! A small working monorepo, for an empty folder.

use crate::tree::{Edits, RepoPath};

pub const STACK: &str = "stacks/dev";

const KUSTOMIZATION: &str = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n";

const KUSTOMIZATIONS: [(&str, &str); 4] = [
    (STACK, "resources:\n- ../../common/namespaces/base\n- ../../apps/hello/overlays/dev\n"),
    ("common/namespaces/base", "resources:\n- hello.yaml\n"),
    ("apps/hello/base", "namespace: hello\nresources:\n- hello.yaml\n"),
    ("apps/hello/overlays/dev", "resources:\n- ../../base\nreplicas:\n- name: hello\n  count: 1\n"),
];

const MANIFESTS: [(&str, &str); 2] = [
    (
        "common/namespaces/base/hello.yaml",
        "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: hello\n",
    ),
    ("apps/hello/base/hello.yaml", include_str!("templates/hello.yml")),
];

pub fn files(home: &RepoPath) -> Edits {
    let kustomizations = KUSTOMIZATIONS.map(|(folder, fields)| {
        (home.child(folder).child("kustomization.yaml"), format!("{KUSTOMIZATION}{fields}"))
    });
    let manifests = MANIFESTS.map(|(path, text)| (home.child(path), text.to_owned()));
    let files = kustomizations.into_iter().chain(manifests);
    files.map(|(path, text)| (path, Some(text.into_bytes()))).collect()
}
