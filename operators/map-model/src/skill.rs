//! How well forecasts did on samples that their models had not seen.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IndexedRandom;
use soilflow_geostat::Transform;
use soilflow_soil_model::{MIN_GROUPS, Skill};

use crate::forecast::{Calibration, Outcome};
use crate::{mean, seeded};

/// A model that explains less is of no use, however sure that little is.
const MIN_R2: f64 = 0.05;
const RESAMPLES: usize = 2000;
/// Resamples in which R² may fail to exceed zero: one in a hundred.
const MAX_FAILURES: usize = RESAMPLES / 100;

/// Over some samples: their number, and the sums of values, squared values and squared errors.
type Sums = [f64; 4];

/// `groups` has an entry for every sample. The target's name is left empty.
pub(crate) fn skill(outcomes: &[Outcome], groups: &[usize], coverage: f64) -> Skill {
    let pairs = outcomes.iter().map(|o| (o.observed, o.forecast.estimate()));
    let r2 = r_squared(total(terms(pairs.collect())));
    Skill {
        target: String::new(),
        rows: outcomes.len(),
        r2,
        rmse: squared_error(outcomes).sqrt(),
        mae: mean(outcomes.iter().map(|o| (o.observed - o.forecast.estimate()).abs())),
        baseline_mae: mean(outcomes.iter().map(|o| (o.observed - o.baseline).abs())),
        coverage,
        validated: r2 >= MIN_R2 && is_significant(outcomes, groups),
    }
}

/// The skill with each fold's intervals made from the errors of the other folds.
pub(crate) fn cross_calibrated(outcomes: &[Outcome], groups: &[usize]) -> Skill {
    let covered = BTreeSet::from_iter(outcomes.iter().map(|o| o.fold)).into_iter().map(|fold| {
        let calibration = Calibration::of(outcomes.iter().filter(|o| o.fold != fold));
        outcomes.iter().filter(|o| o.fold == fold && calibration.covers(o)).count()
    });
    skill(outcomes, groups, covered.sum::<usize>() as f64 / outcomes.len() as f64)
}

pub(crate) fn squared_error(outcomes: &[Outcome]) -> f64 {
    mean(outcomes.iter().map(|o| (o.observed - o.forecast.estimate()).powi(2)))
}

/// Whether R² is above zero in 99% of bootstrap resamples of the groups. Skewed values are judged
/// by their scores: otherwise the verdict would hang on the two or three largest.
fn is_significant(outcomes: &[Outcome], groups: &[usize]) -> bool {
    let transform = Transform::fit(&outcomes.iter().map(|o| o.observed).collect::<Vec<_>>());
    let scores =
        |o: &Outcome| (transform.forward(o.observed), transform.forward(o.forecast.median()));
    let mut by_group = BTreeMap::<usize, Sums>::new();
    for (outcome, term) in outcomes.iter().zip(terms(outcomes.iter().map(scores).collect())) {
        let sums = by_group.entry(groups[outcome.sample]).or_default();
        *sums = total([*sums, term]);
    }
    let (sums, mut rng) = (Vec::from_iter(by_group.into_values()), seeded());
    let mut resample = || total(sums.iter().filter_map(|_| sums.choose(&mut rng).copied()));
    sums.len() >= MIN_GROUPS
        && (0..RESAMPLES).filter(|_| r_squared(resample()) <= 0.0).count() <= MAX_FAILURES
}

/// From pairs of observed and predicted.
fn terms(pairs: Vec<(f64, f64)>) -> impl Iterator<Item = Sums> {
    let level = pairs.first().map_or(0.0, |pair| pair.0);
    pairs.into_iter().map(move |(observed, predicted)| {
        [1.0, observed - level, (observed - level).powi(2), (observed - predicted).powi(2)]
    })
}

fn total(terms: impl IntoIterator<Item = Sums>) -> Sums {
    terms.into_iter().fold([0.0; 4], |sums, term| std::array::from_fn(|i| sums[i] + term[i]))
}

/// Zero where the values do not vary.
fn r_squared([count, sum, squares, errors]: Sums) -> f64 {
    let variation = squares - sum * sum / count;
    if variation > 0.0 { 1.0 - errors / variation } else { 0.0 }
}
