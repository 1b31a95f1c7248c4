//! Kernel ridge regression, with leave-one-block-out predictions in closed form.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Side};
use ndarray::ArrayView1;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::{HeldOut, Table, mean, squared_distance};
use crate::components::dot;
use crate::split::gather;
use crate::{SEED, TrainError};

/// Time grows with the cube of the rows, so larger tables are sampled.
const MAX_ROWS: usize = 3000;
/// Added to the kernel, it lets the fit choose its own intercept.
const INTERCEPT: f64 = 10.0;

/// The kernel exp(−`decay` · distance^`power`), and the ridge added to its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// From 1 (exponential, rough) to 2 (Gaussian, smooth).
    pub power: f32,
    /// How fast similarity falls with distance.
    pub decay: f64,
    /// The noise's variance over the signal's.
    pub ridge: f64,
}

impl Kernel {
    fn between(&self, a: &[f32], b: &[f32]) -> f64 {
        let squared = f64::from(squared_distance(a, b));
        let stretched = match self.power {
            1.0 => squared.sqrt(),
            2.0 => squared,
            power => squared.powf(f64::from(power) / 2.0),
        };
        (-self.decay * stretched).exp() + INTERCEPT
    }
}

/// A fitted kernel ridge regression.
#[derive(Debug, Serialize, Deserialize)]
pub struct KernelRidge {
    kernel: Kernel,
    support: Vec<Vec<f32>>,
    /// Per target: its mean, and a coefficient for each row of `support`.
    targets: Vec<(f64, Vec<f64>)>,
}

impl KernelRidge {
    /// Fits, and predicts each block without it.
    pub fn fit(table: Table, kernel: Kernel) -> Result<(KernelRidge, HeldOut), TrainError> {
        let mut blocks = gather(table.blocks);
        if table.rows() > MAX_ROWS {
            blocks.shuffle(&mut ChaCha8Rng::seed_from_u64(SEED));
        }
        let mut rows = blocks.concat();
        let beyond = rows.split_off(rows.len().min(MAX_ROWS));
        let support: Vec<_> = rows.iter().map(|&row| table.features.row(row).to_vec()).collect();

        let mut gram = Mat::<f64>::zeros(rows.len(), rows.len());
        for (j, b) in support.iter().enumerate() {
            let column = gram.col_as_slice_mut(j).iter_mut().zip(&support);
            column.skip(j).for_each(|(value, a)| *value = kernel.between(a, b));
            gram[(j, j)] += kernel.ridge;
        }
        let singular = |error| TrainError::Learner(format!("kernel ridge: {error:?}"));
        let inverse = gram.llt(Side::Lower).map_err(singular)?.inverse();
        let solve = |values: &Vec<f64>| {
            let centre = mean(values.iter().copied());
            let centred: Vec<f64> = rows.iter().map(|&row| values[row] - centre).collect();
            (centre, (0..rows.len()).map(|j| dot(inverse.col_as_slice(j), &centred)).collect())
        };
        let model =
            KernelRidge { kernel, support, targets: table.targets.iter().map(solve).collect() };

        // A block's held-out residuals are its coefficients over its part of the inverse
        // (An, Liu and Venkatesh 2007).
        let mut held_out = table.no_predictions();
        let mut start = 0;
        for block in rows.chunk_by(|&a, &b| table.blocks[a] == table.blocks[b]) {
            let part = inverse.submatrix(start, start, block.len(), block.len());
            let coefficients =
                Mat::from_fn(block.len(), held_out.len(), |i, t| model.targets[t].1[start + i]);
            let residuals = part.llt(Side::Lower).map_err(singular)?.solve(coefficients);
            for (target, held_out) in held_out.iter_mut().enumerate() {
                for (i, &row) in block.iter().enumerate() {
                    held_out[row] = Some(table.targets[target][row] - residuals[(i, target)]);
                }
            }
            start += block.len();
        }
        let cut_block = table.blocks[rows[rows.len() - 1]];
        for row in beyond.into_iter().filter(|&row| table.blocks[row] != cut_block) {
            for (held_out, value) in held_out.iter_mut().zip(model.predict(table.features.row(row)))
            {
                held_out[row] = Some(value);
            }
        }
        Ok((model, held_out))
    }

    /// One value per target.
    pub fn predict(&self, features: ArrayView1<f32>) -> Vec<f64> {
        let features = features.to_vec();
        let similarities: Vec<f64> =
            self.support.iter().map(|row| self.kernel.between(row, &features)).collect();
        self.targets.iter().map(|(centre, weights)| centre + dot(weights, &similarities)).collect()
    }
}
