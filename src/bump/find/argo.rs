//! The sources of Argo CD's Applications: their revisions, and the images that they override.

use super::join::{self, Identity, Part, Parts, Role, UNRESOLVED, text};
use super::scan::Scan;
use super::{Found, Rename, images, kustomization, patch};
use crate::bump::pin::{Kind, Pin, Skip, Spelling};
use crate::registry::{Catalog, ImageName, ImageReference};
use crate::yaml::Node;

/// Adds what an Application pins, or a patch of one.
pub fn scan(scan: &Scan, identity: &Identity, spec: &Node, found: &mut Found) {
    let listed = spec["sources"].items().iter().enumerate().map(|(at, it)| (Some(at), it));
    for (index, source) in listed.chain([(None, &spec["source"])]) {
        found.parts.push(Part {
            url: text(&source["repoURL"]),
            chart: text(&source["chart"]),
            has_path: source.get("path").or(source.get("ref")).is_some(),
            pin: scan.whole(Kind::Source, UNRESOLVED, &source["targetRevision"]),
            ..Part::new(scan, identity, Role::ArgoSource(index))
        });
        for entry in source["kustomize"]["images"].items() {
            image(scan, entry, found);
        }
        kustomization::scan_patches(scan, &source["kustomize"]["patches"], found);

        // Each source has a chart of its own, and so values of its own.
        let name = identity.name.as_deref().unwrap_or_default();
        let owner =
            Identity::of_values(index.map_or(name.to_owned(), |at| format!("{name}[{at}]")));
        let helm = &source["helm"];
        scan.inside(&helm["values"], |values| images::scan(values, &owner, values.document, found));
        let mut parameters = Node::null().clone();
        for parameter in helm["parameters"].items() {
            let path: Vec<_> = parameter["name"].text().unwrap_or_default().split('.').collect();
            patch::set(&mut parameters, &path, &parameter["value"]);
        }
        images::scan(scan, &owner, &parameters, found);
        images::scan(scan, &owner, &helm["valuesObject"], found);
    }
}

/// Reads `name:tag`, which may follow an `old=`.
fn image(scan: &Scan, entry: &Node, found: &mut Found) {
    let text = entry.text().unwrap_or_default();
    let (old, new) = text.split_once('=').unwrap_or(("", text));
    let pin = images::reference_from(scan, entry, text.len() - new.len());
    if let (None, Some(name), Some(new)) = (&pin, ImageName::parse(old), ImageReference::parse(new))
    {
        found.renames.push(Rename {
            file: scan.file.clone(),
            is_kustomization: false,
            name,
            new_name: new.name,
        });
    }
    found.pins.extend(pin);
}

/// Finds the catalog of a source's revision, and tells the pin if that is a chart's.
pub fn resolve(pin: &mut Pin, parts: &Parts, part: &Part) -> Result<Catalog, Skip> {
    let url = parts.own_or_joined(part, |it| &it.url)?;
    // A patch may leave out the chart. Its source is one if any source of that name is.
    let mut alike =
        parts.named(&part.role, &part.identity).filter(|it| it.identity.name == part.identity.name);
    let is_chart = part.chart.is_some() || !part.has_path && alike.any(|it| it.chart.is_some());
    let chart = is_chart.then(|| parts.own_or_joined(part, |it| &it.chart)).transpose()?;
    let Some(chart) = chart else { return join::catalog(&url, None) };
    (pin.kind, pin.spelling) = (Kind::Chart, Spelling::Semantic);
    // A registry's address has no scheme.
    let url = if url.contains("://") { url } else { format!("oci://{url}") };
    join::catalog(&url, Some(&chart))
}
