//! Gradient-boosted trees, fitted by forust and laid out for prediction without branches.

use forust_ml::objective::ObjectiveType;
use forust_ml::{GradientBooster, Matrix};
use multiversion::multiversion;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::lanes::{LANES, Lanes};
use crate::{FitError, SEED};

/// Quantile bins per feature. Surveys are too small to gain from more.
const BINS: u16 = 32;

/// XGBoost's parameters. With no penalty and all columns, it is Friedman's GBDT.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BoosterSettings {
    pub rounds: usize,
    pub learning_rate: f32,
    /// From 1 to 4.
    pub max_depth: usize,
    pub min_child_weight: f32,
    pub l2: f32,
    pub column_share: f64,
}

impl BoosterSettings {
    pub(super) fn grow(
        self,
        features: ArrayView2<f32>,
        values: &[f64],
        bins: u16,
        seed: u64,
    ) -> Result<GradientBooster, FitError> {
        let (rows, columns) = features.dim();
        let by_column: Vec<f64> = features.t().iter().map(|&value| value.into()).collect();
        let mut booster = GradientBooster::default()
            .set_objective_type(ObjectiveType::SquaredLoss)
            .set_iterations(self.rounds)
            .set_learning_rate(self.learning_rate)
            .set_max_depth(self.max_depth)
            .set_min_leaf_weight(self.min_child_weight)
            .set_l2(self.l2)
            .set_colsample_bytree(self.column_share.max(1.001 / columns as f64).min(1.0))
            .set_nbins(bins)
            .set_seed(seed)
            .set_allow_missing_splits(false)
            .set_parallel(false);
        booster
            .fit_unweighted(&Matrix::new(&by_column, rows, columns), values, None)
            .map_err(|error| FitError::Learner(format!("boosting: {error}")))?;
        Ok(booster)
    }
}

/// Every tree is filled up to one depth, and node `i` has the children `2i + 1` and `2i + 2`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Booster {
    start: f64,
    depth: usize,
    /// Each node's feature and threshold, tree after tree.
    splits: Vec<(u32, f32)>,
    leaves: Vec<f32>,
}

impl Booster {
    pub fn fit(
        features: ArrayView2<f32>,
        values: &[f64],
        settings: BoosterSettings,
    ) -> Result<Booster, FitError> {
        Ok(Booster::lay_out(&settings.grow(features, values, BINS, SEED)?, settings.max_depth))
    }

    pub fn predict(&self, features: &[f32]) -> f64 {
        let inner = (1 << self.depth) - 1;
        let trees = self.splits.chunks_exact(inner).zip(self.leaves.chunks_exact(inner + 1));
        let leaves = trees.map(|(splits, leaves)| {
            let leaf = (0..self.depth).fold(0, |at, _| {
                let (feature, threshold) = splits[at];
                2 * at + 1 + usize::from(features[feature as usize] >= threshold)
            });
            f64::from(leaves[leaf - inner])
        });
        self.start + leaves.sum::<f64>()
    }

    /// [`Booster::predict`] for a block.
    pub fn predict_block(&self, features: &[Lanes]) -> [f64; LANES] {
        let sums = match self.depth {
            1 => sum::<1, 2>(self, features),
            2 => sum::<3, 4>(self, features),
            3 => sum::<7, 8>(self, features),
            _ => sum::<15, 16>(self, features),
        };
        sums.0.map(|sum| self.start + f64::from(sum))
    }

    fn lay_out(grown: &GradientBooster, depth: usize) -> Booster {
        let (mut splits, mut leaves) = (Vec::new(), Vec::new());
        for tree in &grown.trees {
            let mut level = vec![&tree.nodes[0]];
            for _ in 0..depth {
                // Thresholds are values of the features, so single precision holds them exactly.
                splits.extend(level.iter().map(|n| (n.split_feature as u32, n.split_value as f32)));
                let children = level.iter().flat_map(|&node| match node.is_leaf {
                    true => [node; 2],
                    false => [&tree.nodes[node.left_child], &tree.nodes[node.right_child]],
                });
                level = children.collect();
            }
            leaves.extend(level.iter().map(|node| node.weight_value));
        }
        Booster { start: grown.base_score, depth, splits, leaves }
    }
}

