//! A small repository that deploys to a test cluster, and the objects to fill it with.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, Project};

/// A repository whose one environment has the name of the namespace that it deploys to.
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    name: &'a str,
    pub project: Project,
}

impl<'a> Site<'a> {
    pub fn new(cluster: &'a Cluster, name: &'a str) -> Self {
        cluster.kubectl(&format!("create namespace {name}")).ok();
        Self {
            cluster,
            name,
            project: Project::new().with_variable("KUBECONFIG", cluster.kubeconfig()),
        }
    }

    pub fn unit(&self, name: &str, objects: &[Value]) -> &Self {
        let document = |object: &Value| {
            let mut object = object.clone();
            let is_namespaced = !["Namespace", "CustomResourceDefinition", "ClusterRole"]
                .contains(&text(&object["kind"]));
            if is_namespaced && object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = self.name.into();
            }
            format!("---\n{object}\n")
        };
        self.project.write(
            &format!("apps/{name}/base/objects.yaml"),
            objects.iter().map(document).collect::<String>(),
        );
        self.project
            .write(&format!("apps/{name}/base/kustomization.yaml"), "resources: [objects.yaml]\n");
        self
    }

    pub fn stack(&self, units: &[&str], settings: &str) -> &Self {
        let entries: Vec<_> = units.iter().map(|unit| format!("../../apps/{unit}/base")).collect();
        self.project.write("stacks/all/kustomization.yaml", format!("resources: {entries:?}\n"));
        let environments = format!("{{{}: {{stack: stacks/all, engine: plain}}}}", self.name);
        self.project.write(
            "stackbridge.yaml",
            format!("version: 1\nenvironments: {environments}\nunits: {settings}\n"),
        );
        self
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.project.run(&line.replace("$ENV", self.name))
    }

    pub fn start(&self, line: &str) -> Run {
        Run::start(&self.project, &line.replace("$ENV", self.name))
    }

    pub fn find(&self, object: &str) -> Option<Value> {
        self.cluster.get(&format!("-n {} {object}", self.name))
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.find(object).unwrap()
    }

    pub fn has(&self, object: &str) -> bool {
        self.find(object).is_some()
    }

    pub fn uid(&self, object: &str) -> Option<Value> {
        self.find(object).map(|live| live["metadata"]["uid"].clone())
    }

    pub fn await_object(&self, object: &str) {
        eventually(&format!("{object} exists"), || self.has(object));
    }

    pub fn config_maps(&self) -> String {
        self.cluster
            .kubectl(&format!("-n {} get configmaps -o jsonpath={{..metadata.name}}", self.name))
            .ok()
            .stdout
    }

    pub fn inventory(&self) -> usize {
        let list =
            format!("-n kube-system get secrets -o name -l stackbridge/inventory={}", self.name);
        self.cluster.kubectl(&list).ok().stdout.lines().count()
    }

    pub fn set_status(&self, object: &str, status: Value) {
        self.cluster.set_status(&format!("-n {} {object}", self.name), status);
    }

    pub fn roll_out(&self, name: &str) {
        let status = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1,
            "readyReplicas": 1, "availableReplicas": 1});
        self.set_status(&format!("deployment/{name}"), status);
    }

    /// `ending` is `Complete` or `Failed`. The server insists on the rest.
    pub fn finish_job(&self, name: &str, ending: &str) {
        let time = "2025-01-01T00:00:00Z";
        let (interim, completion) = if ending == "Complete" {
            ("SuccessCriteriaMet", Some(time))
        } else {
            ("FailureTarget", None)
        };
        let conditions = [interim, ending].map(|kind| json!({"type": kind, "status": "True"}));
        let status =
            json!({"startTime": time, "completionTime": completion, "conditions": conditions});
        self.set_status(&format!("job/{name}"), status);
    }
}

/// stackbridge in the background. Dropping it kills it.
pub struct Run {
    child: Child,
    output: [tempfile::NamedTempFile; 2],
}

impl Run {
    pub fn start(project: &Project, line: &str) -> Self {
        let output = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let [stdout, stderr] = output.each_ref().map(|file| file.reopen().unwrap());
        let child = project
            .stackbridge(line)
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .unwrap();
        Self { child, output }
    }

    fn printed(&self) -> [String; 2] {
        self.output.each_ref().map(|file| std::fs::read_to_string(file).unwrap())
    }

    pub fn await_saying(&self, words: &str) {
        eventually(&format!("it says `{words}`"), || self.printed()[1].contains(words));
    }

    pub fn finish(mut self) -> Outcome {
        let code = self.child.wait().unwrap().code();
        let [stdout, stderr] = self.printed();
        Outcome { code, stdout, stderr }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            println!("{}", self.printed().concat());
        }
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn condition(kind: &str, status: &str) -> Value {
    json!({"conditions": [{"type": kind, "status": status}]})
}

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

pub fn pod_template(name: &str, restart: &str) -> Value {
    json!({"metadata": {"labels": {"app": name}},
        "spec": {"restartPolicy": restart, "containers": [{"name": "main", "image": "example.test/app:1"}]}})
}

pub fn deployment(name: &str) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": pod_template(name, "Always")}})
}

pub fn hook(name: &str, events: &str, weight: i32) -> Value {
    let annotations = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string()});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "annotations": annotations},
        "spec": {"template": pod_template(name, "Never")}})
}

/// Of the kind `Thing`, which promises a `Ready` condition.
pub fn crd(group: &str) -> Value {
    let ready = json!({"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"});
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}.example.test")},
        "spec": {
            "group": format!("{group}.example.test"),
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema,
                "subresources": {"status": {}}, "additionalPrinterColumns": [ready]}],
        },
    })
}

pub fn custom(group: &str, name: &str) -> Value {
    json!({"apiVersion": format!("{group}.example.test/v1"), "kind": "Thing", "metadata": {"name": name}})
}
