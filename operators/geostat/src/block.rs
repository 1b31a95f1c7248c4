//! What a block of land may hold, given the map of it: its mean, and its share over a limit.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{ChiSquared, Distribution};
use soilflow_numeric::{exp, vectorised_fn};

use crate::likelihood::SEED;
use crate::simulation::{BATCH, Row, Simulation, add_noise};
use crate::{Kriging, Plausible, Point, Predictor, Transform, Variogram};

/// Samples cannot tell the lab's error from the soil's own variation within a few metres, and only
/// the latter puts land over a limit. The lab's share of the nugget is taken to be up to this.
const MOST_LAB_SHARE: f64 = 0.7;
/// No transform makes errors quite normal. That acts like an error in the limit, whose standard
/// deviation is this share of a cell's. It was set on simulated fields that the tests do not use.
const LIMIT_DOUBT: f64 = 0.12;
/// No survey vouches for a smaller chance. Without this floor, no field could be wholly under a limit.
const LEAST_CHANCE: f64 = 0.001;

/// A part of a block, small enough for its land to share one error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    /// Its centre.
    pub point: Point,
    /// Its share of the land.
    pub share: f64,
    /// Its expected value.
    pub estimate: f64,
    /// The standard deviation of a new sample's score there.
    pub deviation: f64,
    /// How many of those its score lies above the limit's.
    pub margin: f64,
    /// How many times larger its errors are than the variogram says.
    pub scale: f64,
    /// Its part in a standard normal error that all nodes share, as that of a regression's slope.
    pub shared_error: f64,
    /// How many pixels it has, if each has a nugget of its own. Else infinity: the nugget averages out.
    pub pixels: f64,
}

/// Some mapped land, and how the map came about.
pub struct Block<'a> {
    /// The land.
    pub nodes: &'a [Node],
    /// The scores of the samples.
    pub kriging: &'a Kriging,
    /// What is known of their variogram.
    pub plausible: &'a Plausible,
    /// How they became the map.
    pub predictor: Predictor,
    /// From values to scores.
    pub transform: Transform,
}

/// Equally likely states of a block. Each figure is a sum over the nodes, weighted by their shares.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Realisations {
    /// Of the values.
    pub means: Vec<f64>,
    /// Of the land that is over the limit.
    pub shares_over: Vec<f64>,
}

/// What each realisation of a batch takes to be true.
struct Batch {
    variogram: Variogram,
    /// The true sill, over the variogram's.
    sill_ratios: Row,
    /// The share of the nugget that is the soil's own.
    soil_shares: Row,
    /// In the nodes' deviations.
    limit_errors: Row,
    shared_errors: Row,
    /// The sum of the pixels' nuggets, in its own standard deviations.
    pixel_errors: Row,
}

impl Block<'_> {
    /// 512 realisations a round. The same block and `stream` give the same ones, and blocks with
    /// different streams are independent.
    pub fn simulate(&self, rounds: usize, stream: u64) -> Realisations {
        let rng = &mut ChaCha8Rng::seed_from_u64(SEED);
        rng.set_stream(stream);
        let points: Vec<Point> = self.nodes.iter().map(|node| node.point).collect();
        let simulation = Simulation::new(self.kriging, self.predictor, &points, rng);
        let mut found = Realisations::default();
        for variogram in (0..rounds).flat_map(|_| &self.plausible.variograms) {
            let batch = Batch::draw(*variogram, self.plausible.freedom, rng);
            let errors = simulation.errors(variogram, rng);
            // Each set of errors is as likely with the opposite sign.
            for sign in [1.0, -1.0] {
                let [means, shares_over] =
                    sum_up(self.nodes, &errors, sign, &batch, &self.transform);
                found.means.extend(means.map(|mean| mean.max(self.transform.floor())));
                found.shares_over.extend(shares_over);
            }
        }
        found
    }
}

