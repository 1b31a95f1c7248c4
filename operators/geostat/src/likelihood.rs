//! Fits a variogram by restricted maximum likelihood, which needs no choice of lag classes.
//!
//! Each sample is conditioned on its nearest predecessors in a random order (Vecchia 1988), so
//! the cost of a trial does not grow with the size of the survey.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::cholesky::factorise;
use crate::plane::squared_distance;
use crate::variogram::LANES;
use crate::{Point, Shape, Variogram, distance_m};

pub(crate) const SEED: u64 = 0x5011;
/// A sample and the predecessors that it is conditioned on.
const TERM_SIZE: usize = 13;
const PADDED_TERM_SIZE: usize = TERM_SIZE.next_multiple_of(LANES);
const MAX_TERMS: usize = 800;
/// Fewer samples cannot show a direction.
const MIN_FOR_ANISOTROPY: usize = 40;
const MAX_ANISOTROPY: f64 = 5.0;
/// What another shape, or a direction, must gain in deviance over the round exponential: very
/// strong evidence on the scale of Kass and Raftery (1995). Soil is seldom as stationary as the
/// likelihood assumes, and those variograms carry a local slope far into unsampled land.
const STRONG_EVIDENCE: f64 = 10.0;
/// Keeps the nugget's share between about 0.001 and 0.999.
const MAX_LOGIT: f64 = 7.0;

/// How many variograms stand for all the plausible ones.
const DRAWS: usize = 8;
/// The ranges that are weighed, evenly spaced in their logarithm.
const RANGES: usize = 9;
/// The nugget's shares that are weighed, all equally likely beforehand.
const NUGGET_SHARES: [f64; 11] = [0.002, 0.01, 0.04, 0.1, 0.18, 0.28, 0.4, 0.55, 0.7, 0.85, 0.97];
/// The shapes that are weighed, and their odds beforehand.
const SHAPES: [(Shape, f64); 2] = [(Shape::Exponential, 1.0), (Shape::Matern, 0.5)];

/// What is known of a variogram.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plausible {
    /// Equally likely ones, which share one direction.
    pub(crate) variograms: Vec<Variogram>,
    /// The degrees of freedom of their sills. `None` if the model is known to be right.
    pub(crate) freedom: Option<f64>,
}

impl Plausible {
    /// A field that is known to be normal, with this variogram.
    pub fn known(variogram: Variogram) -> Plausible {
        Plausible { variograms: vec![variogram; DRAWS], freedom: None }
    }
}

/// The log of the mean range, the logit of the nugget's share, and the log of the anisotropy
/// as a vector at twice its direction.
type Parameters = [f64; 4];

#[derive(Clone, Copy)]
struct Trial {
    parameters: Parameters,
    variogram: Variogram,
    deviance: f64,
}

/// The points must be distinct, and there must be at least one.
pub(crate) fn fit(points: &[Point], values: &[f64]) -> Variogram {
    if values.iter().all(|&value| value == values[0]) {
        let range_m = extent_m(points).max(1.0);
        return variogram(Shape::Exponential, [range_m.ln(), 0.0, 0.0, 0.0]);
    }
    let likelihood = Likelihood::of(points, values);
    let (shortest, longest) = likelihood.log_ranges;
    let starts = [0.2, 0.4, 0.6, 0.8].into_iter().flat_map(|part| {
        [-2.0, 0.5].map(|logit| [shortest + part * (longest - shortest), logit, 0.0, 0.0])
    });
    let better = |a: Trial, b: Trial| if b.deviance < a.deviance { b } else { a };
    let noise = likelihood.trial(Shape::Exponential, [shortest, MAX_LOGIT, 0.0, 0.0]);
    let start = starts.map(|start| likelihood.trial(Shape::Exponential, start)).fold(noise, better);
    let rough = likelihood.descend(start, 2);
    let if_evident = |simple: Trial, other: Trial| {
        if other.deviance < simple.deviance - STRONG_EVIDENCE { other } else { simple }
    };
    let [spherical, smooth] = [Shape::Spherical, Shape::Matern]
        .map(|shape| likelihood.descend(likelihood.trial(shape, rough.parameters), 2));
    let round = if_evident(rough, better(spherical, smooth));
    if points.len() < MIN_FOR_ANISOTROPY {
        return round.variogram;
    }
    if_evident(round, likelihood.descend(round, 4)).variogram
}

/// Evenly spaced draws from the posterior over a grid of variograms and the `fitted` one
/// (Diggle and Ribeiro 2007, chapter 7). With many samples, all are the fitted one.
pub(crate) fn plausible(points: &[Point], values: &[f64], fitted: Variogram) -> Plausible {
    if values.iter().all(|&value| value == values[0]) {
        return Plausible::known(fitted);
    }
    let likelihood = Likelihood::of(points, values);
    let (shortest, longest) = likelihood.log_ranges;
    let (sin, cos) = (2.0 * fitted.direction_rad).sin_cos();
    let [a, b] = [cos, sin].map(|part| part * fitted.anisotropy.ln());
    let trial = |shape, log_range, share: f64| {
        likelihood.trial(shape, [log_range, (share / (1.0 - share)).ln(), a, b])
    };
    let mut trials =
        vec![(trial(fitted.shape, fitted.mean_range_m().ln(), fitted.nugget_share), 1.0)];
    for (shape, odds) in SHAPES {
        for step in 0..RANGES {
            let log_range = shortest + (longest - shortest) * (step as f64 + 0.5) / RANGES as f64;
            trials.extend(NUGGET_SHARES.map(|share| (trial(shape, log_range, share), odds)));
        }
    }
    let least = trials.iter().map(|(trial, _)| trial.deviance).fold(f64::INFINITY, f64::min);
    let mut total = 0.0;
    for (trial, odds) in &mut trials {
        total += *odds * (0.5 * (least - trial.deviance)).exp();
        *odds = total;
    }
    let draw = |draw: usize| {
        let below = total * (draw as f64 + 0.5) / DRAWS as f64;
        trials.iter().find(|(_, sum)| *sum >= below).map_or(fitted, |(trial, _)| trial.variogram)
    };
    let freedom = Some((likelihood.terms.len() - 1) as f64);
    Plausible { variograms: (0..DRAWS).map(draw).collect(), freedom }
}

