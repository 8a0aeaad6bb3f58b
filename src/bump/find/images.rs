//! Images in manifests, patches and charts' values.

use super::Found;
use super::join::{Identity, Part, Role, UNRESOLVED, text};
use super::scan::Scan;
use crate::bump::pin::{Kind, Pin};
use crate::registry::{Catalog, ImageReference};
use crate::yaml::Node;

/// Adds the pin of every image below `root`, which is `owner` or its values.
pub fn scan(scan: &Scan, owner: &Identity, root: &Node, found: &mut Found) {
    visit(scan, owner, root, &mut Vec::new(), found);
}

fn visit<'a>(
    scan: &Scan,
    owner: &Identity,
    node: &'a Node,
    path: &mut Vec<&'a str>,
    found: &mut Found,
) {
    let key = path.last().copied().unwrap_or_default();
    let is_image = key == "imageName" || key.ends_with("Image") || key.ends_with("image");
    if is_image {
        found.pins.extend(reference(scan, node));
    }
    let is_among_images = || {
        path.iter().any(|key| key.ends_with("images") || key.ends_with("Images") || *key == "image")
    };
    if node.as_map().is_some()
        && (is_image || node.get("repository").is_some() && is_among_images())
    {
        in_parts(scan, owner, node, path, found);
    }
    if node["path"].text().is_some_and(|path| path.ends_with("/image")) {
        found.pins.extend(reference(scan, &node["value"]));
    }
    // An item of a list goes by its name, since a patch may have it elsewhere.
    let items = node.items().iter().map(|item| (item["name"].text().unwrap_or("-"), item));
    for (key, value) in node.entries().chain(items) {
        path.push(key);
        visit(scan, owner, value, path, found);
        path.pop();
    }
}

/// Reads `name:tag@digest`. An image with neither pins nothing.
pub fn reference(scan: &Scan, node: &Node) -> Option<Pin> {
    reference_from(scan, node, 0)
}

/// Like [`reference`], for the node's text from byte `start` on.
pub fn reference_from(scan: &Scan, node: &Node, start: usize) -> Option<Pin> {
    let ImageReference { name, tag, digest } =
        ImageReference::parse(node.text()?.get(start..)?.trim_end())?;
    let [tag, digest] = [tag, digest].map(|part| part.map(|it| start + it.start..start + it.end));
    let no_tag = digest.as_ref().map(|digest| digest.start..digest.start);
    let mut pin = scan.part(Kind::Image, Catalog::Oci(name), node, tag.or(no_tag)?);
    if let Some(digest) = digest {
        scan.add_digest(&mut pin, node, digest);
    }
    Some(pin)
}

/// Reads the `registry`, `repository`, `tag` and `digest` that charts ask for, under any of their usual
/// names. Another file may have the repository of a tag.
fn in_parts(scan: &Scan, owner: &Identity, image: &Node, path: &[&str], found: &mut Found) {
    let first = |keys: &[&str]| {
        keys.iter().map(|key| &image[*key]).find(|it| text(it).is_some()).unwrap_or(Node::null())
    };
    let (url, registry) = (text(&image["repository"]), text(&image["registry"]));
    let tag = if url.is_some() { first(&["tag", "version"]) } else { &image["tag"] };
    let mut pin =
        tag_and_digest(scan, Kind::Image, UNRESOLVED, tag, first(&["digest", "sha", "sha256"]));
    if let Some(empty) = image.get("tag").filter(|_| url.is_some() && pin.is_none()) {
        let held = pin.insert(scan.part(Kind::Image, UNRESOLVED, empty, 0..0));
        held.hold("its `tag` is empty, so the chart decides");
    }
    if url.is_some() || registry.is_some() || pin.is_some() {
        found.parts.push(Part {
            url,
            registry,
            pin,
            ..Part::new(scan, owner, Role::Image(path.join(".")))
        });
    }
}

/// Reads two fields, of which either may be missing. People also write `tag@digest` in the first.
pub fn tag_and_digest(
    scan: &Scan,
    kind: Kind,
    catalog: Catalog,
    tag: &Node,
    digest: &Node,
) -> Option<Pin> {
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
