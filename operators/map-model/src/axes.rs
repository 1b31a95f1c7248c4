//! The principal components of log spectra.

use faer::{Mat, Side};
use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use crate::block::Scratch;
use crate::lanes::{Lanes, weigh};
use crate::spectrum::dot;
use crate::{FitError, mean};

/// With fewer spectra per axis, the last axes describe the samples and not the soil.
const SPECTRA_PER_AXIS: usize = 3;
/// About the rounding of single-precision spectra.
const LEAST_VARIANCE: f64 = 1e-10;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Axes {
    centre: Vec<f32>,
    directions: Vec<Vec<f32>>,
    /// The standard deviation along each direction, falling.
    pub deviations: Vec<f32>,
}

impl Axes {
    /// Needs at least one spectrum.
    pub fn of(logs: &[&[f32]], most: usize) -> Result<Axes, FitError> {
        let (rows, bands) = (logs.len(), logs[0].len());
        let centre: Vec<f32> =
            (0..bands).map(|band| mean(logs.iter().map(|log| log[band].into())) as f32).collect();
        let centred =
            Mat::from_fn(rows, bands, |row, band| f64::from(logs[row][band] - centre[band]));
        let eigen = (centred.transpose() * &centred)
            .self_adjoint_eigen(Side::Lower)
            .map_err(|error| FitError::Learner(format!("principal components: {error:?}")))?;
        let axis = |at: usize| {
            let deviation = (eigen.S()[at] / rows as f64).max(LEAST_VARIANCE).sqrt();
            (eigen.U().col(at).iter().map(|&value| value as f32).collect(), deviation as f32)
        };
        let count = (rows / SPECTRA_PER_AXIS).clamp(1, most);
        let (directions, deviations) = (0..bands).rev().take(count).map(axis).unzip();
        Ok(Axes { centre, directions, deviations })
    }

    /// A log spectrum less the mean one.
    pub fn offsets(&self, log: &[f32]) -> Vec<f32> {
        log.iter().zip(&self.centre).map(|(log, mean)| log - mean).collect()
    }

    pub fn scores(&self, offsets: &[f32]) -> impl Iterator<Item = f32> {
        self.directions.iter().map(move |direction| dot(direction, offsets))
    }
}

/// Leaves a block's offsets in `scratch.features`, and its scores in `scratch.scores`.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(crate) fn project(axes: &Axes, logs: &[Lanes], scratch: &mut Scratch) {
    let Scratch { features: offsets, scores, .. } = scratch;
    offsets.resize(logs.len(), Lanes::default());
    Lanes::set_rows(offsets, logs.iter().zip(&axes.centre), |_, (log, mean), l| log.0[l] - mean);
    scores.clear();
    scores.extend(axes.directions.iter().map(|direction| weigh(direction, offsets)));
}
