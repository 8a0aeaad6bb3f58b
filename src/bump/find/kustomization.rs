//! What a kustomization pins: remote bases, URLs, `images`, `helmCharts` and inline patches.

use super::scan::Scan;
use super::{Found, images, urls};
use crate::bump::pin::{Kind, Pin, Spelling};
use crate::registry::{Catalog, ImageName};
use crate::tree::RepoPath;
use crate::yaml::Node;

/// An `images` entry, as it bears on the manifests beside it.
pub struct Override {
    file: RepoPath,
    name: ImageName,
    new_name: Option<ImageName>,
    sets_version: bool,
}

/// Adds what a kustomization pins.
pub fn scan(scan: &Scan, found: &mut Found) {
    for (key, list) in scan.document.entries() {
        for item in list.items() {
            match key {
                "resources" | "bases" | "components" | "crds" | "generators" | "transformers" => {
                    found.pins.extend(urls::pin(scan, item));
                }
                "images" | "imageTags" => image(scan, item, found),
                "helmCharts" => {
                    found.pins.extend(chart(scan, item));
                    images::scan(scan, &item["valuesInline"], &mut found.pins);
                }
                "patches" | "patchesJson6902" | "patchesStrategicMerge" => {
                    found.pins.extend(urls::pin(scan, &item["path"]));
                    let text = item.get("patch").unwrap_or(item);
                    scan.inside(text, |patch| super::manifest(patch, found));
                }
                _ => {}
            }
        }
    }
}

fn image(scan: &Scan, entry: &Node, found: &mut Found) {
    let [name, new_name] =
        ["name", "newName"].map(|key| entry[key].text().and_then(ImageName::parse));
    let effective = if entry["newName"].is_null() { name.clone() } else { new_name.clone() };
    let pin = effective
        .and_then(|name| {
            images::tag_and_digest(scan, Kind::Image, name, &entry["newTag"], &entry["digest"])
        })
        .or_else(|| images::reference(scan, &entry["newName"]));
    let (file, sets_version) = (scan.file.clone(), pin.is_some());
    found.overrides.extend(name.map(|name| Override { file, name, new_name, sets_version }));
    found.pins.extend(pin);
}

fn chart(scan: &Scan, entry: &Node) -> Option<Pin> {
    let catalog = Catalog::chart(entry["repo"].text()?, entry["name"].text()?)?;
    let pin = scan.whole(Kind::Chart, catalog, &entry["version"])?;
    Some(Pin { spelling: Spelling::Semantic, ..pin })
}

/// Holds or renames each image that its own folder's kustomization replaces. It is a placeholder,
/// and may not exist.
pub fn apply_overrides(overrides: &[Override], pins: &mut [Pin]) {
    let mut by_folder = std::collections::BTreeMap::<_, Vec<_>>::new();
    for entry in overrides {
        by_folder.entry(entry.file.parent()).or_default().push(entry);
    }
    for pin in pins.iter_mut().filter(|pin| pin.kind == Kind::Image) {
        let mut entries = by_folder.get(&pin.file.parent()).into_iter().flatten();
        let Ok(Catalog::Oci(image)) = &pin.catalog else { continue };
        let Some(entry) = entries.find(|entry| entry.file != pin.file && entry.name == *image)
        else {
            continue;
        };
        if entry.sets_version {
            pin.hold("replaced by the `images` entry beside it");
        } else if let Some(new_name) = &entry.new_name {
            (pin.name, pin.catalog) = (new_name.to_string(), Ok(Catalog::Oci(new_name.clone())));
        }
    }
}
