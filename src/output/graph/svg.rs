//! The waves as a picture that needs nothing but a browser.

use super::Drawing;
use super::cards::{self, Card};
use super::layers::Layers;
use crate::graph::Edge;
use crate::markdown::printable;

const MARGIN: f64 = 16.0;
const HEADER: f64 = 52.0;
const FOOTER: f64 = 44.0;
const GAP: f64 = 110.0;
const PADDING: f64 = 12.0;
const ROW_HEIGHT: f64 = 18.0;
/// The width of a character in the usual monospaced fonts at 13 pixels.
const CHARACTER: f64 = 7.9;
const CAPTION: &str = "An arrow leads to the unit that waits. Dashed: weak, or not declared.";
const CAPTION_WIDTH: f64 = 520.0;
/// Each unit's edges have one colour, so that the eye can follow them through a crossing.
const COLOURS: [&str; 7] =
    ["#0969da", "#1a7f37", "#bc4c00", "#8250df", "#bf3989", "#1b7c83", "#9a6700"];
const NEUTRAL: &str = "#6e7781";
const STYLE: &str = ".unit:hover .line,.edge:hover .line{stroke-width:3;stroke-opacity:1}\
    .unit:hover rect{stroke-width:2.5}";

struct Picture<'a> {
    drawing: &'a Drawing<'a>,
    cards: Vec<Card<'a>>,
    layers: Layers,
    /// The left and right of each column's cards.
    columns: Vec<(f64, f64)>,
    colours: Vec<&'static str>,
}

pub fn draw(drawing: &Drawing) -> String {
    let waves = drawing.waves();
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
    lines.extend(waves.iter().enumerate().map(|(column, (wave, _))| picture.band(column, *wave)));
    lines.extend((0..picture.cards.len()).map(|card| picture.card(card)));
    lines.push(format!(
        r#"<text x="{MARGIN}" y="{}" font-size="12" text-anchor="start" fill="{NEUTRAL}">{CAPTION}</text>"#,
        height - MARGIN + 2.0
    ));
    lines.join("\n") + "\n</svg>\n"
}

impl<'a> Picture<'a> {
    fn new(drawing: &'a Drawing<'a>, waves: &[(usize, Vec<usize>)]) -> Self {
        let mut left = MARGIN + PADDING;
        let mut columns = Vec::new();
        for (_, units) in waves {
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
        let cards = cards::of(drawing);
        Self { drawing, layers: Layers::of(&cards, height_of), cards, columns, colours }
    }

    fn y(&self, card: usize, column: usize) -> f64 {
        HEADER + self.layers.y(card, column)
    }

    fn band(&self, column: usize, wave: usize) -> String {
        let (left, right) = self.columns[column];
        format!(
            r##"<rect x="{}" y="{MARGIN}" width="{}" height="{}" rx="8" fill="#f3f5f8"/><text x="{}" y="{}" font-weight="bold" fill="{NEUTRAL}">wave {wave}</text>"##,
            left - PADDING,
            right - left + 2.0 * PADDING,
            HEADER - MARGIN + self.layers.height + 6.0,
            (left + right) / 2.0,
            MARGIN + 23.0,
        )
    }

    /// Draws the card with the arrows that lead to it, so that pointing at it lights them up.
    fn card(&self, at: usize) -> String {
        let card = &self.cards[at];
        let ((left, right), y) = (self.columns[card.column], self.y(at, card.column));
        let height = height_of(card);
        // Arrows arrive side by side, in the order of where they come from.
        let mut arrows = card.arrows.clone();
        let comes_from = |source| self.y(source, card.column.saturating_sub(1));
        arrows.sort_by(|a, b| comes_from(a.0).total_cmp(&comes_from(b.0)));
        let step = ((height - 6.0) / arrows.len() as f64).min(8.0);
        let first = y - step * (arrows.len() as f64 - 1.0) / 2.0;
        let arrows: String = (arrows.iter().enumerate())
            .map(|(at, arrow)| self.arrow(card, *arrow, (first + step * at as f64).round()))
            .collect();
        let top = y - height / 2.0;
        let rows: String = (card.units.iter().enumerate())
            .map(|(row, &unit)| self.row(card, unit, top + ROW_HEIGHT * (row + 1) as f64 + 1.0))
            .collect();
        format!(
            r##"<g class="unit">{arrows}
<rect x="{left}" y="{top}" width="{}" height="{height}" rx="6" fill="#fff" stroke="{}" stroke-width="1.3"/>{rows}</g>"##,
            right - left,
            card.units.first().map_or(NEUTRAL, |&unit| self.colours[unit]),
        )
    }

    /// Writes a unit's name. Where units share their arrows, each name has its own reasons.
    fn row(&self, card: &Card, unit: usize, baseline: f64) -> String {
        let (left, right) = self.columns[card.column];
        let mut tooltip = self.drawing.units[unit].entries.clone();
        if card.units.len() > 1 {
            tooltip
                .extend(cards::shown_edges(self.drawing, unit).map(|it| self.drawing.tooltip(it)));
        }
        format!(
            r##"<g><title>{}</title><text x="{}" y="{baseline}" fill="#1f2328">{}</text></g>"##,
            escape(&tooltip.join("\n")),
            (left + right) / 2.0,
            escape(self.drawing.name(unit)),
        )
    }

    fn arrow(&self, card: &Card, (source, edge): (usize, &Edge), arrival: f64) -> String {
        let (first, last) = (self.cards[source].column, card.column);
        let (mut x, mut y) = (self.columns[first].1, self.y(source, first));
        let mut path = format!("M{x} {y}");
        for column in first + 1..=last {
            let (left, right) = self.columns[column];
            let next = if column == last { arrival } else { self.y(source, column) };
            let (middle, end) = ((x + left) / 2.0, left - PADDING);
            let stop = if column == last { left - 7.0 } else { right };
            path += &format!("C{middle} {y} {} {next} {end} {next}H{stop}", middle - PADDING);
            (x, y) = (stop, next);
        }
        let tooltip = match card.units.len() {
            1 => self.drawing.tooltip(edge),
            count => format!("{count} units wait for {}", self.drawing.name(edge.dependency)),
        };
        let colour = self.colours[edge.dependency];
        let dashes = if self.drawing.is_dashed(edge) { r#" stroke-dasharray="5 4""# } else { "" };
        format!(
            r#"
<g class="edge" fill="none"><title>{}</title><path d="{path}" stroke="{colour}" stroke-opacity="0" stroke-width="8"/><path class="line" d="{path}" stroke="{colour}" stroke-opacity=".6" stroke-width="1.3"{dashes}/><path d="M{x} {}l7 3.5l-7 3.5z" fill="{colour}"/></g>"#,
            escape(&tooltip),
            y - 3.5,
        )
    }
}

fn height_of(card: &Card) -> f64 {
    card.units.len() as f64 * ROW_HEIGHT + PADDING
}

fn escape(text: &str) -> String {
    let text = text.lines().map(printable).collect::<Vec<_>>().join("\n");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
