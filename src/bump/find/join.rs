//! Joins what several files say of one object. A patch sets a version, its base names the chart, and a
//! third file has the repository's URL.

use std::collections::BTreeSet;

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
#[derive(Clone, PartialEq)]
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
    pub chart: Option<String>,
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
        Self { identity, role, file, url: None, chart: None, source: None, pin: None }
    }
}

/// Copies a scalar's text, unless that is empty.
pub fn text(node: &Node) -> Option<String> {
    node.text().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Gives each part's pin the name and the catalog that all the parts lead to.
pub fn pins(parts: &[Part]) -> Vec<Pin> {
    let mut pins = Vec::new();
    for part in parts {
        let Some(mut pin) = part.pin.clone() else { continue };
        let catalog = match &part.role {
            Role::Flux => flux_catalog(parts, part),
            Role::ArgoSource(_) => super::argo::resolve(&mut pin, parts, part),
            Role::Image(_) => image_catalog(parts, part),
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

fn flux_catalog(parts: &[Part], part: &Part) -> Result<Catalog, Skip> {
    if matches!(&*part.identity.kind, "GitRepository" | "OCIRepository") {
        return catalog(&own_or_joined(parts, part, |it| &it.url)?, None);
    }
    let chart = own_or_joined(parts, part, |it| &it.chart)?;
    let source = own_or_joined(parts, part, |it| &it.source)?;
    if source.kind != "HelmRepository" {
        return Err(Skip::new(format!(
            "Flux ignores the version of a chart from a {}",
            source.kind
        )));
    }
    catalog(&joined(parts, part, &source, |it| &it.url)?, Some(&chart))
}

fn image_catalog(parts: &[Part], part: &Part) -> Result<Catalog, Skip> {
    let name = own_or_joined(parts, part, |it| &it.url).ok().and_then(|it| ImageName::parse(&it));
    name.map(Catalog::Oci)
        .ok_or_else(|| Skip::new("no `repository` names its image; add a `# renovate:` comment"))
}

/// Returns a field of the part, or else of the other parts of its object.
pub fn own_or_joined<T: Clone + Ord>(
    parts: &[Part],
    part: &Part,
    get: impl Fn(&Part) -> &Option<T>,
) -> Result<T, Skip> {
    get(part).clone().map_or_else(|| joined(parts, part, &part.identity, get), Ok)
}

/// Returns the one value that the parts of an object give. A kustomization may set the namespace later, so
/// it only breaks ties. So does lying in a folder nearer to the `asker`.
fn joined<T: Clone + Ord>(
    parts: &[Part],
    asker: &Part,
    Identity { kind, name, namespace }: &Identity,
    get: impl Fn(&Part) -> &Option<T>,
) -> Result<T, Skip> {
    let mut named: Vec<_> =
        parts.iter().filter(|it| it.role == asker.role && it.identity.kind == *kind).collect();
    named.retain(|it| get(it).is_some() && (name.is_none() || it.identity.name == *name));
    let rank = |it: &Part| {
        let shared =
            it.file.segments().zip(asker.file.segments()).take_while(|(a, b)| a == b).count();
        name.is_some().then_some((it.identity.namespace == *namespace, shared))
    };
    let best = named.iter().map(|it| rank(it)).max();
    let values: BTreeSet<&T> = named
        .iter()
        .filter(|it| Some(rank(it)) == best)
        .filter_map(|it| get(it).as_ref())
        .collect();
    Err(Skip(match (values.first(), values.len(), name) {
        (Some(&value), 1, _) => return Ok(value.clone()),
        (_, _, None) => format!("its patch is for no one {kind}"),
        (None, _, Some(name)) => format!("no {kind} `{name}` found; add it to `bump.include`"),
        (_, _, Some(name)) => format!("several {kind}s are named `{name}`"),
    }))
}
