//! No engine: a file of rendered YAML per unit, named so that name order is wave order.
//! `stackbridge apply` installs the same units, and its rules for deleting are the ones here.

use rayon::prelude::*;

use super::{Connect, Deployment, Engine, Facts, Output, Shortfall, rendered};
use crate::cluster::FIELD_MANAGER;
use crate::config::{Environment, OnRemoval};
use crate::diagnostic::{Result, Severity};
use crate::k8s::Object;
use crate::k8s::kinds::is_crd;
use crate::model::{Event, Fate, SyncPolicy, Unit};

/// The marks with which any tool is asked to leave an object. `apply` heeds them all.
const KEEP_MARKS: [(&str, &str); 4] = [
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("argocd.argoproj.io/sync-options", "Prune=false"),
    ("argocd.argoproj.io/sync-options", "Delete=false"),
];

pub struct Plain;

impl Engine for Plain {
    fn facts(&self) -> &'static Facts {
        &Facts {
            field_managers: &[FIELD_MANAGER, "kubectl", "kubectl-client-side-apply"],
            without_namespace: (Severity::Warning, "whatever applies the unit will choose one"),
            when_left: "nothing is deleted now, but `stackbridge delete` would delete each object \
                that `apply` created and the new engine has not marked as its own",
            prunes_by_unit: false,
            ..Facts::USUAL
        }
    }

    fn write(&self, deployment: &Deployment) -> Result<Output> {
        let last_wave = deployment.graph.waves().len().saturating_sub(1);
        let digits = last_wave.to_string().len().max(2);
        let files = deployment.units.par_iter().enumerate().map(|(index, unit)| {
            let name = format!("{:0digits$}-{}.yaml", deployment.graph.wave(index), unit.name);
            Ok((name, rendered::stream(&unit.objects)?))
        });
        let connect = Connect {
            commands: vec![apply_command(deployment.context.environment)],
            advice: vec!["Or apply the files in name order, and wait for each wave.".to_owned()],
        };
        Ok(Output { files: files.collect::<Result<_>>()?, connect, warnings: Vec::new() })
    }

    fn fate(&self, policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
        // Deleting a Namespace or a CRD deletes more, so it is held to the rule for a whole unit.
        let is_container = is_crd(live) || live.is("", "Namespace");
        let setting = match event {
            Event::Update { .. } => return Fate::Updated,
            _ if policy.is_once => Some("lifecycle: once"),
            // Each run creates a Helm hook anew.
            Event::ImmutableChange { manifest, .. } if is_hook_job(manifest) => {
                return Fate::Recreated;
            }
            Event::ImmutableChange { .. } => return Fate::Refused,
            Event::LeavesDeployer { next } if next.is_once => Some("lifecycle: once"),
            Event::LeavesDeployer { next } if !next.prune => Some("prune: false"),
            Event::LeavesDeployer { .. } if !is_container => None,
            _ => (policy.on_removal == OnRemoval::Orphan).then_some("onRemoval: orphan"),
        };
        Fate::deleted_unless(setting.map(str::to_owned).or_else(|| keep_mark(live)))
    }

    fn keep_marks(&self, _: &Object) -> Vec<(&'static str, String)> {
        KEEP_MARKS.iter().take(1).map(|(key, value)| (*key, (*value).to_owned())).collect()
    }

    fn shortfall(&self, _: &Environment, unit: &Unit) -> Option<Shortfall> {
        if unit.is_once() {
            return Some(Shortfall::UPDATES_ONCE_UNITS);
        }
        let shortfall = Shortfall::note("prune", "`kubectl apply` deletes nothing");
        (unit.settings.prune == Some(true)).then_some(shortfall)
    }
}

fn apply_command(environment: &Environment) -> String {
    if environment.is_configured() {
        return format!("stackbridge apply {}", environment.name);
    }
    let stack = environment.stack.to_string();
    format!("stackbridge apply --stack {}", shlex::try_quote(&stack).unwrap_or_default())
}

fn is_hook_job(manifest: &Object) -> bool {
    manifest.kind() == "Job" && manifest.annotation("helm.sh/hook").is_some()
}

fn keep_mark(live: &Object) -> Option<String> {
    let (key, value) = KEEP_MARKS.iter().find(|(key, value)| {
        let marks = [live.labels()[*key].text(), live.annotation(key)].into_iter().flatten();
        marks.flat_map(|mark| mark.split(',')).any(|word| word.trim().eq_ignore_ascii_case(value))
    })?;
    Some(format!("{key}: {value}"))
}
