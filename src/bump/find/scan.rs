//! Turns a node into a pin that knows its bytes in the file.

use std::ops::Range;
use std::sync::Arc;

use crate::bump::fragment::Fragment;
use crate::bump::pin::{Digest, Form, Kind, Pin, Skip, Slot};
use crate::diagnostic::Source;
use crate::registry::{Catalog, ImageReference};
use crate::tree::RepoPath;
use crate::yaml::Node;

const SHA256_DIGITS: usize = 64;

/// One document of a file.
pub struct Scan<'a> {
    pub file: &'a RepoPath,
    pub source: &'a Arc<Source>,
    pub fragment: &'a Fragment,
    pub document: &'a Node,
    /// Where to point when a node has no bytes of its own.
    fallback: Range<usize>,
}

impl<'a> Scan<'a> {
    pub fn new(
        file: &'a RepoPath,
        source: &'a Arc<Source>,
        fragment: &'a Fragment,
        document: &'a Node,
    ) -> Self {
        Self { file, source, fragment, document, fallback: 0..0 }
    }

    /// Calls `visit` on each document that `node` holds as text.
    pub fn inside(&self, node: &Node, mut visit: impl FnMut(&Scan)) {
        let fallback = self.fragment.span(node).unwrap_or(self.fallback.clone());
        for fragment in &self.fragment.inside(node) {
            for document in &fragment.nodes {
                visit(&Scan { fragment, document, fallback: fallback.clone(), ..*self });
            }
        }
    }

    /// Builds a pin whose version is the whole of `node`.
    pub fn whole(&self, kind: Kind, catalog: Catalog, node: &Node) -> Option<Pin> {
        Some(self.part(kind, catalog, node, 0..node.text()?.trim_end_matches('\n').len()))
    }

    /// Builds a pin whose version is these bytes of the node's text.
    pub fn part(&self, kind: Kind, catalog: Catalog, node: &Node, part: Range<usize>) -> Pin {
        let bytes = self.bytes(node, part.clone());
        let span = self.fragment.span(node).unwrap_or(self.fallback.clone());
        let location = self.source.locate(bytes.clone().unwrap_or(span));
        let version = node.text().and_then(|text| text.get(part)).unwrap_or_default();
        let mut pin = Pin::new(kind, catalog, self.file, location, version);
        pin.slots.extend(bytes.iter().map(|at| Slot { bytes: at.clone(), form: Form::Whole }));
        if let Err(Skip(reason)) = bytes {
            pin.hold(reason);
        }
        pin
    }

    /// Gives `pin` the digest that is these bytes of the node's text.
    pub fn add_digest(&self, pin: &mut Pin, node: &Node, part: Range<usize>) {
        let value = node.text().and_then(|text| text.get(part.clone())).unwrap_or_default();
        let bytes = self.bytes(node, part).unwrap_or_else(|Skip(reason)| {
            pin.hold(reason);
            0..0
        });
        let is_bare = value.len() == SHA256_DIGITS && !value.contains(':');
        let value = if is_bare { format!("sha256:{value}") } else { value.to_owned() };
        if !ImageReference::is_digest(&value) {
            pin.hold("its digest field holds no digest, so it cannot move with the tag");
        }
        pin.digest = Some(Digest { value, bytes, is_bare });
    }

    /// Where a part of the node's text is in the file, if it is safe to change there.
    pub fn bytes(&self, node: &Node, part: Range<usize>) -> Result<Range<usize>, Skip> {
        let start = self.fragment.start_of(node);
        let start = start.ok_or_else(|| {
            let written = self.fragment.span(node).and_then(|span| self.source.text.get(span));
            match written.is_some_and(|text| text.contains("{{") || text.contains("<<")) {
                true => Skip::new("put together by a template"),
                false => Skip::new("written with escapes or across lines"),
            }
        })?;
        if self.fragment.is_aliased(node) {
            return Err(Skip::new("shared through a YAML anchor"));
        }
        Ok(start + part.start..start + part.end)
    }
}
