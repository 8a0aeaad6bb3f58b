//! The `dependencies` of a chart.

use super::join::{UNRESOLVED, catalog};
use super::scan::Scan;
use crate::bump::chart_lock;
use crate::bump::pin::{Kind, Pin, Skip, Spelling};
use crate::tree::Tree;

const LOCAL: &str = "a chart of this repository";

/// Finds the pins of a `Chart.yaml` or a `requirements.yaml`.
pub fn pins(scan: &Scan, tree: &dyn Tree) -> Vec<Pin> {
    let (mut pins, stale) = (Vec::new(), chart_lock::obstacle(tree, scan.file, scan.document));
    for dependency in scan.document["dependencies"].items() {
        let Some(name) = dependency["name"].text() else { continue };
        let Some(mut pin) = scan.whole(Kind::Chart, UNRESOLVED, &dependency["version"]) else {
            continue;
        };
        let catalog = match dependency["repository"].text().unwrap_or_default() {
            url if url.is_empty() || url.starts_with("file://") => Err(Skip::new(LOCAL)),
            url if !url.contains("://") => {
                Err(Skip::new("its repository is an alias; write the URL"))
            }
            url => catalog(url, Some(name)),
        };
        pin.name = catalog.as_ref().map_or(name.to_owned(), |catalog| catalog.name());
        let archive =
            scan.file.parent().child("charts").child(&format!("{name}-{}.tgz", pin.version));
        let is_copied = [scan.file.parent().child("charts").child(name), archive]
            .iter()
            .any(|it| tree.item(it).is_some());
        pin.catalog = pin.catalog.and(catalog);
        match &stale {
            _ if pin.catalog.as_ref().is_err_and(|skip| skip.0 == LOCAL) => {}
            Some(Skip(reason)) => pin.hold(reason),
            None if is_copied => {
                pin.hold("`charts/` has a copy of it; use `helm dependency update`")
            }
            None => {}
        }
        pins.push(Pin { spelling: Spelling::Semantic, ..pin });
    }
    pins
}
