//! What a build reads. It is worked out apart from rendering, so it is the same for any renderer.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Kustomization;
use super::load::{Documents, File, Place, Target, View};
use super::remote::{is_http, is_remote, may_move};
use crate::diagnostic::{Diagnostic, Location, Result, Source};
use crate::tree::{Item, RepoPath, Tree};
use crate::yaml::Node;

/// The files, folders and URLs that a build reads.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Each local kustomization's or chart's folder.
    pub folders: BTreeSet<RepoPath>,
    /// Every local file, after any links.
    pub files: BTreeSet<RepoPath>,
    /// The paths, as written, that lead through a symbolic link.
    pub links: BTreeSet<RepoPath>,
    /// The URLs in local files.
    pub remotes: Vec<RemoteInput>,
    pub helm_charts: Vec<Location>,
    /// The first configuration of a plugin that is not part of kustomize.
    pub plugin: Option<Location>,
    /// The first entry that names a file outside its kustomization's folder.
    pub outside_file: Option<Location>,
}

impl Inputs {
    /// Adds what another build reads.
    pub fn extend(&mut self, other: &Self) {
        self.folders.extend(other.folders.iter().cloned());
        self.files.extend(other.files.iter().cloned());
        self.links.extend(other.links.iter().cloned());
        self.remotes.extend_from_slice(&other.remotes);
        self.helm_charts.extend_from_slice(&other.helm_charts);
        self.plugin = self.plugin.take().or(other.plugin.clone());
        self.outside_file = self.outside_file.take().or(other.outside_file.clone());
    }
}

/// A URL that a kustomization names.
#[derive(Clone, Debug)]
pub struct RemoteInput {
    pub url: String,
    pub location: Location,
    /// Judged from the text alone: it names neither a commit nor a version-like tag.
    pub moving: bool,
}

/// The inputs, and what the kustomize program must not be left to find out.
#[derive(Default)]
pub struct InputScan {
    pub inputs: Inputs,
    /// The first reason why the inputs may be incomplete, or may lie outside the repository.
    pub fault: Option<Diagnostic>,
    /// The first chart that Helm would download.
    pub chart_download: Option<Location>,
    pending: Vec<(RepoPath, Location)>,
}

impl InputScan {
    /// Follows everything that the kustomization in `folder` names.
    pub fn of(view: View, folder: &RepoPath) -> Self {
        Self::besides(view, folder, BTreeSet::new())
    }

    /// Like [`Self::of`], but does not look into the `known` folders.
    pub fn besides(view: View, folder: &RepoPath, known: BTreeSet<RepoPath>) -> Self {
        let mut scan = Self::default();
        scan.inputs.folders = known;
        if let Some(root) = scan.note(view.find(folder), || None) {
            if root.folder.path != *folder {
                scan.inputs.links.insert(folder.clone());
            }
            scan.inputs.folders.insert(root.folder.path.clone());
            scan.kustomization(&root);
        }
        while let Some((path, listed)) = scan.pending.pop() {
            if scan.inputs.folders.insert(path.clone())
                && let Some(place) = scan.note(view.open(&path), || Some(listed))
            {
                scan.kustomization(&place);
            }
        }
        scan
    }

    /// Whether the build reads one of the files that `view` lays over the tree.
    pub fn reads_extra_files(&self, view: View) -> bool {
        self.inputs.files.iter().any(|file| view.extra.contains_key(file))
    }

    fn note<T>(&mut self, result: Result<T>, at: impl FnOnce() -> Option<Location>) -> Option<T> {
        result.map_err(|error| self.fault.get_or_insert_with(|| error.at(at()))).ok()
    }

    fn kustomization(&mut self, place: &Place) {
        let Kustomization { path, fields, .. } = &place.folder.kustomization;
        self.file(place, path.name(), || place.locate(fields));
        let already_pending = self.pending.len();
        for (key, value) in fields.entries() {
            for item in value.items() {
                match key {
                    "resources" | "components" => drop(self.entry(place, item)),
                    "generators" | "transformers" | "validators" => self.plugin_entry(place, item),
                    "helmCharts" => {
                        self.chart(place, item, &fields["helmGlobals"], place.locate(item))
                    }
                    "helmChartInflationGenerator" => {
                        self.chart(place, item, item, place.locate(item))
                    }
                    _ => {
                        for (node, text) in paths_in(key, item) {
                            self.file(place, text, || place.locate(node));
                        }
                    }
                }
            }
        }
        if let Some(text) = fields["openapi"]["path"].text() {
            self.file(place, text, || place.locate(&fields["openapi"]));
        }
        // Visits entries in the order written.
        self.pending[already_pending..].reverse();
    }

