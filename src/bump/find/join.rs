//! Joins what several files say of one object. A patch sets a version, its base names the chart, and a
//! third file has the repository's URL.

use std::collections::{BTreeSet, HashMap};

use super::Rename;
use super::scan::Scan;
use crate::bump::pin::{Pin, Skip};
use crate::registry::{Catalog, ImageName};
use crate::tree::RepoPath;
use crate::yaml::Node;

/// The catalog of a pin until every file has been read.
pub const UNRESOLVED: Catalog = Catalog::Git(String::new());

/// Which object a document is, or is a patch of.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub kind: String,
    /// `None` for a patch of every object of the kind.
    pub name: Option<String>,
    pub namespace: Option<String>,
}

/// What within an object a part is about.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Role {
    /// A Flux source, or the chart of a HelmRelease.
    Flux,
    /// An Application's `source`, or this one of its `sources`.
    ArgoSource(Option<usize>),
    /// The image at this path in a chart's values.
    Image(String),
}

/// What one document says of something that is pinned.
pub struct Part {
    pub identity: Identity,
    pub role: Role,
    pub file: RepoPath,
    /// A repository's URL, or an image's name.
    pub url: Option<String>,
    /// The host of an image, where the values have that apart.
    pub registry: Option<String>,
    pub chart: Option<String>,
    /// Whether an Application's source is a folder or a `ref`, and so no chart.
    pub has_path: bool,
    /// The Flux source of a chart.
    pub source: Option<Identity>,
    /// The pin, whose name and catalog are provisional.
    pub pin: Option<Pin>,
}

impl Identity {
    /// Reads a `kind` beside a name, as a patch's target has them, or beside `metadata`.
    pub fn of(node: &Node) -> Self {
        let named = node.get("metadata").unwrap_or(node);
        let kind = text(&node["kind"]).unwrap_or_default();
        Self { kind, name: text(&named["name"]), namespace: text(&named["namespace"]) }
    }

    /// Stands for a chart's values that are no part of an object.
    pub fn of_values(name: impl Into<String>) -> Self {
        Self { kind: String::new(), name: Some(name.into()), namespace: None }
    }
}

impl Part {
    /// A part that says nothing yet.
    pub fn new(scan: &Scan, identity: &Identity, role: Role) -> Self {
        let (identity, file) = (identity.clone(), scan.file.clone());
        Self {
            identity,
            role,
            file,
            url: None,
            registry: None,
            chart: None,
            has_path: false,
            source: None,
            pin: None,
        }
    }
}

/// Copies a scalar's text, unless that is empty.
pub fn text(node: &Node) -> Option<String> {
    node.text().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The parts of all files.
pub struct Parts<'a> {
    all: &'a [Part],
    /// The parts by their role and name. Each is also listed under no name.
    by_object: HashMap<(&'a Role, Option<&'a str>), Vec<&'a Part>>,
    /// The files that each environment reaches.
    reached: &'a [&'a BTreeSet<RepoPath>],
}

/// Turns a source's URL into a catalog: of this chart, or else of a git repository or an artifact.
pub fn catalog(url: &str, chart: Option<&str>) -> Result<Catalog, Skip> {
    let catalog = match (chart, url.strip_prefix("oci://")) {
        _ if [url, chart.unwrap_or("")].iter().any(|it| it.contains(['$', '{', '<'])) => None,
        (Some(chart), _) => Catalog::chart(url, chart),
        (None, Some(image)) => ImageName::parse(image).map(Catalog::Oci),
        (None, None) => Some(Catalog::Git(url.to_owned())),
    };
    catalog.ok_or_else(|| Skip::new("its URL is not one that can be looked up"))
}

