//! Waves and the transitive reduction of an acyclic graph.

use std::cmp::Reverse;

use petgraph::Direction;
use petgraph::visit::{DfsPostOrder, Walker};

use super::cycles::digraph;
use super::edge::Edge;

/// Each unit's wave and direct dependencies.
#[derive(Clone, Debug, Default)]
pub(super) struct Order {
    pub waves: Vec<usize>,
    pub needs: Vec<Vec<usize>>,
}

impl Order {
    /// Orders the units. The kept edges must be acyclic.
    pub fn of(unit_count: usize, edges: &[Edge]) -> Self {
        let graph = digraph(unit_count, edges.iter().filter(|edge| edge.is_kept()));
        let mut order = Self { waves: vec![0; unit_count], needs: vec![Vec::new(); unit_count] };

        // Most units are leaves that nothing waits for. Only the others get a bit and keep their
        // set of ancestors, which petgraph's reduction would list in full for every unit.
        let mut bit_of = vec![0; unit_count];
        let mut ancestors: Vec<BitSet> = Vec::new();
        let mut search = DfsPostOrder::empty(&graph);
        for leaf in graph.externals(Direction::Incoming) {
            search.move_to(leaf);
            for node in (&mut search).iter(&graph) {
                let unit = node.index();
                let mut needs: Vec<usize> = graph.neighbors(node).map(|n| n.index()).collect();
                // A dependency can only be implied by one in a later wave.
                needs.sort_by_key(|&other| Reverse(order.waves[other]));
                order.waves[unit] = needs.first().map_or(0, |&last| order.waves[last] + 1);

                let mut reached = BitSet::default();
                needs.retain(|&other| {
                    let is_direct = !reached.contains(bit_of[other]);
                    if is_direct {
                        reached.add_all(&ancestors[bit_of[other]]);
                    }
                    is_direct
                });
                needs.sort_unstable();
                order.needs[unit] = needs;
                if node != leaf {
                    bit_of[unit] = ancestors.len();
                    reached.add(bit_of[unit]);
                    ancestors.push(reached);
                }
            }
        }
        order
    }
}

#[derive(Default)]
struct BitSet(Vec<u64>);

impl BitSet {
    fn contains(&self, bit: usize) -> bool {
        self.0.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }

    fn add(&mut self, bit: usize) {
        self.0.resize(self.0.len().max(bit / 64 + 1), 0);
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    fn add_all(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}