    /// Follows an entry that names a file, a kustomization or a URL.
    fn entry(&mut self, place: &Place, entry: &Node) -> Option<Target> {
        let text = entry.text()?;
        let at = || place.locate(entry);
        // A local file wins over a remote base of the same spelling, such as `a@b:c/d.yaml`.
        if is_http(text) || (is_remote(text) && !is_file(place, text)) {
            self.remote(text, at());
            return None;
        }
        let target = self.find(place, text, at)?;
        match &target {
            Target::Folder(path) => self.pending.push((path.clone(), at())),
            Target::Missing => drop(self.fault.get_or_insert_with(|| place.missing(text).at(at()))),
            Target::File(_) => {}
        }
        Some(target)
    }

    fn remote(&mut self, url: &str, location: Location) {
        let moving = may_move(url);
        self.inputs.remotes.push(RemoteInput { url: url.to_owned(), location, moving });
    }

    fn file(&mut self, place: &Place, text: &str, at: impl Fn() -> Location) {
        if is_http(text) {
            self.remote(text, at());
        } else if !text.contains('\n') {
            self.find(place, text, at);
        }
    }

    fn find(&mut self, place: &Place, text: &str, at: impl Fn() -> Location) -> Option<Target> {
        let found = self.note(place.find(text), || Some(at()))?;
        self.inputs.links.extend(found.link);
        if let Target::File(file) = &found.target {
            self.inputs.files.insert(file.path.clone());
            if !file.path.is_within(&place.folder.path) {
                self.inputs.outside_file.get_or_insert_with(at);
            }
        }
        Some(found.target)
    }

    /// Follows an entry that configures a plugin. The paths in a plugin's configuration start at
    /// the kustomization that runs the plugin.
    fn plugin_entry(&mut self, place: &Place, entry: &Node) {
        let text = entry.text().unwrap_or_default();
        let inline = Documents::parse(Source::new("", text)).ok();
        if let Some(inline) = inline.filter(|all| all.nodes.iter().all(|n| n.as_map().is_some())) {
            for config in inline.nodes.iter() {
                self.plugin_config(place, config, &|_| place.locate(entry));
            }
            return;
        }
        let Some(target) = self.entry(place, entry) else { return };
        let (files, kustomizations) = resource_files(place.view, target);
        kustomizations.iter().for_each(|inner| self.patched_paths(place, inner));
        for file in files {
            let Ok(Documents { source, nodes, .. }) = file.documents(place.view) else { continue };
            for config in nodes.iter() {
                self.plugin_config(place, config, &|node| source.locate(node.span.bytes()));
            }
        }
    }

    /// Follows each word of `inner`'s patches that names a file. They edit the configuration of a plugin
    /// that `place` runs, and may give it another path.
    fn patched_paths(&mut self, place: &Place, inner: &Place) {
        let mut sources = vec![Arc::clone(&inner.folder.kustomization.source)];
        for (key, list) in inner.fields().entries() {
            for (_, text) in list.items().iter().flat_map(|item| paths_in(key, item)) {
                let path = inner.folder.path.join(text);
                sources.extend(path.and_then(|path| inner.view.source(&path).ok()?));
            }
        }
        let is_separator = |c: char| c.is_whitespace() || "\"',=[]{}".contains(c);
        for word in sources.iter().flat_map(|source| source.text.split(is_separator)) {
            if is_file(place, word) {
                self.find(place, word, || inner.locate(inner.fields()));
            }
        }
    }

