//! Finds the pins in files. One file here for each way of writing a version.

mod annotated;
mod argo;
mod charts;
mod flux;
mod images;
mod join;
mod kustomization;
mod object;
mod patch;
mod scan;
mod settings;
mod template;
#[cfg(test)]
pub mod tests;
mod urls;

pub use kustomization::Rename;
pub use settings::revision_pins;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::chart_lock::lock_of;
use super::fragment::Fragment;
use super::pin::Pin;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Severity, Source};
use crate::k8s::Object;
use crate::kustomize::Kustomization;
use crate::tree::{RepoPath, Tree};
use join::{Identity, Parts};
use scan::Scan;

/// The words of which a manifest with a pin holds one. Any other is not worth parsing.
const PIN_KEYWORDS: [&str; 8] = [
    "image",
    "Image",
    "HelmRelease",
    "HelmChart",
    "Repository",
    "argoproj.io/",
    "FluxInstance",
    "renovate:",
];

/// The pins of some files.
#[derive(Default)]
pub struct Found {
    pub pins: Vec<Pin>,
    /// Files whose pins are unknown.
    pub faults: Vec<Diagnostic>,
    pub renames: Vec<Rename>,
    parts: Vec<join::Part>,
    overrides: Vec<kustomization::Override>,
    /// Each patch in a file of its own, with the objects that it is for.
    targets: Vec<(RepoPath, Identity)>,
}

/// What a search knows besides its files.
#[derive(Default)]
pub struct Context<'a> {
    /// The settings, whose units may have `images` and `patches`.
    pub config: Option<&'a Config>,
    /// The files that each environment reaches.
    pub reached: Vec<&'a BTreeSet<RepoPath>>,
}

/// Finds the pins of `files`, in the order of the files and of their lines.
pub fn find(tree: &dyn Tree, files: &[RepoPath], context: &Context) -> Found {
    let mut all = Found::default();
    let (kustomizations, others): (Vec<_>, Vec<_>) =
        files.iter().partition(|it| is_kustomization(it));
    let found: Vec<_> = kustomizations.par_iter().map(|file| in_file(tree, file, None)).collect();
    found.into_iter().for_each(|found| all.append(found));
    context.config.into_iter().for_each(|config| settings::scan_units(config, &mut all));
    let targets = one_target_each(&all.targets);
    let found: Vec<_> =
        others.par_iter().map(|file| in_file(tree, file, targets.get(file))).collect();
    found.into_iter().for_each(|found| all.append(found));

    let (annotated, mut others): (Vec<_>, Vec<_>) =
        all.pins.drain(..).partition(|pin| pin.kind == super::pin::Kind::Annotated);
    let parts = Parts::new(&all.parts, &context.reached);
    others.extend(parts.pins());
    all.renames.extend(parts.renames());
    kustomization::apply_overrides(&all.overrides, &mut others);
    all.pins = annotated::merge(annotated, distinct(others));
    all.pins.sort_by_cached_key(|pin| (pin.file.clone(), pin.location.bytes().start));
    all
}

impl Found {
    fn append(&mut self, other: Self) {
        self.pins.extend(other.pins);
        self.faults.extend(other.faults);
        self.renames.extend(other.renames);
        self.parts.extend(other.parts);
        self.overrides.extend(other.overrides);
        self.targets.extend(other.targets);
    }
}

/// Gives each patch one target. A patch that is used for several names is for none in particular.
fn one_target_each(targets: &[(RepoPath, Identity)]) -> BTreeMap<RepoPath, Identity> {
    let mut by_file = BTreeMap::new();
    for (file, target) in targets {
        let known = by_file.entry(file.clone()).or_insert(target.clone());
        known.name.take_if(|name| target.name.as_ref() != Some(name));
    }
    by_file
}

