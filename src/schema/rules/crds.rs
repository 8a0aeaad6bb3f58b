//! Rules of a CRD: its names, its versions, and that its schema is structural
//! (apiextensions-apiserver pkg/apis/apiextensions/validation).

use super::forms::Form;
use super::{is_given, unique, word};
use crate::schema::fault::Faults;
use crate::yaml::Node;

const TYPES: Form = Form::OneOf("object array string integer number boolean");

/// Runs the rules of the type with this name.
pub fn run(name: &str, node: &Node, faults: &mut Faults) {
    match name {
        "CustomResourceDefinition" => {
            let spec = &node["spec"];
            let parts = [&node["metadata"]["name"], &spec["names"]["plural"], &spec["group"]];
            if let [Some(name), Some(plural), Some(group)] = parts.map(|it| word(it, faults))
                && name != format!("{plural}.{group}")
            {
                let problem = "must be the `plural` and the `group`, with a dot between";
                faults.below("metadata", |faults| faults.refuse_at("name", problem));
            }
        }
        "CustomResourceDefinitionSpec" => {
            let flags = node["versions"].items().iter().map(|version| &version["storage"]);
            let count = flags.clone().filter(|flag| is_on(flag)).count();
            if count != 1
                && is_given(&node["versions"])
                && !flags.clone().any(|it| faults.is_open(it))
            {
                faults.refuse_at("versions", "must have exactly one with `storage: true`");
            }
            unique(node, "versions", "name", &mut Vec::new(), faults);
        }
        "CustomResourceDefinitionVersion" if node["schema"]["openAPIV3Schema"].is_null() => {
            faults.below("schema", |faults| faults.require("openAPIV3Schema"));
        }
        "CustomResourceValidation" if node["openAPIV3Schema"].as_map().is_some() => {
            faults.below("openAPIV3Schema", |faults| structural(&node["openAPIV3Schema"], faults));
        }
        _ => {}
    }
}

fn is_on(flag: &Node) -> bool {
    flag.as_scalar().and_then(|it| it.as_old_bool()) == Some(true)
}

/// Each field that a schema names must have a type, unless it says that it has none.
fn structural(schema: &Node, faults: &mut Faults) {
    let kind = &schema["type"];
    if is_given(kind) {
        faults.below("type", |faults| TYPES.check(kind, faults));
    } else if !is_on(&schema["x-kubernetes-int-or-string"])
        && !is_on(&schema["x-kubernetes-preserve-unknown-fields"])
        && !faults.is_open(schema)
    {
        faults.require("type");
    }
    if kind.text() == Some("array") && schema["items"].is_null() {
        faults.require("items");
    }
    for key in ["items", "additionalProperties"] {
        if schema[key].as_map().is_some() {
            faults.below(key, |faults| structural(&schema[key], faults));
        }
    }
    for (name, field) in schema["properties"].entries() {
        faults.below("properties", |faults| faults.below(name, |faults| structural(field, faults)));
    }
}
