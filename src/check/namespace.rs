//! Namespaced objects with no namespace.

use super::{Finding, Subject};
use crate::config::EngineKind;
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::stack::Unit;

pub(super) fn absent(subject: &Subject) -> Vec<Finding> {
    subject.units.iter().filter_map(|unit| in_unit(subject, unit)).collect()
}

/// One finding for the unit, since one line in its kustomization fixes all its objects.
fn in_unit(subject: &Subject, unit: &Unit) -> Option<Finding> {
    let engine = subject.engine();
    let is_chosen = subject.flux_field(unit, "targetNamespace").is_some()
        || (engine.is_argo() && subject.environment.settings.argo.destination.namespace.is_some());
    let lacks_one = |object: &&Object| {
        object.namespace().is_empty() && subject.kinds.is_namespaced(object) == Some(true)
    };
    let mut objects = unit.objects.iter().filter(lacks_one);
    let first = objects.next().filter(|_| !is_chosen)?;
    let (id, more) = (first.id(), objects.count());
    let message = match more {
        0 => format!("{id} has no namespace"),
        _ => format!("{id} and {more} more in {} have no namespace", unit.name),
    };
    let found = match engine {
        EngineKind::Flux => Diagnostic::error(message).note("Flux refuses the whole unit"),
        EngineKind::Plain | EngineKind::Template => {
            Diagnostic::warning(message).note("whatever applies the unit will choose one")
        }
        _ => Diagnostic::warning(message).note("`default` will be used"),
    };
    let fix = "set `namespace:` in the kustomization, or `metadata.namespace` on the object";
    let found = found.at(first.origin.clone()).fix(fix);
    Some(Finding { object: (more == 0).then_some(id), ..Finding::in_unit(unit, found) })
}
