//! Decides which boxes a picture has. Most units are leaves that wait for the same few others, and
//! one box for all of those takes away most of the arrows.

use std::collections::BTreeMap;

use super::Drawing;
use crate::graph::Edge;

/// Fewer units than this are clearer in a box each.
const MIN_SHARING: usize = 3;

/// One box, with a row for each of its units.
pub struct Card<'a> {
    pub units: Vec<usize>,
    /// The position of its wave among those that are shown.
    pub column: usize,
    /// The edges of its first unit, each with the position of the card that it comes from.
    pub arrows: Vec<(usize, &'a Edge)>,
}

/// Returns the cards, column by column.
pub fn of<'a>(drawing: &Drawing<'a>) -> Vec<Card<'a>> {
    let mut is_leaf = vec![true; drawing.units.len()];
    drawing.direct_edges().for_each(|edge| is_leaf[edge.dependency] = false);
    let mut card_of = vec![0; drawing.units.len()];
    let mut cards = Vec::new();
    for (column, (_, units)) in drawing.waves().into_iter().enumerate() {
        for units in grouped(drawing, &units, &is_leaf) {
            units.iter().for_each(|&unit| card_of[unit] = cards.len());
            let edges = units.iter().take(1).flat_map(|&unit| shown_edges(drawing, unit));
            let arrows = edges.map(|edge| (card_of[edge.dependency], edge)).collect();
            cards.push(Card { units, column, arrows });
        }
    }
    cards
}

/// Groups the leaves of one wave that would have the same arrows.
fn grouped(drawing: &Drawing, units: &[usize], is_leaf: &[bool]) -> Vec<Vec<usize>> {
    let (mut groups, mut alike) = (Vec::new(), BTreeMap::<_, Vec<usize>>::new());
    for &unit in units {
        if is_leaf[unit] {
            let arrows =
                shown_edges(drawing, unit).map(|it| (it.dependency, drawing.is_dashed(it)));
            alike.entry(Vec::from_iter(arrows)).or_default().push(unit);
        } else {
            groups.push(vec![unit]);
        }
    }
    for units in alike.into_values() {
        let size = if units.len() < MIN_SHARING { 1 } else { units.len() };
        groups.extend(units.chunks(size).map(<[usize]>::to_vec));
    }
    groups.sort();
    groups
}

/// Lists the edges that are drawn to a unit.
pub fn shown_edges<'a>(drawing: &Drawing<'a>, unit: usize) -> impl Iterator<Item = &'a Edge> {
    drawing.direct_edges_of(unit).filter(|edge| drawing.shows(edge.dependency))
}
