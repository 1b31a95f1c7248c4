//! Random forests and extra trees, on features cut into quantile bins.
//!
//! smartcore's forests draw single rows, so their out-of-bag predictions see the other rows of a
//! block. These draw whole blocks.

use ndarray::{ArrayView1, ArrayView2};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::tree::{Node, Tree};
use super::{HeldOut, Table};
use crate::SEED;
use crate::split::gather;

const BINS: usize = 64;
/// Classes of equal width in which a target's frequency is counted.
const VALUE_CLASSES: usize = 10;

/// How a tree cuts a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splits {
    /// Where the squared error falls most: a random forest (Breiman 2001).
    Best,
    /// At random: extra trees (Geurts, Ernst and Wehenkel 2006).
    Random,
}

/// The size and shape of a forest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ForestSettings {
    /// Trees per target.
    pub trees: usize,
    /// The most splits on the way to a leaf.
    pub max_depth: usize,
    /// The fewest distinct rows in a leaf.
    pub min_leaf: usize,
    /// The share of features tried at a split; at least the root of their number are.
    pub feature_share: f64,
    /// How a feature is cut.
    pub splits: Splits,
    /// Whether each row weighs in inverse proportion to how common its value is.
    pub balanced: bool,
}

/// Per target, trees whose predictions are averaged.
#[derive(Debug, Serialize, Deserialize)]
pub struct Forest(Vec<Vec<Tree>>);

impl Forest {
    /// The trees of one target.
    pub fn trees(&self, target: usize) -> impl Iterator<Item = Vec<Node>> {
        self.0.get(target).into_iter().flatten().cloned().map(Vec::from)
    }

    /// Grows each tree on a bootstrap sample of the blocks, and predicts each row out of bag.
    pub fn fit(table: Table, settings: ForestSettings) -> (Forest, HeldOut) {
        let (columns, blocks) = (bin(table.features), gather(table.blocks));
        let grow_forest = |values: &Vec<f64>| {
            let weights = if settings.balanced { rarity(values) } else { vec![1.0; values.len()] };
            let mut grower = Grower {
                columns: &columns,
                settings,
                features: (0..columns.len()).collect(),
                rng: ChaCha8Rng::seed_from_u64(SEED),
            };
            let mut votes = vec![(0.0, 0.0); values.len()];
            let grow_tree = |_| {
                let mut draws = vec![0.0; blocks.len()];
                (0..blocks.len())
                    .for_each(|_| draws[grower.rng.random_range(0..blocks.len())] += 1.0);
                let (mut bag, mut out_of_bag) = (Vec::new(), Vec::new());
                for (block, &draws) in blocks.iter().zip(&draws) {
                    let draw = |&row: &usize| Drawn::new(row, draws * weights[row], values[row]);
                    match draws > 0.0 {
                        true => bag.extend(block.iter().map(draw)),
                        false => out_of_bag.extend_from_slice(block),
                    }
                }
                let mut nodes = Vec::new();
                grower.grow(&mut nodes, &mut bag, 0);
                let tree = Tree::from(nodes);
                for row in out_of_bag {
                    votes[row].0 += tree.predict(table.features.row(row));
                    votes[row].1 += 1.0;
                }
                tree
            };
            let trees: Vec<Tree> = (0..settings.trees).map(grow_tree).collect();
            let held_out = votes.iter().map(|&(sum, count)| (count > 0.0).then(|| sum / count));
            (trees, held_out.collect::<Vec<_>>())
        };
        let (forests, held_out) = table.targets.iter().map(grow_forest).unzip();
        (Forest(forests), held_out)
    }

    /// One value per target.
    pub fn predict(&self, features: ArrayView1<f32>) -> Vec<f64> {
        self.0.iter().map(|trees| Tree::sum(trees, features) / trees.len() as f64).collect()
    }
}

/// One feature. A row's bin is the number of thresholds that its value reaches.
struct Column {
    thresholds: Vec<f32>,
    bins: Vec<u8>,
}

fn bin(features: ArrayView2<f32>) -> Vec<Column> {
    let bin_column = |values: ArrayView1<f32>| {
        let mut sorted = values.to_vec();
        sorted.sort_unstable_by(f32::total_cmp);
        sorted.dedup();
        let cuts = (1..BINS).map(|bin| bin * sorted.len() / BINS).filter(|&at| at > 0);
        let mut thresholds: Vec<f32> = cuts.map(|at| sorted[at - 1].midpoint(sorted[at])).collect();
        thresholds.dedup();
        let bins = values.iter().map(|value| thresholds.partition_point(|t| t <= value) as u8);
        Column { bins: bins.collect(), thresholds }
    };
    features.columns().into_iter().map(bin_column).collect()
}

