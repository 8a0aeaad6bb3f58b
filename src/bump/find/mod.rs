//! Finds the pins in files. One file here for each way of writing a version.

mod annotated;
mod argo;
mod flux;
mod images;
mod kustomization;
mod revisions;
mod scan;
#[cfg(test)]
pub mod tests;
mod urls;

pub use revisions::revision_pins;

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::fragment::Fragment;
use super::pin::Pin;
use crate::diagnostic::{Diagnostic, Severity, Source};
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::tree::{RepoPath, Tree};
use scan::Scan;

/// The words of which a manifest with a pin holds one. Any other is not worth parsing.
const PIN_KEYWORDS: [&str; 7] =
    ["image", "Image", "HelmRelease", "HelmChart", "Repository", "targetRevision", "renovate:"];

/// The pins of some files.
#[derive(Default)]
pub struct Found {
    pub pins: Vec<Pin>,
    /// Files whose pins are unknown.
    pub faults: Vec<Diagnostic>,
    flux: Vec<flux::Object>,
    overrides: Vec<kustomization::Override>,
}

/// Finds the pins of `files`, in the order of the files and of their lines.
pub fn find(tree: &dyn Tree, files: &[RepoPath]) -> Found {
    let mut all = Found::default();
    for found in files.par_iter().map(|file| in_file(tree, file)).collect::<Vec<_>>() {
        all.pins.extend(found.pins);
        all.faults.extend(found.faults);
        all.flux.extend(found.flux);
        all.overrides.extend(found.overrides);
    }
    let (annotated, mut others): (Vec<_>, Vec<_>) =
        all.pins.drain(..).partition(|pin| pin.kind == super::pin::Kind::Annotated);
    others.extend(flux::pins(&all.flux));
    kustomization::apply_overrides(&all.overrides, &mut others);
    all.pins = annotated::merge(annotated, others);
    all.pins.sort_by_cached_key(|pin| (pin.file.clone(), pin.location.bytes().start));
    // An alias leads to the same bytes twice.
    all.pins.dedup_by(|a, b| {
        a.file == b.file && a.location.bytes() == b.location.bytes() && a.name == b.name
    });
    all
}

/// Finds the images in a rendered object, and in the charts' values that a ConfigMap holds.
pub fn rendered_images(object: &Object) -> Vec<Pin> {
    let mut texts = Vec::new();
    if object.is("", "ConfigMap") {
        texts.extend(
            object.node["data"].entries().filter_map(|(_, value)| value.text()).map(str::to_owned),
        );
    }
    if !matches!(object.kind(), "Secret" | "CustomResourceDefinition") {
        texts.extend(serde_json::to_string_pretty(&object.node).ok());
    }
    let (file, mut pins) = (RepoPath::root(), Vec::new());
    for text in texts.into_iter().filter(|text| PIN_KEYWORDS.iter().any(|word| text.contains(word)))
    {
        let Ok(source) = Source::from_bytes(object.name(), text.into_bytes()) else { continue };
        let Ok(fragment) = Fragment::parse(&source, 0..source.text.len()) else { continue };
        for document in &fragment.nodes {
            images::scan(&Scan::new(&file, &source, &fragment, document), document, &mut pins);
        }
    }
    pins
}

/// Whether the file's name says that it is YAML or JSON.
pub fn is_yaml(file: &RepoPath) -> bool {
    is_kustomization(file)
        || [".yaml", ".yml", ".json"].iter().any(|end| file.name().ends_with(end))
}

/// Whether the file has a kustomization's name.
pub fn is_kustomization(file: &RepoPath) -> bool {
    Kustomization::FILE_NAMES.contains(&file.name())
}

fn in_file(tree: &dyn Tree, file: &RepoPath) -> Found {
    let mut found = Found::default();
    // Only a kustomization is sure to be meant as YAML, and to matter.
    let severity = if is_kustomization(file) { Severity::Error } else { Severity::Warning };
    let source = match tree.bytes(file).and_then(|bytes| Source::from_bytes(file.as_str(), bytes)) {
        Ok(source) if is_generated(&source.text) => return found,
        Ok(source) => source,
        Err(error) => {
            found.faults.extend(is_yaml(file).then(|| error.with_severity(severity)));
            return found;
        }
    };
    let mut fragments = Vec::new();
    for bytes in if is_yaml(file) { worth_parsing(file, &source.text) } else { Vec::new() } {
        let is_template = ["{{", "{%"].iter().any(|mark| source.text[bytes.clone()].contains(mark));
        match Fragment::parse(&source, bytes) {
            Ok(fragment) => fragments.push(fragment),
            Err(_) if is_template && !is_kustomization(file) => {}
            Err(error) => {
                found.faults.push(error.with_severity(severity).note("its versions were not read"));
            }
        }
    }
    for fragment in &fragments {
        for document in &fragment.nodes {
            let scan = Scan::new(file, &source, fragment, document);
            if is_kustomization(file) {
                kustomization::scan(&scan, &mut found);
            } else {
                manifest(&scan, &mut found);
            }
        }
    }
    found.pins.extend(annotated::pins(file, &source, &fragments));
    hold_if_encrypted(&source, &mut found);
    found
}

/// Scans an object, a patch or a chart's values.
fn manifest(scan: &Scan, found: &mut Found) {
    if !matches!(scan.document["kind"].text(), Some("Secret" | "CustomResourceDefinition")) {
        images::scan(scan, scan.document, &mut found.pins);
        found.pins.extend(argo::pins(scan));
        found.flux.extend(flux::Object::read(scan));
    }
}

fn is_generated(text: &str) -> bool {
    text.lines().take(3).any(|line| {
        line.starts_with("# Generated by stackbridge")
            || (line.starts_with('#') && line.contains("DO NOT EDIT"))
    })
}

/// Holds the pins of a SOPS file, which signs the values that it leaves readable too.
fn hold_if_encrypted(source: &Arc<Source>, found: &mut Found) {
    let has_pins = !found.pins.is_empty() || !found.flux.is_empty();
    if has_pins && source.text.contains("ENC[AES256_GCM,") {
        let in_flux = found.flux.iter_mut().filter_map(|object| object.pin.as_mut());
        found.pins.iter_mut().chain(in_flux).for_each(|pin| pin.hold("the file is signed by SOPS"));
    }
}

/// The documents that may hold a pin. Most of a large repository's bytes are CRDs, which do not.
fn worth_parsing(file: &RepoPath, text: &str) -> Vec<Range<usize>> {
    let markers = text.match_indices("\n---").map(|(at, _)| at + 1);
    let markers =
        markers.filter(|at| text[at + 3..].chars().next().is_none_or(char::is_whitespace));
    let bounds: Vec<usize> = [0].into_iter().chain(markers).chain([text.len()]).collect();
    let documents = bounds.iter().zip(bounds.iter().skip(1)).map(|(start, end)| *start..*end);
    documents
        .filter(|bytes| is_kustomization(file) || may_hold_a_pin(&text[bytes.clone()]))
        .collect()
}

fn may_hold_a_pin(document: &str) -> bool {
    !document.contains("\nkind: CustomResourceDefinition")
        && PIN_KEYWORDS.iter().any(|word| document.contains(word))
}
