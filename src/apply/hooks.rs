//! Helm's install and upgrade hooks. Those of other events, such as `test`, are never applied.

use super::manifest::{Manifest, Stage};
use super::ownership;
use super::task::{ObjectError, Task, TaskResult};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;

/// Which run made a hook's object, so that the next one resumes it and does not repeat it.
const RUN: &str = "stackbridge/hook-run";

#[derive(Clone, Debug)]
pub struct Hook {
    events: Vec<String>,
    weight: i64,
    delete_policies: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
        }
    }
}

impl Hook {
    pub fn of(object: &Object) -> Result<Option<Self>> {
        let events = annotation_list(object, "helm.sh/hook");
        // Helm 2 marked CRDs this way. They are ordinary objects now.
        if events.iter().all(|event| event == "crd-install") {
            return Ok(None);
        }
        let weight = object.annotation("helm.sh/hook-weight").unwrap_or("0");
        let weight = weight.trim().parse().map_err(|_| {
            Diagnostic::error(format!("{} has the hook weight `{weight}`", object.id()))
                .at(object.origin.clone())
                .fix("write a whole number in quotes, such as \"-5\"")
        })?;
        Ok(Some(Self {
            events,
            weight,
            delete_policies: annotation_list(object, "helm.sh/hook-delete-policy"),
        }))
    }
}

fn has_delete_policy(manifest: &Manifest, policy: &str) -> bool {
    manifest.hook.iter().flat_map(|hook| &hook.delete_policies).any(|listed| listed == policy)
}

/// Splits an annotation at its commas into lower-case words.
fn annotation_list(object: &Object, key: &str) -> Vec<String> {
    let words = object.annotation(key).unwrap_or_default().split(',');
    words.map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()).collect()
}

/// Returns the hooks of one phase, in the order that they run.
pub fn in_phase(hooks: &[Manifest], phase: Phase) -> Vec<&Manifest> {
    let runs = |hook: &Hook| hook.events.iter().any(|event| event == phase.name());
    let mut due: Vec<_> = hooks.iter().filter(|m| m.hook.as_ref().is_some_and(runs)).collect();
    due.sort_by_key(|&m| (m.hook.as_ref().map(|hook| hook.weight), m.stage, &m.id.name));
    due
}

/// Runs a phase's hooks one by one. As in Helm, a Job or Pod is awaited even when nothing else is.
pub fn run(task: &Task, hooks: &[Manifest], phase: Phase, revision: u64) -> TaskResult<()> {
    let due = in_phase(hooks, phase);
    for manifest in &due {
        task.report(&format!("running the {} hook {}", phase.name(), manifest.id));
        start(task, manifest, &format!("{revision}-{}", phase.name()))?;
        if let Err(error) = task.until_finished(manifest) {
            if !error.timed_out && has_delete_policy(manifest, "hook-failed") {
                remove(task, manifest)?;
            }
            let reason = format!("the {} hook did not succeed: {}", phase.name(), error.reason);
            return Err(ObjectError { reason, ..error });
        }
    }
    // Only now, since a later hook may use an earlier one's ServiceAccount.
    let mut spent = due.iter().rev().filter(|m| has_delete_policy(m, "hook-succeeded"));
    spent.try_for_each(|manifest| remove(task, manifest))
}

fn start(task: &Task, manifest: &Manifest, run: &str) -> TaskResult<()> {
    if let Some(live) = task.live(manifest)? {
        let ours = ownership::is_created_by(&live, task.target.environment);
        let same_run = live["metadata"]["annotations"][RUN] == run;
        if ours && same_run && super::readiness::may_still_succeed(&live) {
            return Ok(());
        }
        if !ours && matches!(manifest.id.kind.as_str(), "Job" | "Pod") {
            let reason = "this hook exists, and something else created it: delete it and run again";
            return Err(ObjectError::of(manifest, reason));
        }
        remove(task, manifest)?;
    }
    let mut marked = manifest.clone();
    ownership::annotate(&mut marked.body, RUN, run);
    task.put(&marked, crate::cluster::FIELD_MANAGER, true)
}

/// Deletes a hook's object, unless it is somebody else's or would take data along.
fn remove(task: &Task, manifest: &Manifest) -> TaskResult<()> {
    if manifest.stage == Stage::Containers || manifest.id.kind.starts_with("PersistentVolume") {
        return Ok(());
    }
    match task.live(manifest)? {
        Some(live) if ownership::is_created_by(&live, task.target.environment) => {
            let resource = task.resource(manifest)?;
            task.delete(&manifest.id, &resource, &live)?;
            task.until_gone(&manifest.id, &resource, &live)
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apply::manifest::tests::manifest;

    fn hook(kind: &str, name: &str, events: &str, weight: &str) -> Manifest {
        let annotations = json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight});
        manifest(json!({"apiVersion": "v1", "kind": kind,
            "metadata": {"name": name, "annotations": annotations}}))
    }

    #[test]
    fn hooks_run_by_weight_then_kind_then_name() {
        let hooks = [
            hook("Pod", "ten", "pre-install", "10"),
            hook("Pod", "b", "pre-upgrade, pre-install", "2"),
            hook("Pod", "a", "pre-install", "2"),
            hook("ServiceAccount", "z", "pre-install", "2"),
            hook("Pod", "first", "pre-install", "-1"),
            hook("Pod", "test", "test", "0"),
        ];
        let names: Vec<_> =
            in_phase(&hooks, Phase::PreInstall).iter().map(|m| &m.id.name).collect();
        assert_eq!(names, ["first", "z", "a", "b", "ten"]);
    }
}