/// Drops the pins that an alias or a template leads to twice. Bytes that stand for the versions of several
/// dependencies are held, since no one version may suit them all.
fn distinct(mut pins: Vec<Pin>) -> Vec<Pin> {
    let place = |pin: &Pin| (pin.file.clone(), pin.location.bytes().start);
    pins.sort_by_cached_key(|pin| (place(pin), pin.name.clone()));
    pins.dedup_by(|a, b| place(a) == place(b) && a.name == b.name && a.version == b.version);
    for sharing in pins.chunk_by_mut(|a, b| place(a) == place(b)).filter(|it| it.len() > 1) {
        for pin in sharing.iter_mut().filter(|pin| pin.catalog.is_ok()) {
            pin.hold("one value is the version of several dependencies");
        }
    }
    pins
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
    let (file, owner, mut found) = (RepoPath::root(), Identity::default(), Found::default());
    for text in texts.into_iter().filter(|text| PIN_KEYWORDS.iter().any(|word| text.contains(word)))
    {
        let Ok(source) = Source::from_bytes(object.name(), text.into_bytes()) else { continue };
        let Ok(fragment) = Fragment::parse(&source, 0..source.text.len()) else { continue };
        for document in &fragment.nodes {
            images::scan(
                &Scan::new(&file, &source, &fragment, document),
                &owner,
                document,
                &mut found,
            );
        }
    }
    let in_values = Parts::new(&found.parts, &[]).pins();
    found.pins.extend(in_values.into_iter().filter(|pin| pin.catalog.is_ok()));
    found.pins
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

/// Reads one file, which may be a patch with a `target`.
fn in_file(tree: &dyn Tree, file: &RepoPath, target: Option<&Identity>) -> Found {
    let mut found = Found::default();
    // Only a kustomization is sure to be meant as YAML, and to matter.
    let severity = if is_kustomization(file) { Severity::Error } else { Severity::Warning };
    let source = match tree.bytes(file).and_then(|bytes| Source::from_bytes(file.as_str(), bytes)) {
        Ok(source) if is_generated(&source.text) => {
            return Found { pins: Vec::from_iter(flux::components(file, &source)), ..found };
        }
        Ok(source) => source,
        Err(error) => {
            found.faults.extend(is_yaml(file).then(|| error.with_severity(severity)));
            return found;
        }
    };
    let mut fragments = Vec::new();
    let is_chart = lock_of(file).is_some();
    let is_wanted = is_kustomization(file) || is_chart || target.is_some();
    // The values files of a chart in this repository speak of the same images.
    let is_values = file.name().starts_with("values")
        && tree.item(&file.parent().child("Chart.yaml")).is_some();
    let values = is_values.then(|| Identity::of_values(file.parent().as_str()));
    for bytes in if is_yaml(file) { worth_parsing(&source.text, is_wanted) } else { Vec::new() } {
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
            } else if is_chart {
                found.pins.extend(charts::pins(&scan, tree));
            } else {
                object::scan(&scan, document, target.or(values.as_ref()), &mut found);
            }
        }
    }
    found.pins.extend(annotated::pins(file, &source, &fragments));
    hold_if_encrypted(&source, &mut found);
    found
}

fn is_generated(text: &str) -> bool {
    text.lines().take(3).any(|line| {
        line.starts_with("# Generated by stackbridge")
            || (line.starts_with('#') && line.contains("DO NOT EDIT"))
    })
}

/// Holds the pins of a SOPS file, which signs the values that it leaves readable too.
fn hold_if_encrypted(source: &Arc<Source>, found: &mut Found) {
    let has_pins = !found.pins.is_empty() || !found.parts.is_empty();
    if has_pins && source.text.contains("ENC[AES256_GCM,") {
        let in_parts = found.parts.iter_mut().filter_map(|part| part.pin.as_mut());
        found
            .pins
            .iter_mut()
            .chain(in_parts)
            .for_each(|pin| pin.hold("the file is signed by SOPS"));
    }
}

/// The documents that may hold a pin. Most of a large repository's bytes are CRDs, which do not.
fn worth_parsing(text: &str, is_wanted: bool) -> Vec<Range<usize>> {
    let markers = text.match_indices("\n---").map(|(at, _)| at + 1);
    let markers =
        markers.filter(|at| text[at + 3..].chars().next().is_none_or(char::is_whitespace));
    let bounds: Vec<usize> = [0].into_iter().chain(markers).chain([text.len()]).collect();
    let documents = bounds.iter().zip(bounds.iter().skip(1)).map(|(start, end)| *start..*end);
    documents.filter(|bytes| is_wanted || may_hold_a_pin(&text[bytes.clone()])).collect()
}

fn may_hold_a_pin(document: &str) -> bool {
    !document.contains("\nkind: CustomResourceDefinition")
        && PIN_KEYWORDS.iter().any(|word| document.contains(word))
}
