//! Helm's and Argo CD's hooks, where neither runs.

use super::Subject;
use crate::diagnostic::Diagnostic;
use crate::engine::rule::is_from_helm_source;
use crate::graph::pod_template;
use crate::k8s::Object;
use crate::model::Unit;

const FIX: &str = "remove the object with a patch, or drop the annotation if that is fine";

pub(super) fn helm(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    let events =
        object.annotation("helm.sh/hook").filter(|_| !is_from_helm_source(unit, object))?;
    let on_install = events.contains("-install") || events.contains("-upgrade");
    if events.trim() == "crd-install" {
        return None;
    }
    let message = format!("{} is a Helm `{events}` hook", subject.id(object));
    let runs = pod_template(object).is_some();
    let found = if events.contains("-delete") && !on_install && runs {
        Diagnostic::error(message).note("it is meant to run on uninstalling, and will run at once")
    } else {
        Diagnostic::warning(message).note("it will be applied at once, like any other object")
    };
    Some(found.fix(FIX))
}

/// Finds a workload that is a hook of Argo CD, under an engine that takes it for an ordinary one.
pub(super) fn argo(subject: &Subject, _: &Unit, object: &Object) -> Option<Diagnostic> {
    let phases = object.annotation("argocd.argoproj.io/hook")?;
    if subject.engine().facts().runs_hooks
        || object.is_helm_hook()
        || pod_template(object).is_none()
    {
        return None;
    }
    let message = format!("{} is an Argo CD `{phases}` hook", subject.id(object));
    let environment = subject.environment;
    let found = if phases.split(',').all(|it| it.ends_with("Delete") || it.ends_with("SyncFail")) {
        Diagnostic::error(message)
            .note("it is meant for a deletion or a failure, and will run at once")
    } else if object.chart.is_none()
        && (environment.is_configured() || environment.engine.reads_git())
    {
        Diagnostic::warning(message).note("it will run once, at the same time as the other objects")
    } else {
        // A chart's author has made it work under Helm too, and a bare `--stack` may be for Argo CD.
        return None;
    };
    Some(found.fix(FIX))
}
