//! A claim that binds only once a pod uses it, in a unit that the pod waits for.

use rustc_hash::FxHashMap;

use super::{Finding, Subject};
use crate::diagnostic::{Diagnostic, Severity};
use crate::graph::pod_template;
use crate::k8s::Object;

const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

pub(super) fn before_consumer(subject: &Subject) -> Vec<Finding> {
    if !subject.engine().waits_for_claims(subject.environment) {
        return Vec::new();
    }
    let mut consumers: FxHashMap<(&str, &str), Vec<usize>> = FxHashMap::default();
    for (index, unit) in subject.units.iter().enumerate() {
        for object in &unit.objects {
            let volumes = pod_template(object).map(|template| template["spec"]["volumes"].items());
            for volume in volumes.unwrap_or_default() {
                if let Some(claim) = volume["persistentVolumeClaim"]["claimName"].text() {
                    consumers.entry((object.namespace(), claim)).or_default().push(index);
                }
            }
        }
    }
    let classes: Vec<&Object> =
        subject.objects().filter(|object| object.is("storage.k8s.io", "StorageClass")).collect();
    let index_of: FxHashMap<&str, usize> =
        subject.units.iter().enumerate().map(|(at, unit)| (unit.name.as_str(), at)).collect();

    subject.each_object(|unit, claim| {
        claim.is("", "PersistentVolumeClaim").then_some(())?;
        let consumers = consumers.get(&(claim.namespace(), claim.name()))?;
        let first = *consumers.iter().min_by_key(|&&consumer| subject.graph.wave(consumer))?;
        if subject.graph.wave(first) <= subject.graph.wave(*index_of.get(unit.name.as_str())?) {
            return None;
        }
        let (severity, cause) = binding(claim, &classes)?;
        let consumer = &subject.units[first].name;
        let message = format!("{} is first used by {consumer}, in a later wave", claim.id());
        Some(
            Diagnostic::new(severity, message)
                .note(cause)
                .note(format!("{} then never gets ready, and {consumer} never starts", unit.name))
                .fix(format!("move the claim into {consumer}")),
        )
    })
}

/// Says why the claim may wait for a pod. Returns `None` if the claim surely binds with no pod.
fn binding(claim: &Object, classes: &[&Object]) -> Option<(Severity, &'static str)> {
    let spec = &claim.node["spec"];
    let name = spec["storageClassName"].text();
    if name == Some("") || spec["volumeName"].text().is_some() {
        return None;
    }
    let class = classes.iter().find(|class| match name {
        Some(name) => class.name() == name,
        None => class.annotation(DEFAULT_CLASS) == Some("true"),
    });
    match class.map(|class| class.node["volumeBindingMode"].text()) {
        Some(Some("WaitForFirstConsumer")) => {
            Some((Severity::Error, "its storage class binds a claim only once a pod uses it"))
        }
        Some(_) => None,
        None => Some((Severity::Warning, "its storage class may bind it only once a pod uses it")),
    }
}
