//! The objects in a YAML file.

use std::collections::VecDeque;

use super::Resource;
use crate::diagnostic::{Diagnostic, Source};
use crate::kustomize::builtin::edit;
use crate::kustomize::builtin::setting::Setting;
use crate::kustomize::builtin::stop::{Outcome, Stop};
use crate::kustomize::load::Documents;
use crate::yaml::{KeyStyle, Node, Span};

/// kustomize would take these for its own notes about the object.
const BOOKKEEPING: [&str; 7] = [
    "previousNames",
    "previousKinds",
    "previousNamespaces",
    "prefixes",
    "suffixes",
    "needsHashSuffix",
    "helm-generated",
];

/// Returns the objects in a file, with lists unpacked.
pub fn read(documents: &Documents) -> Outcome<Vec<Resource>> {
    let source = &documents.source;
    Stop::on_oddity(documents.oddity, source)?;
    let is_alone = count_separators(documents)? == 0;
    let nodes = match &*documents.nodes {
        [list] if is_alone && is_wrapper(list) => list["items"].items(),
        nodes => nodes,
    };
    let mut ahead: VecDeque<Node> = nodes.iter().cloned().collect();
    let mut resources = Vec::with_capacity(ahead.len());
    while let Some(node) = ahead.pop_front() {
        if edit::is_empty(&node) {
            continue;
        }
        let origin = source.locate(node.span.bytes());
        if let Some(what) = malformation(&node) {
            return Err(Stop::unsupported(what).at(origin));
        }
        check(&node).map_err(|stop| stop.at(origin.clone()))?;
        let Some(items) = node.get("items").filter(|_| is_list_kind(&node)) else {
            resources.push(Resource::new(node, origin));
            continue;
        };
        if !items.is_null() && items.as_list().is_none() {
            let stop = Stop::invalid("`items` must be a list", "start each item with `- `");
            return Err(stop.at(origin));
        }
        // The items of a list go behind everything else in the file.
        for item in items.items() {
            ahead.push_back(edit::through_json_text(item).map_err(|stop| stop.at(origin.clone()))?);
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
pub fn parse_inline(entry: Setting, text: &str) -> Outcome<Documents> {
    Documents::parse(Source::new("", text)).map_err(|error| relocate(error.into(), entry, text))
}

/// Returns the objects that are written as the text of `entry`.
pub fn read_inline(entry: Setting, text: &str) -> Outcome<Vec<Resource>> {
    let resources =
        read(&parse_inline(entry, text)?).map_err(|stop| relocate(stop, entry, text))?;
    let placed =
        resources.into_iter().map(|resource| Resource { origin: entry.location(), ..resource });
    Ok(placed.collect())
}

/// Moves a failure from inline text to the file that holds the text.
pub fn relocate(stop: Stop, entry: Setting, text: &str) -> Stop {
    let start = stop.diagnostic.location.as_ref().map_or(0, |inner| inner.bytes().start as u32);
    let location = entry.location_within(text, Span { start, end: start });
    let fix = stop.diagnostic.fix.as_deref().unwrap_or("correct the text");
    Stop { diagnostic: Diagnostic::error(&stop.diagnostic.message).at(location).fix(fix), ..stop }
}

/// Refuses an object that has no kind or name, or annotations that kustomize cannot take.
pub fn check(node: &Node) -> Outcome<()> {
    if node["kind"].text().is_none_or(str::is_empty) {
        return Err(Stop::invalid(
            "this document has no `kind`",
            "add it, or leave the file out of the kustomization",
        ));
    }
    if node["metadata"]["name"].text().is_none_or(str::is_empty) && !is_list_kind(node) {
        return Err(Stop::invalid(
            "this object has no `metadata.name`",
            "add a name; kustomize needs one even with `generateName`",
        ));
    }
    if !node["metadata"]["annotations"].items().is_empty() {
        return Err(Stop::invalid(
            "`annotations` must be a mapping",
            "remove the `- ` before each of them",
        ));
    }
    for (key, _) in node["metadata"]["annotations"].entries() {
        let name = key.strip_prefix("internal.config.kubernetes.io/");
        if name.is_some_and(|name| BOOKKEEPING.contains(&name)) {
            return Err(Stop::unsupported(format!("the annotation `{key}`")));
        }
    }
    Ok(())
}

/// Counts the `---` lines. kustomize splits a file at `---` lines before it parses, and allows only
/// a comment on them.
fn count_separators(documents: &Documents) -> Outcome<usize> {
    let text = &documents.source.text;
    let mut count = 0;
    for (at, separator) in text.match_indices("\n---") {
        let rest = text[at + separator.len()..].lines().next().unwrap_or_default().trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            let stop = Stop::invalid(
                "kustomize allows only a comment after `---`",
                "start the document on the next line",
            );
            return Err(stop.at(documents.source.locate(at + 1..at + separator.len())));
        }
        count += 1;
    }
    Ok(count)
}
