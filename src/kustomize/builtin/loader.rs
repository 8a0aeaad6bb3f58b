//! A kustomization that is being built: what it may read, and how the build came to it.

use std::sync::Arc;

use super::error::{BuildError, Result, invalid, unsupported};
use super::setting::{Setting, Strictness};
use super::{Builtin, edit};
use crate::diagnostic::Source;
use crate::kustomize::load::{Documents, File, Place, Target, View};
use crate::kustomize::remote::is_http;
use crate::kustomize::shape::KUSTOMIZATION;
use crate::tree::{RepoPath, Tree};
use crate::yaml::{self, Duplicates, Node};

const MAX_DEPTH: usize = 100;

/// Loads what one kustomization names, under kustomize's load restrictions.
#[derive(Clone)]
pub struct Loader<'a> {
    pub builtin: &'a Builtin,
    pub place: Place<'a>,
    listed_by: Option<&'a Loader<'a>>,
}

impl<'a> Loader<'a> {
    /// Creates the loader of the kustomization at which a build starts.
    pub fn root(builtin: &'a Builtin, place: Place<'a>) -> Self {
        Self { builtin, place, listed_by: None }
    }

    /// Creates the loader of a kustomization that this one lists. Fails on a cycle.
    pub fn enter(&'a self, place: Place<'a>) -> Result<Self> {
        let loader = Self { builtin: self.builtin, place, listed_by: Some(self) };
        let chain = std::iter::successors(Some(self), |loader| loader.listed_by);
        if let Some(length) = chain.clone().position(|other| other.is_same_as(&loader)) {
            let mut names: Vec<_> = chain.take(length + 1).map(Loader::name).collect();
            names.reverse();
            names.push(loader.name());
            let message = format!("kustomizations list each other: {}", names.join(" -> "));
            return Err(invalid(message, "remove one of these entries"));
        }
        if chain.count() >= MAX_DEPTH {
            let message = format!("kustomizations are nested more than {MAX_DEPTH} deep");
            return Err(invalid(message, "list the bases side by side"));
        }
        Ok(loader)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.path() == other.path()
            && self.place.view.repository.remote == other.place.view.repository.remote
    }

    /// Returns the kustomization's folder.
    pub fn path(&self) -> &RepoPath {
        &self.place.folder.path
    }

    /// Returns the folder as messages show it.
    pub fn name(&self) -> String {
        self.place.view.name(self.path())
    }

    /// Whether the kustomization is in the user's own repository.
    pub fn is_local(&self) -> bool {
        self.place.view.repository.remote.is_none()
    }

    /// Whether the kustomization is of kind `Component`.
    pub fn is_component(&self) -> bool {
        self.settings().text("kind") == "Component"
    }

    /// Returns the namespace for a chart that names none: that of the nearest kustomization with one.
    pub fn chart_namespace(&self) -> &str {
        let chain = std::iter::successors(Some(self), |loader| loader.listed_by);
        let mut names = chain.map(|loader| loader.settings().text("namespace"));
        names.find(|name| !name.is_empty()).unwrap_or_default()
    }

