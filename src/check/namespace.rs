//! Namespaced objects with no namespace.

use super::{Finding, Subject};
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;

/// One line in a kustomization mends all its objects, so they have one cause: the folder of the first.
pub(super) fn absent(subject: &Subject) -> Vec<Finding> {
    let (severity, consequence) = subject.engine().facts().without_namespace;
    let mut findings = Vec::new();
    for unit in subject.units.iter().filter(|unit| unit.deployer.destination.namespace.is_none()) {
        let mut cause = None;
        for object in unit.objects.iter().filter(|object| object.namespace().is_empty()) {
            if subject.kinds.is_namespaced(object) == Some(true) {
                let cause =
                    cause.get_or_insert_with(|| folder_of(object).unwrap_or(unit.name.clone()));
                let found = Diagnostic::new(severity, format!("{} has no namespace", object.id()))
                    .note(consequence)
                    .fix("set `namespace:` in the kustomization, or `metadata.namespace` on the object");
                findings.push(subject.finding(unit, object, found).caused_by(&*cause));
            }
        }
    }
    findings
}

fn folder_of(object: &Object) -> Option<String> {
    Some(object.origin.as_ref()?.file().rsplit_once('/')?.0.to_owned())
}
