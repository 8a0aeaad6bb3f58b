//! The pins in stackbridge's own settings: each `revision`, and the units' `images` and `patches`.

use super::scan::Scan;
use super::{Found, kustomization};
use crate::bump::fragment::Fragment;
use crate::bump::pin::{Form, Kind, Pin, RevisionOwner, Skip, Slot};
use crate::config::Config;
use crate::diagnostic::Result;
use crate::registry::Catalog;
use crate::yaml::Node;

/// Adds what the units' own edits pin.
pub fn scan_units(config: &Config, found: &mut Found) {
    let Some(source) = &config.source else { return };
    let Ok(fragment) = Fragment::parse(source, 0..source.text.len()) else { return };
    let Some(document) = fragment.nodes.first() else { return };
    let scan = Scan::new(&config.path, source, &fragment, document);
    for level in document["environments"].entries().map(|(_, it)| it).chain([document]) {
        for unit in level["units"].entries().map(|(_, it)| it).chain([&level["defaults"]]) {
            kustomization::scan_edits(&scan, unit, found);
        }
    }
}

/// Finds the `revision`s. Each environment's are a dependency of their own, so that one can move
/// before the next.
pub fn revision_pins(config: &Config, repository: Option<&str>) -> Result<Vec<Pin>> {
    let (file, Some(source)) = (&config.path, &config.source) else { return Ok(Vec::new()) };
    let fragment = Fragment::parse(source, 0..source.text.len())?;
    let Some(document) = fragment.nodes.first() else { return Ok(Vec::new()) };
    let scan = Scan::new(file, source, &fragment, document);
    let mut pins = Vec::new();
    for (unit, settings) in document["units"].entries() {
        pins.extend(pin(&scan, repository, (None, Some(unit)), settings));
    }
    for (name, settings) in document["environments"].entries() {
        let url = settings["manifests"].text().or(repository);
        pins.extend(pin(&scan, url, (Some(name), None), settings));
        for (unit, settings) in settings["units"].entries() {
            pins.extend(pin(&scan, url, (Some(name), Some(unit)), settings));
        }
    }
    Ok(pins)
}

fn pin(
    scan: &Scan,
    url: Option<&str>,
    (environment, unit): (Option<&str>, Option<&str>),
    settings: &Node,
) -> Option<Pin> {
    let entries = &settings["revision"].as_map()?.0;
    let entry = entries.iter().find(|entry| entry.key == "tag" || entry.key == "commit")?;
    let parts = ["revision", environment.unwrap_or("units")].into_iter().chain(unit);
    let owner =
        RevisionOwner { environment: environment.map(Into::into), unit: unit.map(Into::into) };
    let catalog = Catalog::Git(url.unwrap_or_default().to_owned());
    let mut pin = scan.whole(Kind::Revision(owner), catalog, &entry.value)?;
    pin.name = parts.collect::<Vec<_>>().join("/");
    if url.is_none() {
        pin.catalog = Err(Skip::new("the repository's URL is unknown; set `repository`"));
    }
    if !pin.slots.is_empty() {
        pin.slots.push(Slot { bytes: entry.key_span.bytes(), form: Form::RevisionKey });
    }
    Some(pin)
}
