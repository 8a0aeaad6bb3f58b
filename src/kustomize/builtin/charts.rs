//! `helmCharts`, and the plugin behind it. Unlike kustomize, this never unpacks a chart into the repository.

use std::sync::Arc;

use super::error::{BuildError, ErrorKind, Result, invalid, unsupported};
use super::loader::Loader;
use super::objects::{self, ResMap};
use super::setting::Setting;
use crate::diagnostic::Source;
use crate::helm::{
    ChartSource, Dependencies, RemoteChart, Rendering, Request, Values, values, volatile,
};
use crate::kustomize::load::{Documents, Target};
use crate::yaml::{self, Duplicates, Node};

/// The name that `helm template` gives a release that has none.
const DEFAULT_RELEASE: &str = "release-name";

/// What an entry takes from around it.
#[derive(Clone, Copy)]
pub struct Defaults<'a> {
    /// The folder of the charts, if one is set.
    pub home: &'a str,
    pub namespace: &'a str,
}

/// Renders one entry, and adds its objects.
pub fn inflate(
    set: &mut ResMap,
    loader: &Loader,
    entry: Setting,
    defaults: Defaults,
) -> Result<()> {
    if entry.get("nameTemplate").is_set() {
        return Err(unsupported("`nameTemplate`"));
    }
    let (request, files) = request(loader, entry, defaults)?;
    let Rendering { output, origin } =
        loader.builtin.options.charts.render(&request, &|| files.clone())?;
    let mut documents = Documents::parse(Arc::clone(&output.source))?;
    volatile::mark(Arc::make_mut(&mut documents.nodes), &output.second);
    for mut resource in objects::read(&documents).map_err(in_output)? {
        (resource.origin, resource.chart) = (entry.location(), Some(Arc::clone(&origin)));
        resource.history.is_from_helm = true;
        set.extend([Arc::new(resource)]);
    }
    set.check_unique()
}

/// kustomize has a second, more lenient way to read what helm prints.
fn in_output(error: BuildError) -> BuildError {
    BuildError { kind: ErrorKind::Unsupported, diagnostic: error.diagnostic.relocate(|_| None) }
}

/// Returns what kustomize asks of helm, and the files in which the values are written.
fn request(
    loader: &Loader,
    entry: Setting,
    defaults: Defaults,
) -> Result<(Request, Vec<Arc<Source>>)> {
    let options = &loader.builtin.options;
    let (chart, folder) = chart(loader, entry, defaults.home)?;
    let is_the_users = folder.is_some() || entry.get("valuesFile").is_set();
    let base = match (entry.text("valuesFile"), folder) {
        ("", Some(folder)) => loader.source(&format!("{folder}/values.yaml"))?,
        ("", None) => (options.charts.open(&chart)?.source("values.yaml")?).ok_or_else(|| {
            invalid("the chart has no values.yaml, which kustomize needs", "give a `valuesFile`")
        })?,
        (path, _) => entry.get("valuesFile").blame(loader.source(path))?,
    };
    let name = Some(entry.text("releaseName")).filter(|name| !name.is_empty());
    let namespace = Some(entry.text("namespace")).filter(|name| !name.is_empty());
    let (name, namespace) =
        (name.unwrap_or(DEFAULT_RELEASE), namespace.unwrap_or(defaults.namespace));
    let mut request = Request {
        values: vec![merged(&base, entry)?],
        capabilities: options.capabilities.clone(),
        includes_crds: entry.flag("includeCRDs"),
        skips_tests: entry.flag("skipTests"),
        skips_hooks: entry.flag("skipHooks"),
        is_for_use: true,
        location: Some(entry.location()),
        ..Request::new(chart, name, namespace)
    };
    let mut files = vec![Arc::clone(entry.source)];
    files.extend(is_the_users.then_some(base));
    for file in entry.list("additionalValuesFiles") {
        let source = file.blame(loader.source(file.as_str()))?;
        request.values.push(Values::file(Arc::clone(&source)));
        files.push(source);
    }
    request.capabilities.set_own(entry.node);
    Ok((request, files))
}

/// Returns the chart, and its folder as the kustomization would spell it, if it has one.
fn chart(loader: &Loader, entry: Setting, home: &str) -> Result<(ChartSource, Option<String>)> {
    let [name, repository, version] = ["name", "repo", "version"].map(|key| entry.text(key));
    if name.is_empty() {
        return Err(invalid("this chart has no `name`", "add it"));
    }
    let home = if home.is_empty() { "charts" } else { home };
    let folder = match repository.is_empty() || version.is_empty() {
        true => format!("{home}/{name}"),
        false => format!("{home}/{name}-{version}/{name}"),
    };
    if let Target::Folder(path) = loader.place.find(&folder)?.target {
        let tree = Arc::clone(&loader.place.view.repository.tree);
        return Ok((
            ChartSource::Folder { tree, path, dependencies: Dependencies::AsTheyAre },
            Some(folder),
        ));
    }
    if repository.is_empty() {
        return Err(loader.missing(&folder).note("a chart with no `repo` must be there"));
    }
    let version = if version.is_empty() && entry.flag("devel") { ">0.0.0-0" } else { version };
    Ok((ChartSource::Remote(RemoteChart::new(repository, name, version)), None))
}

/// Returns the first file of values that helm gets: `base` with the entry's `valuesInline`.
fn merged(base: &Arc<Source>, entry: Setting) -> Result<Values> {
    let (inline, mode) =
        (yaml::with_old_booleans(&entry.node["valuesInline"]), entry.get("valuesMerge"));
    if !["", "override", "merge", "replace"].contains(&mode.as_str()) {
        let message = format!("unknown value `{}`", mode.as_str());
        return Err(mode.invalid(message, "use `override`, `merge` or `replace`"));
    }
    if inline.map_entries().is_empty() {
        return Ok(Values::file(Arc::clone(base)));
    }
    if mode.as_str() == "replace" {
        return Ok(Values::inline(&inline)?);
    }
    let file = yaml::parse_with(base, Duplicates::LastWins)?.into_iter().next();
    let file = file.filter(|file| !file.is_null()).unwrap_or_else(|| yaml::Map::default().into());
    let (mut all, over) = if mode.as_str() == "merge" { (inline, file) } else { (file, inline) };
    values::merge(&mut all, &over);
    drop_nulls(&mut all, &over);
    Ok(Values::inline(&all)?)
}

/// kustomize's merge takes a null of the winner's for "remove this key", and also drops a key that has
/// no value at all. So helm never sees those.
fn drop_nulls(values: &mut Node, winner: &Node) {
    if let Some(map) = values.as_map_mut() {
        map.0.retain(|entry| {
            let is_spelled_out = !entry.value.span.bytes().is_empty();
            !entry.value.is_null() || is_spelled_out && winner.get(&entry.key).is_none()
        });
        for entry in &mut map.0 {
            drop_nulls(&mut entry.value, &winner[entry.key.as_str()]);
        }
    }
}
