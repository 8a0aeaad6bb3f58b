//! What the deployers that build nothing have in common: Kluctl, kpt, k0s and templates.

use super::{Context, Deployment, Shortfall, rendered};
use crate::config::OnRemoval;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::Object;
use crate::k8s::kinds::holds_data;
use crate::model::{Deployer, SyncPolicy, Unit};

pub const FILE: &str = "manifests.yaml";

/// Writes a unit's YAML. Each namespaced object names its namespace, and no other does. Those that
/// must outlive their manifest get the deployer's `keep` annotation.
pub fn yaml(deployment: &Deployment, unit: &Unit, keep: Option<(&str, &str)>) -> Result<String> {
    let mut objects = unit.objects.clone();
    for object in &mut objects {
        let is_namespaced = deployment.kinds.is_namespaced(object);
        let lacks_namespace = deployment.lacks_namespace(object);
        let Some(metadata) = object.metadata_mut() else { continue };
        if lacks_namespace {
            metadata.insert("namespace", "default");
        } else if is_namespaced == Some(false) {
            metadata.remove("namespace");
        }
        if let Some((key, value)) = keep.filter(|_| is_kept(&unit.deployer.policy, object)) {
            object.mark("annotations", key, value);
        }
    }
    rendered::stream(&objects)
}

/// Declares a deployer that goes by keep marks. It cannot tell an object that leaves its unit from
/// a unit that leaves the stack. So unless the user chose, only what may hold data is kept.
pub fn declare(context: &Context, unit: &Unit) -> Deployer {
    let mut deployer = context.deployer_from_settings(unit);
    deployer.policy.on_removal = unit.settings.on_removal.unwrap_or(OnRemoval::Delete);
    deployer.policy.keeps_data = unit.settings.on_removal.is_none();
    deployer
}

/// Names the `keep` annotation if a live object has it, from us or from its own manifest.
pub fn keep_mark(policy: &SyncPolicy, live: &Object, (key, value): (&str, &str)) -> Option<String> {
    let is_marked = is_kept(policy, live) || live.annotation(key) == Some(value);
    is_marked.then(|| format!("{key}: {value}"))
}

fn is_kept(policy: &SyncPolicy, object: &Object) -> bool {
    !policy.prune
        || policy.on_removal == OnRemoval::Orphan
        || (policy.keeps_data && holds_data(object))
}

/// Names the setting that one keep mark cannot express.
pub fn shortfall(unit: &Unit) -> Option<Shortfall> {
    match (unit.prunes(), unit.settings.on_removal) {
        _ if unit.is_once() => Some(Shortfall::UPDATES_ONCE_UNITS),
        (true, Some(OnRemoval::Orphan)) => {
            Some(Shortfall::note("onRemoval", "an object that leaves the unit is kept too"))
        }
        (false, Some(OnRemoval::Delete)) => {
            Some(Shortfall::note("prune", "the objects are kept when the whole unit goes, too"))
        }
        _ => None,
    }
}

/// Warns that the deployer has no way to create an object and then leave it, if a unit needs that.
pub fn once_warning(deployment: &Deployment, deployer: &str) -> Option<Diagnostic> {
    let unit = deployment.units.iter().find(|unit| unit.is_once())?;
    let message = format!("{deployer} will update `{}`, although it is `once`", unit.name);
    Some(
        Diagnostic::warning(message)
            .note("it never prunes the objects of a `once` unit, but cannot skip them"),
    )
}
