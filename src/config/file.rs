//! `stackbridge.yaml`: reading it, and finding a key's line.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::bump::BumpSettings;
use super::check::CheckSettings;
use super::{EngineKind, Environment, EnvironmentSettings, Revision, UnitSettings, check_name};
use crate::diagnostic::{Diagnostic, Location, Result, Source, suggest, without_credentials};
use crate::forge::settings::ForgeSettings;
use crate::tree::{RepoPath, Tree};
use crate::yaml::{self, Node};

const VERSION: u32 = 1;

/// The configuration of stackbridge. Paths start from this file's folder.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(title = "stackbridge.yaml")]
pub struct Settings {
    /// The version of this file's format.
    pub version: u32,
    /// The URL that the engines read this repository from. Default: the remote `origin`.
    pub repository: Option<String>,
    /// The branch that holds this file and the generated files.
    pub branch: String,
    /// The folders in which `list` finds apps. Default: `[apps, common, contrib]`.
    pub roots: Vec<String>,
    /// Where to look versions up and fetch charts instead, by the start of an address:
    /// `docker.io: https://mirror.example.com/hub`.
    pub mirrors: BTreeMap<String, String>,
    /// How kustomizations and charts are built.
    pub build: BuildSettings,
    /// What is deployed where, by a name of your choice.
    pub environments: BTreeMap<String, EnvironmentSettings>,
    /// Settings by unit name, for every environment.
    pub units: BTreeMap<String, UnitSettings>,
    /// Grades for kinds, over the built-in ones.
    pub kinds: super::KindGrades,
    /// Which findings `check` reports, and which schemas it knows.
    pub check: CheckSettings,
    /// What `bump` searches, and which versions it offers.
    pub bump: BumpSettings,
    /// The service that pull requests and comments go to.
    pub forge: ForgeSettings,
}

