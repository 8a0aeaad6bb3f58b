//! k0s: a manifest-deployer folder for each unit that a cluster needs before its real engine runs.

use std::collections::BTreeSet;

use super::{ApplyMode, Deployment, Engine, Facts, Output, Shortfall, bootstrap_units, standalone};
use crate::config::{Environment, OnRemoval};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::model::{Event, Fate, SyncPolicy, Unit};
use crate::stack::object_name;

/// k0s copies each object into an annotation, and Kubernetes allows annotations this much.
const ANNOTATION_LIMIT: usize = 256 * 1024;
const WHEN_GONE: &str = "when a folder leaves /var/lib/k0s/manifests, k0s deletes its objects, \
    Namespaces and CRDs included: first remove their label `k0s.k0sproject.io/stack`";

pub struct K0s;

impl Engine for K0s {
    fn facts(&self) -> &'static Facts {
        &Facts {
            when_left: WHEN_GONE,
            when_dropped: Some(WHEN_GONE),
            has_keep_marks: false,
            ..Facts::USUAL
        }
    }

    fn apply_mode(&self, _: &SyncPolicy, _: &Object) -> Option<ApplyMode> {
        Some(ApplyMode::ClientSide)
    }

    fn write(&self, deployment: &Deployment) -> Result<Output> {
        write(deployment)
    }

    /// k0s knows no keep mark (k0sproject/k0s, pkg/applier/stack.go).
    fn fate(&self, _: &SyncPolicy, _: &Object, event: Event) -> Fate {
        match event {
            Event::LeavesDeployer { .. } | Event::DeployerRemoved => Fate::Deleted,
            Event::Update { .. } => Fate::Updated,
            Event::ImmutableChange { .. } => Fate::Refused,
        }
    }

    fn shortfall(&self, _: &Environment, unit: &Unit) -> Option<Shortfall> {
        let deletes = "k0s deletes every object that leaves its files";
        if unit.is_once() {
            // Marking a unit `once` is how one hands it to k0s at all.
            let behaviour = "k0s updates or deletes the objects whenever its files change";
            Some(Shortfall::note("lifecycle", behaviour))
        } else if !unit.prunes() {
            Some(Shortfall::warning("prune", deletes))
        } else {
            let orphans = unit.settings.on_removal == Some(OnRemoval::Orphan);
            orphans.then_some(Shortfall::warning("onRemoval", deletes))
        }
    }

    /// k0s also loses the folder of a unit that stays in the stack but is no longer `once`.
    fn dropped(&self, _: BTreeSet<String>, files: &[String]) -> BTreeSet<String> {
        files.iter().filter_map(|path| path.split('/').next()).map(str::to_owned).collect()
    }
}

fn write(deployment: &Deployment) -> Result<Output> {
    let mut output = Output::default();
    let mut chosen = bootstrap_units(deployment.units, deployment.graph);
    if chosen.is_empty() {
        chosen = (0..deployment.units.len()).collect();
        output.warnings.push(
            Diagnostic::warning("no unit is `lifecycle: once`, so k0s gets the whole stack")
                .at(deployment.context.environment.location.clone())
                .note("k0s applies its folders in no order, and soon stops trying again")
                .fix("mark the network and the real engine `lifecycle: once`, and leave the rest to that engine"),
        );
    }
    for unit in chosen.iter().filter_map(|&index| deployment.units.get(index)) {
        // The folder's name becomes a label, and k0s has folders of its own, such as `coredns`.
        let folder = object_name("stackbridge-", &unit.object_name);
        let yaml = standalone::yaml(deployment, unit, None)?;
        output.files.insert(format!("{folder}/{}", standalone::FILE), yaml);
        output.warnings.extend(too_large(unit));
    }
    let folder = deployment.context.shell_path("");
    output.connect.commands.push(format!("cp -R {folder}/. /var/lib/k0s/manifests/"));
    output.connect.advice = vec![
        format!(
            "Do that on every controller. It installs {} of the {} units.",
            chosen.len(),
            deployment.units.len()
        ),
        "k0s keeps no order between folders, cannot apply once, and deletes the objects of a file \
         that is removed."
            .to_owned(),
    ];
    Ok(output)
}

fn too_large(unit: &Unit) -> impl Iterator<Item = Diagnostic> {
    let objects = unit.objects.iter().filter(|object| {
        serde_json::to_vec(&object.node).is_ok_and(|json| json.len() > ANNOTATION_LIMIT)
    });
    objects.map(|object| {
        Diagnostic::warning(format!("{} is too large for k0s", object.id()))
            .at(object.origin.clone())
            .note("k0s copies each object into an annotation, which holds 256 KiB")
            .fix("install its unit with `stackbridge apply --bootstrap` instead")
    })
}
