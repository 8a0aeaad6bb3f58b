//! From the user's kubeconfig to a connection.

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use tokio::runtime::Builder;

use super::{Cluster, Failure};
use crate::diagnostic::{Diagnostic, Result, suggest, without_credentials};
use crate::http::CONNECT_TIMEOUT;

impl Cluster {
    /// Reads `KUBECONFIG` or `~/.kube/config`, and makes sure that the server answers.
    pub fn connect(context: Option<&str>) -> Result<Self> {
        let kubeconfig = Kubeconfig::read().map_err(unusable)?;
        let context = chosen_context(&kubeconfig, context)?;
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(Failure::local)?;
        let options = KubeConfigOptions { context: Some(context.clone()), ..Default::default() };
        let mut config = runtime
            .block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &options))
            .map_err(unusable)?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let server = without_credentials(config.cluster_url.to_string().trim_end_matches('/'));
        let client = runtime.block_on(async { kube::Client::try_from(config) });
        let client = client.map_err(|error| unreachable(&context, &server, error.into()))?;
        let cluster = Self { context, server, client, runtime, served: Default::default() };
        cluster
            .read("/api")
            .map_err(|error| unreachable(&cluster.context, &cluster.server, error))?;
        Ok(cluster)
    }
}

fn unreachable(context: &str, server: &str, failure: Failure) -> Diagnostic {
    Diagnostic::error(format!("cannot use context `{context}` at {server}: {failure}"))
        .fix("check the cluster with `kubectl version`, or choose another with --context")
}

fn chosen_context(kubeconfig: &Kubeconfig, asked: Option<&str>) -> Result<String> {
    let known = kubeconfig.contexts.iter().map(|context| context.name.as_str());
    match asked.or(kubeconfig.current_context.as_deref()) {
        None | Some("") => Err(Diagnostic::error("the kubeconfig has no current context")
            .fix("choose one with --context")),
        Some(name) if known.clone().any(|other| other == name) => Ok(name.to_owned()),
        Some(name) => Err(Diagnostic::error(format!("the kubeconfig has no context `{name}`"))
            .fix(suggest(name, known))),
    }
}

fn unusable(error: KubeconfigError) -> Diagnostic {
    let cause = match error {
        // The parser quotes the lines around the fault, which may hold a token or a key.
        KubeconfigError::Parse(_) => "it is not a valid kubeconfig file".to_owned(),
        other => other.to_string(),
    };
    Diagnostic::error(format!("cannot load the kubeconfig: {cause}"))
        .fix("set KUBECONFIG to a file that `kubectl config view` accepts")
}
