//! Edits a YAML file that a person wrote, and leaves its comments and its other lines as they are.
//!
//! Each edit is read back, so one that an anchor or an odd layout has spoilt gives `None`.

use std::ops::Range;

use serde_json::{Value as Json, json};

use super::{Node, parse, to_string};
use crate::diagnostic::Source;

/// The most edits that one file gets. It ends a run whose edits do not take.
const MAX_EDITS: usize = 20_000;

/// Edits a file of one document until it reads as `wanted`. A list may lose items, and gain some at
/// its end.
pub fn to_equal(text: &str, wanted: &Json) -> Option<String> {
    let mut text = text.to_owned();
    for _ in 0..MAX_EDITS {
        let document = documents(&text)?.into_iter().next()?;
        if json!(document) == *wanted {
            return Some(text);
        }
        let (range, new) = next_edit(&text, &document, wanted)?;
        let new = if text.contains("\r\n") { new.replace('\n', "\r\n") } else { new };
        let edited = [text.get(..range.start)?, &new, text.get(range.end..)?].concat();
        if documents(&edited)?.first() == Some(&document) {
            return None;
        }
        text = edited;
    }
    None
}

/// Takes out the documents that start at these offsets, each with the comments below its `---`.
pub fn without_documents(text: &str, starts: &[usize]) -> Option<String> {
    let mut cuts = vec![0];
    let mut at = 0;
    for line in text.split_inclusive('\n') {
        let rest = line.trim_start_matches('\u{feff}').strip_prefix("---");
        cuts.extend(
            rest.filter(|rest| rest.chars().next().is_none_or(char::is_whitespace)).map(|_| at),
        );
        at += line.len();
    }
    cuts.push(text.len());
    let pieces = cuts.windows(2).map(|pair| pair[0]..pair[1]);
    let kept = pieces.filter(|piece| !starts.iter().any(|start| piece.contains(start)));
    let edited: String = kept.map(|piece| text.get(piece)).collect::<Option<_>>()?;
    let mut expected = documents(text)?;
    expected.retain(|document| !starts.contains(&document.span.bytes().start));
    (documents(&edited)? == expected).then_some(edited)
}

/// Parses the documents that are not empty.
pub fn documents(text: &str) -> Option<Vec<Node>> {
    let all = parse(&Source::new("", text)).ok()?;
    Some(all.into_iter().filter(|document| !document.is_null()).collect())
}

/// Finds one edit that brings a collection nearer to `wanted`.
fn next_edit(text: &str, node: &Node, wanted: &Json) -> Option<(Range<usize>, String)> {
    let span = node.span.bytes();
    if text.get(span.clone())?.starts_with(['{', '[']) {
        // A collection in flow style is written anew, unless that would lose a comment.
        let has_comment =
            text.get(span.clone())?.lines().rev().skip(1).any(|line| line.contains('#'));
        return Some((span, flow(wanted)?)).filter(|_| !has_comment);
    }
    if let Json::Array(items) = wanted {
        return list_edit(text, node, items);
    }
    let (entries, fields) = (node.map_entries(), wanted.as_object()?);
    let first = entries.first()?.key_span.bytes().start;
    let indent = first - line_start(text, first);
    let indent = indent - if text.starts_with('\u{feff}') && indent == first { 3 } else { 0 };
    for entry in entries {
        let Some(value) = fields.get(entry.key.as_str()).filter(|it| json!(entry.value) != **it)
        else {
            continue;
        };
        let is_alike = entry.value.as_map().is_some() && value.is_object()
            || entry.value.as_list().is_some() && value.is_array();
        let is_flow = text.get(entry.value.span.bytes())?.starts_with('{');
        if is_alike && !is_flow && *value != json!({}) && *value != json!([]) {
            return next_edit(text, &entry.value, value);
        }
        let lines = lines_of(text, entry.key_span.bytes().start, &entry.value);
        return Some((lines, block(&json!({entry.key.as_str(): value}), indent)?));
    }
    let new = fields.iter().filter(|(key, _)| node.get(key).is_none());
    let new: Json = new.map(|(key, value)| (key.clone(), value.clone())).collect();
    if new != json!({}) {
        return append(text, node, block(&new, indent)?);
    }
    let gone = entries.iter().find(|entry| !fields.contains_key(entry.key.as_str()))?;
    Some((lines_of(text, gone.key_span.bytes().start, &gone.value), String::new()))
}

