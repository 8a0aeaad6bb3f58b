//! What Argo CD does with an object.

use crate::config::OnRemoval;
use crate::engine::ApplyMode;
use crate::k8s::Object;
use crate::k8s::kinds::is_crd;
use crate::model::{Event, Fate, SyncPolicy};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const COMPARE_OPTIONS: &str = "argocd.argoproj.io/compare-options";
pub const HOOK: &str = "argocd.argoproj.io/hook";
pub const HELM_HOOK: &str = "helm.sh/hook";
const HELM_POLICY: &str = "helm.sh/resource-policy";

/// Decides the fate of a `live` object that an Application applied under `policy`.
pub fn of(policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
    match event {
        // A set reads no option of its Applications (applicationset_controller.go, `deleteInCluster`).
        Event::LeavesDeployer { next } if policy.is_set => {
            Fate::deleted_unless((!next.prune).then(|| "applicationsSync".to_owned()))
        }
        Event::DeployerRemoved if policy.is_set => Fate::Deleted,
        Event::Update { .. } | Event::ImmutableChange { .. } if policy.is_set => Fate::Updated,
        Event::LeavesDeployer { next } => Fate::deleted_unless(kept_from_pruning(next, live)),
        Event::DeployerRemoved => Fate::deleted_unless(kept_from_cascade(policy, live)),
        // A hook is deleted before it is created again (gitops-engine/pkg/sync/hook/delete_policy.go).
        Event::Update { manifest, .. } if is_hook(manifest) && !is_hook(live) => Fate::Recreated,
        Event::Update { next, manifest } => match Apply::of(next, live, manifest) {
            Apply::ForcedReplace => Fate::Recreated,
            // A bound claim has a `volumeName`, which the manifest would take away.
            Apply::Replace if is_claim_without_volume(manifest) => Fate::Refused,
            _ => Fate::Updated,
        },
        Event::ImmutableChange { manifest, .. } if is_hook(manifest) => Fate::Recreated,
        Event::ImmutableChange { next, manifest } => match Apply::of(next, live, manifest) {
            Apply::ForcedReplace | Apply::ForcedPatch => Fate::Recreated,
            Apply::Replace | Apply::Patch => Fate::Refused,
        },
    }
}

/// Returns the object's own options with those that keep it. Without `IgnoreExtraneous`, one that
/// has left git would keep its Application out of sync, and hold back the later waves.
pub fn keep_marks(object: &Object) -> Vec<(&'static str, String)> {
    let mut marks = Vec::new();
    for (key, added) in
        [(SYNC_OPTIONS, "Prune=false,Delete=false"), (COMPARE_OPTIONS, "IgnoreExtraneous")]
    {
        let own = object.annotation(key).unwrap_or_default().split(',').map(str::trim);
        let own = own.filter(|option| {
            let (name, _) = option.split_once('=').unwrap_or((option, ""));
            !["", "Prune", "Delete", "IgnoreExtraneous"].contains(&name)
        });
        marks.push((key, own.chain([added]).collect::<Vec<_>>().join(",")));
    }
    marks
}

/// gitops-engine/pkg/sync/sync_context.go, `pruneObject`. A CRD gets no tracking mark, and so is
/// not pruned, unless its manifest names a namespace (controller/state.go).
fn kept_from_pruning(policy: &SyncPolicy, live: &Object) -> Option<String> {
    if !policy.prune {
        Some("prune: false".to_owned())
    } else if is_crd(live) && live.namespace().is_empty() {
        Some("Argo CD does not track a CRD".to_owned())
    } else if is_hook(live) {
        Some("it is a hook".to_owned())
    } else {
        kept_by_option(live, &["Prune=false", "Prune=confirm"])
    }
}

