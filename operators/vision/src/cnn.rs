//! The network of Ali et al., "UAV-Based Soil Fertility Classification using Convolutional Neural
//! Networks", section 3.3.

use rand::Rng;
use serde::{Deserialize, Serialize};
use soilflow_networks::{Tensor, Window};

use crate::confidence::softmax;
use crate::picture::Picture;

/// Planes in, then each block's filters.
const WIDTHS: [usize; 5] = [3, 32, 64, 128, 256];
const DROPOUT: [f32; 4] = [0.1, 0.15, 0.2, 0.25];
const DENSE: [usize; 3] = [256, 256, 128];
const BATCH_NORM_EPSILON: f32 = 1e-3;
/// The lengths of the parts of a photo's description: colour, and the first three blocks.
pub(crate) const PARTS: [usize; 4] = [6, 32, 64, 128];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cnn {
    /// Each block's kernels, gains and offsets, then each dense layer's weights and biases.
    pub parameters: Vec<Vec<f32>>,
    /// Each block's mean and variance before normalisation.
    statistics: Vec<[Vec<f32>; 2]>,
}

/// Photos for one step of training.
pub(crate) struct Batch {
    pub planes: Vec<f32>,
    pub side: usize,
    /// Each photo's class, and that class's weight.
    pub targets: Vec<(usize, f32)>,
}

/// What a step of training found.
pub(crate) struct Step {
    pub scores: Vec<Vec<f64>>,
    pub gradients: Vec<Vec<f32>>,
}

impl Cnn {
    /// Glorot's uniform weights, as in Keras, which the paper used.
    pub fn random(classes: usize, rng: &mut impl Rng) -> Cnn {
        let mut draw = |inputs: usize, outputs: usize, taps: usize| -> Vec<f32> {
            let limit = (6.0 / (taps * (inputs + outputs)) as f32).sqrt();
            (0..inputs * outputs * taps).map(|_| rng.random_range(-limit..limit)).collect()
        };
        let (mut parameters, mut statistics) = (Vec::new(), Vec::new());
        for (&inputs, &maps) in WIDTHS.iter().zip(&WIDTHS[1..]) {
            parameters.extend([draw(inputs, maps, 9), vec![1.0; maps], vec![0.0; maps]]);
            statistics.push([vec![0.0; maps], vec![1.0; maps]]);
        }
        for (inputs, outputs) in DENSE.into_iter().zip([DENSE[1], DENSE[2], classes]) {
            parameters.extend([draw(inputs, outputs, 1), vec![0.0; outputs]]);
        }
        Cnn { parameters, statistics }
    }

    fn constants(&self) -> Vec<Tensor<'_>> {
        self.parameters.iter().map(|values| Tensor::constant(values)).collect()
    }

    /// A picture's score for each class, and its description.
    pub fn see(&self, picture: Picture) -> (Vec<f64>, Vec<f32>) {
        let (parameters, mut description) = (self.constants(), picture.colour());
        let mut maps = Tensor::of_images(&picture.planes, 3, picture.side);
        for ([means, variances], layer) in self.statistics.iter().zip(parameters.chunks(3)) {
            let each = |values: &[f32], change: fn(f32) -> f32| {
                Tensor::new(values.iter().copied().map(change).collect(), layer[1].shape())
            };
            let scales = each(variances, |variance| (variance + BATCH_NORM_EPSILON).sqrt().recip());
            maps = block(&maps, layer, |maps| maps.plus(&each(means, |mean| -mean)).times(&scales));
            description.extend(maps.mean_pool().values());
        }
        (widened(dense(&maps, &parameters).values()), description)
    }

    /// Measures batch normalisation's statistics on batches of pictures as they will be seen.
    /// Running averages from training would include the variance of dropout (Li et al. 2019).
    pub fn settle(&mut self, batches: impl Iterator<Item = Vec<f32>>, side: usize) {
        let mut settled = self.statistics.clone();
        for (seen, planes) in batches.enumerate() {
            let mut maps = Tensor::of_images(&planes, 3, side);
            for (statistics, layer) in settled.iter_mut().zip(self.constants().chunks(3)) {
                maps = block(&maps, layer, |maps| {
                    let (normal, found) = maps.normalised(BATCH_NORM_EPSILON);
                    for (mean, found) in statistics.iter_mut().flatten().zip(found.concat()) {
                        *mean = (*mean * seen as f32 + found) / (seen + 1) as f32;
                    }
                    normal
                });
            }
        }
        self.statistics = settled;
    }

    /// The gradients of a batch's focal loss.
    pub fn learn(&self, batch: Batch, rng: &mut impl Rng) -> Step {
        let parameters = Vec::from_iter(self.parameters.iter().map(|of| Tensor::variable(of)));
        let mut maps = Tensor::of_images(&batch.planes, 3, batch.side);
        for (share, layer) in DROPOUT.into_iter().zip(parameters.chunks(3)) {
            maps = block(&maps, layer, |maps| maps.normalised(BATCH_NORM_EPSILON).0);
            maps = maps.times(&Tensor::new(dropout(maps.values().len(), share, rng), maps.shape()));
        }
        let scores = dense(&maps, &parameters);
        Step {
            gradients: scores.focal_loss(&batch.targets).gradients(&parameters),
            scores: scores.by_image().iter().map(|scores| widened(scores)).collect(),
        }
    }
}

fn widened(scores: &[f32]) -> Vec<f64> {
    scores.iter().copied().map(f64::from).collect()
}

/// −(1 − p)² ln p (Lin et al. 2017, with γ = 2), which [`Cnn::learn`] minimises.
pub(crate) fn focal_loss(scores: &[f64], class: usize) -> f64 {
    let odds = softmax(scores)[class].max(f64::MIN_POSITIVE);
    -(1.0 - odds).powi(2) * odds.ln()
}

/// Pooling before the offset and the ReLU gives the same values as after them, from a quarter of the work.
fn block<'a>(
    maps: &Tensor<'a>,
    layer: &[Tensor<'a>],
    normalise: impl FnOnce(Tensor<'a>) -> Tensor<'a>,
) -> Tensor<'a> {
    let (kernels, gain, offset) = (&layer[0], &layer[1], &layer[2]);
    let normal = normalise(maps.convolve(kernels, Window::centred(3, 1)));
    normal.times(gain).max_pool(Window::tiled(2)).plus(offset).relu()
}

/// Global average pooling, and the dense layers up to the softmax.
fn dense<'a>(maps: &Tensor<'a>, parameters: &[Tensor<'a>]) -> Tensor<'a> {
    let mut units = maps.mean_pool();
    for (at, layer) in parameters[3 * DROPOUT.len()..].chunks(2).enumerate() {
        let inputs = if at == 0 { units } else { units.relu() };
        units = inputs.dense(&layer[0], Window::PIXEL).plus(&layer[1]);
    }
    units
}

/// Factors that drop a share of values and keep the mean.
fn dropout(count: usize, share: f32, rng: &mut impl Rng) -> Vec<f32> {
    let mut draws = vec![0u8; count];
    rng.fill_bytes(&mut draws);
    let dropped = (256.0 * share).round();
    let kept = 256.0 / (256.0 - dropped);
    draws.into_iter().map(|draw| if f32::from(draw) < dropped { 0.0 } else { kept }).collect()
}
