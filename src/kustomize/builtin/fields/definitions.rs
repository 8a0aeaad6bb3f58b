//! `crds`: OpenAPI definitions by type name, whose extensions mark fields for the transformers.

use super::config::Use;
use super::{Config, FieldSpec, Purpose};
use crate::kustomize::builtin::objects::Gvk;
use crate::kustomize::builtin::setting::Setting;
use crate::kustomize::builtin::site::Site;
use crate::kustomize::builtin::stop::Outcome;
use crate::yaml::{Duplicates, Node};

/// A limit that only definitions reach which refer to each other in a circle, or many times over.
const MOST_FIELDS: usize = 100_000;
const LONGEST_PATH: usize = 2_000;

/// Reads the field specs that a file in `crds` defines.
pub fn from_definitions(site: &Site, entry: Setting) -> Outcome<Config> {
    let (types, source) = site.first_document(entry, Duplicates::LastWins)?;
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
        let mut ahead = vec![(String::new(), definition)];
        while let Some((above, definition)) = ahead.pop() {
            for (key, property) in properties(definition).entries() {
                let path = format!("{above}{key}");
                fields += 1;
                if fields > MOST_FIELDS || path.len() > LONGEST_PATH {
                    return Err(entry.invalid(
                        "these definitions refer to each other without end",
                        "remove the `$ref` that closes the circle",
                    ));
                }
                for (used, path) in marks(property, &path) {
                    lists.push((used, vec![FieldSpec::new(gvk.clone(), &path)]));
                }
                if let Some(name) = property["$ref"].text() {
                    ahead.push((format!("{path}/"), &types[name]));
                }
            }
        }
    }
    Ok(Config::of(lists))
}

fn properties(definition: &Node) -> &Node {
    &definition.get("Schema").unwrap_or(&definition["schema"])["properties"]
}

fn marks(property: &Node, path: &str) -> impl Iterator<Item = (Use, String)> {
    let extension = |name: &str| property[&*format!("x-kubernetes-{name}")].text();
    let plain = [
        ("annotation", Purpose::Annotations),
        ("label-selector", Purpose::CommonLabels),
        ("identity", Purpose::Prefix),
    ]
    .map(|(name, purpose)| extension(name).map(|_| (Use::By(purpose), path.to_owned())));
    let named = extension("object-ref-api-version").zip(extension("object-ref-kind"));
    let reference = named.map(|(version, kind)| {
        let gvk = Gvk { version: version.into(), ..Gvk::new("", kind) };
        let key = extension("object-ref-name-key").unwrap_or("name");
        (Use::Naming(gvk), format!("{path}/{key}"))
    });
    plain.into_iter().chain([reference]).flatten()
}
