use serde_json::{Value, json};

use super::live::{ABSENT, Absence, Live};
use crate::engine::{Posture, UNIT_LABEL, Wait};
use crate::k8s::ObjectId;
use crate::k8s::json::set;
use crate::lock::handover::EngineObject;
use crate::model::OwnerIndex;

fn owner(api_version: &str, kind: &str, rest: Value) -> Value {
    let mut object = json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "dev-db", "namespace": "ns", "generation": 2, "labels": {UNIT_LABEL: "db"}},
    });
    rest.as_object().unwrap().iter().for_each(|(key, value)| object[key] = value.clone());
    object
}

fn kustomization(posture: Option<Posture>) -> Value {
    let status = json!({
        "observedGeneration": 2,
        "conditions": [{"type": "Ready", "status": "True", "message": "why"}],
        "inventory": {"entries": [{"id": "shop_db__Service"}]},
    });
    let rest = json!({"spec": {"prune": true}, "status": status});
    let mut object = owner("kustomize.toolkit.fluxcd.io/v1", "Kustomization", rest);
    posture.inspect(|posture| posture.put_on(&mut object));
    object
}

fn application(posture: Option<Posture>) -> Value {
    let source = json!({"path": "apps/db"});
    let rest = json!({
        "spec": {"source": source, "syncPolicy": {"automated": {"prune": true}}},
        "status": {
            "sync": {"status": "Synced", "comparedTo": {"source": source}},
            "health": {"status": "Healthy"},
            "history": [{}],
            "resources": [{"kind": "Service", "namespace": "shop", "name": "db", "status": "Synced"}],
        },
    });
    let mut object = owner("argoproj.io/v1alpha1", "Application", rest);
    posture.inspect(|posture| posture.put_on(&mut object));
    object
}

fn with(mut object: Value, path: &str, value: Value) -> Value {
    set(&mut object, &path.split('.').collect::<Vec<_>>(), value);
    object
}

/// The first of `objects` is the one that is waited for.
fn reasons(objects: &[Value], ask: impl Fn(&Live, &[EngineObject]) -> Vec<Wait>) -> String {
    let live = Live(objects.iter().map(|o| (EngineObject::of(o).unwrap(), o.clone())).collect());
    let waits = ask(&live, &[live.0[0].0.clone()]);
    waits.into_iter().map(|wait| wait.reason).collect::<Vec<_>>().join("; ")
}

fn owner_index(service_unit: &str) -> OwnerIndex {
    let home = |kind, unit: &str| (ObjectId::new("", kind, "shop", "db"), unit.to_owned());
    OwnerIndex([home("Service", service_unit), home("Secret", "db")].into())
}

#[test]
fn disarmed_means_that_nothing_syncs_and_nothing_can_be_deleted() {
    let (flux, argo) =
        (kustomization(Some(Posture::Disarmed)), application(Some(Posture::Disarmed)));
    let finalizer = |name: &str| with(argo.clone(), "metadata.finalizers", json!([name]));
    for (live, expected) in [
        (flux.clone(), ""),
        (argo.clone(), ""),
        (kustomization(None), "can still delete"),
        (kustomization(Some(Posture::Adopting)), "is not suspended"),
        (with(flux, "spec.deletionPolicy", json!("Delete")), "can still delete"),
        (application(None), "still syncs"),
        (finalizer("resources-finalizer.argocd.argoproj.io/background"), "still has the finalizer"),
        (finalizer("post-delete-finalizer.argocd.argoproj.io"), "would run its delete hooks"),
        (with(argo.clone(), "status.operationState.phase", json!("Running")), "is in the middle"),
    ] {
        let said =
            reasons(&[live], |live, owners| live.until_disarmed(owners, Absence::Unexpected));
        assert!(said.starts_with(expected) && said.is_empty() == expected.is_empty(), "{said}");
    }
}

#[test]
fn an_absent_object_is_not_disarmed_except_on_the_way_back() {
    let owners = [EngineObject::of(&kustomization(None)).unwrap()];
    assert_eq!(Live::default().until_disarmed(&owners, Absence::Unexpected)[0].reason, ABSENT);
    assert!(Live::default().until_disarmed(&owners, Absence::Allowed).is_empty());
}

