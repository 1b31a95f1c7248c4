//! Whether a spectrum resembles those that a model learnt from.

use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use crate::folds::{FOLDS, deal};
use crate::spectrum::dot;
use crate::{FitError, mean, quantile};

const MAX_AXES: usize = 10;
/// With fewer spectra per axis, the last axes describe the samples and not the soil.
const SPECTRA_PER_AXIS: usize = 4;
/// Half a percent of reflectance: no sensor tells smaller differences apart.
const LEAST_DEVIATION: f64 = 0.005;
/// The core of a hot spot is more extreme than any sample of it, and must still be mapped.
const MARGIN: f64 = 2.0;

/// The principal components of log spectra.
#[derive(Debug, Serialize, Deserialize)]
struct Axes {
    centre: Vec<f32>,
    /// Each unit vector, with the standard deviation along it.
    axes: Vec<(Vec<f32>, f32)>,
}

impl Axes {
    /// Needs at least one spectrum.
    fn of(logs: &[&[f32]]) -> Result<Axes, FitError> {
        let (rows, bands) = (logs.len(), logs[0].len());
        let centre: Vec<f32> =
            (0..bands).map(|band| mean(logs.iter().map(|log| log[band].into())) as f32).collect();
        let centred =
            Mat::from_fn(rows, bands, |row, band| f64::from(logs[row][band] - centre[band]));
        let eigen = (centred.transpose() * &centred)
            .self_adjoint_eigen(Side::Lower)
            .map_err(|error| FitError::Learner(format!("principal components: {error:?}")))?;
        let axis = |at: usize| {
            let deviation = (eigen.S()[at] / rows as f64).max(0.0).sqrt().max(LEAST_DEVIATION);
            (eigen.U().col(at).iter().map(|&value| value as f32).collect(), deviation as f32)
        };
        let count = (rows / SPECTRA_PER_AXIS).clamp(1, MAX_AXES);
        Ok(Axes { centre, axes: (0..bands).rev().take(count).map(axis).collect() })
    }

    /// The Mahalanobis distance along the axes, and the root mean square of what they leave out.
    fn distances(&self, log: &[f32]) -> [f64; 2] {
        let offsets: Vec<f32> =
            log.iter().zip(&self.centre).map(|(log, mean)| log - mean).collect();
        let (mut along, mut left) = (0.0, dot(&offsets, &offsets));
        for (axis, deviation) in &self.axes {
            let score = dot(axis, &offsets);
            along += (score / deviation).powi(2);
            left -= score * score;
        }
        [along, left.max(0.0) / log.len() as f32].map(|squared| squared.sqrt().into())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    axes: Axes,
    limits: [f64; 2],
}

impl Domain {
    /// Sets the limits from spectra that were held out. They must span two groups or more.
    pub fn of(logs: &[&[f32]], groups: &[usize]) -> Result<Domain, FitError> {
        let folds = deal(groups, FOLDS);
        let mut distances = Vec::new();
        for fold in std::collections::BTreeSet::from_iter(&folds) {
            let side = |inside: bool| {
                logs.iter()
                    .zip(&folds)
                    .filter(move |(_, f)| (*f == fold) == inside)
                    .map(|(l, _)| *l)
            };
            let axes = Axes::of(&side(false).collect::<Vec<_>>())?;
            distances.extend(side(true).map(|log| axes.distances(log)));
        }
        let axes = Axes::of(logs)?;
        let usual = |kind: usize| quantile(distances.iter().map(|d| d[kind]).collect(), 0.95);
        let furthest = logs.iter().map(|log| axes.distances(log)[0]).fold(usual(0), f64::max);
        Ok(Domain { axes, limits: [furthest, usual(1).max(LEAST_DEVIATION)].map(|d| MARGIN * d) })
    }

    pub fn contains(&self, log: &[f32]) -> bool {
        self.axes.distances(log).iter().zip(self.limits).all(|(&distance, limit)| distance <= limit)
    }
}
