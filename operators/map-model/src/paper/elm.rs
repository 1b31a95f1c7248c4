//! An extreme learning machine (Huang, Zhu and Siew 2006): random sigmoid nodes, and a ridge
//! regression on what they put out.

use ndarray::{Array2, ArrayView2};
use rand::Rng;
use serde::{Deserialize, Serialize};
use soilflow_numeric::{Cholesky, dot, vectorised_fn};

use crate::lanes::{LANES, Lanes, weigh};
use crate::{FitError, mean, seeded};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Elm {
    biases: Vec<f32>,
    /// Per feature, its weight in each node.
    weights: Vec<Vec<f32>>,
    outputs: Vec<f32>,
    level: f64,
}

impl Elm {
    /// The features must be standardised.
    pub fn fit(
        features: ArrayView2<f32>,
        values: &[f64],
        nodes: usize,
        ridge: f64,
    ) -> Result<Elm, FitError> {
        let (rows, columns) = features.dim();
        let mut rng = seeded();
        let mut draw = |limit: f32| (0..nodes).map(|_| rng.random_range(-limit..limit)).collect();
        let biases = draw(2.0);
        let weights = (0..columns).map(|_| draw(2.0 / (columns as f32).sqrt())).collect();
        let mut elm =
            Elm { biases, weights, outputs: Vec::new(), level: mean(values.iter().copied()) };

        let hidden: Vec<Vec<f32>> =
            features.outer_iter().map(|row| elm.hidden(row.iter())).collect();
        let hidden =
            Array2::from_shape_fn((rows, nodes), |(row, node)| f64::from(hidden[row][node]));
        let offsets = Array2::from_shape_fn((rows, 1), |(row, _)| values[row] - elm.level);
        let mut gram = hidden.dot(&hidden.t());
        (0..rows).for_each(|row| gram[(row, row)] += ridge);
        let factor = Cholesky::of(gram).ok_or(FitError::Learner("ELM: no solution".into()))?;
        let outputs = hidden.t().dot(&factor.solve(offsets));
        elm.outputs = outputs.iter().map(|&weight| weight as f32).collect();
        Ok(elm)
    }

    pub fn predict(&self, features: &[f32]) -> f64 {
        self.level + f64::from(dot(&self.hidden(features.iter()), &self.outputs))
    }

    /// [`Elm::predict`] for a block.
    pub fn predict_block(&self, features: &[Lanes], nodes: &mut Vec<Lanes>) -> [f64; LANES] {
        hidden_block(self, features, nodes);
        weigh(&self.outputs, nodes).0.map(|sum| self.level + f64::from(sum))
    }

    fn hidden<'a>(&self, features: impl Iterator<Item = &'a f32>) -> Vec<f32> {
        let mut nodes = self.biases.clone();
        for (weights, feature) in self.weights.iter().zip(features) {
            nodes.iter_mut().zip(weights).for_each(|(node, weight)| *node += weight * feature);
        }
        nodes.iter_mut().for_each(|node| *node = sigmoid(*node));
        nodes
    }
}

vectorised_fn! {
    fn hidden_block(elm: &Elm, features: &[Lanes], nodes: &mut Vec<Lanes>) {
        nodes.resize(elm.biases.len(), Lanes::default());
        for (at, (node, bias)) in nodes.iter_mut().zip(&elm.biases).enumerate() {
            let mut sum = Lanes([*bias; LANES]);
            for (weights, feature) in elm.weights.iter().zip(features) {
                let weight = weights[at];
                sum = Lanes::each(|l| sum.0[l] + weight * feature.0[l]);
            }
            *node = Lanes::each(|l| sigmoid(sum.0[l]));
        }
    }
}

/// The logistic function less a half, to within 0.012, by a rational form that needs no exponential.
#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    let half = (0.5 * x).clamp(-3.0, 3.0);
    0.5 * half * (27.0 + half * half) / (27.0 + 9.0 * half * half)
}
