//! Workloads that the cluster changes, and that a controller then changes back.

use rustc_hash::FxHashMap;
use serde_json::json;

use super::{Finding, Subject};
use crate::diagnostic::Diagnostic;
use crate::k8s::Object;
use crate::model::Unit;

/// Whether the unit's engine keeps applying its objects by itself. Helm applies a release's only once.
fn is_kept_applied(unit: &Unit) -> bool {
    unit.deployer.engine.reads_git() && !unit.deployer.policy.is_suspended
}

/// Finds the Jobs that the cluster deletes once they have finished.
pub(super) fn expiring_jobs(subject: &Subject) -> Vec<Finding> {
    let runs_hooks = subject.engine().facts().runs_hooks;
    let mut findings = Vec::new();
    for unit in subject.units.iter().filter(|unit| is_kept_applied(unit)) {
        for job in unit.objects.iter().filter(|object| object.is("batch", "Job")) {
            let is_hook = job.is_helm_hook() || job.annotation("argocd.argoproj.io/hook").is_some();
            if job.node["spec"]["ttlSecondsAfterFinished"].is_null() || is_hook && runs_hooks {
                continue;
            }
            let found = Diagnostic::warning(format!("{} will run again and again", job.id()))
                .note(
                    "its `ttlSecondsAfterFinished` deletes it, and the engine then creates it anew",
                )
                .fix("remove that field, or use a CronJob if it is meant to repeat");
            findings.push(subject.finding(unit, job, found));
        }
    }
    findings
}

/// Finds the workloads that set `replicas` although an autoscaler does.
pub(super) fn fought_replicas(subject: &Subject) -> Vec<Finding> {
    let mut scalers = FxHashMap::default();
    for unit in subject.units {
        for scaler in unit.with_expansions().filter(|object| is_autoscaler(object)) {
            let target = &scaler.node["spec"]["scaleTargetRef"];
            let kind = target["kind"].text().unwrap_or("Deployment");
            scalers
                .insert((unit.cluster(), scaler.namespace(), kind, target["name"].text()), scaler);
        }
    }
    let mut findings = Vec::new();
    for unit in subject.units.iter().filter(|unit| is_kept_applied(unit) && !unit.is_once()) {
        for object in unit.objects.iter().filter(|it| !it.node["spec"]["replicas"].is_null()) {
            let key = (unit.cluster(), object.namespace(), object.kind(), Some(object.name()));
            let Some(scaler) = scalers.get(&key) else { continue };
            let is_pinned = |key| scaler.node["spec"][key] == object.node["spec"]["replicas"];
            if is_pinned("minReplicas") && is_pinned("maxReplicas")
                || ignores_replicas(subject, unit)
            {
                continue;
            }
            let message = format!("{} sets `replicas`, and so does {}", object.id(), scaler.id());
            let found = Diagnostic::warning(message)
                .note("the engine sets the count back each time it applies the unit")
                .fix("remove `replicas`, or list `/spec/replicas` in the unit's `ignoreFields`");
            findings.push(subject.finding(unit, object, found));
        }
    }
    findings
}

fn is_autoscaler(object: &Object) -> bool {
    object.is("autoscaling", "HorizontalPodAutoscaler") || object.is("keda.sh", "ScaledObject")
}

/// Whether the unit's deployer has a rule that leaves the count to others.
fn ignores_replicas(subject: &Subject, unit: &Unit) -> bool {
    let mut specs = Vec::from_iter(unit.manifest().map(|own| json!(own.node["spec"])));
    let patches = subject.environment.patches_for(unit.deployer.engine, &unit.settings);
    specs.extend(patches.iter().filter_map(|patch| patch.get("spec").cloned()));
    let rules = specs.iter().flat_map(|spec| [&spec["ignoreDifferences"], &spec["ignore"]]);
    let rules = json!([Vec::from_iter(rules), unit.settings.ignore_fields]).to_string();
    rules.contains("replicas") || rules.contains("managedFieldsManagers")
}
