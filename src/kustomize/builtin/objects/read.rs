//! The objects in a YAML file.

use std::collections::VecDeque;

use super::Resource;
use crate::diagnostic::{Diagnostic, Source};
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::error::{BuildError, Result, invalid, unsupported};
use crate::kustomize::builtin::setting::Setting;
use crate::kustomize::load::Documents;
use crate::yaml::{KeyStyle, Node, Span};

/// kustomize would take these for its own notes about the object.
const BUILD_ANNOTATIONS: [&str; 7] = [
    "previousNames",
    "previousKinds",
    "previousNamespaces",
    "prefixes",
    "suffixes",
    "needsHashSuffix",
    "helm-generated",
];

/// Returns the objects in a file, with lists unpacked.
pub fn read(documents: &Documents) -> Result<Vec<Resource>> {
    let source = &documents.source;
    BuildError::on_oddity(documents.oddity, source)?;
    let is_alone = count_separators(documents)? == 0;
    let nodes = match &*documents.nodes {
        [list] if is_alone && is_wrapper(list) => list["items"].items(),
        nodes => nodes,
    };
    let mut pending: VecDeque<Node> = nodes.iter().cloned().collect();
    let mut resources = Vec::with_capacity(pending.len());
    while let Some(node) = pending.pop_front() {
        if edit::is_empty(&node) {
            continue;
        }
        let origin = source.locate(node.span.bytes());
        if let Some(what) = malformation(&node) {
            return Err(unsupported(what).at(origin));
        }
        check(&node).map_err(|error| error.at(origin.clone()))?;
        let Some(items) = node.get("items").filter(|_| is_list_kind(&node)) else {
            resources.push(Resource::new(node, origin));
            continue;
        };
        if !items.is_null() && items.as_list().is_none() {
            let error = invalid("`items` must be a list", "start each item with `- `");
            return Err(error.at(origin));
        }
        // The items of a list go behind everything else in the file.
        for item in items.items() {
            pending.push_back(
                edit::through_json_text(item).map_err(|error| error.at(origin.clone()))?,
            );
        }
    }
    Ok(resources)
}

/// Whether kustomize reads a file that holds only this list as if it held the list's items.
fn is_wrapper(list: &Node) -> bool {
    matches!(list["kind"].text(), Some("List" | "ResourceList"))
        && list.get("items").is_some()
        && malformation(list).is_none()
}

fn is_list_kind(node: &Node) -> bool {
    edit::raw_text(&node["kind"]).ends_with("List")
}

/// Describes a broken object that kustomize refuses or changes, depending on what else is in the
/// build.
fn malformation(node: &Node) -> Option<&'static str> {
    let kind = node["kind"].text()?;
    if kind.ends_with("List") {
        let repeats = node.as_map()?.0.iter().any(|entry| entry.key_style == KeyStyle::Repeated);
        let is_bare = node.get("items").is_none() && node["metadata"].as_map().is_none();
        (repeats || is_bare).then_some("a list with a repeated key, or with no `items` and no name")
    } else {
        let has_text_subject = kind == "RoleBinding" && node["subjects"].texts().next().is_some();
        has_text_subject.then_some("a subject that is no mapping")
    }
}

/// Parses YAML that is written as the text of `entry`.
pub fn parse_inline(entry: Setting, text: &str) -> Result<Documents> {
    Documents::parse(Source::new("", text)).map_err(|error| relocate(error.into(), entry, text))
}

/// Returns the objects that are written as the text of `entry`.
pub fn read_inline(entry: Setting, text: &str) -> Result<Vec<Resource>> {
    let resources =
        read(&parse_inline(entry, text)?).map_err(|error| relocate(error, entry, text))?;
    let placed =
        resources.into_iter().map(|resource| Resource { origin: entry.location(), ..resource });
    Ok(placed.collect())
}

/// Moves a failure from inline text to the file that holds the text.
pub fn relocate(error: BuildError, entry: Setting, text: &str) -> BuildError {
    let start = error.diagnostic.location.as_ref().map_or(0, |inner| inner.bytes().start as u32);
    let location = entry.location_within(text, Span { start, end: start });
    let fix = error.diagnostic.fix.as_deref().unwrap_or("correct the text");
    BuildError {
        diagnostic: Diagnostic::error(&error.diagnostic.message).at(location).fix(fix),
        ..error
    }
}

/// Refuses an object that has no kind or name, or annotations that kustomize cannot take.
pub fn check(node: &Node) -> Result<()> {
    if node["kind"].text().is_none_or(str::is_empty) {
        return Err(invalid(
            "this document has no `kind`",
            "add it, or leave the file out of the kustomization",
        ));
    }
    if node["metadata"]["name"].text().is_none_or(str::is_empty) && !is_list_kind(node) {
        return Err(invalid(
            "this object has no `metadata.name`",
            "add a name; kustomize needs one even with `generateName`",
        ));
    }
    if !node["metadata"]["annotations"].items().is_empty() {
        return Err(invalid(
            "`annotations` must be a mapping",
            "remove the `- ` before each of them",
        ));
    }
    for (key, _) in node["metadata"]["annotations"].entries() {
        let name = key.strip_prefix("internal.config.kubernetes.io/");
        if name.is_some_and(|name| BUILD_ANNOTATIONS.contains(&name)) {
            return Err(unsupported(format!("the annotation `{key}`")));
        }
    }
    Ok(())
}

/// Counts the `---` lines. kustomize splits a file at `---` lines before it parses, and allows only
/// a comment on them.
fn count_separators(documents: &Documents) -> Result<usize> {
    let text = &documents.source.text;
    let mut count = 0;
    for (at, separator) in text.match_indices("\n---") {
        let rest = text[at + separator.len()..].lines().next().unwrap_or_default().trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            let error = invalid(
                "kustomize allows only a comment after `---`",
                "start the document on the next line",
            );
            return Err(error.at(documents.source.locate(at + 1..at + separator.len())));
        }
        count += 1;
    }
    Ok(count)
}
