//! YAML as Kubernetes' tools read it: nodes with spans, scalar rules, and output.

mod as_go;
mod dialect;
mod differ;
pub mod edit;
mod embedded;
mod keyed;
mod node;
mod old_booleans;
mod parse;
mod scalar;
mod typed;
mod write;

pub use as_go::{float_text, to_go_string};
pub use dialect::Oddity;
pub use differ::{FieldDiff, differing_fields};
pub use embedded::span_within;
pub use keyed::Keyed;
pub use node::{Entry, KeyStyle, Map, Node, Span, Value};
pub use old_booleans::with_old_booleans;
pub use parse::{Duplicates, parse, parse_for_kustomize, parse_with};
pub use scalar::{Kind, Marks, Scalar, Style};
pub use typed::deserialize;
pub use write::{Sorted, to_stream, to_string};
