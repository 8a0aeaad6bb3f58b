//! Kluctl: a project with one target, and a barrier after each wave.

use serde_json::json;

use super::fields::finish;
use super::rule::{Rule, Subject};
use super::{Context, Deployment, Engine, Facts, Output, Shortfall, standalone};
use crate::config::Environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::model::{Deployer, Event, Fate, SyncPolicy, Unit};
use crate::stack::object_name;

const KEEP: (&str, &str) = ("kluctl.io/skip-delete", "true");

/// Without this, Kluctl leaves a field as it is when an earlier engine still owns it.
const EARLIER_ENGINES: &str = "^(kustomize-controller|argocd-controller|stackbridge)$";

pub struct Kluctl;

impl Engine for Kluctl {
    fn facts(&self) -> &'static Facts {
        &Facts {
            when_left: "`kluctl prune`, `kluctl delete` or a KluctlDeployment of the old target \
                deletes every object with its `kluctl.io/discriminator` label: stop running them",
            when_dropped: Some(
                "`kluctl deploy --prune` deletes its objects, but for those marked \
                 `kluctl.io/skip-delete`",
            ),
            prunes_by_unit: false,
            ..Facts::USUAL
        }
    }

    fn write(&self, deployment: &Deployment) -> Result<Output> {
        write(deployment)
    }

    fn declare(&self, context: &Context, unit: &Unit) -> Deployer {
        let mut deployer = standalone::declare(context, unit);
        deployer.destination.clusters.extend(context.environment.settings.kluctl.context.clone());
        deployer
    }

    /// Kluctl prunes by one label for the whole target, and reads the mark from the live object.
    fn fate(&self, policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
        match event {
            Event::LeavesDeployer { .. } | Event::DeployerRemoved => {
                Fate::deleted_unless(standalone::keep_mark(policy, live, KEEP))
            }
            Event::Update { .. } => Fate::Updated,
            Event::ImmutableChange { .. } => Fate::Refused,
        }
    }

    fn keep_marks(&self, _: &Object) -> Vec<(&'static str, String)> {
        vec![(KEEP.0, KEEP.1.to_owned())]
    }

    fn rules(&self) -> &'static [(&'static str, Rule)] {
        &[("helm-hook", Rule::PerObject(helm_hook))]
    }

    fn shortfall(&self, _: &Environment, unit: &Unit) -> Option<Shortfall> {
        standalone::shortfall(unit)
    }

    fn waits_for_claims(&self, _: &Environment) -> bool {
        true
    }
}

/// Kluctl runs Helm's install and upgrade hooks as its own, and passes over the others
/// (pkg/deployment/utils/hooks_util.go).
fn helm_hook(subject: &Subject, _: &Unit, object: &Object) -> Option<Diagnostic> {
    let events = object.annotation("helm.sh/hook").filter(|_| object.chart.is_none())?;
    (!events.contains("-install") && !events.contains("-upgrade")).then(|| {
        Diagnostic::warning(format!("{} is a Helm `{events}` hook", subject.id(object)))
            .note("Kluctl has no such hook, and never applies it")
            .fix("remove the object with a patch")
    })
}

fn write(deployment: &Deployment) -> Result<Output> {
    let environment = deployment.context.environment;
    let mut output = Output::default();
    let mut items = Vec::new();
    for wave in deployment.graph.waves() {
        items.extend((!items.is_empty()).then(|| json!({"barrier": true})));
        for unit in wave.into_iter().filter_map(|index| deployment.units.get(index)) {
            let path = format!("units/{}", unit.name);
            let yaml = standalone::yaml(deployment, unit, Some(KEEP))?;
            output.files.insert(format!("{path}/{}", standalone::FILE), yaml);
            // A barrier alone waits only until the items before it are applied.
            items.push(json!({"path": path, "waitReadiness": true}));
        }
    }
    let conflicts = json!([{"manager": EARLIER_ENGINES, "action": "force-apply"}]);
    output
        .add("deployment.yaml", &json!({"deployments": items, "conflictResolution": conflicts}))?;

    let context = environment.settings.kluctl.context.as_deref();
    if context.is_some_and(|context| context.contains('{')) {
        return Err(Diagnostic::error("Kluctl would read the `context` as a template")
            .at(environment.location.clone())
            .fix("give a context with no `{` in its name"));
    }
    let discriminator = object_name("stackbridge-", environment.root_name());
    let target =
        json!({"name": environment.name, "context": context, "discriminator": discriminator});
    output.add(".kluctl.yaml", &finish(json!({"targets": [target]}), &[]))?;
    // Alert rules and dashboards are full of `{{`, which Jinja2 would evaluate.
    output.files.insert("units/.templateignore".to_owned(), "*\n".to_owned());

    output.connect.commands.push(format!(
        "kluctl deploy --project-dir {} --target {} --prune --abort-on-error",
        deployment.context.shell_path(""),
        environment.name
    ));
    output.connect.advice.push(
        "Run it again for each change. Without `--abort-on-error`, Kluctl \
        goes on past a failed wave."
            .to_owned(),
    );
    output.warnings.extend(standalone::once_warning(deployment, "Kluctl"));
    Ok(output)
}
