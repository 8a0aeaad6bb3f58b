//! Places units in one column per wave, so that few edges cross and none runs behind a unit.

use rustc_hash::FxHashMap;

use crate::graph::Graph;

const SWEEPS: usize = 8;
const UNIT_HEIGHT: f64 = 42.0;
const LANE_HEIGHT: f64 = 16.0;

/// A unit in its own wave. In a later wave, the lane that its edges share to pass through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stop {
    unit: usize,
    wave: usize,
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
    pub fn of(graph: &Graph) -> Self {
        let waves = graph.waves();
        let columns = vec![Vec::new(); waves.len()];
        let mut layers = Self { index: FxHashMap::default(), slots: vec![], columns, height: 0.0 };
        for &unit in waves.iter().flatten() {
            let own = layers.slot(Stop { unit, wave: graph.wave(unit) }, UNIT_HEIGHT);
            for &source in graph.needs(unit) {
                let lanes = graph.wave(source)..graph.wave(unit);
                let mut route: Vec<usize> = lanes
                    .map(|wave| layers.slot(Stop { unit: source, wave }, LANE_HEIGHT))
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

    /// The middle of the unit, or of its lane in a later wave.
    pub fn y(&self, unit: usize, wave: usize) -> f64 {
        self.index.get(&Stop { unit, wave }).map_or(0.0, |&slot| self.slots[slot].y)
    }

    fn slot(&mut self, stop: Stop, height: f64) -> usize {
        *self.index.entry(stop).or_insert_with(|| {
            self.columns[stop.wave].push(self.slots.len());
            self.slots.push(Slot { height, y: 0.0, left: Vec::new(), right: Vec::new() });
            self.slots.len() - 1
        })
    }

    /// Sweeps right and left, each time moving every slot towards its neighbours in the last column.
    fn arrange(&mut self) {
        let height = |column: &Vec<usize>| column.iter().map(|&at| self.slots[at].height).sum();
        self.height = self.columns.iter().map(height).fold(0.0, f64::max);
        let count = self.columns.len();
        (0..count).for_each(|column| self.settle(column, |_| &[]));
        for _ in 0..SWEEPS {
            (0..count).rev().for_each(|column| self.settle(column, |slot| &slot.right));
            (0..count).for_each(|column| self.settle(column, |slot| &slot.left));
        }
    }

    fn settle(&mut self, column: usize, neighbours: fn(&Slot) -> &[usize]) {
        let wish = |&at: &usize| match neighbours(&self.slots[at]) {
            [] => (at, self.slots[at].y),
            some => (at, some.iter().map(|&n| self.slots[n].y).sum::<f64>() / some.len() as f64),
        };
        let mut wishes: Vec<(usize, f64)> = self.columns[column].iter().map(wish).collect();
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
