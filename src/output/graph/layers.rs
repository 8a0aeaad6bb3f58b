//! Places cards in their columns, so that few arrows cross and none runs behind a card.

use rustc_hash::FxHashMap;

use super::cards::Card;

const SWEEPS: usize = 8;
/// The room between two cards.
const SPACING: f64 = 12.0;
const LANE_HEIGHT: f64 = 16.0;

/// A card in its own column. In a later one, the lane that its arrows share to pass through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stop {
    card: usize,
    column: usize,
}

struct Slot {
    height: f64,
    y: f64,
    left: Vec<usize>,
    right: Vec<usize>,
}

pub struct Layers {
    index: FxHashMap<Stop, usize>,
    slots: Vec<Slot>,
    /// Indices into `slots`, top to bottom.
    columns: Vec<Vec<usize>>,
    pub height: f64,
}

impl Layers {
    pub fn of(cards: &[Card], height_of: fn(&Card) -> f64) -> Self {
        let columns = vec![Vec::new(); cards.last().map_or(0, |last| last.column + 1)];
        let mut layers = Self { index: FxHashMap::default(), slots: vec![], columns, height: 0.0 };
        for (at, card) in cards.iter().enumerate() {
            let own =
                layers.slot(Stop { card: at, column: card.column }, height_of(card) + SPACING);
            for &(source, _) in &card.arrows {
                let lanes = cards[source].column..card.column;
                let mut route: Vec<usize> = lanes
                    .map(|column| layers.slot(Stop { card: source, column }, LANE_HEIGHT))
                    .collect();
                route.push(own);
                for (&from, &to) in route.iter().zip(route.iter().skip(1)) {
                    if !layers.slots[to].left.contains(&from) {
                        layers.slots[to].left.push(from);
                        layers.slots[from].right.push(to);
                    }
                }
            }
        }
        layers.arrange();
        layers
    }

    /// Returns the middle of the card, or of its lane in a later column.
    pub fn y(&self, card: usize, column: usize) -> f64 {
        self.index.get(&Stop { card, column }).map_or(0.0, |&slot| self.slots[slot].y)
    }

    fn slot(&mut self, stop: Stop, height: f64) -> usize {
        *self.index.entry(stop).or_insert_with(|| {
            self.columns[stop.column].push(self.slots.len());
            self.slots.push(Slot { height, y: 0.0, left: Vec::new(), right: Vec::new() });
            self.slots.len() - 1
        })
    }

    /// Sweeps right and left, each time moving every slot towards its neighbours in the last column.
    fn arrange(&mut self) {
        for column in &self.columns {
            self.height = self.height.max(column.iter().map(|&at| self.slots[at].height).sum());
        }
        let count = self.columns.len();
        (0..count).for_each(|column| self.settle(column, |_| &[]));
        for _ in 0..SWEEPS {
            (0..count).rev().for_each(|column| self.settle(column, |slot| &slot.right));
            (0..count).for_each(|column| self.settle(column, |slot| &slot.left));
        }
    }

    fn settle(&mut self, column: usize, neighbours: fn(&Slot) -> &[usize]) {
        let wishes = self.columns[column].iter().map(|&at| match neighbours(&self.slots[at]) {
            [] => (at, self.slots[at].y),
            some => (at, some.iter().map(|&n| self.slots[n].y).sum::<f64>() / some.len() as f64),
        });
        let mut wishes: Vec<(usize, f64)> = wishes.collect();
        wishes.sort_by(|a, b| a.1.total_cmp(&b.1));

        // Slots that would overlap are pooled into a run, which shifts by the mean of their wishes.
        let mut runs: Vec<(f64, usize)> = Vec::new();
        let mut stacked = 0.0;
        for &(at, wish) in &wishes {
            let slot = &mut self.slots[at];
            slot.y = stacked + slot.height / 2.0;
            stacked += slot.height;
            let (mut sum, mut count) = (wish - slot.y, 1);
            while let Some(above) = runs.pop_if(|run| run.0 / run.1 as f64 > sum / count as f64) {
                (sum, count) = (sum + above.0, count + above.1);
            }
            runs.push((sum, count));
        }
        let room = self.height - stacked;
        let shifts = runs.into_iter().flat_map(|(sum, count)| {
            std::iter::repeat_n((sum / count as f64).min(room).max(0.0).round(), count)
        });
        wishes.iter().zip(shifts).for_each(|(&(at, _), shift)| self.slots[at].y += shift);
        self.columns[column] = wishes.into_iter().map(|(at, _)| at).collect();
    }
}
