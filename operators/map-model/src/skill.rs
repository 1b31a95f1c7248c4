//! How well forecasts did on samples that their models had not seen.

use std::collections::{BTreeMap, BTreeSet};

use soilflow_geostat::Transform;
use soilflow_soil_model::Skill;
use soilflow_soil_model::bootstrap::{MIN_R2, Sums, is_above_zero, r_squared, sums, total};

use crate::forecast::{Calibration, Outcome};
use crate::{mean, seeded};

/// `groups` has an entry for every sample. The target's name is left empty.
pub(crate) fn skill(outcomes: &[Outcome], groups: &[usize], coverage: f64) -> Skill {
    let pairs = outcomes.iter().map(|o| (o.observed, o.forecast.estimate()));
    let r2 = r_squared(total(terms(pairs.collect())));
    let errors =
        Skill::of_errors(outcomes.iter().map(|o| [o.observed, o.forecast.estimate(), o.baseline]));
    Skill { r2, coverage, validated: r2 >= MIN_R2 && is_significant(outcomes, groups), ..errors }
}

/// The skill with each fold's intervals made from the errors of the other folds.
pub(crate) fn cross_calibrated(outcomes: &[Outcome], groups: &[usize]) -> Skill {
    let covered = BTreeSet::from_iter(outcomes.iter().map(|o| o.fold)).into_iter().map(|fold| {
        let calibration = Calibration::of(outcomes.iter().filter(|o| o.fold != fold));
        outcomes.iter().filter(|o| o.fold == fold && calibration.covers(o)).count()
    });
    skill(outcomes, groups, covered.sum::<usize>() as f64 / outcomes.len() as f64)
}

/// The skill of forecasts that bring their own intervals.
pub(crate) fn self_calibrated(outcomes: &[Outcome], groups: &[usize]) -> Skill {
    skill(outcomes, groups, mean(outcomes.iter().map(|o| Calibration::NORMAL.covers(o).into())))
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
    is_above_zero(&Vec::from_iter(by_group.into_values()), seeded())
}

/// From pairs of observed and predicted.
fn terms(pairs: Vec<(f64, f64)>) -> impl Iterator<Item = Sums> {
    let level = pairs.first().map_or(0.0, |pair| pair.0);
    pairs.into_iter().map(move |(observed, predicted)| sums(observed, predicted, level))
}
