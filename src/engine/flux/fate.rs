//! What Flux does with an object.

use super::{PRUNE, SSA};
use crate::config::OnRemoval;
use crate::engine::ApplyMode;
use crate::k8s::Object;
use crate::k8s::kinds::is_built_in;
use crate::k8s::kinds::is_crd;
use crate::model::{Event, Fate, SyncPolicy};

const FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
/// The Flux Operator heeds only its own marks (flux-operator docs/api/v1/resourceset.md).
const SET_PRUNE: &str = "fluxcd.controlplane.io/prune";
const SET_FORCE: &str = "fluxcd.controlplane.io/force";
const HELM_POLICY: &str = "helm.sh/resource-policy";
const RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";

/// Decides the fate of a `live` object that a Kustomization or a HelmRelease applied under `policy`.
pub fn of(policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
    if policy.is_release {
        return in_release(policy, live, event);
    }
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

/// Decides the fate of an object that Helm installed (helm pkg/action, upgrade.go and uninstall.go).
fn in_release(policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
    // To suspend a release only puts its upgrade off, and so keeps nothing from that.
    let (next, manifest) = match event {
        Event::DeployerRemoved if policy.is_suspended => {
            return Fate::Kept("suspend: true".to_owned());
        }
        Event::DeployerRemoved | Event::LeavesDeployer { .. } => {
            return Fate::deleted_unless(kept_by_helm(live));
        }
        Event::Update { next, manifest } | Event::ImmutableChange { next, manifest } => {
            (next, manifest)
        }
    };
    let events = manifest.annotation("helm.sh/hook").unwrap_or_default();
    // What becomes a hook, or moves to `crds/`, leaves the release's manifest.
    let leaves_manifest = kept_by_helm(live).is_none() && manifest.is_outside_release();
    match event {
        _ if leaves_manifest || events.contains("-upgrade") && !is_crd(manifest) => Fate::Recreated,
        _ if manifest.is_helm_hook() => {
            Fate::Kept("the hook does not run on an upgrade".to_owned())
        }
        _ if manifest.is_in_crds_folder() && next.skips_crd_updates => {
            Fate::Kept("crds: Skip".to_owned())
        }
        Event::ImmutableChange { .. } => Fate::Refused,
        _ => Fate::Updated,
    }
}

fn kept_by_helm(live: &Object) -> Option<String> {
    if live.is_outside_release() {
        return Some("Helm does not track it".to_owned());
    }
    let policy =
        live.annotation(HELM_POLICY).filter(|word| word.trim().eq_ignore_ascii_case("keep"));
    policy.map(|_| format!("{HELM_POLICY}: keep"))
}

/// Only `prune: disabled` counts. The switches that skip an apply protect a live object too, but
/// one that is written in git never reaches it (pkg ssa/manager_apply.go, `shouldSkipApply`).
fn keep_mark(policy: &SyncPolicy, live: &Object) -> Option<String> {
    let key = prune_key(policy);
    (policy.is_once || has(live, key, "disabled")).then(|| format!("{key}: disabled"))
}

/// Says what keeps an object that a hand-written deployer would delete.
pub fn keep_advice(policy: &SyncPolicy) -> String {
    if policy.is_release {
        return format!(
            "the annotation `{HELM_POLICY}: keep` on it, by a value or a post-renderer"
        );
    }
    format!("the annotation `{}: disabled` on it", prune_key(policy))
}

fn prune_key(policy: &SyncPolicy) -> &'static str {
    if policy.is_set { SET_PRUNE } else { PRUNE }
}

/// Whether a switch keeps the manifest from being applied to a live object.
pub fn is_skipped(manifest: &Object) -> bool {
    [(SSA, "IfNotPresent"), (SSA, "Ignore"), (RECONCILE, "disabled")]
        .iter()
        .any(|(key, value)| has(manifest, key, value))
}

/// Says how the object is applied. Flux passes a kind of client-go's scheme through its Go type, but
/// for the roles (pkg ssa/normalize/normalize.go).
pub fn apply_mode(policy: &SyncPolicy, object: &Object) -> Option<ApplyMode> {
    if policy.is_release {
        let is_test = object.annotation("helm.sh/hook").is_some_and(|it| it.starts_with("test"));
        return (!is_test).then_some(ApplyMode::Helm);
    }
    if has(object, SSA, "Ignore") || has(object, RECONCILE, "disabled") {
        return None;
    }
    let is_typed = is_built_in(object)
        && !matches!(
            object.kind(),
            "Role" | "ClusterRole" | "CustomResourceDefinition" | "APIService"
        );
    Some(if is_typed { ApplyMode::Normalized } else { ApplyMode::ServerSide })
}

/// A switch is a label or an annotation, with its value in any case (pkg ssa/utils/meta.go).
fn has(object: &Object, key: &str, value: &str) -> bool {
    let marks = [object.labels()[key].text(), object.annotation(key)];
    marks.into_iter().flatten().any(|mark| mark.eq_ignore_ascii_case(value))
}
