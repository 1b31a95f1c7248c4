//! How well a model did on rows that it had not seen.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use soilflow_records::Target;

use crate::SEED;
use crate::bootstrap::{MIN_R2, is_above_zero, r_squared, sums, total};
use crate::learners::mean;
use crate::split::{Row, gather};

/// A model's held-out accuracy for one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    /// The target's name.
    pub target: String,
    /// Rows that were predicted.
    pub rows: usize,
    /// The share of variance explained.
    pub r2: f64,
    /// Root mean squared error, in the target's unit.
    pub rmse: f64,
    /// Mean absolute error, in the target's unit.
    pub mae: f64,
    /// The mean absolute error of always predicting the training mean.
    pub baseline_mae: f64,
    /// The share of values inside their 90% interval.
    pub coverage: f64,
    /// R² is at least 0.05, and above zero in 99% of bootstrap resamples.
    pub validated: bool,
}

/// One held-out prediction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub row: Row,
    pub fold: usize,
    pub observed: f64,
    pub predicted: f64,
    /// The mean of the rows that the model was trained on.
    pub baseline: f64,
}

impl Outcome {
    /// The outcomes among the `unseen` rows that have a value and a finite prediction.
    pub fn of_fold(
        target: &Target,
        fold: usize,
        seen: impl IntoIterator<Item = usize>,
        unseen: impl IntoIterator<Item = (Row, f64)>,
    ) -> Vec<Outcome> {
        let baseline = mean(seen.into_iter().filter_map(|row| target.values[row]));
        let outcome = |(row, predicted): (Row, f64)| {
            let observed = target.values[row.index].filter(|_| predicted.is_finite())?;
            Some(Outcome { row, fold, observed, predicted, baseline })
        };
        unseen.into_iter().filter_map(outcome).collect()
    }

    /// The same rows, had the baseline been the prediction.
    pub fn of_baseline(outcomes: &[Outcome]) -> Vec<Outcome> {
        outcomes.iter().map(|&outcome| Outcome { predicted: outcome.baseline, ..outcome }).collect()
    }
}

impl Skill {
    pub(crate) fn of(target: &str, outcomes: &[Outcome], coverage: f64) -> Skill {
        let centre = mean(outcomes.iter().map(|outcome| outcome.observed));
        let of_row = |at: usize| sums(outcomes[at].observed, outcomes[at].predicted, centre);
        let blocks = gather(outcomes.iter().map(|outcome| outcome.row.block)).into_iter();
        let blocks: Vec<_> = blocks.map(|rows| total(rows.into_iter().map(of_row))).collect();
        let r2 = r_squared(total(blocks.iter().copied()));
        let validated = r2 >= MIN_R2 && is_above_zero(&blocks, ChaCha8Rng::seed_from_u64(SEED));
        Skill {
            target: target.to_owned(),
            rows: outcomes.len(),
            r2,
            rmse: mean(outcomes.iter().map(|o| (o.observed - o.predicted).powi(2))).sqrt(),
            mae: mean(outcomes.iter().map(|o| (o.observed - o.predicted).abs())),
            baseline_mae: mean(outcomes.iter().map(|o| (o.observed - o.baseline).abs())),
            coverage,
            validated,
        }
    }
}
