//! A scale on which skewed values are about symmetric, and the way back from it.

use serde::{Deserialize, Serialize};

/// Values that are less skewed to the right than this are left as they are.
const MAX_SKEWNESS: f64 = 0.5;
/// A logarithm that leaves values more skewed to the left than this went too far.
const MIN_SKEWNESS: f64 = -0.25;

/// The logarithm of the distance from an origin below all values, or no change at all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transform {
    log: Option<Log>,
    /// The least that a value can be: zero if none was negative.
    floor: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Log {
    origin: f64,
    /// Nearer the origin than this the curve goes on as its tangent, so every value has a score.
    knee: f64,
    /// The variance of all scores.
    variance: f64,
}

impl Transform {
    /// Chooses the transform for these finite values.
    pub fn fit(values: &[f64]) -> Transform {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let least = sorted.first().copied().unwrap_or(0.0);
        let floor = if least < 0.0 { f64::MIN } else { 0.0 };
        if skewness(&sorted) <= MAX_SKEWNESS {
            return Transform { log: None, floor };
        }
        let mean = sorted.iter().sum::<f64>() / sorted.len() as f64;
        let nearest = if least > 0.0 { least } else { 0.1 * (mean - least) };
        // The further the origin, the less the logarithm bends.
        let gaps =
            std::iter::successors(Some(nearest), |gap| Some(gap * 1.5 + 0.01 * (mean - least)));
        let log = gaps.take(40).find_map(|gap| {
            let origin = least - gap;
            let scores: Vec<f64> = sorted.iter().map(|value| (value - origin).ln()).collect();
            let log = Log { origin, knee: gap / 4.0, variance: moment(&scores, 2) };
            (origin < least && skewness(&scores) >= MIN_SKEWNESS).then_some(log)
        });
        Transform { log, floor }
    }

    /// A value's score. It rises with the value.
    #[inline]
    pub fn forward(&self, value: f64) -> f64 {
        match self.log {
            Some(Log { origin, knee, .. }) if value - origin >= knee => (value - origin).ln(),
            Some(Log { origin, knee, .. }) => knee.ln() + (value - origin) / knee - 1.0,
            None => value,
        }
    }

    /// The value that has this score. Quantiles of scores become quantiles of values.
    #[inline]
    pub fn back(&self, score: f64) -> f64 {
        let value = match self.log {
            Some(Log { origin, knee, .. }) => match score.exp() {
                distance if distance >= knee => origin + distance,
                _ => origin + knee * (1.0 + score - knee.ln()),
            },
            None => score,
        };
        value.max(self.floor)
    }

    /// Under a logarithm, its origin and the variance of all scores.
    pub(crate) fn logarithm(&self) -> Option<(f64, f64)> {
        self.log.map(|log| (log.origin, log.variance))
    }

    /// The least that a value can be.
    pub(crate) fn floor(&self) -> f64 {
        self.floor
    }

    /// The mean of values whose scores are normal: exp(μ + σ²/2) after a logarithm.
    /// [`Transform::back`] of the mean score is their median, which is lower.
    ///
    /// σ² is held to the variance of all scores. Far from the samples a kriging variance can grow
    /// well beyond that, and ignorance alone would paint a hot spot.
    #[inline]
    pub fn mean(&self, mean_score: f64, variance: f64) -> f64 {
        self.back(mean_score + self.log.map_or(0.0, |log| variance.min(log.variance) / 2.0))
    }
}

/// Zero for sorted values that do not vary.
fn skewness(sorted: &[f64]) -> f64 {
    if sorted.first() == sorted.last() {
        return 0.0;
    }
    moment(sorted, 3) / moment(sorted, 2).powf(1.5).max(f64::MIN_POSITIVE)
}

fn moment(values: &[f64], power: i32) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    values.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / count
}
