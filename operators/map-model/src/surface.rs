//! One fitted way to forecast: from the spectrum where there is one, and else by kriging.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_geostat::{Cursor, Kriging, Point, Transform};

use crate::ensemble::Distilled;
use crate::forecast::Forecast;
use crate::paper::{Learner, Selection};
use crate::spectrum::Spectrum;

/// How far beyond the scores that it saw a regression may go, as a share of their range.
const OVERSHOOT: f64 = 0.1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Rule {
    /// What the paper's recipe comes to when it selects no band.
    Constant(f64),
    Paper(Selection, Learner),
    Ensemble(Distilled, Transform),
}

/// Predicts a score from a spectrum.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Regression {
    rule: Rule,
    /// The way back from a logarithm would magnify a wild extrapolation.
    bounds: (f64, f64),
}

impl Regression {
    pub fn new(rule: Rule, scores: &[f64]) -> Regression {
        let low = scores.iter().copied().fold(f64::MAX, f64::min);
        let high = scores.iter().copied().fold(f64::MIN, f64::max);
        let margin = OVERSHOOT * (high - low);
        Regression { rule, bounds: (low - margin, high + margin) }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.rule, Rule::Constant(_))
    }

    pub fn score(&self, spectrum: &Spectrum) -> f64 {
        let score = match &self.rule {
            Rule::Constant(score) => *score,
            Rule::Paper(selection, learner) => learner.predict(&selection.features(spectrum)),
            Rule::Ensemble(distilled, transform) => {
                transform.forward(distilled.predict(&spectrum.log))
            }
        };
        score.clamp(self.bounds.0, self.bounds.1)
    }
}

/// The mean and variance of a regression's held-out residuals. The mean matters for one that
/// predicts mean values, whose scores lie above the mean score.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Errors {
    pub shift: f64,
    pub variance: f64,
}

/// A regression, with what is known of its held-out errors.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Spectral {
    pub regression: Arc<Regression>,
    pub errors: Errors,
    pub residuals: Option<Kriging>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Surface {
    pub transform: Transform,
    pub kriging: Option<Arc<Kriging>>,
    pub spectral: Option<Spectral>,
}

/// Forecasts at one place after another.
pub(crate) struct Reader<'a> {
    surface: &'a Surface,
    kriging: Option<Cursor<'a>>,
    residuals: Option<Cursor<'a>>,
}

impl Surface {
    pub fn reader(&self) -> Reader<'_> {
        let residuals = self.spectral.as_ref().and_then(|spectral| spectral.residuals.as_ref());
        let kriging = self.kriging.as_deref().map(Kriging::cursor);
        Reader { surface: self, kriging, residuals: residuals.map(Kriging::cursor) }
    }
}

impl Reader<'_> {
    pub fn forecast(
        &mut self,
        point: Option<Point>,
        spectrum: Option<&Spectrum>,
    ) -> Option<Forecast> {
        let spectral = spectrum.and_then(|spectrum| self.spectral(point, spectrum));
        spectral.or_else(|| Some(self.kriged(point?)?.0))
    }

    /// The forecast by kriging alone, and the distance to the nearest sample in metres.
    pub fn kriged(&mut self, point: Point) -> Option<(Forecast, f64)> {
        let (kriged, transform) = (self.kriging.as_mut()?.at(point), self.surface.transform);
        Some((
            Forecast { transform, score: kriged.mean, variance: kriged.variance },
            kriged.nearest_m,
        ))
    }

    fn spectral(&mut self, point: Option<Point>, spectrum: &Spectrum) -> Option<Forecast> {
        let Spectral { regression, errors, .. } = self.surface.spectral.as_ref()?;
        let residual = self.residuals.as_mut().zip(point).map(|(cursor, point)| cursor.at(point));
        let (shift, variance) = residual.map_or((0.0, errors.variance), |r| (r.mean, r.variance));
        let score = regression.score(spectrum) + errors.shift + shift;
        Some(Forecast { transform: self.surface.transform, score, variance })
    }
}
