//! The graph for Graphviz and for Mermaid. An arrow leads to the unit that waits.

use super::Drawing;
use crate::graph::Strength;
use crate::markdown::printable;

pub fn dot(drawing: &Drawing) -> String {
    let mut lines = vec![
        format!("digraph {} {{", quoted(drawing.environment)),
        "  rankdir=LR;".to_owned(),
        "  node [shape=box, style=rounded];".to_owned(),
    ];
    for (wave, units) in drawing.graph.waves().iter().enumerate() {
        lines.push(format!("  subgraph cluster_{wave} {{\n    label=\"wave {wave}\";"));
        lines.extend(units.iter().map(|&unit| format!("    {};", quoted(drawing.name(unit)))));
        lines.push("  }".to_owned());
    }
    lines.extend(drawing.direct_edges().map(|edge| {
        let (from, to) = (quoted(drawing.name(edge.dependency)), quoted(drawing.name(edge.unit)));
        let style = if edge.strength() == Strength::Required { "" } else { ", style=dashed" };
        format!("  {from} -> {to} [tooltip={}{style}];", quoted(&drawing.tooltip(edge)))
    }));
    lines.join("\n") + "\n}\n"
}

fn quoted(text: &str) -> String {
    let line = |line| printable(line).replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", text.lines().map(line).collect::<Vec<_>>().join("\\n"))
}

/// Nodes go by number, since a unit may be called `end`. Unit names need no escaping.
pub fn mermaid(drawing: &Drawing) -> String {
    let mut lines = vec!["flowchart LR".to_owned()];
    for (wave, units) in drawing.graph.waves().iter().enumerate() {
        lines.push(format!("  subgraph wave{wave} [\"wave {wave}\"]"));
        lines.extend(units.iter().map(|&unit| format!("    u{unit}[\"{}\"]", drawing.name(unit))));
        lines.push("  end".to_owned());
    }
    lines.extend(drawing.direct_edges().map(|edge| {
        let arrow = if edge.strength() == Strength::Required { "-->" } else { "-.->" };
        format!("  u{} {arrow} u{}", edge.dependency, edge.unit)
    }));
    lines.join("\n") + "\n"
}
