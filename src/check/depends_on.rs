//! Adds an item to the `dependsOn` of a hand-written Kustomization, and changes no other byte.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::model::{DeployerId, Unit};
use crate::tree::{RepoPath, Tree};
use crate::yaml::{self, Node};

/// Returns the file that the unit's deployer comes from, with the dependency added. Returns `None` if
/// the deployer is not written out there, as one that a template makes is not.
pub(super) fn add(
    tree: &dyn Tree,
    unit: &Unit,
    dependency: &DeployerId,
) -> Option<(RepoPath, Option<Vec<u8>>)> {
    let origin = unit.location.as_ref()?;
    let path = RepoPath::new(&origin.source().name)?;
    // Earlier edits may have moved the document, but not changed its turn in the file.
    let start = origin.bytes().start;
    let first_read = yaml::parse(origin.source()).ok()?;
    let turn = first_read.iter().position(|document| document.span.bytes().contains(&start))?;
    let source = tree.source(&path).ok()??;
    let document = yaml::parse(&source).ok()?.into_iter().nth(turn)?;
    let spec = document.get("spec").filter(|_| document["kind"].text() == Some("Kustomization"))?;

    // An edit would break the checksum of a document that SOPS has encrypted.
    if !document["sops"].is_null() {
        return None;
    }

    let mut item = BTreeMap::from([("name", &dependency.name)]);
    if dependency.namespace != unit.deployer.id.namespace {
        item.insert("namespace", &dependency.namespace);
    }
    let (at, text) = insertion(&source.text, spec, &json!(item))?;

    // The source has no byte-order mark, and the file may.
    let mut bytes = tree.bytes(&path).ok()?;
    let at = at + bytes.len().checked_sub(source.text.len())?;
    bytes.splice(at..at, text.into_bytes());
    Some((path, Some(bytes)))
}

/// Finds where the item goes, and spells it in the style that is there.
fn insertion(text: &str, spec: &Node, item: &Json) -> Option<(usize, String)> {
    let list = spec.get("dependsOn");
    let start = list.unwrap_or(spec).span.bytes().start;
    let block = yaml::to_string(item).ok()?;
    let fields: Vec<_> = block.lines().collect();
    let (key, flow) = if text.trim_start().starts_with('{') {
        ("\"dependsOn\"", item.to_string())
    } else {
        ("dependsOn", format!("{{{}}}", fields.join(", ")))
    };
    match (list, text.get(start..)?.chars().next()?) {
        (None, '{') => return Some((start + 1, format!("{key}: [{flow}], "))),
        (Some(list), '[') if list.items().is_empty() => return Some((start + 1, flow)),
        (Some(_), '[') => return Some((start + 1, format!("{flow}, "))),
        _ => {}
    }

    let line_start = text.get(..start)?.rfind('\n').map_or(0, |at| at + 1);
    let line = text.get(line_start..)?;
    let content = line.trim_start_matches(' ');
    let indent = line.strip_suffix(content)?;
    let (mut lines, nesting) = match list {
        Some(_) if !content.starts_with('-') => return None,
        Some(_) => (Vec::new(), ""),
        None => (vec!["dependsOn:".to_owned()], "  "),
    };
    for (turn, field) in fields.iter().enumerate() {
        lines.push(format!("{nesting}{} {field}", if turn == 0 { '-' } else { ' ' }));
    }
    let line_end = if text.get(..line_start)?.ends_with("\r\n") { "\r\n" } else { "\n" };
    Some((line_start, lines.iter().map(|line| format!("{indent}{line}{line_end}")).collect()))
}
