//! Turns a chart and its values into objects, with the `helm` program. Knows nothing of engines.
//!
//! `store` finds a chart, and `chart` holds its files. `job` works out all that a run depends on,
//! `runs` looks for its result in the cache, and `program` runs helm. `volatile` finds the fields that
//! differ each time. `fault` and `unused` lead from what is wrong to the user's own line.
//!
//! An error of the severity `Note` means that the objects cannot be known here. Any other means that
//! the engine would fail too.

mod capabilities;
mod chart;
mod dependencies;
mod fault;
mod job;
mod locate;
mod mask;
mod output;
mod program;
pub mod range;
mod request;
mod runs;
mod scan;
mod store;
mod unused;
pub mod values;
pub mod volatile;

pub use capabilities::Capabilities;
pub use chart::Chart;
pub use output::Output;
pub use request::{
    ChartSource, Dependencies, Lacking, Parameter, RemoteChart, Request, SetFlag, Values,
    VersionSuffix, Written,
};

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result, Severity, Source};
use crate::k8s::{ChartOrigin, Object};
use crate::memo::OnceMemo;
use crate::tree::{RepoPath, Tree};
use fault::Failure;
use job::{Job, Schemas};
use locate::Places;

/// What holds for every chart of one run of stackbridge.
#[derive(Default)]
pub struct Settings {
    pub offline: bool,
    pub mirrors: BTreeMap<String, String>,
    /// How long one run of helm may take. `None` is no limit.
    pub time_limit: Option<Duration>,
    pub progress: Option<Box<dyn Progress>>,
}

/// Is told of each download and each run of helm, from any thread.
pub trait Progress: Send + Sync {
    fn begin(&self, what: &str);
    fn end(&self);
}

/// The helm program and the caches, which every version of the repository shares.
#[derive(Default)]
pub struct Helm {
    settings: Settings,
    downloads: store::Downloads,
    runs: runs::Runs,
}

/// The charts as one version of the repository can have them.
#[derive(Default)]
pub struct Charts {
    helm: Arc<Helm>,
    /// The folders of `<name>-<version>.tgz` files, which are tried first.
    folders: Vec<(Arc<dyn Tree>, RepoPath)>,
    /// The configured chart folder, if it does not exist. A job may fill it later, so that alone is
    /// no error.
    absent_folder: Option<String>,
    opened: OnceMemo<ChartSource, Result<Arc<Chart>>>,
}

/// What a chart makes of its values.
pub struct Rendering {
    pub output: Arc<Output>,
    pub origin: Arc<ChartOrigin>,
}

/// Lists the user's files in which values may be written. It is called only if one is at fault.
pub type UserFiles<'a> = &'a dyn Fn() -> Vec<Arc<Source>>;

impl Helm {
    /// Creates one that has not yet looked for the program, nor fetched anything.
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Does slow work, and shows that it is under way.
    fn showing<T>(&self, what: &str, work: impl FnOnce() -> T) -> T {
        let progress = self.settings.progress.as_deref();
        progress.inspect(|progress| progress.begin(what));
        let result = work();
        progress.inspect(|progress| progress.end());
        result
    }
}

impl Charts {
    /// Creates a view that looks in `folders` before it fetches.
    pub fn new(
        helm: Arc<Helm>,
        folders: Vec<(Arc<dyn Tree>, RepoPath)>,
        absent_folder: Option<String>,
    ) -> Self {
        Self { helm, folders, absent_folder, opened: OnceMemo::default() }
    }

    /// Returns a chart with its dependencies. Without helm, nothing is fetched.
    pub fn open(&self, source: &ChartSource) -> Result<Arc<Chart>> {
        self.helm.runs.file()?;
        self.opened.once(source.clone(), || match source {
            ChartSource::Remote(remote) => store::find(self, remote),
            ChartSource::Folder { tree, path, dependencies } => {
                dependencies::load(self, &**tree, path, *dependencies).map(Arc::new)
            }
        })
    }

    /// Renders a chart, or takes the result from the cache.
    pub fn render(&self, request: &Request, files: UserFiles) -> Result<Rendering> {
        let chart = self.open(&request.chart)?;
        let mut job = Job::new(&chart, request, &self.helm)?;
        let places = Places::new(&job, files)?;
        let output = loop {
            let stderr = match self.helm.runs.output(&job, &self.helm) {
                Ok(output) => break output,
                Err(Failure::Unknown(cause)) => return Err(cause),
                Err(Failure::Refused(stderr)) => stderr,
            };
            job.schemas = fault::retry_or_explain(&stderr, &job, &places)?;
            if job.schemas == Schemas::Local {
                self.helm.runs.give_up_on_remote_schemas();
            }
        };
        let mut remarks = request.remarks.clone();
        remarks.extend(unused::warnings(&chart, &places));
        let mut given_words = BTreeSet::new();
        places.given.walk(&mut |node| given_words.extend(node.text().map(str::to_owned)));
        let origin = ChartOrigin {
            is_guess: request.lacking.is_some()
                || request.may_hold_variables && given_words.iter().any(|word| word.contains("${")),
            given_words,
            name: chart.name().to_owned(),
            version: chart.version().to_owned(),
            digest: chart.digest(),
            is_last_seen: chart.is_last_seen,
            secrets: places.secrets,
            is_validated: job.schemas != Schemas::Local,
            is_in_crds_folder: false,
            remarks,
        };
        Ok(Rendering { output, origin: Arc::new(origin) })
    }
}

impl Rendering {
    /// Returns the objects. What differs each time has a placeholder in its place.
    pub fn objects(&self, request: &Request) -> Vec<Object> {
        let crd = Arc::new(ChartOrigin { is_in_crds_folder: true, ..(*self.origin).clone() });
        let mut objects = Vec::new();
        for document in &self.output.documents {
            let chart = if document.is_in_crds_folder { &crd } else { &self.origin };
            objects.push(Object {
                node: document.node.clone(),
                origin: request.location.clone(),
                chart: Some(Arc::clone(chart)),
            });
        }
        objects
    }
}

/// Says why a chart's objects cannot be known here.
pub fn unknown(message: impl AsRef<str>) -> Diagnostic {
    Diagnostic::new(Severity::Note, message)
}

/// Whether the error is one of [`unknown`].
pub fn is_unknown(error: &Diagnostic) -> bool {
    error.severity == Severity::Note
}