#[test]
fn a_set_answers_for_its_applications() {
    let mut set = owner("argoproj.io/v1alpha1", "ApplicationSet", json!({"spec": {}}));
    Posture::Disarmed.put_on(&mut set);
    let parent = json!([{"kind": "ApplicationSet", "name": "dev-db"}]);
    let objects = [set, with(application(None), "metadata.ownerReferences", parent)];
    let disarmed =
        reasons(&objects, |live, owners| live.until_disarmed(owners, Absence::Unexpected));
    assert_eq!(disarmed, "still syncs automatically");
    let orphan = Live(vec![(EngineObject::of(&objects[1]).unwrap(), objects[1].clone())]);
    let [set, application] = objects.map(|object| [EngineObject::of(&object).unwrap()]);
    assert_eq!(orphan.until_gone(&set, &[], None).len(), 1);
    assert!(orphan.until_gone(&application, &set, None).is_empty());
}

#[test]
fn adopted_means_that_this_spec_has_been_applied() {
    let (flux, argo) =
        (kustomization(Some(Posture::Adopting)), application(Some(Posture::Adopting)));
    let behind = |pruning| json!([{"kind": "Pod", "name": "a", "status": "OutOfSync", "requiresPruning": pruning}]);
    for (live, expected) in [
        (flux.clone(), ""),
        (argo.clone(), ""),
        (with(argo.clone(), "status.resources", behind(true)), ""),
        (with(argo.clone(), "status.resources", behind(false)), "has not synced Pod/a"),
        (kustomization(Some(Posture::Disarmed)), "is not at this step yet"),
        (with(flux.clone(), "metadata.generation", json!(3)), "has not been reconciled yet"),
        (
            with(flux, "status.conditions", json!([{"type": "Ready", "message": "x"}])),
            "is not ready: x",
        ),
        (
            with(argo.clone(), "spec.source.path", json!("new")),
            "has not been compared with git yet",
        ),
        (with(argo.clone(), "status.health.status", json!("Missing")), "is not healthy: Missing"),
        (
            with(argo, "status.history", json!([])),
            "needs one sync to mark its objects, which has been asked for",
        ),
    ] {
        assert_eq!(
            reasons(&[live], |live, owners| live.until_adopted(owners, &owner_index("db"))),
            expected
        );
    }
}

#[test]
fn a_unit_is_not_armed_while_it_holds_an_object_that_has_moved() {
    for live in [kustomization(Some(Posture::Adopting)), application(Some(Posture::Adopting))] {
        assert_eq!(
            reasons(&[live], |live, owners| live.until_adopted(owners, &owner_index("web"))),
            "still holds Service/shop/db, which now belongs to the unit `web`"
        );
    }
}

#[test]
fn a_root_that_is_syncing_is_waited_for() {
    let syncing = with(application(None), "operation", json!({"sync": {}}));
    for (root, expected) in [(application(None), ""), (syncing, "is in the middle of a sync")] {
        let said = reasons(&[root], |live, ids| Vec::from_iter(live.until_idle(&ids[0])));
        assert_eq!(said, expected);
    }
}

#[test]
fn only_a_disarmed_object_that_has_outlived_its_root_is_deleted_again() {
    let root = with(application(None), "metadata.name", json!("dev"));
    let disarmed = application(Some(Posture::Disarmed));
    let finalizer = json!(["resources-finalizer.argocd.argoproj.io"]);
    for (objects, is_deleted) in [
        (vec![disarmed.clone()], true),
        (vec![disarmed.clone(), root.clone()], false),
        (vec![with(disarmed.clone(), "metadata.finalizers", finalizer)], false),
        (vec![application(None)], false),
    ] {
        let old = [&root, &disarmed].map(|object| EngineObject::of(object).unwrap());
        let live =
            Live(objects.iter().map(|o| (EngineObject::of(o).unwrap(), o.clone())).collect());
        let waits = live.until_gone(&old, &[], old.first());
        assert_eq!(waits.len(), objects.len());
        assert_eq!(waits.iter().any(|wait| wait.nudge.is_some()), is_deleted, "{objects:?}");
    }
}
