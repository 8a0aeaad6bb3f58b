//! Deployers' controllers as plain processes. Their ports are fixed: the network namespace is the
//! test's own.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};

use crate::support::cluster::{Cluster, eventually};
use crate::support::{Outcome, program};

const ARGO_OBJECTS: &str = "\
apiVersion: v1
kind: Secret
metadata:
  name: argocd-secret
  namespace: argocd
  labels: {app.kubernetes.io/part-of: argocd}
stringData: {server.secretkey: throwaway}
---
# A full install has this project: argocd-server makes it.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec:
  sourceRepos: ['*']
  destinations: [{server: '*', namespace: '*'}]
  clusterResourceWhitelist: [{group: '*', kind: '*'}]
";

pub struct Controllers {
    processes: Vec<(String, Child)>,
    folder: tempfile::TempDir,
}

impl Controllers {
    pub fn none() -> Self {
        Self { processes: Vec::new(), folder: tempfile::tempdir().unwrap() }
    }

    pub fn start_flux(&mut self, cluster: &Cluster) {
        let mut export = cluster.command(program("flux"));
        export.args([
            "install",
            "--export",
            "--components=source-controller,kustomize-controller,helm-controller",
            "--components-extra=source-watcher",
        ]);
        let install = Outcome::of(&mut export).ok().stdout;
        let is_crd = |document: &&str| document.contains("\nkind: CustomResourceDefinition\n");
        let crds: Vec<_> = install.split("\n---\n").filter(is_crd).collect();
        cluster.apply(&crds.join("\n---\n"));
        prepare(cluster, "flux-system");

        let artifacts = self.scratch("artifacts");
        let flux = |name| {
            let mut command = cluster.command(supplied(name));
            command.env("RUNTIME_NAMESPACE", "flux-system").arg("--log-encoding=console");
            command
        };
        self.spawn(
            "source-controller",
            flux("source-controller").arg("--storage-path").arg(artifacts),
            "--storage-addr=127.0.0.1:19090 --storage-adv-addr=127.0.0.1:19090 \
             --metrics-addr=127.0.0.1:18070 --health-addr=127.0.0.1:19440",
            19090,
        );
        self.spawn(
            "kustomize-controller",
            &mut flux("kustomize-controller"),
            "--metrics-addr=127.0.0.1:18071 --health-addr=127.0.0.1:19441 \
             --requeue-dependency=2s --no-remote-bases --feature-gates=ExternalArtifact=true",
            19441,
        );
    }

    /// Needs [`Self::start_flux`] first.
    pub fn start_helm(&mut self, cluster: &Cluster) {
        self.spawn(
            "helm-controller",
            cluster.command(supplied("helm-controller")).env("RUNTIME_NAMESPACE", "flux-system"),
            "--metrics-addr=127.0.0.1:18072 --health-addr=127.0.0.1:19442 --requeue-dependency=2s",
            19442,
        );
    }

    /// Needs [`Self::start_flux`] first.
    pub fn start_source_watcher(&mut self, cluster: &Cluster) {
        let mut command = cluster.command(supplied("source-watcher"));
        command.env("RUNTIME_NAMESPACE", "flux-system");
        self.spawn(
            "source-watcher",
            command.arg("--storage-path").arg(self.scratch("generated")),
            "--storage-addr=127.0.0.1:19091 --storage-adv-addr=127.0.0.1:19091 \
             --metrics-addr=127.0.0.1:18073 --health-addr=127.0.0.1:19443 --requeue-dependency=2s",
            19443,
        );
    }

