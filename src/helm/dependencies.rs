//! Gives a chart's folder the dependencies that it lacks, as `helm dependency build` would.

use std::sync::Arc;

use super::chart::{self, Chart, MAX_NESTING};
use super::{Charts, RemoteChart, store, unknown};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::tree::{RepoPath, Tree};
use crate::yaml::Node;

/// Reads the chart at `path`, and if it is to be `completed`, adds what its `charts/` lacks.
pub fn load(charts: &Charts, tree: &dyn Tree, path: &RepoPath, completed: bool) -> Result<Chart> {
    if !completed {
        return Chart::read(tree, path);
    }
    complete(charts, tree, path, &[])
}

/// `above` holds the charts that have led to this one.
fn complete(
    charts: &Charts,
    tree: &dyn Tree,
    path: &RepoPath,
    above: &[&RepoPath],
) -> Result<Chart> {
    if above.contains(&path) || above.len() > MAX_NESTING {
        return Err(Diagnostic::error(format!("the chart `{path}` depends on itself"))
            .fix("correct the `file://` path in its Chart.yaml"));
    }
    let mut chart = Chart::read(tree, path)?;
    let present = present(&chart)?;
    let (declared, locked) = (declared(&chart)?, locked(&chart)?);
    for dependency in declared.items() {
        let name = dependency["name"].text().unwrap_or_default();
        let repository = dependency["repository"].text().unwrap_or_default();
        // Helm itself reports one that has no repository and is not there.
        if repository.is_empty() || present.iter().any(|other| other == name) {
            continue;
        }
        let found = if let Some(relative) = repository.strip_prefix("file://") {
            let folder = path.join(relative).ok_or_else(|| {
                Diagnostic::error(format!("the dependency `{name}` is outside the repository"))
                    .fix("correct the `file://` path in Chart.yaml")
            })?;
            let inner = complete(charts, tree, &folder, &[above, &[path]].concat())?;
            chart.inputs.extend_from_slice(&inner.inputs);
            Arc::new(inner)
        } else if repository.contains("://") {
            let version = version(dependency, &locked);
            store::find(charts, &RemoteChart::new(repository, name, version))?
        } else {
            return Err(unknown(format!("only the engine knows the repository `{repository}`"))
                .fix("write its URL in Chart.yaml"));
        };
        chart.is_last_seen |= found.is_last_seen;
        let file = format!("{}-{}.tgz", found.name(), found.version()).replace(['/', '\\'], "-");
        chart.packed.insert(RepoPath::root().child("charts").child(&file), found);
    }
    Ok(chart)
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

/// Returns the locked version, if one is in the dependency's range, and else the range.
fn version<'a>(dependency: &'a Node, locked: &'a [Node]) -> &'a str {
    let range = dependency["version"].text().unwrap_or_default();
    let same = locked.iter().filter(|entry| entry["name"] == dependency["name"]);
    super::range::highest(range, same.filter_map(|entry| entry["version"].text())).unwrap_or(range)
}

/// Names the charts in its `charts/`.
fn present(chart: &Chart) -> Result<Vec<String>> {
    let mut names: Vec<_> = chart.packed.values().map(|inner| inner.name().to_owned()).collect();
    for (path, bytes) in chart.own_files() {
        if path.name() == "Chart.yaml" && path.parent().parent().as_str() == "charts" {
            let metadata = chart::document(&Source::from_bytes(path.as_str(), bytes.clone())?)?;
            names.extend(metadata["name"].text().map(str::to_owned));
        }
    }
    Ok(names)
}
