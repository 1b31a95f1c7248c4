//! The joint errors of a map at many points, by conditional simulation.
//!
//! A field with the variogram is simulated at the samples and at the points, and mapped from those
//! samples as the real one was. What that map gets wrong is one realisation of the real map's errors
//! (conditioning by kriging: Chilès and Delfiner 2012, section 7.3). Each point is drawn given its
//! nearest predecessors in a random order, so the cost grows in step with the number of points.

use std::collections::BTreeSet;

use rand::Rng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use soilflow_numeric::vectorised_fn;

use crate::cholesky::factorise;
use crate::plane::squared_distance;
use crate::{Kriging, Point, Variogram};

/// Realisations that share a variogram, and so the work of factorising.
pub(crate) const BATCH: usize = 32;
/// A point and the predecessors that it is drawn from.
const TERM_SIZE: usize = 16;
/// A nugget too small to matter, so that points may coincide.
const JITTER: f64 = 1e-7;
/// The fewest samples that stand for all in their mean. More do where there are many points.
const LEAST_IN_MEAN: usize = 32;

/// A number for each realisation of a batch.
pub(crate) type Row = [f64; BATCH];

/// How a map was made from the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Predictor {
    /// By [`Kriging`].
    Kriging,
    /// With their plain mean everywhere.
    Mean,
}

/// All that depends on the places alone.
pub(crate) struct Simulation {
    /// The samples that bear on the targets, then the targets.
    points: Vec<Point>,
    samples: usize,
    /// In the order of drawing: a point's nearest predecessors, then itself.
    terms: Vec<Vec<usize>>,
    /// The samples' weights for each target, or one set for all targets.
    weights: Vec<Vec<(usize, f64)>>,
    /// The share of a sample's nugget that reaches the map, where it stands for several.
    noise_share: f64,
}

impl Simulation {
    pub fn new(
        kriging: &Kriging,
        predictor: Predictor,
        targets: &[Point],
        rng: &mut ChaCha8Rng,
    ) -> Simulation {
        let all = kriging.points();
        let (mut weights, noise_share): (Vec<Vec<(usize, f64)>>, f64) = match predictor {
            Predictor::Kriging => {
                let mut cursor = kriging.cursor();
                (targets.iter().map(|&target| cursor.weights(target)).collect(), 1.0)
            }
            Predictor::Mean => {
                let count = (targets.len() / 3).max(LEAST_IN_MEAN).min(all.len());
                let even = (0..count).map(|at| (at * all.len() / count, 1.0 / count as f64));
                (vec![even.collect()], count as f64 / all.len() as f64)
            }
        };
        let used = BTreeSet::from_iter(weights.iter().flatten().map(|(sample, _)| *sample));
        let used = Vec::from_iter(used);
        for (sample, _) in weights.iter_mut().flatten() {
            *sample = used.partition_point(|other| *other < *sample);
        }
        let points: Vec<Point> =
            used.iter().map(|&at| all[at]).chain(targets.iter().copied()).collect();
        let terms = terms(&points, kriging.variogram(), rng);
        Simulation { points, samples: used.len(), terms, weights, noise_share }
    }

    /// The error at each target, for a sill of 1. It leaves out the nugget at the target itself.
    pub fn errors(&self, variogram: &Variogram, rng: &mut ChaCha8Rng) -> Vec<Row> {
        let smooth = Variogram { nugget_share: JITTER, ..*variogram };
        let (stretch, shared) = (smooth.stretch(), (1.0 - variogram.nugget_share).sqrt());
        let (mut field, mut stretched) = (vec![[0.0; BATCH]; self.points.len()], Vec::new());
        let mut weighted = Vec::new();
        for term in &self.terms {
            stretched.clear();
            stretched.extend(term.iter().map(|&at| stretch.apply(self.points[at])));
            let (weights, deviation) =
                factorise::<TERM_SIZE>(&smooth, &stretched).last_given_others();
            let own = term.len() - 1;
            weighted.clear();
            weighted.extend(term[..own].iter().copied().zip(weights));
            let mut row = weighted_sum(&field, &weighted);
            add_noise(&mut row, shared * deviation, rng);
            field[term[own]] = row;
        }
        let mut errors = field.split_off(self.samples);
        let noise = (variogram.nugget_share * self.noise_share).sqrt();
        field.iter_mut().for_each(|sample| add_noise(sample, noise, rng));
        let mapped: Vec<Row> =
            self.weights.iter().map(|weights| weighted_sum(&field, weights)).collect();
        for (truth, mapped) in errors.iter_mut().zip(mapped.iter().cycle()) {
            truth.iter_mut().zip(mapped).for_each(|(truth, mapped)| *truth -= mapped);
        }
        errors
    }
}

pub(crate) fn add_noise(row: &mut Row, deviation: f64, rng: &mut ChaCha8Rng) {
    row.iter_mut().for_each(|value| *value += deviation * rng.sample::<f64, _>(StandardNormal));
}

vectorised_fn! {
    fn weighted_sum(rows: &[Row], weights: &[(usize, f64)]) -> Row {
        let mut sum = [0.0; BATCH];
        for &(at, weight) in weights {
            for (sum, value) in sum.iter_mut().zip(&rows[at]) {
                *sum += weight * value;
            }
        }
        sum
    }
}

fn terms(points: &[Point], variogram: &Variogram, rng: &mut ChaCha8Rng) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..points.len());
    order.shuffle(rng);
    let stretch = variogram.stretch();
    let stretched: Vec<Point> = order.iter().map(|&at| stretch.apply(points[at])).collect();
    let term = |own: usize| {
        let (mut near, mut furthest) =
            (Vec::<(f64, usize)>::with_capacity(TERM_SIZE), f64::INFINITY);
        for (other, &point) in stretched[..own].iter().enumerate() {
            let squared = squared_distance(point, stretched[own]);
            if squared < furthest {
                near.insert(near.partition_point(|entry| entry.0 <= squared), (squared, other));
                near.truncate(TERM_SIZE - 1);
                furthest = near.get(TERM_SIZE - 2).map_or(furthest, |entry| entry.0);
            }
        }
        near.iter().map(|entry| entry.1).chain([own]).map(|at| order[at]).collect()
    };
    (0..points.len()).map(term).collect()
}
