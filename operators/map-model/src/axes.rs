//! The principal components of log spectra.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soilflow_numeric::{dot, principal_axes, vectorised_fn};

use crate::FitError;
use crate::block::Scratch;
use crate::lanes::{Lanes, weigh};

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
        let shape = (logs.len(), logs[0].len());
        let (centre, pairs) =
            principal_axes(Array2::from_shape_fn(shape, |(i, j)| logs[i][j].into()));
        if pairs.is_empty() {
            return Err(FitError::Learner("the spectra are not finite".into()));
        }
        let narrow = |values: &[f64]| Vec::from_iter(values.iter().map(|&value| value as f32));
        let (directions, deviations) =
            (pairs.iter().take((logs.len() / SPECTRA_PER_AXIS).clamp(1, most)))
                .map(|(variance, axis)| (narrow(axis), variance.max(LEAST_VARIANCE).sqrt() as f32))
                .unzip();
        Ok(Axes { centre: narrow(&centre), directions, deviations })
    }

    /// A log spectrum less the mean one.
    pub fn offsets(&self, log: &[f32]) -> Vec<f32> {
        log.iter().zip(&self.centre).map(|(log, mean)| log - mean).collect()
    }

    pub fn scores(&self, offsets: &[f32]) -> impl Iterator<Item = f32> {
        self.directions.iter().map(move |direction| dot(direction, offsets))
    }
}

vectorised_fn! {
    /// Leaves a block's offsets in `scratch.features`, and its scores in `scratch.scores`.
    pub(crate) fn project(axes: &Axes, logs: &[Lanes], scratch: &mut Scratch) {
        let Scratch { features: offsets, scores, .. } = scratch;
        offsets.resize(logs.len(), Lanes::default());
        Lanes::set_rows(offsets, logs.iter().zip(&axes.centre), |_, (log, mean), l| log.0[l] - mean);
        scores.clear();
        scores.extend(axes.directions.iter().map(|direction| weigh(direction, offsets)));
    }
}
