//! YAML inside a file: one document, or a patch inside a block of text. Spans lead back to the file.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::yaml::{self, Duplicates, Node, Style};

/// Parsed YAML, and where it is written in its file.
pub struct Fragment {
    pub nodes: Vec<Node>,
    /// Where the parsed text starts in the file. `None` if the file spells it with escapes.
    offset: Option<usize>,
    file: Arc<Source>,
    /// The bytes of the scalars that are in more than one place.
    aliased: OnceLock<HashSet<Range<usize>>>,
}

impl Fragment {
    /// Parses these `bytes` of `file`.
    pub fn parse(file: &Arc<Source>, bytes: Range<usize>) -> Result<Self> {
        let part = Source::new(&file.name, file.text.get(bytes.clone()).unwrap_or_default());
        let nodes = yaml::parse_with(&part, Duplicates::LastWins).map_err(|error| {
            let at = error.location.as_ref().map_or(0, |at| at.bytes().start) + bytes.start;
            let moved = Diagnostic::error(&error.message).at(file.locate(at..at + 1));
            error.fix.iter().fold(moved, Diagnostic::fix)
        })?;
        Ok(Self {
            nodes,
            offset: Some(bytes.start),
            file: Arc::clone(file),
            aliased: OnceLock::new(),
        })
    }

    /// The node's bytes in the file, with any quotes.
    pub fn span(&self, node: &Node) -> Option<Range<usize>> {
        let (offset, bytes) = (self.offset?, node.span.bytes());
        Some(offset + bytes.start..offset + bytes.end)
    }

    /// Where the scalar's text starts in the file, if it is written there letter for letter.
    pub fn start_of(&self, node: &Node) -> Option<usize> {
        let span = self.span(node)?;
        let written = self.file.text.get(span.clone())?;
        Some(span.start + written.find(node.text()?.trim_end_matches('\n'))?)
    }

    /// Whether an alias repeats the scalar, so that an edit would change another value too.
    pub fn is_aliased(&self, scalar: &Node) -> bool {
        let aliased = self.aliased.get_or_init(|| {
            let (mut seen, mut again) = (HashSet::new(), HashSet::new());
            for document in &self.nodes {
                document.walk(&mut |node| {
                    if node.as_scalar().is_some() && !seen.insert(node.span.bytes()) {
                        again.insert(node.span.bytes());
                    }
                });
            }
            again
        });
        aliased.contains(&scalar.span.bytes())
    }

    /// Parses the YAML that a scalar holds as text.
    pub fn inside(&self, node: &Node) -> Vec<Self> {
        let Some(text) = node.text() else { return Vec::new() };
        let Ok(meant) = yaml::parse_with(&Source::new("", text), Duplicates::LastWins) else {
            return Vec::new();
        };
        let parts = self.written_parts(node, text).into_iter();
        let written: Vec<_> = parts.filter_map(|part| Self::parse(&self.file, part).ok()).collect();
        if written.iter().flat_map(|fragment| &fragment.nodes).eq(&meant) {
            return written;
        }
        vec![Self {
            nodes: meant,
            offset: None,
            file: Arc::clone(&self.file),
            aliased: OnceLock::new(),
        }]
    }

    /// Finds the bytes of each document in a scalar. A block's lines parse as they stand, since
    /// indenting all of them changes nothing.
    fn written_parts(&self, node: &Node, text: &str) -> Vec<Range<usize>> {
        if node.as_scalar().is_some_and(|scalar| scalar.style != Style::Block) {
            return self.start_of(node).map(|at| at..at + text.len()).into_iter().collect();
        }
        let Some(span) = self.span(node) else { return Vec::new() };
        let before = self.file.text.get(..span.start).unwrap_or_default();
        let (mut start, mut parts) = (before.trim_end_matches(' ').len(), Vec::new());
        let mut at = start;
        for line in self.file.text.get(start..span.end).unwrap_or_default().split_inclusive('\n') {
            if line.trim() == "---" {
                parts.push(start..at);
                start = at + line.len();
            }
            at += line.len();
        }
        parts.push(start..at);
        parts
    }
}
