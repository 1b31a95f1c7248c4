//! The two training loops: contrastive and supervised.

use std::f64::consts::PI;

use burn::optim::{AdamWConfig, GradientsParams};
use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;
use ndarray::{Array4, ArrayView2, Axis};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::Images;
use crate::network::Network;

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

const TEMPERATURE: f32 = 0.2;
const DROPPED_CHANNELS: f64 = 0.15;
const NOISE: f32 = 0.3;

/// Minimises the contrastive loss.
pub(crate) fn pretrain(network: Network, images: Images, seed: u64) -> Network {
    descend(network, images.len_of(Axis(0)), &PRETRAINING, seed, |network, batch, rng| {
        contrastive_loss(network, two_views(images, batch, rng).view())
    })
}

/// The NT-Xent loss of SimCLR (Chen et al. 2020): each view must pick out, among all others, its
/// counterpart in the other half of `views`.
fn contrastive_loss(network: &Network, views: Images) -> Tensor<1> {
    let count = views.len_of(Axis(0));
    let diagonal = |shift: usize, value: f32| {
        let mut matrix = vec![0.0; count * count];
        (0..count).for_each(|view| matrix[view * count + (view + shift) % count] = value);
        network.tensor(matrix, [count, count])
    };
    let projected = network.project(network.embed(views));
    let similarity = (projected.clone() / TEMPERATURE).matmul(projected.transpose());
    let choice = log_softmax(similarity + diagonal(0, -1e4), 1);
    (choice * diagonal(count / 2, -1.0 / count as f32)).sum()
}

/// Minimises equation 9, the weighted sum of the tasks' mean squared errors.
pub(crate) fn fine_tune(
    network: Network,
    images: Images,
    labels: ArrayView2<Option<f32>>,
    task_weights: &[f32],
    seed: u64,
) -> Network {
    descend(network, labels.nrows(), &FINE_TUNING, seed, |network, batch, _| {
        let labels = labels.select(Axis(0), batch);
        let shape = [batch.len(), task_weights.len()];
        let wanted = labels.iter().map(|label| label.unwrap_or(0.0)).collect();
        let weights = (labels.iter().zip(task_weights.iter().cycle()))
            .map(|(label, weight)| label.map_or(0.0, |_| weight / batch.len() as f32))
            .collect();
        let predicted = network.predict(network.embed(images.select(Axis(0), batch).view()));
        let error = predicted - network.tensor(wanted, shape);
        (error.clone() * error * network.tensor(weights, shape)).sum()
    })
}

/// AdamW over shuffled batches, with the learning rate annealed along a cosine.
fn descend(
    mut network: Network,
    examples: usize,
    schedule: &Schedule,
    seed: u64,
    loss: impl Fn(&Network, &[usize], &mut ChaCha8Rng) -> Tensor<1>,
) -> Network {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut optimiser = AdamWConfig::new().with_weight_decay(WEIGHT_DECAY).init();
    let mut order: Vec<usize> = (0..examples).collect();
    for epoch in 0..schedule.epochs {
        let left = 0.5 + 0.5 * (PI * epoch as f64 / schedule.epochs as f64).cos();
        let rate = schedule.last_rate + (schedule.first_rate - schedule.last_rate) * left;
        order.shuffle(&mut rng);
        for batch in order.chunks(schedule.batch) {
            let gradients = loss(&network, batch, &mut rng).backward();
            let gradients = GradientsParams::from_grads(gradients, &network);
            network = optimiser.step(rate, network, gradients);
        }
    }
    network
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
    use burn::tensor::Device;

    use super::*;
    use crate::network::Weights;

    fn untrained(rng: &mut impl Rng) -> Network {
        Network::load(&Weights::random(2, 12, 1, rng), &Device::flex().autodiff())
    }

    #[test]
    fn views_that_are_all_alike_cost_a_guess_among_the_others() {
        let network = untrained(&mut ChaCha8Rng::seed_from_u64(1));
        let loss: f32 =
            contrastive_loss(&network, Array4::ones((8, 2, 2, 12)).view()).into_scalar();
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
        let loss = |network: &Network| contrastive_loss(network, views.view()).into_scalar::<f32>();
        let network = untrained(&mut rng);
        let before = loss(&network);
        let after = loss(&pretrain(network, seen.view(), 1));
        assert!(after < 0.6 * before, "{before} before and {after} after");
    }
}
