//! A source that is a Helm chart (reposerver/repository/repository.go, `helmTemplate`).

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::Value as Json;

use super::follow::checkout;
use crate::diagnostic::{Diagnostic, Result, Source, suggest};
use crate::engine::follow::{ChartRun, Checkout, Part, PostRender, Site, capabilities};
use crate::helm::{
    self, ChartSource, Dependencies, Parameter, RemoteChart, Request, Values, Written, values,
};
use crate::k8s::Object;
use crate::k8s::json::{items, text};
use crate::model::Deployer;
use crate::tree::RepoPath;
use crate::yaml::Node;

/// Matches a variable as Go's `os.Expand` reads it.
static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$(?:\{([^}]*)\}|([*#$@!?0-9-])|([A-Za-z_][A-Za-z0-9_]*))").ok());

/// An Application that is being followed.
pub struct Application<'a> {
    pub object: &'a Object,
    pub sources: &'a [Json],
    pub site: &'a dyn Site,
}

/// Where a source's chart is.
pub enum Place {
    Published(RemoteChart),
    Folder(Checkout, RepoPath),
}

/// One source of an Application, with its chart found.
struct HelmSource<'a> {
    application: &'a Application<'a>,
    source: &'a Json,
    place: &'a Place,
}

/// Returns the source's chart, if that is in a Helm repository or a registry.
pub fn published(source: &Json, site: &dyn Site) -> Option<RemoteChart> {
    let [url, name, version] = ["repoURL", "chart", "targetRevision"].map(|key| text(&source[key]));
    let version = if version == "HEAD" { "" } else { version };
    if url.starts_with("oci://") && site.alias(url).is_none() {
        // The URL is the chart's whole address, and Argo CD does not read `chart` beside it.
        let digest = version.starts_with("sha256:").then(|| version.to_owned());
        return Some(RemoteChart {
            digest,
            is_tag: version == "latest",
            ..RemoteChart::at(url, version)
        });
    }
    let scheme = if url.contains("://") { "" } else { "oci://" };
    (!name.is_empty()).then(|| RemoteChart::new(&format!("{scheme}{url}"), name, version))
}

impl Application<'_> {
    /// Works out what Argo CD asks of helm for one source.
    pub fn run(&self, source: &Json, place: Place, deployer: &Deployer) -> Result<Part> {
        let (helm, this) =
            (&source["helm"], HelmSource { application: self, source, place: &place });
        let chart = match &place {
            Place::Published(chart) => ChartSource::Remote(chart.clone()),
            Place::Folder(checkout, path) => checkout.chart(path.clone(), Dependencies::Built),
        };
        let [name, namespace] = ["releaseName", "namespace"]
            .map(|key| helm[key].as_str().filter(|name| !name.is_empty()));
        let namespace = namespace.or(deployer.destination.namespace.as_deref());
        let crds = self.site.crds(deployer.destination.clusters.first().map(String::as_str));
        let mut request = Request {
            values: this.values_files()?,
            parameters: this.parameters()?,
            capabilities: capabilities(self.site.environment(), &crds),
            includes_crds: helm["skipCrds"] != true,
            // Argo CD has no phase for a test, and so never creates one.
            skips_tests: true,
            skips_schema: helm["skipSchemaValidation"] == true,
            location: self.object.origin.clone(),
            ..Request::new(chart, name.unwrap_or(self.object.name()), namespace.unwrap_or_default())
        };
        request.capabilities.set_own(&Node::from(helm));
        let mut values_files = Vec::new();
        for values in &request.values {
            if let Values::Text(source, _) = values {
                values_files.push(Arc::clone(source));
            }
        }
        match (&helm["valuesObject"], text(&helm["values"])) {
            (Json::Null, "") => {}
            (Json::Null, inline) => {
                request
                    .values
                    .push(Values::Text(Source::new("helm.values", inline), Written::Object));
            }
            (inline, _) => request.values.push(Values::inline(&Node::from(inline))?),
        }
        Ok(ChartRun { request, values_files, post_render: PostRender::default() }.into())
    }
}

