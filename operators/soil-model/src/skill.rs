//! How well a model did on rows that it had not seen.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use soilflow_records::Target;

use crate::learners::mean;
use crate::split::{Row, gather};
use crate::{MIN_GROUPS, SEED};

/// A model that explains less is of no use, however sure that little is.
const MIN_R2: f64 = 0.05;
const RESAMPLES: usize = 2000;
/// Resamples in which R² may fail to exceed zero: one in a hundred.
const MAX_FAILURES: usize = RESAMPLES / 100;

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
        let sums = |block: Vec<usize>| {
            let terms = block.iter().map(|&at| {
                let Outcome { observed, predicted, .. } = outcomes[at];
                let offset = observed - centre;
                [1.0, offset, offset.powi(2), (observed - predicted).powi(2)]
            });
            total(terms)
        };
        let blocks: Vec<Sums> = gather(outcomes.iter().map(|outcome| outcome.row.block))
            .into_iter()
            .map(sums)
            .collect();
        let r2 = r_squared(total(blocks.iter().copied()));
        let mut rng = ChaCha8Rng::seed_from_u64(SEED);
        let mut resample =
            || total(blocks.iter().map(|_| blocks[rng.random_range(0..blocks.len())]));
        let validated = r2 >= MIN_R2
            && blocks.len() >= MIN_GROUPS
            && (0..RESAMPLES).filter(|_| r_squared(resample()) <= 0.0).count() <= MAX_FAILURES;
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

/// Over some rows: their number, and the sums of values, squared values and squared errors.
type Sums = [f64; 4];

fn total(terms: impl Iterator<Item = Sums>) -> Sums {
    terms.fold([0.0; 4], |sums, term| std::array::from_fn(|i| sums[i] + term[i]))
}

/// Zero where the values do not vary.
fn r_squared([rows, sum, squares, errors]: Sums) -> f64 {
    let variation = squares - sum * sum / rows;
    if variation > 0.0 { 1.0 - errors / variation } else { 0.0 }
}
