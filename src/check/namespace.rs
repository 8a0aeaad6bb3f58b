//! Namespaced objects with no namespace.

use super::{Finding, Subject};
use crate::diagnostic::Diagnostic;
use crate::model::Unit;

pub(super) fn absent(subject: &Subject) -> Vec<Finding> {
    subject.units.iter().filter_map(|unit| in_unit(subject, unit)).collect()
}

/// Makes one finding for the unit, since one line in its kustomization fixes all its objects.
fn in_unit(subject: &Subject, unit: &Unit) -> Option<Finding> {
    let mut objects = unit.objects.iter().filter(|object| {
        object.namespace().is_empty() && subject.kinds.is_namespaced(object) == Some(true)
    });
    let first = objects.next().filter(|_| unit.deployer.destination.namespace.is_none())?;
    let (id, more) = (first.id(), objects.count());
    let message = match more {
        0 => format!("{id} has no namespace"),
        _ => format!("{id} and {more} more in {} have no namespace", unit.name),
    };
    let (severity, consequence) = subject.engine().facts().without_namespace;
    let found = Diagnostic::new(severity, message).note(consequence);
    let fix = "set `namespace:` in the kustomization, or `metadata.namespace` on the object";
    let found = found.at(first.origin.clone()).fix(fix);
    Some(Finding { object: (more == 0).then_some(id), ..Finding::in_unit(unit, found) })
}
