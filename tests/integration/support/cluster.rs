//! A throwaway Kubernetes API server on loopback.
//!
//! It validates, stores and serves CRDs as a real cluster does. No pod ever runs, so admission
//! webhooks are off and nothing turns ready until a test writes its status.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Outcome, program};

pub struct Cluster {
    processes: Vec<Child>,
    folder: tempfile::TempDir,
}

impl Cluster {
    /// etcd and kube-apiserver. A deleted Namespace stays Terminating, and owners cascade nothing.
    pub fn start() -> Self {
        Self::start_with(
            "--disable-admission-plugins MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
        )
    }

    /// Also calls admission webhooks. Apply only those that point at a server of the test's own.
    pub fn with_webhooks() -> Self {
        Self::start_with("")
    }

    fn start_with(server_flags: &str) -> Self {
        let mut cluster = Self { processes: Vec::new(), folder: tempfile::tempdir().unwrap() };
        let [client, peer, api] = free_ports();
        let (client, peer) =
            (format!("http://127.0.0.1:{client}"), format!("http://127.0.0.1:{peer}"));
        cluster.write_credentials(api);
        cluster.spawn(
            "etcd",
            &format!(
                "--data-dir etcd --unsafe-no-fsync --max-request-bytes 8388608 \
                 --listen-client-urls {client} --advertise-client-urls {client} \
                 --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} \
                 --initial-cluster default={peer}"
            ),
        );
        // Aggregator routing resolves a Service through its endpoints. There are none, so a
        // conversion webhook or an APIService fails at once and the server dials nothing. The
        // serving key, which the server makes itself, signs tokens too. With WatchList on, this etcd
        // is too old for a watch that names no resource version.
        cluster.spawn(
            "kube-apiserver",
            &format!(
                "--etcd-servers {client} --cert-dir certs --secure-port {api} \
                 --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
                 --endpoint-reconciler-type none --enable-aggregator-routing --allow-privileged \
                 --feature-gates WatchList=false \
                 --service-cluster-ip-range 10.96.0.0/16 \
                 --token-auth-file tokens.csv --authorization-mode RBAC \
                 --service-account-key-file certs/apiserver.key \
                 --service-account-signing-key-file certs/apiserver.key \
                 --service-account-issuer https://kubernetes.default.svc {server_flags}"
            ),
        );
        eventually("the API server listens", || {
            cluster.assert_running();
            std::net::TcpStream::connect(("127.0.0.1", api)).is_ok()
        });
        eventually("the API server is ready", || {
            cluster.assert_running();
            ["/readyz", "/api/v1/namespaces/default"]
                .iter()
                .all(|path| cluster.kubectl(&format!("get --raw {path}")).code == Some(0))
        });
        cluster
    }

    /// Also collects garbage, finishes deleting namespaces and claims, and aggregates ClusterRoles.
    pub fn with_controllers() -> Self {
        let mut cluster = Self::start();
        cluster.spawn(
            "kube-controller-manager",
            "--kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
             --kube-api-qps 200 --kube-api-burst 400 \
             --controllers garbage-collector-controller,namespace-controller,\
             clusterrole-aggregation-controller,persistentvolumeclaim-protection-controller",
        );
        cluster
    }

    /// For `project.with_variable("KUBECONFIG", cluster.kubeconfig())`. Its context is `test`.
    pub fn kubeconfig(&self) -> String {
        self.file("kubeconfig").display().to_string()
    }

    /// A command that can reach this cluster and no other.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.folder.path());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.folder.path()).env("KUBECONFIG", self.kubeconfig());
        command
    }

    /// Runs kubectl with `line` split as a shell would split it.
    pub fn kubectl(&self, line: &str) -> Outcome {
        Outcome::of(self.command(program("kubectl")).args(shlex::split(line).unwrap()))
    }

    /// Runs kubectl with `-f` and a file that holds `yaml`.
    pub fn kubectl_with(&self, line: &str, yaml: &str) -> Outcome {
        let mut file = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap();
        file.write_all(yaml.as_bytes()).unwrap();
        self.kubectl(&format!("{line} -f '{}'", file.path().display()))
    }

    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        self.kubectl_with("apply --server-side --force-conflicts", yaml).ok();
    }

    /// The object that `kubectl get <what>` names, such as `-n web deployment/web`.
    #[track_caller]
    pub fn get(&self, what: &str) -> Option<Value> {
        let outcome = self.kubectl(&format!("get {what} --ignore-not-found -o json"));
        if outcome.stderr.contains("the server doesn't have a resource type") {
            return None;
        }
        let outcome = outcome.ok();
        (!outcome.stdout.is_empty()).then(|| outcome.json())
    }

    /// Does a controller's job: merges `status` into the object's own.
    #[track_caller]
    pub fn set_status(&self, what: &str, status: Value) {
        let patch = json!({"status": status}).to_string();
        let patch = shlex::try_quote(&patch).unwrap();
        self.kubectl(&format!("patch {what} --subresource status --type merge -p {patch}")).ok();
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write_credentials(&self, port: u16) {
        use std::hash::BuildHasher;
        let token = format!("{:016x}", std::hash::RandomState::new().hash_one(port));
        fs::write(self.file("tokens.csv"), format!("{token},admin,admin,system:masters\n"))
            .unwrap();
        let server = format!("https://127.0.0.1:{port}");
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        });
        fs::write(self.file("kubeconfig"), kubeconfig.to_string()).unwrap();
    }

    fn spawn(&mut self, name: &str, arguments: &str) {
        let log = File::options().create(true).append(true).open(self.file("log")).unwrap();
        let mut command = self.command(program(name));
        command.args(arguments.split_whitespace()).stdout(Stdio::null()).stderr(log);
        self.processes.push(command.spawn().unwrap());
    }

    fn assert_running(&mut self) {
        if self.processes.iter_mut().any(|process| process.try_wait().unwrap().is_some()) {
            panic!("a server stopped:\n{}", fs::read_to_string(self.file("log")).unwrap());
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for process in self.processes.iter_mut().rev() {
            // Either fails only if the process is gone already.
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

/// Distinct loopback ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let held = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    held.map(|listener| listener.local_addr().unwrap().port())
}

/// Waits until `holds`, for as long as a loaded machine could need.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(240);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(300));
    }
}
