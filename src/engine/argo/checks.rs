//! Argo CD's own rules for `check`.

use super::fate::{HELM_HOOK, HOOK};
use crate::diagnostic::{Diagnostic, Severity};
use crate::engine::rule::{self, Subject};
use crate::k8s::Object;
use crate::model::Unit;

/// Notes each `helmCharts` entry: no Application can turn them on (util/kustomize/kustomize.go).
pub fn helm_charts(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let found =
        Diagnostic::new(Severity::Note, "Argo CD builds `helmCharts` only if it is told to")
            .fix("add `--enable-helm` to `kustomize.buildOptions` in argocd-cm");
    rule::helm_charts(subject, unit, &found)
}

/// Finds a Helm hook that Argo CD runs as one of its own (gitops-engine/pkg/sync/hook/helm).
pub fn helm_hook(subject: &Subject, unit: &Unit, object: &Object) -> Option<Diagnostic> {
    let events =
        object.annotation(HELM_HOOK).filter(|_| !rule::is_from_helm_source(unit, object))?;
    let on_install = events.contains("-install") || events.contains("-upgrade");
    let is_translated = on_install && events.trim() != "crd-install";
    (is_translated && object.annotation(HOOK).is_none()).then(|| {
        Diagnostic::warning(format!("{} is a Helm `{events}` hook", subject.id(object)))
            .note("Argo CD runs it on every full sync, and leaves it out of the health")
            .fix(
                "if that is meant, say so with `argocd.argoproj.io/hook`; else drop the annotation",
            )
    })
}
