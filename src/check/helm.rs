//! Helm hooks, where no Helm runs.

use super::Subject;
use crate::diagnostic::Diagnostic;
use crate::engine::rule::is_from_helm_source;
use crate::k8s::Object;
use crate::model::Unit;

pub(super) fn hook(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    let events =
        object.annotation("helm.sh/hook").filter(|_| !is_from_helm_source(unit, object))?;
    let on_install = events.contains("-install") || events.contains("-upgrade");
    if events.trim() == "crd-install" {
        return None;
    }
    let message = format!("{} is a Helm `{events}` hook", subject.id(object));
    let runs = crate::graph::pod_template(object).is_some();
    let found = if events.contains("-delete") && !on_install && runs {
        Diagnostic::error(message).note("it is meant to run on uninstalling, and will run at once")
    } else {
        Diagnostic::warning(message).note("it will be applied at once, like any other object")
    };
    Some(found.fix("remove the object with a patch, or drop the annotation if that is fine"))
}
