//! How well a model did on rows that it had not seen.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Deserializer, Serialize};
use smartcore::metrics::{mean_absolute_error, mean_squared_error};
use soilflow_numeric::mean;
use soilflow_records::Target;

use crate::SEED;
use crate::bootstrap::{MIN_R2, is_above_zero, r_squared, sums, total};
use crate::split::{Row, gather};

/// A model's held-out accuracy for one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    /// The target's name.
    #[serde(default)]
    pub target: String,
    /// Rows that were predicted.
    #[serde(alias = "samples")]
    pub rows: usize,
    /// The share of variance explained.
    #[serde(deserialize_with = "nan_for_null")]
    pub r2: f64,
    /// Root mean squared error, in the target's unit.
    #[serde(default, deserialize_with = "nan_for_null")]
    pub rmse: f64,
    /// Mean absolute error, in the target's unit.
    #[serde(deserialize_with = "nan_for_null")]
    pub mae: f64,
    /// The mean absolute error of always predicting the training mean.
    #[serde(deserialize_with = "nan_for_null")]
    pub baseline_mae: f64,
    /// The share of values inside their 90% interval.
    #[serde(deserialize_with = "nan_for_null")]
    pub coverage: f64,
    /// R² is at least 0.05, and above zero in 99% of bootstrap resamples.
    pub validated: bool,
}

/// JSON has no NaN, and holds null in its place.
fn nan_for_null<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    match from.is_human_readable() {
        true => Ok(Option::deserialize(from)?.unwrap_or(f64::NAN)),
        false => f64::deserialize(from),
    }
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
        let errors =
            Skill::of_errors(outcomes.iter().map(|o| [o.observed, o.predicted, o.baseline]));
        Skill { target: target.to_owned(), r2, coverage, validated, ..errors }
    }

    /// The rows and errors of some values, each as observed, as predicted and by the baseline.
    /// The other fields are blank.
    pub fn of_errors(values: impl Iterator<Item = [f64; 3]>) -> Skill {
        let (observed, predicted, baseline): (Vec<f64>, Vec<f64>, Vec<f64>) =
            values.map(<(f64, f64, f64)>::from).collect();
        Skill {
            target: String::new(),
            rows: observed.len(),
            r2: 0.0,
            rmse: mean_squared_error(&observed, &predicted).sqrt(),
            mae: mean_absolute_error(&observed, &predicted),
            baseline_mae: mean_absolute_error(&observed, &baseline),
            coverage: 0.0,
            validated: false,
        }
    }
}
