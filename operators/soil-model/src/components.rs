//! Principal components of log reflectance.

use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use crate::TrainError;

/// Finer spectra are averaged down to this many values, which costs noise rather than signal.
const MAX_BANDS: usize = 240;
/// Darker values are noise, which the logarithm would blow up.
const DARKEST: f32 = 0.005;
const MAX_COMPONENTS: usize = 70;
/// With fewer rows per component, the last components describe the rows and not the soil.
const ROWS_PER_COMPONENT: usize = 3;

/// Log reflectance, in which absorption adds up and illumination is an offset.
pub(crate) fn log_spectrum(reflectance: &[f32]) -> Vec<f64> {
    let runs = reflectance.chunks(reflectance.len().div_ceil(MAX_BANDS));
    let mean = |run: &[f32]| run.iter().map(|&r| f64::from(r)).sum::<f64>() / run.len() as f64;
    runs.map(|run| mean(run).max(DARKEST.into()).ln()).collect()
}

/// The main axes along which some spectra vary.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Components {
    centre: Vec<f64>,
    axes: Vec<Vec<f64>>,
    /// The standard deviation along each axis, falling. There is at least one, above zero.
    deviations: Vec<f64>,
}

impl Components {
    /// Needs at least one spectrum.
    pub fn of(spectra: &[&[f32]]) -> Result<Components, TrainError> {
        let logs: Vec<Vec<f64>> = spectra.iter().map(|spectrum| log_spectrum(spectrum)).collect();
        let (rows, bands) = (logs.len(), logs[0].len());
        let centre: Vec<f64> =
            (0..bands).map(|b| logs.iter().map(|log| log[b]).sum::<f64>() / rows as f64).collect();
        let centred = Mat::from_fn(rows, bands, |row, band| logs[row][band] - centre[band]);
        let eigen = (centred.transpose() * &centred)
            .self_adjoint_eigen(Side::Lower)
            .map_err(|error| TrainError::Learner(format!("principal components: {error:?}")))?;
        // The floor is about the rounding of single-precision reflectance: it is not whitened up.
        let deviation = |axis: usize| (eigen.S()[axis] / rows as f64).max(1e-12).sqrt();
        let kept: Vec<usize> = (0..bands)
            .rev()
            .take((rows / ROWS_PER_COMPONENT).clamp(1, MAX_COMPONENTS))
            .filter(|&axis| axis == bands - 1 || deviation(axis) > 1e-6)
            .collect();
        Ok(Components {
            centre,
            axes: kept.iter().map(|&axis| eigen.U().col(axis).iter().copied().collect()).collect(),
            deviations: kept.into_iter().map(deviation).collect(),
        })
    }

    /// The log spectrum less the mean, scaled so that its length is typically one.
    pub fn centred(&self, reflectance: &[f32]) -> Vec<f32> {
        let length = self.typical_length(0.0);
        self.offsets(reflectance).iter().map(|offset| (offset / length) as f32).collect()
    }

    /// Coordinates along the axes, each over its deviation to the power `whitening`: 0 keeps
    /// distances and 1 makes all axes count alike. Their length is typically one.
    pub fn scores(&self, reflectance: &[f32], whitening: f64) -> Vec<f32> {
        let (offsets, length) = (self.offsets(reflectance), self.typical_length(whitening));
        let score = |(axis, deviation): (&Vec<f64>, &f64)| {
            (dot(axis, &offsets) / deviation.powf(whitening) / length) as f32
        };
        self.axes.iter().zip(&self.deviations).map(score).collect()
    }

    /// The length of what the axes leave out, scaled like the last of [`Components::scores`].
    pub fn residual(&self, reflectance: &[f32], whitening: f64) -> f64 {
        let offsets = self.offsets(reflectance);
        let explained: f64 = self.axes.iter().map(|axis| dot(axis, &offsets).powi(2)).sum();
        let smallest = self.deviations[self.deviations.len() - 1];
        let residual = (dot(&offsets, &offsets) - explained).max(0.0).sqrt();
        residual / smallest.powf(whitening) / self.typical_length(whitening)
    }

    pub fn count(&self) -> usize {
        self.axes.len()
    }

    fn offsets(&self, reflectance: &[f32]) -> Vec<f64> {
        log_spectrum(reflectance).iter().zip(&self.centre).map(|(log, mean)| log - mean).collect()
    }

    fn typical_length(&self, whitening: f64) -> f64 {
        self.deviations.iter().map(|d| d.powf(2.0 - 2.0 * whitening)).sum::<f64>().sqrt()
    }
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