impl Settings {
    /// Returns `mirrors`, with those of `bump` for any address that it lacks.
    pub fn all_mirrors(&self) -> BTreeMap<String, String> {
        self.bump.mirrors.clone().into_iter().chain(self.mirrors.clone()).collect()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            repository: None,
            branch: "main".to_owned(),
            roots: ["apps", "common", "contrib"].map(str::to_owned).into(),
            mirrors: BTreeMap::new(),
            build: BuildSettings::default(),
            environments: BTreeMap::new(),
            units: BTreeMap::new(),
            kinds: super::KindGrades::default(),
            check: CheckSettings::default(),
            bump: BumpSettings::default(),
            forge: ForgeSettings::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct BuildSettings {
    /// Render the `helmCharts` of a stack's kustomizations, which needs the helm program.
    pub enable_helm: bool,
    /// A folder of charts as `<name>-<version>.tgz`, which is tried before any repository.
    pub chart_folder: Option<String>,
    /// How long helm may take for one release. Default: `2m`.
    pub helm_timeout: Option<super::Duration>,
    /// Whether a kustomization may read files outside its own folder. Default: `rootOnly`.
    pub load_restrictor: LoadRestrictor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LoadRestrictor {
    /// A kustomization may read only the files below its own folder.
    #[default]
    RootOnly,
    /// It may read any file of the repository.
    None,
}

/// The settings, and where they were written.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where the file is, or would be.
    pub path: RepoPath,
    pub settings: Settings,
    pub environments: Vec<Environment>,
    /// `None` if there is no such file, and the defaults hold.
    pub source: Option<Arc<Source>>,
    document: Node,
}

impl Config {
    pub const FILE_NAME: &str = "stackbridge.yaml";

    pub fn load(tree: &dyn Tree, path: &RepoPath) -> Result<Self> {
        let mut config = Self {
            path: path.clone(),
            settings: Settings::default(),
            environments: Vec::new(),
            source: tree.source(path)?,
            document: Node::NULL,
        };
        let Some(source) = &config.source else { return Ok(config) };
        let document = yaml::parse(source)?.into_iter().find(|document| !document.is_null());
        let Some(document) = document else { return Ok(config) };
        // A later format may have keys that we do not know: the version is the better complaint.
        check_version(source, &document, VERSION)?;
        config.settings = yaml::deserialize(source)?;
        config.document = document;
        if !crate::git::is_branch_name(&config.settings.branch) {
            return Err(Diagnostic::error(format!(
                "`{}` is not a branch's name",
                config.settings.branch
            ))
            .at(config.locate(&["branch"]))
            .fix("write the name as `git branch` shows it"));
        }
        config.check_url(config.settings.repository.as_deref(), &["repository"])?;
        let environments = config.settings.environments.iter();
        let environments = environments.map(|(name, settings)| {
            config.check_keys(name, &config.document["environments"][name.as_str()])?;
            config.define(name, settings)
        });
        config.environments = Diagnostic::collect(environments)?;
        Ok(config)
    }

    /// Returns the file's content as it is written.
    pub fn written(&self) -> serde_json::Value {
        serde_json::json!(self.document)
    }

    /// The folder that configured paths start from.
    pub fn home(&self) -> RepoPath {
        self.path.parent()
    }

    pub fn lock_path(&self) -> RepoPath {
        let name = self.path.name();
        self.home().child(&format!("{}.lock", name.rsplit_once('.').map_or(name, |(stem, _)| stem)))
    }

    pub fn environment(&self, name: &str) -> Result<&Environment> {
        self.environments.iter().find(|environment| environment.name == name).ok_or_else(|| {
            let error = Diagnostic::error(format!("there is no environment `{name}`"));
            if self.environments.is_empty() {
                return error.fix("run `stackbridge init`, or name a folder with `--stack`");
            }
            let names = self.environments.iter().map(|environment| environment.name.as_str());
            error.at(self.locate(&["environments"])).fix(suggest(name, names))
        })
    }

    /// The key at the end of `keys`, or the last one on the way that exists. In a list of texts,
    /// the item itself stands for a key.
    pub fn locate(&self, keys: &[&str]) -> Option<Location> {
        let (mut node, mut span) = (&self.document, None);
        for key in keys {
            let entry = node.as_map().and_then(|map| map.0.iter().find(|entry| entry.key == *key));
            let Some(entry) = entry else {
                let item = node.items().iter().find(|item| item.text() == Some(key));
                span = item.map(|item| item.span).or(span);
                break;
            };
            (node, span) = (&entry.value, Some(entry.key_span));
        }
        Some(self.source.as_ref()?.locate(span?.bytes()))
    }

    /// Finds where an environment's `stack` was written. That of `--stack` was written nowhere.
    pub fn locate_stack(&self, environment: &Environment) -> Option<Location> {
        environment.location.as_ref()?;
        self.locate(&["environments", &environment.name, "stack"])
    }

    /// Where a unit's setting was written: in the environment, or else for all of them.
    pub fn locate_unit(&self, environment: &str, unit: &str, keys: &[&str]) -> Option<Location> {
        let own = self.document["environments"][environment]["units"].get(unit);
        let is_own = own.is_some_and(|own| keys.first().is_none_or(|key| own.get(key).is_some()));
        let defaults = &self.document["environments"][environment]["defaults"];
        let has = |node: &Node| keys.first().is_some_and(|key| node.get(key).is_some());
        if !is_own && !has(&self.document["units"][unit]) && has(defaults) {
            return self.locate(&[&["environments", environment, "defaults"], keys].concat());
        }
        let start: &[&str] = if is_own { &["environments", environment] } else { &[] };
        self.locate(&[start, &["units", unit], keys].concat())
    }

    /// A configured path, from the repository's root.
    pub fn path_of(&self, text: &str, keys: &[&str]) -> Result<RepoPath> {
        self.home().join(text).ok_or_else(|| {
            Diagnostic::error(format!("`{text}` is outside the repository"))
                .at(self.locate(keys))
                .fix("give a relative path that stays inside the repository")
        })
    }

    /// Checks an environment's settings and resolves its paths.
    pub fn define(&self, name: &str, settings: &EnvironmentSettings) -> Result<Environment> {
        let at = |keys: &[&str]| self.locate(&[&["environments", name], keys].concat());
        check_name(name).map_err(|error| error.at(at(&[])))?;
        let prefixed = settings.name_prefix.as_ref().map(|prefix| format!("{prefix}x"));
        for (key, value) in [("namePrefix", &prefixed), ("rootName", &settings.root_name)] {
            value.as_deref().map_or(Ok(()), check_name).map_err(|error| error.at(at(&[key])))?;
        }
        for (key, namespace) in
            [("flux", &settings.flux.namespace), ("argo", &settings.argo.namespace)]
        {
            check_name(namespace).map_err(|error| error.at(at(&[key, "namespace"])))?;
        }
        for (keys, name) in [
            (["flux", "source"], &settings.flux.source),
            (["flux", "secretName"], &settings.flux.secret_name),
            (["argo", "project"], &settings.argo.project),
        ] {
            let mut labels = name.iter().flat_map(|name| name.split('.'));
            labels.try_for_each(check_name).map_err(|error| error.at(at(&keys)))?;
        }
        if settings.argo.destination.server.is_some() && settings.argo.destination.name.is_some() {
            return Err(Diagnostic::error("a destination has both a `server` and a `name`")
                .at(at(&["argo", "destination"]))
                .fix("keep one of them"));
        }
        super::fleet::check(settings, &at)?;
        let inventory = settings.kpt.inventory_namespace.as_deref();
        inventory
            .map_or(Ok(()), check_name)
            .map_err(|e| e.at(at(&["kpt", "inventoryNamespace"])))?;
        self.check_url(settings.manifests.as_deref(), &["environments", name, "manifests"])?;
        // The stack of another repository is named from that repository's root.
        let top = if settings.manifests.is_some() { RepoPath::root() } else { self.home() };
        let (key, folder) =
            settings.entry.as_ref().map_or(("stack", &settings.stack), |at| ("entry", at));
        let stack = match top.join(folder) {
            Some(stack) => stack,
            None => self.path_of(folder, &["environments", name, key])?,
        };
        for (key, entry) in
            [("flux", &settings.flux.applied_from), ("argo", &settings.argo.applied_from)]
        {
            if let Some(entry) = entry {
                self.path_of(entry, &["environments", name, key, "appliedFrom"])?;
            }
        }
        for (address, folder) in &settings.sources {
            self.path_of(folder, &["environments", name, "sources", address])?;
        }
        let own_branch = Revision::Branch(self.settings.branch.clone());
        Ok(Environment {
            kinds: self.settings.kinds.clone(),
            name: name.to_owned(),
            stack,
            engine: settings.engine,
            output: self.output(name, settings, settings.engine)?,
            home: self.home(),
            revision: match settings.manifests {
                Some(_) => Some(settings.revision.clone().unwrap_or(own_branch)),
                None => settings.revision.clone().filter(|revision| *revision != own_branch),
            },
            units: self.units_of(name, settings, &top)?,
            defaults: self.defaults_of(name, settings, &top)?,
            settings: settings.clone(),
            location: at(&[]),
        })
    }

    /// The folder that `engine` would write an environment to.
    pub fn output(
        &self,
        name: &str,
        settings: &EnvironmentSettings,
        engine: EngineKind,
    ) -> Result<RepoPath> {
        let family = engine.family();
        match settings.output(engine) {
            Some(text) => self.path_of(text, &["environments", name, &family, "output"]),
            None => Ok(self.home().child(&format!("stacks/{family}/{name}"))),
        }
    }

    fn check_url(&self, url: Option<&str>, keys: &[&str]) -> Result<()> {
        if url.is_some_and(|url| without_credentials(url) != url) {
            return Err(Diagnostic::error("the repository's URL holds credentials")
                .at(self.locate(keys))
                .fix("remove them, and give the engine a Secret instead"));
        }
        Ok(())
    }
}

/// Refuses a file that a later release wrote.
pub fn check_version(source: &Arc<Source>, document: &Node, known: u32) -> Result<()> {
    match document["version"].text() {
        Some(version) if version != known.to_string() => {
            Err(Diagnostic::error(format!("format version {version} is unknown to this release"))
                .at(source.locate(document["version"].span.bytes()))
                .fix(format!("upgrade stackbridge, or write `version: {known}`")))
        }
        _ => Ok(()),
    }
}