    /// Returns the kustomization's fields.
    pub fn settings(&self) -> Setting<'_> {
        Setting { node: self.place.fields(), source: &self.place.folder.kustomization.source }
    }

    /// Refuses a kustomization that kustomize would refuse, or that only kustomize can build.
    pub fn check(&self) -> Result<()> {
        let settings = self.settings();
        settings.blame(self.permit(&self.place.folder.kustomization.real_path))?;
        BuildError::on_oddity(self.place.folder.kustomization.oddity, settings.source)?;
        settings.check("kustomization", KUSTOMIZATION, Strictness::Strict)?;
        let version = match settings.text("kind") {
            "" | "Kustomization" => "kustomize.config.k8s.io/v1beta1",
            "Component" => "kustomize.config.k8s.io/v1alpha1",
            other => {
                let message = format!("a kustomization cannot be of kind `{other}`");
                let fix = "use `Kustomization` or `Component`";
                return Err(settings.get("kind").invalid(message, fix));
            }
        };
        if !["", version].contains(&settings.text("apiVersion")) {
            let message = "kustomize does not accept this `apiVersion` for this `kind`";
            return Err(settings.get("apiVersion").invalid(message, format!("use `{version}`")));
        }
        let mut fields = settings.node.entries().filter(|(_, value)| value.text() != Some(""));
        if fields.all(|(key, _)| matches!(key, "apiVersion" | "kind")) {
            return Err(settings.invalid("this kustomization is empty", "add `resources: []`"));
        }
        for key in ["helmCharts", "helmChartInflationGenerator", "openapi", "validators"] {
            let is_known = key == "helmCharts" && self.builtin.options.enable_helm;
            if !is_known && !edit::is_empty(&settings.node[key]) {
                return Err(unsupported(format!("`{key}`")).at(settings.key_location(key)));
            }
        }
        Ok(())
    }

    /// Returns the error for a path that leads nowhere.
    pub fn missing(&self, path: &str) -> BuildError {
        unless_in_submodule(self.place.view, self.place.missing(path).into())
    }

    /// Applies kustomize's load restrictor. `file` is where any links lead.
    pub fn permit(&self, file: &RepoPath) -> Result<()> {
        if file.is_within(self.path())
            || (self.builtin.options.unrestricted_loading && self.is_local())
        {
            return Ok(());
        }
        let (name, root) = (self.place.view.name(file), self.name());
        Err(invalid(
            format!(
                "`{name}` is outside `{root}`, and kustomize loads only files below a kustomization"
            ),
            "move the file, or give its folder a kustomization and list that folder",
        ))
    }

    fn file(&self, path: &str) -> Result<Arc<File>> {
        match self.place.find(path)?.target {
            Target::File(file) => self.permit(&file.path).map(|()| file),
            Target::Folder(_) => Err(invalid(format!("`{path}` is a folder"), "name a file")),
            Target::Missing => Err(self.missing(path)),
        }
    }

    /// Reads a file or a URL.
    pub fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        match is_http(path) {
            true => Ok(self.builtin.fetcher.file(path)?.to_vec()),
            false => Ok(self.place.view.bytes(&self.file(path)?.path)?),
        }
    }

    /// Reads a file or a URL as text.
    pub fn source(&self, path: &str) -> Result<Arc<Source>> {
        let name = match is_http(path) {
            true => path.to_owned(),
            false => self.place.view.name(&self.file(path)?.path),
        };
        Ok(Source::from_bytes(name, self.bytes(path)?)?)
    }

    /// Parses the file that `entry` names.
    pub fn documents(&self, entry: Setting) -> Result<Documents> {
        let path = entry.as_str();
        entry.blame(match is_http(path) {
            true => Documents::parse(entry.blame(self.source(path))?),
            false => entry.blame(self.file(path))?.documents(self.place.view),
        })
    }

    /// Parses the first document of a file of settings, which is null if there is none.
    pub fn first_document(
        &self,
        entry: Setting,
        duplicates: Duplicates,
    ) -> Result<(Node, Arc<Source>)> {
        let source = entry.blame(self.source(entry.as_str()))?;
        let (documents, oddity) = yaml::parse_for_kustomize(&source, duplicates)?;
        BuildError::on_oddity(oddity, &source)?;
        Ok((documents.into_iter().next().unwrap_or(Node::NULL), source))
    }
}

/// Leaves a missing path to kustomize if the repository has submodules. kustomize checks out a
/// remote base's submodules, so what is missing here may be in one.
pub fn unless_in_submodule(view: View, missing: BuildError) -> BuildError {
    let gitmodules = RepoPath::root().child(".gitmodules");
    if view.repository.remote.is_none() || view.item(&gitmodules).is_none() {
        return missing;
    }
    unsupported("the submodules of a remote base").note(&missing.diagnostic.message)
}