impl Batch {
    fn draw(variogram: Variogram, freedom: Option<f64>, rng: &mut ChaCha8Rng) -> Batch {
        let mut batch = Batch {
            variogram,
            sill_ratios: [1.0; BATCH],
            soil_shares: [1.0; BATCH],
            limit_errors: [0.0; BATCH],
            shared_errors: [0.0; BATCH],
            pixel_errors: [0.0; BATCH],
        };
        add_noise(&mut batch.shared_errors, 1.0, rng);
        add_noise(&mut batch.pixel_errors, 1.0, rng);
        if let Some(freedom) = freedom
            && let Ok(squares) = ChiSquared::new(freedom)
        {
            batch.sill_ratios.fill_with(|| freedom / squares.sample(rng));
            batch.soil_shares.fill_with(|| 1.0 - MOST_LAB_SHARE * rng.random::<f64>().powi(2));
            add_noise(&mut batch.limit_errors, LIMIT_DOUBT, rng);
        }
        batch
    }
}

vectorised_fn! {
    /// The mean and the share over the limit, in each realisation. The nugget is integrated over, not
    /// drawn for each pixel.
    fn sum_up(
        nodes: &[Node],
        errors: &[Row],
        sign: f64,
        batch: &Batch,
        transform: &Transform,
    ) -> [Row; 2] {
        let Variogram { sill, nugget_share, .. } = batch.variogram;
        let nugget = sill * nugget_share;
        let deviations = batch.sill_ratios.map(|ratio| sign * (sill * ratio).sqrt());
        let sharpness: Row = std::array::from_fn(|at| {
            (nugget * batch.sill_ratios[at] * batch.soil_shares[at]).sqrt().max(1e-30).recip()
        });
        let (mut means, mut shares_over) = ([0.0; BATCH], [0.0; BATCH]);
        let (mut variance_of_mean, mut variances_of_share) = (0.0, [0.0; BATCH]);
        for (node, unit_errors) in nodes.iter().zip(errors) {
            let Node { share, estimate, deviation, margin, scale, shared_error, pixels, .. } = *node;
            let steepness = transform.logarithm().map_or(1.0, |(origin, _)| estimate - origin);
            let per_pixel = share * share / pixels;
            variance_of_mean += per_pixel * nugget * (scale * steepness).powi(2);
            let mut errors = [0.0; BATCH];
            for (at, error) in errors.iter_mut().enumerate() {
                *error = scale * deviations[at] * unit_errors[at]
                    + sign * shared_error * batch.shared_errors[at];
            }
            if let Some((origin, most_variance)) = transform.logarithm() {
                // The estimate has allowed for the variance of the errors and for the nugget.
                let squares: f64 = unit_errors.iter().map(|error| error * error).sum();
                let allowed = (scale * scale * sill * squares / BATCH as f64).min(most_variance);
                for (at, mean) in means.iter_mut().enumerate() {
                    let surplus = scale * scale * nugget * (batch.sill_ratios[at] - 1.0) - allowed;
                    let factor = exp((errors[at] + surplus / 2.0).clamp(-30.0, 30.0));
                    *mean += share * (origin + (estimate - origin) * factor);
                }
            } else {
                for (mean, error) in means.iter_mut().zip(errors) {
                    *mean += share * (estimate + error);
                }
            }
            let per_scale = scale.recip();
            for (at, over) in shares_over.iter_mut().enumerate() {
                let above = deviation * (margin + sign * batch.limit_errors[at]) + errors[at];
                let chance = normal_below(above * sharpness[at] * per_scale);
                *over += share * ((chance - LEAST_CHANCE) / (1.0 - 2.0 * LEAST_CHANCE)).clamp(0.0, 1.0);
                variances_of_share[at] += per_pixel * chance * (1.0 - chance);
            }
        }
        for (at, error) in batch.pixel_errors.iter().enumerate() {
            means[at] += sign * error * variance_of_mean.sqrt();
            shares_over[at] =
                (shares_over[at] + sign * error * variances_of_share[at].sqrt()).clamp(0.0, 1.0);
        }
        [means, shares_over]
    }
}

/// The standard normal distribution function, to 0.0002 (Bowling et al. 2009). It vectorises.
#[inline(always)]
fn normal_below(z: f64) -> f64 {
    let z = z.clamp(-8.0, 8.0);
    1.0 / (1.0 + exp(-z * (1.5976 + 0.070_566 * z * z)))
}
