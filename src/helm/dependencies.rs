//! Gives a chart's folder the dependencies that it lacks, as `helm dependency build` would.

use std::sync::Arc;

use super::chart::{self, Chart, MAX_NESTING};
use super::{Charts, Dependencies, RemoteChart, range, store, unknown};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::tree::{RepoPath, Tree};
use crate::yaml::Node;

/// Reads the chart at `path`, with the dependencies that its `charts/` lacks.
pub fn load(charts: &Charts, tree: &dyn Tree, path: &RepoPath, how: Dependencies) -> Result<Chart> {
    Loader { charts, tree, how }.complete(path, &[])
}

struct Loader<'a> {
    charts: &'a Charts,
    tree: &'a dyn Tree,
    how: Dependencies,
}

impl Loader<'_> {
    /// `above` holds the charts that have led to this one.
    fn complete(&self, path: &RepoPath, above: &[&RepoPath]) -> Result<Chart> {
        if above.contains(&path) || above.len() > MAX_NESTING {
            return Err(Diagnostic::error(format!("the chart `{path}` depends on itself"))
                .fix("correct the `file://` path in its Chart.yaml"));
        }
        let mut chart = Chart::read(self.tree, path)?;
        if self.how == Dependencies::AsTheyAre {
            return Ok(chart);
        }
        let (present, declared, locked) = (present(&chart)?, declared(&chart)?, locked(&chart)?);
        let listing = self.tree.source(&path.child("Chart.yaml"))?;
        let listing = listing.filter(|_| chart.metadata.get("dependencies").is_some());
        for dependency in declared.items() {
            // Helm itself reports one that has no repository and is not there.
            if text(dependency, "repository").is_empty()
                || present.iter().any(|name| name == text(dependency, "name"))
            {
                continue;
            }
            let at = listing.as_ref().map(|file| file.locate(dependency.span.bytes()));
            let found = self.find(dependency, &locked, &[above, &[path]].concat());
            let found = found.map_err(|error| error.at(at))?;
            chart.is_last_seen |= found.is_last_seen;
            if text(dependency, "repository").starts_with("file://") {
                chart.inputs.extend_from_slice(&found.inputs);
            }
            let file =
                format!("{}-{}.tgz", found.name(), found.version()).replace(['/', '\\'], "-");
            chart.packed.insert(RepoPath::root().child("charts").child(&file), found);
        }
        Ok(chart)
    }

    /// Finds a dependency of the last chart in `line`.
    fn find(&self, dependency: &Node, locked: &[Node], line: &[&RepoPath]) -> Result<Arc<Chart>> {
        let (name, repository) = (text(dependency, "name"), text(dependency, "repository"));
        let version = self.version(dependency, locked)?;
        let Some(relative) = repository.strip_prefix("file://") else {
            if !repository.contains("://") {
                return Err(unknown(format!(
                    "only the engine knows the repository `{repository}`"
                ))
                .fix("write its URL in Chart.yaml"));
            }
            return store::find(self.charts, &RemoteChart::new(repository, name, version));
        };
        let folder = line.last().and_then(|path| path.join(relative)).ok_or_else(|| {
            Diagnostic::error(format!("the dependency `{name}` is outside the repository"))
                .fix("correct its `file://` path")
        })?;
        let found = self.complete(&folder, line)?.without_ignored();
        if range::highest(version, [found.version()].into_iter()).is_none() {
            let message =
                format!("the dependency `{name}` is {}, and not {version}", found.version());
            return Err(Diagnostic::error(message).fix("correct its `version`, and any Chart.lock"));
        }
        Ok(Arc::new(found))
    }

    /// Returns the locked version, or with no lock file, the range.
    fn version<'a>(&self, dependency: &'a Node, locked: &'a [Node]) -> Result<&'a str> {
        let (name, wanted) = (text(dependency, "name"), text(dependency, "version"));
        let same = locked.iter().filter(|entry| text(entry, "name") == name);
        let mut versions = same.map(|entry| text(entry, "version"));
        match range::highest(wanted, versions.clone()) {
            Some(version) => Ok(version),
            None if locked.is_empty() || self.how == Dependencies::Locked => {
                Ok(versions.next().unwrap_or(wanted))
            }
            None => {
                Err(Diagnostic::error(format!("Chart.lock has no version {wanted} of `{name}`"))
                    .fix("run `helm dependency update`, and commit the lock file"))
            }
        }
    }
}

fn text<'a>(entry: &'a Node, key: &str) -> &'a str {
    entry[key].text().unwrap_or_default()
}

/// Returns the chart's list of dependencies. The first format of charts had a file for it.
pub(super) fn declared(chart: &Chart) -> Result<Node> {
    match chart.metadata.get("dependencies") {
        Some(list) => Ok(list.clone()),
        None => Ok(chart.document("requirements.yaml")?["dependencies"].clone()),
    }
}

fn locked(chart: &Chart) -> Result<Vec<Node>> {
    let [new, old] = ["Chart.lock", "requirements.lock"].map(|name| chart.document(name));
    Ok([new?["dependencies"].items(), old?["dependencies"].items()].concat())
}

/// Names the charts in its `charts/`.
pub(super) fn present(chart: &Chart) -> Result<Vec<String>> {
    let mut names: Vec<_> = chart.packed.values().map(|inner| inner.name().to_owned()).collect();
    for (path, bytes) in chart.own_files() {
        if path.name() == "Chart.yaml" && path.parent().parent().as_str() == "charts" {
            let metadata = chart::document(&Source::from_bytes(path.as_str(), bytes.clone())?)?;
            names.extend(metadata["name"].text().map(str::to_owned));
        }
    }
    Ok(names)
}
