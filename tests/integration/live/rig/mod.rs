//! The sample platform, a git server that serves it, and a cluster with real controllers.

mod controllers;
mod git_server;
mod isolation;
mod workloads;

pub use controllers::{Controllers, prepare, supplied};
pub use git_server::serve;
pub use isolation::isolated;
pub use workloads::Workloads;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::cluster::Cluster;
use crate::support::forges::Server;
use crate::support::{Outcome, Project};

pub const FLUX: &str = "flux";
pub const APP_OF_APPS: &str = "argo-app-of-apps";
pub const APPLICATION_SET: &str = "argo-applicationset";
pub const STACK: &str = "stacks/dev/kustomization.yaml";

/// Each object's UID, by `Kind/namespace/name`.
pub type Identities = BTreeMap<String, String>;

pub struct Rig {
    pub workloads: Workloads,
    pub controllers: Controllers,
    pub cluster: Cluster,
    _git: Server,
    pub project: Project,
    /// The kinds that a git host's webhook would poke.
    listeners: Vec<&'static str>,
}

impl Rig {
    /// An empty cluster that runs these engines, and the sample's `dev` set to the first of them.
    pub fn start(engines: &[&str]) -> Self {
        let cluster = Cluster::with_controllers();
        let (mut controllers, mut listeners) = (Controllers::none(), Vec::new());
        if engines.contains(&FLUX) {
            controllers.start_flux(&cluster);
            listeners.push("gitrepositories");
        }
        if engines.iter().any(|engine| engine.starts_with("argo")) {
            controllers.start_argo(&cluster);
            listeners.push("applications");
        }
        let project =
            Project::sample_without_chart().with_variable("KUBECONFIG", cluster.kubeconfig());
        project.git(&["rm", "-qr", "stackbridge.lock", "stacks/flux", "stacks/argo"]);
        let git = git_server::serve(project.root());
        let units = project.read("stackbridge.yaml").split_once("\nunits:").unwrap().1.to_owned();
        let rest = format!("repository: {}/platform\nunits:{units}", git.url());
        project.configure(engines[0], &rest);
        // A commit with the sample's own output would be taken for what is live.
        project.git(&["commit", "-qa", "--amend", "--no-edit"]);
        let workloads = Workloads::start(&cluster);
        Self { workloads, controllers, cluster, _git: git, project, listeners }
    }

    /// Both engines with helm-controller, and a repository with nothing in it. Also returns its URL.
    pub fn empty() -> (Self, String) {
        let mut rig = Self::start(&[FLUX, APP_OF_APPS]);
        rig.controllers.start_helm(&rig.cluster);
        rig.project = rig.project.with_helm();
        let url = rig.project.yaml("stackbridge.yaml")["repository"].as_str().unwrap().to_owned();
        rig.project.git(&["rm", "-qrf", "."]);
        (rig, url)
    }

    /// Appends to a file of the repository.
    pub fn append(&self, path: &str, text: &str) {
        self.project.write(path, self.project.read(path) + text);
    }

    /// Runs stackbridge, pushes what it wrote, and runs the commands that it printed.
    pub fn follow(&self, line: &str) -> Outcome {
        let outcome = self.project.run(line);
        if outcome.code != Some(0) {
            self.fail(&format!("`{line}` failed:\n{}", outcome.stderr));
        }
        self.push(line);
        for command in outcome.stderr.lines().map(str::trim) {
            if let Some(arguments) = command.strip_prefix("kubectl ") {
                let mut kubectl = self.project.command("kubectl");
                Outcome::of(kubectl.args(shlex::split(arguments).unwrap())).ok();
            } else if command.starts_with("stackbridge apply ") {
                self.project.run("apply dev --yes").ok();
            }
        }
        outcome
    }

    /// Commits, and tells the engines as a webhook would.
    pub fn push(&self, message: &str) {
        let commit = self.project.commit(message).git(&["rev-parse", "HEAD"]);
        for kind in &self.listeners {
            let poke = match *kind {
                "applications" => "argocd.argoproj.io/refresh=normal".to_owned(),
                _ => format!("reconcile.fluxcd.io/requestedAt={commit}"),
            };
            // It fails for an object that is deleted meanwhile, which needs no poke.
            self.cluster.kubectl(&format!("annotate {kind} --all -A --overwrite {poke}"));
        }
    }

    /// Takes the next step once the last is live. Returns its name.
    pub fn next_step(&self, environment: &str) -> String {
        let line = format!("switch {environment} --continue --wait --timeout 5m --format json");
        let step = self.follow(&line).json()["handover"]["step"].as_str().unwrap().to_owned();
        self.project.run("generate --check").ok();
        step
    }

