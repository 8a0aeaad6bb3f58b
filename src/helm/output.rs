//! What helm prints, as documents.

use std::sync::Arc;

use super::volatile;
use crate::diagnostic::{Result, Source};
use crate::yaml::{self, Duplicates, Node};

/// Helm writes this before the documents of each file.
const FILE_MARK: &str = "# Source: ";

/// The result of one job.
pub struct Output {
    /// The text, with whatever random values that run made up.
    pub source: Arc<Source>,
    /// The documents of a second run, if that printed anything else.
    pub second: Vec<Node>,
    /// The objects, with placeholders for what differs between the two.
    pub(super) documents: Vec<Document>,
}

pub(super) struct Document {
    pub node: Node,
    pub is_in_crds_folder: bool,
}

impl Output {
    pub(super) fn parse(first: Vec<u8>, second: Vec<u8>) -> Result<Self> {
        let [source, second] =
            [first, second].map(|text| Source::from_bytes("helm's output", text));
        let (source, second) = (source?, yaml::parse_with(&second?, Duplicates::LastWins)?);
        let mut nodes = yaml::parse_with(&source, Duplicates::LastWins)?;
        let files = files(&source.text);
        let starts: Vec<_> = nodes.iter().map(|node| node.span.bytes().start).collect();
        volatile::mask(&mut nodes, &second);
        let mut documents = Vec::new();
        for (node, start) in nodes.into_iter().zip(starts) {
            let mut earlier = files.iter().take(files.partition_point(|(at, _)| *at < start));
            let is_in_crds_folder =
                earlier.next_back().is_some_and(|(_, file)| !file.contains("/templates/"));
            let is_list = node["kind"].text().is_some_and(|kind| kind.ends_with("List"));
            let items = node.get("items").filter(|_| is_list);
            for item in items.map_or(std::slice::from_ref(&node), Node::items) {
                if item["kind"].text().is_some() {
                    documents
                        .push(Document { node: yaml::with_old_booleans(item), is_in_crds_folder });
                }
            }
        }
        Ok(Self { source, second, documents })
    }
}

/// Lists the chart's files that the text comes from, each with where it starts.
fn files(text: &str) -> Vec<(usize, &str)> {
    let marks = text.match_indices(FILE_MARK).filter(|(at, _)| text[..*at].ends_with("---\n"));
    marks.map(|(at, _)| (at, text[at..].lines().next().unwrap_or_default())).collect()
}
