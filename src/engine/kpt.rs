//! kpt: a package per unit, and a script that applies them wave by wave.
//!
//! One package with `depends-on` annotations would not do: kpt must know every kind of a package
//! before it applies any of it, and an operator installs its CRDs only once it runs.

use serde_json::json;

use super::{
    Context, Deployment, ENVIRONMENT_LABEL, Engine, Facts, Output, Shortfall, UNIT_LABEL,
    standalone,
};
use crate::config::Environment;
use crate::diagnostic::Result;
use crate::k8s::Object;
use crate::model::{Deployer, Event, Fate, SyncPolicy, Unit};
use crate::stack::object_name;

const PACKAGES: &str = "packages";
const KEEP: (&str, &str) = ("cli-utils.sigs.k8s.io/on-remove", "keep");

const SCRIPT: &str = r#"# Applies the packages in order, and stops at the first that fails or is not ready in time.
# Its arguments go to each `kpt live apply`, as in `sh apply.sh --context prod`.
# shellcheck shell=sh
set -eu
packages=$(dirname "$0")/packages

apply() {
  package=$1 timeout=$2
  shift 2
  kpt live apply "$packages/$package" --server-side --force-conflicts --inventory-policy adopt \
    --reconcile-timeout "$timeout" "$@"
}
"#;

pub struct Kpt;

impl Engine for Kpt {
    fn facts(&self) -> &'static Facts {
        &Facts {
            when_left: "`kpt live destroy` on an old package deletes its objects, and no other \
                package can adopt them: delete the ResourceGroups with kubectl, and remove the \
                annotation `config.k8s.io/owning-inventory`",
            when_dropped: Some(
                "its objects stay until you run `kpt live destroy` on the package as git last had it",
            ),
            ..Facts::USUAL
        }
    }

    fn write(&self, deployment: &Deployment) -> Result<Output> {
        write(deployment)
    }

    fn declare(&self, context: &Context, unit: &Unit) -> Deployer {
        standalone::declare(context, unit)
    }

    /// kpt prunes only from the inventory of a package that it is applying.
    fn fate(&self, policy: &SyncPolicy, live: &Object, event: Event) -> Fate {
        match event {
            Event::LeavesDeployer { .. } => {
                Fate::deleted_unless(standalone::keep_mark(policy, live, KEEP))
            }
            Event::DeployerRemoved => Fate::Kept("kpt no longer runs on its package".to_owned()),
            Event::Update { .. } => Fate::Updated,
            Event::ImmutableChange { .. } => Fate::Refused,
        }
    }

    fn keep_marks(&self, _: &Object) -> Vec<(&'static str, String)> {
        vec![(KEEP.0, KEEP.1.to_owned())]
    }

    fn shortfall(&self, _: &Environment, unit: &Unit) -> Option<Shortfall> {
        standalone::shortfall(unit)
    }

    fn waits_for_claims(&self, _: &Environment) -> bool {
        true
    }
}

fn write(deployment: &Deployment) -> Result<Output> {
    let mut output = Output::default();
    let mut script = SCRIPT.to_owned();
    for (number, wave) in deployment.graph.waves().into_iter().enumerate() {
        script += &format!("\n# Wave {number}\n");
        for unit in wave.into_iter().filter_map(|index| deployment.units.get(index)) {
            add_package(&mut output, deployment, unit)?;
            let timeout =
                unit.settings.timeout.clone().map_or_else(|| "5m".to_owned(), String::from);
            script += &format!("apply {} {timeout} \"$@\"\n", unit.name);
        }
    }
    output.files.insert("apply.sh".to_owned(), script);
    output.connect.commands.push(format!("sh {}", deployment.context.shell_path("apply.sh")));
    output.connect.advice.push("Run it again for each change.".to_owned());
    output.warnings.extend(standalone::once_warning(deployment, "kpt"));
    Ok(output)
}

fn add_package(output: &mut Output, deployment: &Deployment, unit: &Unit) -> Result<()> {
    let environment = deployment.context.environment;
    let folder = format!("{PACKAGES}/{}", unit.name);
    let local = json!({"config.kubernetes.io/local-config": "true"});
    let kptfile = json!({
        "apiVersion": "kpt.dev/v1",
        "kind": "Kptfile",
        "metadata": {"name": unit.name, "annotations": local},
    });
    // Objects carry the id, so it must never change while the unit lives.
    let id = object_name("stackbridge-", &unit.object_name);
    let inventory = json!({
        "apiVersion": "kpt.dev/v1alpha1",
        "kind": "ResourceGroup",
        "metadata": {
            "name": id,
            "namespace": environment.settings.kpt.inventory_namespace.as_deref().unwrap_or("kube-system"),
            "labels": {
                "cli-utils.sigs.k8s.io/inventory-id": id,
                ENVIRONMENT_LABEL: environment.name,
                UNIT_LABEL: unit.name,
            },
        },
    });
    output.add(&format!("{folder}/Kptfile"), &kptfile)?;
    output.add(&format!("{folder}/resourcegroup.yaml"), &inventory)?;
    let yaml = standalone::yaml(deployment, unit, Some(KEEP))?;
    output.files.insert(format!("{folder}/{}", standalone::FILE), yaml);
    Ok(())
}
