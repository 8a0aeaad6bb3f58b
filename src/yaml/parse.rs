//! Builds nodes from the parser's events, with merge keys and limits.

use std::borrow::Cow;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dialect::{DialectChecker, Oddity, Position};
use super::keyed::Keyed;
use super::node::{Entry, KeyStyle, Map, Node, Span, Value};
use super::scalar::{Marks, Scalar, Style};
use crate::diagnostic::{Diagnostic, Result, Source};

const BYTE_ORDER_MARK: char = '\u{feff}';
const MAX_DEPTH: usize = 200;
const MAX_ALIASED_NODES: usize = 1_000_000;

/// What a key that appears twice in one mapping means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duplicates {
    Reject,
    LastWins,
    /// Both entries stay, as they do in kustomize until it prints the object.
    Keep,
}

/// Parses every document of `source` that is not empty.
pub fn parse(source: &Arc<Source>) -> Result<Vec<Node>> {
    parse_with(source, Duplicates::Reject)
}

/// Like [`parse`], with a choice of what a repeated key means.
pub fn parse_with(source: &Arc<Source>, duplicates: Duplicates) -> Result<Vec<Node>> {
    parse_for_kustomize(source, duplicates).map(|(documents, _)| documents)
}

/// Like [`parse_with`], and also tells whether kustomize might read the text differently.
pub fn parse_for_kustomize(
    source: &Arc<Source>,
    duplicates: Duplicates,
) -> Result<(Vec<Node>, Option<Oddity>)> {
    let text = without_later_byte_order_marks(&source.text);
    let mut checker = DialectChecker::new(&text);
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    let mut builder = Builder {
        source,
        duplicates,
        open: Vec::new(),
        pending: Vec::new(),
        anchors: FxHashMap::default(),
        aliased_nodes: 0,
    };
    for next in Parser::new_from_str_with_options(&text, options) {
        let (event, span) = next.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or_default();
            let fix = match text.get(at..).is_some_and(|rest| rest.starts_with(BYTE_ORDER_MARK)) {
                true => "remove the invisible byte-order mark, which is left where two files were joined",
                false => "check the indentation, quotes and brackets on this line and the one before",
            };
            Diagnostic::error(format!("invalid YAML: {}", error.info()))
                .at(source.locate(at..at + 1))
                .fix(fix)
        })?;
        let bytes = span.byte_range().unwrap_or_default();
        let span = Span { start: bytes.start as u32, end: bytes.end as u32 };
        checker.check_event(&event, span, builder.position());
        builder.take(event, span)?;
    }
    builder.pending.retain(|document| !document.is_null());
    Ok((builder.pending, checker.found))
}

/// Blanks each byte-order mark that starts the line after a `---`, as in files that were joined.
/// kustomize cuts a file there before it parses. Line ends take its place, so that no span moves.
fn without_later_byte_order_marks(text: &str) -> Cow<'_, str> {
    let mut clean = Cow::Borrowed(text);
    for (at, mark) in text.match_indices(BYTE_ORDER_MARK) {
        let line_before = text[..at].strip_suffix('\n').and_then(|it| it.rsplit('\n').next());
        if line_before
            .is_some_and(|line| line.trim_start_matches(BYTE_ORDER_MARK).starts_with("---"))
        {
            clean.to_mut().replace_range(at..at + mark.len(), &"\n".repeat(mark.len()));
        }
    }
    clean
}

/// A collection whose end has not been reached.
struct OpenCollection {
    /// Where its children start in `Builder::pending`.
    first: usize,
    anchor: usize,
    start: u32,
    is_flow: bool,
    is_mapping: bool,
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    duplicates: Duplicates,
    open: Vec<OpenCollection>,
    /// Finished documents, then the children of each open collection.
    pending: Vec<Node>,
    anchors: FxHashMap<usize, Node>,
    aliased_nodes: usize,
}