impl<'a> Parts<'a> {
    pub fn new(all: &'a [Part], reached: &'a [&'a BTreeSet<RepoPath>]) -> Self {
        let mut by_object: HashMap<_, Vec<_>> = HashMap::new();
        for part in all {
            for name in part.identity.name.as_deref().map(Some).into_iter().chain([None]) {
                by_object.entry((&part.role, name)).or_default().push(part);
            }
        }
        Self { all, by_object, reached }
    }

    /// Gives each part's pin the name and the catalog that all the parts lead to.
    pub fn pins(&self) -> Vec<Pin> {
        let mut pins = Vec::new();
        for part in self.all {
            let Some(mut pin) = part.pin.clone() else { continue };
            let catalog = match &part.role {
                Role::Flux => self.flux_catalog(part),
                Role::ArgoSource(_) => super::argo::resolve(&mut pin, self, part),
                Role::Image(_) => self.image(part).map(Catalog::Oci),
            };
            let owner = part.identity.name.as_ref().unwrap_or(&part.identity.kind);
            pin.name = match (&catalog, &part.role) {
                (Ok(catalog), _) => catalog.name(),
                (Err(_), Role::Image(path)) => format!("{owner}: {path}"),
                (Err(_), _) => owner.clone(),
            };
            pin.catalog = pin.catalog.and(catalog);
            pins.push(pin);
        }
        pins
    }

    /// Lists the values that give an image another name and leave its tag to other values.
    pub fn renames(&self) -> Vec<Rename> {
        let mut renames = Vec::new();
        for part in
            self.all.iter().filter(|it| matches!(it.role, Role::Image(_)) && it.pin.is_none())
        {
            let Ok(new_name) = self.image(part) else { continue };
            let tagged = self.seen_by(part, &part.identity).filter(|it| it.pin.is_some());
            for name in tagged.filter_map(|it| self.image(it).ok()).filter(|it| *it != new_name) {
                let (file, new_name) = (part.file.clone(), new_name.clone());
                renames.push(Rename { file, is_kustomization: false, name, new_name });
            }
        }
        renames
    }

    fn flux_catalog(&self, part: &Part) -> Result<Catalog, Skip> {
        if matches!(&*part.identity.kind, "GitRepository" | "OCIRepository") {
            return catalog(&self.own_or_joined(part, |it| &it.url)?, None);
        }
        let chart = self.own_or_joined(part, |it| &it.chart)?;
        let source = self.own_or_joined(part, |it| &it.source)?;
        if source.kind != "HelmRepository" {
            return Err(Skip(format!(
                "Flux ignores the version of a chart from a {}",
                source.kind
            )));
        }
        catalog(&self.joined(part, &source, |it| &it.url)?, Some(&chart))
    }

    fn image(&self, part: &Part) -> Result<ImageName, Skip> {
        let unnamed = || Skip::new("no single `repository` names it; add a `# renovate:` comment");
        let repository = self.own_or_joined(part, |it| &it.url).map_err(|_| unnamed())?;
        // A name with a host of its own is whole, and another file's `registry` is not for it.
        let has_host = ImageName::has_host(&repository);
        let registry = part.registry.clone().or_else(|| {
            self.joined(part, &part.identity, |it| &it.registry).ok().filter(|_| !has_host)
        });
        let name = registry.map_or(repository.clone(), |host| format!("{host}/{repository}"));
        ImageName::parse(&name).ok_or_else(unnamed)
    }

    /// Returns a field of the part, or else of the other parts of its object.
    pub fn own_or_joined<T: Clone + Ord>(
        &self,
        part: &Part,
        get: impl Fn(&Part) -> &Option<T>,
    ) -> Result<T, Skip> {
        get(part).clone().map_or_else(|| self.joined(part, &part.identity, get), Ok)
    }

    /// Lists the parts that have this role and the object's name, or any name if it has none.
    pub fn named<'p>(
        &'p self,
        role: &'p Role,
        object: &'p Identity,
    ) -> impl Iterator<Item = &'p Part> {
        self.by_object.get(&(role, object.name.as_deref())).into_iter().flatten().copied()
    }

    /// Lists an object's parts, without those that only other environments than the asker's reach.
    fn seen_by<'p>(
        &'p self,
        asker: &'p Part,
        object: &'p Identity,
    ) -> impl Iterator<Item = &'p Part> {
        let is_reached = |part: &Part| self.reached.iter().any(|files| files.contains(&part.file));
        let parts = self.named(&asker.role, object).filter(|it| it.identity.kind == object.kind);
        parts.filter(move |it| {
            let has_both =
                |files: &&BTreeSet<_>| files.contains(&asker.file) && files.contains(&it.file);
            !is_reached(asker) || !is_reached(it) || self.reached.iter().any(has_both)
        })
    }

    /// Returns the one value that the parts of an object give. A kustomization may set the namespace later,
    /// so it only breaks ties. So does lying in the asker's own folder, or in the nearest above it.
    fn joined<T: Clone + Ord>(
        &self,
        asker: &Part,
        object: &Identity,
        get: impl Fn(&Part) -> &Option<T>,
    ) -> Result<T, Skip> {
        let Identity { kind, name, namespace } = object;
        let named: Vec<_> = self.seen_by(asker, object).filter(|it| get(it).is_some()).collect();
        let rank = |it: &Part| {
            let folder = Some(it.file.parent()).filter(|folder| asker.file.is_within(folder));
            name.is_some().then(|| (it.identity.namespace == *namespace, folder))
        };
        let best = named.iter().map(|it| rank(it)).max();
        let values: BTreeSet<&T> = named
            .iter()
            .filter(|it| Some(rank(it)) == best)
            .filter_map(|it| get(it).as_ref())
            .collect();
        Err(Skip(match (values.first(), values.len(), name) {
            (Some(&value), 1, _) => return Ok(value.clone()),
            (_, _, None) => format!("its patch names no single {kind}"),
            (None, _, Some(name)) => format!("no {kind} `{name}` found; add it to `bump.include`"),
            (_, _, Some(name)) => format!("more than one {kind} is named `{name}`"),
        }))
    }
}
