//! The 3CL encoder, from permittivity and voltages to a point on the unit sphere, and its training.

use std::array::from_fn;

use ndarray::{Array2, Axis, Zip};
use rand::seq::index::sample;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::loss::Geometry;

/// Permittivity, seven voltages, and a 1 that carries the bias.
pub(crate) const INPUTS: usize = 9;
const HIDDEN: usize = 256;
pub(crate) const EMBEDDING: usize = 32;

const STEPS: i32 = 5000;
const LEARNING_RATE: f64 = 1e-3;
/// The loss is quadratic in a batch's rows, so a larger table is sampled afresh at each step.
const BATCH_ROWS: usize = 48;

/// The encoder's input. It is not standardised: permittivity, the steadiest input, dominates.
pub(crate) fn input(permittivity: f64, volts: &[f64; 7]) -> [f64; INPUTS] {
    let [a, b, c, d, e, f, g] = *volts;
    [permittivity, a, b, c, d, e, f, g, 1.0]
}

/// A trained encoder. It is stored by hidden unit, so that no file can hold mismatched shapes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Encoder {
    pub units: Vec<Unit>,
    pub bias: [f32; EMBEDDING],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub incoming: [f32; INPUTS],
    pub outgoing: [f32; EMBEDDING],
}

impl Encoder {
    /// Minimises the compound loss. `labels` are as [`Geometry::new`] takes them.
    pub fn train(inputs: &Array2<f64>, labels: &Array2<f64>, seed: u64) -> Encoder {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut weights = Weights::random(&mut rng);
        let mut optimisers = weights.0.each_ref().map(Adam::new);
        let rows = inputs.nrows();
        let whole = (rows <= BATCH_ROWS).then(|| Geometry::new(labels));
        for step in 1..=STEPS {
            let (_, gradients) = if let Some(geometry) = &whole {
                weights.loss(inputs, geometry)
            } else {
                let others = sample(&mut rng, rows - 1, BATCH_ROWS - 1).into_iter().map(|i| i + 1);
                let batch: Vec<usize> = std::iter::once(0).chain(others).collect();
                let geometry = Geometry::new(&labels.select(Axis(0), &batch));
                weights.loss(&inputs.select(Axis(0), &batch), &geometry)
            };
            for ((layer, gradient), adam) in
                weights.0.iter_mut().zip(gradients).zip(&mut optimisers)
            {
                adam.step(step, layer, &gradient);
            }
        }
        weights.freeze()
    }
}

/// The hidden layer, the output layer and the output's bias, while they are trained.
struct Weights([Array2<f64>; 3]);

impl Weights {
    /// Uniform within ±1/√fan-in, as in PyTorch's linear layers.
    fn random(rng: &mut impl Rng) -> Weights {
        let layers = [
            ((INPUTS, HIDDEN), INPUTS - 1),
            ((HIDDEN, EMBEDDING), HIDDEN),
            ((1, EMBEDDING), HIDDEN),
        ];
        Weights(layers.map(|(shape, fan_in)| {
            let bound = (fan_in as f64).sqrt().recip();
            Array2::from_shape_simple_fn(shape, || rng.random_range(-bound..bound))
        }))
    }

    /// The loss on a batch, and its gradient for each layer.
    fn loss(&self, inputs: &Array2<f64>, geometry: &Geometry) -> (f64, [Array2<f64>; 3]) {
        let [hidden_layer, output_layer, bias] = &self.0;
        let row_sums = |values: Array2<f64>| values.sum_axis(Axis(1)).insert_axis(Axis(1));
        let hidden = inputs.dot(hidden_layer).mapv_into(|value| value.max(0.0));
        let output = hidden.dot(output_layer) + bias;
        let norms = row_sums(output.pow2()).sqrt();
        let embeddings = output / &norms;
        let (loss, at_embeddings) = geometry.loss(&embeddings);

        // Scaling to unit length passes back only the part of the gradient tangent to the sphere.
        let radial = &embeddings * &row_sums(&at_embeddings * &embeddings);
        let at_output = (at_embeddings - radial) / &norms;
        let mut at_hidden = at_output.dot(&output_layer.t());
        at_hidden.zip_mut_with(&hidden, |gradient, &active| {
            *gradient = if active > 0.0 { *gradient } else { 0.0 };
        });
        let at_bias = at_output.sum_axis(Axis(0)).insert_axis(Axis(0));
        (loss, [inputs.t().dot(&at_hidden), hidden.t().dot(&at_output), at_bias])
    }

    fn freeze(&self) -> Encoder {
        let [hidden_layer, output_layer, bias] = &self.0;
        let unit = |unit| Unit {
            incoming: from_fn(|i| hidden_layer[[i, unit]] as f32),
            outgoing: from_fn(|i| output_layer[[unit, i]] as f32),
        };
        Encoder { units: (0..HIDDEN).map(unit).collect(), bias: from_fn(|i| bias[[0, i]] as f32) }
    }
}

/// The optimiser of Kingma and Ba (2015), with their constants, for one layer.
struct Adam {
    mean: Array2<f64>,
    square: Array2<f64>,
}

impl Adam {
    fn new(layer: &Array2<f64>) -> Adam {
        Adam { mean: Array2::zeros(layer.dim()), square: Array2::zeros(layer.dim()) }
    }

    fn step(&mut self, step: i32, layer: &mut Array2<f64>, gradient: &Array2<f64>) {
        const BETA_1: f64 = 0.9;
        const BETA_2: f64 = 0.999;
        let rate = LEARNING_RATE * (1.0 - BETA_2.powi(step)).sqrt() / (1.0 - BETA_1.powi(step));
        Zip::from(layer).and(gradient).and(&mut self.mean).and(&mut self.square).for_each(
            |weight, gradient, mean, square| {
                *mean += (1.0 - BETA_1) * (gradient - *mean);
                *square += (1.0 - BETA_2) * (gradient * gradient - *square);
                *weight -= rate * *mean / (square.sqrt() + 1e-8);
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let inputs = Array2::from_shape_simple_fn((10, INPUTS), || rng.random_range(-2.0..2.0));
        let mut labels = Array2::from_shape_simple_fn((10, 6), || rng.random_range(-0.5..0.5));
        labels.row_mut(0).fill(0.0);
        labels.column_mut(3).fill(0.0);
        let geometry = Geometry::new(&labels);
        let mut weights = Weights::random(&mut rng);
        let (_, gradients) = weights.loss(&inputs, &geometry);
        for (layer, gradient) in gradients.iter().enumerate() {
            for (index, exact) in gradient.indexed_iter().step_by(13) {
                let [above, below, _] = [1e-6, -2e-6, 1e-6].map(|nudge| {
                    weights.0[layer][index] += nudge;
                    weights.loss(&inputs, &geometry).0
                });
                let numeric = (above - below) / 2e-6;
                assert!((numeric - exact).abs() < 1e-6 * (1.0 + exact.abs()), "{numeric} {exact}");
            }
        }
    }
}