impl Builder<'_> {
    fn take(&mut self, event: Event, span: Span) -> Result<()> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let mut scalar =
                    scalar(&value, style, tag.as_ref().and_then(|tag| tag.core_suffix()), span);
                scalar.marks.is_bare_in_flow = scalar.style == Style::Plain && self.is_in_flow();
                self.finish(Node { value: Value::Scalar(scalar), span }, anchor_id);
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.check_depth(1, span)?;
                let first_byte = self.source.text.as_bytes().get(span.start as usize);
                self.open.push(OpenCollection {
                    first: self.pending.len(),
                    anchor: anchor_id,
                    start: span.start,
                    is_mapping: matches!(event, Event::MappingStart { .. }),
                    is_flow: self.is_in_flow() || matches!(first_byte, Some(b'[' | b'{')),
                });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let value = match event {
                    Event::SequenceEnd { .. } => {
                        Value::List(Arc::new(self.pending.drain(open.first..).collect()))
                    }
                    _ => Value::Map(Arc::new(self.mapping(open.first)?)),
                };
                let span = Span { start: open.start, end: span.end };
                self.finish(Node { value, span }, open.anchor);
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.expand(anchor_id, span)?;
                self.pending.push(node);
            }
            _ => {}
        }
        Ok(())
    }

    fn is_in_flow(&self) -> bool {
        self.open.last().is_some_and(|open| open.is_flow)
    }

    fn position(&self) -> Position {
        let mapping = self.open.last().filter(|open| open.is_mapping);
        let is_key =
            mapping.is_some_and(|open| (self.pending.len() - open.first).is_multiple_of(2));
        Position { is_in_flow: self.is_in_flow(), is_key }
    }

    fn finish(&mut self, node: Node, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        self.pending.push(node);
    }

    fn expand(&mut self, anchor: usize, span: Span) -> Result<Node> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(self.error(
                "an alias refers to the node that holds it",
                span,
                "write the value out",
            ));
        };
        node.walk(&mut |_| self.aliased_nodes += 1);
        if self.aliased_nodes > MAX_ALIASED_NODES {
            let message = format!("aliases expand to more than {MAX_ALIASED_NODES} values");
            return Err(self.error(&message, span, "nest fewer aliases"));
        }
        self.check_depth(node.depth(), span)?;
        Ok(node)
    }

    fn check_depth(&self, more: usize, span: Span) -> Result<()> {
        if self.open.len() + more > MAX_DEPTH {
            let message = format!("YAML is nested more than {MAX_DEPTH} levels deep");
            return Err(self.error(&message, span, "flatten the structure"));
        }
        Ok(())
    }

    fn mapping(&mut self, first: usize) -> Result<Map> {
        let mut entries = Vec::with_capacity((self.pending.len() - first) / 2);
        let mut merged = Vec::new();
        let mut children = self.pending.drain(first..);
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            match key.value {
                Value::Scalar(scalar) if scalar.text == "<<" && scalar.style == Style::Plain => {
                    merged.push(value)
                }
                Value::Scalar(scalar) => {
                    let is_plain = scalar.style == Style::Plain;
                    let key_style = if is_plain { KeyStyle::Plain } else { KeyStyle::Quoted };
                    entries.push(Entry { key: scalar.text, key_span: key.span, key_style, value })
                }
                _ => {
                    drop(children);
                    return Err(self.error(
                        "a mapping key must be text",
                        key.span,
                        "quote text that starts with `{`",
                    ));
                }
            }
        }
        drop(children);
        if let Some(second) = merged.get(1).filter(|_| self.duplicates == Duplicates::Keep) {
            return Err(self.error(
                "the key `<<` appears twice",
                second.span,
                "write `<<: [*first, *second]`",
            ));
        }
        let mut map = self.without_duplicates(entries)?;
        for defaults in
            merged.iter().flat_map(|value| value.as_list().unwrap_or(std::slice::from_ref(value)))
        {
            let Some(defaults) = defaults.as_map() else {
                return Err(self.error(
                    "`<<` merges only mappings",
                    defaults.span,
                    "name an anchored mapping",
                ));
            };
            let own = Keyed::new(&map.0);
            let missing: Vec<_> =
                defaults.0.iter().filter(|entry| own.get(&entry.key).is_none()).cloned().collect();
            map.0.extend(missing);
        }
        Ok(map)
    }

    fn without_duplicates(&self, mut entries: Vec<Entry>) -> Result<Map> {
        const MAX_SCANNED: usize = 32;
        if entries.len() <= MAX_SCANNED && !has_repeated_key(&entries) {
            return Ok(Map(entries));
        }
        if self.duplicates == Duplicates::Keep {
            let mut seen = FxHashSet::default();
            for entry in entries.iter_mut().filter(|entry| !seen.insert(entry.key.clone())) {
                entry.key_style = KeyStyle::Repeated;
            }
            return Ok(Map(entries));
        }
        let mut unique = indexmap::IndexMap::new();
        for entry in entries {
            let span = entry.key_span;
            if let Some(earlier) = unique.insert(entry.key.clone(), entry)
                && self.duplicates == Duplicates::Reject
            {
                return Err(self.error(
                    &format!("the key `{}` appears twice", earlier.key),
                    span,
                    "remove one of them",
                ));
            }
        }
        Ok(Map(unique.into_values().collect()))
    }

    fn error(&self, message: &str, span: Span, fix: &str) -> Diagnostic {
        Diagnostic::error(message).at(self.source.locate(span.bytes())).fix(fix)
    }
}