/// controller/appcontroller.go, `shouldBeDeleted`. `Prune=false` is no help here.
fn kept_from_cascade(policy: &SyncPolicy, live: &Object) -> Option<String> {
    if policy.on_removal == OnRemoval::Orphan {
        Some("onRemoval: orphan".to_owned())
    } else if is_crd(live) {
        Some("Argo CD does not delete a CRD".to_owned())
    } else if live.annotation(HELM_POLICY) == Some("keep") {
        Some(format!("{HELM_POLICY}: keep"))
    } else {
        kept_by_option(live, &["Delete=false", "Delete=confirm"])
    }
}

/// An object with an owner is left to that owner (gitops-engine/pkg/cache/cluster.go).
fn kept_by_option(live: &Object, options: &[&str]) -> Option<String> {
    if !live.node["metadata"]["ownerReferences"].items().is_empty() {
        return Some("it has an owner".to_owned());
    }
    let option = options.iter().find(|option| has_option(live, option))?;
    Some(format!("{SYNC_OPTIONS}: {option}"))
}

/// How an object is sent to the API server.
enum Apply {
    Patch,
    ForcedPatch,
    Replace,
    ForcedReplace,
}

impl Apply {
    /// gitops-engine/pkg/sync/sync_context.go, `applyObject`. The options are read from git or from
    /// the live object, and a server-side apply is never forced by a deletion.
    fn of(policy: &SyncPolicy, live: &Object, manifest: &Object) -> Self {
        let has = |option| has_option(live, option) || has_option(manifest, option);
        match (policy.replace || has("Replace=true"), has("Force=true")) {
            (true, true) if !is_crd(manifest) && !manifest.is("", "Namespace") => {
                Self::ForcedReplace
            }
            (true, _) => Self::Replace,
            (false, true) if !is_server_side(policy, manifest) => Self::ForcedPatch,
            (false, _) => Self::Patch,
        }
    }
}

fn is_server_side(policy: &SyncPolicy, manifest: &Object) -> bool {
    !has_option(manifest, "ServerSideApply=false")
        && (policy.is_server_side || has_option(manifest, "ServerSideApply=true"))
}

/// Says how the object is applied. A set makes its Applications from their Go type, and Helm's test and
/// rollback hooks have no phase to run in (gitops-engine/pkg/sync/hook/helm/type.go).
pub fn apply_mode(policy: &SyncPolicy, object: &Object) -> Option<ApplyMode> {
    let is_never_run = match (object.annotation(HOOK), object.annotation(HELM_HOOK)) {
        (Some(types), _) => types == "Skip",
        (None, events) => {
            events.is_some_and(|it| it.starts_with("test") || it.ends_with("rollback"))
        }
    };
    let is_replaced = policy.replace || has_option(object, "Replace=true");
    match is_server_side(policy, object) && !is_replaced {
        _ if policy.is_set || is_never_run => None,
        true => Some(ApplyMode::ServerSide),
        false => Some(ApplyMode::ClientSide),
    }
}

/// Options are matched as exact strings (gitops-engine/pkg/sync/resource/annotations.go).
fn has_option(object: &Object, option: &str) -> bool {
    object.annotation(SYNC_OPTIONS).unwrap_or_default().split(',').any(|word| word.trim() == option)
}

/// gitops-engine/pkg/sync/hook/hook.go, `IsHook`.
fn is_hook(object: &Object) -> bool {
    match object.annotation(HOOK) {
        Some(types) => types != "Skip",
        None => object.annotation(HELM_HOOK).is_some_and(|events| events != "crd-install"),
    }
}

fn is_claim_without_volume(manifest: &Object) -> bool {
    manifest.is("", "PersistentVolumeClaim") && manifest.node["spec"]["volumeName"].is_null()
}

/// Says what keeps an object that a hand-written deployer would delete.
pub fn keep_advice(policy: &SyncPolicy) -> String {
    if policy.is_set {
        "`preserveResourcesOnDeletion: true` for its set, and no finalizer in the template"
            .to_owned()
    } else {
        format!("the annotation `{SYNC_OPTIONS}: Prune=false,Delete=false` on it")
    }
}
