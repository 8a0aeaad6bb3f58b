//! `crds`: OpenAPI definitions by type name, whose extensions mark fields for the transformers.

use super::config::Use;
use super::{Config, FieldSpec, Purpose};
use crate::kustomize::builtin::objects::Gvk;
use crate::kustomize::builtin::setting::Setting;
use crate::kustomize::builtin::site::Site;
use crate::kustomize::builtin::stop::Outcome;
use crate::yaml::{Duplicates, Node};

/// Reached only by definitions that refer to each other in a circle, or many times over.
const MOST_FIELDS: usize = 100_000;
const LONGEST_PATH: usize = 2_000;

pub fn from_definitions(site: &Site, entry: Setting) -> Outcome<Config> {
    let (types, source) = site.first_document(entry, Duplicates::LastWins)?;
    let is_mapping = |node: &Node| node.is_null() || node.as_map().is_some();
    if source.text.is_empty()
        || !is_mapping(&types)
        || !types.entries().all(|(_, definition)| is_mapping(definition))
    {
        return Err(entry.invalid(
            "`crds` takes OpenAPI definitions by type name",
            "list a CustomResourceDefinition under `resources`",
        ));
    }
    let (mut lists, mut fields) = (Vec::new(), 0);
    for (name, definition) in types.entries() {
        if ["apiVersion", "kind", "metadata"]
            .iter()
            .any(|key| properties(definition).get(key).is_none())
        {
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
                lists.extend(
                    marks(property, &path)
                        .map(|(used, path)| (used, vec![FieldSpec::new(gvk.clone(), &path)])),
                );
                ahead
                    .extend(property["$ref"].text().map(|name| (format!("{path}/"), &types[name])));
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
    let reference = extension("object-ref-api-version").zip(extension("object-ref-kind")).map(
        |(version, kind)| {
            let named = Gvk { version: version.into(), ..Gvk::new("", kind) };
            (
                Use::Naming(named),
                format!("{path}/{}", extension("object-ref-name-key").unwrap_or("name")),
            )
        },
    );
    plain.into_iter().chain([reference]).flatten()
}
