//! The waves as a picture that needs nothing but a browser.

use super::Drawing;
use super::layers::Layers;
use crate::graph::Edge;
use crate::markdown::printable;

const MARGIN: f64 = 16.0;
const HEADER: f64 = 52.0;
const FOOTER: f64 = 44.0;
const GAP: f64 = 110.0;
const PADDING: f64 = 12.0;
const BOX_HEIGHT: f64 = 30.0;
/// The width of a character in the usual monospaced fonts at 13 pixels.
const CHARACTER: f64 = 7.9;
const CAPTION: &str = "An arrow leads to the unit that waits. Dashed: a weak edge.";
const CAPTION_WIDTH: f64 = 460.0;
/// Each unit's edges have one colour, so that the eye can follow them through a crossing.
const COLOURS: [&str; 7] =
    ["#0969da", "#1a7f37", "#bc4c00", "#8250df", "#bf3989", "#1b7c83", "#9a6700"];
const NEUTRAL: &str = "#6e7781";
const STYLE: &str = ".unit:hover .line,.edge:hover .line{stroke-width:3;stroke-opacity:1}\
    .unit:hover rect{stroke-width:2.5}";

struct Picture<'a> {
    drawing: &'a Drawing<'a>,
    layers: Layers,
    /// The left and right of each wave's boxes.
    columns: Vec<(f64, f64)>,
    colours: Vec<&'static str>,
}

pub fn draw(drawing: &Drawing) -> String {
    let waves = drawing.graph.waves();
    let picture = Picture::new(drawing, &waves);
    let right = picture.columns.last().map_or(0.0, |column| column.1);
    let width = (right + PADDING + MARGIN).max(CAPTION_WIDTH);
    let height = HEADER + picture.layers.height + FOOTER;
    let mut lines = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" aria-label="The waves of {}" font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="13" text-anchor="middle">"##,
            escape(drawing.environment)
        ),
        format!("<style>{STYLE}</style>"),
        r##"<rect width="100%" height="100%" rx="8" fill="#fff"/>"##.to_owned(),
    ];
    lines.extend((0..waves.len()).map(|wave| picture.band(wave)));
    lines.extend(waves.iter().flatten().map(|&unit| picture.unit(unit)));
    lines.push(format!(
        r#"<text x="{MARGIN}" y="{}" font-size="12" text-anchor="start" fill="{NEUTRAL}">{CAPTION}</text>"#,
        height - MARGIN + 2.0
    ));
    lines.join("\n") + "\n</svg>\n"
}

impl<'a> Picture<'a> {
    fn new(drawing: &'a Drawing<'a>, waves: &[Vec<usize>]) -> Self {
        let mut left = MARGIN + PADDING;
        let mut columns = Vec::new();
        for units in waves {
            let longest = units.iter().map(|&unit| drawing.name(unit).len()).fold(7, usize::max);
            let column = (left, left + (longest as f64 * CHARACTER / 2.0 + PADDING).ceil() * 2.0);
            left = column.1 + GAP;
            columns.push(column);
        }
        let mut colours = vec![NEUTRAL; drawing.units.len()];
        let mut palette = COLOURS.into_iter().cycle();
        for edge in drawing.direct_edges() {
            if colours[edge.dependency] == NEUTRAL {
                colours[edge.dependency] = palette.next().unwrap_or(NEUTRAL);
            }
        }
        Self { drawing, layers: Layers::of(drawing.graph), columns, colours }
    }

    fn y(&self, unit: usize, wave: usize) -> f64 {
        HEADER + self.layers.y(unit, wave)
    }

    fn band(&self, wave: usize) -> String {
        let (left, right) = self.columns[wave];
        format!(
            r##"<rect x="{}" y="{MARGIN}" width="{}" height="{}" rx="8" fill="#f3f5f8"/><text x="{}" y="{}" font-weight="bold" fill="{NEUTRAL}">wave {wave}</text>"##,
            left - PADDING,
            right - left + 2.0 * PADDING,
            HEADER - MARGIN + self.layers.height + 6.0,
            (left + right) / 2.0,
            MARGIN + 23.0,
        )
    }

    /// Draws the unit with the edges that lead to it, so that pointing at it lights them up.
    fn unit(&self, unit: usize) -> String {
        let wave = self.drawing.graph.wave(unit);
        let ((left, right), y) = (self.columns[wave], self.y(unit, wave));
        let edges: Vec<&Edge> = self.drawing.direct_edges_of(unit).collect();
        // Arrows arrive side by side, in the order of where they come from.
        let mut edges: Vec<_> = edges.iter().map(|e| (self.y(e.dependency, wave - 1), e)).collect();
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));
        let step = ((BOX_HEIGHT - 6.0) / edges.len() as f64).min(8.0);
        let top = y - step * (edges.len() as f64 - 1.0) / 2.0;
        let arrows: String = (edges.iter().enumerate())
            .map(|(at, (_, edge))| self.edge(edge, (top + step * at as f64).round()))
            .collect();
        format!(
            r##"<g class="unit">{arrows}
<g><title>{}</title><rect x="{left}" y="{}" width="{}" height="{BOX_HEIGHT}" rx="6" fill="#fff" stroke="{}" stroke-width="1.3"/><text x="{}" y="{}" fill="#1f2328">{}</text></g></g>"##,
            escape(&self.drawing.units[unit].entries.join("\n")),
            y - BOX_HEIGHT / 2.0,
            right - left,
            self.colours[unit],
            (left + right) / 2.0,
            y + 4.0,
            escape(self.drawing.name(unit)),
        )
    }

    fn edge(&self, edge: &Edge, arrival: f64) -> String {
        let graph = self.drawing.graph;
        let (first, last) = (graph.wave(edge.dependency), graph.wave(edge.unit));
        let (mut x, mut y) = (self.columns[first].1, self.y(edge.dependency, first));
        let mut path = format!("M{x} {y}");
        for wave in first + 1..=last {
            let (left, right) = self.columns[wave];
            let next = if wave == last { arrival } else { self.y(edge.dependency, wave) };
            let (middle, end) = ((x + left) / 2.0, left - PADDING);
            let stop = if wave == last { left - 7.0 } else { right };
            path += &format!("C{middle} {y} {} {next} {end} {next}H{stop}", middle - PADDING);
            (x, y) = (stop, next);
        }
        let colour = self.colours[edge.dependency];
        let dashes = if self.drawing.is_dashed(edge) { r#" stroke-dasharray="5 4""# } else { "" };
        format!(
            r#"
<g class="edge" fill="none"><title>{}</title><path d="{path}" stroke="{colour}" stroke-opacity="0" stroke-width="8"/><path class="line" d="{path}" stroke="{colour}" stroke-opacity=".6" stroke-width="1.3"{dashes}/><path d="M{x} {}l7 3.5l-7 3.5z" fill="{colour}"/></g>"#,
            escape(&self.drawing.tooltip(edge)),
            y - 3.5,
        )
    }
}

fn escape(text: &str) -> String {
    let text = text.lines().map(printable).collect::<Vec<_>>().join("\n");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
