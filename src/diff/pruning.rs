//! Whether an engine deletes an object that has left its unit.

use crate::config::{EngineKind, OnRemoval};
use crate::engine::is_kept;
use crate::k8s::Object;
use crate::stack::Unit;

const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// `after` is the same unit after the change, if it is still there.
pub fn is_pruned(engine: EngineKind, object: &Object, before: &Unit, after: Option<&Unit>) -> bool {
    match engine {
        // What a user's template prunes is unknown, and a danger too many is the smaller harm.
        EngineKind::K0s | EngineKind::Template => return true,
        EngineKind::Kluctl => return !is_kept(before, object),
        EngineKind::Kpt => return after.is_some() && !is_kept(before, object),
        _ => {}
    }
    let (is_deleted, argo_option) = match after {
        Some(unit) => (unit.prunes(), "Prune=false"),
        None => (before.on_removal() == OnRemoval::Delete, "Delete=false"),
    };
    let is_exempt = if engine == EngineKind::Flux {
        let marks = [object.annotation(FLUX_PRUNE), object.labels()[FLUX_PRUNE].text()];
        marks.into_iter().flatten().any(|mark| mark.eq_ignore_ascii_case("disabled"))
    } else {
        let mut options = object.annotation(ARGO_OPTIONS).unwrap_or_default().split(',');
        engine.is_argo() && options.any(|option| option.trim() == argo_option)
    };
    is_deleted && !is_exempt
}
