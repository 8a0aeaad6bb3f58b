//! The published charts that Argo CD's Applications name.

use super::scan::Scan;
use crate::bump::pin::{Kind, Pin, Spelling};
use crate::registry::Catalog;

/// Finds the `targetRevision` of each source that is a chart, if the document is an Application.
pub fn pins(scan: &Scan) -> Vec<Pin> {
    let (document, mut pins) = (scan.document, Vec::new());
    if document["kind"].text() != Some("Application")
        || !document["apiVersion"].text().is_some_and(|api| api.starts_with("argoproj.io/"))
    {
        return pins;
    }
    let spec = &document["spec"];
    for source in spec["sources"].items().iter().chain([&spec["source"]]) {
        let (Some(url), Some(chart)) = (source["repoURL"].text(), source["chart"].text()) else {
            continue;
        };
        // A registry's address has no scheme.
        let url = if url.contains("://") { url.to_owned() } else { format!("oci://{url}") };
        let catalog = Catalog::chart(&url, chart).filter(|_| !url.contains(['$', '{']));
        let pin =
            catalog.and_then(|catalog| scan.whole(Kind::Chart, catalog, &source["targetRevision"]));
        pins.extend(pin.map(|pin| Pin { spelling: Spelling::Semantic, ..pin }));
    }
    pins
}
