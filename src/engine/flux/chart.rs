//! The chart that a HelmRelease names. Paths in comments are in fluxcd/source-controller.

use std::sync::Arc;

use super::follow::clamped;
use super::release::unknown_variable;
use super::sources;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::engine::follow::{Checkout, Followed, Site};
use crate::helm::{self, ChartSource, Dependencies, RemoteChart, Values, VersionSuffix};
use crate::k8s::Object;
use crate::model::Origin;
use crate::tree::RepoPath;
use crate::yaml::Node;

/// How much of a commit's hash goes into a chart's version.
const SHORT_COMMIT: usize = 12;
/// The HelmChart's generation goes into the version of a chart with `valuesFiles`. It starts here.
const FIRST_GENERATION: &str = "1";

/// A chart as source-controller packs it.
pub struct Chart {
    pub source: ChartSource,
    pub defaults: Vec<Values>,
    /// The files among `defaults` that are not part of a published chart.
    pub values_files: Vec<Arc<Source>>,
    pub version_suffix: VersionSuffix,
}

/// Finds the release's chart, and notes in `followed` what it reads.
pub fn of(release: &Object, site: &dyn Site, followed: &mut Followed) -> Result<Chart> {
    let (spec, namespace) = (&release.node["spec"], release.namespace());
    let reference = &spec["chartRef"];
    match reference["kind"].text() {
        None => from_template(&spec["chart"]["spec"], namespace, site, followed),
        Some("HelmChart") => {
            let chart = find(reference, namespace, site)?;
            from_template(&chart.node["spec"], chart.namespace(), site, followed)
        }
        Some("OCIRepository") => {
            let chart = Chart::new(in_registry(&find(reference, namespace, site)?.node["spec"])?);
            Ok(Chart { version_suffix: VersionSuffix::Digest, ..chart })
        }
        Some(_) => {
            let (checkout, _) = sources::open(reference, namespace, site)?;
            Ok(Chart::new(checkout.chart(checkout.top.clone(), Dependencies::AsTheyAre)))
        }
    }
}

/// Returns the fields of other objects that decide which chart it is.
pub fn inputs(release: &Object, site: &dyn Site) -> Vec<Node> {
    let spec = &release.node["spec"];
    let references = [&spec["chartRef"], &spec["chart"]["spec"]["sourceRef"]].into_iter();
    let found = references.filter_map(|each| sources::find(each, release.namespace(), site));
    let keys = ["url", "ref", "chart", "version", "sourceRef", "valuesFiles"];
    found.flat_map(|source| keys.map(|key| source.node["spec"][key].clone())).collect()
}

impl Chart {
    fn new(source: ChartSource) -> Self {
        let (defaults, values_files, version_suffix) = Default::default();
        Self { source, defaults, values_files, version_suffix }
    }
}

fn find(reference: &Node, namespace: &str, site: &dyn Site) -> Result<Object> {
    sources::find(reference, namespace, site).ok_or_else(|| {
        helm::unknown(format!("{} is not in git", sources::id(reference, namespace)))
            .fix("keep the chart's source in git")
    })
}

fn remote(chart: RemoteChart) -> Result<ChartSource> {
    if [&chart.repository, &chart.name, &chart.version].iter().any(|text| text.contains("${")) {
        return Err(unknown_variable());
    }
    Ok(ChartSource::Remote(chart))
}

/// Reads an OCIRepository, whose `ref` fields win in this order: digest, semver, tag.
fn in_registry(spec: &Node) -> Result<ChartSource> {
    let [digest, range, filter, tag] = ["digest", "semver", "semverFilter", "tag"]
        .map(|key| spec["ref"][key].text().filter(|text| !text.is_empty()));
    let url = spec["url"].text().unwrap_or_default();
    remote(RemoteChart {
        is_tag: range.is_none(),
        filter: range.and(filter).map(str::to_owned),
        digest: digest.map(str::to_owned),
        ..RemoteChart::at(url, range.or(tag).unwrap_or("latest"))
    })
}

/// Reads the `spec` of a HelmChart (internal/controller/helmchart_controller.go).
fn from_template(
    spec: &Node,
    namespace: &str,
    site: &dyn Site,
    followed: &mut Followed,
) -> Result<Chart> {
    let (reference, name) = (&spec["sourceRef"], spec["chart"].text().unwrap_or_default());
    if reference["kind"].is_null() || name.is_empty() {
        return Err(helm::unknown("a HelmRelease names no chart")
            .fix("give it a `chartRef`, or a `chart` with a name and a `sourceRef`"));
    }
    let files: Vec<_> =
        spec["valuesFile"].text().into_iter().chain(spec["valuesFiles"].texts()).collect();
    let is_optional = spec["ignoreMissingValuesFiles"].is_true();
    let mut suffixes = Vec::from_iter((!files.is_empty()).then(|| FIRST_GENERATION.to_owned()));
    let mut chart;
    if reference["kind"].text() == Some("HelmRepository") {
        let repository = find(reference, namespace, site)?;
        let url = repository.node["spec"]["url"].text().unwrap_or_default();
        let version = spec["version"].text().unwrap_or_default();
        chart = Chart::new(remote(RemoteChart::new(url, name, version))?);
        for path in files {
            chart.defaults.push(Values::InChart { path: path.to_owned(), is_optional });
        }
    } else {
        let (checkout, _) = sources::open(reference, namespace, site)?;
        let path = locate(&checkout, name, followed)?;
        chart = Chart::new(checkout.chart(path, Dependencies::Locked));
        for file in files {
            let path = locate(&checkout, file, followed)?;
            match checkout.tree().source(&path)? {
                Some(source) => chart.values_files.push(source),
                None if is_optional => {}
                None => return Err(missing_values(&path)),
            }
        }
        chart.defaults = chart.values_files.iter().cloned().map(Values::file).collect();
        if spec["reconcileStrategy"].text() == Some("Revision") {
            let commit = site.commit(&checkout).unwrap_or_default();
            suffixes.splice(..0, commit.get(..SHORT_COMMIT).map(str::to_owned));
        } else if let Some(release) = &mut followed.release {
            release.waits_for_version = true;
        }
    }
    if !suffixes.is_empty() {
        chart.version_suffix = VersionSuffix::Text(suffixes.join("."));
    }
    Ok(chart)
}

/// Finds a path from the source's root, and notes that it is read if it is in the working tree.
fn locate(checkout: &Checkout, path: &str, followed: &mut Followed) -> Result<RepoPath> {
    let path = checkout.locate(&RepoPath::root().child(&clamped(path)))?;
    followed.unread.extend((checkout.origin == Origin::default()).then(|| path.clone()));
    Ok(path)
}

fn missing_values(path: &RepoPath) -> Diagnostic {
    Diagnostic::error(format!("the values file `{path}` does not exist"))
        .fix("write each of `valuesFiles` from the root of the chart's source")
}
