//! All that one run of helm depends on, with nothing left to look up.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::chart::{self, Chart, is_template};
use super::{Helm, Request, Values, VersionSuffix, Written, scan, values, volatile};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::tree::{Files, RepoPath};
use crate::yaml::{self, Node};

/// How much of a digest Flux puts in a chart's version.
const SHORT_DIGEST: usize = 12;

/// A request with its chart at hand.
pub struct Job<'a> {
    pub chart: &'a Chart,
    pub request: &'a Request,
    pub values: Vec<(Arc<Source>, Written)>,
    pub api_versions: BTreeSet<String>,
    pub schemas: Schemas,
    /// The files that take the place of the chart's own.
    replaced: Files,
}

/// Which of a chart's schemas helm gets.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Schemas {
    All,
    /// Those that need no network.
    Local,
    None,
}

impl<'a> Job<'a> {
    pub fn new(chart: &'a Chart, request: &'a Request, helm: &Helm) -> Result<Self> {
        let values = sources(chart, &request.values)?;
        let is_cut_off = helm.settings.offline || helm.runs.has_given_up_on_remote_schemas();
        let schemas = match request.skips_schema {
            true => Schemas::None,
            false if is_cut_off && chart.scan().has_remote_schema => Schemas::Local,
            false => Schemas::All,
        };
        let api_versions = api_versions(chart, request, &values);
        Ok(Self {
            chart,
            request,
            values,
            api_versions,
            schemas,
            replaced: replaced(chart, request)?,
        })
    }

    /// Returns the chart's defaults if the user has written those too, in git.
    pub fn own_defaults(&self) -> Result<Node> {
        match self.replaced.get(&RepoPath::root().child("values.yaml")) {
            _ if self.chart.inputs.is_empty() => Ok(Node::NULL),
            Some(merged) => chart::document(&Source::from_bytes("valuesFiles", merged.clone())?),
            None => Ok(self.chart.document("values.yaml").unwrap_or(Node::NULL)),
        }
    }

    /// Returns a hash of all that decides the result, given helm's version.
    pub fn key(&self, helm_version: &str) -> String {
        let Request { name, namespace, parameters, is_installed, is_for_use, .. } = self.request;
        let values: Vec<_> = self.values.iter().map(|(source, _)| &source.text).collect();
        let key = serde_json::json!([
            [env!("CARGO_PKG_VERSION"), helm_version, &self.chart.digest(), name, namespace],
            [is_installed, is_for_use, &self.request.forbids_lookup],
            self.flags(),
            self.schemas,
            values,
            parameters,
        ]);
        let mut hash = Sha256::new_with_prefix(key.to_string());
        for (path, bytes) in &self.replaced {
            hash.update(format!("\0{path}\0"));
            hash.update(bytes);
        }
        hex::encode(hash.finalize())
    }

    /// Lists the flags of `helm template` that name no file and no value.
    pub fn flags(&self) -> Vec<String> {
        let request = self.request;
        let mut flags = vec![format!("--namespace={}", request.namespace)];
        let version = &request.capabilities.kube_version;
        flags.extend(version.iter().map(|version| format!("--kube-version={version}")));
        flags.extend(self.api_versions.iter().map(|api| format!("--api-versions={api}")));
        for (is_set, flag) in [
            (request.includes_crds, "--include-crds"),
            (request.skips_tests, "--skip-tests"),
            (request.skips_hooks, "--no-hooks"),
        ] {
            flags.extend(is_set.then(|| flag.to_owned()));
        }
        flags
    }

    /// Returns the chart's files as helm is to see them. Those of a `probe` run at another time.
    pub fn chart_files(&self, is_probe: bool) -> io::Result<Files> {
        let mut files = self.chart.staged(&|path, bytes| {
            let is_dropped = match self.schemas {
                Schemas::All => false,
                Schemas::Local => scan::is_remote_schema(path, bytes),
                Schemas::None => scan::is_schema(path),
            };
            let mut bytes = bytes.to_vec();
            if is_template(path) && self.request.is_installed {
                bytes = scan::without_old_apis(&bytes, &self.api_versions);
            }
            if is_template(path) && self.request.forbids_lookup {
                bytes = volatile::without_lookup(&bytes);
            }
            if is_template(path) && is_probe {
                bytes = volatile::shifted(&bytes);
            }
            (!is_dropped).then_some(bytes)
        })?;
        files.extend(self.replaced.clone());
        Ok(files)
    }