fn list_edit(text: &str, list: &Node, wanted: &[Json]) -> Option<(Range<usize>, String)> {
    let had: Vec<Json> = list.items().iter().map(|item| json!(item)).collect();
    let new: Json = wanted.iter().filter(|item| !had.contains(item)).cloned().collect();
    if new != json!([]) {
        let line = text.get(line_start(text, list.items().first()?.span.bytes().start)..)?;
        return append(text, list, block(&new, line.len() - line.trim_start_matches(' ').len())?);
    }
    let gone = list.items().iter().find(|item| !wanted.contains(&json!(item)))?;
    Some((lines_of(text, gone.span.bytes().start, gone), String::new()))
}

fn append(text: &str, collection: &Node, lines: String) -> Option<(Range<usize>, String)> {
    let end = lines_of(text, collection.span.bytes().start, collection).end;
    let line_end = if text.get(..end)?.ends_with('\n') { "" } else { "\n" };
    Some((end..end, format!("{line_end}{lines}")))
}

/// Returns the whole lines from `start` to the last thing that is written in `node`.
fn lines_of(text: &str, start: usize, node: &Node) -> Range<usize> {
    let mut last = start + 1;
    node.walk(&mut |below| {
        let written = text.get(below.span.bytes()).unwrap_or_default();
        // The span of a block collection runs on to whatever follows it.
        if below.as_scalar().is_some() || written.starts_with(['{', '[', '*']) {
            let length = written.trim_end().len();
            last = last.max(if length == 0 { 0 } else { below.span.bytes().start + length });
        }
        last = below.map_entries().iter().fold(last, |last, it| last.max(it.key_span.bytes().end));
    });
    let rest = text.get(last..).unwrap_or_default();
    line_start(text, start)..rest.find('\n').map_or(text.len(), |at| last + at + 1)
}

fn line_start(text: &str, at: usize) -> usize {
    text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1)
}

fn block(value: &Json, indent: usize) -> Option<String> {
    let text = to_string(value).ok()?;
    let lines = text.lines().map(|line| {
        if line.is_empty() { "\n".to_owned() } else { format!("{:indent$}{line}\n", "") }
    });
    Some(lines.collect())
}

/// Spells a value in flow style, with quotes only where a text may need them.
fn flow(value: &Json) -> Option<String> {
    let word = |text: &str| {
        let is_plain = !text.contains([',', '[', ']', '{', '}'])
            && to_string(&text).is_ok_and(|written| written.trim_end() == text);
        if is_plain { text.to_owned() } else { json!(text).to_string() }
    };
    Some(match value {
        Json::String(text) => word(text),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Json::Object(fields) => {
            let pairs =
                fields.iter().map(|(key, value)| Some(format!("{}: {}", word(key), flow(value)?)));
            format!("{{{}}}", pairs.collect::<Option<Vec<_>>>()?.join(", "))
        }
        other => other.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_styles_and_line_ends_stay() {
        let wanted = json!({"kind": "K", "resources": ["b", "new"]});
        for (before, after) in [
            (
                "kind: K # why\nresources:\n  - a\n  # kept\n  - b\n\n# end\n",
                "kind: K # why\nresources:\n  # kept\n  - b\n  - new\n\n# end\n",
            ),
            ("resources: [a, b] # two\nkind: K", "resources: [b, new] # two\nkind: K"),
            (
                "\u{feff}kind: K\r\nresources:\r\n- b",
                "\u{feff}kind: K\r\nresources:\r\n- b\r\n- new\r\n",
            ),
            ("kind: K\nold: |\n  x\n", "kind: K\nresources:\n- b\n- new\n"),
            ("kind: K\nresources:\n", "kind: K\nresources:\n- b\n- new\n"),
        ] {
            assert_eq!(to_equal(before, &wanted).as_deref(), Some(after), "{before}");
        }
    }

    #[test]
    fn a_document_goes_with_its_own_comments() {
        let text = "# top\n---\n# a\na: 1\n--- # b\nb: |\n  ---\n---\nc: 3\n";
        let start = text.find("b: |").unwrap();
        assert_eq!(
            without_documents(text, &[start]).unwrap(),
            "# top\n---\n# a\na: 1\n---\nc: 3\n"
        );
    }
}
