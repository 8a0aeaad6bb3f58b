//! The real controllers deploy one environment to two clusters: their own, and a second one.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::rig::{APPLICATION_SET, FLUX, Rig, isolated};
use crate::support::cluster::Cluster;
use crate::support::config_map;

#[test]
#[ignore = "needs Flux's controllers in STACKBRIDGE_LIVE_PROGRAMS"]
fn flux_deploys_to_each_cluster() {
    isolated(|| {
        let (rig, spoke) = (Rig::start(&[FLUX]), Cluster::start());
        for (name, cluster) in [("eu", &rig.cluster), ("us", &spoke)] {
            let data = json!({"value": kubeconfig(cluster).to_string()});
            rig.cluster.apply(&secret(
                "flux-system",
                &format!("{name}-kubeconfig"),
                json!({}),
                data,
            ));
        }
        configure(&rig, "flux: {clusters: [{name: eu}, {name: us, shard: two}]}", &["db", "web"]);
        rig.follow("generate");
        rig.until("both clusters have it", || has(&rig.cluster, "web") && has(&spoke, "web"));

        configure(&rig, "flux: {clusters: [{name: eu}]}", &["db", "web"]);
        rig.follow("generate --allow-removal");
        rig.until("the cluster that left is empty", || !has(&spoke, "web") && !has(&spoke, "db"));
        assert!(has(&rig.cluster, "web"));
    });
}

#[test]
#[ignore = "needs Argo CD in STACKBRIDGE_LIVE_PROGRAMS"]
fn an_application_set_deploys_to_each_cluster() {
    isolated(|| {
        let (rig, spoke) = (Rig::start(&[APPLICATION_SET]), Cluster::start());
        for (name, cluster) in [("eu", &rig.cluster), ("us", &spoke)] {
            let access = kubeconfig(cluster);
            let (place, token) =
                (&access["clusters"][0]["cluster"], &access["users"][0]["user"]["token"]);
            let tls = json!({"caData": place["certificate-authority-data"]});
            let config = json!({"bearerToken": token, "tlsClientConfig": tls}).to_string();
            let labels = json!({"argocd.argoproj.io/secret-type": "cluster", "env": "dev"});
            let data = json!({"name": name, "server": place["server"], "config": config});
            rig.cluster.apply(&secret("argocd", name, labels, data));
        }
        configure(&rig, "argo: {clusters: {selector: {env: dev}}}", &["db", "web"]);
        rig.follow("generate");
        rig.until("both clusters have it", || has(&rig.cluster, "web") && has(&spoke, "web"));

        configure(&rig, "argo: {clusters: {names: [us]}}", &["db", "web", "shop"]);
        rig.follow("generate --allow-removal");
        rig.until("only the listed one has it", || {
            has(&spoke, "shop") && !has(&rig.cluster, "web")
        });
        assert!(has(&spoke, "web"));
    });
}

/// A stack of ConfigMaps, of which `web` waits for `db`.
fn configure(rig: &Rig, fleet: &str, apps: &[&str]) {
    let folders: Vec<_> = apps.iter().map(|app| format!("apps/small/{app}/base")).collect();
    for (app, folder) in apps.iter().zip(&folders) {
        rig.project.app(folder, &config_map(app));
    }
    rig.project.stack("dev", &Vec::from_iter(folders.iter().map(String::as_str)), "");
    let config = rig.project.yaml("stackbridge.yaml");
    let rest = format!(
        "    {fleet}\nrepository: {}\nunits: {{web: {{dependsOn: [db]}}}}\n",
        config["repository"]
    );
    rig.project.configure(config["environments"]["dev"]["engine"].as_str().unwrap(), &rest);
}

fn has(cluster: &Cluster, name: &str) -> bool {
    cluster.get(&format!("-n default configmap/{name}")).is_some()
}

/// With the server's certificate, since Flux will not skip the check.
fn kubeconfig(cluster: &Cluster) -> Value {
    let path = cluster.kubeconfig();
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let certificate =
        std::fs::read(Path::new(&path).with_file_name("certs/apiserver.crt")).unwrap();
    let place = &mut kubeconfig["clusters"][0]["cluster"];
    *place = json!({"server": place["server"], "certificate-authority-data": BASE64_STANDARD.encode(certificate)});
    kubeconfig
}

fn secret(namespace: &str, name: &str, labels: Value, data: Value) -> String {
    let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        .to_string()
}
