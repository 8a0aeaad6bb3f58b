//! Images in manifests, patches and charts' values.

use super::scan::Scan;
use crate::bump::pin::{Kind, Pin};
use crate::registry::{Catalog, ImageName, ImageReference};
use crate::yaml::Node;

/// Adds the pin of every image below `root`.
pub fn scan(scan: &Scan, root: &Node, pins: &mut Vec<Pin>) {
    root.walk(&mut |node| {
        for (key, value) in node.entries() {
            if matches!(key, "image" | "imageName") || key.ends_with("Image") {
                pins.extend(reference(scan, value).or_else(|| in_parts(scan, value)));
            }
        }
        if node["path"].text().is_some_and(|path| path.ends_with("/image")) {
            pins.extend(reference(scan, &node["value"]));
        }
    });
}

/// Reads `name:tag@digest`. An image with neither pins nothing.
pub fn reference(scan: &Scan, node: &Node) -> Option<Pin> {
    let ImageReference { name, tag, digest } = ImageReference::parse(node.text()?.trim_end())?;
    let no_tag = digest.as_ref().map(|digest| digest.start..digest.start);
    let mut pin = scan.part(Kind::Image, Catalog::Oci(name), node, tag.or(no_tag)?);
    if let Some(digest) = digest {
        scan.add_digest(&mut pin, node, digest);
    }
    Some(pin)
}

/// Reads the `registry`, `repository`, `tag` and `digest` that charts ask for.
fn in_parts(scan: &Scan, image: &Node) -> Option<Pin> {
    let repository = image["repository"].text()?;
    let name = match image["registry"].text().filter(|registry| !registry.is_empty()) {
        Some(registry) => ImageName::parse(&format!("{registry}/{repository}")),
        None => ImageName::parse(repository),
    };
    tag_and_digest(scan, Kind::Image, name?, &image["tag"], &image["digest"])
}

/// Reads two fields, of which either may be missing. People also write `tag@digest` in the first.
pub fn tag_and_digest(
    scan: &Scan,
    kind: Kind,
    name: ImageName,
    tag: &Node,
    digest: &Node,
) -> Option<Pin> {
    let catalog = Catalog::Oci(name);
    let own_digest = digest.text().filter(|text| !text.is_empty());
    let Some(text) = tag.text().filter(|text| !text.is_empty()) else {
        let mut pin = scan.part(kind, catalog, digest, 0..0);
        scan.add_digest(&mut pin, digest, 0..own_digest?.len());
        return Some(pin);
    };
    let end = text.find('@').unwrap_or(text.trim_end().len());
    let mut pin = scan.part(kind, catalog, tag, 0..end);
    match (text.contains('@'), own_digest) {
        (true, Some(_)) => pin.hold("has two digests"),
        (true, None) => scan.add_digest(&mut pin, tag, end + 1..text.trim_end().len()),
        (false, Some(value)) => scan.add_digest(&mut pin, digest, 0..value.trim_end().len()),
        (false, None) => {}
    }
    Some(pin)
}
