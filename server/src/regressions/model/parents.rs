//! Positions as a tree. A step at a position reaches that position and all that descend from it.

use std::cmp::Ordering;

/// Position 0 is the root, and every other comes after its parent.
#[derive(Clone, Debug)]
pub(super) struct Parents {
    parents: Vec<u32>,
    /// Each position continues its parent's chain if it has the most descendants of its siblings.
    /// These are the first positions of the chains.
    chain_starts: Vec<u32>,
}

impl Parents {
    pub(super) fn new(parents: Vec<u32>) -> Self {
        debug_assert!((0..).zip(&parents).skip(1).all(|(own, &of)| of < own));
        let mut sizes = vec![1; parents.len()];
        let mut largest_child = vec![(0, 0); parents.len()];
        for (own, &parent) in parents.iter().enumerate().skip(1).rev() {
            let parent = parent as usize;
            sizes[parent] += sizes[own];
            largest_child[parent] = largest_child[parent].max((sizes[own], own));
        }
        let mut chain_starts = Vec::from_iter(0..parents.len() as u32);
        for (parent, (size, child)) in largest_child.into_iter().enumerate() {
            if size > 0 {
                chain_starts[child] = chain_starts[parent];
            }
        }
        Self {
            parents,
            chain_starts,
        }
    }

    /// For a comparison, whose one step is at position 1.
    pub(super) fn of_two_sides() -> Self {
        Self::new(vec![0, 0])
    }

    pub(super) fn len(&self) -> usize {
        self.parents.len()
    }

    pub(super) fn positions(&self) -> std::ops::Range<u32> {
        0..self.parents.len() as u32
    }

    /// The root is its own parent.
    pub(super) fn of(&self, position: u32) -> u32 {
        self.parents[position as usize]
    }

    /// The position itself, then its parent, and so on to the root.
    pub(super) fn lineage(&self, position: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(position), |&own| (own > 0).then(|| self.of(own)))
    }

    /// The nearest position from which both descend.
    pub(super) fn fork(&self, mut a: u32, mut b: u32) -> u32 {
        while a.min(b) > 0 {
            let [of_a, of_b] = [a, b].map(|own| self.chain_starts[own as usize]);
            match of_a.cmp(&of_b) {
                Ordering::Greater => a = self.of(of_a),
                Ordering::Less => b = self.of(of_b),
                Ordering::Equal => break,
            }
        }
        a.min(b)
    }

    /// For each position, whether it is one of `tops` or descends from one.
    pub(super) fn below(&self, tops: impl IntoIterator<Item = u32>) -> Vec<bool> {
        let mut is_below = vec![false; self.len()];
        for top in tops {
            is_below[top as usize] = true;
        }
        for own in 1..self.len() {
            is_below[own] |= is_below[self.parents[own] as usize];
        }
        is_below
    }

    /// For each position, whether it is one of `bottoms` or an ancestor of one.
    pub(super) fn above(&self, bottoms: impl IntoIterator<Item = u32>) -> Vec<bool> {
        let mut is_above = vec![false; self.len()];
        for bottom in bottoms {
            is_above[bottom as usize] = true;
        }
        for own in (1..self.len()).rev() {
            is_above[self.parents[own] as usize] |= is_above[own];
        }
        is_above
    }

    /// Adds to each position's amounts those of its descendants, but passes none up from `cuts`.
    pub(super) fn sum_up<const N: usize>(&self, amounts: &mut [[f64; N]], cuts: &[u32]) {
        for own in self.positions().skip(1).rev() {
            if !cuts.contains(&own) {
                let passed = amounts[own as usize];
                let parent = &mut amounts[self.of(own) as usize];
                *parent = std::array::from_fn(|part| parent[part] + passed[part]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_fork_is_the_first_position_of_both_lineages(picks: Vec<u32>) {
            let parents = picks.iter().zip(1..).map(|(pick, own)| pick % own);
            let tree = Parents::new([0].into_iter().chain(parents).collect());
            for a in tree.positions() {
                for b in tree.positions() {
                    let shared = tree.lineage(a).find(|&at| tree.lineage(b).any(|own| own == at));
                    prop_assert_eq!(Some(tree.fork(a, b)), shared);
                }
            }
        }
    }
}
