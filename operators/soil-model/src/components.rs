//! Principal components of log reflectance.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use soilflow_numeric::{dot, principal_axes};

use crate::TrainError;

/// Finer spectra are averaged down to this many values, which costs noise rather than signal.
const MAX_BANDS: usize = 240;
/// Darker values are noise, which the logarithm would blow up.
const DARKEST: f32 = 0.005;
const MAX_COMPONENTS: usize = 70;
/// About the rounding of single-precision reflectance, which is not to be whitened up.
const LEAST_VARIANCE: f64 = 1e-12;
/// With fewer rows per component, the last components describe the rows and not the soil.
const ROWS_PER_COMPONENT: usize = 3;

/// Log reflectance, in which absorption adds up and illumination is an offset.
fn log_spectrum(reflectance: &[f32]) -> Vec<f64> {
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
        let shape = (logs.len(), logs[0].len());
        let (centre, pairs) = principal_axes(Array2::from_shape_fn(shape, |(i, j)| logs[i][j]));
        if pairs.is_empty() {
            return Err(TrainError::Learner("the spectra are not finite".into()));
        }
        let (deviations, axes) = (pairs.into_iter().enumerate())
            .take((logs.len() / ROWS_PER_COMPONENT).clamp(1, MAX_COMPONENTS))
            .filter(|(rank, (variance, _))| *rank == 0 || *variance > LEAST_VARIANCE)
            .map(|(_, (variance, axis))| (variance.max(LEAST_VARIANCE).sqrt(), axis))
            .unzip();
        Ok(Components { centre, axes, deviations })
    }

    pub fn project(&self, reflectance: &[f32]) -> Projection {
        let log = log_spectrum(reflectance);
        let offsets: Vec<f64> =
            log.iter().zip(&self.centre).map(|(log, mean)| log - mean).collect();
        let along = self.axes.iter().map(|axis| dot(axis, &offsets)).collect();
        Projection { log, offsets, along }
    }

    /// Divides each axis by its deviation to this `power`: 0 keeps distances, and 1 makes all axes
    /// count alike.
    pub fn whitening(&self, power: f64) -> Whitening {
        let divisors: Vec<f64> = self.deviations.iter().map(|d| d.powf(power)).collect();
        let whitened = self.deviations.iter().zip(&divisors).map(|(d, by)| (d / by).powi(2));
        let length = whitened.sum::<f64>().sqrt();
        Whitening { factors: divisors.iter().map(|by| (by * length).recip()).collect() }
    }

    pub fn count(&self) -> usize {
        self.axes.len()
    }
}

/// A factor for each axis, with which a spectrum's coordinates typically have a length of one.
pub(crate) struct Whitening {
    factors: Vec<f64>,
}

impl Whitening {
    /// The factor for what the axes leave out: that of the last.
    fn beyond(&self) -> f64 {
        self.factors[self.factors.len() - 1]
    }
}

/// A spectrum, as some components see it.
pub(crate) struct Projection {
    pub log: Vec<f64>,
    offsets: Vec<f64>,
    along: Vec<f64>,
}

impl Projection {
    /// The log spectrum less the mean, on the scale of what the axes leave out.
    pub fn centred(&self, whitening: &Whitening) -> impl Iterator<Item = f32> {
        let factor = whitening.beyond();
        self.offsets.iter().map(move |offset| (offset * factor) as f32)
    }

    /// Coordinates along the axes.
    pub fn scores(&self, whitening: &Whitening) -> impl Iterator<Item = f32> {
        self.along.iter().zip(&whitening.factors).map(|(along, factor)| (along * factor) as f32)
    }

    /// The length of what the axes leave out.
    pub fn residual(&self, whitening: &Whitening) -> f64 {
        let left = dot(&self.offsets, &self.offsets) - dot(&self.along, &self.along);
        left.max(0.0).sqrt() * whitening.beyond()
    }
}