/// Evaluates every split for every pixel, from the leaves up, without leaving the registers.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn sum<const SPLITS: usize, const LEAVES: usize>(booster: &Booster, features: &[Lanes]) -> Lanes {
    let mut sum = Lanes::default();
    if features.is_empty() {
        return sum;
    }
    let leaves = booster.leaves.as_chunks::<LEAVES>().0;
    for (splits, leaves) in booster.splits.as_chunks::<SPLITS>().0.iter().zip(leaves) {
        let tree = Tree { splits, leaves, features };
        let value = match LEAVES {
            2 => tree.of_depth_1(0),
            4 => tree.of_depth_2(0),
            8 => tree.of_depth_3(0),
            _ => tree.of_depth_4(),
        };
        sum = Lanes::each(|l| sum.0[l] + value.0[l]);
    }
    sum
}

/// One tree and a block. Each depth has its own method, since a recursion would not be inlined.
struct Tree<'a> {
    splits: &'a [(u32, f32)],
    leaves: &'a [f32],
    features: &'a [Lanes],
}

impl Tree<'_> {
    #[inline(always)]
    fn choose(&self, at: usize, below: Lanes, rest: Lanes) -> Lanes {
        let (feature, threshold) = self.splits[at];
        // The limit never bites, but spares a branch.
        let feature = &self.features[(feature as usize).min(self.features.len() - 1)];
        Lanes::each(|l| {
            let (below, rest) = (below.0[l], rest.0[l]);
            if feature.0[l] < threshold { below } else { rest }
        })
    }

    #[inline(always)]
    fn of_depth_1(&self, at: usize) -> Lanes {
        let first = 2 * at + 1 - self.splits.len();
        self.choose(at, Lanes([self.leaves[first]; LANES]), Lanes([self.leaves[first + 1]; LANES]))
    }

    #[inline(always)]
    fn of_depth_2(&self, at: usize) -> Lanes {
        self.choose(at, self.of_depth_1(2 * at + 1), self.of_depth_1(2 * at + 2))
    }

    #[inline(always)]
    fn of_depth_3(&self, at: usize) -> Lanes {
        self.choose(at, self.of_depth_2(2 * at + 1), self.of_depth_2(2 * at + 2))
    }

    #[inline(always)]
    fn of_depth_4(&self) -> Lanes {
        self.choose(0, self.of_depth_3(1), self.of_depth_3(2))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::Rng;

    use super::*;

    #[test]
    fn the_layout_predicts_what_forust_does() {
        let mut rng = crate::seeded();
        let features = Array2::from_shape_fn((60, 4), |_| rng.random::<f32>());
        let values: Vec<f64> = features.outer_iter().map(|row| (row[1] * row[3]).into()).collect();
        let settings = BoosterSettings {
            rounds: 30,
            learning_rate: 0.2,
            max_depth: 4,
            min_child_weight: 4.0,
            l2: 1.0,
            column_share: 0.6,
        };
        let by_column: Vec<f64> = features.t().iter().map(|&value| value.into()).collect();
        let block: Vec<_> = (0..4).map(|at| Lanes::each(|row| features[(row, at)])).collect();
        for max_depth in 1..=4 {
            let settings = BoosterSettings { max_depth, ..settings };
            let grown = settings.grow(features.view(), &values, BINS, SEED).unwrap();
            let booster = Booster::lay_out(&grown, max_depth);
            let expected = grown.predict(&Matrix::new(&by_column, 60, 4), false);
            for (row, expected) in features.outer_iter().zip(&expected) {
                assert!((booster.predict(&row.to_vec()) - expected).abs() < 1e-6);
            }
            for (found, expected) in booster.predict_block(&block).iter().zip(expected) {
                assert!((found - expected).abs() < 1e-6);
            }
        }
    }
}
