//! Flux's releases and sources, and Flux itself.

use std::sync::Arc;

use super::join::{Identity, Part, Role, UNRESOLVED, text};
use super::scan::Scan;
use super::{Found, images, kustomization};
use crate::bump::pin::{Form, Kind, Pin, Slot, Spelling};
use crate::diagnostic::Source;
use crate::registry::Catalog;
use crate::tree::RepoPath;
use crate::yaml::Node;

const VERSION_HEADER: &str = "# Flux Version: ";

/// Adds what one of Flux's objects pins, or a patch of one.
pub fn scan(scan: &Scan, identity: &Identity, spec: &Node, found: &mut Found) {
    let kind = identity.kind.as_str();
    if kind == "Kustomization" {
        return kustomization::scan_edits(scan, spec, found);
    }
    if kind == "FluxInstance" {
        let pin = scan.whole(Kind::Source, releases(), &spec["distribution"]["version"]);
        return found.pins.extend(pin.map(|pin| Pin { spelling: Spelling::Semantic, ..pin }));
    }
    for renderer in spec["postRenderers"].items() {
        kustomization::scan_edits(scan, &renderer["kustomize"], found);
    }
    let chart = if kind == "HelmRelease" { &spec["chart"]["spec"] } else { spec };
    let reference = &chart["sourceRef"];
    let source = text(&reference["name"]).map(|name| Identity {
        kind: reference["kind"].text().unwrap_or("HelmRepository").to_owned(),
        name: Some(name),
        namespace: text(&reference["namespace"]).or(identity.namespace.clone()),
    });
    found.parts.push(Part {
        url: text(&spec["url"]),
        chart: text(&chart["chart"]),
        source,
        pin: provisional_pin(scan, kind, chart),
        ..Part::new(scan, identity, Role::Flux)
    });
}

/// Reads the version from the comments that `flux bootstrap` puts above Flux's own objects.
pub fn components(file: &RepoPath, source: &Arc<Source>) -> Option<Pin> {
    let mut header = source.text.lines().take(4);
    let version = header.find_map(|line| line.strip_prefix(VERSION_HEADER))?.trim_end();
    let start = source.text.find(VERSION_HEADER)? + VERSION_HEADER.len();
    let bytes = start..start + version.len();
    let pin = Pin::new(Kind::Components, releases(), file, source.locate(bytes.clone()), version);
    Some(Pin { slots: vec![Slot { bytes, form: Form::Whole }], ..pin })
}

fn releases() -> Catalog {
    Catalog::GitHubReleases("fluxcd/flux2".into())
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
                images::tag_and_digest(
                    scan,
                    Kind::Source,
                    UNRESOLVED,
                    &reference["tag"],
                    &reference["digest"],
                )
            }),
        _ => None,
    }
}

fn semantic(scan: &Scan, kind: Kind, node: &Node) -> Option<Pin> {
    Some(Pin { spelling: Spelling::Semantic, ..scan.whole(kind, UNRESOLVED, node)? })
}
