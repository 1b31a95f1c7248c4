//! What a model expects at one place, and how its held-out errors turn that into an interval.

use serde::{Deserialize, Serialize};
use soilflow_geostat::Transform;

use crate::quantile;

const COVERAGE: f64 = 0.9;
/// The odds against lying beyond one end of the interval.
const TAIL_ODDS: f64 = (1.0 + COVERAGE) / (1.0 - COVERAGE);
/// Keeps a score's deviation above zero where the values do not vary.
const LEAST_DEVIATION: f64 = 1e-20;

/// A mean and a variance, on the scale of a transform.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forecast {
    pub transform: Transform,
    pub score: f64,
    pub variance: f64,
}

impl Forecast {
    /// The expected value, so that a field's mean is not biased low.
    #[inline]
    pub fn estimate(&self) -> f64 {
        self.transform.mean(self.score, self.variance)
    }

    pub fn median(&self) -> f64 {
        self.transform.back(self.score)
    }

    /// How many standard deviations a value lies above the forecast.
    fn surprise(&self, value: f64) -> f64 {
        (self.transform.forward(value) - self.score) / self.deviation()
    }

    fn deviation(&self) -> f64 {
        self.variance.sqrt().max(LEAST_DEVIATION)
    }
}

/// A forecast for a sample that the model had not seen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub sample: usize,
    pub fold: usize,
    pub observed: f64,
    /// The mean of the values that the model had seen.
    pub baseline: f64,
    pub forecast: Forecast,
}

/// Half the width of a 90% interval, in a forecast's standard deviations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Calibration(f64);

impl Calibration {
    /// The conformal quantile of the errors, each in its own standard deviations (Lei et al. 2018).
    pub fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Calibration {
        let surprises: Vec<f64> =
            outcomes.into_iter().map(|o| o.forecast.surprise(o.observed).abs()).collect();
        let share = COVERAGE * (1.0 + 1.0 / surprises.len().max(1) as f64);
        Calibration(quantile(surprises, share).max(f64::EPSILON))
    }

    pub fn wider(self, other: Calibration) -> Calibration {
        Calibration(self.0.max(other.0))
    }

    /// The low end, the estimate and the high end.
    #[inline]
    pub fn interval(self, forecast: &Forecast) -> [f64; 3] {
        let reach = self.0 * forecast.deviation();
        let [low, high] = [-reach, reach].map(|by| forecast.transform.back(forecast.score + by));
        [low, forecast.estimate().min(high).max(low), high]
    }

    pub fn covers(self, outcome: &Outcome) -> bool {
        let [low, _, high] = self.interval(&outcome.forecast);
        (low..=high).contains(&outcome.observed)
    }

    /// The probability of a value over the limit: 95% at the low end and 5% at the high end.
    /// The curve between is logistic, since real errors have heavier tails than normal ones.
    #[inline]
    pub fn exceeds(self, forecast: &Forecast, limit: f64) -> f64 {
        1.0 / (1.0 + (TAIL_ODDS.ln() * forecast.surprise(limit) / self.0).exp())
    }
}
