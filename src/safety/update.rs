//! The harm that can come to an object that stays in the stack.

use super::Cause;
use crate::engine;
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
    if let Some(cause) = reinstall(old, new) {
        return Some(cause);
    }
    if live.node == manifest.node && was.policy.replace == next.replace {
        return None;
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
        Fate::Recreated => Some(Cause::Recreated("is replaced at each sync".to_owned())),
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

/// helm-controller uninstalls a release whose identity changes, and installs it anew
/// (internal/action/verify.go, `ReleaseTargetChanged`).
fn reinstall(old: UnitObject, new: UnitObject) -> Option<Cause> {
    let manifest = new.object;
    if !manifest.is("helm.toolkit.fluxcd.io", "HelmRelease") {
        return None;
    }
    let strategy = manifest.node["spec"]["upgrade"]["chartNameChangeStrategy"].text();
    let mut parts = release_identity(old).into_iter().zip(release_identity(new));
    let (_, (what, _)) = parts.find(|((what, old), (_, new))| match (old, new) {
        _ if *what == "chart" && strategy == Some("InPlaceUpdate") => false,
        (Some(old), Some(new)) => old != new,
        _ => false,
    })?;
    Some(Cause::Reinstalled(what))
}

/// Returns the values in effect. A `chartRef` gives the chart's name only if its source is in the unit.
fn release_identity(
    UnitObject { unit, object: release }: UnitObject,
) -> [(&'static str, Option<String>); 4] {
    let spec = &release.node["spec"];
    let [target, storage, name] = ["targetNamespace", "storageNamespace", "releaseName"]
        .map(|key| spec[key].text().filter(|text| !text.is_empty()));
    let default_name =
        target.map_or(release.name().into(), |ns| format!("{ns}-{}", release.name()));
    let reference = &spec["chartRef"];
    let source = unit.objects.iter().find(|source| {
        [Some(source.kind()), Some(source.name())]
            == [reference["kind"].text(), reference["name"].text()]
            && source.namespace() == reference["namespace"].text().unwrap_or(release.namespace())
    });
    let source = source.map_or(&spec["chart"]["spec"], |source| &source.node["spec"]);
    let chart = source["chart"].text().or(source["url"].text()).filter(|it| !it.contains("${"));
    [
        ("target namespace", Some(target.unwrap_or(release.namespace()).to_owned())),
        ("storage namespace", Some(storage.unwrap_or(release.namespace()).to_owned())),
        ("release name", Some(name.map_or(default_name, str::to_owned))),
        (
            "chart",
            chart.and_then(|path| path.trim_end_matches('/').rsplit('/').next()).map(Into::into),
        ),
    ]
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
