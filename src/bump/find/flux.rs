//! Flux's HelmReleases and sources. What one pins is often named in another file.

use std::collections::BTreeSet;

use super::images;
use super::scan::Scan;
use crate::bump::pin::{Kind, Pin, Skip, Spelling};
use crate::registry::{Catalog, ImageName};
use crate::yaml::Node;

/// The catalog of a pin until every file has been read.
const UNRESOLVED: Catalog = Catalog::Git(String::new());

/// An object, or a patch that holds only a part of one.
pub struct Object {
    kind: String,
    name: String,
    namespace: Option<String>,
    url: Option<String>,
    chart: Option<String>,
    /// The kind, name and namespace of a chart's source.
    source: Option<(String, String, Option<String>)>,
    /// The pin, whose name and catalog are provisional until every file has been read.
    pub pin: Option<Pin>,
}

impl Object {
    /// Reads the document, if it is one of Flux's objects.
    pub fn read(scan: &Scan) -> Option<Self> {
        let document = scan.document;
        document["apiVersion"].text().filter(|api| api.contains(".toolkit.fluxcd.io/"))?;
        let (kind, name) = (text(&document["kind"])?, text(&document["metadata"]["name"])?);
        let namespace = text(&document["metadata"]["namespace"]);
        let spec = &document["spec"];
        let chart = if kind == "HelmRelease" { &spec["chart"]["spec"] } else { spec };
        let reference = &chart["sourceRef"];
        let source = text(&reference["name"]).map(|name| {
            let kind = reference["kind"].text().unwrap_or("HelmRepository").to_owned();
            (kind, name, text(&reference["namespace"]).or(namespace.clone()))
        });
        let pin = provisional_pin(scan, &kind, chart).map(|pin| Pin { name: name.clone(), ..pin });
        let (url, chart) = (text(&spec["url"]), text(&chart["chart"]));
        Some(Self { kind, name, namespace, url, chart, source, pin })
    }
}

fn text(node: &Node) -> Option<String> {
    node.text().map(str::to_owned)
}

fn provisional_pin(scan: &Scan, kind: &str, spec: &Node) -> Option<Pin> {
    let reference = &spec["ref"];
    // Of several fields, Flux heeds the first here.
    match kind {
        "HelmRelease" | "HelmChart" => semantic(scan, Kind::Chart, &spec["version"]),
        "GitRepository" => scan
            .whole(Kind::Source, UNRESOLVED, &reference["commit"])
            .or_else(|| {
                let name = reference["name"].text()?;
                let start = name.len() - name.trim_start_matches("refs/tags/").len();
                Some(scan.part(Kind::Source, UNRESOLVED, &reference["name"], start..name.len()))
            })
            .or_else(|| semantic(scan, Kind::Source, &reference["semver"]))
            .or_else(|| scan.whole(Kind::Source, UNRESOLVED, &reference["tag"])),
        "OCIRepository" => semantic(scan, Kind::Source, &reference["semver"])
            .filter(|_| reference["digest"].is_null())
            .or_else(|| {
                let (name, tag) = (ImageName::parse("unknown")?, &reference["tag"]);
                images::tag_and_digest(scan, Kind::Source, name, tag, &reference["digest"])
            }),
        _ => None,
    }
}

fn semantic(scan: &Scan, kind: Kind, node: &Node) -> Option<Pin> {
    Some(Pin { spelling: Spelling::Semantic, ..scan.whole(kind, UNRESOLVED, node)? })
}

/// Gives each object's pin the name and the catalog that `objects` lead to.
pub fn pins(objects: &[Object]) -> Vec<Pin> {
    let mut pins = Vec::new();
    for object in objects {
        let Some(mut pin) = object.pin.clone() else { continue };
        let catalog = catalog(objects, object);
        pin.name = catalog.as_ref().map_or(pin.name, Catalog::name);
        pin.catalog = pin.catalog.and(catalog);
        pins.push(pin);
    }
    pins
}

fn catalog(objects: &[Object], object: &Object) -> Result<Catalog, Skip> {
    let own = (object.kind.as_str(), object.name.as_str(), object.namespace.as_deref());
    let unusable = Skip::new("its URL is not one that can be looked up");
    if matches!(own.0, "GitRepository" | "OCIRepository") {
        let url = object.url.clone().map_or_else(|| field(objects, own, |other| &other.url), Ok)?;
        return match url.strip_prefix("oci://") {
            Some(image) => ImageName::parse(image).map(Catalog::Oci).ok_or(unusable),
            None if url.contains('$') => Err(unusable),
            None => Ok(Catalog::Git(url)),
        };
    }
    let chart =
        object.chart.clone().map_or_else(|| field(objects, own, |other| &other.chart), Ok)?;
    let source =
        object.source.clone().map_or_else(|| field(objects, own, |other| &other.source), Ok)?;
    let (kind, name, namespace) = &source;
    if kind != "HelmRepository" {
        return Err(Skip::new(format!("Flux ignores the version of a chart from a {kind}")));
    }
    let url = field(objects, (kind, name, namespace.as_deref()), |other| &other.url)?;
    Catalog::chart(&url, &chart).filter(|_| !url.contains('$')).ok_or(unusable)
}

/// The one value that objects of this name give. A kustomization may set the namespace later, so
/// it only breaks ties.
fn field<T: Clone + Ord>(
    objects: &[Object],
    (kind, name, namespace): (&str, &str, Option<&str>),
    get: impl Fn(&Object) -> &Option<T>,
) -> Result<T, Skip> {
    let named = objects.iter().filter(|object| object.kind == kind && object.name == name);
    let beside = named.clone().filter(|object| object.namespace.as_deref() == namespace);
    let mut values: BTreeSet<&T> = beside.filter_map(|object| get(object).as_ref()).collect();
    if values.is_empty() {
        values = named.filter_map(|object| get(object).as_ref()).collect();
    }
    match (values.first(), values.len()) {
        (Some(&value), 1) => Ok(value.clone()),
        (None, _) => Err(Skip::new(format!("no {kind} `{name}` found; add it to `bump.include`"))),
        _ => Err(Skip::new(format!("several {kind}s are named `{name}`"))),
    }
}
