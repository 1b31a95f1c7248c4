//! What a model expects at one place, and how its held-out errors turn that into an interval.

use serde::{Deserialize, Serialize};
use soilflow_geostat::Transform;

use crate::quantile;

pub(crate) const COVERAGE: f64 = 0.9;
/// Half the width of such an interval of normal errors, in their standard deviations.
pub(crate) const NORMAL_REACH: f64 = 1.645;
/// The odds against lying beyond one end of the interval.
const TAIL_ODDS: f64 = (1.0 + COVERAGE) / (1.0 - COVERAGE);
/// Keeps a score's deviation above zero where the values do not vary.
const LEAST_DEVIATION: f64 = 1e-20;

/// What is expected of a score.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Score {
    pub mean: f64,
    /// As the model has it.
    pub variance: f64,
    /// The variance that held-out errors show, over that.
    pub widening: f64,
    /// Added to the mean on the way back to an expected value, where scores are not quite normal.
    pub lift: f64,
}

impl Score {
    pub fn normal(mean: f64, variance: f64) -> Score {
        Score { mean, variance, widening: 1.0, lift: 0.0 }
    }

    #[inline]
    pub fn deviation(&self) -> f64 {
        (self.variance * self.widening).sqrt().max(LEAST_DEVIATION)
    }
}

/// A score, with the transform whose scale it is on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forecast {
    pub transform: Transform,
    pub score: Score,
}

impl Forecast {
    /// The expected value, so that a field's mean is not biased low.
    #[inline]
    pub fn estimate(&self) -> f64 {
        self.transform.mean(self.score.mean + self.score.lift, self.score.variance)
    }

    pub fn median(&self) -> f64 {
        self.transform.back(self.score.mean)
    }

    /// How many standard deviations a value lies above the forecast.
    fn surprise(&self, value: f64) -> f64 {
        (self.transform.forward(value) - self.score.mean) / self.score.deviation()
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
    /// For forecasts whose deviations are calibrated already, as kriged ones are.
    pub const NORMAL: Calibration = Calibration(NORMAL_REACH);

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

    /// How many times wider the interval is than one of normal errors.
    pub fn scale(self) -> f64 {
        self.0 / NORMAL_REACH
    }

    /// The low end, the estimate and the high end.
    #[inline]
    pub fn interval(self, forecast: &Forecast) -> [f64; 3] {
        let reach = self.0 * forecast.score.deviation();
        let [low, high] =
            [-reach, reach].map(|by| forecast.transform.back(forecast.score.mean + by));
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

/// How many calibrated standard deviations a forecast lies above a limit that it exceeds with this
/// chance. It undoes [`Calibration::exceeds`].
pub(crate) fn margin(chance: f64) -> f64 {
    let chance = chance.clamp(1e-7, 1.0 - 1e-7);
    (chance / (1.0 - chance)).ln() / TAIL_ODDS.ln() * NORMAL_REACH
}