fn has_repeated_key(entries: &[Entry]) -> bool {
    entries.iter().enumerate().any(|(at, entry)| entries[..at].iter().any(|e| e.key == entry.key))
}

fn scalar(text: &str, style: ScalarStyle, core_tag: Option<&str>, span: Span) -> Scalar {
    let marks = Marks { is_folded: matches!(style, ScalarStyle::Folded { .. }), ..Marks::NONE };
    let style = match style {
        ScalarStyle::Plain { .. } => Style::Plain,
        ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
        ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
        _ => Style::Block,
    };
    // The parser spells a missing value `~`, but kustomize tells the two apart.
    let text = if style == Style::Plain && span.start == span.end { "" } else { text };
    match (core_tag, style) {
        (None, Style::Plain) | (Some("null" | "bool" | "int" | "float"), _) => Scalar::plain(text),
        _ => Scalar { style, marks, ..Scalar::string(text) },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<Node>> {
        parse(&Source::new("test.yaml", text))
    }

    #[test]
    fn skips_empty_documents_and_a_byte_order_mark() {
        let text = "\u{feff}---\n# only a comment\n---\né: ü\r\n---\n";
        let documents = read(text).unwrap();
        assert_eq!(documents.len(), 1);
        assert_eq!(&text[documents[0]["é"].span.bytes()], "ü");
    }

    #[test]
    fn files_that_were_joined_may_each_have_a_byte_order_mark() {
        let text = "\u{feff}a: 1\r\n---\r\n\u{feff}b: 2\r\nc: 3\r\n";
        assert_eq!(&text[read(text).unwrap()[1]["c"].span.bytes()], "3");
        assert!(
            read("a: 1\n\u{feff}b: 2").unwrap_err().fix.as_ref().unwrap().contains("byte-order")
        );
    }

    #[test]
    fn own_keys_beat_merged_ones() {
        let documents = read("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}").unwrap();
        assert_eq!(documents[0]["b"], read("{x: 1, y: 3}").unwrap()[0]);
    }

    #[test]
    fn a_block_scalar_at_the_end_gains_no_line_end() {
        assert_eq!(read("a: |\n  text").unwrap()[0]["a"].text(), Some("text"));
    }

    #[test]
    fn faults_name_their_line() {
        assert_eq!(
            read("a: 1\nb: 2\na: 3").unwrap_err().to_string(),
            "test.yaml:3: the key `a` appears twice"
        );
        assert_eq!(read("a: 1\n b: 2").unwrap_err().location.as_ref().unwrap().line(), 2);
    }

    #[test]
    fn refuses_alias_bombs_and_deep_nesting() {
        let levels: String =
            (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
        assert!(
            read(&format!("k0: &k0 x\n{levels}")).unwrap_err().message.contains("aliases expand")
        );
        assert!(read(&"- ".repeat(100_000)).is_err());
    }
}
