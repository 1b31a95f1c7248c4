//! Kriging, corrected by its own errors on held-out samples.
//!
//! A sample in a cluster is easy to predict, and most land is not in one. So each sample is also
//! kriged across ever wider gaps, and a cell's interval comes from the errors that were made at
//! its own distance from a sample.

use serde::{Deserialize, Serialize};
use soilflow_geostat::{HeldOut, Kriged, Kriging, Point, Transform};

use crate::forecast::{COVERAGE, NORMAL_REACH, Score};
use crate::quantile;

/// Holding out more samples than this would change no interval.
const MOST_HELD_OUT: usize = 1000;
/// A gap hides up to half the samples, or this many.
const MOST_HIDDEN: usize = 200;
/// Errors are gathered at these quantiles of the held-out samples' distances.
const DISTANCES: [f64; 7] = [0.02, 0.1, 0.25, 0.45, 0.65, 0.85, 0.97];
/// The standard deviation of the weights about each, in the logarithm of distance.
const BANDWIDTH: f64 = 0.45;
/// The variogram's own interval counts as this many held-out samples.
const VARIOGRAMS_WEIGHT: f64 = 5.0;
/// With few errors, an interval does not hang on the largest one.
const HIGHEST_QUANTILE: f64 = 0.97;
/// No sample stands for more land than the one with this quantile of the gaps.
const WIDEST_GAP: f64 = 0.75;
/// In the logarithm. One extreme sample must not raise the whole farm.
const MOST_LIFT: f64 = 0.15;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Interpolator {
    pub kriging: Kriging,
    /// By rising distance from the nearest sample, in metres: [`Score::widening`] at a roughness of 1.
    widenings: Vec<(f64, f64)>,
    /// [`Score::lift`] at a roughness of 1.
    lift: f64,
}

/// One sample's value, and what was predicted of it across each gap, the narrowest first.
type Trials = (f64, Vec<HeldOut>);

impl Interpolator {
    /// For values that are not taken back through a transform, such as residuals.
    pub fn of(kriging: Kriging) -> Interpolator {
        Interpolator { widenings: widenings(&trials(&kriging)), lift: 0.0, kriging }
    }

    pub fn of_scores(kriging: Kriging, transform: Transform) -> Interpolator {
        let trials = trials(&kriging);
        Interpolator {
            widenings: widenings(&trials),
            lift: lift(&kriging, &trials, transform),
            kriging,
        }
    }

    pub fn at(&self, point: Point) -> Score {
        self.score(self.kriging.cursor().at(point))
    }

    pub fn at_each(&self, points: &[Point]) -> Vec<Score> {
        self.kriging.cursor().at_each(points).into_iter().map(|kriged| self.score(kriged)).collect()
    }

    #[inline]
    pub fn score(&self, Kriged { mean, variance, nearest_m, roughness }: Kriged) -> Score {
        let (nearer, further) =
            self.widenings.split_at(self.widenings.partition_point(|known| known.0 < nearest_m));
        let widening = match (nearer.last(), further.first()) {
            (Some(a), Some(b)) => a.1 + (b.1 - a.1) * (nearest_m - a.0) / (b.0 - a.0),
            (a, b) => a.or(b).map_or(1.0, |known| known.1),
        };
        Score { mean, variance, widening: widening * roughness, lift: self.lift * roughness }
    }

    /// How far from a sample its errors were measured, with some held-out samples further still.
    pub fn tested_reach_m(&self) -> f64 {
        self.widenings.iter().rev().take(2).next_back().map_or(0.0, |known| known.0)
    }
}

/// A held-out error, in its own standard deviations.
pub(crate) fn surprise(value: f64, kriged: Kriged) -> f64 {
    (value - kriged.mean) / (kriged.variance * kriged.roughness).sqrt().max(f64::MIN_POSITIVE)
}