    pub fn stop_flux(&mut self) {
        let flux =
            ["source-controller", "source-watcher", "kustomize-controller", "helm-controller"];
        for (_, mut process) in self.processes.extract_if(.., |(name, _)| flux.contains(&&**name)) {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn start_argo(&mut self, cluster: &Cluster) {
        let manifests = supplied("argocd-manifests").display().to_string();
        cluster.kubectl(&format!("apply --server-side -k '{manifests}/crds'")).ok();
        prepare(cluster, "argocd");
        cluster
            .kubectl(&format!("-n argocd apply -f '{manifests}/base/config/argocd-cm.yaml'"))
            .ok();
        cluster.apply(ARGO_OBJECTS);

        // Argo CD takes its own namespace from the context.
        let kubeconfig = self.folder.path().join("kubeconfig");
        fs::copy(cluster.kubeconfig(), &kubeconfig).unwrap();
        let file = kubeconfig.display();
        cluster
            .kubectl(&format!("--kubeconfig '{file}' config set-context test --namespace argocd"))
            .ok();

        let (data, plugins) = (self.scratch("argo"), self.scratch("plugins"));
        // The repo-server runs this script of Argo CD's on every commit, even with GPG off.
        let scripts = supplied("git-verify-wrapper.sh").with_file_name("");
        let path = format!("{}:{}", std::env::var("PATH").unwrap(), scripts.display());
        let argo = |name| {
            let mut command = cluster.command(supplied("argocd"));
            command
                .env("ARGOCD_BINARY_NAME", name)
                .env("KUBECONFIG", &kubeconfig)
                .env("PATH", &path)
                .env("ARGOCD_FAKE_IN_CLUSTER", "true")
                .env("ARGOCD_GPG_ENABLED", "false")
                .env("ARGOCD_ASK_PASS_SOCK", data.join("ask.sock"))
                .env("ARGOCD_PLUGINSOCKFILEPATH", &plugins)
                .envs(
                    ["TMPDIR", "ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH"]
                        .map(|key| (key, &data)),
                )
                .arg("--logformat=text");
            command
        };
        self.spawn(
            "redis",
            cluster.command(program("redis-server")).args(["--save", ""]),
            "--bind 127.0.0.1 --port 16379",
            16379,
        );
        self.spawn(
            "repo-server",
            &mut argo("argocd-repo-server"),
            "--address 127.0.0.1 --port 18081 --metrics-address 127.0.0.1 --metrics-port 18084 \
             --redis 127.0.0.1:16379 --revision-cache-expiration 2s",
            18081,
        );
        self.spawn(
            "application-controller",
            &mut argo("argocd-application-controller"),
            "--repo-server 127.0.0.1:18081 --redis 127.0.0.1:16379 --commit-server 127.0.0.1:18086 \
             --metrics-port 18082 --app-resync 45 --app-resync-jitter 0",
            18082,
        );
        self.spawn(
            "applicationset-controller",
            &mut argo("argocd-applicationset-controller"),
            "--argocd-repo-server 127.0.0.1:18081 --metrics-addr 127.0.0.1:18090 \
             --probe-addr 127.0.0.1:18091 --webhook-addr 127.0.0.1:18092 \
             --enable-progressive-syncs --enable-scm-providers=false",
            18090,
        );
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        let folder = self.folder.path().join(name);
        fs::create_dir(&folder).unwrap();
        folder
    }

    fn log(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("{name}.log"))
    }

    /// Starts a process that runs until the test ends.
    pub fn launch(&mut self, name: &str, command: &mut Command) {
        let log = File::create(self.log(name)).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.processes.push((name.to_owned(), command.spawn().unwrap()));
    }

    /// Starts a process, and waits until it listens.
    pub fn spawn(&mut self, name: &str, command: &mut Command, arguments: &str, port: u16) {
        self.launch(name, command.args(arguments.split_whitespace()));
        eventually(&format!("{name} listens"), || {
            let stopped = self.processes.iter_mut().any(|(_, p)| p.try_wait().unwrap().is_some());
            assert!(!stopped, "a controller stopped");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
    }
}

impl Drop for Controllers {
    fn drop(&mut self) {
        for (_, process) in &mut self.processes {
            // Either fails only if the process is gone already.
            let _ = process.kill();
            let _ = process.wait();
        }
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            println!("the controllers' logs are in {}", self.folder.path().display());
        }
    }
}

/// Creates a namespace, and waits until the CRDs can be used.
pub fn prepare(cluster: &Cluster, namespace: &str) {
    cluster.kubectl(&format!("create namespace {namespace}")).ok();
    eventually("the CRDs are established", || {
        cluster.kubectl("wait crd --all --for condition=Established").code == Some(0)
    });
}

#[track_caller]
pub fn supplied(name: &str) -> PathBuf {
    let folder = std::env::var_os("STACKBRIDGE_LIVE_PROGRAMS")
        .expect("STACKBRIDGE_LIVE_PROGRAMS names the folder of the controllers");
    let path = PathBuf::from(folder).join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
