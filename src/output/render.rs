//! Objects as a YAML stream, or as a Kubernetes `List`.

use serde_json::json;

use super::{Format, print};
use crate::diagnostic::Result;
use crate::k8s::Object;
use crate::yaml::{self, Sorted};

/// Prints the objects with their keys sorted, as kustomize does.
pub fn print(objects: &[Object], format: Format) -> Result<()> {
    let items: Vec<_> = objects.iter().map(|object| Sorted(&object.node)).collect();
    match format {
        Format::Json => {
            print::foreign_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))
        }
        _ => print::data(&yaml::to_stream(items)?),
    }
}
