//! Gradient-boosted trees, fitted by forust.

use forust_ml::objective::ObjectiveType;
use forust_ml::{GradientBooster, Matrix};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::tree::{Node, Tree};
use super::{HeldOut, Table};
use crate::TrainError;

/// Quantile bins per feature. Soil libraries are too small to gain from more.
const BINS: u16 = 32;

/// XGBoost's parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BoostingSettings {
    /// The most trees.
    pub rounds: usize,
    /// The factor on each tree.
    pub learning_rate: f32,
    /// The most splits on the way to a leaf.
    pub max_depth: usize,
    /// The L1 penalty on leaves, alpha.
    pub l1: f32,
    /// The L2 penalty on leaves, lambda.
    pub l2: f32,
    /// Rounds without gain on fold 0 that end the search for the number of trees.
    pub patience: usize,
}

/// Per target: a starting value, and the trees that add to it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Boosting(Vec<(f64, Vec<Tree>)>);

impl Boosting {
    /// Finds the number of trees by holding out fold 0, then fits that many to all rows.
    /// Only fold 0 gets held-out predictions, and that choice flatters them a little.
    pub fn fit(
        table: Table,
        settings: BoostingSettings,
    ) -> Result<(Boosting, HeldOut), TrainError> {
        let failed = |error| TrainError::Learner(format!("boosting: {error}"));
        let all: Vec<usize> = (0..table.rows()).collect();
        let (seen, unseen) = table.split(0);
        let parts = [&all, &seen, &unseen];
        let columns = parts.map(|rows| by_column(table, rows));
        let matrix = |part: usize| {
            Matrix::new(columns[part].as_slice(), parts[part].len(), table.features.ncols())
        };
        let ones = vec![1.0; table.rows()];
        let weights = |rows: &[usize]| &ones[..rows.len()];

        let (mut targets, mut held_out) = (Vec::new(), table.no_predictions());
        for (values, held_out) in table.targets.iter().zip(&mut held_out) {
            let mut rounds = settings.rounds;
            if !seen.is_empty() && !unseen.is_empty() {
                let [_, known, check] =
                    parts.map(|rows| rows.iter().map(|&row| values[row]).collect::<Vec<_>>());
                let mut trial =
                    booster(settings, rounds).set_early_stopping_rounds(Some(settings.patience));
                let check = vec![(matrix(2), check.as_slice(), weights(&unseen))];
                trial.fit(&matrix(1), &known, weights(&seen), Some(check)).map_err(failed)?;
                rounds = trial.prediction_iteration.unwrap_or(rounds);
                for (&row, value) in unseen.iter().zip(trial.predict(&matrix(2), false)) {
                    held_out[row] = Some(value);
                }
            }
            let mut fitted = booster(settings, rounds);
            fitted.fit(&matrix(0), values, &ones, None).map_err(failed)?;
            targets.push((fitted.base_score, fitted.trees.iter().map(compact).collect()));
        }
        Ok((Boosting(targets), held_out))
    }

    /// One value per target.
    pub fn predict(&self, features: ArrayView1<f32>) -> Vec<f64> {
        self.0.iter().map(|(start, trees)| start + Tree::sum(trees, features)).collect()
    }
}

fn booster(settings: BoostingSettings, rounds: usize) -> GradientBooster {
    GradientBooster::default()
        .set_objective_type(ObjectiveType::SquaredLoss)
        .set_iterations(rounds)
        .set_learning_rate(settings.learning_rate)
        .set_max_depth(settings.max_depth)
        .set_l1(settings.l1)
        .set_l2(settings.l2)
        .set_nbins(BINS)
        .set_allow_missing_splits(false)
        .set_parallel(false)
}

fn by_column(table: Table, rows: &[usize]) -> Vec<f64> {
    let columns = table.features.columns().into_iter();
    columns.flat_map(|column| rows.iter().map(move |&row| f64::from(column[row]))).collect()
}

/// forust's own form reads back only from JSON. Its thresholds are values of the features, so
/// single precision holds them exactly.
fn compact(tree: &forust_ml::tree::Tree) -> Tree {
    let nodes = tree.nodes.iter().map(|node| match node.is_leaf {
        true => Node::Leaf(node.weight_value),
        false => Node::Split {
            feature: node.split_feature as u32,
            threshold: node.split_value as f32,
            below: node.left_child as u32,
            rest: node.right_child as u32,
        },
    });
    nodes.collect::<Vec<_>>().into()
}
