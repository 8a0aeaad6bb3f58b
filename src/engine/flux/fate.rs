//! What Flux does with an object.

use super::{PRUNE, SSA};
use crate::config::OnRemoval;
use crate::k8s::Object;
use crate::model::{Event, Fate, SyncPolicy};

const FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
/// The Flux Operator heeds only its own marks (flux-operator docs/api/v1/resourceset.md).
const SET_PRUNE: &str = "fluxcd.controlplane.io/prune";
const SET_FORCE: &str = "fluxcd.controlplane.io/force";
const RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";

/// Decides the fate of a `live` object that a Kustomization applied under `policy`.
pub fn of(policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
    match event {
        // internal/controller/kustomization_controller.go, `prune` and `finalize`.
        Event::LeavesDeployer { next } if !next.prune => Fate::Kept("prune: false".to_owned()),
        Event::DeployerRemoved if policy.is_suspended => Fate::Kept("suspend: true".to_owned()),
        Event::DeployerRemoved if policy.on_removal == OnRemoval::Orphan => {
            Fate::Kept("onRemoval: orphan".to_owned())
        }
        Event::LeavesDeployer { .. } | Event::DeployerRemoved => {
            Fate::deleted_unless(keep_mark(policy, live))
        }
        Event::Update { next, .. } if next.is_suspended => Fate::Kept("suspend: true".to_owned()),
        Event::Update { next, manifest } | Event::ImmutableChange { next, manifest }
            if next.is_once || is_skipped(manifest) =>
        {
            Fate::Kept("it is not applied again".to_owned())
        }
        Event::Update { .. } => Fate::Updated,
        // Force is read from git or from the live object, and heeds no keep mark. The old spec may
        // be the one that meets the change (pkg ssa/manager_apply.go, `shouldForceApply`).
        Event::ImmutableChange { next, manifest } => {
            let key = if policy.is_set { SET_FORCE } else { FORCE };
            let is_marked = [live, manifest].iter().any(|object| has(object, key, "enabled"));
            if policy.force || next.force || is_marked { Fate::Recreated } else { Fate::Refused }
        }
    }
}

/// Only `prune: disabled` counts. The switches that skip an apply protect a live object too, but
/// one that is written in git never reaches it (pkg ssa/manager_apply.go, `shouldSkipApply`).
fn keep_mark(policy: &SyncPolicy, live: &Object) -> Option<String> {
    let key = prune_key(policy);
    (policy.is_once || has(live, key, "disabled")).then(|| format!("{key}: disabled"))
}

/// Says what keeps an object that a hand-written deployer would delete.
pub fn keep_advice(policy: &SyncPolicy) -> String {
    format!("the annotation `{}: disabled` on it", prune_key(policy))
}

fn prune_key(policy: &SyncPolicy) -> &'static str {
    if policy.is_set { SET_PRUNE } else { PRUNE }
}

fn is_skipped(manifest: &Object) -> bool {
    [(SSA, "IfNotPresent"), (SSA, "Ignore"), (RECONCILE, "disabled")]
        .iter()
        .any(|(key, value)| has(manifest, key, value))
}

/// A switch is a label or an annotation, with its value in any case (pkg ssa/utils/meta.go).
fn has(object: &Object, key: &str, value: &str) -> bool {
    let marks = [object.labels()[key].text(), object.annotation(key)];
    marks.into_iter().flatten().any(|mark| mark.eq_ignore_ascii_case(value))
}
