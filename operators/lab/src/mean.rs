//! A field's mean from its samples, and how it differs between two campaigns.

use std::collections::BTreeSet;

use soilflow_records::{Censored, Real, Sample, real};

use crate::Land;
use crate::spots::{SAME_SPOT_M, numbered, point, position};

/// The mean of some results, each weighed by its land.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    /// A non-detect counts as half its limit. `None` where nothing was detected, or where a result
    /// is over the method's range.
    pub value: Option<Real>,
    /// With censored results among them, the least that the mean can be.
    pub low: Option<Real>,
    /// And the most.
    pub high: Option<Real>,
}

/// A later mean, less an earlier one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    /// In the results' unit.
    pub value: Real,
    /// Its 90% interval. One sample shows no scatter, and so gives none.
    pub interval: Option<(Real, Real)>,
}

/// The least and the most that each result can be. A missing bound is the nearest detected result.
fn bounds(samples: &[&Sample]) -> (Option<Vec<f64>>, Option<Vec<f64>>) {
    let detected = samples.iter().filter(|sample| sample.censored.is_none());
    let detected = detected.filter_map(|sample| sample.value);
    let (least, most) = (detected.clone().min(), detected.max());
    let of = |sample: &&Sample| match sample.censored {
        None => (sample.value, sample.value),
        Some(Censored::Below) => (Some(real(0.0)), sample.value.or(least)),
        Some(Censored::Above) => (sample.value.or(most), None),
    };
    (
        samples.iter().map(|sample| Some(of(sample).0?.0)).collect(),
        samples.iter().map(|sample| Some(of(sample).1?.0)).collect(),
    )
}

/// Rounded to 12 digits, so that a mean that is at a limit does not fall beside it.
fn weighted(values: &[f64], weights: &[f64]) -> f64 {
    if let [only] = values {
        return *only;
    }
    let sum: f64 = values.iter().zip(weights).map(|(value, weight)| value * weight).sum();
    format!("{sum:.11e}").parse().unwrap_or(sum)
}

/// The mean of the results that count now.
pub fn mean(samples: &[&Sample], land: &Land) -> Mean {
    let (weights, (lows, highs)) = (land.weights(samples), bounds(samples));
    let [low, high] = [lows, highs].map(|values| Some(real(weighted(&values?, &weights))));
    match samples.iter().filter(|sample| sample.censored.is_none()).count() {
        0 => Mean { value: None, low, high },
        detected if detected == samples.len() => Mean { value: low, low: None, high: None },
        _ => Mean { value: low.zip(high).map(|(low, high)| (low + high) / 2.0), low, high },
    }
}

/// One campaign's values, and their weights.
struct Weighed(Vec<f64>, Vec<f64>);

impl Weighed {
    fn new(samples: &[&Sample], land: &Land) -> Option<Weighed> {
        let (lows, highs) = bounds(samples);
        let values = lows?.into_iter().zip(highs?).map(|(low, high)| (low + high) / 2.0);
        let is_detected = samples.iter().any(|sample| sample.censored.is_none());
        is_detected.then(|| Weighed(values.collect(), land.weights(samples)))
    }

    fn mean(&self) -> f64 {
        weighted(&self.0, &self.1)
    }

    /// The variance of the mean and its degrees of freedom, by Kish's effective number of samples.
    fn error(&self) -> Option<(f64, f64)> {
        let Weighed(values, weights) = self;
        let freedom = 1.0 / weights.iter().map(|weight| weight * weight).sum::<f64>() - 1.0;
        let mean = self.mean();
        let squares: Vec<f64> = values.iter().map(|value| (value - mean).powi(2)).collect();
        (values.len() > 1).then(|| (weighted(&squares, weights) / freedom, freedom.max(1.0)))
    }
}

/// The 95th percentile of Student's t (Abramowitz and Stegun, 26.7.5).
fn student_95(freedom: f64) -> f64 {
    let terms = [1.644_854, 1.523_769, 1.420_203, 0.983_002, 0.433_877];
    terms.iter().rev().fold(0.0, |sum, term| sum / freedom + term)
}

/// For each later sample, the earlier one of its spot, if both campaigns have the same spots.
fn partners(earlier: &[&Sample], later: &[&Sample]) -> Option<Vec<usize>> {
    if earlier.len() != later.len() {
        return None;
    }
    let tree = numbered(earlier.iter().map(|sample| point(sample)).collect::<Option<Vec<_>>>()?);
    let partner = |sample: &&Sample| {
        let place = point(sample)?;
        let nearest = tree.nearest_neighbor(&position(place))?.data;
        (point(earlier[nearest])?.distance_m(place) <= SAME_SPOT_M).then_some(nearest)
    };
    let partners: Vec<usize> = later.iter().map(partner).collect::<Option<_>>()?;
    (BTreeSet::from_iter(&partners).len() == later.len()).then_some(partners)
}

/// The change from one campaign to another. `None` where either has no mean.
///
/// The interval is that of a paired t test where the same spots were sampled again, and else Welch's.
pub fn difference(earlier: &[&Sample], later: &[&Sample], land: &Land) -> Option<Difference> {
    let (before, after) = (Weighed::new(earlier, land)?, Weighed::new(later, land)?);
    let value = after.mean() - before.mean();
    let error = match partners(earlier, later) {
        Some(partners) => {
            let changes = partners.iter().zip(&after.0).map(|(at, value)| value - before.0[*at]);
            Weighed(changes.collect(), after.1.clone()).error()
        }
        None => before.error().zip(after.error()).map(|((a, of_a), (b, of_b))| {
            (a + b, ((a + b).powi(2) / (a * a / of_a + b * b / of_b)).max(1.0))
        }),
    };
    let reach = error.map(|(variance, freedom)| student_95(freedom) * variance.sqrt());
    let interval = reach.map(|reach| (real(value - reach), real(value + reach)));
    Some(Difference { value: real(value), interval })
}