fn trials(kriging: &Kriging) -> Vec<Trials> {
    let values = kriging.values();
    let (kept, most_hidden) =
        (values.len().min(MOST_HELD_OUT), (values.len() / 2).min(MOST_HIDDEN));
    let samples = (0..kept).map(|at| at * values.len() / kept);
    samples.map(|sample| (values[sample], kriging.held_out(sample, most_hidden))).collect()
}

fn widenings(trials: &[Trials]) -> Vec<(f64, f64)> {
    let gaps_m: Vec<f64> =
        trials.iter().flat_map(|(_, gaps)| gaps).map(|gap| gap.kriged.nearest_m).collect();
    let mut distances_m = DISTANCES.map(|share| quantile(gaps_m.clone(), share)).to_vec();
    distances_m.retain(|distance_m| *distance_m > 0.0);
    distances_m.dedup();
    distances_m
        .into_iter()
        .map(|at_m| (at_m, (reach(trials, at_m) / NORMAL_REACH).powi(2)))
        .collect()
}

/// The weighted conformal quantile (Tibshirani et al. 2019) of the errors at about this distance from
/// a sample. Each counts by the root of the land that it stands for: a cluster must not outvote the
/// rest, but it is often where the soil is least even.
fn reach(trials: &[Trials], distance_m: f64) -> f64 {
    let (mut errors, mut total, mut squares) = (Vec::new(), 0.0, 0.0);
    for (value, gaps) in trials {
        let mut of_sample = 0.0;
        for gap in gaps {
            let ratio = gap.kriged.nearest_m / distance_m;
            let away = ratio.ln() / BANDWIDTH;
            if away.abs() < 3.0 {
                let weight = (-0.5 * away * away).exp() * ratio / (gap.hidden as f64).sqrt();
                errors.push((surprise(*value, gap.kriged).abs(), weight));
                of_sample += weight;
            }
        }
        total += of_sample;
        squares += of_sample * of_sample;
    }
    // One sample's errors across several gaps are no independent evidence.
    let samples = total * total / squares;
    let mut left = total * (COVERAGE * (1.0 + 1.0 / samples)).min(HIGHEST_QUANTILE);
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    let found = errors.iter().find(|(_, weight)| {
        left -= weight;
        left <= 0.0
    });
    found.map_or(NORMAL_REACH, |(error, _)| {
        (samples * error + VARIOGRAMS_WEIGHT * NORMAL_REACH) / (samples + VARIOGRAMS_WEIGHT)
    })
}

/// The way back from a logarithm assumes normal scores, and loses part of the mean where a few spots
/// are far above the rest. Kriging the values themselves is noisier, but keeps the mean. This lift,
/// in step with the roughness, makes the two agree over the land of the held-out samples.
fn lift(kriging: &Kriging, trials: &[Trials], transform: Transform) -> f64 {
    let nearest: Vec<&HeldOut> = trials.iter().filter_map(|(_, gaps)| gaps.first()).collect();
    let widest_m = quantile(nearest.iter().map(|gap| gap.kriged.nearest_m).collect(), WIDEST_GAP);
    let area = |gap: &HeldOut| gap.kriged.nearest_m.min(widest_m).powi(2);
    let land: f64 = nearest.iter().map(|gap| area(gap)).sum();
    let score_of_mean = |value: &dyn Fn(&HeldOut) -> f64| {
        transform.forward(nearest.iter().map(|gap| area(gap) * value(gap)).sum::<f64>() / land)
    };
    let wanted = score_of_mean(&|gap| {
        gap.weights.iter().map(|&(at, weight)| weight * transform.back(kriging.values()[at])).sum()
    });
    let [plain, lifted] = [0.0, MOST_LIFT].map(|lift| {
        score_of_mean(&|HeldOut { kriged, .. }| {
            transform.mean(kriged.mean + lift * kriged.roughness, kriged.variance)
        })
    });
    if lifted > plain {
        MOST_LIFT * ((wanted - plain) / (lifted - plain)).clamp(-1.0, 1.0)
    } else {
        0.0
    }
}