    /// Whether a template or a value calls a function whose result differs each time.
    pub fn may_vary(&self) -> bool {
        let is_skipped =
            |path: &RepoPath| self.request.skips_tests && path.parent().name() == "tests";
        let mut files = self.chart.all_files();
        files.retain(|(path, _)| !is_skipped(path) && !path.segments().any(|name| name == "crds"));
        let values = self.values.iter().map(|(source, _)| source.text.as_bytes());
        let parameters = self.request.parameters.iter().map(|each| each.value.as_bytes());
        files
            .into_iter()
            .map(|(_, bytes)| bytes)
            .chain(values)
            .chain(parameters)
            .any(volatile::is_called)
    }
}

/// Returns the APIs that the chart may ask for and the cluster has.
fn api_versions(
    chart: &Chart,
    request: &Request,
    values: &[(Arc<Source>, Written)],
) -> BTreeSet<String> {
    let texts = values.iter().map(|(source, _)| source.text.as_bytes());
    if !chart.scan().reads_apis && !texts.clone().any(scan::reads_apis) {
        return BTreeSet::new();
    }
    let mut named = chart.scan().apis.clone();
    named.extend(texts.flat_map(scan::apis_in));
    request.capabilities.among(&named)
}

fn sources(chart: &Chart, values: &[Values]) -> Result<Vec<(Arc<Source>, Written)>> {
    let mut sources = Vec::new();
    for values in values {
        match values {
            Values::Text(source, written) => sources.push((Arc::clone(source), *written)),
            Values::InChart { path, is_optional } => {
                let found = in_chart(chart, path)?;
                if found.is_empty() && !is_optional {
                    let message = format!("the chart `{}` has no file `{path}`", chart.name());
                    return Err(
                        Diagnostic::error(message).fix("correct the name of the values file")
                    );
                }
                sources.extend(found.into_iter().map(|source| (source, Written::Object)));
            }
        }
    }
    Ok(sources)
}

/// Reads the chart's files that match a pattern, in the order of their paths.
fn in_chart(chart: &Chart, pattern: &str) -> Result<Vec<Arc<Source>>> {
    let Some(pattern) = RepoPath::new(pattern) else { return Ok(Vec::new()) };
    let files = values::matching(&pattern, chart.own_files().keys().cloned());
    files.iter().filter_map(|file| chart.source(file.as_str()).transpose()).collect()
}

/// Makes the `values.yaml` and the `Chart.yaml` that the engine packs the chart with.
fn replaced(chart: &Chart, request: &Request) -> Result<Files> {
    let mut files = Files::new();
    let defaults = sources(chart, &request.defaults)?;
    if !defaults.is_empty() {
        let mut merged = Node::NULL;
        for (source, _) in &defaults {
            values::merge(&mut merged, &yaml::with_old_booleans(&chart::document(source)?));
        }
        files.insert(RepoPath::root().child("values.yaml"), yaml::to_string(&merged)?.into_bytes());
    }
    let suffix = match &request.version_suffix {
        VersionSuffix::None => None,
        VersionSuffix::Text(text) => Some(text.as_str()),
        VersionSuffix::Digest => (chart.manifest_digest.as_deref())
            .and_then(|digest| digest.split_once(':')?.1.get(..SHORT_DIGEST)),
    };
    if let Some((suffix, source)) = suffix.zip(chart.source("Chart.yaml")?) {
        let version = chart.version().trim_start_matches('v').split('+').next().unwrap_or_default();
        let written = chart.metadata["version"].span.bytes();
        let (before, after) = (source.text.get(..written.start), source.text.get(written.end..));
        if let Some((before, after)) = before.zip(after).filter(|_| !version.is_empty()) {
            let version = serde_json::Value::from(format!("{version}+{suffix}"));
            let text = format!("{before}{version}{after}");
            files.insert(RepoPath::root().child("Chart.yaml"), text.into_bytes());
        }
    }
    Ok(files)
}
