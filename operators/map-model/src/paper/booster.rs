//! Gradient-boosted trees, fitted by forust.

use forust_ml::objective::ObjectiveType;
use forust_ml::{GradientBooster, Matrix};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use soilflow_soil_model::learners::Node;

use crate::trees::Trees;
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
        let leaves = self.trees().map(|(splits, leaves)| {
            let leaf = (0..self.depth).fold(0, |at, _| {
                let (feature, threshold) = splits[at];
                2 * at + 1 + usize::from(features[feature as usize] >= threshold)
            });
            f64::from(leaves[leaf - splits.len()])
        });
        self.start + leaves.sum::<f64>()
    }

    /// The form that predicts a block of pixels.
    pub fn flattened(&self) -> Trees {
        let trees =
            self.trees().map(|(splits, leaves)| {
                let splits = splits.iter().zip(0..).map(|(&(feature, threshold), at)| {
                    Node::Split { feature, threshold, below: 2 * at + 1, rest: 2 * at + 2 }
                });
                splits.chain(leaves.iter().copied().map(Node::Leaf)).collect()
            });
        Trees::summed(self.start, trees)
    }

    /// Each tree's splits and leaves.
    fn trees(&self) -> impl Iterator<Item = (&[(u32, f32)], &[f32])> {
        let inner = (1 << self.depth) - 1;
        self.splits.chunks_exact(inner).zip(self.leaves.chunks_exact(inner + 1))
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

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::Rng;

    use super::*;
    use crate::lanes::Lanes;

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
            for (found, expected) in
                booster.flattened().predict(&block, &mut Vec::new()).iter().zip(expected)
            {
                assert!((found - expected).abs() < 1e-6);
            }
        }
    }
}
