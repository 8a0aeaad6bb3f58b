//! The suffix that a generated object's name gets from its content. The name is no part of it.

use sha2::{Digest, Sha256};

use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{Result, unsupported};
use crate::kustomize::builtin::objects::ResMap;
use crate::yaml::{Map, Node};

/// Appends the content's hash to the name of each object that needs one.
pub fn add_suffixes(set: &mut ResMap) -> Result<()> {
    for at in set.find(None, |resource| resource.history.needs_hash) {
        set.update(at, |resource| {
            let hash = hash(&resource.node).map_err(|error| error.at(resource.origin.clone()))?;
            resource.remember_id();
            let metadata = edit::metadata_mut(&mut resource.node)?;
            edit::set_name(metadata, &format!("{}-{hash}", resource.id.name));
            Ok(())
        })?;
    }
    Ok(())
}

fn hash(object: &Node) -> Result<String> {
    /// The hexadecimal digits, without those that could spell words.
    const DIGITS: &str = "gh2k456789mbcdtf";
    let (always, if_mapping): (&[&str], _) = match object["kind"].text() {
        Some("ConfigMap") => (&["kind", "data"], "binaryData"),
        Some("Secret") => (&["kind", "data", "type"], "stringData"),
        _ => {
            return Err(unsupported("the hash of a generated object whose kind has changed"));
        }
    };
    let mut hashed = Map::default();
    hashed.insert("name", "");
    for key in always.iter().chain(object[if_mapping].as_map().map(|_| &if_mapping)) {
        match object.get(key) {
            Some(map) if map.as_map().is_some() => {
                hashed.insert(key, edit::settle(map, None)?.unwrap_or_else(|| map.clone()))
            }
            other => hashed.insert(key, other.map_or("", edit::raw_text)),
        }
    }
    let digest = Sha256::digest(edit::to_json(&hashed.into(), false));
    let nibbles = digest.iter().take(5).flat_map(|byte| [byte >> 4, byte & 15]);
    Ok(nibbles.filter_map(|nibble| DIGITS.chars().nth(nibble.into())).collect())
}
