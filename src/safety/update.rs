//! The harm that can come to an object that stays in the stack.

use super::{Cause, release};
use crate::engine;
use crate::helm::volatile;
use crate::k8s::kinds::is_crd;
use crate::k8s::{Kinds, Object, immutable};
use crate::model::{Deployer, Event, Fate, UnitObject};
use crate::yaml::Node;

/// Finds what syncing the `old` object to the `new` one does besides updating it.
pub fn harm(old: UnitObject, new: UnitObject, kinds: &Kinds) -> Option<Cause> {
    let (was, is) = (&old.unit.deployer, &new.unit.deployer);
    let (live, manifest, next) = (old.object, new.object, &is.policy);
    if let Some(cause) = new_destination(was, is) {
        return Some(cause);
    }
    if engine::is_release(manifest)
        && let Some(what) = release::new_identity_as_written(old, new)
    {
        return Some(Cause::Reinstalled(what));
    }
    // A claim that is a hook is made anew by any upgrade, also if it stays as it is.
    let is_rerun = manifest.is("", "PersistentVolumeClaim")
        && manifest.is_helm_hook()
        && release::is_upgraded(old.unit, new.unit);
    let is_same =
        live.node == manifest.node && live.is_in_crds_folder() == manifest.is_in_crds_folder();
    if is_same && !is_rerun && was.policy.replace == next.replace {
        return None;
    }
    if volatile::has_random_name(manifest) {
        return Some(Cause::Recreated("gets another name each time".to_owned()));
    }
    let fate = |event| engine::of(is.engine).fate(&was.policy, live, event);
    let if_refused = fate(Event::ImmutableChange { next, manifest });
    if let Some(refusal) = immutable::refusal(live, manifest, kinds.crd(manifest)) {
        return match if_refused {
            Fate::Recreated => Some(Cause::Recreated(refusal.to_string())),
            Fate::Refused => Some(Cause::Refused(refusal.to_string())),
            _ => None,
        };
    }
    if let Some(versions) = dropped_versions(live, manifest) {
        return Some(match if_refused {
            Fate::Recreated => Cause::Recreated(format!("drops version {versions}")),
            _ => Cause::CrdVersionDropped(versions),
        });
    }
    match fate(Event::Update { next, manifest }) {
        Fate::Recreated => Some(Cause::Recreated(why_recreated(manifest, is).to_owned())),
        Fate::Refused => Some(Cause::Refused("is replaced whole, without its volume".to_owned())),
        _ => scale_down(live, manifest),
    }
}

/// An engine leaves its objects on the cluster that it no longer deploys to. Two engines name
/// clusters in their own ways, so only one engine's names are compared.
fn new_destination(was: &Deployer, is: &Deployer) -> Option<Cause> {
    let (from, to) = (&was.destination.clusters, &is.destination.clusters);
    let is_comparable =
        was.engine.family() == is.engine.family() && !was.is_fleet() && !is.is_fleet();
    (from != to && is_comparable)
        .then(|| Cause::NewDestination { from: from.first().cloned(), to: to.first().cloned() })
}

/// Lists the versions that a CRD no longer has, or no longer serves.
fn dropped_versions(live: &Object, manifest: &Object) -> Option<String> {
    let [before, after] = [live, manifest].map(|crd| crd.node["spec"]["versions"].items());
    let mut names = Vec::new();
    for old in before.iter().filter(|_| is_crd(manifest)) {
        let new = after.iter().find(|new| new["name"] == old["name"]);
        if new.is_none_or(|new| old["served"].is_true() && !new["served"].is_true()) {
            names.extend(old["name"].text().map(|name| format!("`{name}`")));
        }
    }
    (!names.is_empty()).then(|| names.join(", "))
}

fn why_recreated(manifest: &Object, deployer: &Deployer) -> &'static str {
    match deployer.policy.is_release {
        true if manifest.is_helm_hook() => "is a hook of its release",
        true => "moves from its chart's templates to `crds/`",
        false => "is replaced at each sync",
    }
}

/// A StatefulSet under `whenScaled: Delete` deletes the claims of the pods that it stops.
fn scale_down(live: &Object, manifest: &Object) -> Option<Cause> {
    let spec = &manifest.node["spec"];
    let deletes = manifest.is("apps", "StatefulSet")
        && spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"].text() == Some("Delete")
        && !spec["volumeClaimTemplates"].items().is_empty();
    (deletes && replicas(spec) < replicas(&live.node["spec"])).then_some(Cause::ScaledDown)
}

fn replicas(spec: &Node) -> i128 {
    spec["replicas"].as_scalar().and_then(|count| count.as_int()).unwrap_or(1)
}
