//! Charts and hooks, where no Helm runs.

use super::Subject;
use crate::config::EngineKind;
use crate::diagnostic::{Diagnostic, Severity};
use crate::k8s::Object;
use crate::stack::Unit;

pub(super) fn charts(subject: &Subject, unit: &Unit) -> Vec<Diagnostic> {
    let found = match subject.engine() {
        _ if !subject.environment.builds_kustomizations() => return Vec::new(),
        EngineKind::Flux => Diagnostic::error("Flux cannot build `helmCharts`")
            .fix("use a HelmRelease, or set `source: rendered` for the environment"),
        engine if engine.is_argo() => {
            Diagnostic::new(Severity::Note, "Argo CD builds `helmCharts` only if it is told to")
                .fix("add `--enable-helm` to `kustomize.buildOptions` in argocd-cm")
        }
        _ => return Vec::new(),
    };
    unit.inputs.helm_charts.iter().map(|chart| found.clone().at(chart.clone())).collect()
}

pub(super) fn hook(subject: &Subject, _: &Unit, object: &Object) -> Option<Diagnostic> {
    let events = object.annotation("helm.sh/hook")?;
    let has = |word: &str| events.split(',').any(|event| event.contains(word));
    let on_install = has("-install") || has("-upgrade");
    if events.trim() == "crd-install" {
        return None;
    }
    let message = format!("{} is a Helm `{events}` hook", subject.id(object));
    if subject.engine().is_argo() {
        let is_translated = on_install && object.annotation("argocd.argoproj.io/hook").is_none();
        return is_translated.then(|| {
            Diagnostic::warning(message)
                .note("Argo CD runs it on every full sync, and leaves it out of the health")
                .fix("if that is meant, say so with `argocd.argoproj.io/hook`; else drop the annotation")
        });
    }
    let runs = crate::graph::pod_template(object).is_some();
    let found = if has("-delete") && !on_install && runs {
        Diagnostic::error(message).note("it is meant to run on uninstalling, and will run at once")
    } else {
        Diagnostic::warning(message).note("it will be applied at once, like any other object")
    };
    Some(found.fix("remove the object with a patch, or drop the annotation if that is fine"))
}