/// One over the number of rows in each row's class of values.
fn rarity(values: &[f64]) -> Vec<f64> {
    let low = values.iter().copied().fold(f64::MAX, f64::min);
    let range = (values.iter().copied().fold(f64::MIN, f64::max) - low).max(f64::MIN_POSITIVE);
    let class = |value: f64| {
        (((value - low) / range * VALUE_CLASSES as f64) as usize).min(VALUE_CLASSES - 1)
    };
    let mut counts = [0.0; VALUE_CLASSES];
    values.iter().for_each(|&value| counts[class(value)] += 1.0);
    values.iter().map(|&value| 1.0 / counts[class(value)]).collect()
}

/// A row in a tree's sample.
#[derive(Clone, Copy)]
struct Drawn {
    row: usize,
    tally: Tally,
}

impl Drawn {
    fn new(row: usize, weight: f64, value: f64) -> Drawn {
        Drawn { row, tally: Tally { rows: 1.0, weight, sum: weight * value } }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    rows: f64,
    weight: f64,
    sum: f64,
}

impl Tally {
    fn add(&mut self, other: &Tally, factor: f64) {
        self.rows += factor * other.rows;
        self.weight += factor * other.weight;
        self.sum += factor * other.sum;
    }
}

struct Grower<'a> {
    columns: &'a [Column],
    settings: ForestSettings,
    features: Vec<usize>,
    rng: ChaCha8Rng,
}

impl Grower<'_> {
    /// Adds the subtree for these rows, and gives the index of its root.
    fn grow(&mut self, tree: &mut Vec<Node>, bag: &mut [Drawn], depth: usize) -> u32 {
        let mut total = Tally::default();
        bag.iter().for_each(|drawn| total.add(&drawn.tally, 1.0));
        let at = tree.len();
        tree.push(Node::Leaf((total.sum / total.weight) as f32));
        if depth < self.settings.max_depth
            && bag.len() >= 2 * self.settings.min_leaf
            && let Some((feature, last_bin)) = self.choose_split(bag, total)
        {
            let column = &self.columns[feature];
            let mut count = 0;
            for i in 0..bag.len() {
                if column.bins[bag[i].row] <= last_bin {
                    bag.swap(i, count);
                    count += 1;
                }
            }
            let threshold = column.thresholds[usize::from(last_bin)];
            let below = self.grow(tree, &mut bag[..count], depth + 1);
            let rest = self.grow(tree, &mut bag[count..], depth + 1);
            tree[at] = Node::Split { feature: feature as u32, threshold, below, rest };
        }
        at as u32
    }

    /// The feature, and the last bin on the lower side, that most reduce the squared error.
    fn choose_split(&mut self, bag: &[Drawn], total: Tally) -> Option<(usize, u8)> {
        let count = self.features.len() as f64;
        let tries = (count * self.settings.feature_share).max(count.sqrt()).ceil() as usize;
        let min_leaf = self.settings.min_leaf.max(1) as f64;
        let (mut best, mut best_gain) = (None, 0.0);
        for &mut feature in self.features.partial_shuffle(&mut self.rng, tries).0 {
            let mut consider = |below: Tally, last_bin: u8| {
                if below.rows >= min_leaf && total.rows - below.rows >= min_leaf {
                    let excess = below.sum * total.weight - total.sum * below.weight;
                    let gain = excess * excess / (below.weight * (total.weight - below.weight));
                    if gain > best_gain {
                        (best, best_gain) = (Some((feature, last_bin)), gain);
                    }
                }
            };
            let bins = &self.columns[feature].bins;
            let (low, high) = (bag.iter().map(|drawn| bins[drawn.row]))
                .fold((u8::MAX, 0), |(low, high), bin| (low.min(bin), high.max(bin)));
            let mut below = Tally::default();
            match self.settings.splits {
                _ if low == high => {}
                Splits::Random => {
                    let last_bin = self.rng.random_range(low..high);
                    // A factor of 0 or 1 is quicker than a branch that cannot be predicted.
                    let share = |drawn: &Drawn| f64::from(u8::from(bins[drawn.row] <= last_bin));
                    bag.iter().for_each(|drawn| below.add(&drawn.tally, share(drawn)));
                    consider(below, last_bin);
                }
                Splits::Best => {
                    let mut histogram = [Tally::default(); BINS];
                    for drawn in bag {
                        histogram[usize::from(bins[drawn.row])].add(&drawn.tally, 1.0);
                    }
                    for bin in (low..high).filter(|&bin| histogram[usize::from(bin)].rows > 0.0) {
                        below.add(&histogram[usize::from(bin)], 1.0);
                        consider(below, bin);
                    }
                }
            }
        }
        best
    }
}
