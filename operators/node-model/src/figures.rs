//! Error, interval and skill, measured on held-out predictions.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use soilflow_numeric::mean;

use crate::linear::Span;

/// A 90% conformal interval needs nine errors, and checking it needs one more.
pub(crate) const LEAST_ROWS: usize = 10;

const RESAMPLES: usize = 2000;
/// Of the bootstrap lower bound on R², for a model that is judged once.
pub(crate) const CONFIDENCE: f64 = 0.95;
/// A bootstrap of fewer independent groups says nothing.
pub(crate) const LEAST_GROUPS: usize = 5;

/// One prediction for a row that the model was not fitted on.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    /// Outcomes that are not independent share a group, and are adjacent.
    pub group: usize,
    pub observed: f64,
    pub predicted: f64,
    /// The mean of the rows that the model was fitted on.
    pub baseline: f64,
}

impl Outcome {
    pub fn error(&self) -> f64 {
        (self.predicted - self.observed).abs()
    }
}

/// How well one method predicts one property.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Figures {
    pub rows: usize,
    pub mae: f64,
    pub baseline_mae: f64,
    /// 0 if the property does not vary.
    pub r2: f64,
    /// Of a 90% interval.
    pub half_width: f64,
    /// The share of rows inside an interval sized on the other groups.
    pub coverage: f64,
    pub validated: bool,
}

impl Figures {
    /// `validated` needs R² above zero in a share `confidence` of resamples of the groups.
    pub fn measure(outcomes: &[Outcome], confidence: f64) -> Figures {
        let observed = outcomes.iter().map(|outcome| outcome.observed);
        let varies = Span::of(observed.clone()).width() > 0.0;
        let centre = mean(observed);
        let spread = |outcome: &Outcome| (outcome.observed - centre).powi(2);
        let groups = outcomes.chunk_by(|a, b| a.group == b.group);
        // R² is the sum of these over the total spread, so it has the sign of their sum.
        let gains: Vec<f64> = groups
            .clone()
            .map(|group| {
                group.iter().map(|outcome| spread(outcome) - outcome.error().powi(2)).sum()
            })
            .collect();
        let r2 = gains.iter().sum::<f64>() / outcomes.iter().map(spread).sum::<f64>();

        let mut errors: Vec<f64> = outcomes.iter().map(Outcome::error).collect();
        errors.sort_by(f64::total_cmp);
        let covered: usize = groups.map(|group| covered_by_the_rest(group, &errors)).sum();
        Figures {
            rows: outcomes.len(),
            mae: mean(errors.iter().copied()),
            baseline_mae: mean(outcomes.iter().map(|o| (o.baseline - o.observed).abs())),
            r2: if varies { r2 } else { 0.0 },
            half_width: errors.get(conformal_rank(errors.len())).copied().unwrap_or(f64::NAN),
            coverage: covered as f64 / outcomes.len() as f64,
            validated: varies
                && outcomes.len() >= LEAST_ROWS
                && clearly_positive(&gains, confidence),
        }
    }
}

/// Which of `count` rising errors bounds a 90% split-conformal interval: the ⌈0.9 (n + 1)⌉th, or
/// the last if there are too few.
fn conformal_rank(count: usize) -> usize {
    (9 * (count + 1)).div_ceil(10).min(count).saturating_sub(1)
}

/// How many of a group's errors are within the interval that the other groups' errors give.
fn covered_by_the_rest(group: &[Outcome], all_errors: &[f64]) -> usize {
    let mut own: Vec<f64> = group.iter().map(Outcome::error).collect();
    own.sort_by(f64::total_cmp);
    let others = all_errors.len() - own.len();
    let smaller = |errors: &[f64], error: f64| errors.partition_point(|&other| other < error);
    let rank = |error: f64| smaller(all_errors, error) - smaller(&own, error);
    own.iter().filter(|&&error| others > 0 && rank(error) <= conformal_rank(others)).count()
}

/// Whether the sum stays above zero when the groups are resampled.
fn clearly_positive(gains: &[f64], confidence: f64) -> bool {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut resample =
        || gains.iter().map(|_| gains[rng.random_range(0..gains.len())]).sum::<f64>();
    gains.len() >= LEAST_GROUPS
        && (0..RESAMPLES).filter(|_| resample() > 0.0).count() as f64
            >= confidence * RESAMPLES as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_equal_their_closed_forms() {
        // Observed 10, 20, … 290, with errors of 1, 2, … 29.
        let outcome = |group| {
            let i = group as f64;
            Outcome { group, observed: 10.0 * i, predicted: 11.0 * i, baseline: 0.0 }
        };
        let figures = Figures::measure(&(1..=29).map(outcome).collect::<Vec<_>>(), CONFIDENCE);
        assert_eq!((figures.mae, figures.baseline_mae, figures.half_width), (15.0, 150.0, 27.0));
        assert!((figures.r2 - (1.0 - 8555.0 / 203_000.0)).abs() < 1e-12);
        assert_eq!(figures.coverage, 27.0 / 29.0);
        assert!(figures.validated);
    }
}