    /// Takes the remaining steps, and waits until the engine is armed. Returns their names.
    pub fn finish(&self, environment: &str) -> String {
        let mut steps = vec![self.next_step(environment)];
        while steps.last().unwrap() != "arm" {
            steps.push(self.next_step(environment));
        }
        self.until("the engine is armed", || {
            self.owners()
                .iter()
                .all(|o| o["metadata"]["annotations"]["stackbridge/handover"].is_null())
        });
        steps.join(", ")
    }

    /// The Kustomizations and Applications.
    pub fn owners(&self) -> Vec<Value> {
        let kinds = self.listeners.join(",").replace("gitrepositories", "kustomizations");
        self.cluster.get(&format!("{kinds} -A")).map_or(Vec::new(), |list| items(&list))
    }

    /// Whether each deployer and each release is in sync, and none is held back by a handover.
    pub fn is_at_rest(&self) -> bool {
        let releases = self.cluster.get("helmreleases -A").map_or(Vec::new(), |list| items(&list));
        self.owners().iter().chain(&releases).all(|owner| {
            is_ready(owner)
                && owner["spec"]["suspend"] != true
                && (owner["kind"] != "Application"
                    || owner["spec"]["syncPolicy"]["automated"]["prune"] == true)
                && owner["metadata"]["annotations"]["stackbridge/handover"].is_null()
        })
    }

    /// Whether the unit's Kustomization or Application is in sync and healthy. `None` if it has none.
    pub fn is_ready(&self, unit: &str) -> Option<bool> {
        let is_units = |owner: &&Value| owner["metadata"]["labels"]["stackbridge/unit"] == unit;
        self.owners().iter().find(is_units).map(is_ready)
    }

    /// Waits until the engine has all of the stack on the cluster, and has nothing left to do.
    pub fn settle(&self, environment: &str) -> Identities {
        let stack = self.project.run(&format!("render {environment}")).ok().stdout;
        let mut found = Identities::new();
        self.until("the stack is deployed", || {
            self.owners().iter().all(is_ready) && {
                found = self.identities(&stack);
                found.len() == stack.lines().filter(|line| line.starts_with("kind: ")).count()
            }
        });
        found
    }

    /// Of those objects of `manifests` that exist and are not being deleted.
    pub fn identities(&self, manifests: &str) -> Identities {
        let found = self.cluster.kubectl_with("get --ignore-not-found -o json", manifests);
        let list = serde_json::from_str(&found.stdout).unwrap_or(Value::Null);
        let identity = |object: Value| {
            let text = |key: &str| object["metadata"][key].as_str().unwrap_or_default().to_owned();
            let name = format!(
                "{}/{}/{}",
                object["kind"].as_str().unwrap(),
                text("namespace"),
                text("name")
            );
            text("deletionTimestamp").is_empty().then(|| (name, text("uid")))
        };
        items(&list).into_iter().filter_map(identity).collect()
    }

    /// The objects of `before` that are gone, being deleted, or not the same object any more.
    pub fn lost(&self, environment: &str, before: &Identities) -> Vec<String> {
        let now = self.identities(&self.project.run(&format!("render {environment}")).ok().stdout);
        before
            .iter()
            .filter(|(name, uid)| now.get(*name) != Some(uid))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn config_map(&self, name: &str) -> Option<Value> {
        self.cluster.get(&format!("-n default configmap/{name}"))
    }

    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(300);
        while !holds() {
            if Instant::now() > deadline {
                self.fail(&format!("gave up waiting until {what}"));
            }
            std::thread::sleep(Duration::from_secs(2));
        }
    }

    #[track_caller]
    fn fail(&self, message: &str) -> ! {
        self.owners().iter().for_each(|owner| println!("{owner}"));
        println!("{}", self.cluster.kubectl("get helmreleases -A").stdout);
        panic!("{message}");
    }
}

fn items(list: &Value) -> Vec<Value> {
    list["items"].as_array().cloned().unwrap_or_default()
}

fn is_ready(owner: &Value) -> bool {
    let status = &owner["status"];
    if owner["kind"] == "Application" {
        return status["sync"]["status"] == "Synced"
            && status["health"]["status"] == "Healthy"
            && owner["operation"].is_null();
    }
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    status["observedGeneration"] == owner["metadata"]["generation"]
        && conditions.any(|one| one["type"] == "Ready" && one["status"] == "True")
}
