//! fluxcd/flux2-kustomize-helm-example, from its hand-wired state to Argo CD alone.

use serde_json::json;

use super::releases::{Installed, names};
use super::rig::{Rig, isolated, supplied};
use crate::support::charts::{self, serve, shop};

const PODINFO: &str = "apps/staging/podinfo-values.yaml";

/// CRDs of the Gateway API that take any object. They stand in for those of Envoy Gateway's chart.
fn gateway_crds() -> String {
    let kinds = [
        ("GatewayClass", "gatewayclasses", "Cluster"),
        ("Gateway", "gateways", "Namespaced"),
        ("HTTPRoute", "httproutes", "Namespaced"),
    ];
    let crds = kinds.map(|(kind, plural, scope)| {
        format!(
            "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
             metadata:\n  name: {plural}.gateway.networking.k8s.io\n  \
             annotations: {{api-approved.kubernetes.io: 'unapproved, a stand-in'}}\n\
             spec:\n  group: gateway.networking.k8s.io\n  scope: {scope}\n  names: {{kind: {kind}, plural: {plural}}}\n  \
             versions:\n  - {{name: v1, served: true, storage: true, subresources: {{status: {{}}}}, \
             schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}\n"
        )
    });
    crds.concat()
}

/// Points the repository at this git server and this chart server, and bootstraps Flux.
fn bootstrap(rig: &Rig, url: &str, host: &str) {
    let sync = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
         metadata: {{name: flux-system, namespace: flux-system}}\n\
         spec: {{interval: 1m, url: '{url}', ref: {{branch: main}}}}\n---\n\
         apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
         metadata: {{name: flux-system, namespace: flux-system}}\n\
         spec: {{interval: 1m, prune: true, path: ./clusters/staging, sourceRef: {{kind: GitRepository, name: flux-system}}}}\n"
    );
    let artifact = |name: &str| format!("oci://{host}/charts/{name}\n  insecure: true");
    rig.project.copy_in(&supplied("flux-example"), ".");
    rig.project
        .write("clusters/staging/flux-system/gotk-sync.yaml", &sync)
        .replace(
            "apps/base/podinfo/repository.yaml",
            "https://stefanprodan.github.io/podinfo",
            &format!("http://{host}"),
        )
        .replace(
            "infrastructure/controllers/cert-manager.yaml",
            "oci://quay.io/jetstack/charts/cert-manager",
            &artifact("cert-manager"),
        )
        .replace(
            "infrastructure/controllers/envoy-gateway.yaml",
            "oci://docker.io/envoyproxy/gateway-helm",
            &artifact("shop"),
        )
        .write(
            "stackbridge.yaml",
            format!(
                "version: 1\nrepository: {url}\nenvironments:\n  \
            staging: {{entry: clusters/staging}}\n"
            ),
        );
    rig.push("Bootstrap");
    rig.cluster.kubectl_with("apply", &sync).ok();
    let registry = json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "charts", "namespace": "argocd", "labels": {"argocd.argoproj.io/secret-type": "repository"}},
        "stringData": {"url": format!("{host}/charts"), "type": "helm", "name": "charts", "enableOCI": "true", "insecureOCIForceHttp": "true"},
    });
    rig.cluster.apply(&registry.to_string());
}

/// Does the job of cert-manager and of Envoy Gateway, whose pods do not run.
fn accept_custom_resources(rig: &Rig) {
    let conditions =
        |kind: &str| json!({"conditions": [{"type": kind, "status": "True", "message": ""}]});
    rig.cluster.set_status("clusterissuer/letsencrypt", conditions("Ready"));
    rig.cluster.set_status("gatewayclass/envoy", conditions("Accepted"));
    rig.cluster.set_status("-n envoy-gateway-system gateway/envoy", conditions("Accepted"));
    rig.cluster
        .set_status("-n podinfo httproute/podinfo", json!({"parents": [conditions("Accepted")]}));
}

#[test]
#[ignore = "needs Flux's controllers, Argo CD, the example and the public charts"]
fn it_ends_with_argo_cd_alone() {
    isolated(|| {
        let (mut rig, url) = Rig::empty();
        rig.controllers.start_source_watcher(&rig.cluster);
        let crds = gateway_crds();
        let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
        let gateway =
            shop("1.8.0", &[("crds/widgets.yaml", &crds), ("templates/settings.yaml", settings)]);
        let server = serve([charts::public(), vec![gateway]].concat());
        bootstrap(&rig, &url, &server.host());
        let installed = Installed::wait_for(&rig, "staging");
        accept_custom_resources(&rig);
        rig.until("Flux is idle", || rig.is_at_rest());

        rig.follow("switch staging --to argo-app-of-apps --charts native");
        rig.until("the adoption is live", || {
            rig.is_ready("apps") == Some(true) && rig.is_at_rest()
        });
        installed.hand_over(&rig, "switch staging --continue", 4);
        for kind in ["helmreleases", "helmrepositories", "ocirepositories", "secrets -l owner=helm"]
        {
            assert_eq!(names(&rig, kind), [""; 0]);
        }

        rig.controllers.stop_flux();
        rig.project.replace(PODINFO, "podinfo.staging", "podinfo.moved");
        rig.follow("generate");
        rig.until("Argo CD has applied a new value", || {
            rig.cluster.get("-n podinfo httproute/podinfo").unwrap()["spec"]["hostnames"]
                == json!(["podinfo.moved"])
        });
        assert_eq!(installed.lost(&rig), [""; 0]);
    });
}
