//! An environment's waves and edges, as text, data or a picture.

mod cards;
mod drawing;
pub(super) mod json;
mod languages;
mod layers;
mod svg;
mod text;

pub use drawing::Drawing;

use super::{Format, print};

/// Prints the graph's notices, then the graph.
pub fn print(drawing: &Drawing, format: Format) -> crate::diagnostic::Result<()> {
    print::diagnostics(drawing.graph.notices());
    match format {
        Format::Json => print::json(&json::Graph::of(drawing)),
        Format::Svg => print::data(&svg::draw(drawing)),
        Format::Dot => print::data(&languages::dot(drawing)),
        Format::Mermaid => print::data(&languages::mermaid(drawing)),
        _ => print::styled(&text::waves(drawing)),
    }
}
