//! One fitted way to forecast: from the spectrum where there is one, and else by kriging.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use soilflow_geostat::{Point, Transform};

use crate::block::{Block, Scratch};
use crate::ensemble::Distilled;
use crate::forecast::{Forecast, Score};
use crate::interpolator::Interpolator;
use crate::lanes::LANES;
use crate::paper::{FlatLearner, Learner, Selection};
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

    /// The bands whose continuum-removed values it reads.
    pub fn removed_bands(&self) -> Vec<usize> {
        match &self.rule {
            Rule::Paper(selection, _) => selection.bands().collect(),
            Rule::Constant(_) | Rule::Ensemble(..) => Vec::new(),
        }
    }

    pub fn scorer(&self) -> Scorer<'_> {
        let rule = match &self.rule {
            Rule::Constant(score) => FlatRule::Constant(*score),
            Rule::Paper(selection, learner) => {
                FlatRule::Paper(selection, learner.flattened(selection.count()))
            }
            Rule::Ensemble(distilled, transform) => FlatRule::Ensemble(distilled, transform),
        };
        Scorer { rule, bounds: self.bounds }
    }
}

enum FlatRule<'a> {
    Constant(f64),
    Paper(&'a Selection, FlatLearner<'a>),
    Ensemble(&'a Distilled, &'a Transform),
}

/// A regression in the form that scores a block of pixels.
pub(crate) struct Scorer<'a> {
    rule: FlatRule<'a>,
    bounds: (f64, f64),
}

impl Scorer<'_> {
    pub fn scores(&self, block: &Block, scratch: &mut Scratch) -> [f64; LANES] {
        let scores = match &self.rule {
            FlatRule::Constant(score) => [*score; LANES],
            FlatRule::Paper(selection, learner) => {
                selection.features_of_block(&block.removed, &mut scratch.features);
                learner.predict(&scratch.features, &mut scratch.nodes)
            }
            FlatRule::Ensemble(distilled, transform) => {
                distilled.predict_block(&block.log, scratch).map(|value| transform.forward(value))
            }
        };
        scores.map(|score| score.clamp(self.bounds.0, self.bounds.1))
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
    pub residuals: Option<Arc<Interpolator>>,
}

impl Spectral {
    /// What to expect, given the regression's score and any kriged residual.
    #[inline]
    pub fn corrected(&self, score: f64, residual: Option<Score>) -> Score {
        let residual = residual.unwrap_or(Score::normal(0.0, self.errors.variance));
        Score { mean: score + self.errors.shift + residual.mean, ..residual }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Surface {
    pub transform: Transform,
    pub kriging: Option<Arc<Interpolator>>,
    pub spectral: Option<Spectral>,
}

impl Surface {
    pub fn forecast(&self, point: Option<Point>, spectrum: Option<&Spectrum>) -> Option<Forecast> {
        let kriged = |kriging: &Option<Arc<Interpolator>>| Some(kriging.as_ref()?.at(point?));
        let score = match self.spectral.as_ref().zip(spectrum) {
            Some((spectral, spectrum)) => {
                spectral.corrected(spectral.regression.score(spectrum), kriged(&spectral.residuals))
            }
            None => kriged(&self.kriging)?,
        };
        Some(Forecast { transform: self.transform, score })
    }
}
