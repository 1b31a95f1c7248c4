//! Whether a spectrum resembles those that a model learnt from.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::axes::Axes;
use crate::folds::{FOLDS, deal};
use crate::spectrum::dot;
use crate::{FitError, quantile};

const MAX_AXES: usize = 10;
/// Half a percent of reflectance: no sensor tells smaller differences apart.
const LEAST_DEVIATION: f64 = 0.005;
/// The core of a hot spot is more extreme than any sample of it, and must still be mapped.
const MARGIN: f64 = 2.0;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Domain {
    axes: Axes,
    limits: [f64; 2],
}

impl Domain {
    /// Sets the limits from spectra that were held out. They must span two groups or more.
    pub fn of(logs: &[&[f32]], groups: &[usize]) -> Result<Domain, FitError> {
        let folds = deal(groups, FOLDS);
        let mut held_out = Vec::new();
        for fold in BTreeSet::from_iter(&folds) {
            let side = |inside: bool| {
                logs.iter()
                    .zip(&folds)
                    .filter(move |(_, f)| (*f == fold) == inside)
                    .map(|(l, _)| *l)
            };
            let axes = Axes::of(&side(false).collect::<Vec<_>>(), MAX_AXES)?;
            held_out.extend(side(true).map(|log| distances(&axes, log)));
        }
        let axes = Axes::of(logs, MAX_AXES)?;
        let usual = |kind: usize| quantile(held_out.iter().map(|d| d[kind]).collect(), 0.95);
        let furthest = logs.iter().map(|log| distances(&axes, log)[0]).fold(usual(0), f64::max);
        Ok(Domain { axes, limits: [furthest, usual(1).max(LEAST_DEVIATION)].map(|d| MARGIN * d) })
    }

    pub fn contains(&self, log: &[f32]) -> bool {
        distances(&self.axes, log)
            .iter()
            .zip(self.limits)
            .all(|(&distance, limit)| distance <= limit)
    }
}

/// The Mahalanobis distance along the axes, and the root mean square of what they leave out.
fn distances(axes: &Axes, log: &[f32]) -> [f64; 2] {
    let offsets = axes.offsets(log);
    let (mut along, mut left) = (0.0, dot(&offsets, &offsets));
    for (score, deviation) in axes.scores(&offsets).zip(&axes.deviations) {
        along += (score / deviation.max(LEAST_DEVIATION as f32)).powi(2);
        left -= score * score;
    }
    [along, left.max(0.0) / log.len() as f32].map(|squared| squared.sqrt().into())
}
