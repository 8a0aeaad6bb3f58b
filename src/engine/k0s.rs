//! k0s: a manifest-deployer folder for each unit that a cluster needs before its real engine runs.

use super::{Deployment, Output, bootstrap_units, standalone};
use crate::diagnostic::{Diagnostic, Result};
use crate::stack::{Unit, object_name};

/// k0s copies each object into an annotation, and Kubernetes allows annotations this much.
const ANNOTATION_LIMIT: usize = 256 * 1024;

pub fn write(deployment: &Deployment) -> Result<Output> {
    let mut output = Output::default();
    let mut chosen = bootstrap_units(deployment.units, deployment.graph);
    if chosen.is_empty() {
        chosen = (0..deployment.units.len()).collect();
        output.warnings.push(
            Diagnostic::warning("no unit is `lifecycle: once`, so k0s gets the whole stack")
                .at(deployment.environment.location.clone())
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
    let folder = deployment.shell_path("");
    output.connect.push(format!("cp -R {folder}/. /var/lib/k0s/manifests/"));
    output.advice = vec![
        format!("Do that on every controller. It installs {} of the {} units.", chosen.len(), deployment.units.len()),
        "k0s keeps no order between folders, cannot apply once, and deletes the objects of a file that is removed.".to_owned(),
    ];
    Ok(output)
}

fn too_large(unit: &Unit) -> impl Iterator<Item = Diagnostic> {
    let is_too_large = |json: Vec<u8>| json.len() > ANNOTATION_LIMIT;
    let objects =
        unit.objects.iter().filter(move |o| serde_json::to_vec(&o.node).is_ok_and(is_too_large));
    objects.map(|object| {
        Diagnostic::warning(format!("{} is too large for k0s", object.id()))
            .at(object.origin.clone())
            .note("k0s copies each object into an annotation, which holds 256 KiB")
            .fix("install its unit with `stackbridge apply --bootstrap` instead")
    })
}
