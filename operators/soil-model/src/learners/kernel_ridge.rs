//! Kernel ridge regression, with leave-one-block-out predictions in closed form.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, Side};
use ndarray::{Array2, ArrayView2, Axis};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::{BATCH, HeldOut, Table, mean};
use crate::split::gather;
use crate::vector::{dot, exponentiate, squared_distance};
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
    /// Fills `out` with the kernel's value at each squared distance.
    fn similarities(&self, squared: impl Iterator<Item = f32>, out: &mut [f64]) {
        out.iter_mut().zip(squared).for_each(|(out, squared)| *out = squared.into());
        match self.power {
            1.0 => out.iter_mut().for_each(|out| *out = out.sqrt()),
            2.0 => {}
            power => out.iter_mut().for_each(|out| *out = out.powf(f64::from(power) / 2.0)),
        }
        out.iter_mut().for_each(|out| *out *= -self.decay);
        exponentiate(out);
        out.iter_mut().for_each(|out| *out += INTERCEPT);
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
        let mut beyond = rows.split_off(rows.len().min(MAX_ROWS));
        let support: Vec<_> = rows.iter().map(|&row| table.features.row(row).to_vec()).collect();

        let mut gram = Mat::<f64>::zeros(rows.len(), rows.len());
        for (j, b) in support.iter().enumerate() {
            let distances = support[j..].iter().map(|a| squared_distance(a, b));
            kernel.similarities(distances, &mut gram.col_as_slice_mut(j)[j..]);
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
        beyond.retain(|&row| table.blocks[row] != cut_block);
        for batch in beyond.chunks(BATCH) {
            let values = model.predict(table.features.select(Axis(0), batch).view());
            for ((at, target), &value) in values.indexed_iter() {
                held_out[target][batch[at]] = Some(value);
            }
        }
        Ok((model, held_out))
    }

    /// For each row, one value per target.
    pub fn predict(&self, rows: ArrayView2<f32>) -> Array2<f64> {
        self.predict_at(&self.distances(rows))
    }

    /// Whether the two give the same [`KernelRidge::distances`].
    pub(crate) fn shares_support(&self, other: &KernelRidge) -> bool {
        self.support == other.support
    }

    /// For each row, its squared distance from each training row. Those are read only once.
    pub(crate) fn distances(&self, rows: ArrayView2<f32>) -> Vec<Vec<f32>> {
        let rows: Vec<Vec<f32>> = rows.outer_iter().map(|row| row.to_vec()).collect();
        let mut distances = vec![vec![0.0; self.support.len()]; rows.len()];
        for (at, known) in self.support.iter().enumerate() {
            for (distances, row) in distances.iter_mut().zip(&rows) {
                distances[at] = squared_distance(known, row);
            }
        }
        distances
    }

    /// [`KernelRidge::predict`], from the rows' distances.
    pub(crate) fn predict_at(&self, distances: &[Vec<f32>]) -> Array2<f64> {
        let mut values = Array2::zeros((distances.len(), self.targets.len()));
        let mut similarities = vec![0.0; self.support.len()];
        for (distances, mut values) in distances.iter().zip(values.outer_iter_mut()) {
            self.kernel.similarities(distances.iter().copied(), &mut similarities);
            for (value, (centre, weights)) in values.iter_mut().zip(&self.targets) {
                *value = centre + dot(weights, &similarities);
            }
        }
        values
    }
}
