//! `graph`, `check` and `list` on real repositories.

use serde_json::{Value, json};

use crate::support::Project;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_kubeflow_has_four_waves_and_injected_pods_wait_for_istio() {
    let project = Project::corpus("kubeflow-v1.9.1");
    let graph = project.run("graph --stack example --format json").ok().json();
    let waves = [
        "cert-manager istio-crds istio-namespace kubeflow-namespace kubeflow-roles",
        "dex istio-install kubeflow-issuer kubeflow-istio-resources networkpolicies oauth2-proxy",
        "admission-webhook centraldashboard cluster-local-gateway jupyter-web-app katib \
         knative-serving kserve models-web-app notebook-controller pipeline profiles \
         pvcviewer-controller tensorboard-controller tensorboards-web-app training-operator \
         volumes-web-app",
        "user-namespace",
    ];
    assert_eq!(graph["waves"], json!(waves.map(|wave| wave.split(' ').collect::<Vec<_>>())));
    let edges = list(&graph["edges"]);
    assert!(edges.iter().all(|edge| edge["status"] != "dropped"));
    let is_injected = |edge: &&Value| {
        let injects =
            |it: &Value| it["provider"] == "MutatingWebhookConfiguration/istio-sidecar-injector";
        edge["dependency"] == "istio-install" && list(&edge["evidence"]).iter().any(injects)
    };
    assert_eq!(edges.iter().filter(is_injected).count(), 15);
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_other_kubeflow_releases_have_no_cycle() {
    for release in ["kubeflow-v1.7.0", "kubeflow-v1.8.1", "kubeflow-v1.10.2"] {
        let graph = Project::corpus(release).run("graph --stack example --format json").ok().json();
        assert!(list(&graph["edges"]).iter().all(|edge| edge["status"] != "dropped"), "{release}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_kubeflows_one_error_is_its_profile() {
    let outcome = Project::corpus("kubeflow-v1.9.1").run("check --stack example --format json");
    let report = outcome.exits(1).json();
    let errors = list(&report["findings"]).iter().filter(|it| it["severity"] == "error");
    let errors: Vec<_> = errors.map(|finding| &finding["message"]).collect();
    assert_eq!(errors, ["Profile/$(profile-name) has an invalid name"]);
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_aaw_has_a_removed_api_and_dead_patches() {
    let outcome = Project::corpus("aaw").run("check --stack kustomize/stacks/aaw --format json");
    let outcome = outcome.exits(1).prints("knative-serving/webhook is `autoscaling/v2beta2`");
    let is_dead_patch = |finding: &&Value| {
        finding["id"] == "unmatched-patch"
            && finding["message"].as_str().unwrap().contains("v1alpha2")
    };
    assert_eq!(list(&outcome.json()["findings"]).iter().filter(is_dead_patch).count(), 5);
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_gitops_catalog_is_listed_with_no_configuration() {
    let listing = Project::corpus("gitops-catalog").run("list --format json").ok().json();
    assert!(list(&listing["apps"]).iter().any(|app| app["path"] == "ack-s3-controller/operator"));
}
