//! Kernel ridge regression, with leave-one-block-out predictions in closed form.

use ndarray::{Array2, ArrayView2, Axis, s};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use soilflow_numeric::{Cholesky, dot, exponentiate, mean, squared_distance};

use super::{BATCH, HeldOut, Table};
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

        let (mut gram, mut line) = (Array2::zeros((rows.len(), rows.len())), vec![0.0; rows.len()]);
        for (j, b) in support.iter().enumerate() {
            kernel
                .similarities(support[j..].iter().map(|a| squared_distance(a, b)), &mut line[j..]);
            line[j] += kernel.ridge;
            gram.row_mut(j).assign(&ndarray::aview1(&line));
        }
        let singular = || TrainError::Learner("kernel ridge: the kernel is singular".into());
        let factor = Cholesky::of(gram).ok_or_else(singular)?;
        let centres = Vec::from_iter(table.targets.iter().map(|of| mean(of.iter().copied())));
        let centred =
            |(i, target): (usize, usize)| table.targets[target][rows[i]] - centres[target];
        let coefficients =
            factor.solve(Array2::from_shape_fn((rows.len(), centres.len()), centred));
        let columns = coefficients.columns().into_iter().map(|column| column.to_vec());
        let model =
            KernelRidge { kernel, support, targets: centres.into_iter().zip(columns).collect() };

        // A block's held-out residuals are its coefficients over its part of the inverse
        // (An, Liu and Venkatesh 2007).
        let mut held_out = table.no_predictions();
        let (mut start, inverse_factor) = (0, factor.inverse_factor());
        for block in rows.chunk_by(|&a, &b| table.blocks[a] == table.blocks[b]) {
            let own = start..start + block.len();
            let part = inverse_factor.slice(s![start.., own.clone()]);
            let part = Cholesky::of(part.t().dot(&part)).ok_or_else(singular)?;
            let residuals = part.solve(coefficients.slice(s![own, ..]).to_owned());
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