struct Likelihood {
    /// Neighbours, then the sample itself: their points and their centred values.
    terms: Vec<(Vec<Point>, Vec<f64>)>,
    log_ranges: (f64, f64),
}

impl Likelihood {
    fn of(points: &[Point], values: &[f64]) -> Likelihood {
        let count = points.len();
        let mut order: Vec<usize> = (0..count).collect();
        order.shuffle(&mut ChaCha8Rng::seed_from_u64(SEED));
        let centre = values.iter().sum::<f64>() / count as f64;
        // Early samples have distant predecessors and tell of the range, so more of them are kept.
        let (kept, mut terms, mut gaps_m) = (count.min(MAX_TERMS), Vec::new(), Vec::new());
        for term in 0..kept {
            let at = term + (count - kept) * term * term / (kept * kept);
            let away = |&other: &usize| (squared_distance(points[order[at]], points[other]), other);
            let mut near: Vec<(f64, usize)> = order[..at].iter().map(away).collect();
            if near.len() >= TERM_SIZE {
                near.select_nth_unstable_by(TERM_SIZE - 1, |a, b| a.0.total_cmp(&b.0));
                near.truncate(TERM_SIZE - 1);
            }
            gaps_m.extend(near.iter().map(|(squared, _)| squared.sqrt()).reduce(f64::min));
            let members = near.iter().map(|&(_, other)| other).chain([order[at]]);
            terms.push(members.map(|i| (points[i], values[i] - centre)).unzip());
        }
        gaps_m.sort_by(f64::total_cmp);
        let shortest_m = gaps_m[gaps_m.len() / 4].max(1e-3);
        Likelihood {
            terms,
            log_ranges: (shortest_m.ln(), (2.0 * extent_m(points)).max(shortest_m).ln()),
        }
    }

    /// Minus twice the restricted log-likelihood, with the mean and the sill at their best.
    fn trial(&self, shape: Shape, [log_range, logit, a, b]: Parameters) -> Trial {
        let shrink = (MAX_ANISOTROPY.ln() / a.hypot(b)).min(1.0);
        let log_range = log_range.clamp(self.log_ranges.0, self.log_ranges.1);
        let parameters = [log_range, logit.clamp(-MAX_LOGIT, MAX_LOGIT), a * shrink, b * shrink];
        let mut variogram = variogram(shape, parameters);
        let stretch = variogram.stretch();
        let (mut log_determinant, mut ones, mut cross, mut squares) = (0.0, 0.0, 0.0, 0.0);
        let mut stretched = Vec::with_capacity(TERM_SIZE);
        for (points, values) in &self.terms {
            stretched.clear();
            stretched.extend(points.iter().map(|&point| stretch.apply(point)));
            let factor = factorise::<PADDED_TERM_SIZE>(&variogram, &stretched);
            let mut rows = [[1.0; 2]; PADDED_TERM_SIZE];
            rows.iter_mut().zip(values).for_each(|(row, value)| row[1] = *value);
            factor.whiten(&mut rows);
            let [one, value] = rows[points.len() - 1];
            log_determinant += factor.log_last_variance();
            ones += one * one;
            cross += one * value;
            squares += value * value;
        }
        let freedom = (self.terms.len() - 1) as f64;
        variogram.sill = ((squares - cross * cross / ones) / freedom).max(f64::MIN_POSITIVE);
        let deviance = freedom * variogram.sill.ln() + log_determinant + ones.ln();
        Trial { parameters, variogram, deviance }
    }

    /// A compass search over the first `free` parameters.
    fn descend(&self, mut best: Trial, free: usize) -> Trial {
        const SCALES: Parameters = [0.6, 1.6, 0.6, 0.6];
        /// A gain in deviance that no prediction would show.
        const NEGLIGIBLE: f64 = 0.02;
        for step in [1.0, 0.5, 0.25] {
            loop {
                let before = best.deviance;
                for axis in 0..free {
                    let moved = [step, -step].into_iter().map(|step| {
                        let mut parameters = best.parameters;
                        parameters[axis] += step * SCALES[axis];
                        self.trial(best.variogram.shape, parameters)
                    });
                    best =
                        { moved }.find(|t| t.deviance < best.deviance - NEGLIGIBLE).unwrap_or(best);
                }
                if best.deviance.total_cmp(&before).is_eq() {
                    break;
                }
            }
        }
        best
    }
}

/// With a sill of zero.
fn variogram(shape: Shape, [log_range, logit, a, b]: Parameters) -> Variogram {
    let anisotropy = a.hypot(b).exp();
    Variogram {
        shape,
        sill: 0.0,
        nugget_share: 1.0 / (1.0 + (-logit).exp()),
        range_m: log_range.exp() * anisotropy.sqrt(),
        direction_rad: b.atan2(a) / 2.0,
        anisotropy,
    }
}

/// The diagonal of the box around the points.
fn extent_m(points: &[Point]) -> f64 {
    let corner = |pick: fn(f64, f64) -> f64| {
        points.iter().fold(points[0], |a, b| [pick(a[0], b[0]), pick(a[1], b[1])])
    };
    distance_m(corner(f64::min), corner(f64::max))
}
