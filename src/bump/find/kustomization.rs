//! What a kustomization pins: remote bases, URLs, `images`, `helmCharts` and inline patches.

use super::join::Identity;
use super::scan::Scan;
use super::{Found, images, is_kustomization, object, urls};
use crate::bump::pin::{Kind, Pin, Spelling};
use crate::registry::{Catalog, ImageName, ImageReference};
use crate::tree::RepoPath;
use crate::yaml::Node;

/// An `images` entry, as it bears on the manifests beside it.
pub struct Override {
    file: RepoPath,
    name: ImageName,
    new_name: Option<ImageName>,
    sets_version: bool,
}

/// An entry that gives an image another name, and leaves its tag to the manifests.
pub struct Rename {
    pub file: RepoPath,
    /// Whether it edits only what its own folder's kustomization includes. Otherwise that may be anything.
    pub is_kustomization: bool,
    pub name: ImageName,
    pub new_name: ImageName,
}

/// Adds what a kustomization pins.
pub fn scan(scan: &Scan, found: &mut Found) {
    for key in ["resources", "bases", "components", "crds", "generators", "transformers"] {
        found.pins.extend(scan.document[key].items().iter().filter_map(|it| urls::pin(scan, it)));
    }
    for item in scan.document["helmCharts"].items() {
        found.pins.extend(chart(scan, item));
        let owner = Identity::of_values(item["name"].text().unwrap_or_default());
        images::scan(scan, &owner, &item["valuesInline"], found);
    }
    scan_edits(scan, scan.document, found);
}

/// Adds the `images` and the patches of a kustomization, or of a deployer that has the same fields.
pub fn scan_edits(scan: &Scan, edits: &Node, found: &mut Found) {
    for entry in edits["images"].items().iter().chain(edits["imageTags"].items()) {
        image(scan, entry, found);
    }
    for key in ["patches", "patchesJson6902", "patchesStrategicMerge"] {
        scan_patches(scan, &edits[key], found);
    }
}

/// Adds what inline patches pin, and notes the target of each patch in a file.
pub fn scan_patches(scan: &Scan, patches: &Node, found: &mut Found) {
    for item in patches.items() {
        let target = item.get("target").map(Identity::of);
        found.pins.extend(urls::pin(scan, &item["path"]));
        let file = item["path"].text().and_then(|path| scan.file.parent().join(path));
        found.targets.extend(file.zip(target.clone()));
        let text = item.get("patch").unwrap_or(item);
        scan.inside(text, |patch| object::scan(patch, patch.document, target.as_ref(), found));
    }
}

fn image(scan: &Scan, entry: &Node, found: &mut Found) {
    // A name may come with the tag that it matches.
    let [name, new_name] =
        ["name", "newName"].map(|key| Some(ImageReference::parse(entry[key].text()?)?.name));
    let effective = if entry["newName"].is_null() { name.clone() } else { new_name.clone() };
    let pin = effective
        .and_then(|name| {
            images::tag_and_digest(
                scan,
                Kind::Image,
                Catalog::Oci(name),
                &entry["newTag"],
                &entry["digest"],
            )
        })
        .or_else(|| images::reference(scan, &entry["newName"]));
    let (file, sets_version, is_kustomization) =
        (scan.file.clone(), pin.is_some(), is_kustomization(scan.file));
    if let Some((name, new_name)) = name.clone().zip(new_name.clone()).filter(|_| !sets_version) {
        // A component edits the objects of whoever includes it.
        let is_kustomization =
            is_kustomization && scan.document["kind"].text() != Some("Component");
        found.renames.push(Rename { file: file.clone(), is_kustomization, name, new_name });
    }
    found.overrides.extend(name.filter(|_| is_kustomization).map(|name| Override {
        file,
        name,
        new_name,
        sets_version,
    }));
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
