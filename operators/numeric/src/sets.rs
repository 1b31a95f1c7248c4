//! Union-find.

/// Disjoint sets of positions, each named by its first member.
pub struct DisjointSets(Vec<usize>);

impl DisjointSets {
    /// Each position in a set of its own.
    pub fn new(count: usize) -> DisjointSets {
        DisjointSets((0..count).collect())
    }

    /// Merges the sets of two positions.
    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first(one), self.first(other));
        self.0[one.max(other)] = one.min(other);
    }

    /// For each position, the first member of its set.
    pub fn firsts(&mut self) -> Vec<usize> {
        (0..self.0.len()).map(|at| self.first(at)).collect()
    }

    fn first(&mut self, mut at: usize) -> usize {
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }
}
