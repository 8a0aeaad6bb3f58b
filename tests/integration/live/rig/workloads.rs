//! No pod runs, so a thread reports every Deployment and StatefulSet as rolled out, every
//! claim as bound and every Job as done.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::support::cluster::Cluster;

pub struct Workloads {
    held: Arc<Mutex<Option<String>>>,
    _stop_when_dropped: Sender<()>,
}

impl Workloads {
    pub fn start(cluster: &Cluster) -> Self {
        let kubeconfig: Value =
            serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap();
        let text = |pointer| kubeconfig.pointer(pointer).unwrap().as_str().unwrap().to_owned();
        let api = Api {
            client: Client::builder().danger_accept_invalid_certs(true).no_proxy().build().unwrap(),
            server: text("/clusters/0/cluster/server"),
            token: text("/users/0/user/token"),
        };
        let (stop, stopped) = channel();
        let held = Arc::new(Mutex::new(None));
        let shared = Arc::clone(&held);
        std::thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                let held: Option<String> = shared.lock().unwrap().clone();
                for plural in ["deployments", "statefulsets"] {
                    // A failed round is made up for by the next.
                    let _ = api.roll_out(plural, held.as_deref());
                }
                let _ = api.bind_claims();
                let _ = api.finish_jobs();
            }
        });
        Self { held, _stop_when_dropped: stop }
    }

    /// The workload of this name does not turn ready until it is released.
    pub fn hold(&self, name: &str) {
        *self.held.lock().unwrap() = Some(name.to_owned());
    }

    pub fn release(&self) {
        *self.held.lock().unwrap() = None;
    }
}

struct Api {
    client: Client,
    server: String,
    token: String,
}

impl Api {
    fn bind_claims(&self) -> reqwest::Result<()> {
        let base = format!("{}/api/v1", self.server);
        let list = self.client.get(format!("{base}/persistentvolumeclaims"));
        let list: Value = list.bearer_auth(&self.token).send()?.json()?;
        let claims = list["items"].as_array().into_iter().flatten();
        for claim in claims.filter(|claim| claim["status"]["phase"] != "Bound") {
            let [namespace, name] =
                ["namespace", "name"].map(|key| claim["metadata"][key].as_str().unwrap());
            let url = format!("{base}/namespaces/{namespace}/persistentvolumeclaims/{name}");
            self.set_status(&url, &json!({"phase": "Bound"}))?;
        }
        Ok(())
    }

    fn finish_jobs(&self) -> reqwest::Result<()> {
        let base = format!("{}/apis/batch/v1", self.server);
        let list = self.client.get(format!("{base}/jobs")).bearer_auth(&self.token);
        let list: Value = list.send()?.json()?;
        let jobs = list["items"].as_array().into_iter().flatten();
        for job in jobs.filter(|job| job["status"]["succeeded"].is_null()) {
            let [namespace, name, time] = ["namespace", "name", "creationTimestamp"]
                .map(|key| job["metadata"][key].as_str().unwrap());
            let conditions =
                ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
            let status = json!({"succeeded": 1, "startTime": time, "completionTime": time, "conditions": conditions});
            self.set_status(&format!("{base}/namespaces/{namespace}/jobs/{name}"), &status)?;
        }
        Ok(())
    }

    fn set_status(&self, url: &str, status: &Value) -> reqwest::Result<()> {
        let request = self.client.patch(format!("{url}/status")).bearer_auth(&self.token);
        let request = request.header("content-type", "application/merge-patch+json");
        request.body(json!({"status": status}).to_string()).send().map(drop)
    }

    fn roll_out(&self, plural: &str, held: Option<&str>) -> reqwest::Result<()> {
        let base = format!("{}/apis/apps/v1", self.server);
        let list = self.client.get(format!("{base}/{plural}")).bearer_auth(&self.token);
        let list: Value = list.send()?.json()?;
        for workload in list["items"].as_array().into_iter().flatten() {
            let text = |key: &str| workload["metadata"][key].as_str().unwrap();
            let generation = &workload["metadata"]["generation"];
            if held == Some(text("name")) || workload["status"]["observedGeneration"] == *generation
            {
                continue;
            }
            let replicas = &workload["spec"]["replicas"];
            let mut status = json!({
                "observedGeneration": generation,
                "replicas": replicas,
                "readyReplicas": replicas,
                "updatedReplicas": replicas,
                "availableReplicas": replicas,
            });
            if plural == "deployments" {
                status["conditions"] = json!([
                    {"type": "Available", "status": "True"},
                    {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
                ]);
            } else {
                status["currentReplicas"] = replicas.clone();
            }
            let (namespace, name) = (text("namespace"), text("name"));
            self.set_status(&format!("{base}/namespaces/{namespace}/{plural}/{name}"), &status)?;
        }
        Ok(())
    }
}
