//! The two training loops: contrastive and supervised.

use std::f64::consts::PI;

use ndarray::{Array4, ArrayView2, Axis};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use soilflow_networks::{Adam, Tensor};

use crate::Images;
use crate::network::{Network, Weights};

struct Schedule {
    epochs: usize,
    batch: usize,
    first_rate: f64,
    last_rate: f64,
}

/// Section 3.6 of the paper.
const FINE_TUNING: Schedule =
    Schedule { epochs: 100, batch: 24, first_rate: 1e-4, last_rate: 1e-6 };
const PRETRAINING: Schedule = Schedule { epochs: 20, batch: 96, first_rate: 2e-3, last_rate: 1e-5 };
const WEIGHT_DECAY: f32 = 1e-4;
const ADAM_EPSILON: f32 = 1e-5;

const TEMPERATURE: f32 = 0.2;
const DROPPED_CHANNELS: f64 = 0.15;
const NOISE: f32 = 0.3;

/// Minimises the contrastive loss.
pub(crate) fn pretrain(weights: &mut Weights, images: Images, seed: u64) {
    descend(weights, images.len_of(Axis(0)), &PRETRAINING, seed, |network, batch, rng| {
        contrastive_loss(network, two_views(images, batch, rng).view())
    });
}

fn contrastive_loss<'a>(network: &Network<'a>, views: Images) -> Tensor<'a> {
    network.project(&network.embed(views)).contrastive_loss(TEMPERATURE)
}

/// Minimises equation 9, the weighted sum of the tasks' mean squared errors.
pub(crate) fn fine_tune(
    weights: &mut Weights,
    images: Images,
    labels: ArrayView2<Option<f32>>,
    task_weights: &[f32],
    seed: u64,
) {
    descend(weights, labels.nrows(), &FINE_TUNING, seed, |network, batch, _| {
        let labels =
            batch.iter().flat_map(|&image| labels.row(image).into_iter().zip(task_weights));
        let target = |(label, weight): (&Option<f32>, &f32)| {
            label.map_or((0.0, 0.0), |label| (label, weight / batch.len() as f32))
        };
        let predicted = network.predict(&network.embed(images.select(Axis(0), batch).view()));
        predicted.squared_loss(&Vec::from_iter(labels.map(target)))
    });
}

/// AdamW over shuffled batches, with the learning rate annealed along a cosine.
fn descend(
    weights: &mut Weights,
    examples: usize,
    schedule: &Schedule,
    seed: u64,
    loss: impl for<'a> Fn(&Network<'a>, &[usize], &mut ChaCha8Rng) -> Tensor<'a>,
) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut optimiser = Adam::new(ADAM_EPSILON, WEIGHT_DECAY);
    let mut order: Vec<usize> = (0..examples).collect();
    for epoch in 0..schedule.epochs {
        let left = 0.5 + 0.5 * (PI * epoch as f64 / schedule.epochs as f64).cos();
        let rate = schedule.last_rate + (schedule.first_rate - schedule.last_rate) * left;
        order.shuffle(&mut rng);
        for batch in order.chunks(schedule.batch) {
            let gradients = {
                let network = weights.network(Tensor::variable);
                loss(&network, batch, &mut rng).gradients(&network.parameters)
            };
            optimiser.step(rate as f32, weights.parameters_mut(), &gradients);
        }
    }
}

/// The batch twice over, changed in what says little about the soil: the orientation, a few
/// channels, and noise.
fn two_views(images: Images, batch: &[usize], rng: &mut impl Rng) -> Array4<f32> {
    let mut views = images.select(Axis(0), &[batch, batch].concat());
    for mut view in views.outer_iter_mut() {
        let mut turned = view.view();
        for axis in [Axis(0), Axis(1)] {
            if rng.random() {
                turned.invert_axis(axis);
            }
        }
        if rng.random() {
            turned.swap_axes(0, 1);
        }
        let turned = turned.to_owned();
        view.assign(&turned);
        for mut channel in view.axis_iter_mut(Axis(2)) {
            let gain = if rng.random_bool(DROPPED_CHANNELS) { 0.0 } else { 1.0 };
            let noise = NOISE * rng.sample::<f32, _>(StandardNormal);
            channel.mapv_inplace(|value| gain * value + noise);
        }
    }
    views
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(weights: &Weights, views: Images) -> f32 {
        contrastive_loss(&weights.network(Tensor::constant), views).values()[0]
    }

    #[test]
    fn views_that_are_all_alike_cost_a_guess_among_the_others() {
        let weights = Weights::random(2, 12, 1, &mut ChaCha8Rng::seed_from_u64(1));
        let loss = loss(&weights, Array4::ones((8, 2, 2, 12)).view());
        assert!((loss - 7f32.ln()).abs() < 1e-4, "{loss}");
    }

    #[test]
    fn pretraining_matches_the_views_of_unseen_images() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let [seen, unseen] = [192, 40].map(|count| {
            let spectra = Array4::from_shape_simple_fn((count, 1, 1, 12), || {
                rng.sample::<f32, _>(StandardNormal)
            });
            spectra
                + Array4::from_shape_simple_fn((count, 2, 2, 12), || rng.random_range(-0.3..0.3))
        });
        let views = two_views(unseen.view(), &Vec::from_iter(0..40), &mut rng);
        let mut weights = Weights::random(2, 12, 1, &mut rng);
        let before = loss(&weights, views.view());
        pretrain(&mut weights, seen.view(), 1);
        let after = loss(&weights, views.view());
        assert!(after < 0.6 * before, "{before} before and {after} after");
    }
}