impl HelmSource<'_> {
    /// Reads `valueFiles`. A file counts once: where it is named, or else where a pattern first has it.
    fn values_files(&self) -> Result<Vec<Values>> {
        let helm = &self.source["helm"];
        let is_optional = helm["ignoreMissingValueFiles"] == true;
        let written: Vec<_> = items(&helm["valueFiles"]).map(text).collect();
        let found = Diagnostic::collect(written.iter().map(|path| self.find(path)))?;
        let names = found.iter().flatten().map(|(checkout, path)| checkout.tree().name_of(path));
        let (named, mut seen, mut values) = (Vec::from_iter(names), Vec::new(), Vec::new());
        for (written, found) in written.into_iter().zip(found) {
            let Some((checkout, pattern)) = found else {
                values.push(Values::InChart { path: self.expand(written), is_optional });
                continue;
            };
            let sources = matching(&checkout, &pattern)?;
            if sources.is_empty() && !is_optional {
                return Err(missing(&pattern));
            }
            for source in sources {
                let is_named_elsewhere =
                    is_pattern(pattern.as_str()) && named.contains(&source.name);
                if !is_named_elsewhere && !seen.contains(&source.name) {
                    seen.push(source.name.clone());
                    values.push(Values::file(source));
                }
            }
        }
        Ok(values)
    }

    /// Reads `parameters` and `fileParameters`. Of two with one name, the last counts.
    fn parameters(&self) -> Result<Vec<Parameter>> {
        let (helm, mut parameters) = (&self.source["helm"], Vec::<Parameter>::new());
        let mut listed: Vec<_> = items(&helm["parameters"]).collect();
        listed.sort_by_key(|parameter| parameter["forceString"] == true);
        for parameter in listed {
            let value = escaped(&self.expand(text(&parameter["value"])));
            let (name, is_string) = (text(&parameter["name"]), parameter["forceString"] == true);
            parameters.retain(|earlier| earlier.path != name);
            parameters.push(Parameter::spelled(name, &value, is_string));
        }
        for parameter in items(&helm["fileParameters"]) {
            let Some((checkout, path)) = self.find(text(&parameter["path"]))? else {
                return Err(helm::unknown("a file parameter from inside a chart is not read")
                    .fix("keep the file in git, and name it with `$values/`"));
            };
            let source = checkout.tree().source(&path)?.ok_or_else(|| missing(&path))?;
            parameters.push(Parameter::text(text(&parameter["name"]), &source.text));
        }
        Ok(parameters)
    }

    /// Finds a file that the source names. Returns `None` if that is inside a published chart.
    fn find(&self, written: &str) -> Result<Option<(Checkout, RepoPath)>> {
        let Application { sources, site, .. } = self.application;
        let (first, rest) = written.split_once('/').unwrap_or((written, ""));
        let lender =
            sources.iter().find(|other| first.strip_prefix('$') == Some(text(&other["ref"])));
        let (checkout, folder, path) = match (lender, self.place) {
            (Some(lender), _) => {
                let files =
                    checkout(text(&lender["repoURL"]), text(&lender["targetRevision"]), *site)?;
                (files.clone(), files.top, self.expand(rest))
            }
            _ if first.starts_with('$')
                && self.expand(first).is_empty()
                && self.source["helm"]["ignoreMissingValueFiles"] != true =>
            {
                let refs = sources.iter().filter_map(|other| other["ref"].as_str());
                let name = first.trim_start_matches('$');
                return Err(Diagnostic::error(format!("no source has the `ref` `{name}`"))
                    .fix(suggest(name, refs)));
            }
            _ if written.contains("://") => {
                return Err(helm::unknown("a values file on a web server is not read")
                    .fix("keep the values in git"));
            }
            (None, Place::Folder(files, folder)) => {
                (files.clone(), folder.clone(), self.expand(written))
            }
            (None, Place::Published(_)) => return Ok(None),
        };
        let from_root = path.strip_prefix('/').map(|rest| checkout.top.join(rest));
        let found = from_root.unwrap_or_else(|| folder.join(&path)).ok_or_else(|| {
            Diagnostic::error(format!("the values file `{path}` is outside its repository"))
                .fix("name it with `$values/` and a source that has that `ref`")
        })?;
        Ok(Some((checkout, found)))
    }

    /// Replaces the variables of Argo CD's build environment. Any other is empty.
    fn expand(&self, written: &str) -> String {
        let Some(variable) = VARIABLE.as_ref().filter(|_| written.contains('$')) else {
            return written.to_owned();
        };
        let expanded = variable.replace_all(written, |found: &Captures| {
            self.variable(found.iter().skip(1).flatten().next().map_or("", |name| name.as_str()))
        });
        expanded.into_owned()
    }

    fn variable(&self, name: &str) -> String {
        let Application { object, site, .. } = self.application;
        let (spec, target) = (&object.node["spec"], text(&self.source["targetRevision"]));
        let commit = match self.place {
            Place::Folder(checkout, _) if name.contains("_REVISION") => site.commit(checkout),
            _ => None,
        };
        let revision = commit.as_deref().unwrap_or(target);
        let value = match name.strip_prefix("ARGOCD_APP_").unwrap_or_default() {
            _ if name == "$" => "$",
            "NAME" => object.name(),
            "NAMESPACE" => spec["destination"]["namespace"].text().unwrap_or_default(),
            "PROJECT_NAME" => spec["project"].text().unwrap_or_default(),
            "REVISION" => revision,
            "REVISION_SHORT" => revision.get(..7).unwrap_or(revision),
            "REVISION_SHORT_8" => revision.get(..8).unwrap_or(revision),
            "SOURCE_REPO_URL" => text(&self.source["repoURL"]),
            "SOURCE_PATH" => text(&self.source["path"]),
            "SOURCE_TARGET_REVISION" => target,
            _ => "",
        };
        value.to_owned()
    }
}

fn is_pattern(path: &str) -> bool {
    path.contains(['*', '?', '['])
}

/// Reads the file at a path, or those that match it, in the order of their paths.
fn matching(checkout: &Checkout, pattern: &RepoPath) -> Result<Vec<Arc<Source>>> {
    let mut files = vec![pattern.clone()];
    if is_pattern(pattern.as_str()) {
        let top = pattern.ancestors().find(|above| !is_pattern(above.as_str()));
        files = values::matching(
            pattern,
            checkout.tree().files_below(&top.unwrap_or_default()).into_iter(),
        );
    }
    files.iter().filter_map(|file| checkout.tree().source(file).transpose()).collect()
}

fn missing(path: &RepoPath) -> Diagnostic {
    Diagnostic::error(format!("the values file `{path}` does not exist"))
        .fix("correct the path, or set `ignoreMissingValueFiles`")
}

/// Escapes a value's commas, unless it is a list (util/helm/cmd.go, `cleanSetParameters`).
fn escaped(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        return value.to_owned();
    }
    value.replace("\\,", ",").replace(',', "\\,")
}
