//! The graph for Graphviz and for Mermaid. An arrow leads to the unit that waits.

use super::Drawing;
use crate::markdown::printable;

pub fn dot(drawing: &Drawing) -> String {
    let mut lines = vec![
        format!("digraph {} {{", quoted(drawing.environment)),
        "  rankdir=LR;".to_owned(),
        "  node [shape=box, style=rounded];".to_owned(),
    ];
    for (wave, units) in drawing.waves() {
        lines.push(format!("  subgraph cluster_{wave} {{\n    label=\"wave {wave}\";"));
        lines.extend(units.iter().map(|&unit| format!("    {};", quoted(drawing.name(unit)))));
        lines.push("  }".to_owned());
    }
    lines.extend(drawing.direct_edges().map(|edge| {
        let (from, to) = (quoted(drawing.name(edge.dependency)), quoted(drawing.name(edge.unit)));
        let style = if drawing.is_dashed(edge) { ", style=dashed" } else { "" };
        format!("  {from} -> {to} [tooltip={}{style}];", quoted(&drawing.tooltip(edge)))
    }));
    lines.join("\n") + "\n}\n"
}

fn quoted(text: &str) -> String {
    let lines = text.lines().map(|line| printable(line).replace('\\', "\\\\").replace('"', "\\\""));
    format!("\"{}\"", lines.collect::<Vec<_>>().join("\\n"))
}

/// Writes a flowchart. Nodes go by number, since a unit may be called `end`.
pub fn mermaid(drawing: &Drawing) -> String {
    let mut lines = vec!["flowchart LR".to_owned()];
    for (wave, units) in drawing.waves() {
        lines.push(format!("  subgraph wave{wave} [\"wave {wave}\"]"));
        lines.extend(
            units.iter().map(|&unit| format!("    u{unit}[\"{}\"]", label(drawing.name(unit)))),
        );
        lines.push("  end".to_owned());
    }
    lines.extend(drawing.direct_edges().map(|edge| {
        let arrow = if drawing.is_dashed(edge) { "-.->" } else { "-->" };
        format!("  u{} {arrow} u{}", edge.dependency, edge.unit)
    }));
    lines.join("\n") + "\n"
}

/// Writes each character that could end a Mermaid label, or be read as markup, as an entity.
fn label(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-./_".contains(c);
    name.chars()
        .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}
