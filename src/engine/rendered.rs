//! Hydrated YAML, the same bytes whichever renderer made the objects.

use std::collections::BTreeMap;

use super::fields::kustomization;
use crate::diagnostic::Result;
use crate::k8s::Object;
use crate::model::Unit;
use crate::stack::valid_name;
use crate::yaml::{self, Sorted};

/// Names the folder of a unit's hydrated YAML, below the environment's output.
pub fn folder_name(unit: &Unit) -> String {
    format!("rendered/{}", unit.name)
}

/// Writes the objects as one file, in an order that `kubectl apply` can follow.
pub fn stream(objects: &[Object]) -> Result<String> {
    let mut objects: Vec<&Object> = objects.iter().collect();
    objects.sort_by_key(|object| match object.kind() {
        "Namespace" | "CustomResourceDefinition" => 0,
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => 2,
        _ => 1,
    });
    yaml::to_stream(objects.into_iter().map(|object| Sorted(&object.node)))
}

/// Writes a file per object, and a kustomization that lists them.
pub fn folder(objects: &[Object]) -> Result<BTreeMap<String, String>> {
    let mut sorted: Vec<&Object> = objects.iter().collect();
    sorted.sort_by_cached_key(|object| object.id());
    let mut files = BTreeMap::new();
    for object in sorted {
        let words = [object.kind(), object.namespace(), object.name()].map(valid_name);
        let stem = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let numbered = (2..).map(|number| format!("{stem}_{number}.yaml"));
        let mut names = [format!("{stem}.yaml")].into_iter().chain(numbered);
        let name = names.find(|name| !files.contains_key(name)).unwrap_or_default();
        files.insert(name, yaml::to_string(&Sorted(&object.node))?);
    }
    let listing = yaml::to_string(&kustomization(&files.keys().collect::<Vec<_>>()))?;
    files.insert("kustomization.yaml".to_owned(), listing);
    Ok(files)
}
