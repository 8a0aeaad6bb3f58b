//! `crds`: OpenAPI definitions by type name, whose extensions mark fields for the transformers.

use super::config::SpecUse;
use super::{FieldSpec, Purpose, TransformerConfig};
use crate::kustomize::builtin::error::Result;
use crate::kustomize::builtin::loader::Loader;
use crate::kustomize::builtin::objects::Gvk;
use crate::kustomize::builtin::setting::Setting;
use crate::yaml::{Duplicates, Node};

/// A limit that only definitions reach which refer to each other in a circle, or many times over.
const MAX_FIELDS: usize = 100_000;
const MAX_PATH_LEN: usize = 2_000;

/// Reads the field specs that a file in `crds` defines.
pub fn from_definitions(loader: &Loader, entry: Setting) -> Result<TransformerConfig> {
    let (types, source) = loader.first_document(entry, Duplicates::LastWins)?;
    let mut nodes = types.entries().map(|(_, definition)| definition).chain([&types]);
    if source.text.is_empty() || !nodes.all(|node| node.is_null() || node.as_map().is_some()) {
        return Err(entry.invalid(
            "`crds` takes OpenAPI definitions by type name",
            "list a CustomResourceDefinition under `resources`",
        ));
    }
    let (mut lists, mut fields) = (Vec::new(), 0);
    for (name, definition) in types.entries() {
        let own = properties(definition);
        if ["apiVersion", "kind", "metadata"].iter().any(|key| own.get(key).is_none()) {
            continue;
        }
        let gvk = Gvk::new("", name.rsplit('.').next().unwrap_or(name));
        let mut pending = vec![(String::new(), definition)];
        while let Some((above, definition)) = pending.pop() {
            for (key, property) in properties(definition).entries() {
                let path = format!("{above}{key}");
                fields += 1;
                if fields > MAX_FIELDS || path.len() > MAX_PATH_LEN {
                    return Err(entry.invalid(
                        "these definitions refer to each other without end",
                        "remove the `$ref` that closes the circle",
                    ));
                }
                for (used, path) in marks(property, &path) {
                    lists.push((used, vec![FieldSpec::new(gvk.clone(), &path)]));
                }
                if let Some(name) = property["$ref"].text() {
                    pending.push((format!("{path}/"), &types[name]));
                }
            }
        }
    }
    Ok(TransformerConfig::of(lists))
}

fn properties(definition: &Node) -> &Node {
    &definition.get("Schema").unwrap_or(&definition["schema"])["properties"]
}

fn marks(property: &Node, path: &str) -> impl Iterator<Item = (SpecUse, String)> {
    let extension = |name: &str| property[&*format!("x-kubernetes-{name}")].text();
    let plain = [
        ("annotation", Purpose::Annotations),
        ("label-selector", Purpose::CommonLabels),
        ("identity", Purpose::Prefix),
    ]
    .map(|(name, purpose)| extension(name).map(|_| (SpecUse::By(purpose), path.to_owned())));
    let named = extension("object-ref-api-version").zip(extension("object-ref-kind"));
    let reference = named.map(|(version, kind)| {
        let gvk = Gvk { version: version.into(), ..Gvk::new("", kind) };
        let key = extension("object-ref-name-key").unwrap_or("name");
        (SpecUse::Naming(gvk), format!("{path}/{key}"))
    });
    plain.into_iter().chain([reference]).flatten()
}
