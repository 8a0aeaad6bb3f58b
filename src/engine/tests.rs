//! Each engine's verdict on an object, by its policy, its marks and what happens to it.

use serde_json::json;

use super::*;
use crate::config::OnRemoval;

const FLUX_KEEP: &str = "kustomize.toolkit.fluxcd.io/prune=disabled";
const FLUX_FORCE: &str = "kustomize.toolkit.fluxcd.io/force=enabled";
const HELM_KEEP: &str = "helm.sh/resource-policy=keep";
const CLAIM: (&str, &str) = ("v1", "PersistentVolumeClaim");
const CRD: (&str, &str) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const NAMESPACE: (&str, &str) = ("v1", "Namespace");

/// A mark is `key=value`, or Argo CD's sync options.
fn object((api_version, kind): (&str, &str), mark: &str) -> Object {
    let (key, value) = match mark.split_once('=').filter(|(key, _)| key.contains('/')) {
        Some(annotation) => annotation,
        None => ("argocd.argoproj.io/sync-options", mark),
    };
    let metadata = json!({"name": "a", "annotations": {key: value}});
    Object::from(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
}

/// Spells the fates when the object leaves its unit, when the unit goes, on an update, and on a
/// change of an immutable field.
fn fates(engine: EngineKind, policy: &SyncPolicy, live: &Object) -> String {
    let events = [
        Event::LeavesDeployer { next: policy },
        Event::DeployerRemoved,
        Event::Update { next: policy, manifest: live },
        Event::ImmutableChange { next: policy, manifest: live },
    ];
    let words = events.map(|event| match of(engine).fate(policy, live, event) {
        Fate::Kept(_) => "kept".to_owned(),
        fate => format!("{fate:?}").to_lowercase(),
    });
    words.join(" ")
}

#[test]
fn the_fate_of_an_object() {
    use EngineKind::{ArgoAppOfApps as Argo, Flux, K0s, Kluctl, Kpt, Plain, Template};
    let armed = SyncPolicy { prune: true, on_removal: OnRemoval::Delete, ..Default::default() };
    let keeping = SyncPolicy { prune: false, ..armed };
    let orphaning = SyncPolicy { on_removal: OnRemoval::Orphan, ..armed };
    let suspended = SyncPolicy { is_suspended: true, ..armed };
    let once = SyncPolicy { is_once: true, ..armed };
    let forced = SyncPolicy { force: true, ..armed };
    let server_side = SyncPolicy { is_server_side: true, ..armed };
    for (engine, policy, kind, mark, expected) in [
        (Flux, armed, CLAIM, "", "deleted deleted updated refused"),
        (Flux, armed, CRD, "", "deleted deleted updated refused"),
        (Flux, keeping, CLAIM, "", "kept deleted updated refused"),
        (Flux, orphaning, CLAIM, "", "deleted kept updated refused"),
        (Flux, suspended, CLAIM, "", "deleted kept kept refused"),
        (Flux, once, CLAIM, "", "kept kept kept kept"),
        (Flux, armed, CLAIM, FLUX_KEEP, "kept kept updated refused"),
        (Flux, armed, CLAIM, HELM_KEEP, "deleted deleted updated refused"),
        (Flux, armed, CLAIM, "Prune=false", "deleted deleted updated refused"),
        (Flux, armed, CLAIM, FLUX_FORCE, "deleted deleted updated recreated"),
        (Flux, forced, CLAIM, FLUX_KEEP, "kept kept updated recreated"),
        (Argo, armed, CLAIM, "", "deleted deleted updated refused"),
        (Argo, armed, CRD, "", "kept kept updated refused"),
        (Argo, keeping, CLAIM, "", "kept deleted updated refused"),
        (Argo, orphaning, CLAIM, "", "deleted kept updated refused"),
        (Argo, armed, CLAIM, "Prune=false", "kept deleted updated refused"),
        (Argo, armed, CLAIM, "Prune=confirm", "kept deleted updated refused"),
        (Argo, armed, CLAIM, "prune=false", "deleted deleted updated refused"),
        (Argo, armed, CLAIM, "Delete=false", "deleted kept updated refused"),
        (Argo, armed, CLAIM, HELM_KEEP, "deleted kept updated refused"),
        (Argo, armed, CLAIM, FLUX_KEEP, "deleted deleted updated refused"),
        (Argo, armed, CLAIM, "Force=true", "deleted deleted updated recreated"),
        (Argo, server_side, CLAIM, "Force=true", "deleted deleted updated refused"),
        (Argo, armed, CLAIM, "Replace=true", "deleted deleted refused refused"),
        (Argo, armed, CLAIM, "Replace=true, Force=true", "deleted deleted recreated recreated"),
        (Argo, armed, NAMESPACE, "Replace=true,Force=true", "deleted deleted updated refused"),
        (Plain, armed, CLAIM, "", "deleted deleted updated refused"),
        (Plain, orphaning, CLAIM, "", "deleted kept updated refused"),
        (Plain, orphaning, NAMESPACE, "", "kept kept updated refused"),
        (Plain, armed, CLAIM, HELM_KEEP, "kept kept updated refused"),
        (Plain, armed, CLAIM, FLUX_KEEP, "kept kept updated refused"),
        (Kluctl, armed, CLAIM, "", "deleted deleted updated refused"),
        (Kluctl, armed, CLAIM, "kluctl.io/skip-delete=true", "kept kept updated refused"),
        (Kpt, armed, CLAIM, "", "deleted kept updated refused"),
        (K0s, orphaning, CLAIM, HELM_KEEP, "deleted deleted updated refused"),
        (Template, armed, CLAIM, "", "unknown unknown updated refused"),
    ] {
        let found = fates(engine, &policy, &object(kind, mark));
        assert_eq!(found, expected, "{engine} {policy:?} {kind:?} {mark}");
    }
}

#[test]
fn an_engines_own_keep_marks_keep_an_object() {
    use EngineKind::{ArgoAppOfApps, ArgoApplicationset, Flux, Kluctl, Kpt, Plain};
    let armed = SyncPolicy { prune: true, on_removal: OnRemoval::Delete, ..Default::default() };
    for engine in [Flux, ArgoAppOfApps, ArgoApplicationset, Plain, Kluctl, Kpt] {
        let mut live = object(CLAIM, "Prune=confirm,Validate=false");
        for (key, value) in of(engine).keep_marks(&live) {
            live.mark("annotations", key, value.as_str());
        }
        assert_eq!(fates(engine, &armed, &live), "kept kept updated refused", "{engine}");
    }
}