    fn plugin_config(&mut self, place: &Place, config: &Node, at: &dyn Fn(&Node) -> Location) {
        if config["apiVersion"].text() != Some("builtin") {
            self.inputs.plugin.get_or_insert_with(|| at(config));
            // Only the plugin knows which of its settings are paths.
            config.walk(&mut |node| {
                if let Some(text) = node.text().filter(|text| place.find(text).is_ok()) {
                    self.find(place, text, || at(node));
                }
            });
        } else if config["kind"].text() == Some("HelmChartInflationGenerator") {
            self.chart(place, config, config, at(config));
        } else {
            let replacements = config["replacements"].items().iter().map(|item| &item["path"]);
            let paths = [&config["path"], &config["targetFilePath"]].into_iter();
            let plain =
                paths.chain(config["paths"].items()).chain(replacements).filter_map(as_path);
            for (node, text) in plain.chain(paths_in("secretGenerator", config)) {
                self.file(place, text, || at(node));
            }
        }
    }

    fn chart(&mut self, place: &Place, chart: &Node, globals: &Node, location: Location) {
        let field = |keys: [&str; 2]| keys.into_iter().find_map(|key| chart[key].text());
        let more_values = chart["additionalValuesFiles"].texts();
        for values in field(["valuesFile", "values"]).into_iter().chain(more_values) {
            self.file(place, values, || location.clone());
        }
        let home = globals["chartHome"].text().unwrap_or("charts");
        let name = field(["name", "chartName"]).unwrap_or_default();
        let repository = field(["repo", "chartRepoUrl"]);
        let folder = match (repository, field(["version", "chartVersion"])) {
            (Some(_), Some(version)) => format!("{home}/{name}-{version}/{name}"),
            _ => format!("{home}/{name}"),
        };
        match self.find(place, &folder, || location.clone()) {
            Some(Target::Folder(path)) => self.chart_folder(place.view, path),
            _ if repository.is_some() => drop(self.chart_download.get_or_insert(location.clone())),
            _ => {}
        }
        self.inputs.helm_charts.push(location);
    }

    fn chart_folder(&mut self, view: View, folder: RepoPath) {
        let mut pending = view.children(&folder);
        self.inputs.folders.insert(folder);
        while let Some((path, item)) = pending.pop() {
            match item {
                Item::File => drop(self.inputs.files.insert(path)),
                Item::Folder => pending.extend(view.children(&path)),
                Item::Link { .. } => {
                    if self.inputs.links.insert(path.clone()) {
                        pending.extend(self.note(view.resolve(&path), || None).flatten());
                    }
                }
            }
        }
    }
}

fn is_file(place: &Place, text: &str) -> bool {
    place.find(text).is_ok_and(|found| matches!(found.target, Target::File(_)))
}

fn as_path(node: &Node) -> Option<(&Node, &str)> {
    Some((node, node.text()?))
}

/// Returns the files that one item of the kustomization's list `key` names.
fn paths_in<'a>(key: &str, item: &'a Node) -> Vec<(&'a Node, &'a str)> {
    match key {
        "configurations" | "crds" | "patchesStrategicMerge" => as_path(item).into_iter().collect(),
        "patches" | "patchesJson6902" | "replacements" => {
            as_path(&item["path"]).into_iter().collect()
        }
        "configMapGenerator" | "secretGenerator" => {
            let files =
                item["files"].items().iter().filter_map(as_path).map(|(node, text)| {
                    (node, text.split_once('=').map_or(text, |(_, path)| path))
                });
            item["envs"].items().iter().filter_map(as_path).chain(files).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns the file itself, or those that the kustomization lists as resources, however deep. Also
/// returns those of the kustomizations that do more than list them.
fn resource_files(view: View, target: Target) -> (Vec<Arc<File>>, Vec<Place>) {
    let mut editing = Vec::new();
    let (mut files, mut pending, mut seen) = (Vec::new(), vec![target], BTreeSet::new());
    while let Some(target) = pending.pop() {
        match target {
            Target::File(file) => files.push(file),
            Target::Folder(path) if seen.insert(path.clone()) => {
                let Ok(place) = view.open(&path) else { continue };
                let entries = place.fields()["resources"].texts();
                pending.extend(entries.filter_map(|text| Some(place.find(text).ok()?.target)));
                let is_inert = |key| matches!(key, "apiVersion" | "kind" | "resources");
                if !place.fields().entries().all(|(key, _)| is_inert(key)) {
                    editing.push(place.clone());
                }
            }
            _ => {}
        }
    }
    (files, editing)
}
